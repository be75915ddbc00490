"""The cache folder, which only its user can read. A missing or damaged entry is built again.

What is `cached` is the same for every user, and is kept. What is `derived` from a user's files
lasts only while they do, and while there is room.
"""

import atexit
import functools
import hashlib
import json
import os
import shutil
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import platformdirs
from filelock import FileLock

from qa_lightning.atomic import atomic_write, remove_partial_writes, write_text
from qa_lightning.limits import CACHE_MB

Writer = Callable[[IO[bytes]], object]
DERIVED = ("answers", "documents", "hashes", "prepared", "teachers", "vectors")
KEPT = ("dashboards", "demo", "downloads", "kernels", "stand-in")


def cache_dir() -> Path:
    chosen = os.environ.get("QA_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("qa-lightning")


def cached(name: str, write: Writer) -> Path:
    """The cache's file `name`, in one of the `KEPT` folders."""
    with _entry(name, write) as path:
        return path


def derived(
    name: str, write: Writer, sources: Iterable[Path], *, one_of_many: bool = False
) -> IO[bytes]:
    """The cache's file `name`, in one of the `DERIVED` folders, which was made from `sources`.

    It comes open, so that it stays readable if another job drops it. The cache is tidied too,
    unless this is `one_of_many` calls of which a later one will do that.
    """
    stamps = {os.path.realpath(source): _stamp(source) for source in sources}
    with _entry(name, write, json.dumps(stamps)) as path:
        file = path.open("rb")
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
    with suppress(OSError):  # there is no cache, or it is not ours to change
        _make_private(cache_dir())
    for path in _derived_entries():
        with suppress(OSError):  # as above, or another job is at this entry
            if _is_current(path):
                current.append((_sources_of(path).stat().st_mtime_ns, path.stat().st_size, path))
            else:
                _drop(path)
    for _, size, path in sorted(current, reverse=True):
        if size <= room:
            room -= size
        else:
            with suppress(OSError):
                _drop(path)


@contextmanager
def _entry(name: str, write: Writer, stamps: str | None = None) -> Iterator[Path]:
    """Of jobs that ask at once, one writes it and the others wait.

    Where the cache cannot be written, a new entry lasts as long as this process.
    """
    with ExitStack() as held:
        try:
            path = held.enter_context(_locked(cache_dir(), name))
        except OSError:
            if intact(path := cache_dir() / name):
                yield path
                return
            path = held.enter_context(_locked(_temporary_cache(), name))
        if not intact(path):
            with atomic_write(path) as file:
                write(file)
            seal(path)
        if stamps:  # written at each use, so that its date says when that was
            with suppress(OSError):  # on a full disk, the entry is used and then dropped
                _sources_of(path).write_text(stamps)
        yield path


@contextmanager
def _locked(root: Path, name: str) -> Iterator[Path]:
    path = root / name
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    _shut_others_out(path.parent)
    _check_writable(path.parent)
    with FileLock(f"{path}.lock"):
        yield path


def _check_writable(folder: Path) -> None:
    tempfile.TemporaryFile(dir=folder).close()


def _make_private(root: Path) -> None:
    """`QA_CACHE_DIR` may name a folder with other things in it, whose mode is not ours to set."""
    names = {path.name for path in root.iterdir()}
    for name in names & {*DERIVED}:
        _shut_others_out(root / name)
    if names <= {*DERIVED, *KEPT} and not root.stat().st_mode & stat.S_ISVTX:  # as /tmp has
        _shut_others_out(root)


def _shut_others_out(folder: Path) -> None:
    if (mode := folder.stat().st_mode) & 0o077:
        folder.chmod(stat.S_IMODE(mode) & ~0o077)


def _derived_entries() -> list[Path]:
    """Each is named by a hash, and has files beside it. Nothing else is ever dropped."""
    pattern = "[0-9a-f]" * 16 + "*"
    found = (path for folder in DERIVED for path in (cache_dir() / folder).glob(pattern))
    return sorted({p.with_suffix("") for p in found if p.suffix in (".lock", ".seal", ".sources")})


def _sources_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.sources")


def _stamp(source: Path) -> str | None:
    """It changes when the file does. None if the file is gone."""
    try:
        found = source.stat()
    except OSError:
        return None
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def _is_current(path: Path) -> bool:
    try:
        stamps = json.loads(_sources_of(path).read_bytes())
    except (OSError, ValueError):
        return False
    return path.exists() and all(was and was == _stamp(Path(file)) for file, was in stamps.items())


def _drop(path: Path) -> None:
    """Raises `TimeoutError` if a job is writing or opening it."""
    lock = Path(f"{path}.lock")
    with FileLock(lock).acquire(blocking=False):
        remove_partial_writes(path)
        for file in (path, seal_of(path), _sources_of(path), lock):
            file.unlink(missing_ok=True)


def seal(path: Path) -> None:
    """Record an entry's size, modification time and checksum in a file beside it."""
    found = path.stat()
    write_text(seal_of(path), f"{found.st_size} {found.st_mtime_ns} {_checksum(path)}")


def seal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.seal")


def intact(path: Path) -> bool:
    """Gigabytes take seconds to check, so a large entry is read only if it has been touched."""
    try:
        found, (size, time, checksum) = path.stat(), map(int, seal_of(path).read_bytes().split())
        trusted = size > 2**26 and time == found.st_mtime_ns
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
