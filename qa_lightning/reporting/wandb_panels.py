"""The summaries, tables and model that a W&B run carries beside its curves."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qa_lightning.config import Config, without_folders
from qa_lightning.data import splits
from qa_lightning.data.configured_files import is_stock
from qa_lightning.reporting.analysis import Analysis, Group
from qa_lightning.scoring.unanswerable import choose
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.storage.run_spans import Answered

if TYPE_CHECKING:
    from wandb import Run

SAMPLE_PREDICTIONS = 200
COMMON_WORDS = 30_000
TABLES = {
    "predictions": ("id", "question", "context", "gold", "prediction", "f1", "error_class"),
    "by_question_type": Group._fields,
    "by_answer_length": Group._fields,
    "error_classes": ("error_class", "questions"),
}


def log_run(
    run: "Run", config: Config, folder: RunFolder, scores: dict[str, Any], answered: Answered
) -> None:
    """Of a user's own data, W&B gets only numbers and their groups' names, unless `log_text`."""
    examples, answers = answered
    texts = {name: answer.text for name, answer in answers.items()}
    spans = {name: (answer.start, answer.end) for name, answer in answers.items()}
    analysis = Analysis(examples, texts, choose(can_abstain=config.no_answer), spans)
    if config.logger.log_text or is_stock(config, "dev" if "dev" in scores else "train"):
        _log_table(run, "predictions", _sample_predictions(analysis))
    _log_table(run, "by_question_type", analysis.by_question_type())
    _log_table(run, "by_answer_length", analysis.by_answer_length())
    _log_table(run, "error_classes", analysis.class_counts().items())
    summary = {f"best/{key}": scores[config.data.selection][key] for key in ("exact_match", "f1")}
    for split, found in scores.items():
        name = without_folders(split).replace(".", "_")  # a test split may be named after its file
        summary |= {f"final/{name}_{key}": found[key] for key in ("exact_match", "f1")}
    summary |= {f"f1_by_question_type/{g.name}": g.f1 for g in analysis.by_question_type()}
    summary |= {f"f1_by_answer_length/{g.name}": g.f1 for g in analysis.by_answer_length()}
    run.summary.update(summary)
    if config.logger.log_model:
        _log_model(run, folder)


def _sample_predictions(analysis: Analysis) -> list[list[Any]]:
    rows = []
    for i in splits.sample(np.arange(len(analysis.examples)), SAMPLE_PREDICTIONS):
        example = analysis.examples[i]
        gold = " | ".join(dict.fromkeys(example.answers))
        judged = [analysis.predictions[i], analysis.scores[i, 1], analysis.classes[i]]
        rows.append([example.id, example.question, example.context, gold, *judged])
    return rows


def _log_table(run: "Run", name: str, rows: Iterable[Sequence[Any]]) -> None:
    """In the summary, because a viewer draws a table in the history as curves of its size."""
    import wandb

    table = wandb.Table(list(TABLES[name]), [list(row) for row in rows])
    # A table that is not yet one of the run's files also becomes an artifact, and W&B copies
    # that to its staging folder, outside the run.
    table.bind_to_run(run, name, "summary")
    run.summary[name] = table


def _log_model(run: "Run", folder: RunFolder) -> None:
    """The best checkpoint as an export, since the checkpoint itself names the user's files."""
    import wandb

    from qa_lightning.inference.engine import Engine
    from qa_lightning.storage.export import export

    (member,) = Engine([folder.best]).members
    saved: Any = member.saved
    if run.offline:  # it is uploaded later, so it must last
        (place := Path(run.dir).with_name("model")).mkdir()
    else:  # W&B sends the file's path, so it must not name the user's folders
        place = Path(tempfile.mkdtemp())
        weakref.finalize(run, shutil.rmtree, place, ignore_errors=True)
    export(saved, member.vectors, file := place / folder.best.name, COMMON_WORDS)
    artifact = wandb.Artifact(f"model-{run.id}", type="model")
    artifact.add_file(str(file), policy="immutable", skip_cache=True)  # so W&B keeps no copy
    run.log_artifact(artifact)
