"""A W&B sweep file, read as the overrides of a Hydra multirun."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

import msgspec
import yaml

from qa_lightning.cli.overrides import last_of_each, quote
from qa_lightning.errors import QAError, one_line


class SweepFile(msgspec.Struct):
    method: str
    parameters: dict[str, dict[str, Any]]
    command: list[str] = []

    @classmethod
    def read(cls, path: Path) -> "SweepFile":
        try:
            return msgspec.convert(yaml.safe_load(path.read_bytes()), cls)
        except (yaml.YAMLError, msgspec.ValidationError) as error:
            raise QAError(f"{path}: not a W&B sweep file: {one_line(error)}") from error

    def ablated_keys(self) -> list[str]:
        return [
            key for key, spec in self.parameters.items() if key != "seed" and "value" not in spec
        ]

    def multirun_overrides(self, path: Path, typed: list[str]) -> list[str]:
        """The grid. What the user `typed` replaces the file's values for the same key."""
        agent = f"run it with: wandb sweep {shlex.quote(str(path))}"
        if self.method != "grid":
            raise QAError(f"{path}: its method is {self.method}, not grid; {agent}")
        overrides = [f"run_dir={quote(str(Path('runs', path.stem)))}"]
        overrides += [part for part in self.command if re.match(r"[+\w][\w./@+]*=", part)]
        for key, spec in self.parameters.items():
            values = [spec["value"]] if "value" in spec else spec.get("values")
            if not values or not isinstance(values, list):
                raise QAError(f"{path}: parameters.{key} lists no values; {agent}")
            overrides.append(f"{key}={','.join(map(_written, values))}")
        return last_of_each(overrides + typed)


def _written(value: Any) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    return value if re.fullmatch(r"[\w.:/+-]+", value, re.ASCII) else quote(value)
