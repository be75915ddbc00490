"""Writes that leave either the old file or the whole new one."""

import json
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from qa_lightning.errors import QAError

STAGED = f".{'[0-9a-f]' * 32}.partial"


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    try:
        _clear_abandoned(path.parent)
        with _staged(path.parent) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # which cannot rename an open file
                file.close()
            Path(file.name).replace(path)
    except OSError as error:
        raise QAError(f"{path}: cannot be written: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


@contextmanager
def _staged(folder: Path) -> Iterator[IO[bytes]]:
    """Beside the target, because a rename is atomic only within one file system."""
    while True:
        staged = folder / f".{uuid.uuid4().hex}.partial"
        try:
            with staged.open("wb") as file:
                with suppress(OSError):  # a file system without locks, where nothing is cleared
                    _lock(file, wait=True)
                if staged.exists():  # or another writer cleared it just before the lock
                    yield file
                    return
        finally:
            staged.unlink(missing_ok=True)


def _clear_abandoned(folder: Path) -> None:
    """A staged file that nobody holds is that of a writer who was killed."""
    for staged in folder.glob(STAGED):
        with suppress(OSError), staged.open("rb+") as file:
            _lock(file, wait=False)
            if sys.platform == "win32":  # where a live writer's open file cannot be deleted
                file.close()
            staged.unlink()


def _lock(file: IO[bytes], wait: bool) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
