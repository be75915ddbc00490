"""The study of docs/tutorial.md, on the demo data and with a few steps for each run."""

import csv
import re
import shlex
from pathlib import Path

import pytest

from tests.support import ROOT, printed_json, qa, qa_train, refusal

PAGE = (ROOT / "docs/tutorial.md").read_text("utf-8")
SMALL = "hidden_size=8", "trainer.max_steps=3", "data.train_sample=4", "logger=csv"


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


@pytest.fixture(autouse=True)
def saved_files(own_parts):
    Path("mine.py").write_text(blocks("python")[0])
    Path("library.csv").write_text(blocks("csv")[0])


def test_the_study_runs_from_the_encoder_to_the_table(capsys):
    for command in "".join(blocks("bash")).splitlines():
        match shlex.split(command):
            case ["python", "train.py", *overrides]:
                qa_train(*overrides, *SMALL)
            case ["qa", "dashboard", *arguments]:
                qa("dashboard", *arguments, "--no-open")
            case [program, *arguments]:
                assert program == "qa"
                qa(*arguments)
    runs = printed_json(capsys, "runs", "runs/study")
    assert len(runs) == 9 and all(run["finished"] for run in runs)

    header, *rows = csv.reader(
        Path("runs/study/report.table.csv").read_text("utf-8-sig").splitlines()
    )
    assert len(rows) == 3 and "coattention" in rows[0]
    assert any("library.csv" in name for name in header) and any("dev" in name for name in header)
    table = Path(re.search(r"\\input\{(.*)\}", blocks("latex")[0])[1]).read_text("utf-8")
    assert r"\toprule" in table and r"\dagger" not in table  # the intervals cover the seeds
    for figure in ("attention.pdf", "runs/study/report.scores.pdf"):
        assert Path(figure).read_bytes().startswith(b"%PDF")


def test_verify_finds_the_mistake_that_the_page_suggests(capsys):
    (mask,) = re.findall(r"delete `(.*?)`", PAGE)
    Path("mine.py").write_text(blocks("python")[0].replace(mask, ""))
    assert "padding" in refusal(capsys, qa, "verify", "plugins=[mine.py]", "encoder=mine")
