"""`qa`. Each command imports what it needs when it runs, so that `--help` is instant."""

import sys
from collections.abc import Sequence

import typer

from qa_lightning.cli import (
    answering,
    asking,
    dashboard,
    experiments,
    exporting,
    process,
    reporting,
    scoring,
)
from qa_lightning.errors import QAError, complain, one_line_errors

app = typer.Typer(
    help="Use and analyse trained readers. To train one, run qa-train.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (asking, answering, exporting, scoring, reporting, experiments, dashboard):
    for command in module.COMMANDS:
        app.command()(command)


def main(arguments: Sequence[str] | None = None) -> None:
    process.set_up()
    given = sys.argv[1:] if arguments is None else list(arguments)
    with one_line_errors():
        try:
            status = app(given or ["--help"], prog_name="qa", standalone_mode=False)
        except typer.TyperException as error:  # a usage error, which would take four lines
            complain(QAError(error.format_message()))
            status = 2
    if status:
        sys.exit(status)
