"""However a run with accumulated gradients is stopped, it resumes as an unbroken one."""

import os
import signal
from pathlib import Path

import pytest
from lightning.pytorch.callbacks import LambdaCallback

import qa_lightning as qa
from qa_lightning.storage import checkpoint
from qa_lightning.training.module import QAModule
from tests.support import qa_train, same_weights, train, weights
from tests.training.test_resume import Killed, assert_same_run

# An epoch has 7 batches, so steps follow batches 3, 6, 7, 10, 13 and 14. Evaluations follow
# batches 4, 8 and 12, which are all between steps.
SETTINGS = (
    *("trainer.max_epochs=2", "data.fraction=0.4", "+trainer.accumulate_grad_batches=3"),
    *("trainer.val_check_interval=4", "optimizer.average=0.9"),
)


@pytest.fixture(scope="module")
def unbroken(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert train(sample, folder, *SETTINGS)["steps"] == 6
    return folder


def saved_position():
    header = checkpoint.read(Path("run/checkpoints/last.ckpt"))[checkpoint.KEY]
    return tuple(header["training"]["position"])


def during(patch, hook, position, action):
    def hooked(self, *_):
        if self.position == position:
            action()

    patch.setattr(QAModule, hook, hooked)


@pytest.mark.parametrize("at, saved", [((0, 1), (0, 3)), ((0, 4), (0, 6)), ((1, 2), (1, 3))])
def test_ctrl_c_waits_for_the_optimizer_step(sample, unbroken, at, saved):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        during(patch, "on_after_backward", at, lambda: os.kill(os.getpid(), signal.SIGINT))
        train(sample, "run", *SETTINGS)
    assert saved_position() == saved
    qa_train("resume=run")
    assert_same_run("run", unbroken)


@pytest.mark.parametrize("minutes, at, saved", [(0, (0, 6), (0, 3)), (3, (1, 2), (0, 6))])
def test_a_kill_finds_a_checkpoint_of_a_whole_step(sample, unbroken, minutes, at, saved):
    def kill():
        raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        during(patch, "on_after_backward", at, kill)
        train(sample, "run", *SETTINGS, f"checkpoint_minutes={minutes}")
    assert saved_position() == saved
    qa_train("resume=run")
    assert_same_run("run", unbroken)


@pytest.mark.parametrize(
    "hook, saved", [("on_train_batch_end", (0, 3)), ("on_validation_end", (0, 6))]
)
def test_a_time_limit_or_early_stopping_waits_too(sample, unbroken, hook, saved):
    """Those two callbacks set `should_stop` in these hooks."""
    stop = LambdaCallback(**{hook: lambda trainer, *_: setattr(trainer, "should_stop", True)})
    qa.train(*sample.arguments(*SETTINGS, "run_dir=run"), callbacks=[stop])
    assert saved_position() == saved
    qa_train("resume=run")
    assert same_weights(weights("run"), weights(unbroken))
