"""`make gpu-check`: what only a GPU can show, as one block to paste into a bug report."""

import contextlib
import io
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

import qa_lightning as qa
from qa_lightning.errors import QAError, one_line, one_line_errors
from qa_lightning.machine import unusable_gpu
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.provenance import provenance

PROJECT = Path(__file__).parents[1]
STEPS = 30
# Without dropout, since a GPU draws other masks than the CPU.
SETTINGS = ("experiment=demo", "dropout=0", "logger=csv", "trainer.log_every_n_steps=1")
TOLERANCES = {"32-true": 0.02, "bf16-mixed": 0.1}  # of a step's loss; cuDNN's float32 is TF32

Check = Callable[[], tuple[bool, str]]


class Trials:
    """Short runs on the demo data."""

    def __init__(self, root: Path, accelerator: str) -> None:
        self.root, self.device = root, f"trainer.accelerator={accelerator}"
        self.done: dict[tuple[str, ...], list[float]] = {}

    def losses(self, *overrides: str, stop_at: int = STEPS) -> list[float]:
        key = (*overrides, str(stop_at))
        if key not in self.done:
            folder = Path(tempfile.mkdtemp(dir=self.root))
            with contextlib.redirect_stdout(io.StringIO()):
                qa.train(*SETTINGS, *overrides, f"run_dir={folder}", f"trainer.max_steps={stop_at}")
                if stop_at < STEPS:
                    qa.train(f"resume={folder}", f"trainer.max_steps={STEPS}")
            self.done[key] = [float(row["train/loss"]) for row in RunFolder(folder).logged()]
        return self.done[key]

    def against_cpu(self, encoder: str, precision: str, *more: str) -> tuple[bool, str]:
        cpu = self.losses(f"encoder={encoder}", "trainer.accelerator=cpu")
        ours = self.losses(
            f"encoder={encoder}", self.device, f"trainer.precision={precision}", *more
        )
        return _compare(ours, cpu, TOLERANCES[precision])

    def resumes(self) -> tuple[bool, str]:
        settings = "encoder=coattention", self.device, "trainer.precision=32-true"
        resumed = self.losses(*settings, stop_at=STEPS // 2)
        return _compare(resumed, self.losses(*settings), TOLERANCES["32-true"])

    def on_two_devices(self) -> tuple[bool, str]:
        losses = self.losses(self.device, "trainer.devices=2")
        first, last = losses[0], losses[-1]
        return last < 0.9 * first, f"the loss went from {first:.3f} to {last:.3f}"


def _compare(ours: list[float], expected: list[float], tolerance: float) -> tuple[bool, str]:
    gap = max(abs(a / b - 1) for a, b in zip(ours, expected, strict=True))
    return (
        gap <= tolerance,
        f"last loss {ours[-1]:.3f} against {expected[-1]:.3f}; largest gap {gap:.1%}",
    )


def _gpu_tests() -> tuple[bool, str]:
    files = "tests/model/test_gpu.py", "tests/model/test_equations.py"
    command = [sys.executable, "-m", "pytest", "--quiet", "--tb=no", "-rf", *files]
    ended = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, timeout=360)
    lines = (ended.stdout or ended.stderr).splitlines()
    return not ended.returncode, "\n    ".join(
        [lines[-1], *(x for x in lines if x.startswith("FAILED"))]
    )


def checks(trials: Trials, bf16: bool, devices: int) -> Iterator[tuple[str, Check | str]]:
    """Each name, with its check or with why it is skipped."""
    for encoder in ("coattention", "match_lstm"):
        for precision in TOLERANCES:
            check = partial(trials.against_cpu, encoder, precision)
            yield f"{encoder}, {precision}", check if bf16 or precision == "32-true" else "no bf16"
    graphs = "encoder.cuda_graphs=true"
    yield "match_lstm, CUDA graphs", partial(trials.against_cpu, "match_lstm", "32-true", graphs)
    yield "resume", trials.resumes
    yield "DDP", trials.on_two_devices if devices > 1 else "one card"


def outcome(name: str, check: Check | str) -> str:
    if isinstance(check, str):
        return f"skipped {name}: {check}"
    print(f"{name} ...", file=sys.stderr, flush=True)
    try:
        passed, detail = check()
    except Exception as error:  # whatever goes wrong belongs in the report
        passed, detail = False, f"{type(error).__name__}: {one_line(error)[:300]}"
    return f"{'ok     ' if passed else 'FAILED '} {name}: {detail}"


def main() -> None:
    if not torch.cuda.is_available():
        raise QAError(
            f"no CUDA GPU can be used here{f'; {why}' if (why := unusable_gpu()) else ''}"
        )
    began, cards = time.monotonic(), torch.cuda.device_count()
    bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    with tempfile.TemporaryDirectory() as root:
        planned = [("GPU tests", _gpu_tests), *checks(Trials(Path(root), "cuda"), bf16, cards)]
        lines = [outcome(*each) for each in planned]
    origin = provenance()
    print(
        "```",
        f"{cards} × {torch.cuda.get_device_name()}, CUDA {torch.version.cuda}, "
        f"cuDNN {torch.backends.cudnn.version()}, {platform.platform()}",
        ", ".join(f"{name} {version}" for name, version in origin["versions"].items()),
        f"commit {origin['git_commit']}",
        *lines,
        f"{time.monotonic() - began:.0f} s",
        "```",
        sep="\n",
    )
    sys.exit(any(line.startswith("FAILED") for line in lines))


if __name__ == "__main__":
    with one_line_errors():
        main()
