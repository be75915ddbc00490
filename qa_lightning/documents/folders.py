"""The files that some paths name, found without opening any."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from qa_lightning.documents.files import UNKNOWN_ENDING, ending_of, format_by_name

_HIDDEN = (".", "~$")  # the second begins the name of Word's lock on an open file


class Found(NamedTuple):
    path: Path
    name: str  # its path inside the folder
    stamp: tuple[int, ...] = ()  # which changes when the file does
    cause: str | None = None  # why it is left out


def find(paths: Sequence[Path]) -> list[Found]:
    """Each file once, however many links lead to it."""
    named = {_real(path) for path in paths}
    seen: set[Path] = set()
    found: list[Found] = []
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112, as `is_dir` raises where it has no permission
            inside = Path(_real(path).name if len(paths) > 1 else "")
            found += _in_folder(path, inside, named, seen)
        else:
            found += _once(path, path.name, seen)
    return found


def _in_folder(root: Path, name: Path, named: set[Path], seen: set[Path]) -> Iterator[Found]:
    """In order of name, a folder's files before its folders, and without hidden ones."""
    waiting = [root]
    while waiting:
        folder = waiting.pop()
        if (real := _real(folder)) in seen:
            continue
        seen.add(real)
        try:
            paths = sorted(path for path in folder.iterdir() if not path.name.startswith(_HIDDEN))
        except OSError as error:
            yield Found(folder, (name / folder.relative_to(root)).as_posix(), cause=error.strerror)
            continue
        folders = []
        for path in paths:
            inside = (name / path.relative_to(root)).as_posix()
            try:
                if path.is_symlink() and not any(map(_real(path).is_relative_to, named)):
                    yield Found(path, inside, cause="is a link that leads outside the folder")
                elif path.is_dir():
                    folders.append(path)
                elif not (cause := _why_not(path)):
                    yield from _once(path, inside, seen)
                elif _real(path) not in named:
                    yield Found(path, inside, cause=cause)
            except OSError as error:
                yield Found(path, inside, cause=error.strerror)
        waiting += reversed(folders)


def _why_not(file: Path) -> str | None:
    if not ending_of(file):
        return "has no ending, so it is read only if you name it"
    if not format_by_name(file):
        return UNKNOWN_ENDING
    return None if file.is_file() else "is a broken link, or no plain file"  # a pipe never ends


def _once(file: Path, name: str, seen: set[Path]) -> Iterator[Found]:
    if (real := _real(file)) in seen:
        return
    seen.add(real)
    try:
        now = file.stat()
    except OSError as error:
        yield Found(file, name, cause=error.strerror)
        return
    stamp = now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns
    yield Found(file, name, stamp if stat.S_ISREG(now.st_mode) else ())  # a pipe is read once


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
