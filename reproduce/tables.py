"""The tables of the docs, from `results/` and the published scores."""

import json
import statistics
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from qa_lightning.config import flatten
from qa_lightning.data import public_sets
from qa_lightning.data.corpus import Corpus
from qa_lightning.reporting.settings import as_typed
from qa_lightning.reporting.tables import Table
from qa_lightning.scoring.comparison import compare
from reproduce import abstaining, claims, documents, plan, readers
from reproduce.budgets import why_unfinished
from reproduce.check import analysed
from reproduce.plan import Entry
from reproduce.records import Record, Records

NOT_RUN, GAIN = "not run", "F1 − the first row's [95%]"
HEADLINE = {
    "encoder=coattention decoder=ans_ptr": plan.DEFAULT,
    "experiment=match_lstm_boundary": plan.MATCH,
    "experiment=fast": plan.FAST,
    "experiment=best": plan.BEST,
    "experiment=documents": plan.DOCUMENTS,
    "experiment=builtin": plan.BUILTIN,
    "experiment=minilm": plan.MINILM,
}


def tables(records: Records) -> dict[str, Table | None]:
    """A table that needs the dev set is None where that is not available."""
    return {
        "headline": _headline(records),
        "wang_and_jiang": _published(records, "Wang and Jiang"),
        "hong_et_al": _published(records, "Hong, Hou and Zhao"),
        "later_readers": _published(records, "The readers that came next"),
        "readers": readers.table(records),
        "readers_rates": readers.rates_table(records),
        "ablations": _ablations(records),
        "transformers": _transformers(records),
        "parts": _parts(records),
        "documents": _measured(records, plan.DOCUMENTS, documents),
        "documents_abstaining": _measured(records, plan.DOCUMENTS, abstaining),
        "builtin": _measured(records, plan.BUILTIN, abstaining),
        "builtin_documents": _measured(records, plan.BUILTIN, documents),
        "distillation": _distillation(records),
        "claims": _claims(records),
    }


def _headline(records: Records) -> Table:
    rows = [
        [
            label,
            _scores(record),
            record.details.vectors,
            f"{record.result.epochs:.2g}",
            _time(record),
            _machine(record),
        ]
        for label, run in HEADLINE.items()
        if (record := records.get(run))
    ]
    return Table(["python train.py", "EM / F1", "Vectors", "Epochs", "Training", "On"], rows)


def _published(records: Records, paper: str) -> Table:
    rows = []
    entries = {entry.path: entry for entry in (*plan.RUNS, *plan.RESCORED)}
    for row in (row for row in plan.PUBLISHED.values() if row.paper == paper):
        theirs = f"{row.exact_match} / {row.f1}" if row.f1 else "not trained"
        entry, ours = entries.get(Path(row.preset), Entry(row.preset)), [NOT_RUN, "", "", ""]
        if record := records.get(entry):
            scores = _scores(record) + _over_seeds(records, entry, record)
            remarks = filter(None, [*_departures(record), why_unfinished(entry, records)])
            ours = [scores, f"{record.result.epochs:g}", record.details.vectors, "; ".join(remarks)]
        rows.append([row.row, row.preset, theirs, *ours])
    return Table(["Row", "Preset", "Published", "Ours", "Epochs", "Vectors", "Remarks"], rows)


def _departures(record: Record) -> list[str]:
    """The switches by which the run departs from its paper."""
    settings = flatten(record.config())
    switches = ("start_only_epochs", "decoder.mean_loss")
    return [f"{key}={as_typed(settings[key])}" for key in switches if settings.get(key)]


def _claims(records: Records) -> Table | None:
    if not (dev := public_sets.find("dev-v1.1.json")):
        return None
    evidence = claims.Evidence(records, Corpus.read(dev).examples)
    return Table(claims.COLUMNS, [claim.row(evidence) for claim in claims.CLAIMS])


def _over_seeds(records: Records, entry: Entry, record: Record) -> str:
    seeds = [record, *filter(None, map(records.get, plan.other_seeds(entry.preset)))]
    scores = [each.result.f1 for each in seeds if each.result.epochs == record.result.epochs]
    if len(scores) < 3 or entry.variant or len(record.details.seeds) > 1:
        return ""
    return f" (F1 {statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f} over 3 seeds)"


def _ablations(records: Records) -> Table:
    rows = []
    for ablation in plan.ABLATIONS:
        for value, run in ablation.runs.items():
            record = records.get(run)
            f1 = [_f1(record, epochs + 1) for epochs in range(plan.COMPARED_AT)]
            vectors = record.details.vectors if record else NOT_RUN
            rows.append([f"{ablation.key}={value}", run.preset, vectors, *f1])
    epochs = (f"Epoch {n + 1}" for n in range(plan.COMPARED_AT))
    return Table(["Setting", "Preset", "Vectors", *epochs], rows)


def _transformers(records: Records) -> Table:
    entries = {
        plan.ITS_NAME: plan.DISTILBERT,
        "The same, after qa export --int8": plan.DISTILBERT_INT8,
        "experiment=minilm": plan.MINILM,
    }
    rows = [
        [name, _scores(record) if (record := records.get(entry)) else NOT_RUN]
        for name, entry in entries.items()
    ]
    return Table(["Reader", "EM / F1"], rows)


def _parts(records: Records) -> Table | None:
    """Each against the first, which is the usual reader."""
    found = {parts: record for parts, run in plan.PARTS.items() if (record := records.get(run))}
    if len(found) < len(plan.PARTS):
        return Table(["The parts on MiniLM"], [[NOT_RUN]])
    if not (gains := _gains(found.values())):
        return None
    rows = [
        [*parts, _scores(r), gain] for (parts, r), gain in zip(found.items(), gains, strict=True)
    ]
    return Table(["Encoder", "Decoder", "EM / F1", GAIN], rows)


def _measured(records: Records, run: Entry, measurement: ModuleType) -> Table:
    """`measurement` names its `FILE` in the record, and makes a `table` of it."""
    file = records.root / run.path / measurement.FILE
    if not file.exists():
        return Table([f"experiment={run.preset}"], [[NOT_RUN]])
    return measurement.table(json.loads(file.read_bytes()))


def _distillation(records: Records) -> Table | None:
    without, taught = records.get(plan.UNTAUGHT), records.get(plan.TAUGHT)
    if not (without and taught):
        return Table(["With and without the teacher"], [[NOT_RUN]])
    if not (gains := _gains([without, taught])):
        return None
    rows = [["Gold answers", _scores(without), ""], ["With the teacher", _scores(taught), gains[1]]]
    return Table(["Trained on", "EM / F1", GAIN], rows)


def _gains(found: Iterable[Record]) -> list[str] | None:
    """Each record's gain in F1 over the first, with its interval."""
    if not (dev := public_sets.find("dev-v1.1.json")):
        return None
    examples = Corpus.read(dev).examples
    first, *others = (analysed(examples, r.answers(), False).scores[:, 1] for r in found)
    return ["", *(str(compare(each[None], first[None])) for each in others)]


def _f1(record: Record | None, epochs: float) -> str:
    f1 = record.f1_within(epochs) if record else None
    return "" if f1 is None else f"{f1:.1f}"


def _scores(record: Record) -> str:
    return f"{record.result.exact_match:.1f} / {record.result.f1:.1f}"


def _machine(record: Record) -> str:
    precision = record.config().get("trainer", {}).get("precision")
    return record.result.hardware + (", bf16" if precision == "bf16-mixed" else "")


def _time(record: Record) -> str:
    return f"{record.result.train_seconds / 60:.0f} min"
