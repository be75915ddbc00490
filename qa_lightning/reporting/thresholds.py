"""What each `--min-score` would do."""

from collections.abc import Mapping, Sequence

import numpy as np

from qa_lightning.data.files.examples import Example
from qa_lightning.reporting.tables import Table
from qa_lightning.scoring.metrics import score_each
from qa_lightning.scoring.unanswerable import Unanswerable, is_scored

THRESHOLDS = (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def threshold_table(
    examples: Sequence[Example],
    predictions: Mapping[str, str],
    scores: Mapping[str, float],
    unanswerable: Unanswerable,
) -> Table:
    asked = [example for example in examples if is_scored(example, unanswerable)]
    given = score_each(asked, predictions, unanswerable)
    withheld = score_each(asked, {example.id: "" for example in asked}, unanswerable)
    sureness = np.array([scores[e.id] if predictions.get(e.id) else -1 for e in asked])
    rows = []
    for threshold in THRESHOLDS:
        answered = sureness >= threshold
        how_well = (
            [f"{mean:.1f}" for mean in given[answered].mean(0)] if answered.any() else [""] * 2
        )
        overall = np.where(answered, given[:, 1], withheld[:, 1]).mean()
        count = f"{answered.sum():,} ({answered.mean():.1%})"
        rows.append([f"{threshold:g}", count, *how_well, f"{overall:.1f}"])
    return Table(["min score", "answered", "their EM", "their F1", "F1 of all"], rows)
