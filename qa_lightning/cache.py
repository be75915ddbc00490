"""The cache folder, which only its user can read. A missing or damaged entry is built again.

What is `cached` is the same for every user, and is kept. What is `derived` from a user's files
lasts only while they do, and while there is room.
"""

import atexit
import functools
import hashlib
import io
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import platformdirs
from filelock import FileLock

from qa_lightning.errors import QAError, one_line
from qa_lightning.limits import CACHE_MB

Writer = Callable[[IO[bytes]], object]
DERIVED = ("answers", "documents", "hashes", "prepared", "teachers", "vectors")
_BESIDE = (".partial", ".seal", ".sources", ".lock")  # endings of the files beside an entry
_LARGE = 2**26  # bytes


def cache_dir() -> Path:
    chosen = os.environ.get("QA_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("qa-lightning")


def make_folder(folder: Path) -> None:
    """In the cache. A new folder is private, and one that was there keeps its mode."""
    if cache_dir() in folder.parents:
        cache_dir().mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, parents=True, exist_ok=True)


def cached(name: str, write: Writer) -> Path:
    """The cache's file `name`. If the disk is full, `write` is called again for another place."""
    with _entry(name, write) as path:
        return path


def derived(
    name: str, write: Writer, sources: Iterable[Path], *, one_of_many: bool = False
) -> IO[bytes]:
    """The cache's file `name`, in one of the `DERIVED` folders, which was made from `sources`.

    It comes open, so that it stays readable if another job drops it. It is made once, in memory,
    and is read from there if no disk has room. Only vectors, which may be larger than the memory,
    are written as by `cached`.

    The cache is tidied too, unless this is `one_of_many` calls of which a later one will do that.
    """
    stamps = json.dumps({os.path.realpath(source): _stamp(source) for source in sources})
    streamed = name.startswith("vectors/")
    content = functools.cache(lambda: _in_memory(write))
    file: IO[bytes]
    try:
        with _entry(name, write if streamed else lambda to: to.write(content()), stamps) as path:
            file = path.open("rb")
    except _NoRoom:
        if streamed:
            raise
        file = io.BytesIO(content())
    if not one_of_many:
        tidy()
    return file


def still_derived(name: str) -> IO[bytes] | None:
    """What an earlier call of `derived` made, if its sources are as they were."""
    with suppress(OSError):
        if _is_current(path := cache_dir() / name) and intact(path):
            return path.open("rb")
    return None


def tidy() -> None:
    """Drop the entries whose sources changed or went, then the least recently used if needed."""
    room, current = CACHE_MB.value * 10**6, []
    for path in _derived_entries():
        with suppress(OSError):  # it is not ours to change, or another job is at this entry
            if _is_current(path):
                used = _beside(path, ".sources").stat().st_mtime_ns
                current.append((used, _size_on_disk(path), path))
            else:
                _drop(path)
    for _, size, path in sorted(current, reverse=True):
        if size <= room:
            room -= size
        else:
            with suppress(OSError):
                _drop(path)


class _NoRoom(QAError):
    """Neither the cache nor the temporary folder takes an entry."""


def _in_memory(write: Writer) -> bytes:
    try:
        write(file := io.BytesIO())
    except OSError as error:  # not the cache's, so another place would not help
        raise QAError(one_line(error)) from error
    return file.getvalue()


@contextmanager
def _entry(name: str, write: Writer, stamps: str | None = None) -> Iterator[Path]:
    """Where the cache is full or cannot be written, a new entry lasts as long as this process."""
    with ExitStack() as held:
        try:
            _provide(path := cache_dir() / name, write, held)
        except OSError as error:
            try:
                if not intact(path):
                    _provide(path := _temporary_cache() / name, write, held)
            except OSError:
                cause = f"cannot be written: {error.strerror}; QA_CACHE_DIR moves the cache"
                raise _NoRoom(f"{(cache_dir() / name).parent}: {cause}") from error
        if stamps:
            with suppress(OSError):  # on a full disk, the entry is used and then dropped
                _note_use(_beside(path, ".sources"), stamps)
        yield path


def _provide(path: Path, write: Writer, held: ExitStack) -> None:
    """Of jobs that ask at once, one writes it and the others wait. Its lock stays `held`.

    The lock lets the partial file have a fixed name, so no folder is listed to find an old one.
    """
    make_folder(path.parent)
    held.enter_context(FileLock(_beside(path, ".lock")))
    if intact(path):
        return
    partial = _beside(path, ".partial")
    try:
        with open(partial, "wb", opener=_privately) as file:
            write(file)
            file.flush()
            if file.tell() > _LARGE:  # `intact` will trust it unread
                os.fsync(file.fileno())
        seal(partial.replace(path))
    finally:
        partial.unlink(missing_ok=True)


def _note_use(sources: Path, stamps: str) -> None:
    """The file's date says when the entry was last used."""
    if sources.exists() and sources.read_bytes() == stamps.encode():
        os.utime(sources)
    else:
        with open(sources, "w", opener=_privately) as file:
            file.write(stamps)


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _derived_entries() -> list[Path]:
    """Each is named by a hash, and has files beside it. Nothing else is ever dropped."""
    pattern = "[0-9a-f]" * 16 + "*"
    found = (path for folder in DERIVED for path in (cache_dir() / folder).glob(pattern))
    return sorted({path.with_suffix("") for path in found if path.suffix in _BESIDE})


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def _files_of(path: Path) -> list[Path]:
    return [path, *(_beside(path, ending) for ending in _BESIDE)]


def _size_on_disk(path: Path) -> int:
    """Even a small file takes a whole block. Windows does not count them."""
    found = (file.stat() for file in _files_of(path) if file.exists())
    return sum(max(each.st_size, 512 * getattr(each, "st_blocks", 0)) for each in found)


def _stamp(source: Path) -> str | None:
    """It changes when the file does. None if the file is gone."""
    try:
        found = source.stat()
    except OSError:
        return None
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def _is_current(path: Path) -> bool:
    try:
        stamps = json.loads(_beside(path, ".sources").read_bytes())
    except (OSError, ValueError):
        return False
    return path.exists() and all(was and was == _stamp(Path(file)) for file, was in stamps.items())


def _drop(path: Path) -> None:
    """Raises `TimeoutError` if a job is writing or opening it."""
    with FileLock(_beside(path, ".lock")).acquire(blocking=False):
        for file in _files_of(path):
            file.unlink(missing_ok=True)


def seal(path: Path) -> None:
    """Record an entry's size, modification time and checksum in a file beside it."""
    found = path.stat()
    seal_of(path).write_text(f"{found.st_size} {found.st_mtime_ns} {_checksum(path)}")


def seal_of(path: Path) -> Path:
    return _beside(path, ".seal")


def intact(path: Path) -> bool:
    """Gigabytes take seconds to check, so a large entry is read only if it has been touched."""
    try:
        found, (size, time, checksum) = path.stat(), map(int, seal_of(path).read_bytes().split())
        trusted = size > _LARGE and time == found.st_mtime_ns
        return size == found.st_size and (trusted or checksum == _checksum(path))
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
def _temporary_cache() -> Path:
    folder, owner = tempfile.mkdtemp(prefix="qa-lightning-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a forked child
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)
