"""A run from start to end, and its folder."""

import errno
import os
import shutil
from pathlib import Path

import pytest
import torch

from qa_lightning import Reader
from qa_lightning.storage import checkpoint
from qa_lightning.storage.run_folder import RunFolder, new_folder
from qa_lightning.training import progress
from qa_lightning.training.module import QAModule
from tests.support import (
    CONTEXT,
    QUESTION,
    is_span_of,
    metrics,
    printed_json,
    qa,
    qa_train,
    read_json,
    record,
    refusal,
    same_weights,
    train,
    weights,
    write_records,
)


def test_the_run_folder(run, sample, capsys):
    assert sorted(str(p.relative_to(run)) for p in run.rglob("[!.]*.*")) == [
        *("checkpoints/best.ckpt", "checkpoints/last.ckpt", "config.yaml", "metrics.csv"),
        *("predictions.json", "question_scores.json", "result.json", "run.json", "spans.json"),
    ]
    result = read_json(run / "result.json")
    assert result["f1"] > 30 and result["epochs"] == 8 and result["train_seconds"] > 0
    assert (
        torch.__version__.startswith(result["versions"]["torch"])
        and f"({torch.backends.cpu.get_cpu_capability()}), 1 thread" in result["hardware"]
    )
    curve = [float(row["dev/f1"]) for row in metrics(run) if "dev/f1" in row]
    assert len(curve) == 8 and max(curve) == pytest.approx(result["f1"], abs=1e-3)
    for command in (("score", sample.dev, run / "predictions.json"), ("evaluate", run)):
        scores = printed_json(capsys, *command)
        assert (scores["exact_match"], scores["f1"]) == (result["exact_match"], result["f1"])


def test_its_time_names_all_the_hardware_that_it_was_spent_on(sample):
    first = train(sample, "run", "trainer.max_epochs=1", "threads=1")["hardware"]
    for epochs, threads in ((2, 2), (3, 1)):
        qa_train("resume=run", f"trainer.max_epochs={epochs}", f"threads={threads}")
    both = f"{first}; {first.replace('1 thread', '2 threads')}"
    assert read_json("run/result.json")["hardware"] == both


def test_the_same_seed_gives_the_same_weights_and_zero_is_a_seed(sample):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        train(sample, name, f"seed={seed}")
    assert same_weights(weights("a"), weights("b")) and metrics("a") == metrics("b")
    assert not same_weights(weights("a"), weights("c"))


def test_vectors_stay_frozen_unless_tuned(sample):
    tables = []
    for name, *overrides in (("a", "trainer.max_steps=1"), ("b",), ("c", "embedding.tune=true")):
        train(sample, name, *overrides)
        tables.append(weights(name)["network.embedding.table"])
    assert tables[0].equal(tables[1]) and not tables[0].equal(tables[2])
    assert not tables[2][0].any()


def test_gradients_are_clipped(sample, monkeypatch):
    norms, clip = [], QAModule.configure_gradient_clipping

    def watched(self, *arguments, **keywords):
        clip(self, *arguments, **keywords)
        gradients = [p.grad for p in self.parameters() if p.requires_grad]
        norms.append(float(torch.nn.utils.get_total_norm(gradients)))

    monkeypatch.setattr(QAModule, "configure_gradient_clipping", watched)
    train(sample, "run", "optimizer.clip_norm=0.001", "optimizer=adamax", "trainer.max_steps=3")
    assert norms == pytest.approx([0.001] * 3, rel=1e-3)
    assert float(metrics("run")[0]["train/grad_norm"]) > 0.002


def test_a_holdout_picks_the_checkpoint_and_dev_and_test_are_scored_once(sample, capsys):
    test = write_records("test.jsonl", record("a"), record("b", answers=[]))
    result = train(sample, "run", "data.holdout=0.2", f"data.test={test}")
    assert "(1 questions; 1 unanswerable left out)" in capsys.readouterr().out
    assert list(result["scores"]) == ["holdout", "dev", "test"]
    assert result["f1"] == printed_json(capsys, "evaluate", "run")["f1"]
    assert "holdout/f1" in metrics("run")[-1] and "dev/f1" not in metrics("run")[-1]
    assert "a" in read_json("run/test_predictions.json")


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_gives_the_time_left(sample, capsys, monkeypatch, terminal):
    monkeypatch.setattr("sys.stdout.isatty", lambda: terminal)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_UPDATES", {terminal: 0})
    train(sample, "run")
    out = capsys.readouterr().out
    assert "epoch 1/1" in out and " left" in out and ("\r" in out) == terminal
    assert out.endswith("Run folder: run\nNext: qa report run\n")


def test_a_time_budget_ends_with_a_score_and_can_be_lifted(sample, recwarn):
    result = train(sample, "run", "trainer.max_time=00:00:00:01", "trainer.max_epochs=9999")
    assert 0 < result["epochs"] < 9999 and "dev/f1" in metrics("run")[-1]
    steps = result["steps"] + 2
    qa_train("resume=run", "trainer.max_time=null", f"trainer.max_steps={steps}")
    assert read_json("run/result.json")["steps"] == steps
    assert not [warning for warning in recwarn if "Timer" in str(warning.message)]


def test_a_loss_that_is_not_finite_stops_the_run_at_its_last_good_checkpoint(
    sample, capsys, monkeypatch
):
    step = QAModule.training_step

    def poisoned(self, batch, batch_index):
        outputs = step(self, batch, batch_index)
        return outputs | {"loss": outputs["loss"] * (torch.nan if self.global_step == 3 else 1)}

    monkeypatch.setattr(QAModule, "training_step", poisoned)
    arguments = sample.arguments("run_dir=run", "checkpoint_minutes=0")
    assert "not finite" in refusal(capsys, qa_train, *arguments)
    assert checkpoint.read(RunFolder(Path("run")).last)["global_step"] == 3
    assert all(tensor.isfinite().all() for tensor in weights("run").values())


def test_a_full_disk_leaves_the_last_good_checkpoint(run, capsys, monkeypatch):
    shutil.copytree(run, "run")
    sync = os.fsync

    def full(descriptor):
        if os.fstat(descriptor).st_size > 50_000:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", full)
    arguments = "resume=run", "trainer.max_epochs=9", "checkpoint_minutes=0"
    assert "last.ckpt: cannot be written: No space" in refusal(capsys, qa_train, *arguments)
    assert same_weights(weights("run"), weights(run))
    assert sorted(p.name for p in Path("run/checkpoints").iterdir()) == ["best.ckpt", "last.ckpt"]


def test_nothing_is_overwritten(run, sample, capsys):
    assert "already holds a run" in refusal(capsys, qa_train, *sample.arguments(f"run_dir={run}"))
    assert "its own folder" in refusal(capsys, qa_train, "-m", "seed=0,1", f"run_dir={run}")
    Path("config.yaml").write_text("mine")
    assert "holds config.yaml" in refusal(capsys, qa_train, *sample.arguments("run_dir=."))
    with RunFolder(run).claimed(fresh=False):
        assert "another job" in refusal(capsys, qa_train, f"resume={run}")
    assert new_folder("x") != new_folder("x")


def test_fine_tuning_starts_from_the_model_and_adds_the_new_words(run, sample, capsys):
    data = write_records("mine.jsonl", record("a", CONTEXT + " A zebra watched."))
    arguments = f"init_from={run}", f"data.train={data}", f"data.dev={sample.dev}", "logger=csv"
    qa_train(*arguments, "run_dir=tuned", "optimizer.lr=1e-9", "trainer.max_epochs=1")
    assert read_json("tuned/result.json")["f1"] == read_json(run / "result.json")["f1"]
    before, after = (checkpoint.SavedModel.load(path).vocabulary.words for path in (run, "tuned"))
    assert after[: len(before)] == before and set(after[len(before) :]) == {"watched", "zebra"}
    assert "hidden_size=9: the model" in refusal(capsys, qa_train, *arguments, "hidden_size=9")
    assert "cannot change" in refusal(capsys, qa_train, *arguments, "experiment=coatt_lstm")


@pytest.mark.parametrize(
    "name", ["my data, v=2 (é)", "it's [new] ${HOME}", r"a\${x}\\${y}", "caf\udce9"]
)
def test_awkward_paths(sample, name, capsys):
    Path(name).mkdir()
    data = shutil.copy(sample.train, name)
    train(sample, f"{name}/run", f"data.train={data}", "trainer.max_steps=1")
    qa_train(f"resume={name}/run", "trainer.max_steps=2", "logger=wandb")
    qa("report", f"{name}/run")
    qa_train(
        "-m",
        *sample.arguments(f"data.train={data}", f"run_dir={name}/sweep", "trainer.max_steps=1"),
    )
    qa("report", f"{name}/sweep")
    assert read_json(f"{name}/run/result.json")["steps"] == 2
    assert is_span_of(CONTEXT, Reader.load(f"{name}/run").answer(QUESTION, CONTEXT))
