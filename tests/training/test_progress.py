"""What a run prints while it trains."""

import re
from statistics import fmean

import pytest

from tests.support import metrics, qa_train, train


@pytest.mark.parametrize("terminal", [True, False])
def test_the_size_and_a_loss_come_with_the_first_step(sample, capsys, monkeypatch, terminal):
    monkeypatch.setattr("sys.stdout.isatty", lambda: terminal)
    result = train(sample, "run", "trainer.max_steps=1")
    start = capsys.readouterr().out.partition("dev EM")[0]
    assert f"{result['parameters']:,} trained parameters" in start
    (shown,) = re.findall(r"1/\d+, loss ([\d.]+)", start)
    assert float(shown) == pytest.approx(float(metrics("run")[0]["train/loss"]), abs=1e-3)


def test_an_epochs_line_has_its_mean_loss_even_across_a_resume(sample, capsys):
    settings = "data.fraction=0.4", "trainer.log_every_n_steps=1", "trainer.max_epochs=2"
    train(sample, "run", *settings, "optimizer.lr=0.02", "trainer.max_steps=10")
    qa_train("resume=run", "trainer.max_steps=null")
    shown = re.findall(r"mean training loss ([\d.]+)", capsys.readouterr().out)
    losses = [float(row["train/loss"]) for row in metrics("run")]
    expected = [fmean(losses[:7]), fmean(losses[7:10]), fmean(losses[7:])]
    assert len(losses) == 14 and list(map(float, shown)) == pytest.approx(expected, abs=1e-3)
