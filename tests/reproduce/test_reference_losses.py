"""Each preset still trains as it did when the records in results/ were made."""

import pytest

from tests.support import ROOT, metrics, options, qa_train, read_json
from tests.transformers_made_here import on_the_hub

MINILM = "cross-encoder/ms-marco-MiniLM-L6-v2"
SETTINGS = (
    *("data=demo", "data.train_sample=1"),
    *("trainer=cpu", "trainer.max_steps=20", "trainer.log_every_n_steps=1", "logger=csv"),
)


def first_losses(preset, folder):
    chosen = [] if preset == "default" else f"experiment={preset}".split()
    own = "embedding=random", "embedding.tune=false"
    if preset == "minilm":
        own = (f"embedding.model={on_the_hub(MINILM)}", "data.batch_size=2")
    if preset == "builtin":  # whose teacher would have to be downloaded
        own += ("loss=likelihood",)
    qa_train(*chosen, *SETTINGS, *own, f"run_dir={folder}")
    return [float(row["train/loss"]) for row in metrics(folder)]


# The sequence preset begins with the loss of the start alone, so its full loss needs these cases.
FULL_LOSSES = [
    "match_lstm_sequence start_only_epochs=0",
    "match_lstm_sequence start_only_epochs=0 decoder.mean_loss=false",
]


@pytest.mark.parametrize("preset", ["default", *options("experiment"), *FULL_LOSSES])
def test_the_first_twenty_losses(preset):
    expected = read_json(ROOT / "results/reference_losses.json")["losses"][preset]
    losses = first_losses(preset, "run")
    # Rounding differs between CPUs. In `hmn` it soon flips an estimate, which moves single losses
    # by up to a tenth, and QANet's depth magnifies it. There only the first steps and the sum are
    # held closely.
    steady = {"coatt_hmn": 2, "qanet": 3}.get(preset, 20)
    assert losses[:steady] == pytest.approx(expected[:steady], rel=1e-3)
    assert len(losses) == 20 and sum(losses) == pytest.approx(sum(expected), rel=0.04)
