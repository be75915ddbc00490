"""The papers' scores, and the settings of the preset for each."""

import functools
from collections.abc import Iterable
from importlib.resources import files
from typing import Any, NamedTuple, cast

import yaml
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from qa_lightning.cache import digest_of
from qa_lightning.config import Config, flatten
from qa_lightning.shipped import CONF

# Of the sorted keys of the questions in SQuAD v1.1's dev set, which any layout of it gives.
SQUAD_DEV = "74f5a00cbef4434a719e3e8d220668d65013c3e0c96d9b03b549af6fcb15ba6c"


class Published(NamedTuple):
    paper: str
    preset: str
    row: str  # its name in the paper's table
    exact_match: float | None
    f1: float | None

    @property
    def settings(self) -> dict[str, Any]:
        return _settings(self.preset)


@functools.cache
def published_rows() -> list[Published]:
    papers = yaml.safe_load((files("qa_lightning.reporting") / "published.yaml").read_bytes())
    return [
        Published(p, preset, **row) for p, rows in papers.items() for preset, row in rows.items()
    ]


@functools.cache
def _settings(preset: str) -> dict[str, Any]:
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return flatten(
            cast(Any, OmegaConf.to_container(compose("train", [f"experiment={preset}"])))
        )


def is_squad_dev(keys: Iterable[str]) -> bool:
    return digest_of(sorted(keys)) == SQUAD_DEV


def nearest_published(config: Config) -> Published | None:
    """Of the single models with the same encoder and decoder, the one that differs least."""
    ours = flatten(config.plain())
    return min(
        (
            row
            for row in published_rows()
            if row.f1
            and "ensemble" not in row.row
            and all(row.settings[key] == ours[key] for key in ("encoder", "decoder"))
        ),
        key=lambda row: sum(ours.get(key) != value for key, value in row.settings.items()),
        default=None,
    )
