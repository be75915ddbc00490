"""What a data file holds, for `qa check`."""

from typing import Any

import numpy as np

from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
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


def summarise(corpus: Corpus, vectors: Vectors | None) -> dict[str, Any]:
    first, last = corpus.answer[corpus.answer[:, 0] >= 0].T
    lengths = {
        "context": corpus.context[corpus.usable, 1],
        "question": corpus.question[corpus.usable, 1],
        "answer": last - first + 1,
    }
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
        "repairs": {str(note): count for note, count in corpus.notes.items()},
        "doubts": [
            {"id": e.id, "question": e.question, "cause": e.doubt}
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
