"""Repeated options, several data files, and gold answers that the search cannot give."""

import shutil
from pathlib import Path

import pytest
import typer
from typer.core import TyperOption

from qa_lightning import Reader
from qa_lightning.cli.app import app
from qa_lightning.errors import DataWarning
from tests.support import printed_json, qa, record, refusal, train, write_records

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_an_option_that_takes_one_value_cannot_be_repeated(name, capsys):
    for option in COMMANDS[name].params:
        if isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
            line = refusal(capsys, qa, name, option.opts[-1], "1", f"{option.opts[0]}=2")
            assert line == f"error: {option.opts[0]}: is given 2 times, and takes one value"


def test_evaluate_scores_every_file_under_its_name_as_given(run, sample, capsys):
    shutil.copy(sample.dev, "a.json")
    write_records("b.jsonl", record())
    names, both = ["./a.json", "b.jsonl"], ("--data", "./a.json", "--data", "b.jsonl")
    alone = {name: printed_json(capsys, "evaluate", run, "--data", name) for name in names}
    assert printed_json(capsys, "evaluate", run, *both, "--json") == alone
    qa("evaluate", run, *both)
    assert [line.split(": EM ")[0] for line in capsys.readouterr().out.splitlines()] == names
    assert "one --data" in refusal(capsys, qa, "evaluate", run, *both, "--predictions", "p.json")
    assert "c.json: No such" in refusal(capsys, qa, "evaluate", run, *both, "--data", "c.json")
    assert not Path("p.json").exists()


def test_gold_answers_that_the_search_cannot_give_are_counted(run, sample, capsys):
    words = [f"w{n}" for n in range(30)]

    def asked(id, *lengths):
        answers = [{"text": " ".join(words[:n]), "answer_start": 0} for n in lengths]
        return record(id, " ".join(words), answers=answers)

    data = write_records("a.jsonl", asked(1, 15), asked(2, 16), asked(3, 25, 20), asked(4, 25, 3))
    note = "longer than the search can give, as it stops at 15 tokens; raise that to 20 with --max-"

    def printed(*arguments):
        qa(*arguments)
        return [line for line in "".join(capsys.readouterr()).splitlines() if "longer" in line]

    for command in (("check", data), ("evaluate", run, "--data", data)):
        (line,) = printed(*command)
        assert note in line and line.endswith(": 2")
    for option in (("--max-tokens", 20), ("--search", "greedy")):
        assert printed("evaluate", run, "--data", data, *option) == []
    train(sample, "run", f"data.dev={data}", "trainer.max_steps=1")
    assert f"a.jsonl: questions whose gold answer is {note}" in capsys.readouterr().out
    with pytest.warns(DataWarning, match=note):
        Reader.load(run).evaluate(data)
