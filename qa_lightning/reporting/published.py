"""The papers' scores, and the settings of the preset for each."""

import functools
from importlib.resources import files
from typing import Any, NamedTuple, cast

import yaml
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from qa_lightning.config import Config, flatten
from qa_lightning.shipped import CONF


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
