"""`qa`. Each command imports what it needs when it runs, so that `--help` is instant."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from qa_lightning import __version__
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
from qa_lightning.cli.options import remark
from qa_lightning.errors import MissingVectorsWarning, QAError, complain, one_line_errors


class Command(TyperCommand):
    """What holds for every command."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuses to repeat an option that takes one value, of which Typer would keep the last."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for each, times in Counter(given).items():
            if times > 1 and isinstance(each, TyperOption) and not (each.multiple or each.is_flag):
                ctx.fail(f"{each.opts[0]}: is given {times} times, and takes one value")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Also a command that uses no cached entry drops those of files that have gone."""
        from qa_lightning.cache import tidy

        status = super().invoke(ctx)
        tidy()
        return status


app = typer.Typer(
    help="Use and analyse trained readers. To train one, run qa-train.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (asking, answering, exporting, scoring, reporting, experiments, dashboard):
    for command in module.COMMANDS:
        app.command(cls=Command)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"qa-lightning {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Those that come before a command."""


def main(arguments: Sequence[str] | None = None) -> None:
    process.set_up()
    given = sys.argv[1:] if arguments is None else list(arguments)
    with one_line_errors(), _one_line_warnings():
        try:
            status = app(given or ["--help"], prog_name="qa", standalone_mode=False)
        except typer.TyperException as error:  # a usage error, which would take four lines
            complain(QAError(error.format_message()))
            status = 2
    if status:
        sys.exit(status)


@contextmanager
def _one_line_warnings() -> Iterator[None]:
    """Ours are for the user, who needs no line of source code with them."""
    as_usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category.__module__ == QAError.__module__:
            remark([str(message)])
        else:
            as_usual(message, category, *where, **more)

    with warnings.catch_warnings(action="always", category=MissingVectorsWarning):
        warnings.showwarning = show
        yield
