"""What a data file holds, and what in it a model cannot read or answer."""

from collections import Counter
from typing import Any

import numpy as np

from qa_lightning.config import Search
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.notes import Kind, Note, Notes
from qa_lightning.data.text.tokenizer import covering_tokens
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.data.vectors.vocabulary import Vocabulary

LOW_COVERAGE = 0.8


def coverage_warning(unknown: int, tokens: int) -> list[str]:
    if unknown <= (1 - LOW_COVERAGE) * tokens:
        return []
    return [
        f"warning: only {1 - unknown / tokens:.0%} of tokens have a word vector; the text may be "
        "in another language than the vectors, or written without spaces"
    ]


def long_answers(corpus: Corpus, search: Search) -> Notes:
    """The questions that cannot get an exact match, as all their gold answers are too long."""
    if search.name == "greedy":  # which has no longest span
        return Counter()
    first, last = corpus.answer.T
    suspects = np.flatnonzero(last - first >= search.max_tokens).tolist()
    shortest = (_shortest_answer(corpus, index) for index in suspects)
    if not (lengths := [n for n in shortest if n > search.max_tokens]):
        return Counter()
    cause = (
        f"it stops at {search.max_tokens:,} tokens; raise that to {max(lengths)} with --max-tokens "
        "(search.max_tokens in training, max_tokens in Reader.load)"
    )
    return Counter({Note(Kind.TOO_LONG, cause): len(lengths)})


def _shortest_answer(corpus: Corpus, index: int) -> int:
    """In tokens, among those that are in the context."""
    example, (base, length) = corpus.examples[index], corpus.context[index]
    offsets, spans = corpus.offsets[base : base + length], [corpus.answer[index].tolist()]
    for text, start in example.placed_answers:
        if start >= 0:
            spans.append(covering_tokens(offsets, start, start + len(text)))
    return min(int(last - first) + 1 for first, last in spans)


def summarise(corpus: Corpus, vectors: Vectors | None) -> dict[str, Any]:
    first, last = corpus.answer[corpus.answer[:, 0] >= 0].T
    lengths = {
        "context": corpus.context[corpus.usable, 1],
        "question": corpus.question[corpus.usable, 1],
        "answer": last - first + 1,
    }
    notes = corpus.notes + long_answers(corpus, Search())
    coverage, warnings = None, []
    if vectors:
        lookup = Vocabulary([], [], vectors.table.shape[1]).look_up(corpus.words, vectors)
        unknown, tokens = Questions(corpus, lookup).unknown_tokens()
        coverage, warnings = 100 * (1 - unknown / tokens), coverage_warning(unknown, tokens)
        warnings += vectors.notes
    return {
        "questions": len(corpus.examples),
        "paragraphs": len(np.unique(corpus.context[corpus.usable, 0])),
        "articles": len({example.article for example in corpus.examples}),
        "repairs": {str(note): count for note, count in notes.items()},
        "doubts": [
            {"id": e.id, "question": e.question, "cause": e.doubt, "place": e.place or None}
            for e in corpus.examples
            if e.doubt
        ],
        "tokens": {
            name: {"mean": float(n.mean()), "p99": int(np.percentile(n, 99)), "max": int(n.max())}
            for name, n in lengths.items()
            if len(n)
        },
        "coverage": coverage,
        "warnings": warnings,
    }
