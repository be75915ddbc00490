"""A user's own parts, from plain files."""

from pathlib import Path

import pytest
import yaml

from qa_lightning import QAError, Reader
from qa_lightning.model import register_encoder
from qa_lightning.model.registry import encoders
from qa_lightning.storage import checkpoint
from tests.support import (
    CONTEXT,
    QUESTION,
    ROOT,
    finish,
    is_span_of,
    qa,
    qa_train,
    read_json,
    refusal,
    start,
    train,
    write_parts,
)

QA = "-c", "from qa_lightning.cli.app import main; main()"


@pytest.fixture(autouse=True)
def parts(own_parts):
    write_parts()


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def test_three_plain_files_train_resume_and_answer(sample):
    files = "plugins=[projected.py,dot.py,bilinear.py]"
    parts = "embedding=projected", "embedding.width=9", "encoder=dot", "decoder=bilinear"
    train(sample, "run", files, *parts, "trainer.max_steps=1")
    qa_train("resume=run", files, "trainer.max_steps=2")
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert (config["encoder"], config["embedding"]["width"]) == ({"name": "dot", "scale": 1}, 9)
    assert is_span_of(CONTEXT, Reader.load("run", plugins=["dot.py"]).answer(QUESTION, CONTEXT))


def test_only_the_user_names_a_file_to_run(sample):
    train(sample, "run", "plugins=[dot.py]", "encoder=dot", "trainer.max_steps=1")
    contents = checkpoint.read(best := Path("run/checkpoints/best.ckpt"))
    assert contents[checkpoint.KEY]["config"]["plugins"] == []
    contents[checkpoint.KEY]["config"]["plugins"] = [str(Path("dot.py").resolve())]
    checkpoint.write(best, contents)
    edit("dot.py", "\n\n\n@reg", "\nopen('ran', 'w')\n@reg")
    for command in ((*QA, "evaluate", "run"), (ROOT / "train.py", "resume=run")):
        assert "plugins=[FILE] or --plugin FILE" in finish(start(*command), 1)[1]
    assert not Path("ran").exists()
    (copy,) = Path("run/plugins").glob("*/dot.py")
    assert "F1" in finish(start(*QA, "evaluate", "run", "--plugin", copy))[0]


def test_an_experiment_file_names_its_plugin_for_every_joblib_job(sample):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/dot.yaml").write_text(
        "# @package _global_\ndefaults: [{override /encoder: dot}]\nplugins: [dot.py]"
    )
    grid = sample.arguments("experiment=dot", "encoder.scale=1,2", "run_dir=sweep")
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    finish(start(ROOT / "train.py", "-m", "-cd", "mine", *grid, *launcher))
    assert read_json("sweep/encoder.scale=2/run.json")["finished"]


def test_a_name_that_is_taken_is_refused(capsys):
    edit("dot.py", '"dot"', '"coattention"')
    line = refusal(capsys, qa_train, "plugins=[dot.py]")
    assert "dot.py: line 4: encoder=coattention: is registered twice" in line
    stock = encoders.find("lstm")
    with pytest.raises(QAError, match="twice"):
        register_encoder("match_lstm")(stock)
    assert register_encoder("match_lstm", replace=True)(stock) is encoders.find("match_lstm")


def test_a_part_that_takes_a_stock_name_has_its_own_keys(sample):
    edit("dot.py", '"dot"', '"qanet", replace=True')
    edit("bilinear.py", '"bilinear"', '"ans_ptr_sequence", replace=True')
    files, parts = "plugins=[dot.py,bilinear.py]", ("encoder=qanet", "decoder=ans_ptr_sequence")
    train(sample, "run", files, *parts, "encoder.scale=2", "trainer.max_steps=1")
    qa_train("resume=run", files, "trainer.max_steps=2")
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert config["encoder"] == {"name": "qanet", "scale": 2}
    assert config["decoder"] == {"name": "ans_ptr_sequence"}

    Path("mine/encoder").mkdir(parents=True)
    Path("mine/encoder/qanet.yaml").write_text("name: qanet\nscale: 3")
    qa_train("-cd", "mine", *sample.arguments(files, *parts, "trainer.max_steps=1", "run_dir=own"))
    assert yaml.safe_load(Path("own/config.yaml").read_text())["encoder"]["scale"] == 3


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("import LSTM", "import LSMT", "dot.py: line 1: ImportError"),
        ("(Encoder):", "(Encoder)", r"dot.py: SyntaxError: expected ':' (dot.py, line 5)"),
        ("self.output_size =", "size =", "encoder=dot: its constructor must set output_size"),
        ("float = 1.0", "float", "encoder.scale: Missing mandatory value"),
    ],
)
def test_a_faulty_file_gets_one_line(capsys, old, new, message):
    edit("dot.py", old, new)
    assert message in refusal(capsys, qa_train, "plugins=[dot.py]", "encoder=dot")


@pytest.mark.parametrize(
    "old, new, failed",
    [
        (
            "masked_softmax(scores, question.mask[:, None, :])",
            "scores.softmax(2)",
            "alone equals batched, padding",
        ),
        ("2 * hidden_size  #", "3 * hidden_size  #", "shapes, alone"),
        ("= scale", "= 1 + __import__('torch').rand(1)", "save and load"),
        ("self.dropout(H)", "0 * H", "overfits a batch"),
        (
            "self.dropout(H)",
            "H / (context.lengths.max() > 2)",
            "alone equals batched, one-token inputs",
        ),
        ("= scale", "= scale; self.spare = LSTM(2, 2)", "gradients"),
    ],
)
def test_verify_names_what_fails(capsys, old, new, failed):
    edit("dot.py", old, new)
    line = refusal(capsys, qa, "verify", "plugins=[dot.py]", "encoder=dot", "decoder=affine")
    assert f"dot + affine: failed: {failed}" in line
