"""Reads and scores the runs of a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from qa_lightning.cache import digest_of
from qa_lightning.config import listed
from qa_lightning.data.files.columns import ColumnNames
from qa_lightning.errors import QAError, one_line
from qa_lightning.reporting.ablation import Ablation, Labels, ScoredSet, Trial
from qa_lightning.reporting.question_sets import (
    OwnQuestions,
    QuestionSet,
    lacks_its_questions,
    read_sets,
    split_name,
)
from qa_lightning.reporting.systems import Model
from qa_lightning.scoring.metrics import score_each
from qa_lightning.scoring.unanswerable import Unanswerable, choose
from qa_lightning.storage.migrations import upgrade_fingerprint
from qa_lightning.storage.question_scores import read_question_scores
from qa_lightning.storage.run_folder import RunFolder


def read_ablation(
    paths: Sequence[Path],
    data: Sequence[Path] = (),
    columns: ColumnNames = None,
    unanswerable: str | None = None,
    baseline: str | None = None,
) -> Ablation:
    """`paths` are runs and model files. A run that fails is left out, with a note.

    Without `data`, each run is scored on its own dev and test questions, which may differ by run.
    """
    left_out, read = _LeftOut(), []
    for path in paths:
        if not (folder := RunFolder(path)).holds_run:
            read.append(Trial(path, Model(path).config))
            continue
        with left_out.if_it_fails(path, "it cannot be read"):
            if folder.finished:
                read.append(_trial(folder))
            else:
                left_out.notes.append(f"Left out, as it has not finished: {path}")
    rule = choose(unanswerable, can_abstain=any(trial.config.no_answer for trial in read))
    scorer, trials = _Scorer(read_sets(data, columns, rule), columns, rule), []
    if baseline and read:  # a mistyped one is refused before any model answers
        Labels(read).named(baseline)
    for trial in read:
        with left_out.if_it_fails(trial.path, "it cannot be scored"):
            scorer.score(trial, Model(trial.path))
            trials.append(trial)
    if not trials:
        unfinished = QAError(f"{paths[0].parent}: no run has finished yet")
        raise left_out.errors[0] if left_out.errors else unfinished
    if baseline and len(trials) < len(read):
        try:
            Labels(trials).named(baseline)
        except QAError:  # it named a run before, so that run has been left out
            raise left_out.errors[-1] from None
    return Ablation(trials, scorer.sets, baseline, [*left_out.notes, *dict.fromkeys(scorer.notes)])


def _trial(folder: RunFolder) -> Trial:
    result = folder.result()
    if "fingerprint" not in result:
        from qa_lightning.storage.checkpoint import fingerprint_of  # which imports torch

        if found := fingerprint_of(folder):
            version = result.get("format_version", 1)
            result["fingerprint"] = upgrade_fingerprint(folder.config(), found, version)
    return Trial(folder.path, folder.config(), result, folder.logged(), list(folder.info().varied))


class _LeftOut:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self.errors: list[QAError] = []

    @contextmanager
    def if_it_fails(self, path: Path, why: str) -> Iterator[None]:
        try:
            yield
        except QAError as error:
            self.notes.append(f"Left out, as {why} ({error}): {path}")
            self.errors.append(error)


class _Scorer:
    """Fills in the trials' scores, and gathers the sets that they are on."""

    def __init__(
        self, named: Sequence[QuestionSet], columns: ColumnNames, unanswerable: Unanswerable
    ) -> None:
        self.named, self.columns, self.own = named, columns, OwnQuestions(unanswerable)
        self.unanswerable: Unanswerable = unanswerable
        self.sets = {each.name: each.summary(unanswerable) for each in named}
        self.notes: list[str] = []
        self._unavailable: set[str] = set()

    def score(self, trial: Trial, model: Model) -> None:
        if self.named:
            trial.scores = {each.name: self._answered(model, each) for each in self.named}
        elif not trial.result:
            self._add(trial, model, model.dev_questions(self.columns, self.unanswerable))
        else:
            self._score_on_its_own(trial, model)

    def _score_on_its_own(self, trial: Trial, model: Model) -> None:
        """A test file that cannot be scored costs the run that column, and not its row."""
        if questions := self._own_questions(trial):
            self._add(trial, model, questions, own=True)
        else:
            split = trial.result.get("split", "dev")
            self._add_stored(trial, split, split_name(trial.config, split))
        for split, file in _test_files(trial):
            try:
                if file.exists():
                    self._add(trial, model, self.own.read([file], trial.config.data.columns))
                else:
                    self._add_stored(trial, split, str(file))
            except (QAError, OSError) as error:
                self.notes.append(f"A test file is left out: {one_line(error)}")

    def _own_questions(self, trial: Trial) -> QuestionSet | None:
        """None if its files are not there, or if its stock set cannot be downloaded."""
        data = trial.config.data
        if data.dev or data.train:
            return None if lacks_its_questions(trial.config) else self.own.of(RunFolder(trial.path))
        if data.name not in self._unavailable:
            with suppress(QAError):
                return self.own.of(RunFolder(trial.path))
            self._unavailable.add(data.name)
        return None

    def _answered(self, model: Model, questions: QuestionSet, own: bool = False) -> np.ndarray:
        system = model.answer(questions, self.unanswerable, own=own)
        self.notes += system.notes
        asked = questions.scored(self.unanswerable)
        return score_each(asked, system.predictions, self.unanswerable)

    def _add(self, trial: Trial, model: Model, questions: QuestionSet, own: bool = False) -> None:
        scores = self._answered(model, questions, own)
        trial.scores[self._name(questions.name, questions.summary(self.unanswerable))] = scores

    def _add_stored(self, trial: Trial, split: str, name: str) -> None:
        """The scores that the run ended with, for a file that is not there."""
        note = f"{name}: not found, so the scores that the runs stored are shown"
        if stored := read_question_scores(RunFolder(trial.path)).get(split):
            rows = np.array(
                [row for row in stored.scores if row[0] or self.unanswerable == "score"]
            )
            has_answer, scores = rows[:, 0] > 0, rows[:, 1:]
            found = ScoredSet(stored.questions, f"{len(rows):,} questions", has_answer)
        elif totals := trial.result.get("scores", {}).get(split):
            scores, count = np.array([[totals["exact_match"], totals["f1"]]]), totals["questions"]
            found = ScoredSet(digest_of(name, count), f"{count:,} questions", None)
            note += ". An earlier release stored only totals, which give no interval"
        else:
            raise QAError(f"{name}: no such file, and the run stored no scores on it")
        self.notes.append(f"{note}. If the file has moved, name it with --data.")
        trial.scores[self._name(name, found)] = scores

    def _name(self, name: str, found: ScoredSet) -> str:
        """That of an earlier set with the same content, or else a new one."""
        for earlier, known in self.sets.items():
            if known.content == found.content:
                return earlier
        if name in self.sets:  # such as another holdout of the same file
            name = f"{name} {len(self.sets) + 1}"
        self.sets[name] = found
        return name


def _test_files(trial: Trial) -> list[tuple[str, Path]]:
    """Each with its split's name in the run's result, which lists them in the config's order."""
    splits = (split for split in trial.result.get("scores", {}) if split.startswith("test"))
    return [(next(splits, ""), Path(file)) for file in listed(trial.config.data.test)]
