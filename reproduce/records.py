"""`results/`: what is kept of each run, so that the tables need neither weights nor data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from qa_lightning.errors import QAError
from qa_lightning.storage.run_folder import read_rows
from reproduce.plan import Entry


class Result(msgspec.Struct):
    """The keys of a run's `result.json` that the tables use."""

    exact_match: float
    f1: float
    epochs: float
    train_seconds: float
    hardware: str
    format_version: Literal[1, 2] = 1


class Details(msgspec.Struct):
    """`details.json`: what `result.json` does not say."""

    vectors: str
    seeds: list[int]
    search: str
    f1_by_question_type: dict[str, float]
    f1_by_answer_length: dict[str, float]
    format_version: Literal[1] = 1


@dataclass
class Record:
    folder: Path
    result: Result
    details: Details

    def curve(self) -> tuple[list[float], list[float]]:
        """Minutes of training, and the dev F1 then."""
        rows = read_rows(self.folder / "curve.csv")
        return [float(r["train_seconds"]) / 60 for r in rows], [float(r["dev/f1"]) for r in rows]

    def f1_after(self, epochs: float) -> float | None:
        """None if the run was not scored then."""
        rows = read_rows(self.folder / "curve.csv")
        return {float(row["epoch"]): float(row["dev/f1"]) for row in rows}.get(epochs)


@dataclass
class Records:
    root: Path

    def get(self, entry: Entry) -> Record | None:
        """None if it has not been run."""
        folder = self.root / entry.path
        if not (folder / "result.json").exists():
            return None
        try:
            result = msgspec.json.decode((path := folder / "result.json").read_bytes(), type=Result)
            details = msgspec.json.decode(
                (path := folder / "details.json").read_bytes(), type=Details
            )
        except msgspec.DecodeError as error:
            raise QAError(f"{path}: damaged: {error}") from error
        return Record(folder, result, details)
