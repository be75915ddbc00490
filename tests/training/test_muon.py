"""`optimizer=muon`."""

import copy

import pytest
import torch
from torch import nn

from qa_lightning.model.build import outline
from qa_lightning.training.muon import weight_matrices
from qa_lightning.training.optimizers import build_optimizer
from tests.support import (
    configure,
    metrics,
    options,
    qa_train,
    refusal,
    same_weights,
    some_pairs,
    train,
    weights,
)

MUON = "optimizer=muon", "hidden_size=16"


def test_it_steps_as_torchs_two_optimizers_do(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Embedding(20, 16), nn.Linear(16, 32), nn.Linear(32, 4))
    theirs = copy.deepcopy(ours)
    settings = configure("optimizer=muon", "optimizer.momentum=0.8").optimizer
    matrix, shared = theirs[1].weight, {"lr": 5e-3, "weight_decay": 0.1}
    optimizers = (
        build_optimizer(settings, ours, [{"params": list(ours.parameters())}]),
        torch.optim.Muon(
            [matrix], momentum=0.8, ns_steps=4, adjust_lr_fn="match_rms_adamw", **shared
        ),
        torch.optim.AdamW([p for p in theirs.parameters() if p is not matrix], **shared),
    )
    for words in torch.randint(20, (3, 8)):
        (ours(words).square().sum() + theirs(words).square().sum()).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-4)


@pytest.mark.parametrize("has_bf16", [True, False])
def test_only_a_cpu_with_bfloat16_multiplies_in_it(monkeypatch, has_bf16):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bf16)
    layer, settings = nn.Linear(16, 16), configure("optimizer=muon").optimizer
    layer(torch.randn(32, 16)).square().sum().backward()
    with torch.profiler.profile(record_shapes=True) as profile:
        build_optimizer(settings, layer, [{"params": list(layer.parameters())}]).step()
    products = [event for event in profile.events() if event.name == "aten::mm"]
    types = {event.input_dtypes[0] for event in products}
    assert types == {"c10::BFloat16" if has_bf16 else "float"}


def test_tables_and_narrow_matrices_are_left_to_adamw():
    network = outline(configure("experiment=fast", "decoder.position_bias=true"))
    matrices = weight_matrices(network)
    left = {name for name, p in network.named_parameters() if p.dim() == 2 and p not in matrices}
    assert {name.removesuffix(".weight").rpartition(".")[2] for name in left} == {
        *("table", "letters", "sentinels", "b_a", "v", "weigh")
    }


def test_both_parts_follow_the_schedule(sample):
    own = "embedding.tune=true", "embedding.lr=1e-4", "optimizer.warmup=0.5", "trainer.max_steps=6"
    logged = "callbacks=learning_rate_monitor", "trainer.log_every_n_steps=1"
    train(sample, "run", *MUON, *own, *logged)
    rates = [float(metrics("run")[0][f"lr-Muon/pg{n}"]) for n in (1, 2, 3, 4)]
    assert rates == pytest.approx([5e-3 / 3, 1e-4 / 3] * 2, rel=1e-4)


def test_a_resumed_run_equals_an_unbroken_one(sample):
    settings = *MUON, "optimizer.average=0.9", "optimizer.clip_norm=0.1"
    train(sample, "unbroken", *settings, "trainer.max_steps=6")
    train(sample, "resumed", *settings, "trainer.max_steps=3")
    qa_train("resume=resumed", "trainer.max_steps=6")
    assert same_weights(weights("resumed"), weights("unbroken"))


@pytest.mark.parametrize("chosen", some_pairs(options("encoder")), ids=" ".join)
def test_it_moves_every_weight_of_every_part(chosen):
    network = outline(config := configure(*chosen, *MUON)).to_empty(device="cpu")
    trained = [p for p in network.parameters() if p.requires_grad]
    for weight in trained:
        nn.init.zeros_(weight)
        weight.grad = torch.ones_like(weight)
    build_optimizer(config.optimizer, network, [{"params": trained}]).step()
    assert all((weight < 0).all() for weight in trained)


def test_an_option_that_muon_lacks_is_refused(sample, capsys):
    arguments = sample.arguments(*MUON, "+optimizer.amsgrad=true")
    assert "optimizer.amsgrad" in refusal(capsys, qa_train, *arguments)
