"""`loss=distill`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from qa_lightning import Reader
from qa_lightning.data.files.examples import read_examples
from qa_lightning.inference import teacher
from qa_lightning.inference.engine import Engine
from qa_lightning.storage import checkpoint
from qa_lightning.training.contract_checks import CHECKS, failure
from qa_lightning.training.preparation import prepare
from tests.support import (
    configure,
    files_of,
    qa,
    qa_train,
    read_json,
    refusal,
    train,
    write_records,
)


@pytest.fixture
def read(monkeypatch, tmp_path):
    """How many questions the teacher has read, in each group, since an empty cache."""
    monkeypatch.setenv("QA_CACHE_DIR", str(tmp_path / "cache"))
    counts, beliefs = [], Engine.beliefs

    def counting(engine, corpus, top):
        counts.append(len(corpus.examples))
        return beliefs(engine, corpus, top)

    monkeypatch.setattr(Engine, "beliefs", counting)
    return counts


def prepared(sample, run, *overrides):
    return prepare(configure(*sample.arguments("loss=distill", f"loss.teacher={run}", *overrides)))


def unlabelled(sample):
    rows = ({"question": e.question, "context": e.context} for e in read_examples(sample.train)[0])
    return write_records("unlabelled.jsonl", *rows)


@pytest.mark.parametrize("decoder, steps", [("ans_ptr", 2), ("ans_ptr_sequence", 1)])
def test_the_loss_is_the_cross_entropy_with_the_teachers_spans(sample, run, decoder, steps):
    module = prepared(sample, run, f"decoder={decoder}", "loss.temperature=3", "loss.weight=0.25")
    questions, network = module.data.train, module.network.eval()
    batch = questions[np.array([5])].map(torch.tensor)
    terms, pointers = module.step(batch).terms, network(batch)

    answers = Reader.load(run).answers(*questions.pairs[5], top=teacher.SPANS)
    weights = torch.tensor([each.score for each in answers]) ** (1 / 3)
    student = (pointers.steps(2)[0] / 3).log_softmax(1)
    first, length = questions.context[5]
    starts, ends = questions.corpus.offsets[first : first + length].T.tolist()
    expected = 0
    for answer, weight in zip(answers, weights / weights.sum(), strict=True):
        places = starts.index(answer.start), ends.index(answer.end)
        expected -= weight * sum(student[k, places[k]] for k in range(steps))
    assert terms["teacher"].item() == pytest.approx(0.25 * 9 * expected.item(), rel=1e-4)
    assert terms["likelihood"].item() == pytest.approx(0.75 * pointers.loss(batch.gold).item())


def test_a_student_learns_from_unlabelled_questions(sample, run, capsys):
    few = write_records("few.jsonl", {"question": "Who?", "context": "A fox.", "answer": "fox"})
    settings = "hidden_size=24", "trainer.max_epochs=8", "optimizer.lr=0.02", "loss=distill"
    files = f"data.train=[{few},{unlabelled(sample)}]"
    result = train(sample, "student", *settings, f"loss.teacher={run}", files)
    count = len(read_examples(sample.train)[0])
    assert f"trained on the teacher's answers: {count}" in capsys.readouterr().out
    assert result["train_questions"] == count + 1
    assert result["f1"] > 0.7 * read_json(run / "result.json")["f1"] > 20
    qa("export", "student", "--output", "model.pt")
    assert checkpoint.read(Path("model.pt"))[checkpoint.KEY]["config"]["loss"]["teacher"] == "run"


def test_unlabelled_questions_about_the_holdout_are_not_trained_on(sample, run):
    rows = [
        {"question": f"{e.question}{mark}", "context": e.context, "answer": answer}
        for e in read_examples(sample.train)[0]
        for mark, answer in (("", e.answers[0]), ("?", None))
    ]
    files = f"data.train={write_records('both.jsonl', *rows)}", "data.dev=null"
    data = prepared(sample, run, *files).data
    trained, held = ({e.context for e in each.examples} for each in (data.train, data.selection))
    assert held and not trained & held and len(data.train) == len(rows) - 2 * len(data.selection)


def test_the_teacher_reads_each_question_once_and_goes_on_after_a_stop(
    sample, run, other_run, read, monkeypatch
):
    whole, reading = teacher.Teacher.read, []

    def stopping(*arguments):
        if reading:
            raise KeyboardInterrupt
        reading.append(whole(*arguments))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(teacher.Teacher, "read", stopping)
        prepared(sample, run)
    count = len(prepared(sample, run).data.train)
    assert len(read) > 1 and sum(read) == count
    moved = f"data.train={shutil.copy(sample.train, 'moved.json')}"
    prepared(sample, shutil.copytree(run, "moved"), moved, "loss.temperature=1", "encoder=lstm")
    assert sum(read) == count
    prepared(sample, f"[{run},{other_run}]")
    assert sum(read) == 2 * count


def test_a_run_resumes_only_with_the_teacher_that_it_began_with(sample, run, other_run, capsys):
    best = shutil.copytree(run, Path("teacher")) / "checkpoints/best.ckpt"
    train(sample, "student", "loss=distill", "loss.teacher=teacher", "trainer.max_epochs=1")
    before, further = files_of("student"), ("resume=student", "trainer.max_epochs=2")
    shutil.copy(other_run / "checkpoints/best.ckpt", best)
    assert "teacher has changed since" in refusal(capsys, qa_train, *further)
    assert files_of("student") == before
    shutil.copy(run / "checkpoints/best.ckpt", best)
    qa_train(*further)
    assert read_json("student/result.json")["epochs"] == 2


def test_the_teacher_reads_in_the_precision_of_training(sample, run, read, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # lacks bfloat16 on many CPUs
    exact, rounded = (
        np.exp(prepared(sample, run, f"trainer.precision={each}").data.train.taught.log_p[:, 0])
        for each in ("32-true", "bf16-mixed")
    )
    assert 0 < np.abs(exact - rounded).mean() < 0.02


def test_a_cropped_context_keeps_the_teachers_spans_on_their_words(sample, run):
    def texts(questions, n):
        spans, log_p, _ = questions.taught
        tokens = questions.corpus.tokens[questions.context[n, 0] :]
        kept = zip(spans[n].tolist(), log_p[n].tolist(), strict=True)
        return {(tuple(tokens[a : z + 1]), p) for (a, z), p in kept if np.isfinite(p)}

    whole, cropped = (prepared(sample, run, f"window={n}").data.train for n in (1000, 12))
    assert all(texts(cropped, n) <= texts(whole, n) for n in range(len(whole)))
    assert 0 < np.isfinite(cropped.taught.log_p).sum() < np.isfinite(whole.taught.log_p).sum()

    module = prepared(sample, run, "data.excerpts=0.5", "data.excerpt_tokens=12")
    both, N = module.data.trained, len(whole)
    assert all(texts(both, N + n) <= texts(both, n) == texts(whole, n) for n in range(N))
    assert module.step.loss.spans[N:].tolist() == cropped.taught.spans.tolist()


def test_wrong_paragraphs_get_the_odds_of_a_teacher_that_can_abstain(sample, run, transformer):
    train(sample, "abstaining", "data.distractors=1")
    module = prepared(sample, "abstaining", "data.distractors=1")
    questions, holds = module.data.train, module.step.loss.holds
    engine = Engine(["abstaining"])
    (said,) = engine.answer(engine.pairs(questions.pairs[-1:]), min_score=1)[0]
    assert questions.distracted[-1] and holds[-1].item() == pytest.approx(1 - said.score, abs=1e-5)

    module = prepared(sample, run, "data.distractors=1")
    assert module.step.loss.holds.tolist() == module.data.train.answerable.tolist()


def test_the_teacher_can_skip_the_wrong_paragraphs(sample, read):
    train(sample, "abstaining", "data.distractors=1")
    module = prepared(sample, "abstaining", "data.distractors=1", "loss.wrong_paragraphs=false")
    wrong, holds = module.data.train.distracted, module.step.loss.holds.numpy()
    assert sum(read) == (~wrong).sum() and wrong.any()
    assert (holds[wrong] == 0).all() and (holds[~wrong] > 0).all()


def test_a_transformer_teaches_nearly_the_same_in_int8(sample, transformer, read):
    taught = f"hf:{transformer}", "data.fraction=0.1"
    exact = prepared(sample, *taught).data.train.taught.log_p[:, 0]
    for _ in range(2):
        rounded = prepared(sample, *taught, "loss.int8=true").data.train.taught.log_p[:, 0]
    assert sum(read) == 2 * len(exact) and np.abs(np.exp(exact) - np.exp(rounded)).mean() < 0.02


def test_a_hub_reader_can_teach(sample, transformer):
    taught = "loss=distill", f"loss.teacher=hf:{transformer}", "data.fraction=0.2"
    assert np.isfinite(train(sample, "student", *taught)["scores"]["dev"]["f1"])
    assert "train/loss/teacher" in Path("student/metrics.csv").read_text()


@pytest.mark.parametrize("others", [(), ("decoder=ans_ptr_sequence", "no_answer=true")])
def test_it_passes_qa_verify(others):
    config = configure("loss=distill", "loss.teacher=any", "hidden_size=24", *others)
    assert {name: failure(check, config) for name, check in CHECKS.items()} == dict.fromkeys(CHECKS)


@pytest.mark.parametrize(
    "given, cause",
    [
        ((), "loss.teacher"),
        (("loss.teacher=nowhere",), "nowhere: no such run folder"),
        (("loss.teacher=[]",), "loss.teacher"),
        (("loss.teacher=a", "loss.weight=2"), "loss.weight"),
    ],
)
def test_refusals(sample, capsys, given, cause):
    assert cause in refusal(capsys, qa_train, *sample.arguments("loss=distill", *given))
