"""Each setting's scores on each set of questions, over its seeds. It reads no file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qa_lightning.config import Config
from qa_lightning.data.configured_files import names_of
from qa_lightning.errors import QAError
from qa_lightning.reporting.settings import ABSENT, Settings, label
from qa_lightning.scoring.comparison import Difference, compare


@dataclass
class Trial:
    """A finished run. A model file has no `result` and no `log`."""

    path: Path
    config: Config
    result: Mapping[str, Any] = field(default_factory=dict)  # as in `result.json`
    log: Sequence[Mapping[str, str]] = ()  # the rows of `metrics.csv`
    varied: Sequence[str] = ()  # the keys that its sweep varies
    # By the name of a set, (questions, 2): exact match and F1.
    scores: dict[str, np.ndarray] = field(default_factory=dict)


class ScoredSet(NamedTuple):
    """What a table has to know of a set of questions."""

    content: str  # equal for two sets that have the same questions
    description: str
    # For each question. None if only the totals are known, which then stand as one question.
    has_answer: np.ndarray | None
    is_squad_dev: bool = False

    @property
    def has_both_kinds(self) -> bool:
        return self.has_answer is not None and 0 < self.has_answer.sum() < len(self.has_answer)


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
        """A figure of each seed's `result.json`. It is empty for a model file."""
        return np.array([trial.result[key] for trial in self.trials if key in trial.result])

    @property
    def hardware(self) -> list[str]:
        """What its seeds were trained on."""
        return sorted({t.result.get("hardware", "unknown") for t in self.trials if t.result})


class Ablation:
    """The settings are sorted best first on the first set, after the baseline."""

    def __init__(
        self,
        trials: Sequence[Trial],
        sets: Mapping[str, ScoredSet],
        baseline: str | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.sets, self.notes = sets, list(notes)
        self._differences: dict[tuple[Setting, Setting, str], Difference] = {}
        labels = Labels(trials)
        self.keys = list(labels.values[0])
        self.other_keys = [key for key in labels.settings.differing if key not in self.keys]
        self.notes += [
            f"The data differ: {name} did not have the same content in all runs, so those with "
            "different checksums are in different rows."
            for name in labels.settings.changed_inputs
        ]
        self.settings = self._grouped(trials, labels)
        self.baseline = self._baseline(baseline, labels) if baseline else None
        self.settings.sort(key=self._rank)

    @property
    def times_are_comparable(self) -> bool:
        return len({name for setting in self.settings for name in setting.hardware}) == 1

    def short_name(self, name: str) -> str:
        return names_of([Path(each) for each in self.sets])[list(self.sets).index(name)]

    def ranked(self, name: str) -> list[Setting]:
        """Those that were scored on a set, best first."""
        scored = (setting for setting in self.settings if setting.is_scored_on(name))
        return sorted(scored, key=lambda setting: -setting.f1(name).mean())

    def reference(self, name: str) -> Setting:
        """What the others are compared with on a set: the baseline, or else the best."""
        return self.baseline or self.ranked(name)[0]

    def difference(self, setting: Setting, other: Setting, name: str) -> Difference | None:
        """In F1, `setting` less `other`. None unless both have each question's score."""
        pair = setting, other
        if self.sets[name].has_answer is None or not all(s.is_scored_on(name) for s in pair):
            return None
        if (*pair, name) not in self._differences:
            self._differences[*pair, name] = compare(*(s.scores(name)[:, :, 1] for s in pair))
        return self._differences[*pair, name]

    def _grouped(self, trials: Sequence[Trial], labels: "Labels") -> list[Setting]:
        groups: dict[tuple[str, ...], Setting] = {}
        for trial, values in zip(trials, labels.values, strict=True):
            setting = groups.setdefault((*values.values(), *trial.scores), Setting(values))
            if twins := [t for t in setting.trials if t.config.seed == trial.config.seed]:
                why = f"it repeats the settings and seed of {twins[0].path}"
                self.notes.append(f"Left out, as {why}: {trial.path}")
            else:
                setting.trials.append(trial)
        return list(groups.values())

    def _baseline(self, asked: str, labels: "Labels") -> Setting:
        named = labels.named(asked)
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


class Labels:
    """A run is labelled by its settings, and a model file by its name."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials, self._runs = trials, [n for n, trial in enumerate(trials) if trial.result]
        runs = [trials[n] for n in self._runs]
        swept = [key for run in runs for key in run.varied]
        self.settings = Settings([run.config for run in runs], swept, [run.result for run in runs])
        keys = self.settings.keys if len(runs) == len(trials) else ["model", *self.settings.keys]
        self.values = [dict.fromkeys(keys, ABSENT) for _ in trials]
        for n, trial in enumerate(trials):
            if trial.result:
                self.values[n] |= self.settings.values(self._runs.index(n))
            else:
                self.values[n]["model"] = str(trial.path)

    def named(self, asked: str) -> list[dict[str, str]]:
        """By a path, or by settings as in `encoder=coattention,dropout=0.2`."""
        path = Path(asked.removeprefix("model=")).resolve()
        found = [n for n, trial in enumerate(self.trials) if trial.path.resolve() == path]
        pairs = [each.partition("=")[::2] for each in re.split(r"[, ] *(?=[\w.]+=)", asked.strip())]
        found = found or [
            n for run, n in enumerate(self._runs) if all(self.settings.has(run, *p) for p in pairs)
        ]
        if not found:
            raise QAError(
                f"--baseline {asked}: no finished run has these settings or this folder; there are "
                + "; ".join(dict.fromkeys(label(each).replace(", ", ",") for each in self.values))
            )
        return [self.values[n] for n in found]
