"""The papers' scores, read from the line that opens each preset."""

import functools
import re
from importlib.resources import files
from typing import Any, NamedTuple, cast

from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from qa_lightning.config import Config, flatten

HEADER = r'# Published: (?:(\S+) EM, (\S+) F1\.|no score).*?"(.*)"'


class Published(NamedTuple):
    preset: str
    row: str  # its name in the paper's table
    exact_match: float | None
    f1: float | None
    settings: dict[str, Any]


@functools.cache
def published_rows() -> list[Published]:
    rows = []
    presets = (files("qa_lightning.conf") / "experiment").iterdir()
    with initialize_config_module("qa_lightning.conf", version_base="1.3"):
        for preset in sorted(presets, key=lambda file: file.name):
            if found := re.search(HEADER, preset.read_text("utf-8")):
                name = preset.name.removesuffix(".yaml")
                values = cast(Any, OmegaConf.to_container(compose("train", [f"experiment={name}"])))
                exact_match, f1 = (float(score) if score else None for score in found.group(1, 2))
                rows.append(Published(name, found[3], exact_match, f1, flatten(values)))
    return rows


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
