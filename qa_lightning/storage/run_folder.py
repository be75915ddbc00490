"""The files of one run."""

import csv
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from filelock import FileLock, Timeout

from qa_lightning.atomic import write_json, write_text
from qa_lightning.config import Config
from qa_lightning.errors import QAError, about, one_line
from qa_lightning.storage.header import check_format_version
from qa_lightning.storage.migrations import stored_config, upgrade_run_info

FORMAT_VERSION = 2  # of the whole folder
CONTENTS = (
    *("run.json", "config.yaml", "checkpoints", "plugins", "metrics.csv", "result.json"),
    *("predictions.json", "test_predictions.json", "test_predictions"),
    *("spans.json", "question_scores.json"),
)
Shape = TypeVar("Shape")


class Info(msgspec.Struct):
    """`run.json`."""

    format_version: int
    finished: bool
    wandb_id: str | None = None
    varied: dict[str, Any] = {}  # by a sweep
    checkpointed: bool = False  # whether it has had a `last.ckpt`
    commits: list[str | None] = []  # of the code that trained it


class _Result(msgspec.Struct):
    """The keys of `result.json` that we read back."""

    exact_match: float
    f1: float
    epochs: float
    train_seconds: float


def new_folder(name: str) -> Path:
    """The random suffix keeps apart two launches in one second."""
    name = name.replace("/", "-")  # a preset may be in a subfolder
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
    def spare_metrics(self) -> Path:
        """Stands in for `metrics.csv` while another program has that locked."""
        return self.path / "metrics.newer.csv"

    def logged(self) -> list[dict[str, str]]:
        path = self.spare_metrics if self.spare_metrics.exists() else self.metrics
        try:
            rows = read_rows(path) if path.exists() else []
            _check_numbers(rows)
        except (csv.Error, KeyError, TypeError, ValueError) as error:
            raise QAError(f"{path}: damaged: expected a step and numbers in each row") from error
        return rows

    @property
    def predictions(self) -> Path:
        return self.path / "predictions.json"

    @property
    def spans(self) -> Path:
        return self.path / "spans.json"

    def test_predictions(self, split: str) -> Path:
        """`split` is `test` or, where there are several test files, `test/NAME`."""
        return self.path / f"test_predictions{split.removeprefix('test')}.json"

    @property
    def holds_run(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def finished(self) -> bool:
        return self.holds_run and self.info().finished

    @property
    def has_lost_its_checkpoint(self) -> bool:
        return (self.info().checkpointed or self.finished) and not self.last.exists()

    def _check_readable(self) -> None:
        if not self.holds_run:
            raise QAError(f"{self.path}: not a run folder: it has no run.json")
        check_format_version(self.path, read_values(self.path / "run.json"), FORMAT_VERSION)

    def info(self) -> Info:
        self._check_readable()
        values = read_values(self.path / "run.json")
        upgrade_run_info(values, self.best.exists(), self.result)
        return _in_shape(self.path / "run.json", values, Info)

    def update_info(self, **changes: Any) -> None:
        info = self.info() if self.holds_run else Info(FORMAT_VERSION, finished=False)
        values = msgspec.structs.asdict(info) | changes | {"format_version": FORMAT_VERSION}
        write_json(self.path / "run.json", values)

    def config(self) -> Config:
        self._check_readable()
        values = read_values(self.path / "config.yaml")
        with about(self.path / "config.yaml"):
            return stored_config(values)

    def result(self) -> dict[str, Any]:
        values = read_values(self.path / "result.json")
        _in_shape(self.path / "result.json", values, _Result)
        return values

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

    def begin(self, config: Config, varied: dict[str, Any], commit: str | None) -> None:
        """Mark it as being trained with this config."""
        text = yaml.safe_dump(config.plain(), sort_keys=False, allow_unicode=True)
        commits = list(dict.fromkeys([*self.commits(), commit]))
        write_text(self.path / "config.yaml", text)
        self.update_info(finished=False, commits=commits, **({"varied": varied} if varied else {}))
        self.last.parent.mkdir(exist_ok=True)
        for unfinished in self.last.parent.glob(".*.partial"):
            unfinished.unlink()

    def commits(self) -> list[str | None]:
        """The commits of all the code that has trained it."""
        return self.info().commits if self.holds_run else []


def read_values(path: Path) -> dict[str, Any]:
    """Read a JSON or YAML file. OmegaConf is not used, as it would run the file's resolvers."""
    try:
        data = path.read_bytes()
        if path.suffix == ".json":
            values = json.loads(data)
        elif any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(data)):
            raise ValueError("it has YAML aliases, which can unfold without limit")
        else:
            values = yaml.safe_load(data)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise QAError(f"{path}: damaged: {one_line(error)}") from error
    except OSError as error:
        raise QAError(one_line(error)) from error
    if not isinstance(values, dict):
        raise QAError(f"{path}: damaged: expected keys and values")
    return values


def read_versioned(path: Path, shape: type[Shape], newest: int) -> Shape:
    """Read a JSON file that has a `format_version` of its own."""
    check_format_version(path, values := read_values(path), newest)
    return _in_shape(path, values, shape)


def read_rows(path: Path) -> list[dict[str, str]]:
    """Read a CSV file, which a spreadsheet may have saved with a byte-order mark."""
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def _check_numbers(rows: list[dict[str, str]]) -> None:
    for row in rows:
        int(row["step"])
        for cell in filter(None, row.values()):
            float(cell)


def _in_shape(path: Path, values: dict[str, Any], shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(values, shape)
    except msgspec.ValidationError as error:
        raise QAError(f"{path}: damaged: {error}") from error


def trials(sweep: Path) -> list[RunFolder]:
    return [RunFolder(found.parent) for found in sorted(sweep.glob("*/run.json"))]


def belongs_to_a_run(file: Path) -> bool:
    file = file.resolve()
    return any(p.name in CONTENTS and RunFolder(p.parent).holds_run for p in (file, *file.parents))
