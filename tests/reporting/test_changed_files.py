"""A run knows its questions by content, and a report replaces only its own files."""

import shutil
from pathlib import Path

import pytest

from qa_lightning.data.files.examples import read_examples
from tests.reporting.sheets import read_csv, write_csv
from tests.support import (
    CONTEXT,
    QUESTION,
    printed_json,
    qa,
    read_json,
    refusal,
    train,
    write_json,
)

NEW = (QUESTION, CONTEXT, "red fox")


def rows_of(path):
    return [(e.question, e.context, e.answers[0]) for e in read_examples(path)[0]]


@pytest.fixture
def own_run(run, sample):
    """A copy of a run, whose dev set is a sheet without ids."""
    config = Path(shutil.copytree(run, "sweep/run"), "config.yaml")
    dev = write_csv("dev.csv", rows_of(sample.dev)).resolve()
    config.write_text(config.read_text().replace(str(sample.dev), str(dev)))
    return config.parent


def reported_f1(path):
    qa("report", path, "--output", "report.html")
    return float(read_csv("report.seeds.csv")[0]["f1"])


def test_a_row_inserted_in_a_sheet_without_ids(run, sample, answered, capsys):
    rows = rows_of(sample.dev)
    dev = write_csv("dev.csv", rows)
    tuning = f"init_from={run}", "hidden_size=24", "trainer.max_steps=1"
    result = train(sample, "sweep/run", f"data.dev={dev}", *tuning)
    assert reported_f1("sweep") == pytest.approx(result["f1"]) and answered == []
    write_csv(dev, [NEW, *rows])
    found = [reported_f1("sweep/run"), reported_f1("sweep")]
    assert answered == [1] and "new or changed since training" in capsys.readouterr().out
    expected = printed_json(capsys, "evaluate", "sweep/run")["f1"]
    assert found == pytest.approx([expected] * 2) and expected > 20


@pytest.mark.parametrize("column", [0, 1], ids=["question", "context"])
def test_a_question_that_changes_under_its_id_is_answered_again(own_run, sample, column, capsys):
    examples = read_examples(sample.dev)[0]
    rows = [[e.question, e.context, e.answers[0], e.id] for e in examples]
    for row in rows[::2]:
        row[column] = "Why?" if column == 0 else f"The owl watched. {row[1]}"
    write_csv("dev.csv", rows, ("question", "context", "answer", "id"))
    expected = printed_json(capsys, "evaluate", own_run, "--data", "dev.csv")["f1"]
    assert reported_f1("sweep") == pytest.approx(expected)
    assert "new or changed since training" in capsys.readouterr().out


def test_a_holdout_never_gains_questions_that_were_trained_on(sample, capsys):
    rows = rows_of(sample.train)
    files = write_csv("a.csv", rows[::2]), write_csv("b.csv", rows[1::2])
    result = train(
        sample, "run", "data.train=[a.csv,b.csv]", "data.dev=null", "trainer.max_steps=2"
    )
    write_csv(files[0], [NEW, *reversed(rows[::2])])
    assert reported_f1("run") == pytest.approx(result["f1"])
    assert len(read_csv("report.table.csv")) == result["scores"]["holdout"]["questions"]
    for file in files:
        write_csv(file, [NEW])
    assert "no longer holds the questions" in refusal(capsys, qa, "report", "run")


def test_an_earlier_releases_run_that_named_questions_by_their_row(own_run, sample, capsys):
    (own_run / "spans.json").unlink()
    said = read_json(own_run / "predictions.json")
    by_row = {f"question-{n}": text for n, text in enumerate(said.values(), 1)}
    write_json(own_run / "predictions.json", by_row)
    shutil.move(own_run / "checkpoints", "checkpoints")
    assert reported_f1("sweep") == pytest.approx(read_json(own_run / "result.json")["f1"])
    write_csv("dev.csv", [NEW, *rows_of(sample.dev)])
    assert "sweep/run" in refusal(capsys, qa, "report", "sweep")
    shutil.move("checkpoints", own_run / "checkpoints")
    assert reported_f1("sweep") == pytest.approx(
        printed_json(capsys, "evaluate", own_run, "--data", "dev.csv")["f1"]
    )


def test_kept_answers_follow_the_model(own_run, other_run, capsys):
    data = "--data", write_csv("new.csv", [NEW, ("Who watched?", CONTEXT, "owl")])
    qa("report", own_run, *data, "--output", "report.html")
    shutil.copy(other_run / "checkpoints/best.ckpt", own_run / "checkpoints")
    qa("report", own_run, *data, "--output", "other.html")
    qa("evaluate", other_run, *data, "--predictions", "said.json")
    first, second = (
        [row["prediction"] for row in read_csv(f"{name}.table.csv")] for name in ("report", "other")
    )
    assert first != second == list(read_json("said.json").values())


def test_a_report_replaces_its_own_files_and_no_others(sweep, capsys):
    report = "report", sweep, "--plots", "pdf", "--output", "r.html"
    qa(*report)
    qa(*report)
    edits = {
        "r.html": lambda _: "<!doctype html><p>Mine",
        "r.table.tex": lambda text: f"\\begin{{table}}\n{text}\\end{{table}}\n",
        "r.table.csv": lambda text: text.replace("0.02", "0.03"),
    }
    for name, edit in edits.items():
        ours = Path(name).read_bytes()
        Path(name).write_bytes(edit(ours.decode()).encode())
        before = {path: path.stat().st_mtime_ns for path in Path().glob("r.*")}
        assert f"{name}: was edited" in refusal(capsys, qa, *report)
        assert {path: path.stat().st_mtime_ns for path in before} == before
        Path(name).write_bytes(ours)
    Path("r.curves.pdf").write_text("Mine")
    qa(*report, "--force")
    assert Path("r.curves.pdf").read_bytes().startswith(b"%PDF")
    assert "must end in .html" in refusal(capsys, qa, "report", sweep, "--output", "r.csv")


def test_the_page_is_written_before_anything_is_printed(sample, run, monkeypatch):
    class Closed:
        def write(self, _):
            raise BrokenPipeError

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("sys.stdout", Closed())
        qa("report", run / "predictions.json", "--data", sample.dev)
    assert Path("report.html").exists() and Path("report.lengths.svg").exists()


def test_a_report_says_that_a_run_answered_without_its_vectors(sample, monkeypatch, capsys):
    vectors = Path(shutil.copy(sample.vectors, "vectors.txt"))
    train(sample, "run", f"embedding.path={vectors}")
    vectors.unlink()
    monkeypatch.setenv("QA_CACHE_DIR", "empty")
    qa("report", "run", "--data", write_csv("new.csv", [NEW]), "--output", "report.html")
    assert "vectors.txt: the vector file is not available" in Path("report.html").read_text()
