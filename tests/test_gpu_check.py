"""`make gpu-check`, with the CPU in place of the GPU."""

import runpy
from pathlib import Path

import pytest
from torch.nn.modules.module import register_module_forward_pre_hook

from qa_lightning.model.network import Network
from tests.support import ROOT, finish, start

SCRIPT = ROOT / "scripts/gpu_check.py"


def test_without_a_gpu_it_says_so():
    _, err = finish(start(SCRIPT, CUDA_VISIBLE_DEVICES=""), 1)
    assert err.startswith("error: no CUDA GPU") and err.count("\n") == 1


@pytest.mark.filterwarnings("ignore:You passed `Trainer")  # on a CPU, 16-mixed is bf16-mixed
def test_its_comparisons_pass_on_equal_devices_and_fail_on_a_difference():
    script = runpy.run_path(str(SCRIPT))
    trials = script["Trials"](Path.cwd(), "cpu")
    planned = [each for each in script["checks"](trials, False, 1) if "largest" not in each[0]]
    lines = [script["outcome"](*each) for each in planned]
    expected = ["ok", "skipped", "ok", "ok"] * 3 + ["ok", "ok", "skipped"]
    assert [line.split()[0] for line in lines] == expected, lines
    assert not trials.against_cpu("coattention", "32-true", "optimizer.lr=1e-5")[0]
    assert script["outcome"]("x", lambda: 1 / 0).startswith("FAILED  x: ZeroDivisionError")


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
