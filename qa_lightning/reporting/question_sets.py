"""The questions that a report is about: those of a file, or those that a run is scored on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from qa_lightning.config import Config, listed
from qa_lightning.data.configured_files import names_of, split_files
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.columns import ColumnNames, check_columns
from qa_lightning.data.files.examples import Example
from qa_lightning.data.splits import joined
from qa_lightning.errors import QAError
from qa_lightning.reporting.ablation import ScoredSet
from qa_lightning.reporting.published import is_squad_dev
from qa_lightning.scoring.metrics import describe_questions, score
from qa_lightning.scoring.unanswerable import Unanswerable, check_scorable, choose, is_scored
from qa_lightning.storage.predictions import read_predictions
from qa_lightning.storage.question_scores import labels_digest
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.storage.run_spans import question_keys, read_run_spans

STOCK = {"squad": "SQuAD v1.1", "squad_v2": "SQuAD v2.0", "demo": "demo"}


@dataclass(eq=False)
class QuestionSet:
    name: str
    examples: list[Example]

    @cached_property
    def keys(self) -> list[str]:
        return question_keys(self.examples)

    @cached_property
    def content(self) -> str:
        """Equal for two sets whose scores can be compared question by question."""
        return labels_digest(self.examples)

    def scored(self, unanswerable: Unanswerable) -> list[Example]:
        return [example for example in self.examples if is_scored(example, unanswerable)]

    def summary(self, unanswerable: Unanswerable) -> ScoredSet:
        has_answer = np.array([bool(example.answers) for example in self.scored(unanswerable)])
        description = describe_questions(self.examples, unanswerable)
        return ScoredSet(self.content, description, has_answer, is_squad_dev(self.keys))


def lacks_its_questions(config: Config) -> bool:
    """Whether one of the user's files that a run is scored on is not there."""
    return not all(Path(file).exists() for file in listed(config.data.dev or config.data.train))


def split_name(config: Config, split: str) -> str:
    """For a label. `split` is train, dev or holdout."""
    if split == "holdout":
        return f"{split_name(config, 'train')} (holdout)"
    if files := listed(getattr(config.data, split)):
        return ", ".join(names_of([Path(file) for file in files]))
    return f"{STOCK[config.data.name]} {split}"


def curve_names(runs: Sequence[tuple[Config, Sequence[Mapping[str, str]]]]) -> tuple[str, str]:
    """Of the held-out and the training questions in the logs of these runs."""
    held_out = (
        split_name(config, "holdout" if any(row.get("holdout/f1") for row in log) else "dev")
        for config, log in runs
    )
    trained = (split_name(config, "train") for config, _ in runs)
    return " or ".join(dict.fromkeys(held_out)), " or ".join(dict.fromkeys(trained))


def read_sets(
    files: Sequence[Path], columns: ColumnNames, unanswerable: Unanswerable
) -> list[QuestionSet]:
    """The files that the user named. `columns` applies to those that have its names."""
    corpora = {file: Corpus.read(file, columns) for file in files}
    if corpora:
        check_columns(columns, {file: corpus.fields for file, corpus in corpora.items()})
    for file, corpus in corpora.items():
        check_scorable(file, corpus.examples, corpus.notes, unanswerable)
    return [QuestionSet(str(file), corpus.examples) for file, corpus in corpora.items()]


def read_configured(
    files: Sequence[Path], columns: ColumnNames, unanswerable: Unanswerable
) -> QuestionSet:
    """The files of one of a config's splits, joined as they are for training."""
    name = ", ".join(names_of(files)) if len(files) > 1 else str(files[0])
    corpus = joined([Corpus.read(file, columns) for file in files])
    check_scorable(name, corpus.examples, corpus.notes, unanswerable)
    return QuestionSet(name, corpus.examples)


class OwnQuestions:
    """Finds each run's own questions. A file that several runs share is read once."""

    def __init__(self, unanswerable: Unanswerable) -> None:
        self.unanswerable: Unanswerable = unanswerable
        self._files: dict[str, QuestionSet] = {}

    def read(self, files: Sequence[Path], columns: ColumnNames) -> QuestionSet:
        if (how := repr((files, columns))) not in self._files:
            self._files[how] = read_configured(files, columns, self.unanswerable)
        return self._files[how]

    def of(self, folder: RunFolder) -> QuestionSet:
        """Its dev file as it is now, or what its training files still have of its holdout."""
        config = folder.config()
        dev = split_files(config, "dev")
        whole = self.read(dev or split_files(config, "train"), config.data.columns)
        if dev:
            return whole
        if spans := read_run_spans(folder):
            pairs = zip(whole.examples, whole.keys, strict=True)
            held = [example for example, key in pairs if key in spans.scored]
        else:
            predictions = verified_predictions(folder, whole.examples)
            held = [example for example in whole.examples if example.id in predictions]
        holdout = QuestionSet(f"{whole.name} (holdout)", held)
        if not holdout.scored(self.unanswerable):
            raise QAError(
                f"{whole.name}: it no longer holds the questions that {folder.path} was scored "
                "on; name a file with --data"
            )
        return holdout


def verified_predictions(folder: RunFolder, examples: list[Example]) -> dict[str, str]:
    """A run's `predictions.json`, if it gives the run's recorded scores on these questions.

    It knows its questions only by their ids, and is all that a run without `spans.json` has.
    """
    predictions, result = read_predictions(folder.predictions, examples), folder.result()
    unanswerable = choose(can_abstain=folder.config().no_answer)
    asked = [e for e in examples if e.id in predictions and is_scored(e, unanswerable)]
    if not asked:
        return {}
    scores = score(asked, predictions, unanswerable)
    same = all(math.isclose(scores[k], result[k], abs_tol=1e-4) for k in ("exact_match", "f1"))
    return predictions if same else {}
