"""Triton's kernels: on a GPU if there is one, and otherwise in the interpreter at tiny sizes."""

import copy
import itertools
from collections import defaultdict
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import qa_lightning as qa
from qa_lightning.batch import Tokens
from qa_lightning.model import LSTM, Sequences
from qa_lightning.model.encoders.match_lstm import MatchLayer
from qa_lightning.model.fast import backends, in_triton, trials
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.training.contract_checks import CHECKS, Specimen, failure
from tests.support import (
    configure,
    finish,
    record,
    same_weights,
    start,
    train,
    weights,
    write_records,
)

triton = pytest.importorskip("triton")

ON_GPU = torch.cuda.is_available()
DEVICE, CARD = torch.device("cuda:0" if ON_GPU else "cpu"), torch.device("cuda:0")
LAYERS = {
    "LSTM": LSTM,
    "BiLSTM": partial(LSTM, bidirectional=True),
    "match": MatchLayer,
    "gated": partial(MatchLayer, gate=True),
}
# l, rows, P and Q. With l = 42, a product's columns are split into parts of several widths.
SIZES = [(5, 3, 4, 3), (42, 2, 3, 18)]
if ON_GPU:
    SIZES += [(64, 32, 140, 14), (150, 32, 140, 14), (300, 7, 400, 40), (150, 3, 20, 100)]


def inputs_for(layer, B, P, Q):
    """The first row is the longest, and the last has one token."""
    context, question = (
        Sequences(0.3 * torch.randn(B, T, layer.input_size), torch.linspace(T, 1, B).long())
        for T in (P, Q)
    )
    if layer.attends:
        return context, question
    return context, torch.randn(B, len(layer.directions), layer.hidden_size)


def outcome(layer, backend, dtype, context, other):
    """The outputs at the real tokens, and every gradient."""
    layer = copy.deepcopy(layer).to(DEVICE, dtype)
    floats = context.states, other.states if layer.attends else other
    x, y = (each.to(DEVICE, dtype, copy=True).requires_grad_() for each in floats)
    context = Sequences(x, context.lengths.to(DEVICE))
    with backends.using(backend):
        if layer.attends:
            found = layer(context, Sequences(y, other.lengths.to(DEVICE)))
        else:
            found = [layer(context, initial=y)]
    found = [each[context.mask] for each in found]
    return *found, *torch.autograd.grad((3 * found[0]).sin().sum(), [x, y, *layer.parameters()])


def largest_error(layer, inputs, backend="triton", mixed=False):
    with torch.autocast(DEVICE.type, torch.bfloat16, enabled=mixed):
        ours = outcome(layer, backend, torch.float32, *inputs)
    pairs = zip(ours, outcome(layer, "plain", torch.float64, *inputs), strict=True)
    return torch.stack([(a - b).norm() / b.norm() for a, b in pairs]).max().item()


@pytest.mark.parametrize("matrices, limit", [(torch.float32, 1e-4), (torch.float16, 5e-3)], ids=str)
@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize("kind", LAYERS)
def test_the_kernels_equal_the_plain_equations(kind, sizes, matrices, limit, monkeypatch):
    monkeypatch.setattr(in_triton, "MATRICES", matrices)
    torch.manual_seed(0)
    l, *shape = sizes
    layer = LAYERS[kind](l + 1, l)
    assert 0 < largest_error(layer, inputs_for(layer, *shape)) < limit


@pytest.mark.parametrize("kind", ["BiLSTM", "match", "gated"])
def test_under_bf16_they_are_as_near_as_torch(kind):
    torch.manual_seed(0)
    layer = LAYERS[kind](6, 5)
    inputs = inputs_for(layer, 2, 3, 3)
    ours = largest_error(layer, inputs, mixed=True)
    # torch's own LSTM lacks bfloat16 on many CPUs.
    assert ours < (2 * largest_error(layer, inputs, "torch", mixed=True) if layer.attends else 0.02)


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ["coattention", "match_lstm"])
def test_qa_verify_holds_them_against_the_equations(encoder):
    config = configure(f"encoder={encoder}", "hidden_size=4", "backend=triton")
    assert failure(CHECKS["back end equals plain"], config) is None


def test_a_run_that_forces_them_learns_as_by_the_equations_and_answers_anywhere(sample, capsys):
    data = write_records(Path("one.jsonl"), record(context="A red fox hid.", question="Who?"))
    files = f"data.train={data}", f"data.dev={data}", f"trainer.accelerator={DEVICE.type}"
    small = "encoder=match_lstm", "hidden_size=4", "optimizer=sgd", "trainer.precision=32-true"
    for backend in ("triton", "plain"):
        train(sample, backend, *files, *small, "dropout=0", f"backend={backend}")
        assert f"back end {backend}\n" in capsys.readouterr().out
    torch.testing.assert_close(weights("triton"), weights("plain"), rtol=0, atol=1e-4)
    assert not same_weights(weights("triton"), weights("plain"))
    assert SavedModel.load(Path("triton/checkpoints/last.ckpt")).network.backend == "auto"


def test_a_command_that_has_loaded_triton_ends_silently():
    program = "from qa_lightning.cli import process; process.set_up(); import triton"
    assert finish(start("-c", program)) == ("", "")


def test_forcing_them_without_triton_is_an_error(monkeypatch):
    monkeypatch.setattr(in_triton, "is_installed", lambda: False)
    layer = LSTM(2, 2)
    with (
        pytest.raises(qa.QAError, match=r"backend=triton.*not installed"),
        backends.using("triton"),
    ):
        layer(inputs_for(layer, 1, 1, 1)[0])


def instead_of_launching(monkeypatch, function):
    """It is given each kernel and its arguments."""
    compiled = in_triton.kernels(interpreted=False)
    grids = {
        name: defaultdict(partial(partial, function, getattr(compiled, name)))
        for name in ("forward", "backward")
    }
    monkeypatch.setattr(in_triton, "kernels", lambda interpreted: SimpleNamespace(**grids))


@pytest.mark.slow
@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize(
    "kind, width, l", [("BiLSTM", 8, 24), ("match", 8, 150), ("gated", 16, 24)]
)
def test_they_compile_for_a_card(kind, width, l, capability, monkeypatch, tmp_path):
    """From the arguments of a real call, with a stand-in for the driver."""
    driver = SimpleNamespace(
        get_current_device=lambda: capability,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: triton.backends.compiler.GPUTarget("cuda", capability, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    built = []
    instead_of_launching(monkeypatch, lambda f, **named: built.append(f.warmup(grid=(1,), **named)))
    layer = LAYERS[kind](width, l)
    outcome(layer, "triton", torch.float32, *inputs_for(layer, 2, 3, 14))
    assert [each.name for each in built] == ["forward", "backward"]
    for each in built:
        assert f"sm_{capability}" in each.asm["ptx"] and each.asm["cubin"]
        assert each.metadata.shared <= 48 * 1024  # which every card has


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.count += not func.is_view
        return func(*args, **kwargs or {})

    def launch(self, kernel, **arguments):
        self.count += 1


@pytest.mark.parametrize(
    "model, limit", [("encoder=match_lstm", 300), ("experiment=readers/r_net", 650)]
)
def test_a_step_has_few_operations_whatever_the_contexts_length(model, limit, monkeypatch):
    """On torch's `meta` device, which takes a GPU's paths and computes nothing."""
    specimen = Specimen(configure(model, "embedding=random", "embedding.tune=false"))
    network, batch = specimen.network.to("meta").train(), specimen.batch()
    network.backend, counts = "triton", []
    for P in (3, 20, 400):  # the first use checks the equations
        context = Tokens(torch.zeros(len(batch.examples), P).long(), batch.context.lengths)
        on_meta = batch._replace(context=context).map(lambda x: x.to("meta"))
        network.zero_grad()
        with monkeypatch.context() as patch:
            instead_of_launching(patch, (operations := Operations()).launch)
            with operations:
                specimen.outcome(on_meta).loss.backward()
        counts.append(operations.count)
    assert 100 < counts[1] == counts[2] <= limit


@pytest.fixture
def quick_trials(monkeypatch, tmp_path):
    monkeypatch.setenv("QA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(trials, "SHAPES", [(2, 3, 2)])
    monkeypatch.setattr(trials, "ROUNDS", 1)


@pytest.mark.parametrize("kind", ["BiLSTM", "gated"])
def test_a_size_has_one_trial_which_leaves_no_trace(kind, quick_trials, monkeypatch):
    layer = LAYERS[kind](3, 2).eval()
    weights, state = copy.deepcopy(layer.state_dict()), torch.get_rng_state()
    with torch.inference_mode(), torch.autocast(DEVICE.type, torch.bfloat16):  # as in answering
        found = trials.verdict(layer, DEVICE, backends.compute)
    assert not found.fault and found.speed_up > 0
    assert torch.get_rng_state().equal(state) and not layer.training
    assert all(x.grad is None and x.equal(weights[name]) for name, x in layer.named_parameters())

    monkeypatch.setattr(trials, "trial", lambda *_: trials.Verdict("tried again"))
    assert trials.verdict(LAYERS[kind](3, 2), DEVICE, backends.compute) == found
    assert trials.verdict(LAYERS[kind](3, 4), DEVICE, backends.compute).fault == "tried again"
    monkeypatch.setattr(triton, "__version__", "another")
    assert trials.verdict(layer, DEVICE, backends.compute).fault == "tried again"


def spoilt(spoil):
    """A `compute` whose kernels are torch's back end, spoilt in each call by `spoil`."""
    calls = itertools.count()

    def compute(layer, backend, *inputs):
        H = backends.compute(layer, "torch", *inputs)
        return spoil(H, next(calls)) if backend == "triton" else H

    return compute


def raising(error):
    def spoil(*_):
        raise error

    return spoil


@pytest.mark.parametrize(
    "spoil, cause, is_cached",
    [
        (lambda H, _: 1.1 * H, "differ from torch's", True),
        (lambda H, _: H * torch.nan, "differ from torch's", True),
        (lambda H, _: 0.9 * H + 0.1 * H.detach(), "differ from torch's", True),
        (lambda H, call: H + 1e-5 * call, "vary between runs", True),
        (raising(torch.AcceleratorError("an illegal memory access")), "illegal memory", True),
        (raising(RuntimeError("Failed to find C compiler")), "C compiler", False),
    ],
    ids=["outputs", "nan", "gradients", "race", "crash", "no compiler"],
)
def test_kernels_that_fail_their_trial(spoil, cause, is_cached, quick_trials):
    assert cause in trials.verdict(LSTM(3, 2), DEVICE, spoilt(spoil)).fault
    assert bool(trials.verdict(LSTM(3, 2), DEVICE, spoilt(lambda H, _: H)).fault) == is_cached


def test_a_cached_verdict_does_not_hide_a_missing_compiler(quick_trials):
    assert not trials.verdict(LSTM(3, 2), DEVICE, spoilt(lambda H, _: H)).fault
    without = spoilt(raising(RuntimeError("Failed to find C compiler")))
    assert "C compiler" in trials.verdict(LSTM(3, 2), DEVICE, without).fault


FASTER, SLOWER, WRONG = trials.Verdict("", 3), trials.Verdict("", 0.5), trials.Verdict("wrong")


@pytest.mark.parametrize(
    "before, now, other_ranks_can, expected, why",
    [
        (None, FASTER, True, "triton", "triton"),
        (None, SLOWER, True, "torch", "faster than Triton"),
        (None, WRONG, True, "torch", "wrong"),
        (None, FASTER, False, "torch", "another rank"),
        (SLOWER, FASTER, True, "torch", "so far"),
        (FASTER, SLOWER, True, "triton", "triton"),
        (FASTER, WRONG, True, "torch", "wrong"),
    ],
)
def test_a_runs_choice_on_a_card(before, now, other_ranks_can, expected, why, monkeypatch):
    def settled(verdict, earlier, on_all_ranks):
        monkeypatch.setattr(trials, "verdict", lambda *_: verdict)
        network = torch.nn.Sequential(LSTM(2, 2), MatchLayer(2, 2))
        network.backend = "auto"
        return network, *backends.settle(network, CARD, earlier, on_all_ranks)

    earlier = settled(before, {}, bool)[1] if before else {}
    network, kept, line = settled(now, earlier, lambda can: can and other_ranks_can)
    assert {backends.choose(layer, CARD).name for layer in network} == {expected}
    assert set(kept.values()) == {expected} and line.startswith(expected) and why in line


def test_answering_on_a_card_says_why_it_goes_on_in_torch(monkeypatch, capsys):
    backends._say_once.cache_clear()
    monkeypatch.setattr(in_triton, "is_installed", lambda: False)
    assert [backends.choose(LSTM(2, 2), CARD).name for _ in range(2)] == ["torch"] * 2
    assert capsys.readouterr().err.count("torch, as Triton is not installed") == 1


def test_auto_gives_questions_longer_than_the_trials_to_torch(monkeypatch):
    launched, layer = [], MatchLayer(2, 2)
    instead_of_launching(monkeypatch, lambda _, **named: launched.append(named["Q"]))
    layer.chosen[torch.device("cpu")] = backends.Choice("triton")
    for Q in (64, 65):
        layer(*inputs_for(layer, 2, 2, Q))
    assert launched == [64]
