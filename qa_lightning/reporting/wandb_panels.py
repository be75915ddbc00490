"""The summaries and tables that a W&B run carries beside its curves."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from qa_lightning.data import splits
from qa_lightning.reporting.analysis import Analysis, Group

if TYPE_CHECKING:
    from wandb import Run

SAMPLE_PREDICTIONS = 200
TABLES = ("predictions", "by_question_type", "by_answer_length", "error_classes")


def log_analysis(
    run: "Run",
    analysis: Analysis,
    scores: Mapping[str, Mapping[str, float]],
    selected_on: str,
) -> None:
    import wandb

    rows = []
    for i in splits.sample(np.arange(len(analysis.examples)), SAMPLE_PREDICTIONS):
        example = analysis.examples[i]
        gold = " | ".join(dict.fromkeys(example.answers))
        judged = [analysis.predictions[i], analysis.scores[i, 1], analysis.classes[i]]
        rows.append([example.id, example.question, example.context, gold, *judged])
    contents: list[tuple[Any, Any]] = [
        (("id", "question", "context", "gold", "prediction", "f1", "error_class"), rows),
        (Group._fields, analysis.by_question_type()),
        (Group._fields, analysis.by_answer_length()),
        (("error_class", "questions"), analysis.class_counts().items()),
    ]
    run.log(
        {
            name: wandb.Table(list(columns), [list(row) for row in data])
            for name, (columns, data) in zip(TABLES, contents, strict=True)
        }
    )
    summary = {f"best/{key}": scores[selected_on][key] for key in ("exact_match", "f1")}
    summary |= {
        f"final/{split}_{key}": scores[split][key]
        for split in scores
        for key in ("exact_match", "f1")
    }
    summary |= {f"f1_by_question_type/{g.name}": g.f1 for g in analysis.by_question_type()}
    summary |= {f"f1_by_answer_length/{g.name}": g.f1 for g in analysis.by_answer_length()}
    run.summary.update(summary)
