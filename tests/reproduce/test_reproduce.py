"""`make reproduce`: the plan, the records and the pages built from them."""

import csv
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from qa_lightning.reporting.published import published_rows
from reproduce import __main__ as program
from reproduce import plan, tables
from reproduce.claims import CLAIMS
from reproduce.pages import PAGES, PLOT, write_pages
from reproduce.records import Records
from tests.support import ROOT, configure, options, printed_json, read_json, refusal, write_json


def reproduce(*arguments):
    with patch("sys.argv", ["reproduce", *map(str, arguments)]):
        program.main()


@pytest.fixture
def project(monkeypatch):
    """A copy of the pages, with no results."""
    Path("docs").mkdir()
    for page in PAGES:
        shutil.copy(ROOT / page, page)
    monkeypatch.setattr(program, "PROJECT", Path.cwd())
    return Path.cwd()


def put(entry, f1, epochs=10, hardware="x", **details):
    folder = Path("results", entry.path)
    folder.mkdir(parents=True, exist_ok=True)
    result = {"exact_match": 1, "f1": f1, "epochs": epochs, "train_seconds": 60}
    write_json(folder / "result.json", result | {"hardware": hardware})
    blank = {"f1_by_question_type": {}, "f1_by_answer_length": {}}
    settings = {"vectors": "v", "seeds": [0], "search": "global"}
    write_json(folder / "details.json", settings | blank | details)


def verdict(start):
    (claim,) = [claim for claim in CLAIMS if claim.text.startswith(start)]
    return claim.row(Records(Path("results")))[2::2]


def test_the_pages_are_what_the_committed_results_give(project):
    write_pages(project, Records(ROOT / "results"))
    for page in PAGES:
        assert Path(page).read_text("utf-8") == (ROOT / page).read_text("utf-8"), "make reproduce"
    assert "experiment=fast" in Path(PLOT).read_text("utf-8")


@pytest.mark.parametrize("preset", ["fast", "best"])
def test_a_preset_opens_with_its_measured_score(preset):
    result = read_json(ROOT / "results" / preset / "result.json")
    figures = f"{result['exact_match']:.1f} EM and {result['f1']:.1f} F1"
    header = (ROOT / "conf" / "experiment" / f"{preset}.yaml").read_text()
    assert f"{figures} in {result['train_seconds'] / 60:.0f} minutes" in header


def test_the_plan_has_every_preset_and_every_committed_result():
    entries = [*plan.RUNS, *plan.RESCORED]
    paths = {entry.path for entry in entries}
    assert len(paths) == len(entries)
    assert {Path(name) for name in options("experiment") if name != "demo"} <= paths
    assert {row.preset for row in published_rows()} == {*tables.WANG_AND_JIANG, *tables.HONG_ET_AL}
    committed = (ROOT / "results").rglob("result.json")
    assert {file.parent.relative_to(ROOT / "results") for file in committed} <= paths


def test_a_run_is_its_preset_but_for_vectors_budget_and_changes():
    for run in plan.RUNS:
        if run.changes and run.repeatable:  # each preset by itself is tested with the configs
            assert configure(*run.overrides(full=False)).embedding.name == "glove_6b_50d"
    assert configure(*plan.HIGHER_RATE.overrides(full=True)) == configure(
        "experiment=coatt_ans_ptr", "optimizer.lr=1e-3"
    )
    for full, dropout in ((False, 0), (True, 0.4)):
        assert configure(*plan.MATCH.overrides(full)).embedding.dropout == dropout
    # These two borrow another preset's runs.
    boundary = configure("experiment=match_lstm_boundary")
    assert configure("experiment=match_lstm_ensemble") == boundary
    assert configure("experiment=match_lstm_boundary_greedy", "search=global") == boundary


def test_from_training_to_the_table(project, sample, capsys):
    settings = sample.arguments("trainer.max_steps=3", "trainer.val_check_interval=2")
    reproduce("--only", "match_lstm_boundary", *settings)
    run = Path("runs/reproduce/match_lstm_boundary/main/trial")
    kept = Path("results/match_lstm_boundary")
    result = read_json(run / "result.json")
    assert read_json(kept / "result.json") == result
    curve = list(csv.DictReader((kept / "curve.csv").read_text().splitlines()))
    assert [row["step"] for row in curve] == ["2", "3"]
    greedy = printed_json(capsys, "evaluate", run, "--search", "greedy")["f1"]
    assert read_json("results/match_lstm_boundary_greedy/result.json")["f1"] == pytest.approx(
        greedy
    )
    page = Path("docs/results.md").read_text("utf-8")
    ours = f"{result['exact_match']:.1f} / {result['f1']:.1f}"
    assert f"| 63.0 / 72.7 | {ours} | vectors | " in page and "of 10, short" in page
    assert "| 54.4 / 68.2 | not run |" in page

    # Other settings are refused, and neither the run nor its record is lost.
    line = refusal(capsys, reproduce, "--only", "match_lstm_boundary", *settings, "dropout=0.5")
    assert line.endswith("these runs failed: match_lstm_boundary")
    shutil.rmtree("runs")
    reproduce("--no-training")
    assert Path("docs/results.md").read_text("utf-8") == page


@pytest.mark.parametrize(
    ("f1", "epochs", "expected"),
    [
        (62, 10, ["+2.0", "supported"]),
        (60.5, 10, ["+0.5", "contradicted"]),
        (62, 4, ["+2.0", "too short to tell; so far for"]),
        (50, 4, ["-10.0", "too short to tell; so far against"]),
    ],
)
def test_a_verdict_needs_a_margin_and_enough_training(f1, epochs, expected):
    put(plan.COATT_1E3, 60)
    assert verdict("1e-4") == ["", "not run"]
    put(plan.COATT, f1, epochs)
    assert verdict("1e-4") == expected


def test_hardest_means_below_every_other_group_in_both_models():
    lengths = {"1": 70, "2": 70, "3": 65, "4": 60, "5": 62, "9": 30, "10+": 40}
    for run, how in ((plan.COATT, 60), (plan.MATCH, 45)):
        types = {"why": 50, "how": how, "who": 70, "other": 10}
        put(run, 60, f1_by_question_type=types, f1_by_answer_length=lengths)
    assert verdict("Long") == ["-20.0, -20.0", "supported"]
    assert verdict('"Why"') == ["-10.0, +5.0", "contradicted"]
    put(plan.MATCH, 60)
    assert verdict("Long") == verdict('"Why"') == ["", "the dev set lacks such questions"]


def test_a_change_is_set_against_the_long_run_at_the_same_epoch():
    def figures():
        return tables.tables(Records(Path("results")))["gap"].rows[0][2:]

    put(plan.GAP[0], 45, epochs=2)
    assert figures() == ["2", "45.0", "", ""]
    put(plan.COATT, 60)
    Path("results", plan.COATT.path, "curve.csv").write_text("epoch,dev/f1\n1,30\n2,40\n10,60\n")
    assert figures() == ["2", "45.0", "40.0", "+5.0"]


def test_an_ensemble_is_set_against_its_best_member_under_the_same_search():
    def figures():
        return tables.tables(Records(Path("results")))["ensembles"].rows[0][1:]

    for entry, f1 in ((plan.COATT_1E3, 60), (plan.COATT_1E3_GLOBAL, 64), (plan.MATCH_300D, 62)):
        put(entry, f1)
    assert figures() == ["", "not run", ""]
    put(plan.ENSEMBLES[0], 67)
    assert figures() == ["64.0, 62.0", "67.0", "+3.0"]


def test_a_time_is_in_default_epochs_only_on_the_same_hardware():
    put(plan.DEFAULT, 60, epochs=2)
    put(plan.FAST, 70)
    put(plan.BEST, 75, hardware="y")
    rows = tables.tables(Records(Path("results")))["headline"].rows
    assert [row[-1] for row in rows] == ["", "2.0", "2.0"]


def test_a_run_that_cannot_be_repeated_is_left_out(project, capsys):
    with patch.object(program, "train", return_value=[]) as train:
        reproduce("--only", "match_lstm_boundary/*")
    assert [run.variant for run in train.call_args[0][0]] == ["embedding_dropout", "short"]
    assert "is a record only" in refusal(capsys, reproduce, "--only", "*/300d")


def test_bad_input_gets_one_line(project, capsys):
    assert "--only fats: no such run" in refusal(capsys, reproduce, "--only", "fats")
    assert "--jobs 0" in refusal(capsys, reproduce, "--jobs", 0)
    assert "fast: expected key=value" in refusal(capsys, reproduce, "fast")
    put(plan.FAST, "high")
    assert "result.json: damaged" in refusal(capsys, reproduce, "--no-training")
