"""Lets one sweep hold a baseline and variants whose keys the baseline lacks.

In `-m encoder=mine,coattention encoder.q2c=true,false`, only `mine` has the key `q2c`. The jobs of
`coattention` are composed without it, and only the first of them is trained.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.types import RunMode
from omegaconf import DictConfig, read_write

from qa_lightning.launch.overrides import GROUPS, key_of, parsed
from qa_lightning.shipped import CONF
from qa_lightning.storage.run_folder import read_values


@dataclass
class Variants:
    # For a swept group and one of its options, the overridden keys that only other options have.
    lacking: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    first_values: dict[str, str] = field(default_factory=dict)  # of the keys that list values

    def absent(self, job: Sequence[str]) -> set[str]:
        """The keys among a job's overrides that its options do not have."""
        chosen = {(key_of(each), each.partition("=")[2]) for each in job}
        return {key for choice, keys in self.lacking.items() if choice in chosen for key in keys}

    def is_repeat(self, job: Sequence[str]) -> bool:
        """Whether the job differs from an earlier one of the grid only in keys that it lacks."""
        given = {key_of(each): each.partition("=")[2] for each in job}
        listed = self.absent(job) & self.first_values.keys()
        return any(given[key] != self.first_values[key] for key in listed)


class Loader(ConfigLoaderImpl):
    """Hydra's loader, which here skips the overrides of keys that a job's options lack."""

    variants = Variants()

    def find_variants(self, overrides: Sequence[str]) -> None:
        given = {each.key_or_group: each for each in parsed(overrides)}
        values = {
            key: list(each.sweep_string_iterator())
            for key, each in given.items()
            if each.is_discrete_sweep()
        }
        shared, lacking = read_values(CONF / "train.yaml"), {}
        for group in values.keys() & set(GROUPS):
            own = {option: self._keys_of(group, option) for option in values[group]}
            optional = set().union(*own.values()) - shared.get(group, {}).keys()
            for option, keys in own.items():
                lacking[group, option] = {f"{group}.{k}" for k in optional - keys} & given.keys()
        self.variants = Variants(lacking, {key: each[0] for key, each in values.items() if each})

    def load_configuration(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode, *a: Any, **k: Any
    ) -> DictConfig:
        absent = self.variants.absent(overrides)
        if run_mode == RunMode.MULTIRUN:  # the sweep's own config has none of the swept options
            absent = set().union(*self.variants.lacking.values())
        kept = [each for each in overrides if key_of(each) not in absent]
        config = super().load_configuration(config_name, kept, run_mode, *a, **k)
        if absent:  # the sweeper and the job read their overrides from the config
            hydras_own = list(config.hydra.overrides.hydra)
            with read_write(config):
                config.hydra.overrides.task = [o for o in overrides if o not in hydras_own]
        return config

    def _keys_of(self, group: str, option: str) -> set[str]:
        found = self.repository.load_config(f"{group}/{option}.yaml")
        return set(map(str, found.config)) if found else set()
