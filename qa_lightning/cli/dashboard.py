"""`qa dashboard`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.errors import QAError, complain

PROJECT = "qa-lightning"


def dashboard(
    path: Annotated[
        Path | None,
        Argument(
            help="A run or a folder of runs to show, or a sweep file to make a workspace for."
        ),
    ] = None,
    no_open: Annotated[
        bool,
        Option("--no-open", help="Only print the folder to give to `wandb leet` or `wandb sync`."),
    ] = False,
    key: Annotated[
        list[str] | None, Option(help="A config key to group a workspace by. It can be repeated.")
    ] = None,
    project: Annotated[
        str | None, Option(help=f"The workspace's W&B project. The default is {PROJECT}.")
    ] = None,
    entity: Annotated[
        str | None, Option(help="The workspace's W&B entity. The default is your own.")
    ] = None,
) -> None:
    """Show the curves of runs in the terminal, or save a W&B workspace for a sweep file."""
    if path and path.is_dir():
        if key or project or entity:
            raise QAError(f"{path}: --key, --project and --entity go with a sweep file")
        _show(path, no_open)
    elif no_open:
        cause = "--no-open needs the folder of a run or a sweep"
        raise QAError(f"{path}: no such folder; {cause}" if path else cause)
    else:
        _save_workspace(path, key, project or PROJECT, entity)


def _show(folder: Path, no_open: bool) -> None:
    from qa_lightning.reporting.local_dashboard import LocalDashboard

    board = LocalDashboard(folder)
    if not no_open and not sys.stdout.isatty():
        raise QAError(f"{folder}: the viewer needs a terminal; --no-open prints the W&B folder")
    failures = board.prepare()
    for failure in failures:
        complain(failure)
    if no_open:
        print(board.path)
    elif status := board.show():
        sys.exit(status)
    if failures:
        sys.exit(1)


def _save_workspace(
    file: Path | None, keys: list[str] | None, project: str, entity: str | None
) -> None:
    from qa_lightning.launch.sweep_file import SweepFile
    from qa_lightning.reporting.dashboard import save_workspace

    keys = keys or (SweepFile.read(file).ablated_keys() if file else ["encoder", "decoder"])
    print(save_workspace(entity, project, keys))


COMMANDS = [dashboard]
