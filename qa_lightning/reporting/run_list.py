"""`qa runs`: the runs in a folder, at any depth."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qa_lightning.errors import QAError, one_line
from qa_lightning.reporting.settings import ABSENT, Settings, label
from qa_lightning.reporting.tables import Table
from qa_lightning.storage.run_folder import RunFolder


@dataclass
class Listed:
    path: str
    state: str  # finished, training, stopped or damaged
    finished: bool = False
    exact_match: float | None = None
    f1: float | None = None
    epochs: float | None = None
    seed: int | None = None
    label: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # all in which the listed runs differ
    error: str | None = None


def find_runs(folder: Path) -> list[RunFolder]:
    """Links are followed, and a run that several lead to is found once."""
    seen, runs = {folder.resolve()}, []
    for parent, inside, files in os.walk(folder, followlinks=True):
        if "run.json" in files:
            runs.append(RunFolder(Path(parent)))
        new = {}
        for name in sorted(inside):
            target = Path(parent, name).resolve()
            if name != "wandb" and not name.startswith(".") and target not in seen:
                new[target] = name
                seen.add(target)
        inside[:] = new.values()
    return runs


def list_runs(folder: Path) -> list[Listed]:
    if not folder.is_dir():
        raise QAError(f"{folder}: no such folder")
    listed, readable, configs = [], [], []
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
        swept += varied
    settings = Settings(configs, swept)
    for n, entry in enumerate(readable):
        entry.label = label(settings.values(n))
        entry.settings = {k: v for k, v in settings.runs[n].items() if k in settings.differing}
    return listed


def runs_table(listed: list[Listed]) -> Table:
    def shown(number: float | None, form: str) -> str:
        return ABSENT if number is None else format(number, form)

    rows = [
        [
            *(run.path, run.state, shown(run.exact_match, ".2f"), shown(run.f1, ".2f")),
            *(shown(run.epochs, ".3g"), shown(run.seed, "d"), run.label or run.error or ""),
        ]
        for run in listed
    ]
    return Table(["run", "state", "EM", "F1", "epochs", "seed", "settings"], rows)


def _entry(run: RunFolder) -> Listed:
    if run.finished:
        scores = {key: run.result()[key] for key in ("exact_match", "f1", "epochs")}
        return Listed(str(run.path), "finished", finished=True, **scores)
    epochs = max((float(row["epoch"]) for row in run.logged() if row.get("epoch")), default=0.0)
    return Listed(str(run.path), "training" if _is_claimed(run) else "stopped", epochs=epochs)


def _is_claimed(run: RunFolder) -> bool:
    try:
        with run.claimed(fresh=False):
            return False
    except QAError:
        return True
    except OSError:  # the folder is read-only for us, so its lock cannot be tried
        return False
