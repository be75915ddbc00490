"""BiDAF, DrQA, R-Net and QANet: what the tests of every part do not cover."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from qa_lightning import QAError
from qa_lightning.model import (
    Dropout,
    Encoder,
    Sequences,
    register_decoder,
    register_encoder,
    self_attention,
)
from qa_lightning.model.build import outline
from qa_lightning.model.encoders.match_lstm import MatchLayer
from qa_lightning.model.encoders.qanet import position_encoding
from qa_lightning.model.fast import narrow_heads
from qa_lightning.model.registry import decoders, encoders
from qa_lightning.storage.migrations import stored_config
from qa_lightning.training.contract_checks import CHECKS, failure
from tests.model import equations
from tests.model.test_equations import check, check_encoder, needs_compiler, path, texts, twins  # noqa: F401
from tests.support import configure


@pytest.mark.parametrize(
    "config",
    [
        {"name": "bidaf"},
        {"name": "drqa"},
        {"name": "r_net"},
        {"name": "r_net", "gate": False},
        {"name": "qanet", "heads": 2, "blocks": 2},
    ],
    ids=str,
)
def test_encoder(config, path):  # noqa: F811
    # The longest context is wider than a convolution.
    check_encoder(config, 5, [6, 1, 3], [2, 3, 1], torch.mean, path)


def test_drqas_decoder(path):  # noqa: F811
    decoder, plain = twins(decoders.build({"name": "drqa"}, 5, 2, 3, 0.0), path)
    H, _, rows = texts([7, 1, 4], 5, path)
    question, _, questions = texts([2, 4, 1], 3, path)

    found = decoder(H, None, question).steps(2).exp()
    for steps, row, words in zip(found, rows, questions, strict=True):
        check(steps[:, : len(row)], torch.stack(equations.drqa_decoder(plain, row, words)), path)


def test_bidafs_decoder_leaves_G_out_of_its_lstm(path):  # noqa: F811
    decoder, plain = twins(decoders.build({"name": "bidaf"}, 20, 2), path)
    H, _, (row,) = texts([4], 20, path)
    expected, _ = equations.bidaf_decoder(plain, row, 0, 0)
    check(decoder(H, None).steps(2)[0].exp(), torch.stack(expected), path)


def test_the_gated_layer_equals_its_plain_loop():
    torch.manual_seed(0)
    layer = MatchLayer(4, 3, gate=True).double()
    H_p = Sequences(torch.randn(2, 5, 4).double(), torch.tensor([5, 2]))
    H_q = Sequences(torch.randn(2, 4, 4).double(), torch.tensor([1, 4]))
    for ours, expected in zip(layer(H_p, H_q), layer.plain(H_p, H_q), strict=True):
        assert_close(ours[H_p.mask], expected[H_p.mask])


@needs_compiler
def test_the_kernel_for_narrow_heads_equals_torchs_attention():
    torch.manual_seed(0)
    # Scores this large would overflow an exponential.
    inputs = [(scale * torch.randn(3, 2, 37, 8)).requires_grad_() for scale in (6, 6, 1)]
    mask = torch.stack([torch.ones(37), torch.eye(37)[20], torch.rand(37).round()]).bool()
    assert narrow_heads.handles(*inputs, mask)

    def outcome(*texts):
        out = self_attention(*texts, mask)
        return [out.float(), *torch.autograd.grad(out.sin().sum(), inputs)]

    assert_close(outcome(*inputs), outcome(*(x.double() for x in inputs)), atol=1e-4, rtol=1e-4)


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        sizes = [x.numel() for x in tree_leaves(result) if isinstance(x, torch.Tensor)]
        self.elements = max([self.elements, *sizes])
        return result


@pytest.mark.parametrize("mixed", [False, True], ids=["float32", "bfloat16"])
@pytest.mark.parametrize(
    "config", [{"name": "r_net", "gate": False}, {"name": "qanet", "blocks": 1}], ids=str
)
def test_self_attention_never_holds_a_weight_for_each_pair_of_tokens(config, mixed, monkeypatch):
    """Even within one window, and in the backward pass."""
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # lacks bfloat16 on many CPUs
    encoder, P = encoders.build(config, 4, 8, 0.1), 400
    context, question = (Sequences(torch.randn(1, T, 4), torch.tensor([T - 1])) for T in (P, 5))
    with LargestTensor() as largest:
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            H = encoder(context, question).context
        H.sum().backward()
    assert P * 8 <= largest.elements < P * P / 2


def test_positions_stay_apart_in_bfloat16():
    exact, half = (torch.zeros(1, 600, 8, dtype=each) for each in (torch.float32, torch.bfloat16))
    assert position_encoding(half, 8).equal(position_encoding(exact, 8))


def test_qanet_skips_a_layer_for_a_whole_text_and_later_layers_more_often():
    torch.manual_seed(0)
    layers = encoders.build({"name": "qanet", "blocks": 1}, 4, 8, 0.4).model_encoder.layers
    x, mask = torch.randn(2000, 3, 8), torch.ones(2000, 3, dtype=torch.bool)
    for layer, expected in zip(layers, (0.1, 0.2, 0.3, 0.4), strict=True):
        layer.dropout = Dropout(0)
        unchanged = (layer(x, mask) == x).flatten(1).all(1)
        assert unchanged.float().mean() == pytest.approx(expected, abs=0.04)


def test_qanet_passes_qa_verify_at_its_default_size():
    config = configure("encoder=qanet")
    assert {name: failure(check, config) for name, check in CHECKS.items()} == dict.fromkeys(CHECKS)


def test_a_qanet_that_was_stored_without_an_output_norm_gets_none():
    stored = configure("encoder=qanet").plain()
    assert stored["encoder"].pop("output_norm")
    assert stored_config(stored) == configure("encoder=qanet", "encoder.output_norm=false")


def test_question_start_reaches_a_decoder_that_is_a_plain_module(own_parts):
    @register_decoder("plain")
    class Plain(torch.nn.Module):
        max_context, recurrent = None, True

        def __init__(self, input_size, hidden_size):
            super().__init__()

    config = configure("question_start=true")
    config.decoder = {"name": "plain"}
    assert outline(config).summary is not None


def test_a_decoder_that_reads_the_question_needs_its_width(own_parts):
    @register_encoder("no_width")
    class NoWidth(Encoder):
        def __init__(self, input_size, hidden_size, dropout):
            super().__init__()
            self.output_size = input_size

    config = configure("decoder=drqa")
    config.encoder = {"name": "no_width"}
    with pytest.raises(QAError, match="decoder=drqa: encoder=no_width has no question_size"):
        outline(config)
