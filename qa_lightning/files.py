"""The cache folder, and writes that leave either the old file or the whole new one."""

import csv
import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import platformdirs
from filelock import FileLock

from qa_lightning.errors import QAError


def cache_dir() -> Path:
    chosen = os.environ.get("QA_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("qa-lightning")


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    # Staged beside the target, because a rename is atomic only within one file system.
    staged = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with staged.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    except OSError as error:
        raise QAError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        staged.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_rows(path: Path) -> list[dict[str, str]]:
    """Of a CSV file, which a spreadsheet may have saved with a byte-order mark."""
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def cached(name: str, write: Callable[[IO[bytes]], object]) -> Path:
    """The cache's file `name`. Of jobs that ask at once, one writes it and the others wait."""
    path = cache_dir() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not path.exists():
                with atomic_write(path) as file:
                    write(file)
    return path


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
