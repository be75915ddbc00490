"""Word vectors. Each file is parsed once, into a cached table that is read from disk as needed."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO

import numpy as np

from qa_lightning.cache import cache_dir, cached, digest, digest_of, intact
from qa_lightning.data.vector_files import VectorFile
from qa_lightning.errors import QAError

CACHE_VERSION = 2


class Vectors:
    def __init__(
        self,
        words: Sequence[str],
        table: np.ndarray,
        sha256: str | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.words, self.table, self.sha256, self.notes = words, table, sha256, notes
        self.rows = dict(zip(words, range(len(words)), strict=True))

    @classmethod
    def read(cls, path: Path, member: str | None = None) -> "Vectors":
        source = VectorFile(path, member)
        sha256 = identity(source)
        stored = cached(_cache_name(CACHE_VERSION, sha256), lambda file: _convert(source, file))
        vectors = cls._load(stored, sha256)
        vectors.notes = [f"{path.name}: {note}" for note in vectors.notes]
        return vectors

    @classmethod
    def from_cache(cls, sha256: str) -> "Vectors | None":
        """What an earlier run parsed, for a model whose vector file is gone."""
        ours, released = (cache_dir() / _cache_name(n, sha256) for n in (CACHE_VERSION, 1))
        if intact(ours):
            return cls._load(ours, sha256)
        try:
            return cls._load(released, sha256)  # version 1 has no seal
        except (OSError, ValueError, KeyError):
            return None

    @classmethod
    def _load(cls, path: Path, sha256: str) -> "Vectors":
        """The file is the float32 table, the words as JSON, then the table's size in 8 bytes."""
        data = np.memmap(path, mode="r")
        size = int.from_bytes(data[-8:].tobytes(), "little")
        text = json.loads(data[size:-8].tobytes())
        words, notes = (text, []) if isinstance(text, list) else (text["words"], text["notes"])
        table = np.asarray(data[:size]).view("<f4").reshape(len(words), -1)
        return cls(words, table, sha256, notes)


def identity(source: VectorFile) -> str:
    """The same for the same text, as `.txt`, `.gz` or `.zip`."""
    return _remembered(source, "content", source.content_hash)


def packed_identity(source: VectorFile) -> str:
    """What format 1 stored: a hash of the file as it is packed, and of a zip's member's name."""
    sha256 = _remembered(source, "packed", lambda: digest(source.path))
    zipped = source.member and source.path.suffix == ".zip"
    return digest_of(sha256, source.member) if zipped else sha256


def is_known_as(source: VectorFile, sha256: str | None) -> bool:
    return sha256 == identity(source) or sha256 == packed_identity(source)


def _remembered(source: VectorFile, kind: str, compute: Callable[[], str]) -> str:
    """Hashing 2 GB takes seconds, so a hash is remembered until its file is touched."""
    if not source.path.is_file():
        raise QAError(f"{source.path}: no such file")
    stat = source.path.stat()
    stamp = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino
    name = f"hashes/{digest_of(kind, source.path.resolve(), source.member, stamp)}"
    return cached(name, lambda file: file.write(compute().encode())).read_text()


def _cache_name(version: int, sha256: str) -> str:
    return f"vectors/{digest_of(version, sha256)}.bin"


def _convert(source: VectorFile, target: IO[bytes]) -> None:
    words: dict[str, None] = {}
    notes: list[str] = []
    for word, vector in source.rows(notes):
        if word not in words:  # 840B repeats some; the first is the commoner
            words[word] = None
            target.write(vector.tobytes())
    if not words:
        raise QAError(f"{source.path}: the file holds no vectors")
    size = target.tell()
    target.write(json.dumps({"words": list(words), "notes": notes}).encode())
    target.write(size.to_bytes(8, "little"))
