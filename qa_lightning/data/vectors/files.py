"""Reads lines of `word 0.1 0.2 ...` from a text file, a `.gz` or a member of a `.zip`."""

import codecs
import gzip
import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from qa_lightning.data.text.plain import normal_form
from qa_lightning.errors import QAError
from qa_lightning.limits import VECTOR_LINES, VECTORS_MB

LONGEST_LINE = 2**20  # bytes
MOST_BLANK_LINES = 10_000
CONVERT = "gensim's KeyedVectors.load_word2vec_format(FILE, binary=True).save_word2vec_format(NEW)"


class VectorFile(NamedTuple):
    path: Path
    member: str | None = None  # of a zip that holds several files

    def members(self) -> list[str]:
        with self._unpacking(), zipfile.ZipFile(self.path) as archive:
            return [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]

    def content_hash(self) -> str:
        """The SHA-256 of the text, however it is packed."""
        found, size, limit = hashlib.sha256(), 0, VECTORS_MB.value * 10**6
        self._check_first_line()
        with self._opened() as file:
            while block := file.read(2**20):
                found.update(block)
                if (size := size + len(block)) > limit:
                    raise VECTORS_MB.exceeded(self.path)
        return found.hexdigest()

    def _check_first_line(self) -> None:
        """So that a wrong kind of file fails at once."""
        next(self.rows([]), None)

    def rows(self, notes: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        """Each word and its vector. What is left out or wrong is added to `notes`."""
        width = promised = count = 0
        left_out: list[int] = []
        for number, line in self._lines():
            # Not `split()`: a word of 840B may hold a non-breaking space, or be one.
            parts = list(filter(None, line.replace(b"\t", b" ").split(b" ")))
            if not width and len(parts) == 2 and all(map(bytes.isdigit, parts)):
                promised, width = map(int, parts)  # word2vec's header
                continue
            only_numbers = len(parts) == width if width else _is_number(parts[0])
            word_parts = 0 if line[:1] in b" \t" and only_numbers else 1  # the word may be blank
            width, count = width or max(1, len(parts) - word_parts), count + 1
            try:
                vector = np.array(parts[-width:], "<f4")
                if len(parts) < width + word_parts or not np.isfinite(vector).all():
                    raise ValueError
            except ValueError:
                raise self._bad_line(number, line, width) from None
            ends_in_number = len(parts) > width + 1 and _is_number(parts[-width - 1])
            if ends_in_number and not _is_number(parts[0]):
                raise self._error(number, f"more numbers than the first line's {width}")
            try:
                word = b" ".join(parts[:-width]).decode()  # 840B has words such as `. . .`
            except UnicodeDecodeError:
                word = ""  # word2vec cuts long words, even inside a character
            if word:
                yield normal_form(word), vector
            else:
                left_out.append(number)
        if left_out:
            notes.append(
                f"lines left out, as the word is blank or not whole UTF-8: {len(left_out):,}; "
                f"the first is line {left_out[0]:,}"
            )
        if count < promised:
            notes.append(
                f"warning: its header says {promised:,} vectors, but it has {count:,}; "
                "the file may be cut short"
            )

    def _error(self, number: int, cause: str) -> QAError:
        return QAError(f"{self.path}: line {number}: {cause}")

    def _bad_line(self, number: int, line: bytes, width: int) -> QAError:
        if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return QAError(f"{self.path}: not UTF-8 text; save it as UTF-8")
        if number == 2 and re.search(rb"[^ -~\t]", line.partition(b" ")[2]):
            return QAError(
                f"{self.path}: not UTF-8 text; if it is word2vec's binary format, convert it "
                f"with {CONVERT}"
            )
        return self._error(number, f"expected a word and {width} finite numbers")

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        """Those that are not blank, with their numbers."""
        most, blank = VECTOR_LINES.value, 0
        with self._opened() as file:
            for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), b""), 1):
                if number > most:
                    raise VECTOR_LINES.exceeded(self.path)
                if len(line) == LONGEST_LINE:
                    raise self._error(number, "over 1 MB; not a word and its vector")
                line = line.removeprefix(codecs.BOM_UTF8 if number == 1 else b"").rstrip(b"\r\n")
                blank = 0 if line.strip(b" \t") else blank + 1
                if blank > MOST_BLANK_LINES:
                    raise self._error(number, "nothing but blank lines")
                if not blank:
                    yield number, line

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes] | gzip.GzipFile]:
        path = self.path
        if path.suffix != ".zip":
            opener = gzip.open if path.suffix == ".gz" else open
            with self._unpacking(), opener(path, "rb") as file:
                yield file
            return
        names = self.members()
        chosen = [name for name in names if self.member in (None, name)]
        if len(chosen) != 1:
            raise QAError(f"{path}: set embedding.member to one of {', '.join(names)}")
        with self._unpacking(), zipfile.ZipFile(path) as archive, archive.open(chosen[0]) as file:
            yield file

    @contextmanager
    def _unpacking(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error) as error:
            raise QAError(f"{self.path}: broken archive: {error}") from error


def _is_number(text: bytes) -> bool:
    return b"." in text and text.lstrip(b"-").replace(b".", b"", 1).isdigit()
