"""The values of a filled form, put beside their labels."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from qa_lightning.documents.layout.runs import Run


class Field(NamedTuple):
    value: str
    left: float
    right: float
    top: float
    bottom: float


def with_fields(runs: Sequence[Run], fields: Sequence[Field]) -> list[Run]:
    """A value goes on the line of the text beside it, or else after the text just above it."""
    labels, values = list(runs), []
    size = median(run.size for run in runs) if runs else 10
    for field in fields:
        beside = [run for run in runs if field.top < run.baseline - run.size / 3 < field.bottom]
        above = [n for n, run in enumerate(runs) if _is_just_above(run, field)]
        if above and not beside:
            n = max(above, key=lambda n: runs[n].baseline)
            labels[n] = labels[n]._replace(text=f"{labels[n].text.rstrip(':')}: {field.value}")
        else:
            baseline = min((run.baseline for run in beside), default=field.top + size)
            values.append(Run(field.value, field.left, field.right, baseline, size))
    return labels + values


def _is_just_above(run: Run, field: Field) -> bool:
    overlaps = run.left < field.right and field.left < run.right
    return overlaps and -run.size / 2 < field.top - run.baseline < 1.5 * run.size
