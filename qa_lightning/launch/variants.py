"""Lets one sweep hold a baseline and variants whose keys the baseline lacks.

In `-m encoder=mine,coattention encoder.q2c=true,false`, only `mine` has the key `q2c`. The jobs of
`coattention` are composed without it, and only the first of them is trained.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from qa_lightning.launch.overrides import GROUPS, key_of, parsed
from qa_lightning.shipped import CONF
from qa_lightning.storage.run_folder import read_values


@dataclass
class Variants:
    # For a swept group and one of its options, the overridden keys that only other options have.
    lacking: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    first_values: dict[str, str] = field(default_factory=dict)  # of the keys that list values

    @classmethod
    def of(cls, overrides: Sequence[str], keys_of: Callable[[str, str], set[str]]) -> "Variants":
        """`keys_of` gives the keys that a group's option has."""
        given = {each.key_or_group: each for each in parsed(overrides)}
        values = {
            key: list(each.sweep_string_iterator())
            for key, each in given.items()
            if each.is_discrete_sweep()
        }
        shared, lacking = read_values(CONF / "train.yaml"), {}
        for group in values.keys() & set(GROUPS):
            own = {option: keys_of(group, option) for option in values[group]}
            optional = set().union(*own.values()) - shared.get(group, {}).keys()
            for option, keys in own.items():
                lacking[group, option] = {f"{group}.{k}" for k in optional - keys} & given.keys()
        return cls(lacking, {key: each[0] for key, each in values.items() if each})

    def absent(self, job: Sequence[str]) -> set[str]:
        """The keys among a job's overrides that its options do not have."""
        chosen = {(key_of(each), each.partition("=")[2]) for each in job}
        return {key for choice, keys in self.lacking.items() if choice in chosen for key in keys}

    def is_repeat(self, job: Sequence[str]) -> bool:
        """Whether the job differs from an earlier one of the grid only in keys that it lacks."""
        given = {key_of(each): each.partition("=")[2] for each in job}
        listed = self.absent(job) & self.first_values.keys()
        return any(given[key] != self.first_values[key] for key in listed)
