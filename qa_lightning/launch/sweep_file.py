"""A W&B sweep file, read as the overrides of a Hydra multirun."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import yaml

from qa_lightning.errors import QAError, one_line
from qa_lightning.launch.overrides import check_lists_are_given_once, last_of_each, one_of, quote
from qa_lightning.shipped import SWEEPS

MOST_VALUES = 10_000  # of one range


class _Contents(msgspec.Struct):
    method: str
    parameters: dict[str, Any]
    command: list[str] = []


@dataclass
class SweepFile:
    path: Path
    method: str
    parameters: dict[str, dict[str, Any]]  # by dotted key
    command: list[str]

    @classmethod
    def read(cls, path: Path) -> "SweepFile":
        """`path` is a file, or the name of one of ours."""
        stock = {file.stem: file for file in sorted(SWEEPS.glob("*.yaml"))}
        if not path.is_file():
            name = str(path).removeprefix("sweeps/").removesuffix(".yaml")
            if name not in stock:
                cause = "holds no sweep" if path.is_dir() else "no such file or folder"
                raise QAError(f"{path}: {cause}; the stock sweeps are {', '.join(stock)}")
            path = stock[name]
        try:
            contents = msgspec.convert(yaml.safe_load(path.read_bytes()), _Contents)
            return cls(path, contents.method, dict(_dotted(contents.parameters)), contents.command)
        except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
            raise QAError(f"{path}: not a W&B sweep file: {one_line(error)}") from error

    def ablated_keys(self) -> list[str]:
        varied = (key for key, spec in self.parameters.items() if "value" not in spec)
        return [key for key in varied if key != "seed"]

    def multirun_overrides(self, typed: Sequence[str]) -> list[str]:
        """The grid. What the user `typed` replaces the file's values for the same key."""
        check_lists_are_given_once(typed)
        agent = f"run it with: wandb sweep {shlex.quote(str(self.path))}"
        if self.method != "grid":
            raise QAError(f"{self.path}: its method is {self.method}, not grid; {agent}")
        overrides = [f"run_dir={quote(str(Path('runs', self.path.stem)))}"]
        overrides += [part for part in self.command if re.match(r"[+\w][\w./@+]*=", part)]
        for key, spec in self.parameters.items():
            if not (values := _values(spec)):
                cause = f"needs values, or a whole min and max at most {MOST_VALUES:,} apart"
                raise QAError(f"{self.path}: parameters.{key} {cause}; or {agent}")
            overrides.append(f"{key}={','.join(map(one_of, values))}")
        return last_of_each([*overrides, *typed])


def _dotted(parameters: Any, prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for key, spec in msgspec.convert(parameters, dict[str, dict[str, Any]]).items():
        if "parameters" in spec:
            yield from _dotted(spec["parameters"], f"{prefix}{key}.")
        else:
            yield prefix + key, spec


def _values(spec: dict[str, Any]) -> Sequence[Any]:
    match spec:
        case {"value": value}:
            return [value]
        case {"values": [*values]}:
            return values
        case {"min": int(low), "max": int(high)} if high - low <= MOST_VALUES:
            if spec.get("distribution", "int_uniform") == "int_uniform":
                return range(low, high + 1)
    return []
