"""`qa report`, `qa sweep`, `qa verify` and `qa dashboard`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import check_output, printable
from qa_lightning.errors import QAError, missing_extra, one_line


def report(
    paths: Annotated[list[Path], Argument(help="Runs, models, predictions files or a sweep.")],
    data: Annotated[Path | None, Option(help="The default is the run's own dev set.")] = None,
    output: Annotated[
        Path | None, Option(help="The page to write. The default is report.html.")
    ] = None,
    plots: Annotated[Literal["svg", "pdf"], Option(help="The format of the plots' files.")] = "svg",
    unanswerable: options.Unanswerable = None,
    columns: options.ColumnNames = None,
    plugins: options.Plugins = None,
) -> None:
    """Analyse one run, compare two, or tabulate a sweep."""
    from qa_lightning.reporting.report import build_report, write_report

    output = (
        output or (paths[0] if len(paths) == 1 and paths[0].is_dir() else Path()) / "report.html"
    )
    if output.suffix != ".html":
        raise QAError(f"{output}: the report is a page, so its name must end in .html")
    check_output(output, [])
    options.load_plugins(plugins)
    built = build_report(paths, data, columns, unanswerable)
    print(printable(built.text))
    print(f"\nWrote {', '.join(map(str, write_report(built, output, plots)))}")


def sweep(
    file: Annotated[Path, Argument(help="A W&B sweep file, or the name of one in sweeps/.")],
    overrides: Annotated[
        list[str] | None, Argument(help="key=value overrides for every trial.")
    ] = None,
    jobs: Annotated[int, Option(min=1, help="The number of trials to run at once.")] = 1,
    config_dir: options.ConfigDir = None,
) -> None:
    """Run a grid sweep without a W&B account. Repeat the command to resume it."""
    from qa_lightning.launch.composer import Request
    from qa_lightning.launch.sweep_file import SweepFile

    grid = SweepFile.read(file).multirun_overrides(overrides or [])
    if jobs > 1:
        if not (find_spec("hydra_plugins") and find_spec("hydra_plugins.hydra_joblib_launcher")):
            raise missing_extra("--jobs", "parallel")
        grid += ["hydra/launcher=joblib", f"hydra.launcher.n_jobs={jobs}"]

    from qa_lightning.launch.program import launch  # after the quick refusals

    launch(Request(grid, [config_dir] if config_dir else [], multirun=True))


def verify(
    overrides: Annotated[
        list[str] | None, Argument(help="key=value overrides, as for qa-train.")
    ] = None,
    config_dir: options.ConfigDir = None,
    plugins: options.Plugins = None,
) -> None:
    """Check an embedding, an encoder and a decoder against their contracts."""
    from qa_lightning.launch import verify

    files = [f"plugins=[{','.join(map(str, plugins))}]"] if plugins else []
    config, failed = verify.small_config([*files, *(overrides or [])], config_dir), []
    parts = f"{config.embedding.name} + {config.encoder['name']} + {config.decoder['name']}"
    print(parts)
    for name, cause in verify.verify(config):
        print(printable(f"  FAILED {name}: {cause}" if cause else f"  ok     {name}"), flush=True)
        if cause:
            failed.append(name)
    if failed:
        raise QAError(f"{parts}: failed: {', '.join(failed)}")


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
