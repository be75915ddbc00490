"""`sweep.json`, the plan that a sweep's folder holds."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from qa_lightning.atomic import write_json
from qa_lightning.cache import cache_dir, digest_of, make_folder
from qa_lightning.storage.run_folder import read_versioned, trials

FORMAT_VERSION = 1
PLAN = "sweep.json"
LOCATION = ("run_dir", "hydra.sweep.dir", "hydra.mode")  # no part of a plan, so that it can move


class PlannedTrial(msgspec.Struct):
    folder: str  # relative to the sweep's
    overrides: list[str]  # its own, beside the shared ones
    varied: dict[str, Any]


class Plan(msgspec.Struct):
    overrides: list[str]  # the shared ones and the grid, as `-m` takes them
    directory: str = ""  # the working directory, where their relative paths start
    config_dirs: list[str] = []
    config_name: str = "train"
    trials: list[PlannedTrial] = []  # of a search, every draw so far, in order

    def write(self, sweep: Path) -> None:
        sweep.mkdir(parents=True, exist_ok=True)
        write_json(sweep / PLAN, {"format_version": FORMAT_VERSION} | msgspec.to_builtins(self))
        with suppress(OSError):
            make_folder(self._receipt.parent)
            self._receipt.touch()

    @property
    def is_the_users_own(self) -> bool:
        """Whether the cache records that this user launched it, so that it may name code to run."""
        return self._receipt.exists()

    @property
    def _receipt(self) -> Path:
        command = self.overrides, self.directory, self.config_dirs, self.config_name
        return cache_dir() / "plans" / digest_of(*command)


def read_plan(sweep: Path) -> Plan | None:
    """None if the folder holds no sweep, or one of an earlier release."""
    path = sweep / PLAN
    return read_versioned(path, Plan, FORMAT_VERSION) if path.is_file() else None


def holds_sweep(folder: Path) -> bool:
    return (folder / PLAN).is_file() or bool(trials(folder))
