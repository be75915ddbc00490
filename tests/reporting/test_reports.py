"""The reports' files, and their pages in a real browser."""

import re
import shutil
import statistics
from pathlib import Path

from qa_lightning import Reader
from qa_lightning.reporting.latex import tabular
from qa_lightning.reporting.tables import Table
from tests.reporting.sheets import read_csv
from tests.support import qa, read_json, record, refusal, write_json, write_records

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"> {{ 7 * 7 }}"


def test_a_runs_page(run, open_page, capsys):
    qa("report", run, "--output", "report.html")
    headline = f"F1 {read_json(run / 'result.json')['f1']:.2f}"
    page, rows = open_page("report.html"), read_csv("report.table.csv")
    assert headline in capsys.readouterr().out and headline in page.inner_text("body")

    correct = sum(row["class"] == "correct" for row in rows)
    page.select_option("#kind", "correct")
    assert 0 < correct < len(rows) and page.inner_text("#count") == f"{correct} questions"
    card = page.locator("article").first
    marked = card.locator("mark.gold.a").inner_text()
    assert marked and f"Gold: {marked}" in card.inner_text()
    card.locator("summary").click()
    card.locator(".heat").wait_for()
    names = card.locator('.heat th[scope="row"]').all_inner_texts()
    asked = card.locator("h3").inner_text().split()[0]
    assert names[1:6] == ["gold", "Predicted", "start", "end", asked]


def test_text_from_the_data_stays_text(open_page):
    context = f"🦊 {MARKUP} =1+1 ends"
    data = write_records("dev.jsonl", record("@a", context, MARKUP, "=1+1"))
    qa("report", write_json("<i>.json", {"@a": MARKUP}), "--data", data)
    page = open_page("report.html")
    assert (
        page.title() == "<i>.json on dev.jsonl" and page.locator("article img, h1 i").count() == 0
    )
    assert [page.inner_text(part) for part in ("h3", ".context")] == [MARKUP, context]
    assert [page.inner_text(f"article mark.{kind}") for kind in ("gold", "a")] == ["=1+1", MARKUP]
    (row,) = read_csv("report.table.csv")
    assert (row["id"], row["gold"], row["question"]) == ("'@a", "'=1+1", MARKUP)


def test_two_runs_are_compared(run, other_run, open_page, capsys):
    qa("report", other_run, run)
    gap = read_json(run / "result.json")["f1"] - read_json(other_run / "result.json")["f1"]
    (verdict,) = [line for line in capsys.readouterr().out.splitlines() if "in F1" in line]
    assert f"{gap:+.2f} [" in verdict and "beyond chance" in verdict
    page = open_page("report.html")
    page.select_option("#winner", "-1")
    better = sum(float(row["B F1"]) > float(row["A F1"]) for row in read_csv("report.table.csv"))
    assert page.inner_text("#count") == f"{better} questions"
    qa("report", run, run)
    assert re.search(r"in F1: \+0.00 \[.*\], within chance", capsys.readouterr().out)


def test_the_ablation_table(sweep, capsys):
    shutil.copytree(sweep, "sweep")
    write_json(
        "sweep/optimizer.lr=0.0001,seed=1/run.json",
        read_json("sweep/optimizer.lr=0.0001,seed=1/run.json") | {"finished": False},
    )
    qa("report", "sweep")
    out = capsys.readouterr().out
    assert "has not finished: sweep/optimizer.lr=0.0001,seed=1" in out

    best, worst = read_csv("sweep/report.table.csv")
    f1 = [read_json(path)["f1"] for path in sweep.glob("optimizer.lr=0.02,*/result.json")]
    assert (best["optimizer.lr"], best["seeds"], worst["seeds"]) == ("0.02", "2", "1")
    assert best["F1"] == f"{statistics.mean(f1):.2f} ± {statistics.stdev(f1):.2f}"
    gap = read_json(sweep / "optimizer.lr=0.0001,seed=0/result.json")["f1"] - statistics.mean(f1)
    assert worst["F1 − best [95%]"].startswith(f"'{gap:+.2f} [")
    assert "published F1" not in best
    assert best["F1"] in out and best["F1"] in Path("sweep/report.table.md").read_text("utf-8")
    assert best["F1"].replace("±", r"$\pm$") in Path("sweep/report.table.tex").read_text("utf-8")


def test_a_sweeps_page(sweep, open_page):
    qa("report", sweep, "--output", "sweep.html")
    page = open_page("sweep.html")
    assert page.locator("table tr").count() == 3 and page.locator("img").count() == 2


def test_runs_named_one_by_one_are_told_apart(sweep, run, other_run):
    qa("report", run, other_run, sweep / "optimizer.lr=0.02,seed=0", shutil.copytree(run, "twin"))
    assert [row["seeds"] for row in read_csv("report.table.csv")] == ["1"] * 3


def test_a_predictions_file_needs_its_data(run, capsys):
    assert "--data" in refusal(capsys, qa, "report", run / "predictions.json")


def test_tables_escape_their_cells():
    table = Table(["a_b"], [["50% & <b>|\\input{x} [y](z)"]])
    assert r"| 50% \& \<b\>\|\\input{x} [y\](z) |" in table.markdown()
    latex = tabular(table, labels=1)
    assert r"a\_b \\" in latex and r"50\% \& \textless{}b" in latex
    assert r"\textbackslash{}input\{x\}" in latex


def test_a_predictions_file_beside_a_run_takes_the_runs_questions(run, other_run, capsys):
    for paths in ((run, other_run / "predictions.json"), (other_run / "predictions.json", run)):
        qa("report", *paths)
        f1 = read_json(other_run / "result.json")["f1"]
        assert "predictions.json: EM" in (out := capsys.readouterr().out) and f"F1 {f1:.2f}" in out


def test_plots_and_a_row_for_each_seed_are_written_for_a_paper(sweep, run, open_page):
    qa("report", sweep, "--output", "sweep.html", "--plots", "pdf")
    assert Path("sweep.curves.pdf").read_bytes().startswith(b"%PDF")
    rows = read_csv("sweep.seeds.csv")
    assert len(rows) == 4
    for row in rows:
        result = read_json(
            sweep / f"optimizer.lr={row['optimizer.lr']},seed={row['seed']}/result.json"
        )
        assert (float(row["f1"]), float(row["epochs"])) == (result["f1"], 3)
    qa("report", run, "--output", "run.html")
    assert sorted(p.name for p in Path().glob("run.*.svg")) == [
        *("run.curves.svg", "run.lengths.svg", "run.types.svg")
    ]
    assert open_page("run.html").locator("img[alt*='against epochs']").count() == 1


def test_a_damaged_trial_is_named_and_the_others_are_tabulated(sweep, capsys):
    shutil.copytree(sweep, "sweep")
    Path("sweep/optimizer.lr=0.02,seed=0/config.yaml").write_text("")
    qa("report", "sweep")
    assert "seed=0/config.yaml: damaged" in capsys.readouterr().out
    assert len(read_csv("sweep/report.seeds.csv")) == 3


def test_a_report_on_another_file_names_it_and_replaces_no_other(run, sample, capsys):
    shutil.copytree(run, "run")
    Path("b").mkdir()
    files = [write_records(name, record()) for name in ("other.jsonl", "b/other.jsonl")]
    qa("report", "run")
    own = Path("run/report.html").read_bytes()
    for file in (*files, *files):
        qa("report", "run", "--data", file)
    pages = sorted(page.name for page in Path("run").glob("*.html"))
    assert pages == ["report-other-2.html", "report-other.html", "report.html"]
    assert Path("run/report.html").read_bytes() == own
    assert "On b/other.jsonl: 1 question" in capsys.readouterr().out
    assert "run on other.jsonl" in Path("run/report-other.types.svg").read_text("utf-8")
    assert "questions: dev.json" in Path("run/report-other.curves.svg").read_text("utf-8")
    assert read_csv("run/report-other.seeds.csv")[0]["questions"] == "other.jsonl"


def test_scores_with_and_without_an_answer_stand_beside_the_total(capsys):
    lacking = {"answers": {"text": [], "answer_start": []}, "is_impossible": True}
    data = write_records("dev.jsonl", record("a"), *(record(x) | lacking for x in "bc"))
    silent = write_json("silent.json", dict.fromkeys("abc", ""))
    eager = write_json("eager.json", dict.fromkeys("abc", "red fox"))
    qa("report", silent, eager, "--data", data, "--unanswerable", "score")
    out = capsys.readouterr().out
    assert "F1 66.67, has-answer F1 0.00, no-answer accuracy 100.00" in out
    assert "in has-answer F1: +100.00" in out and "in no-answer accuracy: -100.00" in out


def test_our_own_workbook_is_read_as_predictions(run, sample, capsys):
    qa("predict", run, sample.dev, "--output", "answers.xlsx")
    qa("report", "answers.xlsx", "--data", sample.dev)
    assert f"F1 {read_json(run / 'result.json')['f1']:.2f}" in capsys.readouterr().out


def test_a_model_file_gets_a_row_beside_the_runs(run):
    files = write_records("a.jsonl", record()), write_records("b.jsonl", record(answer="Monday"))
    data = "--data", files[0], "--data", files[1]
    qa("report", "builtin", *data, "--output", "alone.html")
    (row,) = read_csv("alone.table.csv")
    assert row["model"] == "builtin" and not any("epochs" in x or "best" in x for x in row)
    for file in files:
        assert row[f"{file} F1"] == f"{Reader.load().evaluate(file)['f1']:.2f}"
    qa("report", run, "builtin", *data, "--baseline", "builtin", "--output", "both.html")
    rows = read_csv("both.table.csv")
    assert [(row["model"], row["epochs"]) for row in rows] == [("builtin", "–"), ("–", "8")]
