"""`qa report` and `qa runs`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import print_json, printable, remark
from qa_lightning.cli.outputs import Force, check_output


def report(
    paths: Annotated[
        list[Path], Argument(help="Runs, models, predictions files or folders of runs.")
    ],
    data: Annotated[
        list[Path] | None,
        Option(help="A file of questions; repeat it for several. The default is the run's own."),
    ] = None,
    baseline: Annotated[
        str | None,
        Option(help="The row that the others are compared with, as in encoder=coattention."),
    ] = None,
    output: Annotated[
        Path | None, Option(help="The page to write. The default is report.html.")
    ] = None,
    plots: Annotated[Literal["svg", "pdf"], Option(help="The format of the plots' files.")] = "svg",
    unanswerable: options.Unanswerable = None,
    columns: options.ColumnNames = None,
    plugins: options.Plugins = None,
    force: Force = False,
) -> None:
    """Analyse one run, compare two, or tabulate a sweep."""
    from qa_lightning.reporting.report import build_report, files_beside, is_ours, write_report

    output = (
        output or (paths[0] if len(paths) == 1 and paths[0].is_dir() else Path()) / "report.html"
    )
    inputs = [*paths, *(data or [])]
    check_output(output, {".html": is_ours}, force, inputs)
    options.load_plugins(plugins)
    built = build_report(paths, data or [], columns, unanswerable, baseline, plugins or [])
    if not output.suffix:  # a device, such as /dev/stdout, has no place for files beside it
        write_report(built, output, {})
        remark([built.text])
        return
    beside = files_beside(built, output, plots)
    for path in beside:
        check_output(path, {path.suffix: is_ours}, force, inputs)
    write_report(built, output, beside)  # first, as whoever reads what we print may stop early
    print(printable(f"{built.text}\n\nWrote {', '.join(map(str, [output, *beside]))}"))


def runs(
    folder: Annotated[Path, Argument(help="Where to look for runs, at any depth.")] = Path("runs"),
    as_json: options.AsJson = False,
) -> None:
    """List runs, with their state, their scores and the settings in which they differ."""
    from qa_lightning.reporting.run_list import list_runs, runs_table

    listed = list_runs(folder)
    if as_json:
        print_json([asdict(run) for run in listed])
    else:
        print(printable(runs_table(listed).plain() if listed else f"{folder} holds no runs."))


COMMANDS = [report, runs]
