"""Writes that leave either the old file or the whole new one."""

import json
import os
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from qa_lightning.errors import QAError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names `path` in an error. The system's own for a full disk names none."""
    try:
        yield
    except OSError as error:
        raise QAError(f"{path}: cannot be written: {error.strerror or error}") from error


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, writing(Path(folder)):
        yield Path(folder)


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """A link is followed and a file keeps its mode. A pipe or device is written to directly."""
    with writing(path):
        target = Path(os.path.realpath(path))
        is_special = path.exists() and not target.is_file()
        with path.open("wb") if is_special else _replacing(target) as file:
            yield file


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    """Through a file beside the target, because a rename is atomic only within one file system."""
    prefix = f".{zlib.crc32(os.fsencode(target.name)):08x}"
    for earlier in target.parent.glob(f"{prefix}.*.partial"):  # left by a writer that was killed
        earlier.unlink(missing_ok=True)
    staged = target.with_name(f"{prefix}.{uuid.uuid4().hex}.partial")
    try:
        with staged.open("xb") as file:
            with suppress(OSError):  # the target is new, or its file system has no modes
                shutil.copymode(target, staged)
            yield file
            file.flush()
            os.fsync(file.fileno())
        staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)
