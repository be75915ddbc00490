"""A model without torch."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from qa_lightning import QAError, Reader, windows
from qa_lightning.data.text.tokenizer import tokenize
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.model import Encoding, register_encoder
from qa_lightning.model.build import build_network
from qa_lightning.model.encoders.none import PassThrough
from qa_lightning.onnx import model_file
from qa_lightning.storage import checkpoint
from tests.support import (
    CONTEXT,
    QUESTION,
    ROOT,
    SHARED,
    configure,
    finish,
    in_turn,
    options,
    printed_json,
    qa,
    refusal,
    some_pairs,
    start,
    train,
)
from tests.transformers_made_here import settings

EXTRAS = (
    *("embedding.features=true", "embedding.characters=8", "extra_layers=1"),
    "embedding.soft_match=true",
    *("question_start=true", "no_answer=true", "answer_bias=9"),
)
MODELS = [
    *some_pairs(options("encoder")),
    *((*pair, *EXTRAS) for pair in in_turn(options("encoder"))),
    ("encoder.sentinel=false", "encoder.bidirectional=true", "embedding.trainable_null=false"),
    ("decoder.position_bias=true", "decoder.literal_beta=true"),
    ("decoder=lstm", "decoder.position_bias=true"),
]
ROWS = [
    {"question": question, "context": context}
    for question in (QUESTION, "When")
    for context in ("fox", CONTEXT, " ".join(f"{CONTEXT[n:]} {n}" for n in range(7)))
]


def untrained(*overrides, encoder=None):
    config = configure("embedding=random", "hidden_size=8", "window=24", *overrides)
    config.encoder = {"name": encoder} if encoder else config.encoder
    vocabulary = Vocabulary(list(dict.fromkeys(tokenize(CONTEXT).words)), [], 6)
    torch.manual_seed(0)
    network = build_network(config, torch.randn(len(vocabulary.words) + 1, 6))
    header, state = checkpoint.describe(config, vocabulary, None), network.state_dict()
    checkpoint.write(Path("model.pt"), {checkpoint.KEY: header, "state_dict": dict(state)})
    return "model.pt"


def answers_alike(source, monkeypatch, may_stop_at_once=False):
    qa("export", source, "--output", "model.onnx")
    monkeypatch.setattr(windows, "TOKENS_AT_ONCE", 100)  # so that long ones take several runs
    for search in options("search"):
        ours, theirs = (Reader.load(m, search=search).predict(ROWS) for m in (source, "model.onnx"))
        assert [a.score for a in theirs] == pytest.approx([a.score for a in ours], rel=1e-3)
        assert [a.text for a in theirs[:2]] == [a.text for a in ours[:2]]  # the others have ties
        may_stop = search == "greedy" and may_stop_at_once
        assert may_stop or all(a.text for a in theirs[:2])


@pytest.mark.parametrize("overrides", MODELS, ids=" ".join)
def test_every_stock_model_answers_alike(overrides, monkeypatch):
    answers_alike(untrained(*overrides), monkeypatch, "decoder=ans_ptr_sequence" in overrides)


def test_transformers_answer_alike(transformer, sample, monkeypatch):
    answers_alike(f"hf:{transformer}", monkeypatch)
    train(sample, "run", *settings(transformer), "trainer.max_steps=1", "window=40")
    answers_alike("run", monkeypatch)


def test_a_released_run_exports(shared):
    released = next((SHARED / "released").rglob("best.ckpt"))
    qa("export", released, "--output", "model.onnx")
    ours, theirs = (Reader.load(m).answer(QUESTION, CONTEXT) for m in (released, "model.onnx"))
    assert ours.text
    assert (theirs.text, theirs.score) == (ours.text, pytest.approx(ours.score, abs=1e-4))


def test_it_holds_its_words_and_keeps_its_score(run, sample, capsys):
    expected = Reader.load(run).answer("Who hid the zebra?", "The yak hid the zebra.")
    f1 = printed_json(capsys, "evaluate", run)["f1"]
    qa("export", run, "--output", "model.onnx")
    qa("export", run, "--output", "small.onnx", "--int8")
    found = Reader.load("model.onnx").answer("Who hid the zebra?", "The yak hid the zebra.")
    assert found.score == pytest.approx(expected.score, abs=1e-4)
    assert printed_json(capsys, "evaluate", "model.onnx", "--data", sample.dev)[
        "f1"
    ] == pytest.approx(f1)
    assert printed_json(capsys, "evaluate", "small.onnx", "--data", sample.dev)[
        "f1"
    ] == pytest.approx(f1, abs=5)
    assert Path("small.onnx").stat().st_size < 0.8 * Path("model.onnx").stat().st_size
    assert Reader.load("model.onnx", run).answer(QUESTION, CONTEXT).text
    qa("report", "model.onnx", "--data", sample.dev)


@pytest.mark.parametrize(
    "change, cause",
    [(lambda H: H * len(H), "differ from torch's"), (lambda H: H.cummax(1)[0], "cummax")],
)
def test_a_part_that_cannot_be_exported_is_named(change, cause, own_parts, capsys):
    @register_encoder("own")
    class Own(PassThrough):
        def forward(self, context, question):
            return Encoding(change(context.states), question.states)

    line = refusal(capsys, qa, "export", untrained(encoder="own"), "--output", "model.onnx")
    assert line.startswith("error: encoder=own: cannot be exported") and cause in line
    assert not Path("model.onnx").exists()


def test_a_torch_without_the_exporter_is_named(capsys, monkeypatch):
    monkeypatch.delattr(torch.onnx, "register_custom_op_symbolic")
    message = refusal(capsys, qa, "export", untrained(), "--output", "model.onnx")
    assert f"torch {torch.__version__} lacks the TorchScript exporter" in message
    assert not Path("model.onnx").exists()


def test_bad_files_and_options(capsys):
    qa("export", untrained("decoder=ans_ptr_sequence"), "--output", "model.onnx")
    good = Path("model.onnx").read_bytes()
    flipped = np.frombuffer(good, np.uint8) ^ (np.arange(len(good)) == len(good) // 2)
    newer = good[:-19].replace(b'"format_version": 1', b'"format_version": 7')
    for data, cause in (
        (flipped.tobytes(), "is damaged"),
        (good[:-500], "cut short"),
        (b"", "cut short"),
        (model_file.sealed(b"junk"), "cannot be loaded"),
        (model_file.sealed(newer), "format version 7"),
    ):
        Path("bad.onnx").write_bytes(data)
        with pytest.raises(QAError, match=f"bad.onnx: .*{cause}"):
            Reader.load("bad.onnx")
    with pytest.raises(QAError, match="at most 30 tokens"):
        Reader.load("model.onnx", search="global", max_tokens=40).predict(ROWS)
    assert "only answers" in refusal(capsys, qa, "export", "model.onnx", "--output", "again.pt")
    assert "--int8" in refusal(capsys, qa, "export", "model.pt", "--output", "b.pt", "--int8")


def test_a_forked_child_answers():
    qa("export", untrained(), "--output", "model.onnx")
    code = f"""
import os, sys, qa_lightning as qa
reader = qa.Reader.load("model.onnx")
ask = lambda: reader.answer({QUESTION!r}, {CONTEXT!r} * 68)
first = ask()
if os.fork():
    sys.exit(os.wait()[1] > 0)
assert ask().text == first.text != ""
"""
    finish(start("-c", code, OMP_NUM_THREADS="2"))


def test_the_documented_install_has_no_torch_and_answers(run, sample, transformer):
    shutil.copytree(ROOT, "source", ignore=shutil.ignore_patterns(".*", "runs", "tests", "build"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "lean"], check=True)
    pip = f"PIP={sys.executable} -m pip --python ../lean/bin/python install"
    command = "make", "--directory", "source", "install-onnx", "VENV=../lean", pip
    installed = subprocess.run(command, capture_output=True)
    if b"connection" in installed.stderr.lower() and installed.returncode:
        pytest.skip("needs a package index")
    installed.check_returncode()
    files = [file for file in Path("lean").rglob("*") if file.is_file() and not file.is_symlink()]
    assert sum(file.stat().st_size for file in files) < 250e6
    assert not list(Path("lean").glob("lib/*/site-packages/torch"))

    def lean(*arguments):
        command = ["lean/bin/qa", *map(os.fspath, arguments)]
        return subprocess.run(command, capture_output=True, text=True)

    qa("export", run, "--output", "model.onnx")
    qa("export", f"hf:{transformer}", "--output", "bert.onnx")
    Path("notes").mkdir()
    Path("notes/a.md").write_text(CONTEXT)
    asked = "--context-file", "notes", "--question", QUESTION
    expected = Reader.load(run).answer(QUESTION, CONTEXT).text
    assert lean("ask", "model.onnx", *asked).stdout.startswith(expected)
    assert json.loads(lean("ask", *asked, "--json").stdout)["text"]  # of the built-in reader
    assert json.loads(lean("ask", "bert.onnx", *asked, "--json").stdout)["score"] > 0
    assert lean("predict", "model.onnx", sample.dev, "--output", "out.csv").returncode == 0
    assert "F1" in lean("evaluate", "model.onnx", "--data", sample.dev).stdout
    for arguments in (("ask", run, *asked), ("report", run)):
        (line,) = lean(*arguments).stderr.splitlines()
        assert line.startswith("error: ") and "pip install" in line
    training = subprocess.run(
        ["lean/bin/python", "-c", "import qa_lightning as qa; qa.train()"], capture_output=True
    )
    assert b"QAError: training needs torch" in training.stderr
