"""A model stays with the plug-in code that trained it."""

import shutil
from pathlib import Path

import pytest

from qa_lightning import QAError, Reader
from qa_lightning.model.plugins import load_plugins, plugins_of
from tests.support import (
    CONTEXT,
    QUESTION,
    configure,
    files_of,
    printed_json,
    qa,
    qa_train,
    read_json,
    refusal,
    same_weights,
    train,
    weights,
    write_parts,
)

DOT = "plugins=[dot.py]", "encoder=dot", "trainer.max_steps=2"


@pytest.fixture(autouse=True)
def parts(own_parts):
    write_parts()


def change_the_encoder():
    text = Path("dot.py").read_text()
    Path("dot.py").write_text(text.replace("self.dropout(H)", "-self.dropout(H)"))
    assert Path("dot.py").read_text() != text


def test_a_changed_file_is_refused_and_the_copy_gives_the_runs_score(sample, capsys, monkeypatch):
    original = Path("dot.py").read_bytes()
    result = train(sample, "run", *DOT)
    qa("export", "run", "--plugin", "dot.py", "--output", "model.pt")
    (copy,) = Path("run/plugins").glob("*/dot.py")
    assert copy.read_bytes() == original
    change_the_encoder()
    before = files_of("run")

    for line in (
        refusal(capsys, qa, "evaluate", "run", "--plugin", "dot.py"),
        refusal(capsys, qa_train, "resume=run", "plugins=[dot.py]", "trainer.max_steps=3"),
        refusal(capsys, qa_train, *sample.arguments("init_from=run", "plugins=[dot.py]")),
    ):
        assert "dot.py has changed" in line and str(copy) in line and "QA_ALLOW_CHANGED" in line
    with pytest.raises(QAError, match="has changed"):
        Reader.load("model.pt", plugins=["dot.py"])
    assert files_of("run") == before

    scores = printed_json(capsys, "evaluate", "run", "--plugin", copy)
    assert scores["f1"] == pytest.approx(result["f1"])
    monkeypatch.setenv("QA_ALLOW_CHANGED_PLUGINS", "1")
    old, new = (Reader.load("run", plugins=[f]).answer(QUESTION, CONTEXT) for f in (copy, "dot.py"))
    assert old.score != new.score
    qa_train("resume=run", "plugins=[dot.py]", "trainer.max_steps=3")
    assert len(list(Path("run/plugins").glob("*/dot.py"))) == 2


def test_a_sweep_does_not_call_a_changed_trial_finished(sample, capsys):
    grid = "-m", *sample.arguments(*DOT, "encoder=dot,lstm", "run_dir=sweep")
    qa_train(*grid)
    change_the_encoder()
    line = refusal(capsys, qa_train, *grid)
    assert "encoder=dot" in line and "dot.py has changed" in line and "give a new run_dir" in line


def test_a_new_run_in_the_same_process_trains_the_changed_file(sample):
    train(sample, "old", *DOT)
    change_the_encoder()
    train(sample, "new", *DOT)
    assert not same_weights(weights("old"), weights("new"))
    assert read_json("new/run.json")["finished"]


IMPORTS = {
    "beside it": ("from signs import SIGN", "signs.py", ""),
    "in a package": (
        "from mine.outer import SIGN",
        "mine/signs.py",
        "from .signs import SIGN",
    ),
}


@pytest.mark.parametrize("statement, file, outer", IMPORTS.values(), ids=IMPORTS)
def test_an_edited_module_that_a_plugin_imports_is_noticed(statement, file, outer, sample, capsys):
    Path("mine").mkdir()
    Path("mine/outer.py").write_text(outer)
    Path("mine/__init__.py").touch()
    Path(file).write_text("SIGN = 1")
    code = Path("dot.py").read_text().replace("self.dropout(H)", "SIGN * self.dropout(H)")
    Path("dot.py").write_text(f"{statement}\n{code}")
    result = train(sample, "run", *DOT)
    before = Reader.load("run", plugins=["dot.py"]).answer(QUESTION, CONTEXT)
    Path(file).write_text("SIGN = -1")

    line = refusal(capsys, qa, "evaluate", "run", "--plugin", "dot.py")
    (copy,) = Path("run/plugins").glob("*/dot.py")
    assert file in line and "has changed" in line and str(copy) in line
    assert Reader.load("run", plugins=[copy]).answer(QUESTION, CONTEXT) == before
    assert printed_json(capsys, "evaluate", "run", "--plugin", copy)["f1"] == result["f1"]
    train(sample, "new", *DOT)
    assert not same_weights(weights("run"), weights("new"))


def test_an_import_inside_a_function_is_followed_and_a_library_is_not(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("later.py").write_text("import json, numpy.linalg, not_installed")
    with Path("dot.py").open("a") as file:
        file.write("\ndef unused():\n    import later\n")
    load_plugins(["dot.py"])
    config = configure()
    config.encoder["name"] = "dot"
    assert list(plugins_of(config)["encoder"].imported) == ["later"]


def test_a_run_with_a_plugin_is_replayed_and_compared_with_its_inputs(sample, capsys):
    shutil.copy(sample.train, "mine.json")
    train(sample, "run", *DOT, "data.train=mine.json")
    replay = "--config-dir", "run", "--config-name", "config"
    qa_train(*replay, "plugins=[dot.py]", "run_dir=again")
    out = capsys.readouterr().out
    assert "vectors are the same" in out and "has changed" not in out
    assert same_weights(weights("again"), weights("run"))
    shutil.copy(sample.dev, "mine.json")
    change_the_encoder()
    qa_train(*replay, "plugins=[dot.py]", "run_dir=other")
    out = capsys.readouterr().out
    assert "vectors differ" in out and "dot.py has changed" in out
