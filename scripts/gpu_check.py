"""`make gpu-check`: what only a GPU can show, as one block to paste into a bug report."""

import contextlib
import gc
import io
import json
import platform
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

import qa_lightning as qa
from qa_lightning.data.demo import demo_file
from qa_lightning.errors import QAError, one_line, one_line_errors
from qa_lightning.launch.api import with_config
from qa_lightning.launch.runs import checked_config
from qa_lightning.machine import unusable_gpu
from qa_lightning.model.build import outline
from qa_lightning.model.fast import backends, in_triton
from qa_lightning.model.fast.trials import trial
from qa_lightning.shipped import CONF
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.provenance import provenance

PROJECT = Path(__file__).parents[1]
STEPS = 30
# Without dropout, since a GPU draws other masks than the CPU.
SETTINGS = ("experiment=demo", "dropout=0", "logger=csv", "trainer.log_every_n_steps=1")
ON_CPU = ("trainer.accelerator=cpu", "trainer.precision=32-true")
ENCODERS = sorted(path.stem for path in (CONF / "encoder").glob("*.yaml") if path.stem != "none")
MAIN = ("coattention", "match_lstm")
GRAPHS = "cuda_graphs=true"
WAYS = ("textbook", "torch", "kernels", "graphs")  # as `benchmarks/steps.py` names them
TOLERANCES = {"32-true": 0.02, "bf16-mixed": 0.1}  # of a step's loss; cuDNN's float32 is TF32
# Questions, and the tokens of each context. The default limits on a batch let SQuAD reach the
# first with its longest context, and none is fuller than the second.
LARGEST_BATCHES = ((15, 812), (32, 400))
LONGEST_QUESTION = 60

Check = Callable[[], tuple[bool, str]]
Plan = Iterator[tuple[str, Check | str]]  # each name, with its check or with why it is skipped


class Trials:
    """Short runs on the demo data."""

    def __init__(self, root: Path, accelerator: str) -> None:
        self.root, self.accelerator = root, accelerator
        self.device = f"trainer.accelerator={accelerator}"
        self.done: dict[tuple[str, ...], Path] = {}

    @cached_property
    def transformer(self) -> tuple[str, ...]:
        """The tests' tiny BERT, which needs no download."""
        tiny = runpy.run_path(str(PROJECT / "tests/transformers_made_here.py"))["tiny"]
        model = f"embedding.model={tiny(self.root / 'bert')}"
        return (
            "embedding=transformer",
            model,
            "embedding.dropout=0",
            "encoder=none",
            "decoder=affine",
        )

    def model(self, name: str) -> tuple[str, ...]:
        if name == "qanet":  # at the demo's rate, rounding alone changes its curve by a tenth
            return "encoder=qanet", "encoder.blocks=2", "optimizer.lr=3e-4"
        return self.transformer if name == "transformer" else (f"encoder={name}",)

    def run(self, *overrides: str, stop_at: int = STEPS) -> Path:
        key = (*overrides, str(stop_at))
        if key not in self.done:
            folder = Path(tempfile.mkdtemp(dir=self.root))
            _train(*SETTINGS, *overrides, f"run_dir={folder}", f"trainer.max_steps={stop_at}")
            if stop_at < STEPS:
                _train(f"resume={folder}", f"trainer.max_steps={STEPS}")
            self.done[key] = folder
        return self.done[key]

    def losses(self, *overrides: str, stop_at: int = STEPS) -> list[float]:
        rows = RunFolder(self.run(*overrides, stop_at=stop_at)).logged()
        return [float(row["train/loss"]) for row in rows]

    def against_cpu(self, name: str, precision: str, *more: str) -> tuple[bool, str]:
        cpu = self.losses(*self.model(name), *ON_CPU)
        ours = self.losses(*self.model(name), self.device, f"trainer.precision={precision}", *more)
        return _compare(ours, cpu, TOLERANCES[precision])

    def learns_in_fp16(self, name: str) -> tuple[bool, str]:
        """It may skip steps while it looks for a scale, so its curve can lag behind the CPU's."""
        settings = *self.model(name), self.device, "trainer.precision=16-mixed"
        return _falls(self.losses(*settings, "optimizer.lr=0.01", "embedding.lr=0.01"))

    def answers_alike(self, name: str) -> tuple[bool, str]:
        """By score, since a barely trained model's best spans are nearly tied."""
        run = self.run(*self.model(name), *ON_CPU)
        ours, cpu = (
            qa.Reader.load(run, device=device).predict(demo_file("dev"))
            for device in (self.accelerator, "cpu")
        )
        pairs = list(zip(ours, cpu, strict=True))
        gap = max(abs(a.score / b.score - 1) for a, b in pairs)
        same = sum(a.text == b.text for a, b in pairs)
        detail = f"{same} of {len(pairs)} answers are the CPU's; largest gap in score {gap:.1%}"
        return gap <= TOLERANCES["32-true"] and same >= 0.9 * len(pairs), detail

    def peak_memory(self, *overrides: str) -> tuple[bool, str]:
        """At the default sizes. Running out of memory raises, which fails the check."""
        data = _write_largest_batches(self.root / "largest.jsonl")
        files = (
            f"data.train={data}",
            f"data.dev={data}",
            f"run_dir={tempfile.mkdtemp(dir=self.root)}",
        )
        settings = "embedding=random", "logger=csv", "trainer.max_epochs=2", self.device
        gc.collect()  # the earlier runs' models
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        _train(*settings, *files, *overrides)
        return True, f"it fits, with a peak of {torch.cuda.max_memory_reserved() / 1e9:.2f} GB"

    def kernels_agree(self, *overrides: str) -> tuple[bool, str]:
        """Each layer's trial, afresh and at the model's own sizes. A slow kernel is no fault."""
        network, verdicts = outline(with_config(list(overrides), None, checked_config)), {}
        for layer in network.modules():
            if isinstance(layer, backends.Recurrent):
                name = f"{type(layer).__name__}({layer.input_size}, {layer.hidden_size})"
                if name not in verdicts:
                    verdicts[name] = trial(layer, torch.device(self.accelerator), backends.compute)
        found = (f"{k} {v.fault or f'{v.speed_up:.1f} × torch'}" for k, v in verdicts.items())
        return not any(each.fault for each in verdicts.values()), "; ".join(found)

    def resumes(self, *more: str) -> tuple[bool, str]:
        """With dropout, whose masks must go on as if the run had not stopped."""
        settings = "dropout=0.3", self.device, "trainer.precision=32-true", *more
        resumed = self.losses(*settings, stop_at=STEPS // 2)
        return _compare(resumed, self.losses(*settings), TOLERANCES["32-true"])

    def on_two_devices(self, *more: str) -> tuple[bool, str]:
        return _falls(self.losses(self.device, "trainer.devices=2", *more))


def _train(*overrides: str) -> None:
    """A run that falls back to eager steps has the right losses too, so that is an error here."""
    said = io.StringIO()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        qa.train(*overrides)
    for line in said.getvalue().splitlines():
        if "without CUDA graphs" in line:
            raise QAError(line.removeprefix("note: "))


def _write_largest_batches(path: Path) -> Path:
    with path.open("w") as file:
        for questions, tokens in LARGEST_BATCHES:
            for n in range(questions):
                context = " ".join(f"w{n + k}" for k in range(tokens))
                question = " ".join(["which"] * LONGEST_QUESTION)
                record = {"context": context, "question": question, "answer": f"w{n}"}
                print(json.dumps(record | {"id": f"{tokens}-{n}", "answer_start": 0}), file=file)
    return path


def _falls(losses: list[float]) -> tuple[bool, str]:
    """By means of five steps, since a batch's loss depends on its length."""
    first, last = fmean(losses[:5]), fmean(losses[-5:])
    return last < 0.9 * first, f"the loss went from {first:.3f} to {last:.3f}"


def _compare(ours: list[float], expected: list[float], tolerance: float) -> tuple[bool, str]:
    gap = max(abs(a / b - 1) for a, b in zip(ours, expected, strict=True))
    return (
        gap <= tolerance,
        f"last loss {ours[-1]:.3f} against {expected[-1]:.3f}; largest gap {gap:.1%}",
    )


def _gpu_tests() -> tuple[bool, str]:
    files = (
        "tests/model/test_gpu.py",
        "tests/model/test_equations.py",
        "tests/model/test_triton.py",
        "tests/training/test_device.py",
        "tests/training/test_graphs.py",
    )
    command = [sys.executable, "-m", "pytest", "--quiet", "--tb=no", "-rf", *files]
    ended = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, timeout=3600)
    lines = (ended.stdout or ended.stderr).splitlines()
    return not ended.returncode, "\n    ".join(
        [lines[-1], *(x for x in lines if x.startswith("FAILED"))]
    )


def checks(trials: Trials, bf16: bool, devices: int) -> Plan:
    for name in (*ENCODERS, "transformer"):
        yield f"{name}, 32-true", partial(trials.against_cpu, name, "32-true")
        check = partial(trials.against_cpu, name, "bf16-mixed")
        yield f"{name}, bf16-mixed", check if bf16 else "no bf16"
        yield f"{name}, Reader.load", partial(trials.answers_alike, name)
    for name in (*MAIN, "transformer"):
        yield f"{name}, 16-mixed", partial(trials.learns_in_fp16, name)
    yield "resume", trials.resumes
    for name in MAIN:
        yield f"{name}, largest batches", partial(trials.peak_memory, f"encoder={name}")
    yield "DDP", trials.on_two_devices if devices > 1 else "one card"


def kernel_checks(trials: Trials) -> Plan:
    if not in_triton.is_installed():
        yield "kernels", "Triton is not installed"
        return
    for model in (*(f"encoder={name}" for name in MAIN), "experiment=r_net"):
        yield f"the kernels' trial, {model}", partial(trials.kernels_agree, model)
    for name in (*MAIN, "r_net"):
        for backend in ("backend=torch", "backend=triton"):
            yield f"{name}, {backend}", partial(trials.against_cpu, name, "32-true", backend)


def graph_checks(trials: Trials, bf16: bool, devices: int) -> Plan:
    def graphed(name: str, precision: str, *more: str) -> Check:
        return partial(trials.against_cpu, name, precision, GRAPHS, *more)

    for name in ENCODERS:
        yield f"{name}, graphs", graphed(name, "32-true")
    for name in MAIN:
        yield f"{name}, graphs of backend=torch", graphed(name, "32-true", "backend=torch")
        yield f"{name}, graphs in bf16", graphed(name, "bf16-mixed") if bf16 else "no bf16"
        largest = partial(trials.peak_memory, f"encoder={name}", GRAPHS)
        yield f"{name}, graphs of the largest batches", largest
    yield "resume, graphs", partial(trials.resumes, GRAPHS)
    yield "DDP, graphs", partial(trials.on_two_devices, GRAPHS) if devices > 1 else "one card"


def epoch_times(root: Path) -> tuple[bool, str]:
    """A missed target is not a failure."""
    command = [sys.executable, "-m", "benchmarks", "training", "--json", str(root / "times.json")]
    ended = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    if ended.returncode:
        return False, "".join(ended.stderr.splitlines()[-1:])
    return True, epoch_table(json.loads((root / "times.json").read_text())["figures"]["training"])


def epoch_table(figures: list[dict[str, Any]]) -> str:
    found = {each["name"]: f"{each['value']:.1f}" for each in figures}
    rows = [["", *WAYS]]
    for name in MAIN:
        rows.append([name, *(found.get(f"{name}, {way}: an epoch of SQuAD", "-") for way in WAYS)])
    lines = (f"{first:<12}" + "".join(f"{each:>10}" for each in rest) for first, *rest in rows)
    return "\n    ".join(["seconds, at the rate of a bare loop over typical batches", *lines])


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
        trials = Trials(Path(root), "cuda")
        planned = [
            ("GPU tests", _gpu_tests),
            *kernel_checks(trials),
            *checks(trials, bf16, cards),
            *graph_checks(trials, bf16, cards),
            ("an epoch of SQuAD", partial(epoch_times, Path(root))),
        ]
        lines = [outcome(*each) for each in planned]
    origin = provenance()
    print(
        "```",
        f"{cards} × {torch.cuda.get_device_name()}, CUDA {torch.version.cuda}, "
        f"cuDNN {torch.backends.cudnn.version()}, {platform.platform()}",
        ", ".join(f"{name} {version}" for name, version in origin["versions"].items()),
        f"commit {origin['git_commit']}, checked in {time.monotonic() - began:.0f} s",
        *lines,
        "```",
        sep="\n",
    )
    sys.exit(any(line.startswith("FAILED") for line in lines))


if __name__ == "__main__":
    with one_line_errors():
        main()
