"""Word-vector files. Each is parsed once, into a cached table that is read from disk as needed."""

import gzip
import io
import json
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from qa_lightning.errors import QAError
from qa_lightning.files import cache_dir, cached, digest, digest_of

CACHE_VERSION = 1


class Vectors:
    def __init__(self, words: Sequence[str], table: np.ndarray, sha256: str | None = None) -> None:
        self.words, self.table, self.sha256 = words, table, sha256
        self.rows = dict(zip(words, range(len(words)), strict=True))

    @classmethod
    def read(cls, path: Path, member: str | None = None) -> "Vectors":
        """A text file of `word 0.1 0.2 ...` lines, plain, gzipped or the `member` of a zip."""
        sha256 = identity(path, member)
        stored = cached(_cache_name(sha256), lambda file: _convert(path, member, file))
        return cls._load(stored, sha256)

    @classmethod
    def from_cache(cls, sha256: str) -> "Vectors | None":
        stored = cache_dir() / _cache_name(sha256)
        return cls._load(stored, sha256) if stored.is_file() else None

    @classmethod
    def _load(cls, path: Path, sha256: str) -> "Vectors":
        """The file is the float32 table, the words as JSON, then the table's size in 8 bytes."""
        data = np.memmap(path, mode="r")
        size = int.from_bytes(data[-8:].tobytes(), "little")
        words = json.loads(data[size:-8].tobytes())
        return cls(words, np.asarray(data[:size]).view("<f4").reshape(len(words), -1), sha256)


def identity(path: Path, member: str | None) -> str:
    """The file's SHA-256; for a member of a zip, a hash of that and the member's name."""
    # Hashing 2 GB takes seconds, so the hash is remembered until the file is touched.
    if not path.is_file():
        raise QAError(f"{path}: no such file")
    stat = path.stat()
    stamp = digest_of(path.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)
    sha256 = cached(f"hashes/{stamp}", lambda file: file.write(digest(path).encode())).read_text()
    return digest_of(sha256, member) if member and path.suffix == ".zip" else sha256


def _cache_name(sha256: str) -> str:
    return f"vectors/{digest_of(CACHE_VERSION, sha256)}.bin"


@contextmanager
def _open(path: Path, member: str | None) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if path.suffix != ".zip":
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        chosen = [name for name in names if member in (None, name)]
        if len(chosen) != 1:
            raise QAError(f"{path}: set embedding.member to one of {', '.join(names)}")
        with archive.open(chosen[0]) as file:
            yield file


def _convert(path: Path, member: str | None, target: IO[bytes]) -> None:
    words: dict[str, None] = {}
    try:
        with _open(path, member) as file:
            for word, vector in _parse(path, io.TextIOWrapper(file, encoding="utf-8-sig")):
                if word not in words:  # 840B repeats some; the first is the commoner
                    words[word] = None
                    target.write(vector.tobytes())
    except UnicodeDecodeError as error:
        raise QAError(f"{path}: not UTF-8 text; binary vector files are not read") from error
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error) as error:
        raise QAError(f"{path}: broken archive: {error}") from error
    if not words:
        raise QAError(f"{path}: the file holds no vectors")
    size = target.tell()
    target.write(json.dumps(list(words)).encode() + size.to_bytes(8, "little"))


def _parse(path: Path, lines: IO[str]) -> Iterator[tuple[str, np.ndarray]]:
    width = 0
    for number, line in enumerate(lines, 1):
        # Not `split()`: a word of 840B may hold a non-breaking space, or be one.
        parts = list(filter(None, line.rstrip("\n").replace("\t", " ").split(" ")))
        if not parts:
            continue
        if not width and len(parts) == 2 and all(map(str.isdecimal, parts)):
            width = int(parts[1])  # word2vec's `count width` header
            continue
        width = width or max(1, len(parts) - 1)
        word = " ".join(parts[:-width])  # 840B has words such as `. . .`
        try:
            vector = np.array(parts[-width:], "<f4")
        except ValueError:
            word = ""
        if not word or not np.isfinite(vector).all():
            raise QAError(f"{path}: line {number}: expected a word and {width} finite numbers")
        if len(parts) > width + 1 and _is_number(parts[-width - 1]) and not _is_number(parts[0]):
            raise QAError(f"{path}: line {number}: more numbers than the first line's {width}")
        yield unicodedata.normalize("NFC", word), vector


def _is_number(text: str) -> bool:
    return "." in text and text.lstrip("-").replace(".", "", 1).isdecimal()
