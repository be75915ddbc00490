"""`qa verify`: the contract checks, on the parts that some overrides choose."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from qa_lightning.config import Config
from qa_lightning.launch.api import with_config
from qa_lightning.launch.overrides import last_of_each
from qa_lightning.launch.runs import checked_config
from qa_lightning.machine import tune_process
from qa_lightning.model.build import outline
from qa_lightning.training.contract_checks import CHECKS, failure


def small_config(overrides: Sequence[str], config_dir: Path | None) -> Config:
    config = with_config(last_of_each(["hidden_size=24", *overrides]), config_dir, checked_config)
    outline(config)
    return config


def verify(config: Config) -> Iterator[tuple[str, str | None]]:
    """Each check's name and, if it fails, why."""
    tune_process(config.threads or 1)
    for name, check in CHECKS.items():
        yield name, failure(check, config)
