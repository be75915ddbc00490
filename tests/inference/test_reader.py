import shutil
from pathlib import Path

import pytest
import torch

from qa_lightning import QAError, Reader
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.errors import MissingVectorsWarning
from qa_lightning.storage import checkpoint
from tests.support import (
    CONTEXT,
    QUESTION,
    is_span_of,
    printed_json,
    qa,
    read_json,
    record,
    train,
    write_records,
)

UNSEEN = CONTEXT.replace("fox", "zebra")  # the vector file has it, and the training set does not


def all_spans(reader):
    return {(a.start, a.end): a.score for a in reader.answers(QUESTION, CONTEXT, top=9999)}


def test_answers_are_distinct_ranked_slices_of_the_text(run):
    context = "  Déjà 🦊 vu:\r\n" + CONTEXT
    answers = Reader.load(run).answers(QUESTION, context, top=5)
    assert all(is_span_of(context, a) for a in answers)
    assert len({(a.start, a.end) for a in answers}) == 5
    assert [a.score for a in answers] == sorted((a.score for a in answers), reverse=True)
    assert [a.text for a in Reader.load(run, search="greedy").answers("?", "fox", 5)] == ["fox"]


def test_the_longest_span_can_be_changed(run):
    assert len(all_spans(Reader.load(run, max_tokens=1))) == 17
    assert len(all_spans(Reader.load(run, max_tokens=2))) == 17 + 16
    assert len(all_spans(Reader.load(run, search="beam", width=3, max_tokens=1))) == 3


def test_an_ensemble_multiplies_span_probabilities(run, other_run, sample, capsys):
    a, b = (all_spans(Reader.load(each)) for each in (run, other_run))
    together = all_spans(Reader.load(run, other_run))
    assert together == pytest.approx({span: (a[span] * b[span]) ** 0.5 for span in a}, rel=1e-3)
    assert printed_json(capsys, "evaluate", run, run)["f1"] == read_json(run / "result.json")["f1"]


@pytest.mark.parametrize(
    "options, message",
    [
        ({"search": "best"}, "search: Invalid enum value 'best'"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"search": "greedy", "max_tokens": 3}, "greedy search has no longest span"),
        ({"device": "abacus"}, "device=abacus"),
    ],
)
def test_wrong_options_are_refused(run, options, message):
    with pytest.raises(QAError, match=message):
        Reader.load(run, **options)


@pytest.mark.parametrize("question, context", [(None, "fox"), ("Who?", float("nan")), ("", "fox")])
def test_a_missing_text_is_refused(run, question, context):
    with pytest.raises(QAError, match=r"must be text|is empty"):
        Reader.load(run).answer(question, context)


def test_a_text_of_several_windows_has_one_distribution(run):
    document = "I am. " * 700 + CONTEXT
    answers = Reader.load(run, max_tokens=3).answers(QUESTION, document, top=99_999)
    assert len(answers) == 3 * (3 * 700 + 17) - 3 and sum(a.score for a in answers) <= 1
    assert all(is_span_of(document, a) for a in answers)


def test_a_score_does_not_depend_on_the_set_being_named_in_training(sample):
    data = write_records("new.jsonl", record("a", UNSEEN))
    train(sample, "named", f"data.dev={data}")
    train(sample, "unnamed")
    named, unnamed = (Reader.load(run).answer(QUESTION, UNSEEN) for run in ("named", "unnamed"))
    assert (
        named == unnamed != Reader.load("named").answer(QUESTION, UNSEEN.replace("zebra", "qwxyz"))
    )


def test_a_model_on_another_machine(sample, tmp_path, monkeypatch, capsys):
    vectors = Path(shutil.copy(sample.vectors, "vectors.txt"))
    train(sample, "run", f"embedding.path={vectors}")
    expected = Reader.load("run").answer(QUESTION, UNSEEN)
    qa("export", "run", "--output", "model.pt")
    qa("export", "run", "--output", "small.pt", "--words", 2)
    held = set(checkpoint.SavedModel.load("run").vocabulary.words)
    commonest = [word for word in Vectors.read(vectors).words if word not in held][:2]
    assert checkpoint.read(Path("small.pt"))[checkpoint.KEY]["common"]["words"].split() == commonest

    monkeypatch.setenv("QA_CACHE_DIR", str(tmp_path / "empty"))
    vectors.write_text("zebra " + "1 " * 12)  # the same name, but not the same file
    assert Reader.load("model.pt").answer(QUESTION, UNSEEN) == expected
    with pytest.warns(MissingVectorsWarning, match="its vector file is not available") as warned:
        assert Reader.load("run").answer(QUESTION, UNSEEN) != expected
    assert [each.filename for each in warned] == [__file__]
    asked = "--context", UNSEEN, "--question", QUESTION
    exported = "export", "--output", "again.pt"
    for command, *others in (("ask", *asked), ("inspect", *asked), ("evaluate",), exported):
        capsys.readouterr()
        qa(command, "run", *others)
        (line,) = capsys.readouterr().err.splitlines()
        assert "best.ckpt: its vector file is not available" in line
    with pytest.raises(QAError, match="not the vector file"):
        Reader.load("run", vectors=vectors)
    assert Reader.load("run", vectors=sample.vectors).answer(QUESTION, UNSEEN) == expected
    train(sample, "other", f"embedding.path={vectors}")
    assert Reader.load("run", "other", vectors=sample.vectors).answer(QUESTION, UNSEEN).text


class Planted:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def edited(change):
    def write(path, original):
        contents = checkpoint.read(original)
        change(contents, contents[checkpoint.KEY])
        torch.save(contents, path)

    return write


@pytest.mark.parametrize(
    "write, message",
    [
        (lambda path, original: path.write_bytes(original.read_bytes()[:5000]), "cut short"),
        (lambda path, _: path.write_text("hello"), "another kind of file"),
        (lambda path, _: torch.save({"state_dict": {}}, path), "another program saved it"),
        (lambda path, _: torch.save(Planted(), path), "not a qa-lightning model"),
        (edited(lambda _, h: h.update(format_version=99)), "format version 99.*upgrade"),
        (edited(lambda _, h: h["tokenizer"].update(version=99)), "needs the tokenizer"),
        (edited(lambda _, h: h["config"]["encoder"].update(name="os.system")), "no installed"),
        (edited(lambda _, h: h.pop("vectors_sha256")), "damaged model"),
        (edited(lambda c, _: c["state_dict"].popitem()), "damaged model"),
    ],
    ids=range(9),
)
def test_a_cut_or_foreign_checkpoint_is_named_and_never_run(run, write, message):
    write(Path("model.pt"), run / "checkpoints/best.ckpt")
    with pytest.raises(QAError, match=f"^model.pt: .*{message}"):
        Reader.load("model.pt")
    assert not Path("ran").exists()


def test_loading_leaves_the_callers_random_state_alone(run):
    before = torch.get_rng_state()
    Reader.load(run).answer(QUESTION, CONTEXT)
    assert torch.get_rng_state().equal(before)
