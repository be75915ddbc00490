"""`qa-train`, which is also `python train.py`."""

import os
import shlex
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig

from qa_lightning.cli.failure import complain, one_line_errors
from qa_lightning.cli.overrides import explain, quote, quote_paths, swept_keys
from qa_lightning.errors import QAError


class TrialFailed(Exception):
    """A job of a multirun failed, and has said why. Hydra goes on to the next."""


def main() -> None:
    with one_line_errors():
        train(sys.argv[1:])


def train(arguments: list[str]) -> None:
    multirun = bool({"-m", "--multirun"} & set(arguments)) or any(
        argument.upper() == "HYDRA.MODE=MULTIRUN" for argument in arguments
    )
    arguments = quote_paths(arguments, multirun)
    sweep, varied = None, []
    try:
        if multirun:
            overrides = [each for each in arguments if "=" in each and not each.startswith("-")]
            sweep, varied = _sweep_folder(overrides), swept_keys(overrides)
            # Hydra wants its overrides in one unbroken run.
            at = arguments.index(overrides[0]) if overrides else len(arguments)
            arguments.insert(at, f"hydra.sweep.dir={quote(str(sweep))}")
        program = hydra.main("pkg://qa_lightning.conf", "train", "1.3")(_task(sweep, varied))
        with (
            patch("sys.argv", ["qa-train", *arguments]),
            patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        ):
            program()
    except HydraException as error:
        raise explain(error) from error
    except TrialFailed as error:
        raise QAError(f"{sweep}: the trials named above failed") from error
    if sweep and sweep.exists():
        from qa_lightning.training.trainer import rank

        if rank() == 0:
            print(f"Sweep folder: {sweep}\nNext: qa report {shlex.quote(str(sweep))}")


def _sweep_folder(overrides: list[str]) -> Path:
    from qa_lightning.training.run_folder import RunFolder, new_folder
    from qa_lightning.training.trainer import launched_externally

    for override in reversed(OverridesParser.create().parse_overrides(overrides)):
        if override.key_or_group in ("run_dir", "hydra.sweep.dir") and override.value():
            if override.is_sweep_override():
                raise QAError("run_dir: a multirun has one folder, with a subfolder for each job")
            folder = Path(str(override.value()).replace(r"\${", "${")).expanduser()
            if RunFolder(folder).holds_run:
                raise QAError(
                    f"run_dir={folder}: already holds a run; a sweep needs its own folder"
                )
            return folder
    if launched_externally():
        raise QAError(
            "run_dir: a multirun under torchrun or srun needs one, for its ranks to share"
        )
    return new_folder("sweep")


def _task(sweep: Path | None, varied: list[str]) -> Callable[[DictConfig], float | None]:
    def task(composed: DictConfig) -> float | None:
        """Returns the F1, for Hydra's optimising sweepers."""
        from qa_lightning.cli import launch  # only now, so that a typo need not wait for torch

        if sweep is None:
            with one_line_errors():  # or Hydra would add a line of its own
                return launch.single(composed)
        name = launch.trial_name(launch.varied_values(varied))
        try:
            return launch.trial(composed, sweep, varied)
        except (QAError, OSError) as error:
            complain(error, f"trial {name}: ")
        except Exception:
            traceback.print_exc()
        if launch.launched_externally():
            sys.exit(1)  # the other ranks may not have failed, and would fall out of step
        raise TrialFailed(name)

    return task
