"""The learning rate's schedule, and averaged weights."""

import pytest
import torch
from torch import nn

from qa_lightning.training.averaging import Average
from tests.support import metrics, printed_json, same_weights, train, weights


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
