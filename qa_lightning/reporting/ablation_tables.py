"""An ablation as tables: in full, for a paper, and with a row for each seed."""

from collections.abc import Mapping, Sequence

import numpy as np

from qa_lightning.reporting.ablation import Ablation, Setting
from qa_lightning.reporting.latex import tabular
from qa_lightning.reporting.published import is_squad_dev, nearest_published
from qa_lightning.reporting.settings import ABSENT
from qa_lightning.reporting.tables import Best, Table
from qa_lightning.storage.run_folder import RunFolder

METRICS = ("EM", "F1")
ONE_SEED = "†"
ONE_SEED_NOTE = (
    f"{ONE_SEED} With one seed in either row, the interval cannot cover seeds. It covers only the "
    "choice of questions. Train each setting with several, as in seed=0,1,2, to cover both."
)


class AblationTables:
    def __init__(self, ablation: Ablation) -> None:
        self.ablation, self.rows = ablation, ablation.settings
        self.against = "baseline" if ablation.baseline else "best"
        self.differences = {
            name: [self._difference(setting, name) for setting in self.rows]
            for name in ablation.sets
        }
        cells = (cell for column in self.differences.values() for cell in column)
        self.lacks_seeds = any(cell.endswith(ONE_SEED) for cell in cells)

    def full(self) -> Table:
        columns = [*self._labels(), ("seeds", self._seeds())]
        for name in self.ablation.sets:
            prefix = _prefix(self.ablation, name)
            columns += [(prefix + metric, self._means(name, metric)) for metric in METRICS]
            columns.append((f"{prefix}F1 − {self.against} [95%]", self.differences[name]))
        columns.append(("parameters", self._recorded("parameters", ",.0f")))
        columns.append(("epochs", self._recorded("epochs", ".3g")))
        if not self.ablation.times_are_comparable:
            columns.append(("trained on", ["; ".join(row.hardware) for row in self.rows]))
        columns.append(("seconds", self._seconds()))
        if any(published := self._published()):
            columns.append(("published F1", published))
        return _of_columns(columns)

    def latex(self) -> str:
        """Narrow enough for a page: several sets have only F1, and a difference stands below."""
        scores = {f"{_prefix(self.ablation, name)}F1": name for name in self.ablation.sets}
        columns = [*self._labels(), ("seeds", self._seeds())]
        for heading, name in scores.items():
            if len(scores) == 1:
                columns.append(("EM", self._means(name, "EM")))
            columns.append((heading, self._means(name, "F1")))
        columns.append(("parameters", self._recorded("parameters", ",.0f")))
        comments = [
            "Scores are the mean and the standard deviation over seeds.",
            f"Below each F1 is its difference from the {self.against} row, with a 95% interval.",
        ]
        if self.ablation.times_are_comparable:
            columns.append(("time (s)", self._recorded("train_seconds", ",.0f")))
            comments.append("The time is for training.")
        table = _of_columns(columns)
        below = [
            [self.differences[scores[each]][n] if each in scores else "" for each in table.columns]
            for n in range(len(self.rows))
        ]
        if self.lacks_seeds:
            comments.append("A dagger marks an interval that cannot cover seeds, as a row has one.")
        return tabular(table, len(self.ablation.keys), below, comments)

    def seeds(self) -> Table:
        prefixes = {name: _prefix(self.ablation, name) for name in self.ablation.sets}
        return seeds_table(
            [
                (trial.folder, row.values, {p: trial.scores.get(n) for n, p in prefixes.items()})
                for row in self.rows
                for trial in row.trials
            ]
        )

    def _labels(self) -> list[tuple[str, list[str]]]:
        return [(key, [row.values[key] for row in self.rows]) for key in self.ablation.keys]

    def _seeds(self) -> list[str]:
        return [str(len(row.trials)) for row in self.rows]

    def _recorded(self, key: str, form: str) -> list[str]:
        return [format(row.recorded(key).mean(), form) for row in self.rows]

    def _seconds(self) -> list[str]:
        """Each row's mean time, or a dash if its seeds were trained on different hardware."""
        means = zip(self.rows, self._recorded("train_seconds", ".0f"), strict=True)
        return [mean if len(row.hardware) == 1 else ABSENT for row, mean in means]

    def _means(self, name: str, metric: str) -> list[str]:
        """Each with its standard deviation over seeds. Rows that tie as shown are all the best."""
        seeds = {
            row: row.scores(name)[:, :, METRICS.index(metric)].mean(1)
            for row in self.rows
            if row.is_scored_on(name)
        }
        best, cells = f"{max(values.mean() for values in seeds.values()):.2f}", {}
        for row, values in seeds.items():
            mean = f"{values.mean():.2f}"
            text = f"{mean} ± {values.std(ddof=1):.2f}" if len(values) > 1 else mean
            cells[row] = Best(text) if mean == best and len(seeds) > 1 else text
        return [cells.get(row, ABSENT) for row in self.rows]

    def _difference(self, setting: Setting, name: str) -> str:
        if difference := self.ablation.difference(setting, name):
            return f"{difference}{'' if difference.covers_seeds else ONE_SEED}"
        is_reference = setting is self.ablation.reference(name) and setting.is_scored_on(name)
        return self.against if is_reference else ""

    def _published(self) -> list[str]:
        squad = [name for name, each in self.ablation.sets.items() if is_squad_dev(each.keys)]
        found = [
            nearest_published(row.trials[0].config) if any(map(row.is_scored_on, squad)) else None
            for row in self.rows
        ]
        return [f"{each.f1:g} ({each.preset})" if each else "" for each in found]


def seeds_table(
    runs: Sequence[tuple[RunFolder, Mapping[str, str], Mapping[str, np.ndarray | None]]],
) -> Table:
    """A row of plain numbers for each run.

    A run comes with its settings, and with its questions' scores by their columns' prefix.
    """
    figures, rows = ("epochs", "steps", "train_seconds", "parameters"), []
    for run, values, scores in runs:
        result = run.result()
        means = [
            x for each in scores.values() for x in (("", "") if each is None else each.mean(0))
        ]
        numbers = [run.config().seed, *means, *(result.get(key, "") for key in figures)]
        settings = ["" if value == ABSENT else value for value in values.values()]
        rows.append([*settings, *map(str, numbers), str(run.path)])
    _, keys, prefixes = runs[0]
    scored = [prefix + metric for prefix in prefixes for metric in ("exact_match", "f1")]
    return Table([*keys, "seed", *scored, *figures, "run"], rows)


def _prefix(ablation: Ablation, name: str) -> str:
    return f"{ablation.short_name(name)} " if len(ablation.sets) > 1 else ""


def _of_columns(columns: Sequence[tuple[str, Sequence[str]]]) -> Table:
    headings, cells = zip(*columns, strict=True)
    return Table(headings, list(zip(*cells, strict=True)))
