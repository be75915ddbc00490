"""A command replaces only a file that it wrote, and that nobody has edited."""

import json
import os
import shutil
import stat
from pathlib import Path

import pandas as pd
import pytest

from qa_lightning.cli.outputs import Output
from qa_lightning.errors import QAError
from tests.support import CONTEXT, QUESTION, qa, read_json, refusal, write_json

ROW = {"question": QUESTION, "context": CONTEXT}


def sheet(name, rows):
    pd.DataFrame(rows).to_csv(name, index=False)
    return name


@pytest.fixture
def commands(run):
    """Each lacks only its output's name."""
    data = sheet("asked.csv", [ROW | {"answer": "red fox"}])
    return {
        "predict": ("predict", run, data, "--output"),
        "details": ("predict", run, data, "--details", "--output"),
        "evaluate": ("evaluate", run, "--data", data, "--predictions"),
        "check": ("check", data, "--output"),
    }


def check_kept(capsys, *command):
    before = Path(command[-1]).read_bytes()
    assert "add --force" in refusal(capsys, qa, *command)
    assert Path(command[-1]).read_bytes() == before


@pytest.mark.parametrize("name", ["predict", "details", "evaluate", "check"])
def test_json_replaces_only_its_own_kind_unless_forced(commands, name, sample, capsys):
    command = *commands[name], "out.json"
    qa(*commands["predict" if name == "check" else "check"], "other.json")
    write_json("settings.json", {"name": "mine"})
    Path("binary").write_bytes(b'{\n "\xff')
    for theirs in (sample.dev, "other.json", "settings.json", "asked.csv", "binary"):
        shutil.copy(theirs, "out.json")
        check_kept(capsys, *command)
    qa(*command, "--force")
    written = read_json("out.json")
    qa(*command)
    Path("out.json").write_text("")  # as mktemp leaves it
    qa(*command)
    assert read_json("out.json") == written


@pytest.mark.parametrize("output", ["out.xls", "out.jsonl", "out.json.gz", "out"])
def test_an_ending_that_we_do_not_write_is_refused_before_any_work(capsys, output):
    for command in (
        ("predict", "no-run", "no.csv", "--output"),
        ("evaluate", "no-run", "--predictions"),
        ("check", "no.csv", "--output"),
    ):
        assert "the name must end in .json" in refusal(capsys, qa, *command, output, "--force")


def test_an_edited_output_is_kept(commands, capsys):
    edits = {
        ("check", "clean.json"): lambda text: text.replace('"text": "red fox"', '"text": "fox"'),
        ("predict", "said.json"): lambda text: text.replace('": "', '": "the '),
        ("evaluate", "scored.json"): lambda text: text.replace('": "', '": "the '),
        ("predict", "said.csv"): lambda text: f"{text}Who watched?,The owl watched.\n",
    }
    for (name, output), edit in edits.items():
        qa(*commands[name], output)
        qa(*commands[name], shutil.copy(output, f"copy-{output}"))
        Path(output).write_bytes(edit(Path(output).read_bytes().decode()).encode())
        check_kept(capsys, *commands[name], output)


@pytest.mark.parametrize("output", ["maps.svg", "model.pt"])
def test_an_edited_figure_or_model_is_kept(run, output, capsys):
    asked = "inspect", run, "--question", "Who?", "--context", "A fox."
    command = *(asked if output == "maps.svg" else ("export", run)), "--output", output
    qa(*command)
    qa(*command)
    Path(output).write_bytes(Path(output).read_bytes() + b"<!-- mine -->")
    check_kept(capsys, *command)
    qa(*command, "--force")
    assert not Path(output).read_bytes().endswith(b"<!-- mine -->")


def test_without_its_cache_an_output_is_written_and_then_kept(commands, capsys, monkeypatch):
    qa(*commands["check"], "out.json")
    monkeypatch.setenv("QA_CACHE_DIR", "asked.csv/cannot-be-made")
    check_kept(capsys, *commands["check"], "out.json")
    qa(*commands["check"], "new.json")
    assert read_json("new.json") == read_json("out.json")


def test_an_edit_made_while_the_command_works_is_kept():
    output = Output(Path("out.json"), "answers", [".json"], force=False)
    Path("out.json").write_text("mine")
    with pytest.raises(QAError, match="--force"):
        output.write("ours")
    assert Path("out.json").read_text() == "mine"


def test_a_labelled_sheet_is_never_replaced_unasked(commands, run, capsys):
    labelled = sheet("labelled.csv", [ROW | {"answer": "fox"}])
    check_kept(capsys, *commands["predict"], labelled)
    check_kept(capsys, *commands["predict"], sheet("unlabelled.csv", [ROW]))
    for name in ("evaluate", "check"):
        assert "must end in" in refusal(capsys, qa, *commands[name], labelled, "--force")
    assert "also an input" in refusal(capsys, qa, *commands["predict"], "asked.csv", "--force")


@pytest.mark.parametrize("column", ["answer", "gold", "prediction"])
def test_labels_typed_into_our_own_sheet_are_kept(run, capsys, column):
    command = "predict", run, sheet("asked.csv", [ROW | {"answer": ""}]), "--output", "out.csv"
    qa(*command)
    pd.read_csv("out.csv").assign(**{column: "The owl watched"}).to_csv("out.csv", index=False)
    check_kept(capsys, *command)


@pytest.mark.parametrize("output", ["out.csv", "out.tsv"])
def test_our_sheet_is_replaced_when_no_label_is_lost(run, other_run, sample, output):
    odd = {"id": 1, "question": "=Who?", "context": "- A fox\r\nhid. CANNOTANSWER"}
    qa("predict", run, sheet("asked.csv", [odd, ROW, {"id": 3}]), "--output", output, "--top", 9)
    qa("predict", run, sample.dev, "--output", output)
    qa("predict", other_run, sample.dev, "--output", output)
    text = Path(output).read_text()
    assert "dev-0-0" in text and "=Who?" not in text


def test_predict_leaves_standard_output_to_answers_that_go_down_a_pipe(commands, capsys):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb"):
        qa(*commands["predict"], "pipe")
    out, err = capsys.readouterr()
    assert out == "" and "Wrote pipe" in err


def test_a_read_only_file_is_kept(commands, capsys):
    if os.geteuid() == 0:
        pytest.skip("root may write to any file")
    qa(*commands["predict"], "out.json")
    Path("out.json").chmod(0o444)
    check_kept(capsys, *commands["predict"], "out.json")


@pytest.mark.parametrize("name", ["predict", "evaluate", "check"])
def test_an_output_keeps_its_mode_and_may_be_a_link_or_a_pipe(commands, name):
    qa(*commands[name], target := Path("target.json"))
    expected, inode = read_json(target), target.stat().st_ino
    target.chmod(0o640)
    Path("link.json").symlink_to(target)
    qa(*commands[name], "link.json")
    assert Path("link.json").is_symlink() and target.stat().st_ino != inode
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        qa(*commands[name], "pipe")
        assert json.loads(reader.read()) == expected and Path("pipe").is_fifo()
