"""A long context is read in its best passages, on every path."""

from pathlib import Path

import pytest

from qa_lightning import Reader
from qa_lightning.data.files.examples import read_examples
from qa_lightning.storage import checkpoint
from tests.support import CONTEXT, is_span_of, printed_json, read_json, record, train, write_records

ASKED = "How many apples did the fox hide?"
FILLER = "Rain fell on a quiet valley through a night, and a river rose slowly. " * 2


def article(paragraph=CONTEXT, others=60):
    return "".join(f"{FILLER}{n}\n\n" for n in range(others)) + paragraph


@pytest.mark.parametrize("kind", ["run", "transformer"])
def test_every_path_reads_the_best_passages(kind, request):
    model = request.getfixturevalue(kind)
    reader, text = Reader.load(model if kind == "run" else f"hf:{model}"), article()
    answer = reader.answer(ASKED, text)
    assert answer == reader.answer(ASKED, text, passages=5) and is_span_of(text, answer)
    short, long = reader.predict([record(1, question=ASKED), record(2, text, ASKED)])
    assert (long.start, long.score) == (answer.start, pytest.approx(answer.score, rel=1e-4))
    assert short.score == pytest.approx(reader.answer(ASKED, CONTEXT).score, rel=1e-4)
    assert reader(question=ASKED, context=text)["start"] == answer.start
    seen = reader.inspect(ASKED, text)
    assert len(seen.start) < 40 and answer.start in seen.offsets[:, 0]
    assert seen.context_tokens == [text[start:end] for start, end in seen.offsets]


@pytest.mark.parametrize("kind", ["no_answer=false", "no_answer=true"])
def test_training_scores_a_long_context_as_evaluate_does(sample, kind, capsys):
    examples = read_examples(sample.dev)[0]
    others = "\f".join(dict.fromkeys(e.context for e in examples))
    texts = [
        article(f"# Notes\n\n{others}\n\n", 35) if n % 3 else e.context
        for n, e in enumerate(examples)
    ]
    rows = [record(e.id, x, e.question, e.answers[0]) for e, x in zip(examples, texts, strict=True)]
    dev = write_records("dev.jsonl", *rows)
    result = train(sample, "run", f"data.dev={dev}", kind, "answer_bias=5", "optimizer.lr=0.02")
    scores = printed_json(capsys, "evaluate", "run", "--predictions", "again.json")
    assert scores["f1"] == result["f1"] > 0
    assert read_json("again.json") == read_json("run/predictions.json")
    stored = checkpoint.read(Path("run/checkpoints/best.ckpt"))[checkpoint.KEY]["evaluation"]
    expected = [answer.score for answer in Reader.load("run").predict(rows)]
    assert stored["probabilities"].tolist() == pytest.approx(expected, rel=1e-3)


def test_an_unusable_row_beside_a_long_one_gets_an_empty_answer(run):
    rows = [record(1, " " * 6000), record(2, article(), ""), record(3, article(), ASKED)]
    with pytest.warns(UserWarning, match="unusable"):
        assert [answer.text for answer in Reader.load(run).predict(rows)] == ["", "", "12"]


def test_a_model_with_a_larger_window_reads_more_at_once(run):
    contents = checkpoint.read(run / "checkpoints/best.ckpt")
    contents[checkpoint.KEY]["config"]["window"] = 2000
    checkpoint.write(Path("wide.pt"), contents)
    assert len(Reader.load("wide.pt").inspect(ASKED, article()).start) > 1900


def test_a_file_of_4_mb_is_answered(run, capsys):
    text = article(others=28_000)
    assert Path("book.txt").write_text(text) > 4e6
    answer = printed_json(capsys, "ask", run, "--context-file", "book.txt", "--question", ASKED)
    assert (answer["text"], answer["start"]) == ("12", text.rindex("12"))
    assert Reader.load(run)(question=ASKED, context=text)["answer"] == "12"
