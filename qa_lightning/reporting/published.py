"""The papers' scores, read from the line that opens each preset."""

import functools
import re
from importlib.resources import files
from typing import Any, NamedTuple, cast

from hydra import compose, initialize_config_module
from omegaconf import OmegaConf

from qa_lightning.config import Config, flatten


class Published(NamedTuple):
    preset: str
    f1: float
    settings: dict[str, Any]


@functools.cache
def published_rows() -> list[Published]:
    rows = []
    presets = (files("qa_lightning.conf") / "experiment").iterdir()
    with initialize_config_module("qa_lightning.conf", version_base="1.3"):
        for preset in sorted(presets, key=lambda file: file.name):
            found = re.search(r"# Published: .* EM, (.*?) F1\.(.*)", preset.read_text("utf-8"))
            if found and "ensemble" not in found[2]:
                name = preset.name.removesuffix(".yaml")
                values = cast(Any, OmegaConf.to_container(compose("train", [f"experiment={name}"])))
                rows.append(Published(name, float(found[1]), flatten(values)))
    return rows


def nearest_published(config: Config) -> Published | None:
    """Of the single models with the same encoder and decoder, the one that differs least."""
    ours = flatten(config.plain())
    return min(
        (
            row
            for row in published_rows()
            if all(row.settings[key] == ours[key] for key in ("encoder", "decoder"))
        ),
        key=lambda row: sum(ours.get(key) != value for key, value in row.settings.items()),
        default=None,
    )
