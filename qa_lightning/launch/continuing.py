"""From a sweep's folder, and what the user adds to its plan, to the overrides of a multirun."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import msgspec

from qa_lightning.config import flatten
from qa_lightning.errors import QAError
from qa_lightning.launch.composer import Request
from qa_lightning.launch.overrides import (
    GROUPS,
    PATH_KEYS,
    check_lists_are_given_once,
    key_of,
    last_of_each,
    listed_values,
    one_of,
    quote,
    quote_paths,
)
from qa_lightning.storage.migrations import grid_of_runs, plan_in_hydras_record
from qa_lightning.storage.run_folder import read_values, trials
from qa_lightning.storage.sweep_plan import LOCATION, PLAN, Plan, read_plan

MAY_BE_PATHS = (*PATH_KEYS, "plugins", "loss.teacher", "embedding.model")
# Of Hydra's own keys, a choice of launcher or sweeper and a number can name no code.
HARMLESS = r"hydra/[\w/]+=\w+|hydra\.(launcher|sweeper)\.[\w.]+=\d+"


def continued(sweep: Path, typed: Sequence[str], config_dirs: Sequence[Path]) -> Request:
    check_lists_are_given_once(typed)
    plan = read_plan(sweep) or _earlier_plan(sweep)
    typed = last_of_each(quote_paths(typed, multirun=True))
    stored = {key_of(each): _from_here(each, Path(plan.directory)) for each in plan.overrides}
    dropped = {*LOCATION}
    if "hydra/launcher" in map(key_of, typed):
        dropped |= {key for key in stored if key.startswith("hydra.launcher.")}
    stored = {key: each for key, each in stored.items() if key not in dropped}
    if not plan.is_the_users_own:
        unsafe = {key: stored.pop(key) for key in list(stored) if _may_name_code(stored[key])}
        again = [each for key, each in unsafe.items() if key not in map(key_of, typed)]
        if plan.config_dirs and not config_dirs:
            again += ["--config-dir", plan.config_dirs[0]]
        _check_needs_no_trust(sweep, plan, again)
    for each in typed:
        stored[key_of(each)] = _widened(sweep, stored.get(key_of(each)), each)
    overrides = last_of_each([f"run_dir={quote(str(sweep))}", *stored.values()])
    return Request(overrides, config_dirs or plan.config_dirs, plan.config_name, multirun=True)


def _widened(sweep: Path, stored: str | None, typed: str) -> str:
    """Values join those of the grid. A single value replaces a shared one, unless it is a seed."""
    key, added = key_of(typed), listed_values(typed)
    values = listed_values(stored) if stored else []
    if stored and stored[0] == "+" and typed[0] not in "+~":  # the config lacks that key
        typed = f"++{typed}"
    if not added or (len(added) == 1 and len(values) < 2 and key != "seed"):
        return typed
    if not stored:  # so far the trials have had its default
        configs = [flatten(trial.config().plain()) for trial in trials(sweep)]
        had = {one_of(config[key]) for config in configs if key in config}
        values = list(had) if len(had) == 1 else []
    return f"{typed.partition('=')[0]}={','.join(dict.fromkeys([*values, *added]))}"


def _from_here(override: str, directory: Path) -> str:
    """Its relative paths, which start at `directory`, are made to work from anywhere."""
    key, _, value = override.partition("=")
    if key_of(key) not in MAY_BE_PATHS or directory.resolve() == Path.cwd():
        return override

    def absolute(found: re.Match[str]) -> str:
        path = directory / found[0].strip("'\"")
        return quote(str(path)) if path.exists() else found[0]

    paths = r"""'[^']*'|"[^"]*"|[^,\[\]]+"""
    return f"{key}={re.sub(paths, absolute, value)}"


def _may_name_code(override: str) -> bool:
    """A plug-in does, and so may a config file outside ours, a resolver or a class for Hydra."""
    key = key_of(override)
    if key.startswith("hydra"):
        return not re.fullmatch(HARMLESS, override)
    leaves_our_configs = ".." in override and key not in MAY_BE_PATHS
    is_plain_key = re.fullmatch(r"[\w.]+", key) and key.partition(".")[0] != "plugins"
    return not is_plain_key or "${" in override or leaves_our_configs


def _check_needs_no_trust(sweep: Path, plan: Plan, again: Sequence[str]) -> None:
    """Only the user names code to run. A folder may have come from anyone."""
    if not re.fullmatch(r"\w[\w-]*(\.yaml)?", plan.config_name):
        raise QAError(f"{sweep / PLAN}: its config {plan.config_name} lies outside --config-dir")
    if again:
        raise QAError(
            f"{sweep}: its plan can run code, and there is no record that you made it; if you "
            f"trust these, add them to the command: {shlex.join(again)}"
        )


def _earlier_plan(sweep: Path) -> Plan:
    """An earlier release left Hydra's record of the command, or else only the runs."""
    if (record := sweep / "multirun.yaml").is_file():
        try:
            return msgspec.convert(plan_in_hydras_record(read_values(record)), Plan)
        except (KeyError, TypeError, msgspec.ValidationError) as error:
            raise QAError(f"{record}: damaged: {error}") from error
    grid = grid_of_runs([(trial.config(), trial.info().varied) for trial in trials(sweep)])
    chosen = (*GROUPS, "experiment", "trainer", "callbacks", "debug")
    return Plan(
        [
            f"{'' if key in chosen else '++'}{key}={','.join(map(one_of, values))}"
            for key, values in grid.items()
        ]
    )
