"""An ablation as tables: in full, for a paper and with a row for each seed. And who won."""

from collections.abc import Mapping, Sequence

import numpy as np

from qa_lightning.reporting.ablation import Ablation, Setting, Trial
from qa_lightning.reporting.latex import tabular
from qa_lightning.reporting.published import nearest_published
from qa_lightning.reporting.settings import ABSENT
from qa_lightning.reporting.tables import Best, Table
from qa_lightning.scoring.comparison import Difference

HAS_ANSWER, NO_ANSWER = "has-answer F1", "no-answer accuracy"
EMPTY = {"", ABSENT}
ONE_SEED = "†"
ONE_SEED_NOTE = (
    f"{ONE_SEED} With one seed in either row, the interval cannot cover seeds. It covers only the "
    "choice of questions. Train each setting with several, as in seed=0,1,2, to cover both."
)


class AblationTables:
    def __init__(self, ablation: Ablation) -> None:
        self.ablation, self.rows = ablation, ablation.settings
        self.against = "baseline" if ablation.baseline else "best"
        self.questions = [
            f"{ablation.short_name(name)}: {each.description}"
            for name, each in ablation.sets.items()
        ]
        self.differences = {
            name: [self._difference(row, name) for row in self.rows] for name in ablation.sets
        }
        found = (each for column in self.differences.values() for each in column)
        self.lacks_seeds = any(each and not each.covers_seeds for each in found)

    def full(self) -> Table:
        columns = [*self._labels(), ("seeds", self._seeds())]
        for name in self.ablation.sets:
            prefix = self._prefix(name)
            columns += [(prefix + each, self._means(name, each)) for each in self._metrics(name)]
            columns.append((f"{prefix}F1 − {self.against} [95%]", self._intervals(name)))
            needed = [str((each and each.seeds_needed) or "") for each in self.differences[name]]
            columns.append((f"{prefix}seeds to tell", needed))
        columns.append(("parameters", self._recorded("parameters", ",.0f")))
        columns.append(("epochs", self._recorded("epochs", ".3g")))
        if not self.ablation.times_are_comparable:
            columns.append(("trained on", ["; ".join(row.hardware) or ABSENT for row in self.rows]))
        columns.append(("seconds", self._seconds()))
        columns.append(("published F1", self._published()))
        return self._table(columns)

    def for_a_page(self) -> Table:
        """The settings are one column, which can stay in view while the others scroll."""
        table, keys = self.full(), len(self.ablation.keys)
        header, *rows = ([", ".join(x[:keys]), *x[keys:]] for x in (table.columns, *table.rows))
        return Table(header, rows)

    def latex(self) -> str:
        """To stay narrow, several sets have no EM, and a difference stands below its F1."""
        columns, below = [*self._labels(), ("seeds", self._seeds())], {}
        for name in self.ablation.sets:
            prefix = self._prefix(name)
            metrics = [each for each in self._metrics(name) if each != "EM" or not prefix]
            columns += [(prefix + each, self._means(name, each)) for each in metrics]
            below[f"{prefix}F1"] = self._intervals(name)
        columns.append(("parameters", self._recorded("parameters", ",.0f")))
        comments = [
            *(f"{each}." for each in self.questions),
            "Scores are the mean and the standard deviation over seeds.",
            f"Below each F1 is its difference from the {self.against} row, with a 95% interval.",
        ]
        if self.ablation.times_are_comparable:
            columns.append(("time (s)", self._recorded("train_seconds", ",.0f")))
            comments.append("The time is for training.")
        if self.lacks_seeds:
            comments.append("A dagger marks an interval that cannot cover seeds, as a row has one.")
        return tabular(self._table(columns), len(self.ablation.keys), below, comments)

    def seeds(self) -> Table:
        runs = [(trial, row.values) for row in self.rows for trial in row.trials]
        return seeds_table(runs, {name: self._prefix(name) for name in self.ablation.sets})

    def verdicts(self) -> list[str]:
        """For each set that compares rows, whether the best is ahead beyond chance."""
        names = [name for name in self.ablation.sets if len(self.ablation.ranked(name)) > 1]
        return [self._verdict(name) + self._on_answerable(name) for name in names]

    def _verdict(self, name: str) -> str:
        best, *others = self.ablation.ranked(name)
        leads = f"{best.label} has the highest F1 on {self.ablation.short_name(name)}"
        gaps = {row: gap for row in others if (gap := self.ablation.difference(row, best, name))}
        if not gaps:
            return f"{leads}, but totals alone cannot tell whether that is beyond chance."
        if close := [row for row, gap in gaps.items() if not gap.beyond_chance]:
            rivals = close[0].label + (f" and {len(close) - 1} more" if len(close) > 1 else "")
            verdict = f"{leads}, but its lead over {rivals} is within chance."
            needed = [gaps[row].seeds_needed or 0 for row in close]
            if all(needed):
                return (
                    f"{verdict} About {max(needed)} seeds of each would tell, if the differences "
                    "and the spread between seeds stay as they are."
                )
            return f"{verdict} To tell may take more questions, and not only more seeds."
        if all(gap.covers_seeds for gap in gaps.values()):
            return f"{leads}, and its lead over every other row is beyond chance."
        return (
            f"{leads}. The choice of questions cannot explain its lead, but a lucky seed could: "
            "train each setting with three seeds or more."
        )

    def _on_answerable(self, name: str) -> str:
        """A model can lead just by abstaining."""
        if not self.ablation.sets[name].has_both_kinds:
            return ""
        ranked = self.ablation.ranked(name)
        best = max(ranked, key=lambda row: self._of_seeds(row, name, HAS_ANSWER).mean())
        if best is ranked[0]:
            return ""
        return f" On the questions that have an answer, {best.label} has the highest F1."

    def _table(self, columns: Sequence[tuple[str, Sequence[str]]]) -> Table:
        """Without the figures that no row has, such as the epochs of model files."""
        keys = self.ablation.keys
        shown = [(name, cells) for name, cells in columns if name in keys or {*cells} - EMPTY]
        headings, cells = zip(*shown, strict=True)
        return Table(headings, list(zip(*cells, strict=True)))

    def _prefix(self, name: str) -> str:
        return f"{self.ablation.short_name(name)} " if len(self.ablation.sets) > 1 else ""

    def _metrics(self, name: str) -> list[str]:
        by_kind = [HAS_ANSWER, NO_ANSWER] if self.ablation.sets[name].has_both_kinds else []
        return ["EM", "F1", *by_kind]

    def _of_seeds(self, row: Setting, name: str, metric: str) -> np.ndarray:
        scores = row.scores(name)[:, :, 0 if metric == "EM" else 1]
        if metric in (HAS_ANSWER, NO_ANSWER):
            scores = scores[:, self.ablation.sets[name].has_answer == (metric == HAS_ANSWER)]
        return scores.mean(1)

    def _labels(self) -> list[tuple[str, list[str]]]:
        return [(key, [row.values[key] for row in self.rows]) for key in self.ablation.keys]

    def _seeds(self) -> list[str]:
        return [str(len(row.trials)) for row in self.rows]

    def _recorded(self, key: str, form: str) -> list[str]:
        found = (row.recorded(key) for row in self.rows)
        return [format(seeds.mean(), form) if len(seeds) else ABSENT for seeds in found]

    def _seconds(self) -> list[str]:
        """Each row's mean time, or a dash if its seeds were trained on different hardware."""
        means = zip(self.rows, self._recorded("train_seconds", ".0f"), strict=True)
        return [mean if len(row.hardware) == 1 else ABSENT for row, mean in means]

    def _means(self, name: str, metric: str) -> list[str]:
        """Each with its standard deviation over seeds. Rows that tie as shown are all the best."""
        seeds = {row: self._of_seeds(row, name, metric) for row in self.ablation.ranked(name)}
        best, cells = f"{max(values.mean() for values in seeds.values()):.2f}", {}
        for row, values in seeds.items():
            mean = f"{values.mean():.2f}"
            text = f"{mean} ± {values.std(ddof=1):.2f}" if len(values) > 1 else mean
            cells[row] = Best(text) if mean == best and len(seeds) > 1 else text
        return [cells.get(row, ABSENT) for row in self.rows]

    def _difference(self, row: Setting, name: str) -> Difference | None:
        reference = self.ablation.reference(name)
        return None if row is reference else self.ablation.difference(row, reference, name)

    def _intervals(self, name: str) -> list[str]:
        cells = []
        for row, difference in zip(self.rows, self.differences[name], strict=True):
            if difference:
                cells.append(f"{difference}{'' if difference.covers_seeds else ONE_SEED}")
            else:
                is_reference = row is self.ablation.reference(name) and row.is_scored_on(name)
                cells.append(self.against if is_reference and len(self.rows) > 1 else "")
        return cells

    def _published(self) -> list[str]:
        squad = [name for name, each in self.ablation.sets.items() if each.is_squad_dev]
        found = [
            nearest_published(row.trials[0].config) if any(map(row.is_scored_on, squad)) else None
            for row in self.rows
        ]
        return [f"{each.f1:g} ({each.preset})" if each else "" for each in found]


def seeds_table(
    runs: Sequence[tuple[Trial, Mapping[str, str]]], prefixes: Mapping[str, str]
) -> Table:
    """A row of plain numbers for each run, which comes with its settings.

    `prefixes` has the start of each set's headings. A single set is named in a column instead.
    """
    figures, rows = ("epochs", "steps", "train_seconds", "parameters"), []
    only = {"questions": next(iter(prefixes))} if len(prefixes) == 1 else {}
    for trial, values in runs:
        scores = (trial.scores.get(name) for name in prefixes)
        means = [x for each in scores for x in (("", "") if each is None else each.mean(0))]
        numbers = [trial.config.seed, *means, *(trial.result.get(key, "") for key in figures)]
        settings = ["" if value == ABSENT else value for value in values.values()]
        rows.append([*settings, *map(str, numbers), str(trial.path), *only.values()])
    scored = [prefix + metric for prefix in prefixes.values() for metric in ("exact_match", "f1")]
    return Table([*runs[0][1], "seed", *scored, *figures, "run", *only], rows)
