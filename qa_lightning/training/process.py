"""Where this process stands among the ranks of a job, and how Ctrl-C and SIGTERM stop it."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def under_srun() -> bool:
    """As one task of several. Lightning takes a job with one of these names for a shell."""
    interactive = os.environ.get("SLURM_JOB_NAME") in ("bash", "interactive")
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and not interactive


def launched_externally() -> bool:
    """Whether torchrun, srun or `qa-train` itself started this process as one rank of several."""
    return "LOCAL_RANK" in os.environ or under_srun()


def rank() -> int:
    found = os.environ.get("RANK", os.environ.get("SLURM_PROCID", 0))
    return int(found) if launched_externally() else 0


class Interrupted(SystemExit):
    """A signal stopped training. As a SystemExit it ends a multirun too."""

    def __init__(self, number: int) -> None:
        # W&B's agent stops a weak trial with a signal, and counts any other status as a failure.
        super().__init__(0 if os.environ.get("WANDB_SWEEP_ID") else 128 + number)
        self.number, self.args = number, (number,)


def handle_stop_signals(handler: Callable[[int, Any], None]) -> None:
    """Python allows it only in the main thread."""
    if threading.current_thread() is threading.main_thread():
        for number in STOP_SIGNALS:
            signal.signal(number, handler)


@contextmanager
def handlers_restored() -> Iterator[None]:
    """Put back whatever handled the stop signals before."""
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if handler is not None and signal.getsignal(number) != handler:
                signal.signal(number, handler)
