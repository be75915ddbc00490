"""The debug and callbacks groups, TensorBoard, and the Trainer on other people's machines."""

from pathlib import Path

import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping
from lightning.pytorch.plugins.environments import SLURMEnvironment
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import qa_lightning
from qa_lightning import QAError
from qa_lightning.training.module import QAModule
from qa_lightning.training.process import rank
from qa_lightning.training.trainer import build_trainer
from tests.support import (
    configure,
    metrics,
    qa,
    qa_train,
    read_json,
    refusal,
    same_weights,
    train,
    weights,
)


def test_debug_fast_goes_from_files_to_a_report_in_two_batches(sample):
    result = train(sample, "run", "debug=fast", "data.batch_size=4")
    assert (result["steps"], result["scores"]["dev"]["questions"]) == (2, 8)
    qa("report", "run")
    assert train(sample, "flag", "+trainer.fast_dev_run=true")["steps"] == 1


def test_debug_overfit_takes_one_batch_to_a_loss_near_zero():
    qa_train("experiment=demo", "debug=overfit", "run_dir=run")
    last = metrics("run")[-1]
    assert float(last["train/loss"]) < 0.02 and float(last["train_sample/f1"]) == 100
    assert int(last["step"]) < 1000


@pytest.mark.parametrize("kind, entry", [("simple", "training_step"), ("pytorch", "aten::")])
def test_debug_profile_says_where_the_time_went(sample, capsys, kind, entry):
    train(sample, "run", "debug=profile", f"trainer.profiler={kind}", "trainer.fast_dev_run=5")
    assert entry in Path("run/fit-profile.txt").read_text()
    assert "run/fit-profile.txt" in capsys.readouterr().out


@pytest.mark.parametrize("data", ["seed=0", "data.holdout=0.2"])
def test_early_stopping_counts_on_across_a_resume(sample, data):
    stalled = "optimizer.lr=1e-9", "data.fraction=0.1", "trainer.max_epochs=2"
    train(sample, "run", "callbacks=[early_stopping,learning_rate_monitor]", *stalled, data)
    qa_train("resume=run", "trainer.max_epochs=9")
    assert read_json("run/result.json")["epochs"] == 4


def test_tensorboard_has_the_curves(sample):
    result = train(sample, "run", "logger=tensorboard")
    (point,) = EventAccumulator("run/tensorboard").Reload().Scalars("dev/f1")
    assert (point.step, point.value) == (result["steps"], pytest.approx(result["f1"]))


def test_accumulated_batches_log_their_real_loss_and_epochs(sample):
    still = "optimizer.lr=1e-12", "trainer.max_epochs=2"
    train(sample, "plain", *still, "trainer.log_every_n_steps=3")
    result = train(
        sample, "run", *still, "trainer.log_every_n_steps=1", "+trainer.accumulate_grad_batches=3"
    )
    plain, accumulated = ([float(r["train/loss"]) for r in metrics(f)] for f in ("plain", "run"))
    assert accumulated[:4] == pytest.approx(plain[:4], rel=1e-4)
    assert result["epochs"] == 2 and len(accumulated) == result["steps"]


def test_infinite_gradients_stop_the_run(sample, capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("torch.nn.utils.clip_grad_norm_", lambda *_: torch.tensor(torch.inf))
        assert "gradient is not finite" in refusal(capsys, qa_train, *sample.arguments())
    assert "not finite" in refusal(capsys, qa_train, *sample.arguments("optimizer.lr=1e9"))


def test_a_step_that_runs_out_of_memory_names_the_keys(sample, capsys, monkeypatch):
    monkeypatch.setattr(QAModule, "training_step", lambda *_: torch.empty(2**58))
    line = refusal(capsys, qa_train, *sample.arguments())
    assert "hidden_size=8, " in line and "data.batch_size=16" in line and "memory" in line


def test_auto_is_never_mps_and_torch_chooses_how_to_clip(sample, monkeypatch):
    monkeypatch.setattr("lightning.pytorch.accelerators.MPSAccelerator.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.nn.utils.clip_grad._device_has_foreach_support", lambda _: False)
    monkeypatch.setattr("torch.nn.utils.clip_grad._has_foreach_support", lambda *_: False)
    assert "mps" not in train(sample, "run", "trainer.accelerator=auto")["hardware"]


def test_a_run_names_its_device_and_a_gpu_that_it_cannot_use(sample, capsys, monkeypatch):
    Path("nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    train(sample, "run", "trainer.accelerator=auto", "trainer.max_steps=1")
    out = capsys.readouterr().out
    assert "device cpu: " in out and "1 thread; precision 32-true" in out
    assert "seems to have a GPU, but torch" in out


def slurm(monkeypatch, name, tasks, task):
    layout = {"JOB_NAME": name, "NTASKS": tasks, "STEP_NUM_TASKS": tasks, "NTASKS_PER_NODE": tasks}
    for key, value in (
        layout | {"PROCID": task, "LOCALID": task, "NODEID": 0, "JOB_ID": 7}
    ).items():
        monkeypatch.setenv(f"SLURM_{key}", str(value))


@pytest.mark.parametrize("job", [("train.sh", 1, 0), ("bash", 4, 0), ("interactive", 4, 2)])
def test_one_slurm_task_or_shell_is_an_ordinary_process(sample, run, monkeypatch, job):
    train(sample, "plain")
    Path("hpc_ckpt_1.ckpt").write_bytes((run / "checkpoints/last.ckpt").read_bytes())
    slurm(monkeypatch, *job)
    train(sample, "run")
    assert same_weights(weights("run"), weights("plain")) and metrics("run") == metrics("plain")


def test_under_srun_lightning_has_our_rank_and_does_not_requeue(monkeypatch):
    monkeypatch.setattr("lightning.pytorch.utilities.rank_zero_only.rank", 0)
    monkeypatch.setattr(SLURMEnvironment, "_validate_srun_used", lambda *_: None)
    slurm(monkeypatch, "train.sh", 2, 1)
    trainer = build_trainer(configure("trainer=cpu", "trainer.devices=2"), logger=False)
    assert trainer.global_rank == rank() == 1
    assert not trainer.strategy.cluster_environment.auto_requeue


def test_early_stopping_on_a_metric_that_nobody_logs_gets_one_line(sample):
    arguments = sample.arguments("trainer.max_steps=1")
    with pytest.raises(QAError, match=r"^callbacks: .*unlogged"):
        qa_lightning.train(*arguments, callbacks=[EarlyStopping("unlogged")])
