"""Trains the plan's runs, each in a process of its own."""

import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib

from qa_lightning.launch.overrides import last_of_each
from qa_lightning.storage.run_folder import RunFolder
from reproduce.plan import Run

TRAIN = Path(__file__).parents[1] / "train.py"


def folder_of(run: Run, root: Path) -> RunFolder:
    return RunFolder(root / run.preset / (run.variant or "main") / "trial")


def train(runs: Sequence[Run], root: Path, jobs: int, full: bool, typed: list[str]) -> list[Run]:
    """Returns the runs that failed.

    Each is a multirun of one trial, which is skipped if finished, resumed if broken off, extended
    if its budget has grown, and refused if its settings have changed.
    """
    threads = [f"threads={max(1, joblib.cpu_count() // jobs)}"] if jobs > 1 else []

    def fails(run: Run) -> bool:
        print(f"== {run.path}\n", end="", flush=True)  # one write, as threads share the stream
        overrides = last_of_each([*run.overrides(full), *threads, *typed])
        where = f"run_dir={folder_of(run, root).path.parent}"
        status = subprocess.call([sys.executable, TRAIN, "--multirun", *overrides, where])
        return status != 0 or not folder_of(run, root).finished

    # On Ctrl-C, `map` cancels the waiting runs, and those under way save before the pool closes.
    with ThreadPoolExecutor(jobs) as pool:
        return [run for run, failed in zip(runs, pool.map(fails, runs), strict=True) if failed]
