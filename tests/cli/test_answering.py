import io
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from qa_lightning import Reader
from qa_lightning.data.files.identity import content_id
from tests.support import (
    CONTEXT,
    QUESTION,
    printed_json,
    qa,
    read_json,
    record,
    refusal,
    write_records,
)


def pipe(monkeypatch, data):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_ask_shows_the_answer_in_its_sentence(run, capsys):
    qa(
        "ask",
        run,
        "--context",
        f"Apples. {CONTEXT}",
        "--question",
        "How many apples did the fox hide?",
    )
    answer, sentence = capsys.readouterr().out.splitlines()
    assert answer.startswith("12  (probability 0.") and answer.endswith("characters 24-26)")
    assert sentence == "  The red fox hid [12] apples near the old barn on Monday."


def test_ask_gives_the_readers_answers_from_a_file_or_a_pipe(run, capsys, monkeypatch):
    context = CONTEXT.replace(" hid", "\r\nhid")
    expected = [asdict(answer) for answer in Reader.load(run).answers(QUESTION, context, 3)]
    Path("notes.txt").write_bytes(context.encode("utf-8-sig"))
    arguments = "ask", run, "--question", QUESTION
    assert printed_json(capsys, *arguments, "--context-file", "notes.txt", "--top", 3) == [
        answer | {"source": "notes.txt", "page": None} for answer in expected
    ]
    pipe(monkeypatch, context.encode("utf-8-sig"))
    assert printed_json(capsys, *arguments) == expected[0]
    assert list(expected[0]) == ["text", "start", "end", "score", "source", "page"]


def test_without_a_question_ask_keeps_asking(run, capsys, monkeypatch):
    pipe(monkeypatch, f"{QUESTION}\n\n{'why ' * 2000}\nWhen?\n".encode())
    qa("ask", run, "--context", CONTEXT)
    out, err = capsys.readouterr()
    assert out.count("probability") == 2 and "more than 1,000 tokens" in err


def test_control_characters_do_not_reach_the_terminal(run, capsys):
    qa("ask", run, "--context", "\x1b[2Jfox\x07", "--question", QUESTION)
    assert not set("\x1b\x07") & set(capsys.readouterr().out)


@pytest.mark.parametrize(
    "context, message",
    [
        (b" \n", "notes.txt: is empty"),
        (b"caf\xe9", "not UTF-8"),
    ],
    ids=range(2),
)
def test_a_bad_context_is_refused_before_the_model_is_loaded(capsys, context, message):
    Path("notes.txt").write_bytes(context)
    line = refusal(capsys, qa, "ask", "no-run", "--context-file", "notes.txt")
    assert "notes.txt" in line and message in line


def test_predict_answers_unlabelled_questions(run, capsys):
    data = write_records("new.jsonl", {"context": CONTEXT, "question": QUESTION}, record(7))
    best = Reader.load(run).answer(QUESTION, CONTEXT)
    qa("predict", run, data, "--output", "out.json")
    assert best.text and read_json("out.json") == dict.fromkeys(
        [content_id(QUESTION, CONTEXT), "7"], best.text
    )
    qa("predict", run, data, "--output", "out.json", "--top", 2)
    first, second = read_json("out.json")["7"]
    assert first == pytest.approx(asdict(best), abs=1e-5) and second["score"] < first["score"]


def test_no_command_writes_over_an_input_or_a_runs_own_files(run, other_run, sample, capsys):
    data = write_records("new.jsonl", record())
    qa("export", run, "--output", "model.pt")
    for arguments in (
        ("predict", run, data, "--output", data),
        ("predict", run, data, "--output", sample.dev, "--force"),
        ("predict", run, data, "--output", other_run / "predictions.json"),
        ("evaluate", run, "--data", data, "--predictions", run / "result.json"),
        ("export", "model.pt", "--output", "model.pt"),
        ("export", run / "checkpoints/best.ckpt", "--output", run / "checkpoints/last.ckpt"),
    ):
        assert "choose another name" in refusal(capsys, qa, *arguments)
    assert "does not exist" in refusal(capsys, qa, "export", run, "--output", "nowhere/model.pt")


def test_check_sums_a_file_up(sample, capsys):
    data = write_records(
        "mine.jsonl",
        record("a", "fox wolf", "yak ?", "fox", 2),
        record("b", "fox wolf", "?", answers=[]),
    )
    summary = printed_json(capsys, "check", data, "--vectors", sample.vectors)
    assert (summary["questions"], summary["paragraphs"], summary["coverage"]) == (2, 1, 80)
    assert summary["tokens"]["question"]["mean"] == 1.5 and list(summary["repairs"].values()) == [
        1,
        1,
    ]
    qa("check", data)
    out = capsys.readouterr().out
    assert "nearest occurrence of their text: 1" in out and "Coverage is not measured" in out


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from qa_lightning.cli.app import main; sys.argv = ['qa', '--help']; main();"
        "print({'torch', 'numpy', 'hydra', 'wandb', 'rich'} & set(sys.modules))"
    )
    out = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "evaluate" in out and out.endswith("set()\n")
