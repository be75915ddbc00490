"""`make gpu-check`, with the CPU in place of the GPU."""

import runpy
from dataclasses import asdict
from pathlib import Path

import pytest
import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from benchmarks import steps
from benchmarks.harness import Bench
from qa_lightning.model.network import Network
from qa_lightning.training.recording import RECORDERS
from tests.model.test_equations import needs_compiler
from tests.support import ROOT, finish, options, start
from tests.training import tape

SCRIPT = ROOT / "scripts/gpu_check.py"


def test_without_a_gpu_it_says_so():
    _, err = finish(start(SCRIPT, CUDA_VISIBLE_DEVICES=""), 1)
    assert err.startswith("error: no CUDA GPU") and err.count("\n") == 1


def on_the_cpu(*encoders):
    script = runpy.run_path(str(SCRIPT))
    script["ENCODERS"][:] = encoders
    return script, script["Trials"](Path.cwd(), "cpu")


def test_it_covers_every_stock_encoder_eagerly_and_with_graphs():
    script = runpy.run_path(str(SCRIPT))
    trials = script["Trials"](Path.cwd(), "cpu")
    names = {name for plan in ("checks", "graph_checks") for name, _ in script[plan](trials, 1, 1)}
    for encoder in set(options("encoder")) - {"none"}:  # which the transformer's runs have
        assert {f"{encoder}, 32-true", f"{encoder}, graphs"} <= names


@pytest.mark.filterwarnings("ignore:You passed `Trainer")  # on a CPU, 16-mixed is bf16-mixed
def test_its_comparisons_pass_on_equal_devices_and_fail_on_a_difference():
    script, trials = on_the_cpu("coattention", "qanet")
    planned = [each for each in script["checks"](trials, False, 1) if "largest" not in each[0]]
    lines = [script["outcome"](*each) for each in planned]
    expected = ["ok", "skipped", "ok"] * 3 + ["ok"] * 4 + ["skipped"]
    assert [line.split()[0] for line in lines] == expected, lines
    assert not trials.against_cpu("coattention", "32-true", "optimizer.lr=1e-5")[0]
    assert script["outcome"]("x", lambda: 1 / 0).startswith("FAILED  x: ZeroDivisionError")


def test_a_graphed_run_passes_only_if_its_steps_were_replayed(monkeypatch):
    script, trials = on_the_cpu("lstm")
    planned = dict(script["graph_checks"](trials, False, 1))
    line = script["outcome"]("x", planned["lstm, graphs"])
    assert line.startswith("FAILED") and "the device is cpu" in line
    monkeypatch.setitem(RECORDERS, "cpu", tape.Repeating)
    assert planned["lstm, graphs"]()[0] and planned["resume, graphs"]()[0]


@needs_compiler
@pytest.mark.parametrize("graphs", [True, False])
def test_the_table_has_the_benchmarks_epoch_for_each_way_that_ran(graphs, monkeypatch):
    if graphs:
        monkeypatch.setitem(RECORDERS, "cpu", tape.Repeating)
    monkeypatch.setattr(steps, "BATCHES", 1)
    monkeypatch.setattr(steps, "L", 4)
    bench = Bench(torch.device("cpu"), 1, Path.cwd())
    bench.overrides.append("hidden_size=4")
    table = runpy.run_path(str(SCRIPT))["epoch_table"](list(map(asdict, steps.training(bench))))
    header, *rows = (line.split() for line in table.splitlines()[1:])
    assert header == ["textbook", "torch", "kernels", "graphs"]
    assert [row[0] for row in rows] == ["coattention", "match_lstm"]
    for _, *eager, graphed in rows:
        assert min(map(float, eager)) > 0 and (graphed != "-") == graphs


def test_the_peak_memory_is_taken_over_the_largest_batches(monkeypatch):
    script, shapes = runpy.run_path(str(SCRIPT)), set()
    monkeypatch.setattr("torch.cuda.reset_peak_memory_stats", shapes.clear)
    monkeypatch.setattr("torch.cuda.max_memory_reserved", lambda: 1.5e9)

    def note(module, inputs):
        if isinstance(module, Network) and module.training:
            shapes.add((*inputs[0].context.words.shape, inputs[0].question.words.shape[1]))

    with register_module_forward_pre_hook(note):
        found = script["Trials"](Path.cwd(), "cpu").peak_memory("hidden_size=4")
    assert found == (True, "it fits, with a peak of 1.50 GB")
    assert shapes == {(15, 812, 60), (32, 400, 60)}


def test_it_reports_each_layers_trial(monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.setattr("qa_lightning.model.fast.trials.SHAPES", [(1, 2, 2)])
    monkeypatch.setattr("qa_lightning.model.fast.trials.ROUNDS", 1)
    trials = runpy.run_path(str(SCRIPT))["Trials"](Path.cwd(), "cpu")
    passed, detail = trials.kernels_agree("encoder=match_lstm", "hidden_size=4")
    assert passed and "MatchLayer(4, 4)" in detail and detail.count("× torch") == 2
    monkeypatch.setattr("qa_lightning.model.fast.trials.TOLERANCE", 0)
    assert not trials.kernels_agree("encoder=match_lstm", "hidden_size=4")[0]
