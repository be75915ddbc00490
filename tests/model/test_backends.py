"""The dispatcher: which back end runs, and that a changed equation is never bypassed."""

import runpy
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from qa_lightning.model import LSTM, Sequences
from qa_lightning.model.encoders import match_lstm
from qa_lightning.model.encoders.match_lstm import MatchLayer
from qa_lightning.model.fast import backends, c_library, checks, in_c, in_torch
from qa_lightning.model.registry import encoders
from qa_lightning.training.contract_checks import CHECKS, Specimen, failure
from tests.model.test_equations import needs_compiler
from tests.support import configure, qa_train, same_weights, train, weights

CPU = torch.device("cpu")


def texts(P=5):
    torch.manual_seed(0)
    return [Sequences(torch.randn(2, T, 4), torch.tensor([T, 2])) for T in (P, 3)]


def network_for(*overrides, backend="auto"):
    specimen = Specimen(configure(*overrides, "hidden_size=8"))
    specimen.network.backend = backend
    return specimen


@pytest.fixture(autouse=True)
def nothing_said_yet():
    backends._say_once.cache_clear()


@pytest.mark.parametrize(
    "layer, stock", [(LSTM, checks.LSTM_EQUATIONS), (MatchLayer, checks.MATCH_EQUATIONS)]
)
def test_the_fingerprints_are_those_of_the_stock_equations(layer, stock):
    assert {name: checks.fingerprint(getattr(layer, name)) for name in stock} == stock


@needs_compiler
@pytest.mark.parametrize("name", ["match_lstm", "r_net", "coattention"])
def test_stock_layers_take_the_kernel_silently_and_leave_the_random_state(name, capsys):
    encoder, inputs = encoders.build({"name": name}, 4, 6, 0.0), texts()
    state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        encoder(*inputs)
    layers = [each for each in encoder.modules() if isinstance(each, backends.Recurrent)]
    assert {backends.choose(layer, CPU) for layer in layers} == {("c", "")}
    assert torch.get_rng_state().equal(state) and capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "old, new, changed",
    [
        ("G = torch.tanh(", "G = torch.relu(", True),
        ("x = torch.cat([h_p, a], 1)", "x = torch.cat([h_p, a * (len(states) < 20)], 1)", True),
        ("masked_softmax\n", "masked_log_softmax as masked_softmax\n", True),
        ("nn.Linear(l, l, bias=False)", "nn.Linear(l, l)", True),
        ("# a_i = Σ_j", "# A comment of one's own. a_i = Σ_j", False),
        ("gain=3", "gain=2", False),
    ],
    ids=["tanh", "only in long texts", "softmax", "bias", "comment", "initialisation"],
)
def test_an_edit_of_the_models_file_is_what_runs(tmp_path, capsys, old, new, changed):
    source = Path(match_lstm.__file__).read_text("utf-8").partition("@register_encoder")[0]
    assert source.count(old) == 1
    (edited := tmp_path / "edited.py").write_text(source.replace(old, new), "utf-8")
    layer, (H_p, H_q) = runpy.run_path(str(edited))["MatchLayer"](4, 3), texts(P=25)
    assert_close(layer(H_p, H_q)[0][H_p.mask], layer.plain(H_p, H_q)[0][H_p.mask])
    assert ("equations of MatchLayer" in capsys.readouterr().err) == changed


@pytest.mark.parametrize("backend", ["auto", "torch", "triton"])
def test_a_subclass_that_overrides_the_equations_is_what_runs(backend, capsys):
    class Doubled(MatchLayer):
        def _left_to_right(self, H_p, H_q):
            return super()._left_to_right(2 * H_p, H_q)

    layer = Doubled(4, 3, gate=True)
    with backends.using(backend):
        assert_close(layer(*texts()), layer.plain(*texts()))
        layer(*texts())
    assert capsys.readouterr().err.count("plain, as the equations of Doubled") == 1


def test_an_added_weight_that_starts_at_zero_is_trained():
    layer = MatchLayer(4, 3)
    layer.W_m.bias = nn.Parameter(torch.zeros(3))
    layer(*texts())[0].sum().backward()
    assert layer.W_m.bias.grad.any()


def test_an_lstm_with_other_cells_runs_them():
    layer, (text, _) = LSTM(4, 3), texts()
    layer.directions[0] = nn.LSTM(4, 3, num_layers=2, batch_first=True)
    assert_close(layer(text), layer.directions[0](text.states)[0])


@pytest.mark.parametrize("backend", ["plain", "torch"])
@pytest.mark.parametrize(
    "parts", [("encoder=r_net", "decoder=hmn"), ("encoder=qanet", "encoder.heads=1")], ids=str
)
def test_a_networks_back_end_reaches_every_layer(backend, parts, monkeypatch):
    specimen = network_for(*parts, "extra_layers=1", backend=backend)
    monkeypatch.delattr(c_library, "load")
    if backend == "plain":
        monkeypatch.delattr(in_torch, "recur")
    assert specimen.outcome(specimen.batch()).loss.isfinite()
    assert backends.settle(specimen.network, CPU, {}, bool)[1] == backend


def test_a_run_is_told_why_it_lacks_the_kernel(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    chosen, line = backends.settle(network_for("encoder=match_lstm").network, CPU, {}, bool)
    assert list(chosen.values()) == ["torch", "torch"]
    assert "compiler" in line


@needs_compiler
def test_a_resumed_run_keeps_its_back_end_though_a_faster_one_has_come(sample, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setenv("CC", "no-such-compiler")
        train(sample, "whole", "trainer.max_steps=2")
        train(sample, "resumed", "trainer.max_steps=1")
    capsys.readouterr()
    qa_train("resume=resumed", "trainer.max_steps=2")
    assert "back end torch, as the run has used it" in capsys.readouterr().out
    assert same_weights(weights("resumed"), weights("whole"))


@needs_compiler
@pytest.mark.parametrize(
    "spoil, named",
    [(lambda H: 0.5 * H, "scores"), (lambda H: H.detach() * 0.5 + H * 0.5, "gradient of")],
)
def test_qa_verify_finds_a_back_end_that_differs(spoil, named, monkeypatch):
    config, recur = configure("encoder=match_lstm", "hidden_size=8"), in_c.recur
    assert failure(CHECKS["back end equals plain"], config) is None
    monkeypatch.setattr(in_c, "recur", lambda terms: (spoil(recur(terms)[0]), recur(terms)[1]))
    assert named in failure(CHECKS["back end equals plain"], config)
