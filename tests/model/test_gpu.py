"""What only a GPU can check, and the parts of it that a CPU can."""

import pytest
import torch
from torch.testing import assert_close

from qa_lightning.model import Sequences, lstm
from tests.model.test_contracts import PAIRS, build
from tests.model.test_equations import needs_gpu
from tests.support import train


@pytest.mark.parametrize("overrides", PAIRS, ids=" ".join)
def test_a_step_reads_no_value_back_from_the_device(overrides):
    """Tensors on torch's `meta` device have no values, so any read raises."""
    network, batch_of = build(overrides)
    batch = batch_of(2, 3).map(lambda x: x.to("meta"))
    network.to("meta")(batch).loss(batch.gold).mean().backward()
    assert network.embedding.null.grad.is_meta


@needs_gpu
@pytest.mark.parametrize("overrides", PAIRS, ids=" ".join)
def test_a_step_does_not_synchronise(overrides):
    network, batch_of = build(overrides)
    batch = batch_of().map(torch.Tensor.cuda)
    network.cuda()(batch)  # the first use holds the kernels' trials
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = network(batch).loss(batch.gold).mean()
        loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@needs_gpu
@pytest.mark.parametrize("overrides", [(), ("encoder=match_lstm", "cuda_graphs=true")])
def test_trainer_gpu_trains(overrides, sample):
    settings = (
        "trainer=gpu",
        "trainer.accelerator=cuda",
        "trainer.max_epochs=8",
        "optimizer.lr=0.02",
    )
    result = train(sample, "run", *settings, "hidden_size=24", *overrides)
    assert result["hardware"] == torch.cuda.get_device_name() and result["f1"] > 25


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_under_bf16_a_gpus_lstm_never_runs_in_fp16(device, monkeypatch):
    monkeypatch.setenv("QA_KERNEL", "0")
    if device == "cpu":
        monkeypatch.setattr(lstm, "falls_to_fp16", lambda _: True)
    layer = lstm.LSTM(3, 4, bidirectional=True).to(device)
    text = Sequences(torch.randn(2, 5, 3, device=device), torch.tensor([5, 5], device=device))
    with torch.autocast(device, torch.bfloat16):
        states = layer(text, initial=torch.zeros(2, 2, 4, device=device).bfloat16())
    assert_close(states, layer(text), atol=1e-3, rtol=1e-3)
