"""`qa report`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import check_output, printable
from qa_lightning.errors import QAError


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


COMMANDS = [report]
