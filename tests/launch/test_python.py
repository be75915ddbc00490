"""`qa.train` and `qa.build`, with Lightning's own tools."""

import logging
import os
import signal
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hydra
import pytest
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import (
    EarlyStopping,
    LambdaCallback,
    LearningRateMonitor,
    ModelCheckpoint,
    TQDMProgressBar,
)
from lightning.pytorch.loggers import CSVLogger

import qa_lightning as qa
from tests.support import (
    CONTEXT,
    QUESTION,
    ROOT,
    finish,
    is_span_of,
    metrics,
    read_json,
    same_weights,
    start,
    train,
    weights,
)

STALLED = "optimizer.lr=1e-9", "trainer.max_epochs=9", "data.fraction=0.1"


def test_it_trains_as_the_command_does_twice_and_from_a_thread(sample):
    expected = train(sample, "command")
    first = qa.train(*sample.arguments())
    with ThreadPoolExecutor() as pool:
        second = pool.submit(qa.train, *sample.arguments("run_dir=a b, c")).result()
    for run in (first, second):
        assert (run.f1, run.exact_match) == (expected["f1"], expected["exact_match"])
        assert same_weights(weights(run.path), weights("command"))
    assert second.path == Path("a b, c").absolute()
    assert expected["versions"]["qa-lightning"] == qa.__version__


def test_a_new_process_is_left_as_it_was(sample):
    code = f"""
import os, signal, warnings, qa_lightning as qa
signal.signal(signal.SIGTERM, print)
def state():
    return list(warnings.filters), os.getcwd(), [signal.getsignal(n) for n in (2, 15)]
before = state()
qa.train(*{sample.arguments("logger=wandb", "hydra.job.chdir=true", "hydra.run.dir=run")})
qa.build(*{sample.arguments()})
assert state() == before
"""
    finish(start("-c", code))
    assert read_json("run/run.json")["finished"]


def test_torch_logging_and_the_callers_own_hydra_are_left_as_they_were(sample):
    def state():
        tiny = float(torch.tensor(1e-30) * 1e-10)
        level = logging.getLogger("lightning.pytorch").level
        return torch.get_num_threads(), torch.get_rng_state().tolist(), tiny, level, mine.disabled

    mine = logging.getLogger("a logger of the caller's")
    torch.set_flush_denormal(False)
    before = state()
    Path("mine.yaml").write_text("a: 1")
    with hydra.initialize_config_dir(str(Path.cwd()), version_base="1.3"):
        qa.train(*sample.arguments("threads=2", "trainer.max_steps=1"))
        assert hydra.compose("mine") == {"a": 1}
    assert state() == before


@pytest.mark.parametrize(
    "overrides, message",
    [
        (["encoder=nope"], "no such option"),
        (["hidden_size=0"], "hidden_size=0"),
        (["seed=0,1"], "seed=0,1"),
        (["hydra.mode=MULTIRUN"], "one run at a time"),
        ([["seed=0"]], "expected text"),
        (["run_dir=/dev/null/run"], "Not a directory"),
    ],
)
def test_bad_input_raises(sample, overrides, message):
    with pytest.raises(qa.QAError, match=message):
        qa.train(*sample.overrides, *overrides)


def test_ctrl_c_saves_and_is_then_the_callers_keyboard_interrupt(sample, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    press = LambdaCallback(on_train_batch_start=lambda *_: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        qa.train(*sample.arguments("run_dir=run"), callbacks=[press])
    train(sample, "unbroken")
    assert same_weights(weights(qa.train("resume=run").path), weights("unbroken"))


def test_lightnings_stock_callbacks_work(sample):
    def callbacks():
        keep = ModelCheckpoint("kept", "best", monitor="dev/f1", mode="max")
        stop = EarlyStopping(monitor="dev/f1", mode="max", patience=2)
        return [stop, LearningRateMonitor(), keep, TQDMProgressBar()]

    run = qa.train(*sample.arguments(*STALLED, "trainer.max_epochs=1"), callbacks=callbacks())
    qa.train(f"resume={run.path}", "trainer.max_epochs=9", callbacks=callbacks())
    assert 3 <= read_json(run.path / "result.json")["epochs"] <= 4
    assert float(metrics(run.path)[0]["lr-Adam"]) == 1e-9
    assert is_span_of(CONTEXT, qa.Reader.load("kept/best.ckpt").answer(QUESTION, CONTEXT))


@pytest.mark.filterwarnings("ignore")
def test_the_built_parts_train_under_a_plain_trainer(sample):
    def fit(epochs, **resume):
        module, data = qa.build(*sample.arguments("optimizer.lr=0.02", "optimizer.warmup=0.01"))
        options = {"accelerator": "cpu", "logger": CSVLogger("logs"), "gradient_clip_val": 1}
        trainer = Trainer(max_epochs=epochs, **options)
        trainer.fit(module, data, **resume)
        return trainer, module, data

    first = fit(1)[0]
    trainer, module, data = fit(2, ckpt_path=first.checkpoint_callback.best_model_path)
    assert trainer.global_step == 2 * first.global_step == 2 * len(data.train_dataloader())
    logged = trainer.callback_metrics
    assert logged["train/loss"] < first.callback_metrics["train/loss"]
    assert {"dev/f1", "train/loss"} <= set(
        metrics(trainer.log_dir)[0] | metrics(trainer.log_dir)[-1]
    )
    scored = trainer.validate(module, data, verbose=False)[0]["dev/f1"]
    assert scored == pytest.approx(float(logged["dev/f1"])) and not Path("runs").exists()
    assert qa.Reader.load(trainer.checkpoint_callback.best_model_path).answer(QUESTION, CONTEXT)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("flag", ["fast_dev_run", "overfit_batches"])
def test_a_plain_trainers_debugging_flags_work(sample, flag):
    seen = []
    note = LambdaCallback(on_train_batch_start=lambda _, __, b, i: seen.append(b.examples.tolist()))
    trainer = Trainer(max_epochs=3, accelerator="cpu", logger=False, callbacks=[note], **{flag: 1})
    trainer.fit(*qa.build(*sample.arguments()))
    assert seen == seen[:1] * (3 if flag == "overfit_batches" else 1)
    assert 0 <= trainer.callback_metrics["dev/f1"] <= 100


def test_the_readme_the_makefile_and_the_package_agree_on_python():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["requires-python"] == ">=3.11,<3.14"
    for file in ("README.md", "Makefile"):
        assert "Python 3.11 to 3.13" in " ".join((ROOT / file).read_text("utf-8").split())
