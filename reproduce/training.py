"""Trains the plan's runs, each in a process of its own."""

import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from qa_lightning.launch.overrides import last_of_each, quote
from qa_lightning.launch.ranks import threads_for_each
from qa_lightning.storage.run_folder import RunFolder
from reproduce import stand_in
from reproduce.budgets import epochs_due, needs_stand_in
from reproduce.plan import Run

TRAIN = Path(__file__).parents[1] / "train.py"


def folder_of(run: Run, root: Path) -> RunFolder:
    return RunFolder(root / run.preset / (run.variant or "main") / "trial")


def train(
    runs: Sequence[Run],
    root: Path,
    jobs: int,
    typed: list[str],
    record: Callable[[Run], None],
) -> list[Run]:
    """Returns the runs that failed.

    Each is a multirun of one trial, which is skipped if finished, resumed if broken off, extended
    if its budget has grown, and refused if its settings have changed.
    """
    threads = [f"threads={threads_for_each(jobs)}"] if jobs > 1 else []
    own_vectors = any(each.startswith("embedding=") for each in typed)
    hydra, stopping = threading.Lock(), threading.Event()  # Hydra composes one config at a time

    def next_command(run: Run, done: int | None) -> tuple[int, list[str]]:
        folder = folder_of(run, root)
        with hydra:
            epochs = epochs_due(run, folder)
            if epochs == done:
                return epochs, []
            # A run that began with the stand-in goes on with it, though GloVe has come since.
            began = (
                stand_in.is_used_by(folder.config()) if folder.holds_run else needs_stand_in(run)
            )
            vectors = stand_in.overrides() if began and not own_vectors else []
        budget = f"trainer.max_epochs={epochs}"
        overrides = last_of_each([*run.overrides, *vectors, budget, *threads, *typed])
        return epochs, ["--multirun", *overrides, f"run_dir={quote(str(folder.path.parent))}"]

    def fails(run: Run) -> bool:
        print(f"== {run.path}\n", end="", flush=True)  # one write, as threads share the stream
        epochs, arguments = next_command(run, None)
        while arguments:
            if stopping.is_set() or subprocess.call([sys.executable, TRAIN, *arguments]):
                return True
            with hydra:
                record(run)
            epochs, arguments = next_command(run, epochs)
        return False

    # On Ctrl-C, `map` cancels the waiting runs, and those under way save before the pool closes.
    with ThreadPoolExecutor(jobs) as pool:
        try:
            return [run for run, failed in zip(runs, pool.map(fails, runs), strict=True) if failed]
        finally:
            stopping.set()
