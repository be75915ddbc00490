"""Training a reader to abstain, abstaining, and scoring that."""

import csv
import logging
import math
import random
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from qa_lightning import QAError, Reader
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.distractors import find_distractors, with_retrieved, with_unrelated
from qa_lightning.data.files.examples import Example, read_examples
from qa_lightning.inference.engine import Engine
from qa_lightning.reporting.analysis import Analysis
from qa_lightning.scoring.abstaining import Rule
from qa_lightning.scoring.competition import Answer, Reading, compete
from qa_lightning.training.preparation import prepare
from tests.support import (
    CONTEXT,
    QUESTION,
    configure,
    metrics,
    options,
    printed_json,
    qa,
    qa_train,
    read_json,
    record,
    refusal,
    train,
    write_json,
    write_records,
)

IMPOSSIBLE = "Why did the zebra watch?"


def with_unanswerable(source, path):
    rows = []
    for n, e in enumerate(read_examples(source)[0]):
        rows.append(record(e.id, e.context, e.question, e.answers[0], e.span[0]))
        rows += [record(f"no{n}", e.context, IMPOSSIBLE, answers=[])] * (n % 3 == 0)
    return write_records(path, *rows)


@pytest.fixture(scope="module")
def careful(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("careful")
    files = [
        f"data.{name}={with_unanswerable(getattr(sample, name), folder / f'{name}.jsonl')}"
        for name in ("train", "dev")
    ]
    settings = "no_answer=true", "hidden_size=24", "trainer.max_epochs=8", "optimizer.lr=0.02"
    train(sample, folder / "run", *files, *settings)
    return folder / "run"


def test_it_learns_to_abstain_and_says_so(careful, capsys):
    reader = Reader.load(careful)
    (none,) = reader.answers(IMPOSSIBLE, CONTEXT, top=3)
    assert (none.text, none.start, none.end) == ("", 0, 0) and none.score > 0.5
    assert reader.answer("How many apples did the fox hide?", CONTEXT).text
    qa("ask", careful, "--context", CONTEXT, "--question", IMPOSSIBLE)
    assert capsys.readouterr().out.startswith("(no answer: the text does not seem to hold one")
    assert reader(question=IMPOSSIBLE, context=CONTEXT)["answer"]
    assert not reader(question=IMPOSSIBLE, context=CONTEXT, handle_impossible_answer=True)["answer"]


def test_the_bias_moves_the_choice_and_no_score():
    span = Answer("apples", 0, 6, 0.5)
    readings = [Reading([span], math.log(1 / 4))]  # the span has 0.1, and no answer 0.8
    rules = (Rule(bias=math.log(lead)) for lead in (7.9, 8.1))
    (none,), (found,) = (compete(readings, [0.0], None, rule) for rule in rules)
    assert (none.text, none.score) == ("", pytest.approx(0.8))
    assert (found.text, found.score) == ("apples", pytest.approx(0.1))


@pytest.mark.parametrize("given_an_answer", [0.001, 0.9])
def test_abstain_above_ignores_how_sure_the_best_span_is(given_an_answer):
    readings = [Reading([Answer("apples", 0, 6, given_an_answer)], math.log(1 / 4))]
    said = [compete(readings, [0.0], None, Rule(above=above))[0].text for above in (0.79, 0.81)]
    assert said == ["", "apples"]


def test_abstain_above_can_be_set_when_a_model_is_loaded(careful, run, capsys):
    assert Reader.load(careful, abstain_above=1).answer(IMPOSSIBLE, CONTEXT).text
    asked = "--context", CONTEXT, "--question", "How many apples did the fox hide?"
    assert not printed_json(capsys, "ask", careful, *asked, "--abstain-above", 0)["text"]
    assert "not trained to abstain" in refusal(capsys, qa, "ask", run, *asked, "--abstain-above", 1)
    with pytest.raises(QAError, match="abstain_above=2: expected a probability"):
        Reader.load(careful, abstain_above=2)


def test_training_abstains_by_the_threshold_and_fine_tuning_keeps_it(sample):
    assert train(sample, "shy", "no_answer=true", "abstain_above=0")["f1"] == 0
    qa_train(
        "init_from=shy",
        f"data.train={sample.train}",
        "trainer.max_steps=1",
        "logger=csv",
        "run_dir=tuned",
    )
    assert Engine(["tuned"]).rule == Rule(above=0)


def test_a_fraction_of_the_wrong_paragraphs_is_used_in_each_epoch(sample):
    data = prepare(configure(*sample.arguments("data.distractors=0.25"))).data
    wrong, order = data.train.distracted, data._training_order()
    first, second = (np.concatenate(order.epoch(n)) for n in (0, 1))
    assert sorted(first[~wrong[first]]) == np.flatnonzero(~wrong).tolist()
    assert wrong[first].sum() == math.ceil(wrong.sum() / 4) and set(first) != set(second)


def test_unrelated_paragraphs_come_from_other_articles_and_lack_the_answer():
    examples = [
        Example(f"{a}{p}", f"Article {a}", f"Word{p} of text{a}.", "What?", [f"Word{p}"], (0, 5))
        for a in range(4)
        for p in range(10)
    ]
    corpus = Corpus.of(examples)
    similar = np.array([(n, n - n % 10 + (n + 1) % 10) for n in range(40)] * 10)
    assert with_unrelated(corpus, similar, 0).tolist() == similar.tolist()
    asked, read = with_unrelated(corpus, similar, 0.5).T
    changed = read != similar[:, 1]
    assert asked.tolist() == similar[:, 0].tolist() and 0.25 < changed.mean() < 0.5
    assert (asked // 10 != read // 10)[changed].all() and (asked % 10 != read % 10).all()


def test_retrieved_paragraphs_are_the_best_hits_in_other_articles_that_lack_the_answer():
    # Each article has one paragraph on each topic. The last one also has the first one's answers.
    texts = [[f"Name{a}x{p} likes topic{p}." for p in range(10)] for a in range(6)]
    texts[5] = [f"{text} So does Name0x{p}." for p, text in enumerate(texts[5])]
    examples = [
        Example("", f"Article {a}", text, f"Who likes topic{p}?", [text[:7]], (0, 7))
        for a in range(6)
        for p, text in enumerate(texts[a])
    ]
    corpus = Corpus.of(examples)
    similar = np.array([(n, n - n % 10 + (n + 1) % 10) for n in range(60)] * 10)
    assert with_retrieved(corpus, similar, 0).tolist() == similar.tolist()
    asked, read = with_retrieved(corpus, similar, 0.4).T
    changed = read != similar[:, 1]
    assert asked.tolist() == similar[:, 0].tolist() and 0.3 < changed.mean() < 0.5
    assert ((asked // 10 != read // 10) & (asked % 10 == read % 10))[changed].all()
    assert not (changed & (asked < 10) & (read >= 50)).any()
    unrelated = with_unrelated(corpus, similar, 0.6)[:, 1] != similar[:, 1]
    assert not (changed & unrelated).any()


def test_its_scores_count_unanswerable_questions_unless_told(careful, run, capsys):
    scores, dev = printed_json(capsys, "evaluate", careful), careful.parent / "dev.jsonl"
    assert scores["f1"] == pytest.approx(read_json(careful / "result.json")["f1"])
    assert scores["no_answer_accuracy"] == 100 and scores["unanswerable_left_out"] == 0
    skipping = printed_json(capsys, "evaluate", careful, "--unanswerable", "skip")
    assert skipping["f1"] == pytest.approx(scores["has_answer_f1"])
    with pytest.warns(UserWarning, match="left out"):
        assert "no_answer_accuracy" not in Reader.load(run).evaluate(dev)
    assert Reader.load(run).evaluate(dev, unanswerable="score")["no_answer_accuracy"] == 0


@pytest.mark.parametrize("decoder", options("decoder"))
def test_every_decoder_trains_with_wrong_paragraphs(decoder, sample):
    settings = "data.distractors=2", "answer_bias=5", "trainer.max_steps=2"
    train(sample, "run", f"decoder={decoder}", *settings)
    assert Reader.load("run").evaluate(sample.dev)["f1"] == pytest.approx(
        read_json("run/result.json")["f1"]
    )


def test_wrong_paragraphs_are_similar_and_lack_the_answer():
    texts = ["The fox hid plums.", "A fox ate plums.", *(f"The fox {n} hid." for n in range(5))]
    texts += [f"Rain fell {n} times." for n in range(9)]
    rows = [record(0, texts[0], "What has the fox hid?", "plums")]
    rows += [record(n, text, "Which?", text.split()[1]) for n, text in enumerate(texts) if n]
    pairs = find_distractors(Corpus.read(rows), np.arange(len(rows)), 2)
    chosen = pairs[pairs[:, 0] == 0, 1]
    assert len(set(chosen)) == 2 and set(chosen) <= set(range(2, 7))


def test_a_threshold_works_on_any_model(run, capsys):
    reader = Reader.load(run)
    first, second, _ = reader.answers(QUESTION, CONTEXT)
    assert reader.answers(QUESTION, CONTEXT, min_score=second.score) == [first, second]
    assert Reader.load(run, min_score=1).answer(QUESTION, CONTEXT).text == ""
    qa("ask", run, "--context", CONTEXT, "--question", QUESTION, "--min-score", 1)
    assert "none has a probability of 1 or more" in capsys.readouterr().out
    for wrong in (-0.1, 30, float("nan"), "0.3"):
        with pytest.raises(QAError, match="min_score"):
            reader.answer(QUESTION, CONTEXT, min_score=wrong)


def test_scores_are_those_of_transformers_and_of_torchmetrics(capsys):
    from torchmetrics.functional.text import squad

    file = Path(sys.prefix, "share/transformers-4/transformers/data/metrics/squad_metrics.py")
    if not file.exists():
        pytest.skip("needs the scorer of Transformers 4, which `make test` installs")
    scorer = {"logging": SimpleNamespace(get_logger=logging.getLogger), "__name__": "scorer"}
    exec(re.sub(r"(?m)^from \..*", "", file.read_text("utf-8")), scorer)

    draw = random.Random(0)

    def text():
        return " ".join(
            draw.choices(["The", "a", "fox", "Fox!", "red", ".", "é"], k=draw.randint(1, 3))
        )

    golds = [[text() for _ in range(draw.randint(0, 2))] for _ in range(300)]
    said = {str(n): draw.choice(["", text(), text()]) for n in range(300)}
    rows = [record(n, " ; ".join([*g, "x"]), answers={"text": g}) for n, g in enumerate(golds)]
    files = write_records("dev.jsonl", *rows), write_json("said.json", said)
    ours = printed_json(capsys, "score", *files, "--unanswerable", "score")
    examples = [
        SimpleNamespace(qas_id=str(n), answers=[{"text": each} for each in gold])
        for n, gold in enumerate(golds)
    ]
    theirs = scorer["squad_evaluate"](examples, said)
    keys = {
        "exact_match": "exact",
        "f1": "f1",
        "has_answer_f1": "HasAns_f1",
        "no_answer_accuracy": "NoAns_exact",
    }
    assert [ours[key] for key in keys] == pytest.approx([theirs[key] for key in keys.values()])

    worded = [n for n, gold in enumerate(golds) if gold and all("ox" in each for each in gold)]
    ours = printed_json(
        capsys, "score", write_records("dev.jsonl", *(rows[n] for n in worded)), files[1]
    )
    theirs = squad(
        [{"id": str(n), "prediction_text": said[str(n)]} for n in worded],
        [{"id": str(n), "answers": {"text": golds[n]}} for n in worded],
    )
    assert [ours[key] for key in theirs] == pytest.approx(
        [float(x) for x in theirs.values()], abs=1e-3
    )


def test_the_table_of_thresholds():
    examples = read_examples([record(1), record(2), record(3, answers=[]), record(4, answers=[])])[
        0
    ]
    said = {"1": "red fox", "2": "owl", "3": "owl", "4": ""}
    probabilities = {"1": 0.8, "2": 0.35, "3": 0.15, "4": 0.99}
    rows = Analysis(examples, said, "score").by_threshold(probabilities).rows
    assert {row[0]: row[1:] for row in rows if row[0] in ("0", "0.2", "0.4", "0.9")} == {
        "0": ["3 (75.0%)", "33.3", "33.3", "50.0"],
        "0.2": ["2 (50.0%)", "50.0", "50.0", "75.0"],
        "0.4": ["1 (25.0%)", "100.0", "100.0", "75.0"],
        "0.9": ["0 (0.0%)", "", "", "50.0"],
    }


def test_the_report_tells_what_a_threshold_does(careful, capsys):
    f1 = printed_json(capsys, "evaluate", careful, "--min-score", 0.5)["f1"]
    for data in ([], ["--data", careful.parent / "dev.jsonl"]):  # stored, and answered again
        qa("report", careful, *data, "--output", "report.html")
        (line,) = (x for x in capsys.readouterr().out.splitlines() if x.startswith("0.5 "))
        assert line.endswith(f"{f1:.1f}") and "--min-score" in Path("report.html").read_text()


@pytest.fixture(scope="module")
def careless(careful, sample):
    """It cannot abstain, and has the same dev file."""
    files = [f"data.{name}={careful.parent / name}.jsonl" for name in ("train", "dev")]
    train(sample, careful.parent / "careless", *files, "trainer.max_epochs=4", "optimizer.lr=0.02")
    return careful.parent / "careless"


def test_training_and_every_command_agree_on_a_model_that_abstains(careful, capsys):
    dev, result = careful.parent / "dev.jsonl", read_json(careful / "result.json")
    said, f1 = careful / "predictions.json", result["f1"]
    assert f1 != result["scores"]["dev"]["has_answer_f1"]
    found = [
        max(float(row["dev/f1"]) for row in metrics(careful) if "dev/f1" in row),
        Reader.load(careful).evaluate(dev)["f1"],
        printed_json(capsys, "evaluate", careful)["f1"],
        printed_json(capsys, "score", dev, said, "--unanswerable", "score")["f1"],
    ]
    assert found == pytest.approx([f1] * 4, abs=1e-3)
    qa("report", careful, "--output", "report.html")
    assert f"F1 {f1:.2f}" in capsys.readouterr().out.splitlines()[0]


@pytest.mark.parametrize("option", [(), ("--unanswerable", "skip")])
def test_a_comparison_scores_both_sides_by_one_rule(careful, careless, option, capsys):
    rule = option or ("--unanswerable", "score")
    a, b = (printed_json(capsys, "evaluate", each, *rule)["f1"] for each in (careful, careless))
    qa("report", careful, careless, *option, "--output", "two.html")
    assert f"B − A in F1: {b - a:+.2f}" in capsys.readouterr().out
    qa("report", careful.parent, *option, "--output", "sweep.html")
    rows = csv.DictReader(Path("sweep.table.csv").read_text("utf-8-sig").splitlines())
    assert sorted(row["F1"] for row in rows) == sorted(f"{f1:.2f}" for f1 in (a, b))
    rows = csv.DictReader(Path("sweep.seeds.csv").read_text("utf-8-sig").splitlines())
    assert sorted(float(row["f1"]) for row in rows) == pytest.approx(sorted([a, b]))


def test_the_wandb_panels_score_as_the_run_does(careful, sample):
    files = [f"data.{name}={careful.parent / name}.jsonl" for name in ("train", "dev")]
    result = train(sample, "run", *files, "no_answer=true", "logger=wandb")
    (file,) = Path("run").glob("wandb/offline-run-*/files/media/table/by_answer_length*")
    _, questions, _, f1 = zip(*read_json(file)["data"], strict=True)
    assert np.average(f1, weights=questions) == pytest.approx(result["f1"])
    assert sum(questions) == result["scores"]["dev"]["questions"]
