"""`train`, which every way of launching calls, and what each of its ranks does."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from lightning import Callback

from qa_lightning import seams
from qa_lightning.config import Config
from qa_lightning.launch import inheritance
from qa_lightning.launch.ranks import spawn
from qa_lightning.launch.summary import Turn, introduce, score_best, sum_up
from qa_lightning.machine import tune_process
from qa_lightning.model.plugins import load_plugins
from qa_lightning.storage import checkpoint, plugin_copies
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.checkpointing import Beginning
from qa_lightning.training.fit import fit
from qa_lightning.training.loggers import build_loggers, wandb_run
from qa_lightning.training.preparation import check, prepare
from qa_lightning.training.process import Interrupted, launched_externally, rank
from qa_lightning.training.provenance import provenance
from qa_lightning.training.trainer import count_ranks


@dataclass
class Job:
    config: Config
    folder: RunFolder
    resume: bool = False
    base: SavedModel | None = None  # the model of `init_from`, where it has been loaded already
    varied: dict[str, Any] = field(default_factory=dict)  # by a sweep
    turn: Turn | None = None  # in that sweep


def train(job: Job, callbacks: Sequence[Callback] = ()) -> RunFolder:
    """Train to the end of the budget, and score the best checkpoint."""
    config, folder = job.config, job.folder
    plugin_copies.check_unchanged(config, folder.path)
    config.plugin_hashes = plugin_copies.hashes(config)
    if job.turn and job.varied and rank() == 0:
        job.turn.announce(folder)
    check(config, job.resume)
    ranks = count_ranks(config)
    with folder.claimed(fresh=not job.resume) if rank() == 0 else nullcontext():
        last = inheritance.resumable_checkpoint(config, folder, ranks) if job.resume else None
        if ranks > 1 and not launched_externally():
            spawn(ranks, _run_rank, replace(job, base=None), callbacks)  # each reads its own
        else:
            _run_rank(job, callbacks, last)
    return folder


def _run_rank(job: Job, callbacks: Sequence[Callback], last: dict[str, Any] | None = None) -> None:
    config, folder, first, origin = job.config, job.folder, rank() == 0, provenance()
    tune_process(config.threads)
    load_plugins(config.plugins, reload=False)
    plugin_copies.check_unchanged(config, folder.path)  # another rank reads the files again
    last = last or (checkpoint.read(folder.last) if folder.last.exists() else None)
    module = prepare(config, SavedModel.of(folder.last, last) if last else job.base, bool(last))
    step = last["global_step"] if last else 0
    beginning = Beginning(config, folder, job.varied, origin["git_commit"])
    if first:
        introduce(config, module.data, folder, bool(last), job.turn)
        if not last:
            beginning.mark()
    with _how_to_continue(job), wandb_run(config, folder) if first else nullcontext() as run:
        loggers = build_loggers(config, folder, step, run)
        later = job.turn.rounds_to_come if job.turn else 0
        training = fit(module, folder, loggers, [*callbacks, beginning], last, later)
        if not first:
            return
        if training["steps"] == step and folder.finished:  # no new step, so keep its origin
            origin = {k: v for k, v in folder.result().items() if k in (*origin, "hardware")}
        scores, answered = score_best(module, folder)
        result = scores | training | origin
        if run is not None:
            seams.log_panels(run, config, folder, result["scores"], answered)
        beginning.mark()  # if no step was left to take
        folder.write_result(result)
        sum_up(config, result, folder, run, with_hints=not job.turn)


@contextmanager
def _how_to_continue(job: Job) -> Iterator[None]:
    try:
        yield
    except (Interrupted, KeyboardInterrupt):
        if rank() == 0 and not job.turn:  # a sweep names its own command
            plugins = [f"plugins=[{','.join(job.config.plugins)}]"] if job.config.plugins else []
            command = shlex.join(["qa-train", f"resume={job.folder.path}", *plugins])
            print(f"Stopped. Continue with: {command}", file=sys.stderr)
        raise
