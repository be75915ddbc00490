"""The learning rate's schedule, and averaged weights."""

from pathlib import Path

import pytest
import torch
from torch import nn

from qa_lightning.storage import checkpoint
from qa_lightning.training.optimizers import Average
from tests.support import metrics, printed_json, qa_train, same_weights, train, weights


def test_the_rate_rises_holds_and_falls(sample):
    schedule = "optimizer.lr=0.01", "optimizer.warmup=0.25", "optimizer.decay=0.5"
    train(sample, "run", *schedule, "trainer.max_steps=8", "trainer.log_every_n_steps=1")
    rates = [100 * float(row["train/lr"]) for row in metrics("run")]
    assert rates == pytest.approx([0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25])


@pytest.mark.parametrize(("decay", "last"), [(0, 1), (1, 0.5)])
def test_steps_past_the_estimate_keep_the_last_rate(sample, monkeypatch, decay, last):
    monkeypatch.setattr("lightning.Trainer.estimated_stepping_batches", 2)
    schedule = "optimizer.lr=0.01", f"optimizer.decay={decay}"
    train(sample, "run", *schedule, "trainer.max_steps=4", "trainer.log_every_n_steps=1")
    rates = [100 * float(row["train/lr"]) for row in metrics("run")]
    assert rates == pytest.approx([1, last, last, last])


@torch.no_grad()
def test_the_average_warms_up_and_skips_frozen_weights():
    layer = nn.Linear(1, 1)
    layer.bias.requires_grad = False
    average = Average(layer, decay=0.3)
    for step, value in ((1, 10), (3, 2), (100, 14)):  # decays of 0, 3 / 12 and 0.3
        layer.weight.fill_(value)
        average.update(step)
    average.swap()
    assert layer.weight.item() == pytest.approx(0.3 * (0.25 * 10 + 0.75 * 2) + 0.7 * 14)
    average.swap()
    assert layer.weight.item() == 14 and len(average.weights) == 1


def test_the_average_is_scored_and_saved_but_never_trained(sample, capsys):
    # The first evaluation comes before the first step.
    settings = (
        *("optimizer.lr=0.05", "trainer.max_steps=6", "trainer.val_check_interval=1"),
        "+trainer.accumulate_grad_batches=2",
    )
    train(sample, "live", *settings)
    result = train(sample, "averaged", *settings, "optimizer.average=0.9")
    assert same_weights(weights("averaged"), weights("live"))
    assert metrics("averaged")[-1]["dev/loss"] != metrics("live")[-1]["dev/loss"]
    assert printed_json(capsys, "evaluate", "averaged")["f1"] == pytest.approx(result["f1"])
    assert not same_weights(weights("averaged", "best"), weights("live", "best"))


def rates(folder):
    return [float(row["train/lr"]) for row in metrics(folder)]


@pytest.mark.parametrize(
    "schedule, expected",
    [("linear", [0.5, 1, 1, 0.75, 0.5, 0.25]), ("cosine", [0.5, 1, 1, 0.85355, 0.5, 0.14645])],
)
def test_a_schedule_falls_over_all_the_steps_after_the_warm_up(sample, schedule, expected):
    settings = f"optimizer.schedule={schedule}", f"optimizer.warmup={1 / 3}", "optimizer.lr=0.01"
    train(sample, "run", *settings, "trainer.max_steps=6", "trainer.log_every_n_steps=1")
    assert rates("run") == pytest.approx([0.01 * share for share in expected], rel=1e-3)


def test_a_plateau_halves_the_rate_and_survives_a_resume(sample):
    settings = "optimizer.schedule=plateau", "optimizer.lr=1e-9", "trainer.val_check_interval=1"
    train(sample, "run", *settings, "optimizer.patience=1", "trainer.max_steps=3")
    qa_train("resume=run", "trainer.max_steps=6")
    assert [1e9 * rate for rate in rates("run")] == pytest.approx([1, 1, 1, 0.5, 0.5, 0.25])


@pytest.mark.parametrize(
    "chosen, expected",
    [
        ("optimizer=adamw", {"weight_decay": 0.01, "decoupled_weight_decay": True}),
        ("optimizer=sgd optimizer.momentum=0.5", {"momentum": 0.5, "lr": 0.1}),
        ("optimizer=rmsprop +optimizer.alpha=0.9", {"alpha": 0.9, "centered": False}),
        ("optimizer=NAdam", {"momentum_decay": 0.004}),
        ("optimizer.name=Adagrad", {"lr_decay": 0}),
    ],
)
def test_any_optimizer_of_torch_trains_and_resumes(sample, chosen, expected):
    train(sample, "run", *chosen.split(), "trainer.max_steps=1")
    qa_train("resume=run", "trainer.max_steps=2")
    (state,) = checkpoint.read(Path("run/checkpoints/last.ckpt"))["optimizer_states"]
    assert expected.items() <= state["param_groups"][0].items()


def test_tuned_vectors_can_have_a_rate_of_their_own(sample):
    own = "embedding.tune=true", "embedding.lr=1e-5", "optimizer.warmup=0.5", "trainer.max_steps=8"
    train(sample, "run", *own, "callbacks=learning_rate_monitor", "trainer.log_every_n_steps=1")
    first = metrics("run")[0]
    assert [float(first[f"lr-Adam/pg{n}"]) for n in (1, 2)] == pytest.approx([1e-3 / 4, 1e-5 / 4])


def test_a_larger_budget_says_what_becomes_of_a_decaying_rate(sample, capsys):
    train(sample, "run", "optimizer.decay=1", "optimizer.lr=0.01", "trainer.max_steps=4")
    qa_train("resume=run", "trainer.max_steps=8")
    assert (
        "it was 0.0025, and goes on from 0.005. So this run will differ" in capsys.readouterr().out
    )
