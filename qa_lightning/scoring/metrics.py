"""Exact match and F1, as SQuAD's official scripts count them.

They need no torch, so that an ONNX model can be scored. The tests hold them to torchmetrics.
"""

import functools
import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from qa_lightning.data.files.examples import Example
from qa_lightning.scoring.unanswerable import Unanswerable, is_scored

MEANS = ("exact_match", "f1", "has_answer_f1", "no_answer_accuracy")
_PUNCTUATION = str.maketrans("", "", string.punctuation)


def compared_words(answer: str) -> list[str]:
    """The words that the metric sees: lower case, without punctuation or articles."""
    return re.sub(r"\b(a|an|the)\b", " ", answer.lower().translate(_PUNCTUATION)).split()


@functools.lru_cache(maxsize=100_000)  # epochs and seeds repeat most of each other's answers
def score_answer(
    prediction: str | None, golds: tuple[str, ...], unanswerable: Unanswerable
) -> tuple[float, float]:
    """Exact match and F1 in percent, each against the gold answer that suits it best.

    For SQuAD 2.0's script, a question without a gold answer that has words is unanswerable.
    """
    if prediction is None:
        return 0.0, 0.0
    said, wanted = compared_words(prediction), list(map(compared_words, golds))
    if unanswerable == "score" and not (wanted := list(filter(None, wanted))):
        return (0.0, 0.0) if said else (100.0, 100.0)
    shared = ((Counter(said) & Counter(gold)).total() for gold in wanted)
    f1 = (200 * n / (len(said) + len(gold) or 1) for n, gold in zip(shared, wanted, strict=True))
    return 100.0 if said in wanted else 0.0, max(f1)


def score_each(
    examples: Sequence[Example], predictions: Mapping[str, str], unanswerable: Unanswerable
) -> np.ndarray:
    """(questions, 2): exact match and F1. A question without a prediction scores 0."""
    scores = [score_answer(predictions.get(e.id), tuple(e.answers), unanswerable) for e in examples]
    return np.array(scores).reshape(-1, 2)


def score(
    examples: Sequence[Example], predictions: Mapping[str, str], unanswerable: Unanswerable
) -> dict[str, float]:
    """The means over the questions that have an answer and, if asked, the unanswerable ones."""
    scored = [example for example in examples if is_scored(example, unanswerable)]
    each = score_each(scored, predictions, unanswerable)
    exact_match, f1 = each.mean(0).tolist()
    impossible = sum(example.unanswerable for example in examples)
    scores = {
        "exact_match": exact_match,
        "f1": f1,
        "questions": len(scored),
        "unanswerable_left_out": 0 if unanswerable == "score" else impossible,
        "unlabelled_left_out": sum(not (e.answers or e.unanswerable) for e in examples),
    }
    has_answer = np.array([bool(example.answers) for example in scored])
    for name, among in (("has_answer_f1", has_answer), ("no_answer_accuracy", ~has_answer)):
        if unanswerable == "score" and among.any():
            scores[name] = float(each[among, 1].mean())
    return scores


def describe_questions(examples: Sequence[Example], unanswerable: Unanswerable) -> str:
    """For a report: how many questions count, and what became of the unanswerable ones."""
    scored = [example for example in examples if is_scored(example, unanswerable)]
    text = f"{len(scored):,} questions"
    if impossible := sum(example.unanswerable for example in scored):
        text += f", of which {impossible:,} are unanswerable and scored by SQuAD 2.0's rules"
    if left_out := len(examples) - len(scored):
        text += f"; {left_out:,} unanswerable or unlabelled ones are left out"
    return text


def describe(scores: Mapping[str, float]) -> str:
    kinds = ("unanswerable", "unlabelled")
    left_out = "".join(
        f"; {n:,} {kind} left out" for kind in kinds if (n := scores[f"{kind}_left_out"])
    )
    headline = f"EM {scores['exact_match']:.2f}, F1 {scores['f1']:.2f}"
    if "no_answer_accuracy" in scores:
        if "has_answer_f1" in scores:
            headline += f", has-answer F1 {scores['has_answer_f1']:.2f}"
        headline += f", no-answer accuracy {scores['no_answer_accuracy']:.2f}"
    return f"{headline} ({scores['questions']:,} questions{left_out})"
