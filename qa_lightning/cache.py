"""The cache folder. An entry that is missing or damaged is built again."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import platformdirs
from filelock import FileLock

from qa_lightning.atomic import atomic_write, write_text

Writer = Callable[[IO[bytes]], object]


def cache_dir() -> Path:
    chosen = os.environ.get("QA_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("qa-lightning")


def cached(name: str, write: Writer) -> Path:
    """The cache's file `name`. Of jobs that ask at once, one writes it and the others wait.

    Where the cache cannot be written, the entry lasts as long as this process.
    """
    if intact(path := cache_dir() / name):
        return path
    with ExitStack() as held:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            _check_writable(path.parent)
            held.enter_context(FileLock(f"{path}.lock"))
        except OSError:
            path = _private_cache() / name
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(f"{path}.lock"))
        if not intact(path):
            with atomic_write(path) as file:
                write(file)
            seal(path)
    return path


def _check_writable(folder: Path) -> None:
    tempfile.TemporaryFile(dir=folder).close()


def seal(path: Path) -> None:
    """Record an entry's size, modification time and checksum in a file beside it."""
    stat = path.stat()
    write_text(seal_of(path), f"{stat.st_size} {stat.st_mtime_ns} {_checksum(path)}")


def seal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.seal")


def intact(path: Path) -> bool:
    """Gigabytes take seconds to check, so a large entry is read only if it has been touched."""
    try:
        stat, (size, time, checksum) = path.stat(), map(int, seal_of(path).read_bytes().split())
        trusted = size > 2**26 and time == stat.st_mtime_ns
        return size == stat.st_size and (trusted or checksum == _checksum(path))
    except (OSError, ValueError):
        return False


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum


@functools.cache
def _private_cache() -> Path:
    folder, owner = tempfile.mkdtemp(prefix="qa-lightning-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a forked child
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)
