"""`qa report`, `qa sweep` and `qa dashboard`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli.options import check_output, printable
from qa_lightning.errors import QAError, one_line


def report(
    paths: Annotated[list[Path], Argument(help="Runs, models, predictions files or a sweep.")],
    data: Annotated[Path | None, Option(help="Default: the run's own dev set.")] = None,
    output: Annotated[Path | None, Option(help="Default: report.html in the folder.")] = None,
) -> None:
    """Analyse one run, compare two, or tabulate a sweep."""
    from qa_lightning.files import write_text
    from qa_lightning.reporting.run_report import run_report
    from qa_lightning.reporting.sweep_report import sweep_report
    from qa_lightning.reporting.systems import load_system
    from qa_lightning.training.run_folder import RunFolder, trials

    output = (
        output or (paths[0] if len(paths) == 1 and paths[0].is_dir() else Path()) / "report.html"
    )
    if output.suffix != ".html":
        raise QAError(f"{output}: the report is a page, so its name must end in .html")
    check_output(output, [])
    inside = {path: trials(path) for path in paths}
    if len(paths) > 2 or any(inside.values()):
        if data:
            raise QAError("--data: a table of runs uses the scores that they ended with")
        folders = [run for path in paths for run in inside[path] or [RunFolder(path)]]
        for folder in folders:
            folder.info()
        text, files = sweep_report(", ".join(map(str, paths)), folders)
    else:
        text, files = run_report([load_system(path, data) for path in paths])
    print(printable(text))
    # The tables' names are ours, not the user's choice, so they must not land on another's file.
    names = {suffix: output.with_name(f"{output.stem}.table{suffix}") for suffix in files}
    names[".html"] = output
    for suffix, contents in files.items():
        write_text(names[suffix], contents)
    print(f"\nWrote {', '.join(map(str, names.values()))}")


def sweep(
    file: Annotated[Path, Argument(help="A W&B sweep file whose method is grid.")],
    overrides: Annotated[list[str] | None, Argument(help="key=value, for every trial.")] = None,
    jobs: Annotated[int, Option(min=1, help="Trials to run at once.")] = 1,
) -> None:
    """Run a grid without a W&B account. Run again, it continues."""
    from qa_lightning.cli.sweep_file import SweepFile
    from qa_lightning.cli.train import train

    arguments = SweepFile.read(file).multirun_overrides(file, overrides or [])
    if jobs > 1:
        if not (find_spec("hydra_plugins") and find_spec("hydra_plugins.hydra_joblib_launcher")):
            raise QAError("--jobs needs an extra: pip install hydra-joblib-launcher")
        arguments += ["hydra/launcher=joblib", f"hydra.launcher.n_jobs={jobs}"]
    train(["--multirun", *arguments])


def dashboard(
    file: Annotated[Path | None, Argument(help="A sweep file, whose keys group the runs.")] = None,
    key: Annotated[list[str] | None, Option(help="A config key to group by; repeatable.")] = None,
    project: Annotated[str, Option(help="The W&B project.")] = "qa-lightning",
    entity: Annotated[str | None, Option(help="Default: your own.")] = None,
) -> None:
    """Save a W&B workspace for an ablation."""
    import wandb

    from qa_lightning.cli.sweep_file import SweepFile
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
