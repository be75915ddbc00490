"""The ways to start training: `launch` for the command line, `qa.train` and `qa.build`.

They import torch only once they are called.
"""

import math
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_lightning.errors import QAError, needing_the_trainer, one_line

if TYPE_CHECKING:
    from lightning import Callback, LightningDataModule, LightningModule

    from qa_lightning.launch.composer import Request


@dataclass(frozen=True)
class Run:
    """A finished run: its folder, and its best checkpoint's scores in percent."""

    path: Path
    f1: float
    exact_match: float


def launch(request: "Request") -> None:
    """One run, or the trials of a multirun."""
    from qa_lightning.launch import job
    from qa_lightning.launch.composer import composer
    from qa_lightning.launch.multirun import multirun
    from qa_lightning.launch.runs import plan

    with composer(request) as opened:
        config = opened.first_look()
        if opened.multirun:
            multirun(opened, config, request)
        elif request.dry_run:
            raise QAError("--dry-run: is for sweeps; add -m")
        else:
            opened.run(lambda composed: job.train(plan(composed, opened.replayed)))


def train(
    *overrides: str, callbacks: Sequence["Callback"] = (), config_dir: str | Path | None = None
) -> Run:
    """Train as `qa-train` does with the same overrides, with your own Lightning callbacks too."""
    with _process_left_alone():
        from lightning import Callback

        from qa_lightning.launch import job
        from qa_lightning.launch.runs import plan
        from qa_lightning.training.process import rank

        given = [callbacks] if isinstance(callbacks, Callback) else list(callbacks or ())
        if not all(isinstance(each, Callback) for each in given):
            raise QAError("callbacks: expected a list of Lightning's callbacks")
        folder = with_config(overrides, config_dir, lambda each: job.train(plan(each), given))
        result = folder.result() if rank() == 0 else {}
        return Run(
            folder.path.absolute(), *(result.get(k, math.nan) for k in ("f1", "exact_match"))
        )


def build(
    *overrides: str, config_dir: str | Path | None = None
) -> tuple["LightningModule", "LightningDataModule"]:
    """The model and its data, for a `lightning.Trainer` of your own. No run folder is made."""
    with _process_left_alone():
        from qa_lightning.launch.runs import config_and_base
        from qa_lightning.training.preparation import check, prepare

        config, base = with_config(overrides, config_dir, config_and_base)
        if config.resume:
            raise QAError("resume: give your Trainer a ckpt_path, or start from init_from")
        check(config)
        module = prepare(config, base)
        return module, module.data


def with_config(
    overrides: Sequence[str], config_dir: str | Path | None, task: Callable[[Any], Any]
) -> Any:
    """What `task` makes of one composed config. The caller's logging stays as it is."""
    from qa_lightning.launch.composer import Request, composer

    for override in overrides:
        if not isinstance(override, str):
            raise QAError(f"{override!r}: expected text such as 'hidden_size=64', one an argument")
    with composer(Request(overrides, [config_dir] if config_dir else [])) as opened:
        opened.first_look()
        if opened.multirun:
            raise QAError("hydra.mode=MULTIRUN: from Python, train one run at a time")
        return opened.run(task, set_up_logging=False)


@contextmanager
def _process_left_alone() -> Iterator[None]:
    """The imports are inside it too, since several libraries add warning filters as they load."""
    with warnings.catch_warnings(), needing_the_trainer("training"):
        from qa_lightning.machine import torch_restored
        from qa_lightning.training.process import Interrupted, handlers_restored

        try:
            with handlers_restored(), torch_restored():
                yield
        except OSError as error:
            raise QAError(one_line(error)) from error
        except Interrupted as stop:
            signal.raise_signal(stop.number)  # the checkpoint is saved; now it is the caller's
            raise QAError(f"stopped by {signal.Signals(stop.number).name}") from None
