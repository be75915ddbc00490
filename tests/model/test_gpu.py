"""What only a GPU can check, and the parts of it that a CPU can."""

import pytest
import torch
from torch.testing import assert_close

from qa_lightning.model import Sequences, lstm
from qa_lightning.model.encoders.match_lstm import MatchLayer
from qa_lightning.model.fast.cuda_graphs import GraphedMatch, to_bucket
from qa_lightning.model.fast.in_torch import recur
from qa_lightning.model.fast.terms import MatchTerms, of_match
from tests.model.test_contracts import PAIRS, build
from tests.model.test_equations import needs_gpu
from tests.support import train


def test_padded_to_a_bucket_the_recurrence_equals_the_plain_loop():
    torch.manual_seed(0)
    layer = MatchLayer(4, 3).double()
    H_p = Sequences(torch.randn(2, 5, 4).double().requires_grad_(), torch.tensor([5, 2]))
    H_q = Sequences(torch.randn(2, 4, 4).double().requires_grad_(), torch.tensor([1, 4]))
    H, alpha = recur(to_bucket(of_match(layer, H_p, H_q)))
    assert H.shape[:2] == (16, 32)
    sources, results = [H_p.states, H_q.states, *layer.parameters()], []
    for states, attention in ((H[:2, :5], alpha[:2, :5, :, :4]), layer.plain(H_p, H_q)):
        gradients = torch.autograd.grad(states[H_p.mask].sin().sum(), sources)
        results.append((states[H_p.mask], attention[H_p.mask], gradients))
    assert_close(*results)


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
def test_cuda_graphs_equal_the_plain_loop():
    graphed = MatchLayer(6, 8, cuda_graphs=True).cuda()
    for P in (20, 50, 25, 60, 40, 30):  # two graphs, replayed in any order from their one pool
        H_p = Sequences(torch.randn(3, P, 6).cuda(), torch.tensor([P, 3, 9]).cuda())
        H_q = Sequences(torch.randn(3, 5, 6).cuda(), torch.tensor([5, 1, 2]).cuda())
        results = []
        for run in (graphed.plain, graphed):
            H = run(H_p, H_q)[0][H_p.mask]
            results.append((H, torch.autograd.grad(H.sin().sum(), list(graphed.parameters()))))
        assert_close(*results, atol=1e-4, rtol=1e-4)
    assert len(graphed.graphs.graphs) == 2


@needs_gpu
@pytest.mark.parametrize("overrides", [(), ("encoder=match_lstm", "encoder.cuda_graphs=true")])
def test_trainer_gpu_trains(overrides, sample):
    settings = (
        "trainer=gpu",
        "trainer.accelerator=cuda",
        "trainer.max_epochs=8",
        "optimizer.lr=0.02",
    )
    result = train(sample, "run", *settings, "hidden_size=24", *overrides)
    assert result["hardware"] == torch.cuda.get_device_name() and result["f1"] > 25


def test_the_graphs_of_all_buckets_share_one_pool(monkeypatch):
    pools = []

    def capture(function, sample, pool=None):
        pools.append(pool)
        return function

    monkeypatch.setattr("torch.cuda.make_graphed_callables", capture)
    monkeypatch.setattr("torch.cuda.graph_pool_handle", object)
    layer, graphed = MatchLayer(4, 3), GraphedMatch()
    question = Sequences(torch.randn(1, 2, 4), torch.tensor([2]))
    for P in (5, 40, 6):
        graphed(of_match(layer, Sequences(torch.randn(1, P, 4), torch.tensor([P])), question))
    assert len(pools) == 2 and pools[0] is pools[1] is not None


def test_graphed_gradients_accumulate_though_the_graph_reuses_its_buffers(monkeypatch):
    buffers = {}

    class OneBuffer(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, slot):
            ctx.slot = slot
            return x.clone()

        @staticmethod
        def backward(ctx, d):
            return buffers.setdefault(ctx.slot, torch.empty_like(d)).copy_(d).detach(), None

    def graphed(*terms):
        return recur(MatchTerms(*map(OneBuffer.apply, terms[:5], range(5)), *terms[5:]))

    monkeypatch.setattr("torch.cuda.make_graphed_callables", lambda *_, pool: graphed)
    monkeypatch.setattr("torch.cuda.graph_pool_handle", object)
    shapes = [(2, 5, 15), (2, 4, 3), (2, 4, 12), (15, 3), (3,)]
    values, sums = [torch.randn(shape) for shape in shapes], []
    for run in (GraphedMatch(), recur):
        floats = [x.clone().requires_grad_() for x in values]
        for scale in (1, 3):
            terms = MatchTerms(
                *(x.view_as(x) for x in floats), torch.tensor([5, 2]), torch.tensor([1, 4])
            )
            (scale * run(terms)[0]).sum().backward()
        sums.append([x.grad for x in floats])
    assert_close(*sums, atol=1e-4, rtol=1e-4)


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
