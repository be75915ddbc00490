"""From finished run folders to `results/`. Any other record is left as it is."""

import csv
import io
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import torch
import yaml

from qa_lightning.atomic import write_json, write_text
from qa_lightning.config import Config
from qa_lightning.data.configured_files import split_files
from qa_lightning.data.corpus import Corpus
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.evaluation import evaluate
from qa_lightning.machine import hardware
from qa_lightning.onnx.export import export
from qa_lightning.scoring.abstaining import Rule
from qa_lightning.storage import checkpoint
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.provenance import provenance
from reproduce import abstaining, builtin, documents, folders, readers
from reproduce.budgets import most_epochs, why_no_record
from reproduce.check import analysed, breakdowns
from reproduce.plan import (
    BUILTIN,
    DISTILBERT_INT8,
    ITS_NAME,
    RANKED,
    Entry,
    Rescored,
    Run,
    preset_config,
)
from reproduce.records import Details, Records, Result, write_answers
from reproduce.training import folder_of

CURVE = (
    *("step", "epoch", "train_seconds", "train/loss", "train_sample/f1"),
    *("dev/loss", "dev/exact_match", "dev/f1"),
)


def is_recorded(run: Run, folder: RunFolder, records: Records) -> bool:
    if not (folder.finished and (known := records.get(run))):
        return False
    same_rule = known.config().get("abstain_above") == preset_config(run).abstain_above
    return same_rule and known.result.train_seconds == folder.result()["train_seconds"]


def collect_run(run: Run, root: Path, records: Records) -> None:
    folder, target = folder_of(run, root), records.root / run.path
    if not folder.finished or is_recorded(run, folder, records):
        return
    if cause := why_no_record(run, folder):
        print(f"{run.path} is not recorded: {cause}")
        return
    if known := records.get(run):
        epochs = folder.result()["epochs"]
        if run.epoch_by_epoch and epochs < most_epochs(run) and epochs <= known.result.epochs:
            return  # it is being trained again, and has not yet gone further
        if known.result.epochs in run.kept_at and known.result.epochs < epochs:
            kept = records.root / run.at(known.result.epochs).path
            shutil.copytree(
                target, kept, ignore=shutil.ignore_patterns("epoch_*"), dirs_exist_ok=True
            )
    keep = _score_anew if folder.config().data.holdout else _keep_its_answers
    result = keep(run, folder, target)
    if run in RANKED:
        write_json(target / readers.FILE, readers.measure(folder.path))
    write_json(target / "result.json", result)  # last, as it marks the record complete
    print(f"Recorded {run.path}")


def _keep_its_answers(run: Run, folder: RunFolder, target: Path) -> dict[str, Any]:
    """Of a run that the dev set selected. Returns the record's result."""
    saved, config = checkpoint.SavedModel.load(folder.best), folder.config()
    header, vocabulary = saved.header, saved.vocabulary
    (dev,) = split_files(config, "dev")
    corpus = Corpus.read(dev, None, vocabulary.tokenizer, vocabulary.subwords)
    spans = header["evaluation"]["spans"].tolist()
    offsets = [corpus.characters(i, *span) for i, span in enumerate(spans)]
    curve = io.StringIO()
    writer = csv.DictWriter(curve, CURVE, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows(row for row in folder.logged() if row.get("dev/f1"))
    _write(target, [config], config.search.name, corpus, offsets)
    write_text(target / "curve.csv", curve.getvalue())
    return folder.result()


def _score_anew(run: Run, folder: RunFolder, target: Path) -> dict[str, Any]:
    """Scores a run whose checkpoint a holdout selected, and the built-in reader as it ships."""
    config = folder.config()
    config.abstain_above = preset_config(run).abstain_above
    model = builtin.ship(folder.path, config.abstain_above) if run == BUILTIN else folder.path
    engine = Engine([model])
    engine.rule = Rule.of([config])  # the preset's, which is chosen after training
    exact_match, f1 = _answer_and_write(target, [config], engine)
    (target / "curve.csv").unlink(missing_ok=True)  # an earlier record's
    if engine.abstains:
        write_json(target / abstaining.FILE, abstaining.measure(engine))
        write_json(target / documents.FILE, documents.measure(engine) | folders.measure(engine))
    of_training = {key: value for key, value in folder.result().items() if key != "scores"}
    return of_training | {"exact_match": exact_match, "f1": f1}


def collect_rescored(entry: Rescored, root: Path, records: Records) -> None:
    members, target = [folder_of(run, root) for run in entry.members], records.root / entry.path
    if not all(map(is_recorded, entry.members, members, [records] * len(members))):
        return
    results = [folder.result() for folder in members]
    epochs, *others = {result["epochs"] for result in results}
    if others:
        return  # an ensemble's members have equal budgets
    seconds = round(sum(result["train_seconds"] for result in results), 2)
    if (known := records.get(entry)) and known.result.train_seconds == seconds:
        return  # no member has been trained since
    device = "cuda" if torch.cuda.is_available() else "cpu"
    engine = Engine([folder.path for folder in members], search=entry.search, device=device)
    scores = _answer_and_write(target, [folder.config() for folder in members], engine)
    hardware = "; ".join(dict.fromkeys(result["hardware"] for result in results))
    write_json(
        target / "result.json", msgspec.to_builtins(Result(*scores, epochs, seconds, hardware))
    )
    print(f"Recorded {entry.path}")


def collect_hub_reader(entry: Entry, records: Records) -> None:
    """Its answers to the dev set, as it comes from the hub or after `qa export --int8`."""
    origin = provenance()
    if not (commit := origin["git_commit"]) or commit.endswith("-dirty"):
        return print(f"{entry.path} is not recorded: it needs a clean commit")
    engine = _in_int8(ITS_NAME) if entry == DISTILBERT_INT8 else Engine([ITS_NAME])
    target = records.root / entry.path
    scores = _answer_and_write(target, [engine.members[0].saved.config], engine)
    result = Result(*scores, 0, 0, hardware(torch.device("cpu")))
    write_json(target / "result.json", msgspec.to_builtins(result) | origin)
    print(f"Recorded {entry.path}")


def _in_int8(run: str) -> Engine:
    with tempfile.TemporaryDirectory() as folder:
        export(SavedModel.load(run), None, path := Path(folder, "model.onnx"), 0, int8=True)
        return Engine([path])


def _answer_and_write(
    target: Path, configs: Sequence[Config], engine: Engine
) -> tuple[float, float]:
    found = evaluate(engine)
    offsets = [(answer.start, answer.end) for answer in found.answers.values()]
    return _write(target, configs, engine.search.name, found.corpus, offsets)


def _write(
    target: Path,
    configs: Sequence[Config],
    search: str,
    corpus: Corpus,
    offsets: Sequence[tuple[int, int]],
) -> tuple[float, float]:
    """All but the result and the curve. Returns the exact match and the F1."""
    analysis = analysed(corpus.examples, offsets, configs[0].no_answer)
    vectors = (
        Path(e.path).stem if e.path else Path(e.options.get("model", e.name)).name
        for e in (config.embedding for config in configs)
    )
    vectors = ("subwords" if name == BUILTIN.preset else name for name in vectors)
    by_type, by_length = breakdowns(analysis)
    names, seeds = "; ".join(dict.fromkeys(vectors)), [config.seed for config in configs]
    # The first member's config, without this machine's folders.
    config: dict[str, Any] = configs[0].plain() | {"run_dir": None}
    config["search"]["name"], config["logger"]["group"] = search, None
    config["embedding"]["path"] = (path := config["embedding"]["path"]) and Path(path).name
    target.mkdir(parents=True, exist_ok=True)
    (target / "result.json").unlink(missing_ok=True)
    write_text(target / "config.yaml", yaml.safe_dump(config, sort_keys=False))
    write_answers(target, offsets)
    details = Details(names, seeds, search, by_type, by_length, format_version=2)
    write_json(target / "details.json", msgspec.to_builtins(details))
    return analysis.exact_match, analysis.f1
