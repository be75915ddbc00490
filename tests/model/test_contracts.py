"""What every encoder and decoder in `conf/` must do."""

import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from qa_lightning import Reader
from qa_lightning.config import Search
from qa_lightning.data.files.examples import read_examples
from qa_lightning.model.build import build_network
from qa_lightning.model.decoders import hmn
from qa_lightning.scoring.search import find_spans
from qa_lightning.training.contract_checks import CHECKS, Specimen, failure
from qa_lightning.windows import windows
from tests.support import (
    configure,
    in_turn,
    is_span_of,
    options,
    parts,
    read_json,
    some_pairs,
    train,
)

# `none` is for a transformer, and is tested on one.
ENCODERS = [name for name in options("encoder") if name != "none"]
PAIRS = some_pairs(ENCODERS)
SWITCHES = [
    ("encoder.sentinel=false", "encoder.bidirectional=true", "embedding.trainable_null=false"),
    ("encoder=match_lstm", "encoder.attention_bias=false", "embedding.tune=true"),
    ("decoder.position_bias=true", "decoder.literal_beta=true"),
    ("decoder=lstm", "decoder.position_bias=true"),
    ("decoder=affine", "decoder.position_bias=true"),
]
EXTRAS = (
    *("embedding.features=true", "embedding.characters=8", "extra_layers=1"),
    "embedding.soft_match=true",
    *("question_start=true", "variational_dropout=true"),
)
SWITCHES += [(*pair, *EXTRAS) for pair in in_turn(ENCODERS)]
every_model = pytest.mark.parametrize("overrides", PAIRS + SWITCHES, ids=" ".join)


def build(overrides, hidden_size=12):
    specimen = Specimen(configure(*overrides, f"hidden_size={hidden_size}", "dropout=0"))
    return specimen.network.train(), specimen.batch


@pytest.mark.parametrize("encoder", options("encoder"))
def test_an_encoder_fits_every_decoder(encoder):
    config = configure(*parts(encoder, "affine"), "hidden_size=5", "question_start=true")
    for decoder in options("decoder"):
        config.decoder = {"name": decoder}
        assert [failure(CHECKS[name], config) for name in ("shapes", "gradients")] == [None, None]


@every_model
def test_the_checks_of_qa_verify(overrides):
    config = configure(*overrides, "hidden_size=24")
    assert {name: failure(check, config) for name, check in CHECKS.items()} == dict.fromkeys(CHECKS)
    config.window = 4
    assert [failure(CHECKS[name], config) for name in ("alone equals batched", "padding")] == [
        None
    ] * 2


@every_model
def test_every_parameter_gets_a_gradient(overrides):
    network, batch_of = build(overrides)
    batch = batch_of()
    network(batch).loss(batch.gold).mean().backward()
    trained = {name: p.grad for name, p in network.named_parameters() if p.requires_grad}
    assert all(gradient is not None for gradient in trained.values())  # or DDP would fail
    assert len({gradient.data_ptr() for gradient in trained.values()}) == len(trained)
    # A boundary pointer's LSTM takes one step, from h_0 = 0.
    boundary = configure(*overrides).decoder["name"] in ("ans_ptr", "bi_ans_ptr")
    boundary = boundary and network.summary is None
    idle = [name for name in trained if boundary and name.startswith("decoder.")]
    idle = [name for name in idle if name.endswith("cell.weight_hh")]
    # HMN's last bias cancels in the softmax whenever one unit wins at every position.
    trained = {name: g for name, g in trained.items() if not name.endswith("W_3.bias")}
    assert [name for name, gradient in trained.items() if not gradient.any()] == idle


@every_model
@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("rows", [(), (3,)], ids=["batch", "one token"])
def test_half_precision_stays_finite(overrides, precision, rows, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # lacks it on most processors
    network, batch_of = build(overrides)
    batch = batch_of(*rows)
    with torch.autocast("cpu", precision):
        pointers = network(batch)
        loss, found = (
            pointers.loss(batch.gold).mean(),
            find_spans(Search(), [pointers.for_search()]),
        )
    loss.backward()
    assert loss.isfinite() and (found.end[:, 0] < batch.context.lengths.numpy()).all()
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.requires_grad)


@pytest.mark.parametrize("overrides", PAIRS, ids=" ".join)
def test_trains_saves_loads_and_answers(overrides, sample):
    train(sample, "run", *overrides, "trainer.max_steps=2")
    stored = read_json("run/predictions.json")
    for search in options("search"):
        reader = Reader.load("run", search=search)
        for example in read_examples(sample.dev)[0][:4]:
            answer = reader.answer(example.question, example.context)
            assert is_span_of(example.context, answer)
            assert 0 < answer.score <= 1
            assert search != "global" or answer.text == stored[example.id]


@pytest.mark.parametrize("length", [1, 7, 8, 9, 20, 101])
@pytest.mark.parametrize("size", [1, 2, 8])
def test_windows_give_each_token_one_state_with_context_around_it(length, size):
    subwords = windows(length, size)
    assert [t for subword in subwords for t in range(length)[subword.keep]] == list(range(length))
    for start, stop, keep in subwords:
        assert stop - start == min(size, length)
        assert keep.start - start >= (size // 8 if start else 0)
        assert stop - keep.stop >= (size // 8 if stop < length else 0)


@torch.no_grad()
def test_windows_share_one_softmax_over_their_joined_states():
    network, batch_of = build(["decoder=affine", "window=8"])
    batch = batch_of(0)  # 11 tokens: windows 0-8 and 3-11, cut at 5

    def states(start):
        part = batch.context._replace(words=batch.context.words[:, start : start + 8])
        part = part._replace(lengths=torch.tensor([8]))
        return network.encode(batch.words, part, batch.question).context[0]

    H = torch.cat([states(0)[:5], states(3)[2:]])
    assert_close(network(batch).start[0], network.decoder.start(H)[:, 0].log_softmax(0))


def test_position_switches_set_the_window():
    assert build(["decoder.max_context=5"])[0].window == 1000
    network, batch_of = build(["decoder.max_context=5", "decoder.literal_beta=true"])
    assert network.window == 5
    assert_close(network(batch_of()).start.exp().sum(1), torch.ones(5))


def test_hmn_scores_a_long_document_in_chunks(monkeypatch):
    network, batch_of = build(["decoder=hmn"])
    whole = network(batch_of()).steps(2)
    monkeypatch.setattr(hmn, "CHUNK", 3)
    assert_close(network(batch_of()).steps(2), whole)


def test_parameter_count_is_near_the_papers():
    network = build_network(configure("experiment=match_lstm_boundary"), torch.zeros(1, 300))
    assert sum(p.numel() for p in network.parameters() if p.requires_grad) == 949_200


def test_the_model_package_needs_no_framework():
    code = (
        "import sys, qa_lightning.model.network, qa_lightning.model.registry as r;"
        "r.encoders.find('lstm'); r.decoders.find('hmn');"
        "print({'hydra', 'lightning', 'wandb', 'omegaconf'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
