"""A sweep's runs as the rows of a table: one row for each setting, over its seeds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qa_lightning.config import INCIDENTAL, flatten, is_among
from qa_lightning.errors import QAError
from qa_lightning.reporting.published import nearest_published
from qa_lightning.reporting.systems import completed, stored_questions
from qa_lightning.reporting.tables import Table
from qa_lightning.scoring.comparison import compare
from qa_lightning.scoring.metrics import describe_questions, score_each
from qa_lightning.scoring.unanswerable import choose, is_scored
from qa_lightning.storage.run_folder import RunFolder


@dataclass
class Setting:
    values: dict[str, str]  # of the ablated keys
    runs: list[RunFolder]
    scores: np.ndarray  # (runs, questions, 2): exact match and F1

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.values.items()) or "all runs"


class Ablation:
    def __init__(self, folders: Sequence[RunFolder], unanswerable: str | None) -> None:
        self.left_out: dict[Path, str] = {}
        answers, damage = {}, None
        for folder in folders:
            try:
                if not folder.finished:
                    self.left_out[folder.path] = "it has not finished"
                    continue
                folder.check_results()
                answers[folder] = stored_questions(folder)
            except QAError as error:
                self.left_out[folder.path], damage = f"it cannot be read ({error})", error
        if not (runs := list(answers)):
            raise damage or QAError(f"{folders[0].path.parent}: no run has finished yet")
        unanswerable = choose(unanswerable, can_abstain=any(r.config().no_answer for r in runs))
        self.questions = describe_questions(answers[runs[0]][0], unanswerable)
        configs = [_settings(run) for run in runs]
        self.keys = _ablated_keys(configs, [key for run in runs for key in run.info().varied])

        groups: dict[tuple[str, ...], list[tuple[RunFolder, np.ndarray]]] = defaultdict(list)
        ids = None
        for run, config in zip(runs, configs, strict=True):
            examples, predictions = answers[run]
            examples = [example for example in examples if is_scored(example, unanswerable)]
            if (ids := ids or [e.id for e in examples]) != [e.id for e in examples]:
                raise QAError(f"{run.path}: was scored on other questions than {runs[0].path}")
            values = tuple(config.get(key, "") for key in self.keys)
            seed = run.config().seed
            if twins := [other for other, _ in groups[values] if other.config().seed == seed]:
                self.left_out[run.path] = f"it repeats the settings and seed of {twins[0].path}"
                continue
            predictions = completed(run, examples, predictions)
            groups[values].append((run, score_each(examples, predictions, unanswerable)))
        self.settings = [
            Setting(
                dict(zip(self.keys, values, strict=True)),
                [run for run, _ in members],
                np.stack([scores for _, scores in members]),
            )
            for values, members in groups.items()
        ]
        self.settings.sort(key=lambda setting: -setting.scores[:, :, 1].mean())

    def table(self) -> Table:
        best, rows = self.settings[0], []
        for setting in self.settings:
            exact_match, f1 = setting.scores.mean(1).T
            by_question = (each.scores[:, :, 1] for each in (setting, best))
            published = nearest_published(setting.runs[0].config())
            results = [run.result() for run in setting.runs]
            rows.append(
                [
                    *setting.values.values(),
                    str(len(setting.runs)),
                    _spread(exact_match),
                    _spread(f1),
                    "best" if setting is best else str(compare(*by_question)),
                    f"{np.mean([result['epochs'] for result in results]):.3g}",
                    f"{np.mean([result['train_seconds'] for result in results]):.0f}",
                    f"{published.f1:g} ({published.preset})" if published else "",
                ]
            )
        columns = ["seeds", "EM", "F1", "F1 − best [95%]", "epochs", "seconds", "published F1"]
        return Table([*self.keys, *columns], rows)


def seeds_table(runs: Sequence[tuple[RunFolder, Mapping[str, str], np.ndarray]]) -> Table:
    """A row of plain numbers for each run, given with its ablated values and questions' scores."""
    figures = ("epochs", "steps", "train_seconds", "parameters")
    rows = []
    for run, values, scores in runs:
        result = run.result()
        numbers = [run.config().seed, *scores.mean(0), *(result.get(key, "") for key in figures)]
        rows.append([*values.values(), *map(str, numbers), str(run.path)])
    return Table([*runs[0][1], "seed", "exact_match", "f1", *figures, "run"], rows)


def _settings(run: RunFolder) -> dict[str, str]:
    flat: dict[str, Any] = flatten(run.config().plain())
    flat["experiment"] = flat.pop("experiment_name")
    return {
        key: str(value) for key, value in flat.items() if not is_among(key, (*INCIDENTAL, "seed"))
    }


def _ablated_keys(configs: list[dict[str, str]], swept: list[str]) -> list[str]:
    """The swept keys, and any others that it takes to tell the settings apart."""

    def distinct(keys: list[str]) -> int:
        return len({tuple(config.get(key) for key in keys) for config in configs})

    known = dict.fromkeys(key for config in configs for key in config)
    keys = [key for key in dict.fromkeys(swept) if key in known]
    for key in ("experiment", *known):
        if distinct([*keys, key]) > distinct(keys):
            keys.append(key)
    return keys


def _spread(values: np.ndarray) -> str:
    """The mean, and the standard deviation over seeds."""
    return f"{values.mean():.2f}" + (f" ± {values.std(ddof=1):.2f}" if len(values) > 1 else "")
