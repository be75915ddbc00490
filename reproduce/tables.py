"""The tables of the docs, from `results/` and the published scores."""

import json
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from qa_lightning.config import flatten
from qa_lightning.data import public_sets
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import Example
from qa_lightning.reporting.settings import as_typed
from qa_lightning.reporting.tables import Table
from qa_lightning.scoring.comparison import compare
from reproduce import abstaining, claims, documents, folders, plan, readers, sweeps
from reproduce.budgets import why_unfinished
from reproduce.check import analysed
from reproduce.plan import Entry, Run
from reproduce.records import Record, Records

NOT_RUN, GAIN = "not run", "F1 − the first row's [95%]"
HEADLINE = {
    "encoder=coattention decoder=ans_ptr": plan.DEFAULT,
    "experiment=match_lstm_boundary": plan.MATCH,
    "experiment=sprint": plan.SPRINT,
    "experiment=fast": plan.FAST,
    "experiment=best": plan.BEST,
    "experiment=documents": plan.DOCUMENTS,
    "experiment=builtin": plan.BUILTIN,
    "experiment=minilm": plan.MINILM,
}


def tables(records: Records) -> dict[str, Table | None]:
    """A table that needs the dev set is None where that is not available."""
    dev = public_sets.find("dev-v1.1.json")
    examples = Corpus.read(dev).examples if dev else []
    return {
        "headline": _headline(records),
        "wang_and_jiang": _published(records, "Wang and Jiang"),
        "hong_et_al": _with_ranks(_published(records, "Hong, Hou and Zhao"), records),
        "later_readers": _published(records, "The readers that came next"),
        "readers": readers.table(records),
        "readers_in_brief": readers.in_brief(records),
        **{
            name: sweeps.table(sweep, records, examples) if examples else None
            for name, sweep in plan.SWEEPS.items()
        },
        "transformers": _transformers(records),
        "parts": _parts(records, examples),
        "documents": _documents(records),
        "distillation": _distillation(records, examples),
        "claims": _claims(records, examples) if examples else None,
    }


def _headline(records: Records) -> Table:
    rows = [
        [
            label,
            _scores(record) + _over_seeds(records, run, record),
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


def _with_ranks(table: Table, records: Records) -> Table:
    """Each model's place among Hong et al.'s. Ours is given once all have had their budgets."""
    published = {run.preset: plan.PUBLISHED[run.preset].f1 or 0 for run in plan.HONG}
    ranks = {preset: str(rank) for preset, rank in _ranks(published).items()}
    if not any(why_unfinished(run, records) for run in plan.HONG):
        ours = {run.preset: r.result.f1 for run in plan.HONG if (r := records.get(run))}
        ranks = {preset: f"{ranks[preset]} / {rank}" for preset, rank in _ranks(ours).items()}
        heading = "Their rank / ours"
    else:
        heading = "Their rank"
    rows = [[*row[:4], ranks.get(row[1], ""), *row[4:]] for row in table.rows]
    return Table([*table.columns[:4], heading, *table.columns[4:]], rows)


def _ranks(scores: dict[str, float]) -> dict[str, int]:
    return {name: 1 + sum(other > f1 for other in scores.values()) for name, f1 in scores.items()}


def _departures(record: Record) -> list[str]:
    """The switches by which the run departs from its paper."""
    settings = flatten(record.config())
    switches = ("start_only_epochs", "decoder.mean_loss", "encoder.output_norm")
    return [f"{key}={as_typed(settings[key])}" for key in switches if settings.get(key)]


def _claims(records: Records, examples: Sequence[Example]) -> Table:
    evidence = claims.Evidence(records, examples)
    return Table(claims.COLUMNS, [claim.row(evidence) for claim in claims.CLAIMS])


def _over_seeds(records: Records, entry: Entry, record: Record) -> str:
    if not isinstance(entry, Run):
        return ""
    others = [records.at(run, record.result.epochs) for run in plan.other_seeds(entry)]
    scores = [each.result.f1 for each in (record, *others) if each]
    if len(scores) < 3:
        return ""
    return f" (F1 {statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f} over 3 seeds)"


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


def _parts(records: Records, examples: Sequence[Example]) -> Table | None:
    """Each against the first, which is the usual reader."""
    found = {parts: record for parts, run in plan.PARTS.items() if (record := records.get(run))}
    if len(found) < len(plan.PARTS):
        return Table(["The parts on MiniLM"], [[NOT_RUN]])
    if not (gains := _gains(found.values(), examples)):
        return None
    rows = [
        [*parts, _scores(r), gain] for (parts, r), gain in zip(found.items(), gains, strict=True)
    ]
    return Table(["Encoder", "Decoder", "EM / F1", GAIN], rows)


def _documents(records: Records) -> Table:
    columns = {}
    for run in (plan.BUILTIN, plan.DOCUMENTS):
        files = [records.root / run.path / each.FILE for each in (abstaining, documents)]
        if all(file.exists() for file in files):
            first, second = (json.loads(file.read_bytes()) for file in files)
            columns[run.preset] = (
                documents.rows(second) | abstaining.rows(first) | folders.rows(second)
            )
    names = dict.fromkeys(name for column in columns.values() for name in column)
    rows = [[name, *(column.get(name, "") for column in columns.values())] for name in names]
    return Table(["Measurement", *columns], rows or [[NOT_RUN]])


def _distillation(records: Records, examples: Sequence[Example]) -> Table | None:
    without, taught = records.get(plan.UNTAUGHT), records.get(plan.TAUGHT)
    if not (without and taught):
        return Table(["With and without the teacher"], [[NOT_RUN]])
    if not (gains := _gains([without, taught], examples)):
        return None
    rows = [["Gold answers", _scores(without), ""], ["With the teacher", _scores(taught), gains[1]]]
    return Table(["Trained on", "EM / F1", GAIN], rows)


def _gains(found: Iterable[Record], examples: Sequence[Example]) -> list[str] | None:
    """Each record's gain in F1 over the first, with its interval."""
    if not examples:
        return None
    first, *others = (analysed(examples, r.answers(), False).scores[:, 1] for r in found)
    return ["", *(str(compare(each[None], first[None])) for each in others)]


def _scores(record: Record) -> str:
    return f"{record.result.exact_match:.1f} / {record.result.f1:.1f}"


def _machine(record: Record) -> str:
    precision = record.config().get("trainer", {}).get("precision")
    return record.result.hardware + (", bf16" if precision == "bf16-mixed" else "")


def _time(record: Record) -> str:
    return f"{record.result.train_seconds / 60:.0f} min"
