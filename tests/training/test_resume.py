"""A broken run, continued, ends as an unbroken one does."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from qa_lightning.storage import checkpoint
from qa_lightning.training.module import QAModule
from tests.support import (
    ROOT,
    finish,
    metrics,
    qa_train,
    read_json,
    refusal,
    same_weights,
    start,
    train,
    weights,
)

SETTINGS = ("trainer.max_epochs=3", "trainer.log_every_n_steps=4", "data.fraction=0.4")
EPOCH = 7  # steps, with these settings
VARIANTS = {
    "each epoch": (),
    "every 4 steps, averaged": ("trainer.val_check_interval=4", "optimizer.average=0.9"),
}


class Killed(BaseException):
    """Stands in for SIGKILL: nothing gets to save."""


@pytest.fixture(scope="module", params=VARIANTS.values(), ids=VARIANTS)
def unbroken(request, sample, tmp_path_factory):
    settings = (*SETTINGS, *request.param)
    folder = tmp_path_factory.mktemp("unbroken")
    assert train(sample, folder, *settings)["steps"] == 3 * EPOCH
    return folder, settings


def assert_same_run(a, b):
    assert same_weights(weights(a), weights(b))
    assert same_weights(weights(a, "best"), weights(b, "best"))
    assert metrics(a) == metrics(b)
    for key in ("f1", "steps", "epochs", "best_step"):
        assert read_json(Path(a, "result.json"))[key] == read_json(Path(b, "result.json"))[key]


def interrupt(monkeypatch, hook, step, action):
    original = getattr(QAModule, hook)

    def hooked(self, *arguments):
        if self.global_step >= step:
            monkeypatch.undo()
            action()
        return original(self, *arguments)

    monkeypatch.setattr(QAModule, hook, hooked)


@pytest.mark.parametrize(
    "step, number", [(2, signal.SIGINT), (EPOCH - 1, signal.SIGTERM), (EPOCH + 1, signal.SIGTERM)]
)
def test_after_a_signal(sample, unbroken, capsys, step, number):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        interrupt(patch, "on_train_batch_start", step, lambda: os.kill(os.getpid(), number))
        train(sample, "run", *unbroken[1])
    assert ended.value.code == 128 + number and "resume=run" in capsys.readouterr().err
    assert checkpoint.read(Path("run/checkpoints/last.ckpt"))["global_step"] == step + 1
    assert not Path("run/result.json").exists()
    qa_train("resume=run")
    assert_same_run("run", unbroken[0])


@pytest.mark.parametrize(
    "hook, step, minutes",
    [
        ("on_train_batch_start", 1, 3),  # before any checkpoint
        ("on_train_batch_start", 2 * EPOCH - 1, 3),  # with rows logged past the checkpoint
        ("on_validation_epoch_end", EPOCH, 0),  # in an evaluation
        ("on_validation_epoch_end", 3 * EPOCH, 0),  # in the last one
        ("on_train_end", 0, 3),  # before result.json
    ],
)
def test_after_a_kill(sample, unbroken, hook, step, minutes):
    def kill():
        raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        interrupt(patch, hook, step, kill)
        train(sample, "run", *unbroken[1], f"checkpoint_minutes={minutes}")
    qa_train("resume=run")
    assert_same_run("run", unbroken[0])


@pytest.mark.parametrize("limit", ["max_epochs=1", "max_steps=9", f"max_steps={EPOCH}"])
def test_a_finished_run_continues_with_a_larger_budget(sample, unbroken, limit):
    train(sample, "run", *unbroken[1], f"trainer.{limit}")
    qa_train("resume=run", "trainer.max_epochs=3", "trainer.max_steps=null")
    assert same_weights(weights("run"), weights(unbroken[0]))


@pytest.mark.parametrize(
    "stops", [(EPOCH, EPOCH + 3, 2 * EPOCH + 2), (2, 4, EPOCH, 2 * EPOCH, 2 * EPOCH + 1)], ids=str
)
def test_after_several_stops(sample, unbroken, stops):
    def terminate():
        os.kill(os.getpid(), signal.SIGTERM)

    arguments = sample.arguments("run_dir=run", *unbroken[1])
    for step in stops:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
            interrupt(patch, "on_train_batch_start", step - 1, terminate)
            qa_train(*arguments)
        assert checkpoint.read(Path("run/checkpoints/last.ckpt"))["global_step"] == step
        arguments = ["resume=run"]
    qa_train(*arguments)
    assert_same_run("run", unbroken[0])


@pytest.mark.parametrize("limit", ["max_epochs=1", "max_steps=4"])
def test_resuming_a_finished_run_changes_nothing(sample, limit, capsys):
    before = train(sample, "run", *SETTINGS, f"trainer.{limit}")
    shutil.copytree("run", "copy")
    qa_train("resume=run", "trainer=cpu", "embedding=file")  # naming a group resets nothing
    assert "Nothing was left to train" in capsys.readouterr().out
    assert_same_run("run", "copy")
    assert read_json("run/result.json")["train_seconds"] == before["train_seconds"]


def test_after_a_real_sigkill(sample):
    arguments = sample.arguments("trainer.max_epochs=6", "checkpoint_minutes=0")
    process = start(ROOT / "train.py", *arguments, "run_dir=run")
    while process.poll() is None and not Path("run/checkpoints/best.ckpt").exists():
        time.sleep(0.01)
    process.kill()
    finish(process, -signal.SIGKILL)
    qa_train("resume=run")
    qa_train(*arguments, "run_dir=unbroken")
    assert_same_run("run", "unbroken")


@pytest.mark.parametrize(
    "override", ["hidden_size=9", "encoder=lstm", "data.fraction=0.5", "seed=1", "optimizer.lr=1"]
)
def test_a_resume_that_changes_the_data_or_model_is_refused(run, capsys, override):
    assert f"{override}" in refusal(capsys, qa_train, f"resume={run}", override)


@pytest.mark.parametrize(
    "override, message",
    [
        ("trainer.max_epochs=7", "has already reached 8"),
        ("trainer.max_steps=5", "has already reached"),
        ("experiment=coatt_lstm", "experiment_name=coatt_lstm"),
    ],
)
def test_a_refused_resume_leaves_the_folder_alone(run, capsys, override, message):
    before = (run / "config.yaml").read_text()
    assert message in refusal(capsys, qa_train, f"resume={run}", override)
    assert (run / "config.yaml").read_text() == before and read_json(run / "run.json")["finished"]


def test_a_resume_on_changed_data_is_refused(sample, capsys):
    train(sample, "run", f"data.train={shutil.copy(sample.train, 'mine.json')}")
    shutil.copy(sample.dev, "mine.json")
    assert "files have changed" in refusal(capsys, qa_train, "resume=run")
    assert read_json("run/run.json")["finished"]
