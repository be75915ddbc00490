"""What a run takes over, and may not change, when it resumes or fine-tunes another."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from qa_lightning import seams
from qa_lightning.config import (
    BUDGET,
    INCIDENTAL,
    PATHS,
    Config,
    Role,
    differences,
    is_among,
    keys_with,
)
from qa_lightning.errors import QAError
from qa_lightning.launch.overrides import GROUPS, SET_BY_TRAINER_GROUP
from qa_lightning.storage import checkpoint, plugin_copies
from qa_lightning.storage.migrations import has_same_inputs, stored_config
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.preparation import check_same_teacher

MAY_CHANGE_ON_RESUME = keys_with(Role.INCIDENTAL, Role.MAY_CHANGE_ON_RESUME)
# A sweep may go on with other hardware. The number of devices is checked by itself.
HARDWARE = tuple(f"trainer.{key}" for key in SET_BY_TRAINER_GROUP)


class Mismatch(QAError):
    """What is asked for differs from what a run began with."""


def resumed(stored: Config, asked: Config, typed: Collection[str] | None) -> Config:
    """`stored` with the keys that the user `typed` taken from `asked`; None takes them all."""
    if typed is not None and "debug" in typed:
        raise QAError("debug: is for a new run, not for resuming one")
    if typed is not None and "experiment" in typed:
        typed = [*typed, "experiment_name"]
    values = _overlay(stored.plain(), asked.plain(), typed)
    values |= {"plugins": asked.plugins, "plugin_hashes": stored.plugin_hashes}
    check_unchanged(stored.plain(), values, MAY_CHANGE_ON_RESUME)
    return Config.parse(values | {key: getattr(stored, key) for key in keys_with(Role.LOCATION)})


def check_unchanged(began: dict[str, Any], asked: dict[str, Any], free: Collection[str]) -> None:
    for key, (old, new) in differences(began, asked, free).items():
        moved = (key in PATHS and old and new) or key == "embedding.member"  # content is checked
        if not moved:
            raise Mismatch(
                f"{key}={new}: the run began with {old}, and resuming cannot change that"
            )


def is_done(config: Config, folder: RunFolder, ranks: int | None) -> bool:
    """Whether a sweep's trial needs no more training. It raises if `config` cannot continue it."""
    stored = folder.config()
    if change := plugin_copies.describe_change(config, folder.path):
        raise Mismatch(change)
    done = folder.finished and all(config.trainer[key] == stored.trainer[key] for key in BUDGET)
    if done:  # so a change that resuming allows would reach only the other trials
        check_unchanged(stored.plain(), config.plain(), [*INCIDENTAL, *HARDWARE])
    if done and not folder.last.exists():  # a finished trial needs none
        _check_same_inputs(config, folder, checkpoint.fingerprint_of(folder))
    elif last := resumable_checkpoint(config, folder, ranks):
        teacher = seams.load_teacher(config)
        try:
            check_same_teacher(teacher, last[checkpoint.KEY], folder.last)
        except QAError as error:
            raise Mismatch(error) from error
    return done


def same_trial(a: Config, b: Config, swept: Collection[str]) -> bool:
    """Whether one could be resumed as the other, and they agree on every swept key."""
    differing = differences(a.plain(), b.plain(), ignoring=())
    return all(is_among(k, MAY_CHANGE_ON_RESUME) and not is_among(k, swept) for k in differing)


def resumable_checkpoint(
    config: Config, folder: RunFolder, ranks: int | None
) -> dict[str, Any] | None:
    """`last.ckpt`, checked before anything is touched. None if the run never reached one."""
    if folder.has_lost_its_checkpoint:
        raise QAError(
            f"{folder.last}: is missing, so the run cannot go on; init_from= starts a new one "
            "from its best.ckpt"
        )
    if not folder.last.exists():
        return None
    last = checkpoint.read(folder.last)
    began = last[checkpoint.KEY].get("training")
    if not began or "optimizer_states" not in last:
        raise QAError(f"{folder.last}: holds no training state")
    if not folder.best.exists() and (folder.finished or began.get("scores")):
        raise QAError(f"{folder.best}: is missing, so the run's best score is lost; put it back")
    _check_unedited(folder, last[checkpoint.KEY]["config"])
    if ranks and began["ranks"] != ranks:
        raise Mismatch(
            f"trainer.devices: {folder.path} must be resumed on {began['ranks']}, as it began"
        )
    _check_same_inputs(config, folder, began["data"])
    for key, reached in (("max_epochs", last["epoch"] + 1), ("max_steps", last["global_step"])):
        if (limit := config.trainer[key]) and limit < reached:
            raise Mismatch(f"trainer.{key}={limit}: {folder.path} has already reached {reached}")
    return last


def _check_same_inputs(config: Config, folder: RunFolder, fingerprint: str | None) -> None:
    if fingerprint and not has_same_inputs(config, fingerprint):
        raise Mismatch(f"{folder.path}: its data or vector files have changed since it was started")


def _check_unedited(folder: RunFolder, trained: dict[str, Any]) -> None:
    try:
        resumed(stored_config(trained), folder.config(), None)
    except QAError as error:
        raise QAError(f"{folder.path / 'config.yaml'}: {error}") from error


def compare_inputs(config: Config, original: RunFolder) -> str:
    """Whether a run that is trained again reads the same data, and runs the same plug-ins."""
    if not (fingerprint := checkpoint.fingerprint_of(original)):
        said = f"{original.path} holds no record of its data, so they may differ."
    elif has_same_inputs(config, fingerprint):
        said = f"The data and vectors are the same as those of {original.path}."
    else:
        said = f"The data or vectors differ from those of {original.path}."
    as_trained = replace(config, plugin_hashes=original.config().plugin_hashes)
    change = plugin_copies.describe_change(as_trained, original.path)
    return f"{said}\n{change}." if change else said


def fine_tuning(base: Config, asked: Config, typed: Collection[str] | None) -> Config:
    """`asked`, with the architecture of `base`."""
    inherited = asked.plain() | {key: base.plain()[key] for key in keys_with(Role.ARCHITECTURE)}
    if base.no_answer:
        inherited |= {key: base.plain()[key] for key in keys_with(Role.ABSTAINING)}
    values = _overlay(inherited, asked.plain(), None if "experiment" in (typed or ()) else typed)
    free = keys_with(Role.INCIDENTAL, Role.MAY_CHANGE_ON_FINE_TUNING)
    for key, (old, new) in differences(inherited, values, free).items():
        raise QAError(f"{key}={new}: the model of init_from has {old}, which cannot change")
    return Config.parse(values)


def _overlay(base: dict[str, Any], asked: dict[str, Any], typed: Collection[str] | None) -> Any:
    if typed is None:
        return asked
    values = dict(base)
    for key in sorted(typed):
        group, _, option = key.partition(".")
        if group not in asked:
            continue
        # Naming a group must not put its other keys, such as the budget, back to their defaults.
        if option or group == "trainer":
            chosen = [option.partition(".")[0]] if option else SET_BY_TRAINER_GROUP
            values[group] = values[group] | {k: v for k, v in asked[group].items() if k in chosen}
        elif group not in GROUPS or asked[group]["name"] != base[group]["name"]:
            values[group] = asked[group]
    return values
