"""Shares a machine out: among the ranks of one job, and among the jobs of one sweep."""

import multiprocessing
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import joblib
import torch
from filelock import FileLock, Timeout
from lightning.fabric.plugins.environments.lightning import find_free_network_port

from qa_lightning.cli.failure import one_line_errors
from qa_lightning.cli.job import run_job
from qa_lightning.config import Config
from qa_lightning.errors import QAError
from qa_lightning.training.checkpointing import STOP_SIGNALS, Interrupted, handlers_restored


def spawn(ranks: int, *job: Any) -> None:
    """Start the ranks as torchrun would, so that there is one way for a rank to run.

    Lightning's `ddp` would make each rank repeat the whole of a multirun.
    """
    if multiprocessing.get_start_method(allow_none=True) == "loky":  # inside a joblib job
        multiprocessing.set_start_method("spawn", force=True)
    shared = (ranks, find_free_network_port(), max(1, torch.get_num_threads() // ranks))
    group = torch.multiprocessing.spawn(_rank, (*shared, *job), nprocs=ranks, join=False)

    def forward(number: int, _: object) -> None:
        if number == signal.SIGTERM:  # a terminal sends Ctrl-C to every rank itself
            for process in group.processes:
                process.terminate()

    try:
        with handlers_restored():
            for number in STOP_SIGNALS:
                signal.signal(number, forward)
            while not group.join(grace_period=20):
                pass
    except torch.multiprocessing.ProcessExitedException as error:
        if error.exit_code - 128 in STOP_SIGNALS:
            raise Interrupted(error.exit_code) from None
        raise QAError(f"rank {error.error_index} ended with status {error.exit_code}") from None


def _rank(index: int, ranks: int, port: int, threads: int, *job: Any) -> None:
    layout = {"RANK": index, "LOCAL_RANK": index, "WORLD_SIZE": ranks, "MASTER_PORT": port}
    os.environ.update({key: str(value) for key, value in layout.items()}, MASTER_ADDR="127.0.0.1")
    for key in [key for key in os.environ if key.startswith("SLURM_")]:
        del os.environ[key]  # or Lightning would take the layout from SLURM
    torch.set_num_threads(threads)
    with one_line_errors():
        run_job(*job)


@contextmanager
def share_of_machine(config: Config, sweep: Path, jobs: int) -> Iterator[None]:
    """Under joblib, give this job its own GPUs or its share of the cores."""
    config.threads = config.threads or max(1, joblib.cpu_count() // joblib.effective_n_jobs(jobs))
    trainer = config.trainer
    gpus = 0 if trainer["accelerator"] == "cpu" else torch.cuda.device_count()
    with _free_slot(sweep) as slot:
        if gpus and isinstance(each := trainer["devices"], int) and each > 0:
            trainer["devices"] = [(slot * each + n) % gpus for n in range(each)]
        yield


@contextmanager
def _free_slot(sweep: Path) -> Iterator[int]:
    """The lowest number that no running job holds. Job numbers would not do, as jobs overtake."""
    for slot in count():
        try:
            lock = FileLock(sweep / f".slot-{slot}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with lock:
            yield slot
        return
