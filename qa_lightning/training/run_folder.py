"""The files of one run."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from qa_lightning.config import Config
from qa_lightning.errors import QAError, one_line
from qa_lightning.files import write_json, write_text

FORMAT_VERSION = 1  # of the whole folder
CONTENTS = (
    *("run.json", "config.yaml", "checkpoints", "metrics.csv", "result.json"),
    *("predictions.json", "test_predictions.json"),
)


def new_folder(name: str) -> Path:
    """The random suffix keeps apart two launches in one second."""
    return Path("runs", f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{name}_{secrets.token_hex(2)}")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def best(self) -> Path:
        return self.path / "checkpoints" / "best.ckpt"

    @property
    def last(self) -> Path:
        return self.path / "checkpoints" / "last.ckpt"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def predictions(self) -> Path:
        return self.path / "predictions.json"

    @property
    def holds_run(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def finished(self) -> bool:
        return self.holds_run and self.info()["finished"]

    def info(self) -> dict[str, Any]:
        """`run.json`: the format version, the W&B id, what a sweep varied, and `finished`."""
        if not self.holds_run:
            raise QAError(f"{self.path}: not a run folder: it has no run.json")
        info = self._read("run.json")
        if info.get("format_version") != FORMAT_VERSION:
            raise QAError(
                f"{self.path}: has format version {info.get('format_version')}, and this release "
                f"reads {FORMAT_VERSION}; upgrade qa-lightning"
            )
        return info

    def update_info(self, **changes: Any) -> None:
        fresh: dict[str, Any] = {"format_version": FORMAT_VERSION, "wandb_id": None, "varied": {}}
        write_json(self.path / "run.json", (self.info() if self.holds_run else fresh) | changes)

    def config(self) -> Config:
        self.info()
        values = self._read("config.yaml")
        try:
            return Config.parse(values)
        except QAError as error:
            raise QAError(f"{self.path / 'config.yaml'}: {error}") from error

    def result(self) -> dict[str, Any]:
        return self._read("result.json")

    def write_result(self, result: dict[str, Any]) -> None:
        write_json(self.path / "result.json", {"format_version": FORMAT_VERSION} | result)
        self.update_info(finished=True)

    @contextmanager
    def claimed(self, *, fresh: bool) -> Iterator[None]:
        """Keep other jobs out. A `fresh` run also refuses to write over anything."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise QAError(f"{self.path}: another job is training in this folder") from None
        with lock:
            if fresh and self.holds_run:
                raise QAError(f"run_dir={self.path}: already holds a run; continue it with resume=")
            if fresh and (taken := [name for name in CONTENTS if (self.path / name).exists()]):
                raise QAError(f"run_dir={self.path}: already holds {taken[0]}; choose another")
            yield

    def begin(self, config: Config, varied: dict[str, Any]) -> None:
        text = yaml.safe_dump(config.plain(), sort_keys=False, allow_unicode=True)
        write_text(self.path / "config.yaml", text)
        self.update_info(finished=False, **({"varied": varied} if varied else {}))
        self.last.parent.mkdir(exist_ok=True)
        for unfinished in (*self.last.parent.glob(".*.partial"), *self.path.glob(".*.partial")):
            unfinished.unlink()

    def _read(self, name: str) -> dict[str, Any]:
        # Not through OmegaConf, which would run the resolvers that the file names.
        path, parse = self.path / name, yaml.safe_load if name.endswith(".yaml") else json.loads
        try:
            values = parse(path.read_bytes())
        except (ValueError, yaml.YAMLError) as error:
            raise QAError(f"{path}: damaged: {one_line(error)}") from error
        if not isinstance(values, dict):
            raise QAError(f"{path}: damaged: expected keys and values")
        return values


def trials(sweep: Path) -> list[RunFolder]:
    return [RunFolder(found.parent) for found in sorted(sweep.glob("*/run.json"))]


def belongs_to_a_run(file: Path) -> bool:
    file = file.resolve()
    return any(p.name in CONTENTS and RunFolder(p.parent).holds_run for p in (file, file.parent))
