"""Starts a W&B run, and decides what it is told about the config and the machine."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_lightning.cache import digest_of
from qa_lightning.config import Config, Role, flatten, keys_with, without_folders
from qa_lightning.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from wandb import Run, Settings

STEP = "trainer/global_step"  # as Lightning's WandbLogger names it


def _settings(commit: str | None, system_metrics: bool) -> "Settings":
    """By default W&B collects much that may hold a path or the user's text."""
    import wandb

    return wandb.Settings(
        silent=True,
        console="off",
        program="qa-train",
        x_disable_meta=True,  # the command line, the working folder and the interpreter
        x_save_requirements=False,  # Conda's list names the environment's folder
        save_code=False,  # an account's own settings can ask for the script or notebook
        disable_git=True,  # the remote may be a path
        git_commit=commit,
        x_disable_stats=not system_metrics,
        x_transaction_log_flush_interval=3,  # seconds until `qa dashboard` sees a new point
    )


def start_run(
    config: Config,
    folder: RunFolder,
    stored_in: Path,
    *,
    system_metrics: bool = True,
    **options: Any,
) -> "Run":
    """`options` are arguments of `wandb.init`. The run's files go to `stored_in`/wandb."""
    import wandb

    info = folder.info() if folder.holds_run else None
    commit = info.commits[-1] if info and info.commits else None
    location = keys_with(Role.LOCATION)
    values = {key: value for key, value in flatten(config.plain()).items() if key not in location}
    run = wandb.init(
        project=config.logger.project,
        entity=config.logger.entity,
        group=without_folders(config.logger.group),
        name=_name(folder, info.varied if info else {}),
        config={wandb_key(key): without_folders(value) for key, value in values.items()},
        dir=stored_in.resolve(),
        settings=_settings(commit, system_metrics),
        **options,
    )
    run.define_metric(STEP)
    run.define_metric("*", step_metric=STEP, step_sync=True)
    return run


def logs_in(folder: Path) -> list[Path]:
    """W&B writes one folder each time that a run starts or resumes."""
    return sorted(file.parent for file in folder.glob("wandb/*run-*/run-*.wandb"))


def wandb_key(key: str) -> str:
    """`optimizer.lr` is `optimizer/lr` in W&B, whose panels read a dot as nesting."""
    return key.replace(".", "/")


def _name(folder: RunFolder, varied: dict[str, Any]) -> str:
    """The folder's name, unless it may spell out a path, as the trials of earlier releases do."""
    name = folder.path.resolve().name
    if (shortened := without_folders(varied)) == varied:
        return name
    differences = ",".join(f"{key}={value}" for key, value in shortened.items())
    return f"{differences}-{digest_of(name)[:6]}"
