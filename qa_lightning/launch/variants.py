"""Lets one sweep hold a baseline and variants whose keys the baseline lacks.

In `-m encoder=mine,coattention encoder.q2c=true,false`, only `mine` has the key `q2c`. The jobs of
`coattention` are composed without it, and so are one trial.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from hydra.core.override_parser.types import Override

from qa_lightning.launch.overrides import GROUPS, key_of
from qa_lightning.shipped import CONF
from qa_lightning.storage.run_folder import read_values


@dataclass
class Variants:
    # For a swept group and one of its options, the overridden keys that only other options have.
    lacking: dict[tuple[str, str], set[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, overrides: list[Override], keys_of: Callable[[str, str], set[str]]) -> "Variants":
        """`keys_of` gives the keys that a group's option has."""
        given = {each.key_or_group: each for each in overrides}
        shared, lacking = read_values(CONF / "train.yaml"), {}
        for group in (g for g in GROUPS if g in given and given[g].is_discrete_sweep()):
            own = {each: keys_of(group, each) for each in given[group].sweep_string_iterator()}
            optional = set().union(*own.values()) - shared.get(group, {}).keys()
            for option, keys in own.items():
                lacking[group, option] = {f"{group}.{k}" for k in optional - keys} & given.keys()
        return cls(lacking)

    def absent(self, job: Sequence[str]) -> set[str]:
        """The keys among a job's overrides that its options do not have."""
        chosen = {(key_of(each), each.partition("=")[2]) for each in job}
        return {key for choice, keys in self.lacking.items() if choice in chosen for key in keys}
