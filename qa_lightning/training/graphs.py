"""`cuda_graphs=true`: a step's loss and gradients as one CUDA graph for each bucket of shapes.

To Lightning the result is an ordinary loss, so clipping, the optimizer, accumulation and DDP stay
as they are. Whatever stands in a graph's way is named, and the steps then run eagerly.
"""

import copy
import sys
import traceback
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from qa_lightning.batch import Batch, Tokens, Words
from qa_lightning.errors import one_line
from qa_lightning.training.recording import RECORDERS, Recorder
from qa_lightning.training.step import Outcome, Step

MOST_CAPTURES = 200  # in a run; each takes the time of several eager steps
TOLERANCE = 0.02  # relative; atomic sums have no fixed order, which bfloat16 magnifies


class Bucket(NamedTuple):
    """Rows are never padded, so no loss needs weights."""

    B: int
    P: int
    Q: int
    U: int

    @classmethod
    def of(cls, batch: Batch, window: int) -> "Bucket":
        """P and Q are one less than a round number, which leaves room for the appended null."""
        (B, P), Q = batch.context.words.shape, batch.question.words.shape[1]
        step = 32 if P < 256 else 128
        P, Q = min(window, (P // step + 1) * step - 1), max(16, 1 << Q.bit_length()) - 1
        return cls(B, P, Q, max(4096, 1 << (len(batch.words.rows) - 1).bit_length()))

    def buffers(self, like: Batch) -> Batch:
        """They lack `Gold.lengths`, which a graph could not read again."""
        B, P, Q, U = self
        words: Any = (x.new_zeros(U, *x.shape[1:]) if len(x) else x for x in like.words[:4])
        return like._replace(
            words=Words(*words),
            context=Tokens(like.context.words.new_zeros(B, P), like.context.lengths),
            question=Tokens(like.question.words.new_zeros(B, Q), like.question.lengths),
            gold=like.gold._replace(lengths=None),  # type: ignore[arg-type]
        ).map(torch.clone)


class Replayed(NamedTuple):
    loss: Tensor
    terms: dict[str, Tensor]


class Unfit(Exception):
    """Why the step cannot be a graph."""


class GraphedStep:
    """Called as its `step` is."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.captures = self.replays = 0
        self.refusal: str | None = None  # why the steps run eagerly
        self._graphs: _Graphs | None = None

    def __call__(self, batch: Batch, start_only: bool = False) -> Outcome | Replayed:
        too_long = batch.context.words.shape[1] > self.step.network.window  # planned on the host
        if self.refusal or too_long or not torch.is_grad_enabled():
            return self.step(batch, start_only)
        try:
            graph = self._graph_for(batch, start_only)
        except Exception as error:  # if it is not the graph's fault, the eager step raises it again
            self.refusal = self._explain(error)
        else:
            self.replays += 1
            return graph(batch)
        self.release()
        print(f"note: the steps run without CUDA graphs, as {self.refusal}", file=sys.stderr)
        return self.step(batch, start_only)

    def release(self) -> None:
        """Give the graphs' memory back. A later step captures them again."""
        self._graphs = None

    def _graph_for(self, batch: Batch, start_only: bool) -> "_Graph":
        device = batch.examples.device
        if self._graphs is None or not self._graphs.is_current():
            self.release()
            self._check_fit(batch)
            self._graphs = _Graphs(self.step, RECORDERS[device.type](device))
        mixed = torch.is_autocast_enabled(device.type)
        precision = torch.get_autocast_dtype(device.type) if mixed else None
        key = Bucket.of(batch, self.step.network.window), start_only, precision
        if key not in self._graphs.by_key:
            if precision == torch.float16:
                raise Unfit("16-mixed scales the loss before its backward pass")
            if self.captures == MOST_CAPTURES:
                raise Unfit(f"{MOST_CAPTURES} have been captured, and the steps still vary")
            self._graphs.by_key[key] = _Graph(self._graphs, batch, *key)
            self.captures += 1
        return self._graphs.by_key[key]

    def _check_fit(self, batch: Batch) -> None:
        if (device := batch.examples.device).type not in RECORDERS:
            raise Unfit(f"the device is {device.type}")
        for name, part in self.step.parts().items():
            if not vars(type(part)).get("capturable"):  # a subclass may do anything
                raise Unfit(f"{name} does not declare capturable = True")
        if batch.words.subwords is not None:
            raise Unfit("a transformer's rows of subwords have no buckets")
        for name, module in self.step.network.named_modules():
            if _has_hooks(module):
                raise Unfit(f"{name or 'the network'} has a hook, which a graph would not call")

    def _explain(self, error: Exception) -> str:
        if isinstance(error, Unfit):
            return str(error)
        names = {type(part): name for name, part in self.step.parts().items()}
        frames = traceback.walk_tb(error.__traceback__)
        owners = (type(frame.f_locals.get("self")) for frame, _ in frames)
        culprit = next((names[owner] for owner in owners if owner in names), "the step")
        if "synchronizing" in str(error):
            return f"{culprit} makes the host wait for the device"
        return f"{culprit} could not be captured: {type(error).__name__}: {one_line(error)[:200]}"


class _Graphs:
    """What the graphs of one network share."""

    def __init__(self, step: Step, recorder: Recorder) -> None:
        network, self.recorder = step.network, recorder
        self.by_key: dict[tuple[Any, ...], _Graph] = {}
        self.trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._modules = [*network.modules(), *step.loss.modules()]
        self._tensors = [*network.parameters(), *network.buffers(), *step.loss.buffers()]
        self._captured = self._frozen_by_capture()
        # The graphs run a twin on the same memory. Autograd ties the network's own parameters to
        # the stream of their first use, which spoils a capture. `functional_call` would not do:
        # an `nn.LSTM` moves its weights to new memory whenever they are exchanged.
        same: dict[int, Any] = {id(each): each for each in network.buffers()}
        same |= {id(p): nn.Parameter(p.detach(), p.requires_grad) for p in network.parameters()}
        self.leaves = [same[id(p)] for p in self.trained.values()]
        self.twin = copy.copy(step)
        self.twin.network = copy.deepcopy(network, same)
        # Every graph writes its gradients here. A tuned table's are too large to keep one each.
        self.gradients = self.leaves[0].new_empty(sum(each.numel() for each in self.leaves))

    def is_current(self) -> bool:
        """False once a callback has moved or frozen weights, added a hook or changed a dropout."""
        return self._captured == self._frozen_by_capture()

    def _frozen_by_capture(self) -> list[Any]:
        tensors = [(each.data_ptr(), each.requires_grad) for each in self._tensors]
        return [tensors, [(m.training, vars(m).get("p"), _has_hooks(m)) for m in self._modules]]


class _Graph:
    """What stays in its buffers past a batch's own size is padding: finite, and without meaning."""

    def __init__(
        self,
        shared: _Graphs,
        batch: Batch,
        bucket: Bucket,
        start_only: bool,
        precision: torch.dtype | None,
    ) -> None:
        static, device = bucket.buffers(batch), batch.examples.device
        self._buffers = static.arrays()
        self._fill(batch)

        def work() -> None:
            # Autocast's cache would keep the weights as they were at the capture.
            with torch.autocast(device.type, precision, bool(precision), cache_enabled=False):
                _, loss, terms = shared.twin(static, start_only)
            with torch.autocast(device.type, enabled=False):
                found = torch.autograd.grad(loss, shared.leaves, allow_unused=True)
                used = {n: x for n, x in zip(shared.trained, found, strict=True) if x is not None}
                self.weights = {name: shared.trained[name] for name in used}
                self.sizes = [each.numel() for each in used.values()]
                self._gradients = shared.gradients[: sum(self.sizes)]
                torch.cat([each.detach().flatten() for each in used.values()], out=self._gradients)
                self._terms, self._values = (
                    list(terms),
                    torch.stack([loss, *terms.values()]).detach(),
                )

        with _random_state_kept(device):
            if not shared.by_key:  # the first use of a layer may try out its back ends
                shared.recorder.rehearse(work, may_wait=True)
        with _random_state_kept(device):
            shared.recorder.rehearse(work)
        eager = self._results()
        with _random_state_kept(device):
            self._replay = shared.recorder.capture(work)
        self._values.fill_(torch.nan)
        self._gradients.fill_(torch.nan)
        with _random_state_kept(device):
            self._replay()
        _check_agreement(self._results(), eager)

    def __call__(self, batch: Batch) -> Replayed:
        self._fill(batch)
        self._replay()
        loss, *terms = self._values.clone().unbind()  # the next replay overwrites the originals
        known = _Known.apply(loss, self._gradients.clone(), self.sizes, *self.weights.values())
        return Replayed(known, dict(zip(self._terms, terms, strict=True)))

    def _fill(self, batch: Batch) -> None:
        for buffer, x in zip(self._buffers, batch.arrays(), strict=True):
            (buffer if buffer.shape == x.shape else buffer[tuple(map(slice, x.shape))]).copy_(x)

    def _results(self) -> dict[str, Tensor]:
        names = (f"the gradient of {name}" for name in self.weights)
        gradients = self._gradients.to("cpu", copy=True).split(self.sizes)
        values = {"the loss": self._values.to("cpu", copy=True)}
        return values | dict(zip(names, gradients, strict=True))


class _Known(torch.autograd.Function):
    """A loss whose gradients have been computed already."""

    @staticmethod
    def forward(ctx: Any, loss: Tensor, gradients: Tensor, sizes: Any, *weights: Tensor) -> Tensor:
        ctx.save_for_backward(gradients)
        ctx.sizes, ctx.weights = sizes, weights
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        (gradients,) = ctx.saved_tensors
        parts = (gradients * d_loss).split(ctx.sizes)
        return None, None, None, *map(Tensor.view_as, parts, ctx.weights)


def _check_agreement(replayed: dict[str, Tensor], eager: dict[str, Tensor]) -> None:
    norms = {name: float(each.norm()) for name, each in eager.items()}
    # A gradient that is zero but for rounding has no relative error.
    least = 0.01 * max(norm for name, norm in norms.items() if name != "the loss")
    for name, expected in eager.items():
        if not expected.isfinite().all():
            raise Unfit(f"{name} is not finite")
        if not (replayed[name] - expected).norm() <= TOLERANCE * (norms[name] + least):
            raise Unfit(f"a graph's first replay differs from the eager step in {name}")


def _has_hooks(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks or module._backward_hooks)


def _random_state_kept(device: torch.device) -> AbstractContextManager[None]:
    """So that the eager step, the checked replay and the real one all draw the same dropout."""
    return torch.random.fork_rng([device] if device.type == "cuda" else [])
