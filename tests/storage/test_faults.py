"""Damaged files, kills, locks and moves."""

import gzip
import os
import shutil
import sys
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import yaml

from qa_lightning import QAError, Reader
from qa_lightning.storage import checkpoint
from tests.support import (
    CONTEXT,
    QUESTION,
    files_of,
    finish,
    is_span_of,
    metrics,
    qa,
    qa_train,
    read_json,
    refusal,
    same_weights,
    start,
    train,
    weights,
)

UNSEEN = CONTEXT.replace("fox", "zebra")
QA = "-c", "from qa_lightning.cli.app import main; main()"


def test_flipped_bytes_in_the_weights_are_found(run, capsys):
    qa("export", run, "--output", "model.pt")
    data = bytearray(Path("model.pt").read_bytes())
    data[data.index(weights(run, "best")["network.encoder.W_Q.bias"].numpy().tobytes())] ^= 1
    Path("model.pt").write_bytes(data)
    line = refusal(capsys, qa, "ask", "model.pt", "--context", CONTEXT, "--question", QUESTION)
    assert line.startswith("error: model.pt: the file is damaged")


def test_a_model_whose_config_outgrows_its_weights_is_refused_before_it_is_built(run):
    contents = checkpoint.read(run / "checkpoints/best.ckpt")
    contents[checkpoint.KEY]["config"]["hidden_size"] = 8192
    checkpoint.write(Path("model.pt"), contents)
    with pytest.raises(QAError, match="a larger model than its weights"):
        Reader.load("model.pt")


def test_every_damaged_cache_entry_is_built_again(run, tmp_path):
    def evaluate():
        return finish(start(*QA, "evaluate", run, QA_CACHE_DIR=str(tmp_path / "cache")))

    expected = evaluate()
    entries = {
        p: data for p, data in files_of("cache").items() if p.suffix not in (".lock", ".seal")
    }
    assert {p.parent.name for p in entries} >= {"hashes", "prepared", "vectors"}
    for n, (path, data) in enumerate(entries.items()):
        path.write_bytes(
            data[: len(data) // 2] if n % 2 or path.suffix == ".so" else bytes(len(data))
        )
    assert evaluate() == expected
    assert all(path.read_bytes()[:50] == data[:50] for path, data in entries.items())


def test_a_cache_that_cannot_be_written_still_answers(run, monkeypatch, capsys):
    expected = Reader.load(run).answer(QUESTION, UNSEEN)
    Path("a file").touch()  # root would write to a folder without permission
    monkeypatch.setenv("QA_CACHE_DIR", "a file/cache")
    assert Reader.load(run).answer(QUESTION, UNSEEN) == expected
    qa("evaluate", run)
    assert f"F1 {read_json(run / 'result.json')['f1']:.2f}" in capsys.readouterr().out


def test_a_metrics_file_that_is_open_in_a_spreadsheet_loses_no_row(sample, monkeypatch, capsys):
    settings, replace = ("trainer.log_every_n_steps=2", "trainer.max_steps=4"), Path.replace

    def locked(path, target):
        if target.name == "metrics.csv" and target.exists():
            raise PermissionError(13, "Access is denied")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        train(sample, "run", *settings)
    assert capsys.readouterr().err.count("metrics.csv is locked") == 1
    qa_train("resume=run", "trainer.max_steps=6")
    assert [row["step"] for row in metrics("run")] == ["2", "4", "6"]
    assert not Path("run/metrics.newer.csv").exists()


def test_a_resume_that_fails_before_its_first_step_changes_nothing(run, capsys):
    before = files_of(shutil.copytree(run, "run"))
    line = refusal(capsys, qa_train, "resume=run", "+trainer.limit_train_batches=0.01")
    assert "limit_train_batches" in line and files_of("run") == before


@pytest.mark.parametrize("name", ["last.ckpt", "best.ckpt"])
def test_a_resume_without_its_checkpoint_is_refused(run, capsys, name):
    shutil.copytree(run, "run", ignore=shutil.ignore_patterns(name))
    before = files_of("run")
    assert f"{name}: is missing" in refusal(capsys, qa_train, "resume=run", "trainer.max_epochs=9")
    assert files_of("run") == before


def test_moved_files_with_the_same_content_resume(sample, capsys):
    old = [shutil.copy(path, ".") for path in (sample.train, sample.vectors)]
    train(sample, "run", f"data.train={old[0]}", f"embedding.path={old[1]}")
    Path(old[0]).rename("moved.json")
    Path("moved.txt.gz").write_bytes(gzip.compress(Path(old[1]).read_bytes()))
    assert "if it has moved, add data.train=FILE" in refusal(capsys, qa_train, "resume=run")
    assert "have changed" in refusal(capsys, qa_train, "resume=run", f"data.train={sample.dev}")
    moved = "data.train=moved.json", "embedding.path=moved.txt.gz"
    qa_train("resume=run", *moved, "trainer.max_epochs=2")
    train(sample, "unbroken", "trainer.max_epochs=2")
    assert same_weights(weights("run"), weights("unbroken"))


def test_a_model_finds_its_vectors_however_they_are_packed(run, sample, monkeypatch):
    expected = Reader.load(run).answer(QUESTION, UNSEEN)
    Path("v.txt.gz").write_bytes(gzip.compress(sample.vectors.read_bytes()))
    with zipfile.ZipFile("v.zip", "w") as archive:
        archive.writestr("README", "Word vectors.")
        archive.write(sample.vectors, "v.txt")
    for name in ("v.txt.gz", "v.zip"):
        assert Reader.load(run, vectors=name).answer(QUESTION, UNSEEN) == expected


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda c: c.update(hidden_size="big"), "hidden_size=big: expected int"),
        (lambda c: c.update(encoder={}), "encoder: object missing required field name"),
        (lambda c: c["decoder"].update(name=[1]), "decoder=[1]: expected str"),
        (lambda c: c["trainer"].pop("accelerator"), "trainer: object missing required field acc"),
        (lambda c: c.update(data=None), "data=None: expected object"),
        (lambda c: c.update(hidden_size=9), "hidden_size=9: the run began with 24"),
        (lambda c: c["optimizer"].update(name="sgd"), "optimizer=sgd: the run began with adam"),
        (lambda c: c.update(search=c["logger"], x=c["logger"]), "YAML aliases"),
    ],
    ids=range(8),
)
def test_an_edited_config_gets_one_line_with_its_key(run, capsys, change, message):
    path = Path(shutil.copytree(run, "run"), "config.yaml")
    change(config := yaml.safe_load(path.read_text()))
    path.write_text(yaml.safe_dump(config))
    line = refusal(capsys, qa_train, "resume=run", "trainer.max_epochs=9")
    assert "config.yaml" in line and message in line


@pytest.mark.parametrize("name", ["run.json", "result.json", "metrics.csv"])
def test_any_other_edited_file_is_named(run, capsys, name):
    Path(shutil.copytree(run, "run"), name).write_text('{"format_version":\n1}')
    assert f"{name}: damaged" in refusal(capsys, qa, "report", "run")


def test_loading_in_threads_leaves_the_filters_and_random_state_alone(run, other_run):
    Reader.load(run)
    filters, interval = list(warnings.filters), sys.getswitchinterval()
    expected = torch.rand(500, generator=torch.manual_seed(0))
    torch.manual_seed(0)
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            loads = pool.map(Reader.load, [run, other_run] * 4)
            drawn = torch.cat([torch.rand(1) for _ in range(499)])
            assert len(list(loads)) == 8
    finally:
        sys.setswitchinterval(interval)
    assert torch.cat([drawn, torch.rand(1)]).equal(expected) and warnings.filters == filters


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_answers(run):
    code = f"""
import os, signal, torch, qa_lightning as qa
torch.set_num_threads(2)
reader = qa.Reader.load({str(run)!r})
ask = lambda: reader.answer({QUESTION!r}, {CONTEXT!r} * 40).text
expected = ask()
if not os.fork():
    signal.alarm(120)
    os._exit(ask() != expected)
assert expected and os.wait()[1] == 0
"""
    finish(start("-c", code))


def test_output_that_lacks_a_character_escapes_it(run, other_run):
    code = f"""
from qa_lightning.cli.app import main
main(["ask", {str(run)!r}, "--context", "\\u72d0\\u72f8", "--question", "Who?"])
main(["report", {str(run)!r}, {str(other_run)!r}])
"""
    out, _ = finish(start("-c", code, PYTHONIOENCODING="ascii"))
    assert r"\u72d0\u72f8" in out and r"B \u2212 A" in out


def test_sizes_that_cannot_work_name_their_argument(run, monkeypatch):
    reader = Reader.load(run, max_tokens=100_000)
    assert is_span_of(CONTEXT, reader.answer(QUESTION, CONTEXT))
    monkeypatch.setattr("qa_lightning.windows.LONG", 10**6)  # as with a huge window
    with pytest.raises(QAError, match=r"^max_tokens=100000: too many spans"):
        reader.answer(QUESTION, "fox " * 8000)
    for top in (1.5, "3", True, 0):
        with pytest.raises(QAError, match=r"^top="):
            reader.answers(QUESTION, CONTEXT, top=top)
