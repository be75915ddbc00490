"""Which file a command may write, and which it may replace."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated

from typer import Option

from qa_lightning.errors import QAError

Force = Annotated[
    bool, Option("--force", help="Replace the output file even if this command did not write it.")
]
IsOurs = Callable[[Path], bool]  # whether a file is of the kind that the command writes


def check_output(
    output: Path, kinds: Mapping[str, IsOurs], force: bool, inputs: Iterable[Path | None] = ()
) -> str:
    """Call it before any work. It returns the ending among `kinds` that decides the format.

    A pipe or device needs no ending, and then gets the first. `force` never gives up an input
    or a run's own file.
    """
    from qa_lightning.storage.run_folder import belongs_to_a_run

    if belongs_to_a_run(output):
        raise QAError(f"{output}: is one of a run's own files; choose another name")
    check_not_an_input(output, inputs)
    if output.is_dir():
        raise QAError(f"{output}: is a folder; name a file")
    ending = output.suffix.lower()
    if not ending and _is_a_stream(output):
        ending = next(iter(kinds))
    if ending not in kinds:
        *others, last = kinds
        endings = f"{', '.join(others)} or {last}" if others else last
        raise QAError(f"{output}: the name must end in {endings}")
    if not output.parent.is_dir():
        raise QAError(f"{output}: the folder {output.parent} does not exist")
    if output.is_file() and output.stat().st_size and not force:
        if not os.access(output, os.W_OK):
            raise QAError(f"{output}: is read-only; choose another name, or add --force")
        if not _is_ours(output, kinds[ending]):
            raise QAError(
                f"{output}: holds something that this command did not write; choose another "
                "name, or add --force to replace it"
            )
    return ending


def check_not_an_input(output: Path, inputs: Iterable[Path | None]) -> None:
    """Also for inputs that are known only once a model is loaded."""
    if output.is_file() and any(
        path and path.exists() and output.samefile(path) for path in inputs
    ):
        raise QAError(f"{output}: is also an input; choose another name")


def has_in_its_head(mark: bytes, size: int = 4096) -> IsOurs:
    """For a format that we mark in its first bytes."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            return mark in file.read(size)

    return is_ours


def _is_a_stream(output: Path) -> bool:
    """`/dev/stdout` is one even while the shell sends it to a file."""
    return (output.exists() and not output.is_file()) or output == Path("/dev/stdout")


def _is_ours(path: Path, is_ours: IsOurs) -> bool:
    try:
        return is_ours(path)
    except (QAError, OSError, ValueError, RecursionError):  # it cannot even be read as that kind
        return False
