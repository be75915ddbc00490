"""What Lightning, loading and logging add to a step, and whether a host keeps up with a GPU."""

import contextlib
import io
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from lightning.pytorch.callbacks import LambdaCallback

from benchmarks.harness import Bench, Figure
from benchmarks.steps import trainer
from qa_lightning.config import Config
from qa_lightning.data.batching import TrainingBatches
from qa_lightning.data.dataset import Questions
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.fit import fit
from qa_lightning.training.graphs import GraphedStep
from qa_lightning.training.loader import in_one_copy
from qa_lightning.training.loggers import build_loggers, wandb_run
from qa_lightning.training.module import QAModule
from qa_lightning.training.monitor import Monitor
from qa_lightning.training.optimizers import Average
from qa_lightning.training.preparation import prepare
from qa_lightning.training.recording import RECORDERS

CPU = torch.device("cpu")
WARM_UP = 51  # steps; the first line of the log sets W&B up
HOST_PARTS = {
    "making the batch": (Questions, "without_vectors"),
    "finding its graph and filling the buffers": (GraphedStep, "__call__"),
    "handing the weights their gradients": (torch.Tensor, "backward"),
    "clipping": (torch.nn.utils, "clip_grad_norm_"),
    "the weights' average": (Average, "update"),
    "sums and logging": (Monitor, "on_train_batch_end"),
}


def overhead(bench: Bench) -> Iterator[Figure]:
    """A real run with offline W&B. Before each of its steps, a bare loop takes the same batch.

    Alternating step by step keeps a shared machine's drift out of a difference of a few percent.
    """
    steps, warm_up = 20 * bench.rounds, 3
    config = bench.config(
        f"trainer.max_steps={steps + warm_up + 1}", "logger.offline=true", "data.train_sample=1"
    )
    module = prepare(config)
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

    with patch.object(QAModule, "on_train_batch_start", between_steps):
        _fit(bench, "overhead", config, module)
    percent = 100 * (1 - sum(bare[warm_up:-1]) / sum(real[warm_up + 1 :]))
    yield Figure("Lightning, loading and logging", percent, "% of a step", at_most=5)


def batches(bench: Bench) -> Iterator[Figure]:
    """The first batches of a run, made and packed as for a GPU, in each preset's size.

    All have the words' spellings. The width of the vectors does not count: the device holds them.
    """
    questions = bench.data.train
    for preset in ("fast", "bidaf", "builtin"):
        config = bench.config(f"experiment={preset}")
        first = TrainingBatches(questions, config.data.batch_size, config.data.max_tokens, 0)
        chosen, began = first.epoch(0)[: 100 * bench.rounds], time.thread_time()
        for positions in chosen:
            in_one_copy(questions.without_vectors(positions), CPU)
        each = 1000 * (time.thread_time() - began) / len(chosen)
        yield Figure(f"A batch of experiment={preset}, made and packed", each, "ms", at_most=0.5)


def host(bench: Bench) -> Iterator[Figure]:
    """The host's time for a whole Lightning step with CUDA graphs that launch nothing.

    It has offline W&B. The weights are as many tensors as the preset's, but tiny, since their
    arithmetic is the device's work.
    """
    for preset in ("coatt_ans_ptr", "best"):
        whole, *parts = 1000 * _host_seconds(bench, preset)
        yield Figure(f"The host's part of a step of experiment={preset}", whole, "ms", at_most=1.5)
        for name, each in zip(HOST_PARTS, parts, strict=True):
            yield Figure(f"  {name}", each, "ms")
        yield Figure("  the rest: Adam, and Lightning's loop and hooks", whole - sum(parts), "ms")


def _host_seconds(bench: Bench, preset: str) -> np.ndarray:
    """Of a whole step and of each of `HOST_PARTS`, as means over the steps that capture nothing."""
    config = bench.config(
        *(f"experiment={preset}", "embedding=random", "embedding.tune=false", "embedding.size=1"),
        *("hidden_size=1", "trainer=cpu", "trainer.max_epochs=99", "data.train_sample=1"),
        *(f"trainer.max_steps={WARM_UP + 200 * bench.rounds}", "logger.offline=true"),
    )
    module, spent, readings, stages = prepare(config), [0.0] * len(HOST_PARTS), [], []
    graphs = module.graphs = GraphedStep(module.step)

    def timed(n: int, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **named: Any) -> Any:
            began = time.thread_time()
            result = function(*arguments, **named)
            spent[n] += time.thread_time() - began
            return result

        return call

    def read(*_: Any) -> None:
        readings.append([time.thread_time(), *spent])
        stages.append(graphs.captures + module.current_epoch)

    with contextlib.ExitStack() as patches:
        patches.enter_context(patch.dict(RECORDERS, cpu=_Idle))
        for n, (owner, name) in enumerate(HOST_PARTS.values()):
            patches.enter_context(patch.object(owner, name, timed(n, getattr(owner, name))))
        _fit(bench, preset, config, module, LambdaCallback(on_train_batch_start=read))
    assert not graphs.refusal, graphs.refusal
    return np.diff(readings[WARM_UP:], axis=0)[np.diff(stages[WARM_UP:]) == 0].mean(0)


class _Idle:
    """A recorder whose graphs work only in their first replay, which is checked."""

    def __init__(self, device: torch.device) -> None:
        pass

    def rehearse(self, work: Callable[[], None], may_wait: bool = False) -> None:
        work()

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        left = [work]
        return lambda: left.pop()() if left else None


def _fit(bench: Bench, name: str, config: Config, module: QAModule, *callbacks: Any) -> None:
    folder = RunFolder(bench.scratch / name)
    folder.path.mkdir()
    folder.begin(config, {}, None)
    module.data.selection = module.data.train_sample  # the closing evaluation is not timed
    with contextlib.redirect_stdout(io.StringIO()), wandb_run(config, folder) as run:
        fit(module, folder, build_loggers(config, folder, 0, run), callbacks)
