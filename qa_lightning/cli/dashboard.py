"""`qa dashboard`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.errors import QAError, one_line


def dashboard(
    file: Annotated[Path | None, Argument(help="A sweep file, whose keys group the runs.")] = None,
    key: Annotated[
        list[str] | None, Option(help="A config key to group by. It can be repeated.")
    ] = None,
    project: Annotated[str, Option(help="The W&B project.")] = "qa-lightning",
    entity: Annotated[str | None, Option(help="The W&B entity. The default is your own.")] = None,
) -> None:
    """Save a W&B workspace for an ablation."""
    import wandb

    from qa_lightning.launch.sweep_file import SweepFile
    from qa_lightning.reporting.dashboard import build_workspace

    keys = key or (SweepFile.read(file).ablated_keys() if file else ["encoder", "decoder"])
    wandb.setup(wandb.Settings(silent=True))
    if not wandb.login(prompt=False, verify=False):
        raise QAError("qa dashboard needs an account: run `wandb login`, or use `qa report SWEEP`")
    try:
        owner = entity or wandb.Api().default_entity or ""
        workspace = build_workspace(owner, project, f"qa-lightning: {', '.join(keys)}", keys)
        workspace.save()
    except wandb.Error as error:
        raise QAError(f"W&B project {project}: {one_line(error)}") from error
    print(workspace.url)


COMMANDS = [dashboard]
