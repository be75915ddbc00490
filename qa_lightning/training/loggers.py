"""metrics.csv, and the W&B run."""

import csv
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from qa_lightning.config import Config, flatten
from qa_lightning.errors import QAError, one_line
from qa_lightning.files import read_rows, write_text
from qa_lightning.training.run_folder import RunFolder

if TYPE_CHECKING:
    from wandb import Run


class MetricsCSV(Logger):
    """One row for each logged step. Lightning's CSVLogger deletes the file when a run resumes.

    Rows past `resumed_at` are dropped, since those steps are about to be taken again.
    """

    name = version = ""

    def __init__(self, path: Path, resumed_at: int) -> None:
        super().__init__()
        self.path = path
        earlier = {int(row["step"]): row for row in read_rows(path)} if path.exists() else {}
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
        write_text(self.path, text.getvalue())


def wandb_key(key: str) -> str:
    """`optimizer.lr` is `optimizer/lr` in W&B, whose panels read a dot as nesting."""
    return key.replace(".", "/")


@contextmanager
def wandb_run(config: Config, folder: RunFolder) -> Iterator["Run | None"]:
    """Online if the user is logged in, otherwise offline. A resumed run keeps its id."""
    options = config.logger
    if options.name != "wandb":
        yield None
        return
    import wandb

    quiet = wandb.Settings(silent=True, console="off")
    wandb.setup(quiet)
    mode: Any = "offline" if options.offline else os.environ.get("WANDB_MODE")
    mode = mode or ("online" if wandb.login(prompt=False, verify=False) else "offline")
    try:
        run = wandb.init(
            project=options.project,
            entity=options.entity,
            group=options.group,
            name=folder.path.resolve().name,
            id=folder.info()["wandb_id"],
            resume="allow" if mode == "online" else None,
            config={wandb_key(key): value for key, value in flatten(config.plain()).items()},
            dir=folder.path.resolve(),
            mode=mode,
            settings=quiet,
        )
    except wandb.Error as error:
        raise QAError(f"logger=wandb: {one_line(error)}; try logger.offline=true") from error
    failed = True
    try:
        folder.update_info(wandb_id=run.id)  # an agent chooses the id itself
        run.define_metric("trainer/global_step")
        run.define_metric("*", step_metric="trainer/global_step", step_sync=True)
        yield run
        failed = False
    finally:
        run.finish(exit_code=int(failed))  # or a multirun's next job would write into this run
