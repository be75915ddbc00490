"""What an exported file holds, and that it answers alike everywhere."""

import shutil
from pathlib import Path

import pytest
import torch

from qa_lightning import QAError, Reader
from qa_lightning.onnx import export as onnx_export
from qa_lightning.onnx.runtime import InOnnx
from qa_lightning.storage import checkpoint
from qa_lightning.storage.checkpoint import SavedModel
from tests.support import (
    CONTEXT,
    QUESTION,
    ROOT,
    qa,
    qa_train,
    record,
    refusal,
    train,
    write_records,
)

UNSEEN = CONTEXT.replace("fox", "zebra")  # the vector file has it, and the training set does not
KINDS = pytest.mark.parametrize("output", ["model.pt", "model.onnx"])


def header(file):
    return (InOnnx(Path(file)).saved if file.endswith("onnx") else SavedModel.load(file)).header


@KINDS
def test_it_uses_the_vector_file_only_if_that_is_named(run, sample, output):
    qa("export", run, "--output", output, "--words", 0)
    here = Reader.load(output).answer(QUESTION, UNSEEN)
    unknown = Reader.load(output).answer(QUESTION, UNSEEN.replace("zebra", "qwxyz"))
    assert here.score == unknown.score
    named, full = Reader.load(output, vectors=sample.vectors), Reader.load(run)
    expected = full.answer(QUESTION, UNSEEN).score
    assert named.answer(QUESTION, UNSEEN).score == pytest.approx(expected, rel=1e-4) != here.score


def test_a_released_export_still_uses_its_vector_file(run):
    """It had the header of a checkpoint, with `common` words."""
    contents = checkpoint.read(run / "checkpoints/best.ckpt")
    del contents[checkpoint.KEY]["first_own"]
    contents[checkpoint.KEY]["common"] = {"words": "yak", "vectors": torch.ones(1, 12)}
    checkpoint.write(Path("old.pt"), contents)
    old, full = (Reader.load(each).answer(QUESTION, UNSEEN) for each in ("old.pt", run))
    assert old == full


@KINDS
def test_it_holds_no_path(run, transformer, output, tmp_path_factory):
    contents = checkpoint.read(run / "checkpoints/best.ckpt")
    config = contents[checkpoint.KEY]["config"]
    config |= {"init_from": "hf:/home/ines/bert", "plugins": ["/home/ines/dot.py"]}
    config["data"]["test"] = config["data"]["train"] = ["/home/ines/a.json", r"C:\ines\b.csv"]
    config["logger"]["entity"], config["trainer"]["own"] = "ines", {"folder": "~/ines/logs"}
    checkpoint.write(Path("own.ckpt"), contents)
    for source in ("own.ckpt", f"hf:{transformer}"):
        qa("export", source, "--output", output)
        data = Path(output).read_bytes()
        for private in (tmp_path_factory.getbasetemp(), ROOT, Path(torch.__file__).parent, "ines/"):
            assert str(private).encode() not in data
        assert "ines" not in str(header(output)["config"])
        assert Reader.load(output).answer(QUESTION, CONTEXT).text


@KINDS
def test_it_gives_away_little_of_private_data_and_says_how_much(sample, output, capsys):
    rows = (record(n, f"Zed Yoon owes {n + 73100} to Abe.", "Who?", "Abe") for n in range(6))
    own = f"data.train={write_records('own.jsonl', *rows)}", "embedding.min_count=2"
    train(sample, "run", *own, "embedding=random", "embedding.path=null")
    assert "73105" in header("run")["pruned"] and header("run")["words"].startswith("zed\nyoon")
    qa("export", "run", "--output", output)
    assert "Of its words, 8 came from your own data alone" in capsys.readouterr().out
    assert header(output)["pruned"] == "" and b"73105" not in Path(output).read_bytes()
    assert header(output)["words"].split() == [".", "?", "abe", "owes", "to", "who", "yoon", "zed"]
    ours, theirs = (
        Reader.load(m).answer("Who?", "Zed owes 73105 to Abe.") for m in ("run", output)
    )
    assert theirs.score == pytest.approx(ours.score, rel=1e-4)


def test_words_of_a_public_set_or_common_ones_are_not_counted_as_the_users(run, sample, capsys):
    quick = "logger=csv", "trainer.max_steps=1", "trainer.accelerator=cpu", "embedding.min_count=1"
    qa_train(
        "experiment=demo",
        "hidden_size=4",
        "data.train_sample=4",
        *quick,
        "run_dir=base",
    )
    own = write_records("own.jsonl", record(context=f"{CONTEXT[:25]}. Zqx, Qzx."))
    qa_train("init_from=base", f"data.train={own}", f"data.dev={own}", *quick, "run_dir=tuned")
    assert {"zqx", "qzx"} == {*header("tuned")["words"].split()} - {
        *header("base")["words"].split()
    }
    for source, expected in (("base", 0), ("tuned", 2), (run, 0)):
        capsys.readouterr()
        qa("export", source)
        said = capsys.readouterr().out
        assert f"Of its words, {expected} came" in said if expected else "own data" not in said


def test_an_export_can_be_fine_tuned_with_its_vector_file(run, sample):
    qa("export", run)
    files = f"data.train={sample.train}", f"embedding.path={shutil.copy(sample.vectors, 'v.txt')}"
    qa_train("init_from=model.pt", *files, "logger=csv", "trainer.max_steps=1", "run_dir=tuned")
    assert header("tuned")["words"].startswith(header("model.pt")["words"])
    assert "exported" not in header("tuned")


@KINDS
def test_it_replaces_only_an_export(run, output, capsys):
    before = Path(shutil.copy(run / "checkpoints/best.ckpt", output)).read_bytes()
    assert "--force" in refusal(capsys, qa, "export", run, "--output", output)
    assert ".pt or .onnx" in refusal(capsys, qa, "export", run, "--output", "labels.xlsx")
    assert Path(output).read_bytes() == before and len(list(Path().iterdir())) == 1
    qa("export", run, "--output", output, "--force")
    qa("export", run, "--output", output)
    assert header(output)["exported"]


def test_an_int8_model_answers_alike_alone_and_in_a_batch(run):
    qa("export", run, "--output", "small.onnx", "--int8")
    reader, texts = Reader.load("small.onnx"), [CONTEXT[n:] for n in range(0, 60, 5)]
    assert b"DynamicQuantize" in Path("small.onnx").read_bytes()
    rows = [{"question": QUESTION, "context": text} for text in texts]
    assert reader.predict(rows) == [reader.answer(QUESTION, text) for text in texts]


def test_a_model_too_large_for_onnx_is_refused_before_it_is_traced(run):
    saved = SavedModel.load(run)
    saved.network.register_buffer("large", torch.zeros(1).expand(2**29))  # which takes no memory
    with pytest.raises(QAError, match=r"would take 2\.1 GB in ONNX.*as a \.pt file$"):
        onnx_export.export(saved, None, Path("model.onnx"), 0, int8=False)
    assert not list(Path().iterdir())
