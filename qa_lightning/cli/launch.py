"""From what Hydra composed to a checked config, a run folder and the processes that train."""

import multiprocessing
import os
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import Any

import joblib
import torch
from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from omegaconf import DictConfig, OmegaConf

from qa_lightning.checkpoint import SavedModel
from qa_lightning.cli.failure import one_line_errors
from qa_lightning.cli.job import run_job
from qa_lightning.config import Config
from qa_lightning.errors import QAError
from qa_lightning.files import digest_of
from qa_lightning.training import inheritance
from qa_lightning.training.checkpointing import STOP_SIGNALS, Interrupted
from qa_lightning.training.run_folder import RunFolder, new_folder
from qa_lightning.training.trainer import count_devices, launched_externally, rank


def single(composed: DictConfig) -> float | None:
    config = _config(composed)
    if not config.resume:
        name = config.experiment_name or f"{config.encoder['name']}-{config.decoder['name']}"
        path = Path(config.run_dir).expanduser() if config.run_dir else new_folder(name)
        return _launch(config, RunFolder(path), {}, fresh=True)
    folder = RunFolder(Path(config.resume).expanduser())
    if folder.path.parent.name == "checkpoints":
        folder = RunFolder(folder.path.parent.parent)
    if config.run_dir and Path(config.run_dir).resolve() != folder.path.resolve():
        raise QAError("run_dir: a resumed run stays in its folder; init_from starts a new one")
    config = inheritance.resumed(folder.config(), config, _typed())
    return _launch(config, folder, {}, fresh=False)


def trial(composed: DictConfig, sweep: Path, keys: list[str]) -> float | None:
    """One job of a multirun. If its folder is there, it is skipped or resumed."""
    config, varied = _config(composed), varied_values(keys)
    if config.resume:
        return single(composed)
    config.logger.group = config.logger.group or sweep.resolve().name
    folder = RunFolder(sweep / trial_name(varied))
    if started := folder.holds_run:
        stored = folder.config()
        config = inheritance.resumed(stored, config, None)
        budget = ("max_epochs", "max_steps", "max_time")
        if folder.finished and all(config.trainer[key] == stored.trainer[key] for key in budget):
            print(f"Trial {folder.path.name} is finished already.")
            return folder.result()["f1"]
    if rank() == 0:
        print(f"Trial {folder.path.name}")
    with _share_of_machine(config, sweep):
        return _launch(config, folder, varied, fresh=not started)


def varied_values(keys: list[str]) -> dict[str, Any]:
    return {key: value for key, value in _typed().items() if key in keys}


def trial_name(varied: dict[str, Any]) -> str:
    """What differs, as one folder name. A hash keeps apart values that had to be altered."""
    name = ",".join(f"{key}={value}" for key, value in varied.items())
    safe = re.sub(r"[^\w=,.+-]", "_", name)[-120:]
    return (name or "trial") if safe == name else f"{safe}-{digest_of(name)[:6]}"


def _typed() -> dict[str, Any]:
    parsed = OverridesParser.create().parse_overrides(list(HydraConfig.get().overrides.task))
    return {override.key_or_group: override.value() for override in parsed}


def _config(composed: DictConfig) -> Config:
    config = Config.parse(OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))  # type: ignore[arg-type]
    # Absolute, so that the run can be resumed from anywhere.
    paths = [(config.data, "train"), (config.data, "dev"), (config.data, "test")]
    for section, key in (*paths, (config.embedding, "path"), (config, "init_from")):
        if value := getattr(section, key):
            setattr(section, key, str(Path(value).expanduser().resolve()))
    if config.init_from and not config.resume:
        config = inheritance.fine_tuning(SavedModel.load(config.init_from).config, config, _typed())
    return config


def _check_files(config: Config) -> None:
    files = {f"data.{split}": getattr(config.data, split) for split in ("train", "dev", "test")}
    if config.embedding.name == "file":
        if not config.embedding.path:
            raise QAError("embedding.path: embedding=file needs the path of a vector file")
        files["embedding.path"] = config.embedding.path
    for key, path in files.items():
        if path and not Path(path).is_file():
            raise QAError(f"{key}={path}: no such file")


def _launch(config: Config, folder: RunFolder, varied: dict[str, Any], fresh: bool) -> float | None:
    _check_files(config)
    devices = count_devices(config)
    with folder.claimed(fresh=fresh) if rank() == 0 else nullcontext():
        if devices > 1 and not launched_externally():
            _spawn(devices, config, folder, varied)
        else:
            run_job(config, folder, varied)
    return folder.result()["f1"] if rank() == 0 else None


def _spawn(ranks: int, *job: Any) -> None:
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

    handlers = {number: signal.signal(number, forward) for number in STOP_SIGNALS}
    try:
        while not group.join(grace_period=20):
            pass
    except torch.multiprocessing.ProcessExitedException as error:
        if error.exit_code - 128 in STOP_SIGNALS:
            raise Interrupted(error.exit_code) from None
        raise QAError(f"rank {error.error_index} ended with status {error.exit_code}") from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _rank(index: int, ranks: int, port: int, threads: int, *job: Any) -> None:
    layout = {"RANK": index, "LOCAL_RANK": index, "WORLD_SIZE": ranks, "MASTER_PORT": port}
    os.environ.update({key: str(value) for key, value in layout.items()}, MASTER_ADDR="127.0.0.1")
    for key in [key for key in os.environ if key.startswith("SLURM_")]:
        del os.environ[key]  # or Lightning would take the layout from SLURM
    torch.set_num_threads(threads)
    with one_line_errors():
        run_job(*job)


@contextmanager
def _share_of_machine(config: Config, sweep: Path) -> Iterator[None]:
    """Under joblib, give this job its own GPUs or its share of the cores."""
    launcher = HydraConfig.get().launcher
    if "joblib" not in launcher._target_:
        yield
        return
    config.threads = config.threads or max(
        1, joblib.cpu_count() // joblib.effective_n_jobs(launcher.n_jobs)
    )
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
