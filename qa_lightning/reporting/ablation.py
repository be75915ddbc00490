"""Runs by question sets: each setting's scores on each set, over its seeds."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from qa_lightning.config import Config
from qa_lightning.data.configured_files import names_of, split_files
from qa_lightning.data.files.columns import ColumnNames
from qa_lightning.errors import QAError, one_line
from qa_lightning.reporting.question_sets import OwnQuestions, QuestionSet, read_sets
from qa_lightning.reporting.settings import Settings, label
from qa_lightning.reporting.systems import Model
from qa_lightning.scoring.comparison import Difference, compare
from qa_lightning.scoring.metrics import score_each
from qa_lightning.scoring.unanswerable import Unanswerable, choose
from qa_lightning.storage.run_folder import RunFolder


@dataclass
class Trial:
    folder: RunFolder
    config: Config
    # By the name of a set, (questions, 2): exact match and F1.
    scores: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(eq=False)
class Setting:
    values: dict[str, str]  # of the keys that label it
    trials: list[Trial] = field(default_factory=list)  # one for each seed

    @property
    def label(self) -> str:
        return label(self.values)

    def is_scored_on(self, name: str) -> bool:
        return name in self.trials[0].scores

    def scores(self, name: str) -> np.ndarray:
        """(seeds, questions, 2)."""
        return np.stack([trial.scores[name] for trial in self.trials])

    def f1(self, name: str) -> np.ndarray:
        """Of each seed. It is empty if the setting was not scored on this set."""
        return self.scores(name)[:, :, 1].mean(1) if self.is_scored_on(name) else np.empty(0)

    def recorded(self, key: str) -> np.ndarray:
        """A figure of each seed's `result.json`."""
        return np.array([trial.folder.result().get(key, np.nan) for trial in self.trials])

    @property
    def hardware(self) -> list[str]:
        """What its seeds were trained on."""
        return sorted({trial.folder.result().get("hardware", "unknown") for trial in self.trials})


class Ablation:
    """The settings are sorted best first on the first set, after the baseline.

    Without `data`, each run is scored on its own dev and test questions, which may differ by run.
    """

    def __init__(
        self,
        folders: Sequence[RunFolder],
        data: Sequence[Path] = (),
        columns: ColumnNames = None,
        unanswerable: str | None = None,
        baseline: str | None = None,
    ) -> None:
        self.notes: list[str] = []
        self._errors: list[QAError] = []
        trials = self._finished(folders)
        can_abstain = any(trial.config.no_answer for trial in trials)
        self.unanswerable: Unanswerable = choose(unanswerable, can_abstain=can_abstain)
        self.sets = {each.name: each for each in read_sets(data, columns, self.unanswerable)}
        if baseline and trials:  # a mistyped one is refused before any model answers
            _runs_named(baseline, trials, Settings([trial.config for trial in trials], []))
        if not (trials := self._scored(trials)):
            unfinished = QAError(f"{folders[0].path.parent}: no run has finished yet")
            raise self._errors[0] if self._errors else unfinished

        swept = [key for trial in trials for key in trial.folder.info().varied]
        settings = Settings([trial.config for trial in trials], swept)
        self.keys = settings.keys
        self.other_keys = [key for key in settings.differing if key not in self.keys]
        self.settings = self._grouped(trials, settings)
        self.baseline = self._baseline(baseline, trials, settings) if baseline else None
        self.settings.sort(key=self._rank)

    @property
    def times_are_comparable(self) -> bool:
        return len({name for setting in self.settings for name in setting.hardware}) == 1

    def short_name(self, name: str) -> str:
        return names_of([Path(each) for each in self.sets])[list(self.sets).index(name)]

    def reference(self, name: str) -> Setting:
        """What the others are compared with on a set: the baseline, or else the best."""
        scored = (setting for setting in self.settings if setting.is_scored_on(name))
        return self.baseline or max(scored, key=lambda setting: setting.f1(name).mean())

    def difference(self, setting: Setting, name: str) -> Difference | None:
        """In F1, from the reference. None for the reference itself, or if either lacks the set."""
        reference = self.reference(name)
        if setting is reference or not all(s.is_scored_on(name) for s in (setting, reference)):
            return None
        return compare(setting.scores(name)[:, :, 1], reference.scores(name)[:, :, 1])

    def _finished(self, folders: Sequence[RunFolder]) -> list[Trial]:
        trials = []
        for folder in folders:
            with self._left_out_if_it_fails(folder, "it cannot be read"):
                if folder.finished:
                    folder.check_results()
                    trials.append(Trial(folder, folder.config()))
                else:
                    self.notes.append(f"Left out, as it has not finished: {folder.path}")
        return trials

    def _scored(self, trials: list[Trial]) -> list[Trial]:
        named, own_questions, scored = list(self.sets.values()), OwnQuestions(self.unanswerable), []
        for trial in trials:
            model = Model(trial.folder.path)
            with self._left_out_if_it_fails(trial.folder, "it cannot be scored"):
                if named:
                    trial.scores = {each.name: self._scores(model, each) for each in named}
                else:
                    self._score_on_its_own(trial, model, own_questions)
                scored.append(trial)
        return scored

    def _score_on_its_own(self, trial: Trial, model: Model, own_questions: OwnQuestions) -> None:
        """A test file that has gone costs the run that column, and not its row."""
        questions = own_questions.of(trial.folder)
        trial.scores[self._add_set(questions)] = self._scores(model, questions, own=True)
        for file in split_files(trial.config, "test"):
            try:
                questions = own_questions.read([file], trial.config.data.columns)
                trial.scores[self._add_set(questions)] = self._scores(model, questions)
            except (QAError, OSError) as error:
                self._note(f"A test file is left out: {one_line(error)}")

    def _scores(self, model: Model, questions: QuestionSet, own: bool = False) -> np.ndarray:
        system = model.answer(questions, self.unanswerable, own=own)
        self._note(*system.notes)
        asked = questions.scored(self.unanswerable)
        return score_each(asked, system.predictions, self.unanswerable)

    def _note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    def _add_set(self, questions: QuestionSet) -> str:
        """Its name, which is that of an earlier set with the same content."""
        for name, known in self.sets.items():
            if known.content == questions.content:
                return name
        name = questions.name
        if name in self.sets:  # another holdout of the same file
            name = f"{name} {len(self.sets) + 1}"
        self.sets[name] = questions
        return name

    @contextmanager
    def _left_out_if_it_fails(self, folder: RunFolder, why: str) -> Iterator[None]:
        try:
            yield
        except QAError as error:
            self.notes.append(f"Left out, as {why} ({error}): {folder.path}")
            self._errors.append(error)

    def _grouped(self, trials: list[Trial], settings: Settings) -> list[Setting]:
        groups: dict[tuple[str, ...], Setting] = {}
        for n, trial in enumerate(trials):
            values = settings.values(n)
            setting = groups.setdefault((*values.values(), *trial.scores), Setting(values))
            if twins := [t for t in setting.trials if t.config.seed == trial.config.seed]:
                why = f"it repeats the settings and seed of {twins[0].folder.path}"
                self.notes.append(f"Left out, as {why}: {trial.folder.path}")
            else:
                setting.trials.append(trial)
        return list(groups.values())

    def _baseline(self, asked: str, trials: list[Trial], settings: Settings) -> Setting:
        try:
            named = [settings.values(n) for n in _runs_named(asked, trials, settings)]
        except QAError:  # it named a run before, so that run has been left out
            raise self._errors[0] from None
        rows = [setting for setting in self.settings if setting.values in named]
        if len(rows) > 1:
            raise QAError(
                f"--baseline {asked}: it names {len(rows)} rows; give one of "
                + "; ".join(setting.label.replace(", ", ",") for setting in rows)
            )
        return rows[0]

    def _rank(self, setting: Setting) -> tuple[bool, int, float]:
        first = next(iter(setting.trials[0].scores))
        return setting is not self.baseline, list(self.sets).index(first), -setting.f1(first).mean()


def _runs_named(asked: str, trials: list[Trial], settings: Settings) -> list[int]:
    """By a run's folder, or by settings as in `encoder=coattention,dropout=0.2`."""
    found = [n for n, t in enumerate(trials) if t.folder.path.resolve() == Path(asked).resolve()]
    if not found:
        pairs = [each.partition("=")[::2] for each in re.split(r"[, ] *(?=[\w.]+=)", asked.strip())]
        found = [n for n in range(len(trials)) if all(settings.has(n, *pair) for pair in pairs)]
    if not found:
        labels = dict.fromkeys(label(settings.values(n)) for n in range(len(trials)))
        raise QAError(
            f"--baseline {asked}: no finished run has these settings or this folder; there are "
            + "; ".join(each.replace(", ", ",") for each in labels)
        )
    return found
