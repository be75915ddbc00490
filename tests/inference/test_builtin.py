"""The reader that comes with the package."""

import json
import zlib
from pathlib import Path

import pytest

from qa_lightning import Reader
from qa_lightning.data.files.examples import read_examples
from qa_lightning.inference.engine import Engine
from qa_lightning.shipped import BUILTIN_ONNX, BUILTIN_TORCH
from reproduce.records import Record
from tests.support import (
    ROOT,
    configure,
    finish,
    printed_json,
    qa,
    qa_train,
    read_json,
    start,
    write_records,
)

TEXT = "Ines Okafor founded the bakery in 1987. It sells rye bread and has three shops in Leeds."
ANSWERS = {"Who founded the bakery?": "Ines Okafor", "When was the bakery founded?": "1987"}
QUESTION, ANSWER = next(iter(ANSWERS.items()))
ASKED = "--context", TEXT, "--question", QUESTION


@pytest.mark.parametrize("runs", [(), ("builtin",), (BUILTIN_TORCH,)])
def test_it_answers_and_declines_an_unrelated_question(runs):
    reader = Reader.load(*runs)
    assert {asked: reader.answer(asked, TEXT).text for asked in ANSWERS} == ANSWERS
    assert not reader.answer("Which enzyme copies DNA during cell division?", TEXT).text


def test_it_imports_neither_torch_nor_transformers():
    code = f"""
import sys
from qa_lightning.cli.app import main
main(["ask", *{ASKED!r}, "--json"])
assert not {{"torch", "transformers", "huggingface_hub"}} & sys.modules.keys()
"""
    out, _ = finish(start("-c", code))
    assert json.loads(out)["text"] == ANSWER


def test_each_command_takes_it(capsys):
    rows = [{"question": q, "context": TEXT, "answer": a, "id": q} for q, a in ANSWERS.items()]
    file = write_records("mine.jsonl", *rows)
    assert printed_json(capsys, "evaluate", "--data", file)["f1"] == 100
    qa("predict", file, "--output", "said.json")
    assert read_json("said.json") == ANSWERS
    qa("report", "builtin", "--data", file)
    qa("inspect", *ASKED, "--output", "maps.svg")
    assert "Okafor" in Path("report.html").read_text("utf-8")
    assert "context to question" in Path("maps.svg").read_text("utf-8").replace("_", " ")
    qa("export", "builtin", "--output", "copy.pt")
    assert Reader.load("copy.pt").answer(QUESTION, TEXT).text == ANSWER


def test_a_run_of_that_name_comes_first_but_is_not_the_default(run):
    Path("builtin").symlink_to(run)
    assert Engine(["builtin"]).members[0].saved.path == Path("builtin/checkpoints/best.ckpt")
    assert Reader.load().answer(QUESTION, TEXT).text == ANSWER


def test_it_is_fine_tuned_without_a_download(sample, monkeypatch):
    monkeypatch.setattr("qa_lightning.storage.hub.fetch", None)
    files = f"data.train={sample.train}", f"data.dev={sample.dev}"
    settings = "optimizer.lr=1e-3", "trainer.max_epochs=2", "logger=csv", "run_dir=mine"
    qa_train("init_from=builtin", *files, *settings)
    assert read_json("mine/result.json")["f1"] > Reader.load().evaluate(sample.dev)["f1"]
    assert "init_from: builtin\n" in Path("mine/config.yaml").read_text()


def test_its_files_are_small_and_have_the_presets_threshold():
    files = BUILTIN_ONNX, BUILTIN_TORCH
    assert sum(len(zlib.compress(file.read_bytes())) for file in files) < 15e6
    planned = configure("experiment=builtin").abstain_above
    assert [Engine([file]).rule.above for file in files] == [planned, planned]


@pytest.mark.parametrize("file, share", [(BUILTIN_ONNX, 0.97), (BUILTIN_TORCH, 0.92)])
def test_its_files_give_the_answers_of_its_record(shared, file, share):
    """The record is of the int8 file, whose rounding differs a little between CPUs."""
    examples = read_examples(shared / "data/dev-v1.1.json")[0][::40]
    recorded = Record.read(ROOT / "results/builtin").answers()[::40]
    rows = [{"question": e.question, "context": e.context} for e in examples]
    found = zip(Reader.load(file).predict(rows), recorded, strict=True)
    assert sum((said.start, said.end) == span for said, span in found) > share * len(rows)
