"""Word vectors. Each file is parsed once, into a cached table that is read from disk as needed."""

import io
import json
from collections.abc import Callable, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import IO

import numpy as np

from qa_lightning.cache import derived, digest_of, still_derived
from qa_lightning.data.vectors.files import VectorFile
from qa_lightning.errors import QAError

CACHE_VERSION = 2


class Vectors:
    """A word is found by its hash, since a dict of a file's words takes up to seconds to build."""

    def __init__(
        self,
        table: np.ndarray,
        index: np.ndarray,
        text: Callable[[], dict[str, list[str]]],
        sha256: str | None = None,
    ) -> None:
        """`index` is `_index` of the words. `text` gives them, and the notes on their file."""
        self.table, self._index, self._text, self.sha256 = table, index, text, sha256
        self._file = ""

    @classmethod
    def of(cls, words: list[str], table: np.ndarray) -> "Vectors":
        return cls(table, _index(words), lambda: {"words": words, "notes": []})

    @classmethod
    def read(cls, path: Path, member: str | None = None) -> "Vectors":
        source = VectorFile(path, member)
        sha256 = identity(source)
        with derived(_cache_name(sha256), lambda file: _convert(source, file), [path]) as stored:
            vectors = cls._load(stored, sha256)
        vectors._file = path.name
        return vectors

    @classmethod
    def from_cache(cls, sha256: str) -> "Vectors | None":
        """What an earlier run parsed, for a model whose vector file is now at another path."""
        if not (stored := still_derived(_cache_name(sha256))):
            return None
        with stored:
            return cls._load(stored, sha256)

    @classmethod
    def _load(cls, stored: IO[bytes], sha256: str) -> "Vectors":
        """The file is the float32 table, the words as JSON, then the table's size in 8 bytes."""
        stored.seek(0)
        in_memory = isinstance(stored, io.BytesIO)  # as the cache had no room for it
        data = np.frombuffer(stored.read(), np.uint8) if in_memory else np.memmap(stored, mode="r")
        size = int.from_bytes(data[-8:].tobytes(), "little")

        def text() -> dict[str, list[str]]:
            return json.loads(data[size:-8].tobytes())

        def write_index(file: IO[bytes]) -> None:
            np.save(file, _index(text()["words"]))

        if in_memory:
            index = _index(text()["words"])
        else:
            # Its name sorts after the table's, so the tidying that drops the table drops it too.
            name = f"vectors/{(path := Path(stored.name)).name}-{len(data)}.npy"
            with derived(name, write_index, [path], one_of_many=True) as file:
                index = np.load(file)
        table = np.asarray(data[:size]).view("<f4").reshape(index.shape[1], -1)
        return cls(table, index, text, sha256)

    @property
    def words(self) -> list[str]:
        return self._text()["words"]

    @property
    def notes(self) -> list[str]:
        return [f"{self._file}: {note}" for note in self._text()["notes"]]

    def rows_of(self, words: Sequence[str]) -> dict[str, int]:
        """The table's rows for those of `words` that it has."""
        (hashes, rows), wanted = self._index, _hashes(words)
        at = hashes.searchsorted(wanted)
        (has,) = np.nonzero(hashes.searchsorted(wanted, "right") > at)
        return dict(zip([words[n] for n in has.tolist()], rows[at[has]].tolist(), strict=True))


def _hashes(words: Sequence[str]) -> np.ndarray:
    digests = (blake2b(w.encode(errors="surrogatepass"), digest_size=8).digest() for w in words)
    return np.frombuffer(b"".join(digests), "<i8")


def _index(words: Sequence[str]) -> np.ndarray:
    """(2, words): their hashes in order, and their rows."""
    hashes = _hashes(words)
    return np.stack([hashes[order := hashes.argsort()], order])


def identity(source: VectorFile) -> str:
    """The hash of its text, whether that is stored as `.txt`, `.gz` or `.zip`."""
    return remembered_hash(source, "content", source.content_hash)


def remembered_hash(source: VectorFile, kind: str, compute: Callable[[], str]) -> str:
    """Hashing 2 GB takes seconds, so a hash is remembered until its file is touched."""
    if not source.path.is_file():
        raise QAError(f"{source.path}: no such file")
    stat = source.path.stat()
    stamp = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino
    name = f"hashes/{digest_of(kind, source.path.resolve(), source.member, stamp)}"

    def write(file: IO[bytes]) -> None:
        file.write(compute().encode())

    with derived(name, write, [source.path], one_of_many=True) as stored:
        return stored.read().decode()


def _cache_name(sha256: str) -> str:
    return f"vectors/{digest_of(CACHE_VERSION, sha256)}.bin"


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
