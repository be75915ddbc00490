"""Which file a command may write, and which it may replace.

It replaces only what it wrote itself and nobody has edited. The cache has an empty file for each
output, named by a hash of its contents, so a lost cache costs a `--force` and never an edit.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from qa_lightning.atomic import atomic_write, write_json
from qa_lightning.cache import cache_dir, digest, make_folder
from qa_lightning.errors import QAError

Force = Annotated[
    bool,
    Option(
        "--force", help="Replace the output even if it was edited, or written by another program."
    ),
]
Kind = Literal["answers", "questions", "report", "maps", "model"]


class Output:
    """Make it before any work, as that refuses a path that cannot be used.

    A pipe or device needs no ending, and gets the first of `endings`. `force` never gives up an
    input or a run's own file.
    """

    def __init__(
        self,
        path: Path,
        kind: Kind,
        endings: Sequence[str],
        force: bool,
        inputs: Iterable[Path | None] = (),
    ) -> None:
        from qa_lightning.storage.run_folder import belongs_to_a_run

        self.path, self.kind, self.force = path, kind, force
        if belongs_to_a_run(path):
            raise QAError(f"{path}: is one of a run's own files; choose another name")
        self.check_not_among(inputs)
        if path.is_dir():
            raise QAError(f"{path}: is a folder; name a file")
        self.ending = path.suffix.lower() or (endings[0] if _is_a_stream(path) else "")
        if self.ending not in endings:
            *others, last = endings
            allowed = f"{', '.join(others)} or {last}" if others else last
            raise QAError(f"{path}: the name must end in {allowed}")
        if not path.parent.is_dir():
            raise QAError(f"{path}: the folder {path.parent} does not exist")
        self._check_replaceable()

    @property
    def replaces_unasked(self) -> bool:
        """Whether writing it would replace something without the user having said so."""
        is_filled = self.path.is_file() and self.path.stat().st_size > 0
        return is_filled and not self.force

    def check_not_among(self, inputs: Iterable[Path | None]) -> None:
        """Also for inputs that are known only once a model is loaded."""
        if self.path.is_file() and any(
            each and each.exists() and self.path.samefile(each) for each in inputs
        ):
            raise QAError(f"{self.path}: is also an input; choose another name")

    def refusal(self, cause: str) -> QAError:
        return QAError(f"{self.path}: {cause}; choose another name, or add --force to replace it")

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """For a writer that takes a path."""
        self._check_replaceable()  # again, as it may have been edited while we worked
        yield self.path
        with suppress(OSError):  # replacing it will then take --force
            if self.path.is_file():
                receipt = self._receipt()
                make_folder(receipt.parent)
                receipt.touch()

    def write(self, contents: bytes | str) -> None:
        if isinstance(contents, str):
            contents = contents.encode(errors="backslashreplace")
        with self.writing() as path, atomic_write(path) as file:
            file.write(contents)

    def write_json(self, value: Any) -> None:
        with self.writing() as path:
            write_json(path, value)

    def _check_replaceable(self) -> None:
        if not self.replaces_unasked:
            return
        if not os.access(self.path, os.W_OK):
            raise self.refusal("is read-only")
        with suppress(OSError):
            if self._receipt().exists():
                return
        raise self.refusal("was edited, or there is no record that this command wrote it")

    def _receipt(self) -> Path:
        return cache_dir() / "outputs" / f"{self.kind}-{digest(self.path)}"


def _is_a_stream(path: Path) -> bool:
    """`/dev/stdout` is one even while the shell sends it to a file."""
    return (path.exists() and not path.is_file()) or path == Path("/dev/stdout")
