"""The passages of some texts, ranked for a question by BM25."""

import functools
import logging
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import regex

from qa_lightning.cache import derived, digest_of
from qa_lightning.data.text.normal_forms import normal_form
from qa_lightning.data.text.scripts import WITHOUT_SPACES
from qa_lightning.data.text.stems import stem
from qa_lightning.data.text.tokenizer import respelt
from qa_lightning.documents.files import Document
from qa_lightning.documents.passages import passages
from qa_lightning.limits import DOCUMENT_MB

CACHE_VERSION = 2  # of the passages, the terms and the index
_TERM = regex.compile(rf"(?V1){WITHOUT_SPACES}|[\w\xad--{WITHOUT_SPACES}]+")


class Passage(NamedTuple):
    document: Document
    start: int
    end: int
    relevance: float  # its BM25 score for the question

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]


@dataclass
class Ranking:
    documents: Sequence[Document]
    places: np.ndarray  # (passages, 3): a document, a start and an end
    index: Any

    @classmethod
    def of(cls, documents: Sequence[Document]) -> "Ranking":
        places = [(n, *each) for n, d in enumerate(documents) for each in passages(d.text)]
        numbers = {"": 0}  # every passage has this term, as the library needs at least one
        terms = [
            [0, *(numbers.setdefault(t, len(numbers)) for t in _terms(documents[n].text[a:b]))]
            for n, a, b in places
        ]
        index = _library().BM25(k1=0.9, b=0.4)
        index.index((terms, numbers), show_progress=False)
        return cls(documents, np.array(places), index)

    @classmethod
    def cached(cls, documents: Sequence[Document]) -> "Ranking":
        """By the texts alone, so that moved files keep their index."""
        texts = [sha256(d.text.encode(errors="surrogatepass")).digest() for d in documents]
        key = digest_of(CACHE_VERSION, _library().__version__, texts)
        files = [Path(document.source) for document in documents]
        stored = derived(f"documents/{key}.zip", lambda file: cls.of(documents)._write(file), files)
        with stored, tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(stored) as archive:
            archive.extractall(folder)
            index = _library().BM25.load(folder, show_progress=False)
            return cls(documents, np.load(Path(folder, "places.npy")), index)

    def best(self, question: str, count: int) -> list[Passage]:
        """A passage that repeats a better one is passed over."""
        known = [term for term in dict.fromkeys(_terms(question)) if term in self.index.vocab_dict]
        scores = self.index.get_scores(known) if known else np.zeros(len(self.places))
        most = min(len(scores), 10 * count)
        (good,) = np.nonzero(scores >= np.partition(scores, -most)[-most])
        found: dict[str, Passage] = {}
        for n in good[np.argsort(-scores[good], kind="stable")[:most]]:
            document, start, end = self.places[n].tolist()
            passage = Passage(self.documents[document], start, end, float(scores[n]))
            found.setdefault(passage.text.strip(), passage)
            if len(found) == count:
                break
        return list(found.values())

    def _write(self, target: IO[bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(target, "w") as archive:
            self.index.save(folder, show_progress=False)
            np.save(Path(folder, "places.npy"), self.places)
            for file in Path(folder).iterdir():
                archive.write(file, file.name)


@functools.lru_cache(maxsize=4)  # a long context is usually asked several questions in a row
def ranking_of(text: str) -> Ranking:
    if len(text) > DOCUMENT_MB.value * 10**6:
        raise DOCUMENT_MB.exceeded("the context")
    return Ranking.of([Document("", text, None)])


def _terms(text: str) -> Iterator[str]:
    return filter(None, map(_term, _TERM.findall(text)))


@functools.lru_cache(maxsize=500_000)
def _term(word: str) -> str:
    return stem(respelt(normal_form(word)))


def _library() -> Any:
    import bm25s

    logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
    return bm25s
