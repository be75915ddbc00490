"""The tables of the docs, from `results/` and the presets' published scores."""

from collections.abc import Sequence

from qa_lightning.reporting.published import published_rows
from qa_lightning.reporting.tables import Table
from reproduce import plan
from reproduce.claims import CLAIMS, f1_gain
from reproduce.plan import Entry, Run
from reproduce.records import Record, Records

WANG_AND_JIANG = (
    *("match_lstm_sequence", "match_lstm_boundary_greedy", "match_lstm_boundary"),
    *("match_lstm_boundary_300", "match_lstm_boundary_b", "match_lstm_bi_ans_ptr"),
    "match_lstm_ensemble",
)
HONG_ET_AL = (
    *("coatt_hmn", "coatt_affine", "lstm_lstm", "coatt_lstm", "match_lstm_ans_ptr"),
    *("coatt_lstm_tuned", "coatt_ans_ptr"),
)
NOT_RUN = "not run"


def tables(records: Records) -> dict[str, Table]:
    claims = ["Claim", "Compared", "F1 difference", "Epochs", "Verdict"]
    return {
        "headline": _headline(records),
        "wang_and_jiang": _published(records, WANG_AND_JIANG),
        "hong_et_al": _published(records, HONG_ET_AL),
        "search": _search(records),
        "ensembles": _ensembles(records),
        "gap": _gap(records),
        "claims": Table(claims, [claim.row(records) for claim in CLAIMS]),
        "ablations": _changes(records, plan.ABLATIONS),
        "fast": _changes(records, plan.FAST_ABLATIONS, plan.FAST_HALF),
        "best": _changes(records, plan.BEST_TRIES, plan.BEST),
        "parts": _changes(records, plan.PARTS),
    }


def _headline(records: Records) -> Table:
    # Both train the default's network on the same batches. The quicker is the stricter yardstick.
    plain = [record.result for run in (plan.DEFAULT, plan.COATT) if (record := records.get(run))]
    rows = []
    for label, run in plan.HEADLINE.items():
        if record := records.get(run):
            result = record.result
            epochs = [p.train_seconds / p.epochs for p in plain if p.hardware == result.hardware]
            times = f"{result.train_seconds / min(epochs):.1f}" if epochs else ""
            rows.append([label, *_scores(record), _epochs(record), _time(record), times])
    return Table(["Model", "EM", "F1", "Epochs", "Training", "In default epochs"], rows)


def _published(records: Records, presets: Sequence[str]) -> Table:
    papers, rows = {row.preset: row for row in published_rows()}, []
    for paper in map(papers.__getitem__, presets):
        ours = [NOT_RUN, "", "", "", "", ""]
        if record := records.get(Entry(paper.preset)):
            epochs, budget = _epochs(record), paper.settings["trainer.max_epochs"]
            ours = [
                " / ".join(_scores(record)),
                record.details.vectors,
                f"{epochs} of {budget}, short" if record.result.epochs < budget else epochs,
                ", ".join(map(str, record.details.seeds)),
                _time(record),
                record.result.hardware,
            ]
        theirs = f"{paper.exact_match} / {paper.f1}" if paper.f1 else "not trained"
        rows.append([paper.row, paper.preset, theirs, *ours])
    ours = ["Ours", "Vectors", "Epochs", "Seeds", "Training", "Hardware"]
    return Table(["Row", "Preset", "Published", *ours], rows)


def _search(records: Records) -> Table:
    def scores(entry: Entry) -> str:
        record = records.get(entry)
        return " / ".join(_scores(record)) if record else NOT_RUN

    rows = [
        ["coatt_ans_ptr", scores(plan.COATT), scores(plan.COATT_GLOBAL)],
        ["match_lstm_boundary", scores(plan.MATCH_GREEDY), scores(plan.MATCH)],
    ]
    return Table(["Checkpoint", "Greedy", "Global"], rows)


def _ensembles(records: Records) -> Table:
    """Each against its members alone, all under the global search."""
    searched = {entry.members: entry for entry in plan.RESCORED if entry.search == "global"}
    rows = []
    for ensemble in plan.ENSEMBLES:
        alone = [searched.get((run,), run) for run in ensemble.members]
        members = [member for entry in alone if (member := records.get(entry))]
        figures = ["", NOT_RUN, ""]
        if (record := records.get(ensemble)) and len(members) == len(alone):
            figures = [
                ", ".join(f"{member.result.f1:.1f}" for member in members),
                f"{record.result.f1:.1f}",
                f"{min(f1_gain(record, member) for member in members):+.1f}",
            ]
        rows.append([", ".join(run.path.as_posix() for run in ensemble.members), *figures])
    return Table(["Members", "F1 alone", "F1 together", "Against the best member"], rows)


def _gap(records: Records) -> Table:
    """Each change against its preset's long run, when that had had as many epochs."""
    rows = []
    for run in plan.GAP:
        figures = [NOT_RUN, "", "", ""]
        if record := records.get(run):
            f1, preset = record.result.f1, records.get(Entry(run.preset))
            plain = preset.f1_after(record.result.epochs) if preset else None
            against = ["", ""] if plain is None else [f"{plain:.1f}", f"{f1 - plain:+.1f}"]
            figures = [_epochs(record), f"{f1:.1f}", *against]
        rows.append([run.preset, " ".join(run.changes), *figures])
    return Table(["Preset", "Change", "Epochs", "F1", "F1 without it", "Difference"], rows)


def _changes(records: Records, runs: Sequence[Run], base: Run | None = None) -> Table:
    """With a `base`, each run's F1 is set against it."""
    baseline, rows = records.get(base) if base else None, []
    for run in runs:
        figures = [NOT_RUN, "", "", ""]
        if record := records.get(run):
            figures = [*_scores(record), _epochs(record), _time(record)]
        gain = f"{f1_gain(record, baseline):+.1f}" if record and baseline and run != base else ""
        change = " ".join(run.changes) or "none"
        rows.append([change, *figures, gain] if base else [run.preset, change, *figures])
    columns = ["Change", "EM", "F1", "Epochs", "Training"]
    return Table([*columns, "F1 difference"] if base else ["Preset", *columns], rows)


def _scores(record: Record) -> list[str]:
    return [f"{record.result.exact_match:.1f}", f"{record.result.f1:.1f}"]


def _epochs(record: Record) -> str:
    return f"{round(record.result.epochs, 2):g}"


def _time(record: Record) -> str:
    minutes = record.result.train_seconds / 60
    return f"{minutes:.1f} min" if minutes < 20 else f"{minutes:.0f} min"
