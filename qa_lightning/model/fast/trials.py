"""Triton's kernels prove themselves on each card: against the torch back end, and by the clock."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import torch
from torch import Tensor

from qa_lightning.cache import cached, digest, digest_of
from qa_lightning.errors import one_line
from qa_lightning.model.contracts import Sequences
from qa_lightning.model.fast import in_triton
from qa_lightning.model.fast.checks import random_twin

Compute = Callable[..., Any]  # `backends.compute`

# Rows, and the tokens of a context and of a question. Each question's length is compiled to a
# kernel of its own. The first is SQuAD's usual batch, which is timed.
SHAPES = ((32, 140, 14), (7, 40, 30), (7, 40, 64))
LONGEST_QUESTION = max(Q for _, _, Q in SHAPES)
WIDEST = 512  # a wider layer's vectors cannot stay in registers, so it is not worth compiling
TOLERANCE = 0.01  # of a tensor's largest value; both back ends round their matrices to 10 bits
ROUNDS = 5


class Verdict(NamedTuple):
    fault: str  # why the kernels cannot be used; empty if they can
    speed_up: float = 0.0  # over the torch back end


def verdict(layer: Any, device: torch.device, compute: Compute) -> Verdict:
    """For this layer's sizes. It is cached for the card, the libraries' versions and this code."""
    if not in_triton.is_installed():
        return Verdict("Triton is not installed")
    if layer.hidden_size > WIDEST:
        return Verdict(f"Triton's kernels are for a hidden size of at most {WIDEST}")

    def write(file: IO[bytes]) -> None:
        file.write(json.dumps(trial(layer, device, compute)).encode())

    try:
        sizes = [tuple(each.shape) for each in layer.parameters()]
        key = digest_of(sizes, _setting(device))
        found = Verdict(*json.loads(cached(f"kernels/{key}.json", write).read_bytes()))
        if not found.fault:  # the machine that shares this cache may have had a compiler
            _case(layer, device, compute, 1, 1, 1)("triton")
        return found
    except Exception as error:  # not cached, since a compiler or more memory may come
        return _failed(error)


def _setting(device: torch.device) -> tuple[object, ...]:
    import triton

    card = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    code = map(digest, sorted(Path(__file__).parent.glob("*.py")))
    return card, triton.__version__, str(torch.__version__), torch.version.cuda, *code


def _failed(error: Exception) -> Verdict:
    return Verdict(f"Triton failed with {type(error).__name__}: {one_line(error)[-200:]}")


def trial(layer: Any, device: torch.device, compute: Compute) -> Verdict:
    cases = [_case(layer, device, compute, *shape) for shape in SHAPES]
    try:
        for run in cases:
            expected, first, second = run("torch"), run("triton"), run("triton")
            for ours, theirs in zip(first, expected, strict=True):
                if not (ours - theirs).abs().max() <= TOLERANCE * theirs.abs().max():
                    return Verdict("Triton's results differ from torch's on this card")
            if not all(map(torch.equal, first, second)):
                return Verdict("Triton's results vary between runs on this card")
    except torch.AcceleratorError as error:  # cached, as this process may have lost the card
        return _failed(error)
    rounds = [
        [_seconds(partial(cases[0], backend), device) for backend in ("torch", "triton")]
        for _ in range(ROUNDS)
    ]
    in_torch, with_kernels = map(min, zip(*rounds, strict=True))
    return Verdict("", in_torch / with_kernels)


@torch.inference_mode(False)
def _case(
    layer: Any, device: torch.device, compute: Compute, B: int, P: int, Q: int
) -> Callable[[str], list[Tensor]]:
    """A function from a back end to its outputs and gradients, on random weights and texts."""
    generator = torch.Generator().manual_seed(0)
    twin = random_twin(layer, generator).to(device)

    def random(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator).to(device).requires_grad_()

    def text(T: int) -> Sequences:
        lengths = torch.linspace(T, 1, B).round().long()
        return Sequences(random(B, T, layer.input_size), lengths.to(device))

    context = text(P)
    inputs: tuple[Any, ...]
    if layer.attends:
        inputs = context, (question := text(Q))
        sources = [context.states, question.states, *twin.parameters()]
    else:
        inputs = context, (initial := random(B, len(layer.directions), layer.hidden_size)), None
        sources = [context.states, initial, *twin.parameters()]
    real = context.mask[:, :, None]

    @torch.inference_mode(False)
    @torch.enable_grad()
    @torch.autocast(device.type, enabled=False)
    def run(backend: str) -> list[Tensor]:
        found = compute(twin, backend, *inputs)
        outputs = [each.flatten(2) * real for each in (found if layer.attends else [found])]
        return [*outputs, *torch.autograd.grad((3 * outputs[0]).sin().sum(), sources)]

    return run


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    wait = partial(torch.get_device_module(device).synchronize, device)
    wait()
    began = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - began
