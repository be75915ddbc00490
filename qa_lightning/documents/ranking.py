"""The passages of some texts, ranked for a question by BM25."""

import functools
import json
import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import regex

from qa_lightning.cache import derived, digest_of
from qa_lightning.data.text.plain import WITHOUT_SPACES, WRAP, normal_form, plain
from qa_lightning.data.text.stems import stem
from qa_lightning.data.text.tokenizer import respelt
from qa_lightning.data.vectors.subword_table import SubwordTable
from qa_lightning.documents.document import Document
from qa_lightning.documents.files import readers_version
from qa_lightning.documents.headings import DEEPEST
from qa_lightning.documents.passages import Passage, passages
from qa_lightning.documents.pauses import WithPauses, pausing
from qa_lightning.limits import DOCUMENT_MB

# These words only make a sentence a question. Prose seldom has them, so BM25 would rate them high.
_ASKING = regex.compile("what|which|who|whom|whose|when|where|why|how|do|does|did")
_TERM = regex.compile(
    rf"(?V1){WITHOUT_SPACES}|(?:[\w--{WITHOUT_SPACES}]++|\xad(?:{WRAP})?|\u2060)++"
)
_ASCII_TERM = re.compile(r"\w+", re.ASCII)  # which is far quicker
_HYPHEN_AT_AN_END = regex.compile(rf"-{WRAP}")  # which is far quicker to look for
_BROKEN = regex.compile(rf"\b(\w++)(-){WRAP}(\w++)")
_HYPHENATED = regex.compile(r"\b(\w++)([-\xad])(?=(\w++))")  # a PDF's line ends are gone


class Terms(NamedTuple):
    """One document's share of the index."""

    places: np.ndarray  # (passages, 2 + 2 * DEEPEST): its slice, then its headings' or zeros
    distinct: list[str]
    numbers: list[np.ndarray]  # each passage's terms, as indices into `distinct`

    @classmethod
    def of(cls, document: Document) -> "Terms":
        distinct = {"": 0}  # every passage has this term, as the library needs at least one
        places, numbers, title = [], [], list(_terms(document.title))
        for passage in passages(document):
            missing = [(0, 0)] * (DEEPEST - len(passage.headings))
            places.append([(passage.start, passage.end), *passage.headings, *missing])
            terms = "", *title, *_terms(passage.words), *_other_spellings(passage)
            found = [distinct.setdefault(term, len(distinct)) for term in terms]
            numbers.append(np.array(found, np.int32))
        return cls(np.array(places, np.int64).reshape(-1, 2 + 2 * DEEPEST), list(distinct), numbers)


@dataclass
class Ranking:
    documents: Sequence[Document]
    places: np.ndarray  # each passage's document, and then its row of `Terms.places`
    terms: dict[str, int]
    starts: np.ndarray  # (terms + 1) where each term's entries begin in the next two
    holders: np.ndarray  # the passages that have the term
    weights: np.ndarray  # what the term adds to their scores

    @classmethod
    def of(cls, documents: Sequence[Document], terms: Iterable[Terms]) -> "Ranking":
        """`terms` are those of each document."""
        distinct: dict[str, int] = {}
        places, numbers = [], WithPauses[list[int]]()
        for n, each in enumerate(terms):
            places.append(np.insert(each.places, 0, n, axis=1))
            # As objects, so that the lists share one int for each term.
            ours = np.array([distinct.setdefault(t, len(distinct)) for t in each.distinct], object)
            numbers += [ours[own].tolist() for own in pausing(each.numbers)]
        index = _library().BM25(k1=0.9, b=0.4)
        index.index((numbers, distinct), show_progress=False)
        table = (index.scores[name] for name in ("indptr", "indices", "data"))
        return cls(documents, np.concatenate(places), distinct, *table)

    @classmethod
    def cached(cls, documents: Sequence[Document], terms: Iterable[Terms]) -> "Ranking":
        """By content and name, so that moved files keep their index. `terms` may go unused."""
        contents = [
            (sha256(x.text.encode(errors="surrogatepass")).digest(), x[2:], x.title, x.is_log)
            for x in documents
        ]
        name = f"documents/{digest_of(readers_version(), _library().__version__, contents)}.npz"
        files = [Path(document.source) for document in documents]
        with derived(name, lambda file: cls.of(documents, terms)._write(file), files) as file:
            places, words, *table = np.load(file).values()
        numbered = {term: n for n, term in enumerate(json.loads(words.tobytes()))}
        return cls(documents, places, numbered, *table)

    def best(self, question: str, count: int, table: SubwordTable | None = None) -> list[Passage]:
        """A passage that repeats a better one is passed over. A `table` finds similar words too."""
        scores, sought = np.zeros(len(self.places), np.float32), _sought(question)
        for term, word in sought.items():
            holders, weights = self._entries(term)
            if table and word.isalpha() and 2 * len(holders) <= len(scores):
                scores += self._with_similar(term, table.similar(word.lower()))
            else:
                scores[holders] += weights
        highest = sum(map(self._idf, sought)) or 1
        most = min(len(scores), 10 * count)
        (good,) = np.nonzero(scores >= np.partition(scores, -most)[-most])
        found: dict[str, Passage] = {}
        for row in good[np.argsort(-scores[good], kind="stable")[:most]]:
            document, start, end, *edges = self.places[row].tolist()
            headings = tuple((a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if b)
            searched = (score := float(scores[row])), score / highest, len(scores), question
            passage = Passage(self.documents[document], start, end, headings, *searched)
            found.setdefault(plain(passage.words).text, passage)
            if len(found) == count:
                break
        return list(found.values())

    def _entries(self, term: str) -> tuple[np.ndarray, np.ndarray]:
        n = self.terms.get(term)
        entries = slice(0, 0) if n is None else slice(*self.starts[n : n + 2])
        return self.holders[entries], self.weights[entries]

    def _idf(self, term: str) -> float:
        """The library's, which is the most that a term can add to a score."""
        return math.log((len(self.places) + 1) / (len(self._entries(term)[0]) + 0.5))

    def _with_similar(self, term: str, similar: Iterable[tuple[str, float]]) -> np.ndarray:
        """What the term, or else the best of those words, adds to each passage's score.

        A word counts by its squared cosine, and never as rarer than the term.
        """
        added, idf = np.zeros(len(self.places), np.float32), self._idf(term)
        for other, cosine in [(term, 1.0), *((_term(word), cosine) for word, cosine in similar)]:
            holders, weights = self._entries(other)
            if len(holders):
                share = cosine**2 * min(1, idf / self._idf(other))
                added[holders] = np.maximum(added[holders], share * weights)
        return added

    def _write(self, target: IO[bytes]) -> None:
        words = np.frombuffer(json.dumps(list(self.terms)).encode(), np.uint8)
        np.savez(target, self.places, words, self.starts, self.holders, self.weights)


@functools.lru_cache(maxsize=4)  # a long context is usually asked several questions in a row
def ranking_of(text: str) -> Ranking:
    if len(text) > DOCUMENT_MB.value * 10**6:
        raise DOCUMENT_MB.exceeded("the context")
    document = Document("", text)
    return Ranking.of([document], [Terms.of(document)])


def _terms(text: str) -> Iterator[str]:
    return filter(None, map(_term, (_ASCII_TERM if text.isascii() else _TERM).findall(text)))


def _sought(question: str) -> dict[str, str]:
    """Its words by their terms, without question words.

    A name such as "WHO" or "Doctor Who" stays, because only lower-case words are left out, and a
    first word that is capitalised as the start of a sentence.
    """
    words = _TERM.findall(question)
    if words and words[0].istitle() and _ASKING.fullmatch(words[0].lower()):
        del words[0]
    return {term: word for word in words if not _ASKING.fullmatch(word) and (term := _term(word))}


def _other_spellings(passage: Passage) -> Iterator[str]:
    """A hyphen at a line's end may belong to its word or not, so the index has both forms."""
    text, pattern = passage.words, _HYPHENATED if passage.document.pages else _BROKEN
    if passage.document.pages or _HYPHEN_AT_AN_END.search(text):
        for first, hyphen, rest in pattern.findall(text):
            yield from _terms(first + rest if hyphen == "-" else f"{first} {rest}")


@functools.lru_cache(maxsize=500_000)
def _term(word: str) -> str:
    if word.isascii() and not word[-1].isalpha():  # as a log's ids are; no suffix ends so
        return word.lower()
    return stem(respelt(normal_form("".join(word.split()))))


def _library() -> Any:
    import bm25s

    logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
    return bm25s
