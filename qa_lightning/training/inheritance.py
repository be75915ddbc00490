"""Which settings a run takes over when it resumes or fine-tunes another."""

from collections.abc import Iterable
from typing import Any

from qa_lightning.config import Config, flatten
from qa_lightning.errors import QAError

MAY_CHANGE_ON_RESUME = {"trainer", "logger", "threads", "checkpoint_minutes"}
LOCATION = {"run_dir", "resume"}
ARCHITECTURE = ("hidden_size", "embedding", "encoder", "decoder")
MAY_CHANGE_ON_FINE_TUNING = {
    *("embedding.tune", "embedding.dropout", "embedding.min_count", "embedding.path"),
    "encoder.cuda_graphs",
}


def resumed(stored: Config, asked: Config, typed: Iterable[str] | None) -> Config:
    """`stored` with the keys that the user `typed` taken from `asked`; None takes them all."""
    values = _overlay(stored.plain(), asked.plain(), typed)
    for key, (old, new) in _differences(stored.plain(), values).items():
        if key.partition(".")[0] not in MAY_CHANGE_ON_RESUME | LOCATION:
            raise QAError(f"{key}={new}: the run began with {old}, and resuming cannot change that")
    return Config.parse(values | {key: getattr(stored, key) for key in LOCATION})


def fine_tuning(base: Config, asked: Config, typed: Iterable[str]) -> Config:
    """`asked`, with the architecture of `base`."""
    inherited = asked.plain() | {key: base.plain()[key] for key in ARCHITECTURE}
    values = _overlay(inherited, asked.plain(), typed)
    for key, (old, new) in _differences(inherited, values).items():
        if key not in MAY_CHANGE_ON_FINE_TUNING:
            raise QAError(f"{key}={new}: the model of init_from has {old}, which cannot change")
    return Config.parse(values)


def _overlay(base: dict[str, Any], asked: dict[str, Any], typed: Iterable[str] | None) -> Any:
    if typed is None:
        return asked
    values = dict(base)
    for key in sorted(typed):
        group, _, option = key.partition(".")
        if option and option in asked.get(group, {}):
            values[group] = values[group] | {option: asked[group][option]}
        elif group in asked:
            values[group] = asked[group]
    return values


def _differences(old: dict[str, Any], new: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    old, new = flatten(old), flatten(new)
    return {key: (old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}
