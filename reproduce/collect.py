"""From finished run folders to `results/`. A record without a finished folder is left as it is."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from qa_lightning.data.corpus import Corpus
from qa_lightning.inference.engine import Engine
from qa_lightning.reporting.analysis import Analysis
from qa_lightning.reporting.systems import dev_file, scored_questions
from qa_lightning.storage.atomic import write_json, write_text
from qa_lightning.storage.run_folder import RunFolder
from reproduce.plan import Rescored, Run
from reproduce.records import Details, Records, Result
from reproduce.training import folder_of

CURVE = (
    *("step", "epoch", "train_seconds", "train/loss", "train_sample/f1"),
    *("dev/loss", "dev/exact_match", "dev/f1"),
)


def collect_run(run: Run, root: Path, records: Records) -> None:
    folder, target = folder_of(run, root), records.root / run.path
    if not folder.finished:
        return
    if (known := records.get(run)) and known.result == msgspec.convert(folder.result(), Result):
        return  # scoring each question again would take seconds
    details = _details(Analysis(*scored_questions(folder)), [folder], folder.config().search.name)
    rows = folder.logged()
    curve = io.StringIO()
    writer = csv.DictWriter(curve, CURVE, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(row for row in rows if row.get("dev/f1"))
    target.mkdir(parents=True, exist_ok=True)
    write_text(target / "curve.csv", curve.getvalue())
    _write(target, folder.result(), details)


def collect_rescored(entry: Rescored, root: Path, records: Records) -> None:
    folders, target = [folder_of(run, root) for run in entry.members], records.root / entry.path
    if not all(folder.finished for folder in folders):
        return
    results = [folder.result() for folder in folders]
    seconds = round(sum(result["train_seconds"] for result in results), 2)
    if (known := records.get(entry)) and known.result.train_seconds == seconds:
        return  # no member has been trained since
    print(f"== {entry.path}", flush=True)
    corpus = Corpus.read(dev_file(folders[0].config(), folders[0].path))
    engine = Engine([folder.path for folder in folders], entry.search)
    analysis = Analysis(corpus.examples, engine.predictions(corpus))
    epochs = min(result["epochs"] for result in results)
    hardware = "; ".join(dict.fromkeys(result["hardware"] for result in results))
    result = Result(analysis.exact_match, analysis.f1, epochs, seconds, hardware)
    target.mkdir(parents=True, exist_ok=True)
    _write(target, msgspec.to_builtins(result), _details(analysis, folders, entry.search))


def _details(analysis: Analysis, folders: Sequence[RunFolder], search: str) -> Details:
    configs = [folder.config() for folder in folders]
    vectors = (
        Path(c.embedding.path).stem if c.embedding.path else c.embedding.name for c in configs
    )
    return Details(
        "; ".join(dict.fromkeys(vectors)),
        [config.seed for config in configs],
        search,
        {group.name: round(group.f1, 2) for group in analysis.by_question_type()},
        {group.name: round(group.f1, 2) for group in analysis.by_answer_length()},
    )


def _write(target: Path, result: dict[str, Any], details: Details) -> None:
    write_json(target / "details.json", msgspec.to_builtins(details))
    write_json(target / "result.json", result)  # last, as it marks the record complete
