"""Which runs are one row, and what the table says of its winner."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from qa_lightning.data import demo
from qa_lightning.reporting.ablation import Ablation, ScoredSet, Trial
from qa_lightning.reporting.ablation_tables import AblationTables
from tests.reporting.sheets import read_csv
from tests.support import configure, qa, qa_train, read_json, train, write_json

QUESTIONS = 2000
ANSWERABLE = np.ones(QUESTIONS, bool)


def trial(f1, *overrides, **result):
    scores = np.broadcast_to(np.reshape(f1, (-1, 1)), (QUESTIONS, 2))
    config = configure(*overrides)
    return Trial(Path(*overrides), config, {"epochs": 1} | result, scores={"dev.json": scores})


def tables(*trials, has_answer=ANSWERABLE):
    return AblationTables(Ablation(trials, {"dev.json": ScoredSet("", "", has_answer)}))


def rows(*trials):
    return [(row.label, len(row.trials)) for row in tables(*trials).rows]


def test_where_a_file_lies_is_no_setting_and_its_content_is():
    def on(file, content, *overrides):
        checksums = {"data.train": [content * 64]}
        return trial(50, f"data.train={file}", *overrides, checksums=checksums, fingerprint=content)

    first = on("a.json", "1")
    assert [seeds for _, seeds in rows(first, on("moved.json", "1", "seed=1"))] == [2]
    assert rows(first, on("b.json", "2")) == [("data.train=a.json", 1), ("data.train=b.json", 1)]
    edited = tables(first, on("a.json", "2", "dropout=0"))
    assert edited.rows[1].label == "checksum.data.train=22222222, dropout=0.0"
    assert "data differ: data.train" in edited.ablation.notes[0]


@pytest.mark.parametrize(
    "better, worse, verdict",
    [
        ([70, 71, 72], [60, 61, 62], "over every other row is beyond chance"),
        ([70, 80], [35, 45], "over dropout=0.3 is within chance. About 3 seeds"),
        ([50.02, 50.03], [50, 50.01], "within chance. To tell may take more questions"),
        ([70], [60], "a lucky seed could"),
    ],
)
def test_a_sentence_says_whether_the_winner_is_beyond_chance(better, worse, verdict):
    sides = {"dropout=0.1": better, "dropout=0.3": worse}
    found = tables(*(trial(x, key, f"seed={n}") for key in sides for n, x in enumerate(sides[key])))
    (said,) = found.verdicts()
    assert said.startswith("dropout=0.1 has the highest F1 on dev.json") and verdict in said
    assert ("seeds to tell" in found.full().columns) == ("About" in verdict)


def test_a_model_that_always_abstains_is_seen_to():
    has_answer = np.arange(QUESTIONS) < QUESTIONS / 2
    silent, eager = trial(100.0 * ~has_answer, "no_answer=true"), trial(78.0 * has_answer)
    found = tables(silent, eager, has_answer=has_answer)
    shown = [dict(zip(found.full().columns, row, strict=True)) for row in found.full().rows]
    assert [[row[x] for x in ("F1", "has-answer F1", "no-answer accuracy")] for row in shown] == [
        *(["50.00", "0.00", "100.00"], ["39.00", "78.00", "0.00"])
    ]
    assert "that have an answer, no_answer=false has the highest" in found.verdicts()[0]
    assert "has-answer" in found.latex()


def test_the_card_that_a_trial_ran_on_is_no_setting():
    grid = [(rate, seed) for rate in (0.1, 0.3) for seed in (0, 1)]
    trials = [trial(50, f"dropout={r}", f"seed={n}", f"trainer.devices=[{n}]") for r, n in grid]
    assert rows(*trials) == [("dropout=0.1", 2), ("dropout=0.3", 2)]
    one, two = trial(50, "seed=2", "dropout=0.1"), trial(50, "dropout=0.1", "trainer.devices=[0,1]")
    assert [seeds for _, seeds in rows(*trials[:2], one, two)] == [3, 1]


def as_an_earlier_release_left_it(run):
    result = read_json(run / "result.json")
    del result["checksums"], result["fingerprint"]
    write_json(run / "result.json", result)
    (run / "question_scores.json").unlink()


def test_seeds_that_were_trained_on_an_edited_file_are_not_one_row(sample, capsys):
    for seed, size in enumerate((4, 4, 5)):
        file = write_json("train.json", demo.sample("train", size))
        train(sample, f"runs/{seed}", f"data.train={file}", f"seed={seed}", "trainer.max_steps=1")
    for column in ("checksum.data.train", "checksum.inputs"):
        qa("report", "runs")
        assert "The data differ" in capsys.readouterr().out
        found = {row[column]: row["seeds"] for row in read_csv("runs/report.table.csv")}
        assert sorted(found.values()) == ["1", "2"]
        if column != "checksum.inputs":
            as_an_earlier_release_left_it(Path("runs/0"))


def test_seeds_that_were_fine_tuned_from_a_changed_model_are_not_one_row(sample, run):
    base = Path("base.ckpt")
    shutil.copy(run / "checkpoints/best.ckpt", base)
    began = hashlib.sha256(base.read_bytes()).hexdigest()
    given = [x for x in sample.arguments(f"init_from={base}") if "hidden_size" not in x]
    qa_train(*given, "run_dir=runs/0", "trainer.max_steps=1")
    shutil.copy(run / "checkpoints/last.ckpt", base)
    qa_train("resume=runs/0", "trainer.max_steps=2")
    qa_train(*given, "run_dir=runs/1", "seed=1", "trainer.max_steps=2")
    checksums = read_json("runs/0/result.json")["checksums"]
    assert checksums["init_from"] == [began]
    assert checksums["data.train"] == [hashlib.sha256(sample.train.read_bytes()).hexdigest()]
    qa("report", "runs")
    assert len({row["checksum.init_from"] for row in read_csv("runs/report.table.csv")}) == 2


def test_a_run_without_checkpoints_has_a_page_from_its_stored_answers(run, open_page, capsys):
    shutil.copytree(run, "run", ignore=shutil.ignore_patterns("checkpoints"))
    qa("report", "run")
    assert f"F1 {read_json(run / 'result.json')['f1']:.2f}" in capsys.readouterr().out
    page = open_page("run/report.html")
    assert "no checkpoint" in page.inner_text(".warning")
    assert page.locator("article mark.a").count() and not page.locator("article details").count()


def test_a_moved_sweep_reports_without_its_data_or_checkpoints(sweep, sample, capsys):
    qa("report", sweep, "--output", "before.html")
    before = read_csv("before.table.csv")
    shutil.copytree(sweep, "moved", ignore=shutil.ignore_patterns("checkpoints"))
    runs = sorted(Path("moved").glob("*seed*"))
    for config in (run / "config.yaml" for run in runs):
        config.write_text(config.read_text().replace(str(sample.dev.parent), "/gone"))
    qa("report", "moved")
    assert read_csv("moved/report.table.csv") == before
    assert "dev.json: not found" in capsys.readouterr().out
    qa("report", runs[0])
    (row,) = read_csv(runs[0] / "report.seeds.csv")
    assert float(row["f1"]) == pytest.approx(read_json(runs[0] / "result.json")["f1"])

    for run in runs:
        as_an_earlier_release_left_it(run)
    qa("report", "moved")
    assert [row["F1"] for row in read_csv("moved/report.table.csv")] == [x["F1"] for x in before]
    assert "totals alone cannot tell" in capsys.readouterr().out
