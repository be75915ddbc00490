"""`train`, which every way of launching calls, and what each of its ranks does."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from lightning import Callback

from qa_lightning import seams
from qa_lightning.config import Config
from qa_lightning.data import public_sets
from qa_lightning.data.configured_files import check_files
from qa_lightning.data.files.columns import Columns, check_columns
from qa_lightning.errors import QAError
from qa_lightning.launch import inheritance
from qa_lightning.launch.ranks import spawn
from qa_lightning.launch.summary import introduce, score_best, sum_up
from qa_lightning.machine import tune_process
from qa_lightning.model.build import outline
from qa_lightning.model.plugins import load_plugins
from qa_lightning.storage import checkpoint, plugin_copies
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.callbacks import build_callbacks
from qa_lightning.training.fit import fit, prepare
from qa_lightning.training.loggers import build_loggers, check_logger, wandb_run
from qa_lightning.training.optimizers import check_optimizer
from qa_lightning.training.provenance import provenance
from qa_lightning.training.ranks import launched_externally, rank
from qa_lightning.training.stopping import Interrupted
from qa_lightning.training.trainer import count_ranks


def train(
    config: Config,
    folder: RunFolder,
    *,
    resume: bool = False,
    varied: dict[str, Any] | None = None,
    callbacks: Sequence[Callback] = (),
) -> None:
    """Train `config` in `folder` to the end of its budget, and score it."""
    plugin_copies.check_unchanged(config, folder.path)
    config.plugin_hashes = plugin_copies.hashes(config)
    check(config, resume)
    ranks = count_ranks(config)
    with folder.claimed(fresh=not resume) if rank() == 0 else nullcontext():
        last = inheritance.resumable_checkpoint(config, folder, ranks) if resume else None
        if ranks > 1 and not launched_externally():
            spawn(ranks, _run_rank, config, folder, varied or {}, callbacks)
        else:
            _run_rank(config, folder, varied or {}, callbacks, last)


def check(config: Config, resume: bool = False) -> None:
    """Refuse whatever can be refused before any data is prepared."""
    embedding = config.embedding
    if embedding.name == "file" and not embedding.path:
        raise QAError("embedding.path: embedding=file needs the path of a vector file")
    needs_no_path = embedding.name in (*public_sets.GLOVE, "random", "transformer", "subwords")
    if embedding.path and needs_no_path and not resume:
        raise QAError(f"embedding.path: embedding={embedding.name} reads none; add embedding=file")
    check_files(config, resume)
    _check_buildable(config)
    check_optimizer(config.optimizer)
    check_logger(config)


def _check_buildable(config: Config) -> None:
    """These are cheap to build, and each refuses its own bad settings."""
    Columns(config.data.columns)
    outline(config)
    build_callbacks(config)


def _run_rank(
    config: Config,
    folder: RunFolder,
    varied: dict[str, Any],
    callbacks: Sequence[Callback],
    last: dict[str, Any] | None = None,
) -> None:
    tune_process(config.threads)
    load_plugins(config.plugins, reload=False)
    plugin_copies.check_unchanged(config, folder.path)  # another rank reads the files again
    first, origin = rank() == 0, provenance()
    last = last or (checkpoint.read(folder.last) if folder.last.exists() else None)
    base = SavedModel.of(folder.last, last) if last else None
    if not base and config.init_from:
        base = SavedModel.load(config.init_from)
    module = prepare(config, base)
    if not last:  # a resumed run cannot change its columns
        check_columns(config.data.columns, module.data.fields)
    step = last["global_step"] if last else 0

    def begin() -> None:
        folder.begin(config, varied, origin["git_commit"])
        plugin_copies.keep_copies(config, folder.path)

    if first:
        introduce(config, module.data, folder, resuming=bool(last))
        if not last:  # a resumed run's folder stays as it is until a step has succeeded
            begin()
    try:
        with wandb_run(config, folder) if first else nullcontext() as run:
            loggers = build_loggers(config, folder, step, run)
            training = fit(module, folder, loggers, callbacks, last, begin)
            if not first:
                return
            if training["steps"] == step and folder.finished:  # no new step, so keep its origin
                origin = {k: v for k, v in folder.result().items() if k in (*origin, "hardware")}
            scores, answered = score_best(module, folder)
            result = scores | training | origin
            if run is not None:
                seams.log_panels(run, config, folder, result["scores"], answered)
            if training["steps"] == step:
                begin()
            folder.write_result(result)
            sum_up(config, result, folder, run)
    except (Interrupted, KeyboardInterrupt):
        if first:
            plugins = [f"plugins=[{','.join(config.plugins)}]"] if config.plugins else []
            command = shlex.join(["qa-train", f"resume={folder.path}", *plugins])
            print(f"Stopped. Continue with: {command}", file=sys.stderr)
        raise
