"""Exact match and F1 through torchmetrics, as SQuAD's official v1.1 script counts them."""

import functools
import re
import string
from collections.abc import Mapping, Sequence

import numpy as np
from torchmetrics.functional.text import squad

from qa_lightning.data.examples import Example

_PUNCTUATION = str.maketrans("", "", string.punctuation)


def compared_words(answer: str) -> list[str]:
    """The words that the metric sees: lower case, without punctuation or articles."""
    return re.sub(r"\b(a|an|the)\b", " ", answer.lower().translate(_PUNCTUATION)).split()


@functools.lru_cache(maxsize=100_000)  # epochs and seeds repeat most of each other's answers
def score_answer(prediction: str | None, golds: tuple[str, ...]) -> tuple[float, float]:
    """Exact match and F1 in percent, each against the gold answer that suits it best."""
    if prediction is None:
        return 0.0, 0.0
    # Where both answers have no words, torchmetrics gives an F1 of 100 and the script gives 0.
    has_words = bool(compared_words(prediction))
    if prediction in golds:  # most are, and a call to torchmetrics is slow
        return 100.0, 100.0 * has_words
    scores = squad(
        {"id": "", "prediction_text": prediction},
        {"id": "", "answers": {"text": list(dict.fromkeys(golds))}},
    )
    return float(scores["exact_match"]), float(scores["f1"]) * has_words


def score_each(examples: Sequence[Example], predictions: Mapping[str, str]) -> np.ndarray:
    """(questions, 2): exact match and F1. A question without a prediction scores 0."""
    return np.array([score_answer(predictions.get(e.id), tuple(e.answers)) for e in examples])


def score(examples: Sequence[Example], predictions: Mapping[str, str]) -> dict[str, float]:
    """The means over the questions that have an answer, and how many do and do not."""
    answered = [example for example in examples if example.answers]
    exact_match, f1 = score_each(answered, predictions).mean(0).tolist()
    unanswerable = sum(example.unanswerable for example in examples)
    return {
        "exact_match": exact_match,
        "f1": f1,
        "questions": len(answered),
        "unanswerable_left_out": unanswerable,
        "unlabelled_left_out": len(examples) - len(answered) - unanswerable,
    }


def describe(scores: Mapping[str, float]) -> str:
    kinds = ("unanswerable", "unlabelled")
    left_out = "".join(
        f"; {n:,} {kind} left out" for kind in kinds if (n := scores[f"{kind}_left_out"])
    )
    headline = f"EM {scores['exact_match']:.2f}, F1 {scores['f1']:.2f}"
    return f"{headline} ({scores['questions']:,} questions{left_out})"
