"""Divides a machine among the ranks of one job, and among the jobs of one sweep."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import joblib
import torch
from filelock import FileLock, Timeout
from lightning.fabric.plugins.environments.lightning import find_free_network_port

from qa_lightning.config import Config
from qa_lightning.errors import QAError, one_line
from qa_lightning.training.process import Interrupted, handle_stop_signals, handlers_restored


def spawn(ranks: int, work: Callable[..., None], *arguments: Any) -> None:
    """Start the ranks as torchrun would, so that there is one way for a rank to run.

    Lightning's `ddp` would make each rank repeat the whole of a multirun.
    """
    if multiprocessing.get_start_method(allow_none=True) == "loky":  # inside a joblib job
        multiprocessing.set_start_method("spawn", force=True)
    endings = multiprocessing.get_context("spawn").SimpleQueue()
    threads = max(1, torch.get_num_threads() // ranks)
    for_each = (ranks, find_free_network_port(), threads, endings, work, *arguments)
    group = torch.multiprocessing.spawn(_rank, for_each, nprocs=ranks, join=False)
    crash = None
    try:
        with forwarding_signals(lambda: group.processes) as received:
            while not group.join(grace_period=20):
                pass
    except torch.multiprocessing.ProcessExitedException as error:
        crash = QAError(f"rank {error.error_index} ended with status {error.exit_code}")
    if not endings.empty():
        ending = endings.get()
        raise Interrupted(received[0]) if received and isinstance(ending, Interrupted) else ending
    if crash:
        raise Interrupted(received[0]) if received else crash


@contextmanager
def forwarding_signals(
    processes: Callable[[], Sequence[Any]], marker: Path | None = None
) -> Iterator[list[int]]:
    """Passes the stop signals on, lists them, and makes the file `marker` when the first comes."""
    received: list[int] = []

    def forward(number: int, _: object) -> None:
        """As SIGTERM: a terminal sends Ctrl-C to every process too, and a second stops at once."""
        if marker:
            marker.touch()
        for process in (each for each in processes() if each.is_alive()):
            if number == signal.SIGINT and number in received:
                os.kill(process.pid, signal.SIGKILL)  # joblib's processes have no `kill`
            else:
                process.terminate()
        received.append(number)

    with handlers_restored():
        handle_stop_signals(forward)
        yield received


def _rank(
    index: int, ranks: int, port: int, threads: int, endings: Any, work: Any, *arguments: Any
) -> None:
    layout = {"RANK": index, "LOCAL_RANK": index, "WORLD_SIZE": ranks, "MASTER_PORT": port}
    os.environ.update({key: str(value) for key, value in layout.items()}, MASTER_ADDR="127.0.0.1")
    for key in [key for key in os.environ if key.startswith("SLURM_")]:
        del os.environ[key]  # or Lightning would take the layout from SLURM
    torch.set_num_threads(threads)
    try:
        work(*arguments)
    except (Interrupted, KeyboardInterrupt) as stop:
        endings.put(stop)
    except (QAError, OSError) as error:
        endings.put(QAError(one_line(error)))
        sys.exit(1)  # which ends the other ranks


def usable_gpus(trainer: Mapping[str, Any]) -> int:
    return 0 if trainer["accelerator"] == "cpu" else torch.cuda.device_count()


def threads_for_each(jobs: int) -> int:
    return max(1, joblib.cpu_count() // joblib.effective_n_jobs(jobs))


@contextmanager
def share_of_machine(config: Config, sweep: Path, jobs: int) -> Iterator[None]:
    """Under joblib, give this job its own GPUs or its fraction of the cores."""
    config.threads = config.threads or threads_for_each(jobs)
    trainer, gpus = config.trainer, usable_gpus(config.trainer)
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
