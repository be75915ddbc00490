"""`--check`: scores each record's answers again."""

import math
from collections.abc import Iterator, Sequence

from qa_lightning.data.files.examples import Example
from qa_lightning.reporting.analysis import Analysis
from qa_lightning.scoring.unanswerable import choose
from reproduce.records import Record


def analysed(
    examples: Sequence[Example], offsets: Sequence[tuple[int, int]], no_answer: bool
) -> Analysis:
    """A model that can abstain is scored by SQuAD 2.0's rules, as its run was."""
    pairs = zip(examples, offsets, strict=True)
    predictions = {e.id: e.context[start:end] for e, (start, end) in pairs}
    return Analysis(examples, predictions, choose(can_abstain=no_answer))


def breakdowns(analysis: Analysis) -> list[dict[str, float]]:
    """F1 by question type, and by answer length."""
    groups = analysis.by_question_type(), analysis.by_answer_length()
    return [{group.name: round(group.f1, 2) for group in each} for each in groups]


def differences(record: Record, examples: Sequence[Example]) -> Iterator[str]:
    offsets = record.answers()
    if len(offsets) != len(examples):
        yield f"it has {len(offsets):,} answers for {len(examples):,} questions"
        return
    if not all(0 <= a <= b <= len(e.context) for e, (a, b) in zip(examples, offsets, strict=True)):
        yield "an answer lies outside its context"
    if not (config := record.config()):
        yield "it has no config.yaml"
        return
    no_answer = config.get("no_answer", False)
    analysis, details = analysed(examples, offsets, no_answer), record.details
    for key in ("exact_match", "f1"):
        stated, found = getattr(record.result, key), getattr(analysis, key)
        if not math.isclose(stated, found, abs_tol=1e-6):
            yield f"its {key} is {stated:.4f}, and its answers give {found:.4f}"
    if breakdowns(analysis) != [details.f1_by_question_type, details.f1_by_answer_length]:
        yield "details.json differs from its answers"
    best = max(record.curve("dev/f1")) if record.has_curve else analysis.f1
    if not math.isclose(best, analysis.f1, abs_tol=1e-3):
        yield "the best F1 of curve.csv differs from its answers"
