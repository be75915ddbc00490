"""`qa report` and `qa runs`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import print_json, printable, remark
from qa_lightning.cli.outputs import Force, Output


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
        Path | None,
        Option(help="The page to write. The default is report.html, or a name after --data."),
    ] = None,
    plots: Annotated[Literal["svg", "pdf"], Option(help="The format of the plots' files.")] = "svg",
    unanswerable: options.Unanswerable = None,
    columns: options.ColumnNames = None,
    plugins: options.Plugins = None,
    force: Force = False,
) -> None:
    """Analyse one run, compare two, or tabulate a sweep."""
    from qa_lightning.reporting.report import build_report, default_page, subject

    data = data or []
    page, inputs = output or default_page(paths, data), [*paths, *data]
    Output(page, "report", [".html"], force, inputs)  # which refuses a bad one before any work
    options.load_plugins(plugins)
    built = build_report(paths, data, columns, unanswerable, baseline, plugins or [])
    files = built.files(page, subject(data), plots)
    outputs = [Output(x, "report", [x.suffix.lower() or ".html"], force, inputs) for x in files]
    for each in outputs:  # first, as whoever reads what we print may stop early
        each.write(files[each.path])
    if page.suffix:
        print(printable(f"{built.text}\n\nWrote {', '.join(map(str, files))}"))
    else:  # the page itself may have gone to standard output
        remark([built.text])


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
