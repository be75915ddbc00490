"""The questions that a report is about: those of a file, or those that a run is scored on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from qa_lightning.cache import digest_of
from qa_lightning.data.configured_files import names_of, split_files
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.columns import ColumnNames, check_columns
from qa_lightning.data.files.examples import Example
from qa_lightning.data.mixing import joined
from qa_lightning.errors import QAError
from qa_lightning.reporting.kept_answers import question_keys, read_run_spans
from qa_lightning.scoring.metrics import score
from qa_lightning.scoring.unanswerable import Unanswerable, check_scorable, choose, is_scored
from qa_lightning.storage.predictions import read_predictions
from qa_lightning.storage.run_folder import RunFolder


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
        return digest_of(self.keys, [(e.answers, e.unanswerable) for e in self.examples])

    def scored(self, unanswerable: Unanswerable) -> list[Example]:
        return [example for example in self.examples if is_scored(example, unanswerable)]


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
