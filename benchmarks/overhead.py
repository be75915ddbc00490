"""What Lightning, loading and logging add to a step."""

import contextlib
import io
import time
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from benchmarks.harness import Bench, Figure
from benchmarks.steps import trainer
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.fit import fit
from qa_lightning.training.loggers import build_loggers, wandb_run
from qa_lightning.training.module import QAModule
from qa_lightning.training.preparation import prepare


def overhead(bench: Bench) -> Iterator[Figure]:
    """A real run with offline W&B. Before each of its steps, a bare loop takes the same batch.

    Alternating step by step keeps a shared machine's drift out of a difference of a few percent.
    """
    steps, warm_up = 20 * bench.rounds, 3
    config = bench.config(
        f"trainer.max_steps={steps + warm_up + 1}", "logger.offline=true", "data.train_sample=1"
    )
    folder = RunFolder(bench.scratch / "overhead")
    folder.path.mkdir()
    folder.begin(config, {}, None)
    module = prepare(config)
    module.data.selection = module.data.train_sample  # the closing evaluation is not timed
    current: list[Any] = [None]
    bare_step = trainer(bench, bench.network(), current)
    bare: list[float] = []
    real: list[float] = []
    resumed = time.perf_counter()

    def between_steps(_: QAModule, batch: Any, index: int) -> None:
        nonlocal resumed
        bench.wait()
        real.append(time.perf_counter() - resumed)
        current[0] = batch
        bare.append(bench.seconds(bare_step))
        resumed = time.perf_counter()

    with (
        patch.object(QAModule, "on_train_batch_start", between_steps),
        contextlib.redirect_stdout(io.StringIO()),
        wandb_run(config, folder) as run,
    ):
        fit(module, folder, build_loggers(config, folder, 0, run))
    percent = 100 * (1 - sum(bare[warm_up:-1]) / sum(real[warm_up + 1 :]))
    yield Figure("Lightning, loading and logging", percent, "% of a step", at_most=5)
