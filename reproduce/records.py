"""`results/`: what is kept of each run, so that the tables need neither weights nor data."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
import yaml

from qa_lightning.atomic import atomic_write
from qa_lightning.errors import QAError
from qa_lightning.storage.run_folder import read_rows
from reproduce.plan import Entry

ANSWERS = "answers.csv.gz"


class Result(msgspec.Struct):
    """The keys of a run's `result.json` that the tables use."""

    exact_match: float
    f1: float
    epochs: float
    train_seconds: float
    hardware: str
    format_version: Literal[1, 2] = 2  # of the run folder


class Details(msgspec.Struct):
    """`details.json`: what `result.json` does not say. Format 1 has no config and no answers."""

    vectors: str
    seeds: list[int]
    search: str
    f1_by_question_type: dict[str, float]
    f1_by_answer_length: dict[str, float]
    format_version: Literal[1, 2] = 1


@dataclass
class Record:
    folder: Path
    result: Result
    details: Details

    @classmethod
    def read(cls, folder: Path) -> "Record":
        try:
            result = msgspec.json.decode((path := folder / "result.json").read_bytes(), type=Result)
            details = msgspec.json.decode(
                (path := folder / "details.json").read_bytes(), type=Details
            )
        except msgspec.DecodeError as error:
            raise QAError(f"{path}: damaged: {error}") from error
        return cls(folder, result, details)

    def config(self) -> dict[str, Any]:
        """Empty if it holds none."""
        path = self.folder / "config.yaml"
        return yaml.safe_load(path.read_bytes()) if path.is_file() else {}

    @property
    def has_curve(self) -> bool:
        return (self.folder / "curve.csv").exists()

    def log(self) -> list[dict[str, str]]:
        return read_rows(self.folder / "curve.csv")

    def curve(self, column: str) -> list[float]:
        return [float(row[column]) for row in self.log()]

    def f1_within(self, epochs: float) -> float | None:
        """What it would have scored with that budget. None if it had less, or kept no curve."""
        if self.result.epochs == epochs:
            return self.result.f1
        if self.result.epochs < epochs or not self.has_curve:
            return None
        points = zip(self.curve("epoch"), self.curve("dev/f1"), strict=True)
        return max((f1 for epoch, f1 in points if epoch <= epochs), default=None)

    def answers(self) -> list[tuple[int, int]]:
        path = self.folder / ANSWERS
        try:
            header, *rows = csv.reader(gzip.decompress(path.read_bytes()).decode().splitlines())
            if header != ["start", "end"]:
                raise ValueError("expected the header start,end")
            return [(int(start), int(end)) for start, end in rows]
        except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise QAError(f"{path}: damaged: {error}") from error


def write_answers(folder: Path, offsets: Iterable[tuple[int, int]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("start", "end"), *offsets])
    with atomic_write(folder / ANSWERS) as file:
        file.write(gzip.compress(text.getvalue().encode(), mtime=0))


@dataclass
class Records:
    root: Path

    def get(self, entry: Entry) -> Record | None:
        """None if it has not been run."""
        folder = self.root / entry.path
        return Record.read(folder) if (folder / "result.json").exists() else None

    def at(self, entry: Entry, epochs: float) -> Record | None:
        """Its record after exactly that many epochs, if there is one."""
        found = (self.get(each) for each in (entry, entry.at(epochs)))
        return next((r for r in found if r and r.result.epochs == epochs), None)

    def all(self) -> list[Record]:
        return [Record.read(file.parent) for file in sorted(self.root.rglob("result.json"))]
