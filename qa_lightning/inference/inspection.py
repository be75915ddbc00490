"""What a model looked at while it answered one question."""

from dataclasses import dataclass

import numpy as np

from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import Example
from qa_lightning.inference.member import Member
from qa_lightning.scoring.steps import LONGEST_SEQUENCE, BoundarySteps, Steps


@dataclass(frozen=True)
class Inspection:
    """The P tokens of a context and the Q of a question, and a model's weights on them."""

    context_tokens: list[str]
    question_tokens: list[str]
    offsets: np.ndarray  # (P, 2) each context token's slice of the context
    start: np.ndarray  # (P,) the probability that the answer starts there, if there is one
    end: np.ndarray  # (P,)
    attention: dict[str, np.ndarray]  # (P, Q) each


def inspect(member: Member, question: str, context: str) -> Inspection:
    """The context is read whole, however long it is."""
    vocabulary, example = member.saved.vocabulary, Example("", "", context, question, [], None)
    corpus = Corpus.of([example], None, vocabulary.tokenizer, vocabulary.subwords)
    batch = member.questions(corpus)[np.array([0])]
    steps = member.backend.point(batch)
    offsets, asked = (
        corpus.offsets[first : first + length]
        for first, length in (corpus.context[0], corpus.question[0])
    )
    return Inspection(
        context_tokens=[context[start:end] for start, end in offsets.tolist()],
        question_tokens=[question[start:end] for start, end in asked.tolist()],
        offsets=offsets,
        start=np.exp(steps.start[0]),
        end=_end_probabilities(steps),
        attention=member.backend.attention(batch),
    )


def _end_probabilities(steps: Steps) -> np.ndarray:
    """A sequence decoder has no step for the end, so the spans that end at a token are summed."""
    if isinstance(steps, BoundarySteps):
        return np.exp(steps.end[0])
    P = steps.start.shape[1]
    K = min(LONGEST_SEQUENCE, P)
    last = np.arange(P)[:, None] + np.arange(K)
    spans = np.exp(steps.span_scores(K)[0])
    return np.bincount(last.ravel(), spans.ravel())[:P].astype(np.float32)
