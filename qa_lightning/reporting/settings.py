"""The settings in which runs differ, and the labels that they give."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from qa_lightning.config import INCIDENTAL, PATHS, Config, comparable, differences, listed
from qa_lightning.data.configured_files import names_of

ABSENT = "–"  # the value of a key that a run does not have, such as another encoder's
PARTS, VECTORS = ("encoder", "decoder"), ("embedding", "embedding.member")
CODE, CONTENT = "plugin_hashes.", "checksum."


class Settings:
    """Of several runs. Their seeds are not settings."""

    def __init__(
        self,
        configs: Sequence[Config],
        swept: Iterable[str],
        results: Sequence[Mapping[str, Any]] = (),
    ) -> None:
        """Each run's result has the checksums of its inputs, if those are known."""
        self.runs = [_flat(config) for config in configs]
        self.changed_inputs: list[str] = []  # which had several contents under one name
        self._go_by_content(results)
        swept = [*swept, *(CONTENT + name for name in self.changed_inputs)]
        ignoring = (*INCIDENTAL, "seed")
        changed = {key for run in self.runs for key in differences(self.runs[0], run, ignoring)}
        known = dict.fromkeys(key for run in self.runs for key in run)
        self.differing = [key for key in known if key in changed]
        self.keys = self._labelling([key for key in swept if key in known and key != "seed"])

    def values(self, run: int) -> dict[str, str]:
        """Of the keys that label a run, as they are shown."""
        return {key: self._shown(key, self.runs[run]) for key in self.keys}

    def has(self, run: int, key: str, typed: str) -> bool:
        """Whether a run has a value that a user typed, as in training or as a table shows it."""
        if key not in self.runs[run]:
            return False
        value = self.runs[run][key]
        if isinstance(value, int | float) and not isinstance(value, bool):
            with suppress(ValueError):
                return value == float(typed)
        if isinstance(value, bool | None):
            typed = typed.lower()
        return typed in (as_typed(value), self._shown(key, self.runs[run]))

    def _go_by_content(self, results: Sequence[Mapping[str, Any]]) -> None:
        """An earlier release's run has only one fingerprint, of all its inputs together."""
        if any("fingerprint" in each and "checksums" not in each for each in results):
            contents = [each.get("fingerprint", "")[:8] for each in results]
            self._identify("inputs", PATHS, ["data", "data.columns", *VECTORS], contents)
            return
        checksums = [each.get("checksums", {}) for each in results]
        for key in dict.fromkeys(key for each in checksums for key in each):
            contents = ["+".join(sha256[:8] for sha256 in each.get(key, [])) for each in checksums]
            stock = VECTORS if key == "embedding.path" else [key.partition(".")[0]]
            self._identify(key, [key], stock, contents)

    def _identify(
        self, name: str, paths: Sequence[str], choices: Sequence[str], contents: Sequence[str]
    ) -> None:
        """Runs with the same content get the same `paths`, and other content becomes a setting.

        `choices` are the other keys that explain a difference in content, such as a stock set's.
        """
        known = [(run, each) for run, each in zip(self.runs, contents, strict=True) if each]
        by_name = defaultdict(set)
        first: dict[str, dict[str, Any]] = {}
        for run, content in known:
            by_name[as_typed([run.get(key) for key in (*paths, *choices)])].add(content)
            run |= first.setdefault(content, {key: run[key] for key in paths if key in run})
        if any(len(each) > 1 for each in by_name.values()):
            self.changed_inputs.append(name)
            for run, content in known:
                run[CONTENT + name] = content

    def _labelling(self, swept: list[str]) -> list[str]:
        """The swept keys and the differing ones, less those that follow from a preset or a part."""
        keys = list(swept)
        for key in sorted(self.differing, key=lambda key: (key != "experiment", "." in key)):
            causes = [c for c in ("experiment", key.partition(".")[0]) if c in keys and c != key]
            follows = any(self._follows(key, [cause]) for cause in causes)
            if not key.startswith(CODE) and (key in PARTS or not follows):
                keys.append(key)
        for key in self.differing:  # what else it takes to tell the runs apart
            if not self._follows(key, keys):
                keys.append(key)
        groups = list(dict.fromkeys(key.partition(".")[0] for key in keys))
        keys.sort(key=lambda key: (groups.index(key.partition(".")[0]), "." in key))
        if not all(run.keys() & keys for run in self.runs):
            keys = [*PARTS, *keys]
        return list(dict.fromkeys(keys))

    def _follows(self, key: str, causes: Sequence[str]) -> bool:
        """Whether all runs that agree in `causes` agree in `key`."""
        values = defaultdict(set)
        for run in self.runs:
            values[as_typed([run.get(cause) for cause in causes])].add(as_typed(run.get(key)))
        return all(len(each) == 1 for each in values.values())

    def _shown(self, key: str, run: Mapping[str, Any]) -> str:
        if key not in run:
            return ABSENT
        value = run[key]
        if value and key in (*PATHS, "init_from"):
            files = [Path(file) for other in self.runs for file in listed(other.get(key))]
            names = dict(zip(files, names_of(files), strict=True))
            shown = [names[Path(file)] for file in listed(value)]
            return as_typed(shown) if isinstance(value, list) else shown[0]
        return value[:8] if key.startswith(CODE) else as_typed(value)


def label(values: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items() if value != ABSENT)


def as_typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(as_typed, value))}]"
    return value if value and isinstance(value, str) else json.dumps(value)


def _flat(config: Config) -> dict[str, Any]:
    flat = comparable(config.plain())
    flat["experiment"] = flat.pop("experiment_name")
    return flat
