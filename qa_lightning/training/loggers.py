"""metrics.csv, TensorBoard and the W&B run."""

import csv
import io
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning.pytorch.loggers import Logger, TensorBoardLogger, WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from qa_lightning.atomic import write_text
from qa_lightning.config import Config
from qa_lightning.errors import QAError, missing_extra, one_line
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training import wandb_setup

if TYPE_CHECKING:
    from wandb import Run


def check_logger(config: Config) -> None:
    if config.logger.name == "tensorboard" and not find_spec("tensorboard"):
        raise missing_extra("logger=tensorboard", "tensorboard")


def build_loggers(config: Config, folder: RunFolder, step: int, run: "Run | None") -> list[Logger]:
    """For training that goes on from `step`."""
    loggers: list[Logger] = [MetricsCSV(folder, step)]
    if run is not None:
        loggers.append(WandbLogger(experiment=run))
    if config.logger.name == "tensorboard":
        where = folder.path.resolve()
        purge: dict[str, Any] = {"purge_step": step + 1} if step else {}
        board = TensorBoardLogger(where, "tensorboard", "", default_hp_metric=False, **purge)
        loggers.append(board)
    return loggers


class MetricsCSV(Logger):
    """One row for each logged step. Lightning's CSVLogger deletes the file when a run resumes.

    Rows past `resumed_at` are dropped, since those steps are about to be taken again.
    """

    name = version = ""

    def __init__(self, folder: RunFolder, resumed_at: int) -> None:
        super().__init__()
        self.folder = folder
        earlier = {int(row["step"]): row for row in folder.logged()}
        self.rows: dict[int, dict[str, Any]] = {
            step: row for step, row in earlier.items() if step <= resumed_at
        }

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """They are in config.yaml."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        assert step is not None
        row = self.rows.setdefault(step, {"step": step})
        row |= {key: f"{value:.6g}" for key, value in metrics.items()}
        text = io.StringIO()
        columns = dict.fromkeys(key for row in self.rows.values() for key in row)
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows.values())
        self._write(text.getvalue())

    def _write(self, text: str) -> None:
        """On Windows a file that is open in a spreadsheet cannot be replaced."""
        path, spare = self.folder.metrics, self.folder.spare_metrics
        try:
            write_text(path, text)
        except QAError as error:
            if not isinstance(error.__cause__, PermissionError):
                raise
            if not spare.exists():
                print(f"{path} is locked; until it is free, see {spare.name}", file=sys.stderr)
            write_text(spare, text)
        else:
            spare.unlink(missing_ok=True)


@contextmanager
def wandb_run(config: Config, folder: RunFolder) -> Iterator["Run | None"]:
    """A resumed run keeps its id."""
    if config.logger.name != "wandb":
        yield None
        return
    import wandb

    known = folder.info().wandb_id
    try:
        wandb.setup(wandb.Settings(silent=True))
        mode = _wandb_mode(config, folder)
        resume = "allow" if known or mode == "online" else None  # or a sync overwrites curves
        run = wandb_setup.start_run(config, folder, folder.path, id=known, resume=resume, mode=mode)
    except UnicodeEncodeError:
        print("W&B is left out, as it cannot send a path that is not UTF-8.", file=sys.stderr)
        yield None
        return
    except wandb.Error as error:
        offline = shlex.join([f"resume={folder.path}", "logger.offline=true"])
        raise QAError(f"logger=wandb: {one_line(error)}; go on offline with {offline}") from error
    failed = True
    try:
        if run.id != known:  # an agent chooses the id itself
            folder.update_info(wandb_id=run.id)
        yield run
        failed = False
    except SystemExit as ended:
        failed = bool(ended.code)
        raise
    finally:
        run.finish(exit_code=int(failed))  # or a multirun's next job would write into this run


def _wandb_mode(config: Config, folder: RunFolder) -> str:
    """Online if the user is logged in, otherwise offline."""
    import wandb

    mode = "offline" if config.logger.offline else os.environ.get("WANDB_MODE")
    mode = mode or ("online" if wandb.login(prompt=False, verify=False) else "offline")
    # If the run went on online, a later upload of its first part would replace its final scores.
    if mode == "online" and any(map(_awaits_upload, wandb_setup.logs_in(folder.path))):
        return "offline"
    return mode


def _awaits_upload(log: Path) -> bool:
    return log.name.startswith("offline-") and not any(log.glob("*.wandb.synced"))
