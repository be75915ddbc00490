"""`make gpu-check`, with the CPU in place of the GPU."""

import runpy
from pathlib import Path

from tests.support import ROOT, finish, start

SCRIPT = ROOT / "scripts/gpu_check.py"


def test_without_a_gpu_it_says_so():
    _, err = finish(start(SCRIPT, CUDA_VISIBLE_DEVICES=""), 1)
    assert err.startswith("error: no CUDA GPU") and err.count("\n") == 1


def test_its_comparisons_pass_on_equal_devices_and_fail_on_a_difference():
    script = runpy.run_path(str(SCRIPT))
    trials = script["Trials"](Path.cwd(), "cpu")
    lines = [script["outcome"](*each) for each in script["checks"](trials, False, 1)]
    assert [line.split()[0] for line in lines] == ["ok", "skipped"] * 2 + ["ok", "ok", "skipped"]
    assert not trials.against_cpu("coattention", "32-true", "optimizer.lr=1e-5")[0]
    assert script["outcome"]("x", lambda: 1 / 0).startswith("FAILED  x: ZeroDivisionError")
