"""`qa runs`: the runs in a folder, at any depth."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qa_lightning.errors import QAError, one_line
from qa_lightning.reporting.settings import ABSENT, Settings, as_typed, label
from qa_lightning.reporting.tables import Table
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.storage.sweep_plan import PLAN, read_plan


@dataclass
class Listed:
    path: str
    state: str  # finished, training, stopped, pending or damaged
    finished: bool = False
    exact_match: float | None = None
    f1: float | None = None
    # Of a run that has not finished, on the questions that pick its checkpoint.
    best_exact_match: float | None = None
    best_f1: float | None = None
    # These two make up the F1 of a run that is scored on unanswerable questions too.
    has_answer_f1: float | None = None
    no_answer_accuracy: float | None = None
    epochs: float | None = None
    seed: int | None = None
    label: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # all in which the listed runs differ
    error: str | None = None


def find_runs(folder: Path) -> list[RunFolder]:
    return list(map(RunFolder, _folders_with("run.json", folder)))


def _folders_with(file: str, folder: Path) -> list[Path]:
    """Links are followed, and a folder that several lead to is found once."""
    seen, found = {folder.resolve()}, []
    for parent, inside, files in os.walk(folder, followlinks=True):
        if file in files:
            found.append(Path(parent))
        new = {}
        for name in sorted(inside):
            target = Path(parent, name).resolve()
            if name != "wandb" and not name.startswith(".") and target not in seen:
                new[target] = name
                seen.add(target)
        inside[:] = new.values()
    return found


def list_runs(folder: Path) -> list[Listed]:
    if not folder.is_dir():
        raise QAError(f"{folder}: no such folder")
    listed, readable, configs, results = [], [], [], []
    swept: list[str] = []
    for run in find_runs(folder):
        try:
            entry, config, varied = _entry(run), run.config(), run.info().varied
        except QAError as error:
            listed.append(Listed(str(run.path), "damaged", error=one_line(error)))
            continue
        entry.seed = config.seed
        listed.append(entry)
        readable.append(entry)
        configs.append(config)
        results.append(run.result() if entry.finished else {})
        swept += varied
    settings = Settings(configs, swept, results)
    for n, entry in enumerate(readable):
        entry.label = label(settings.values(n))
        entry.settings = {k: v for k, v in settings.runs[n].items() if k in settings.differing}
    return listed + [entry for sweep in _folders_with(PLAN, folder) for entry in _pending(sweep)]


def _pending(sweep: Path) -> list[Listed]:
    """The trials of its plan that have not begun."""
    try:
        plan = read_plan(sweep)
    except QAError as error:
        return [Listed(str(sweep), "damaged", error=one_line(error))]
    entries = []
    for name, varied in {x.folder: x.varied for x in (plan.trials if plan else [])}.items():
        if not RunFolder(sweep / name).holds_run:
            settings = {key: value for key, value in varied.items() if key != "seed"}
            shown = label({key: as_typed(value) for key, value in settings.items()})
            entry = Listed(str(sweep / name), "pending", label=shown, settings=settings)
            entry.seed = seed if isinstance(seed := varied.get("seed"), int) else None
            entries.append(entry)
    return entries


def runs_table(listed: list[Listed]) -> Table:
    def shown(number: float | None, form: str) -> str:
        return ABSENT if number is None else format(number, form)

    has_kinds = any(run.no_answer_accuracy is not None for run in listed)
    rows = []
    for run in listed:
        scores = [shown(run.exact_match, ".2f"), shown(run.f1, ".2f")]
        if run.best_f1 is not None:
            scores = [shown(run.best_exact_match, ".2f"), f"{run.best_f1:.2f} so far"]
        if has_kinds:
            scores += [shown(run.has_answer_f1, ".2f"), shown(run.no_answer_accuracy, ".2f")]
        progress = shown(run.epochs, ".3g"), shown(run.seed, "d")
        rows.append([run.path, run.state, *scores, *progress, run.label or run.error or ""])
    kinds = ["has-answer F1", "no-answer accuracy"] if has_kinds else []
    return Table(["run", "state", "EM", "F1", *kinds, "epochs", "seed", "settings"], rows)


def _entry(run: RunFolder) -> Listed:
    if run.finished:
        result = run.result()
        scores = {key: result[key] for key in ("exact_match", "f1", "epochs")}
        scored = result.get("scores", {}).get(result.get("split"), {})
        scores |= {key: scored.get(key) for key in ("has_answer_f1", "no_answer_accuracy")}
        return Listed(str(run.path), "finished", finished=True, **scores)
    log = run.logged()
    epochs = max((float(row["epoch"]) for row in log if row.get("epoch")), default=0.0)
    entry = Listed(str(run.path), "training" if _is_claimed(run) else "stopped", epochs=epochs)
    evaluations = [
        (float(row[f"{split}/exact_match"]), float(row[f"{split}/f1"]))
        for row in log
        for split in ("holdout", "dev")
        if row.get(f"{split}/exact_match") and row.get(f"{split}/f1")
    ]
    if evaluations:
        entry.best_exact_match, entry.best_f1 = max(evaluations, key=lambda scores: scores[1])
    return entry


def _is_claimed(run: RunFolder) -> bool:
    try:
        with run.claimed(fresh=False):
            return False
    except QAError:
        return True
    except OSError:  # the folder is read-only for us, so its lock cannot be tried
        return False
