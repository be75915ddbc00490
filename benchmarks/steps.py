"""The speed of a layer and of a training step, against the textbook and against the floor."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from benchmarks import textbook
from benchmarks.harness import Bench, Figure, no_kernel
from qa_lightning.batch import Batch
from qa_lightning.config import Search
from qa_lightning.data.batching import evaluation_batches
from qa_lightning.model import Sequences
from qa_lightning.model.encoders.match_lstm import MatchLayer
from qa_lightning.model.fast.amx import products_on_amx
from qa_lightning.model.fast.products import product
from qa_lightning.model.network import Network
from qa_lightning.scoring.search import find_spans

L = 150
BATCHES = 4


def trainer(
    bench: Bench, model: nn.Module, batches: Sequence[Batch], mixed: torch.dtype | None = None
) -> Callable[[], None]:
    """A bare loop: loss, gradients, clipping and Adam, once for each batch."""
    ours = isinstance(model, Network)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.Adam(trained, fused=ours or None)

    def train() -> None:
        for batch in batches:
            optimizer.zero_grad()
            with torch.autocast("cpu", mixed) if mixed else bench.precision():
                loss = model(batch).loss(batch.gold).mean() if ours else model(batch)
            loss.backward()
            nn.utils.clip_grad_norm_(trained, 5.0, foreach=True)
            optimizer.step()

    return train


class SquareProducts:
    """The work by which the machine's full rate is measured."""

    def __init__(self, bench: Bench) -> None:
        size, dtype = (8192, torch.bfloat16) if bench.gpu else (2048, torch.float32)
        self.matrices = torch.randn(2, size, size, dtype=dtype, device=bench.device)
        self.flops = 2 * 2 * size**3

    def __call__(self) -> object:
        # The models multiply with `product`. On AMD, plain `@` can be half as fast, so timing it
        # would understate the machine's rate and overstate each model's share of that rate.
        return [product(self.matrices[0], self.matrices[1]) for _ in range(2)]


def layer(bench: Bench) -> Iterator[Figure]:
    """Forward and backward, at batch 30, P 140, Q 16 and l 150."""
    with bench.device:
        H_p, H_q = (
            Sequences(torch.randn(30, T, L, requires_grad=True), torch.full((30,), T))
            for T in (140, 16)
        )
        plain, bilstm = textbook.MatchLayer(L), nn.LSTM(L, L, batch_first=True, bidirectional=True)
        ours, eager = MatchLayer(L, L, cuda_graphs=True), MatchLayer(L, L)

    def both_ways(forward: Callable[[], Tensor]) -> Callable[[], None]:
        def run() -> None:
            with bench.precision():
                H = forward()
            H.square().sum().backward()

        return run

    seconds = bench.race(
        {
            "textbook": both_ways(lambda: plain(H_p, H_q)),
            "ours": both_ways(lambda: ours(H_p, H_q)[0]),
            "torch": no_kernel()(both_ways(lambda: eager(H_p, H_q)[0])),
            "bilstm": both_ways(lambda: bilstm(H_p.states)[0]),
        },
        scale=2,
    )
    faster = {name: seconds["textbook"] / each for name, each in seconds.items()}
    yield Figure("Match-LSTM layer, textbook", 1000 * seconds["textbook"], "ms")
    fast, target = ("with CUDA graphs", 10) if bench.gpu else ("with the kernel", 4)
    yield Figure(f"  {fast}", faster["ours"], "× textbook", at_least=target)
    yield Figure(
        "  in torch alone", faster["torch"], "× textbook", at_least=None if bench.gpu else 3
    )
    yield Figure("  a plain BiLSTM of the same size", faster["bilstm"], "× textbook")


def coattention_flops(batch: Batch, E: int, hoisted: bool) -> float:
    """The matrix products of a training step, on real tokens only: three times the forward's.

    `hoisted` counts what we run, which projects [Q; M^Q] before it is mixed. Otherwise the
    count is of the equations as they are written.
    """
    P, Q = (side.lengths.double().cpu() for side in (batch.context, batch.question))
    first_lstm = (P + Q) * 4 * L * (E + L)
    attention = Q * L * L + 2 * P * Q * L
    summaries = Q * 2 * L * 8 * L + P * Q * 8 * L if hoisted else P * Q * 2 * L + P * 2 * L * 8 * L
    fusion = P * 8 * L * 2 * L + summaries
    pointer = P * 2 * L * L
    return 3 * 2 * float((first_lstm + attention + fusion + pointer).sum())


def training(bench: Bench) -> Iterator[Figure]:
    batches = bench.typical_batches(BATCHES)
    questions = sum(len(batch.examples) for batch in batches)
    # The textbook's batches are shuffled. Take those at the same quantiles of padded length.
    order = np.random.default_rng(0).permutation(len(bench.data.train))
    drawn = order[: len(order) // 32 * 32].reshape(-1, 32)
    drawn = drawn[bench.data.train.context[drawn, 1].max(1).argsort()]
    shuffled = [bench.batch(drawn[int((n + 0.5) / BATCHES * len(drawn))]) for n in range(BATCHES)]
    products = SquareProducts(bench)

    for encoder, cpu_target, epoch_target in (("match_lstm", 6, 45), ("coattention", 4, 20)):
        graphs = ["encoder.cuda_graphs=true"] if bench.gpu and encoder == "match_lstm" else []
        plain = textbook.Reader(encoder, bench.table, L).to(bench.device)
        ours = trainer(bench, bench.network(f"encoder={encoder}", *graphs), batches)
        seconds = bench.race(
            {
                "textbook": trainer(bench, plain, shuffled),
                "ours": ours,
                "product": products,
                "torch": no_kernel()(ours),
            }
        )
        rate, baseline = questions / seconds["ours"], 32 * BATCHES / seconds["textbook"]
        target = (10 if encoder == "match_lstm" else None) if bench.gpu else cpu_target
        yield Figure(f"{encoder} + ans_ptr, training, textbook", baseline, "questions/s")
        yield Figure("  ours", rate, "questions/s")
        yield Figure(f"  ours, {encoder}", rate / baseline, "× textbook", at_least=target)
        if not bench.gpu:
            yield Figure("  in torch alone", questions / seconds["torch"] / baseline, "× textbook")
        limit = epoch_target if bench.gpu else None
        yield Figure("  an epoch of SQuAD at that rate", 87_599 / rate, "s", at_most=limit)

    peak = products.flops / seconds["product"]
    yield Figure("Matrix-product rate", peak / 1e9, "GFLOP/s")
    for name, hoisted in (("the equations as written", False), ("the products that we run", True)):
        floor = (
            sum(coattention_flops(batch, bench.table.shape[1], hoisted) for batch in batches) / peak
        )
        percent, wanted = (
            100 * floor / seconds["ours"],
            None if bench.gpu else 65 if hoisted else 75,
        )
        yield Figure(f"  coattention's floor, by {name}", 1000 * floor / BATCHES, "ms/step")
        yield Figure("    reached", percent, "% of rate", at_least=wanted)


def bf16(bench: Bench) -> Iterator[Figure]:
    if bench.gpu or not torch.cpu._is_avx512_bf16_supported():
        print("bf16 is left out: it is for a CPU that has bf16 instructions")
        return
    batches = bench.typical_batches(BATCHES)
    steps = {
        name: trainer(bench, bench.network(), batches, name) for name in (None, torch.bfloat16)
    }
    seconds = bench.race({"32": steps[None], "16": products_on_amx()(steps[torch.bfloat16])})
    ratio = seconds["32"] / seconds["16"]
    yield Figure("Training with bf16-mixed against fp32", ratio, "× as fast", at_least=1.4)


def hmn(bench: Bench) -> Iterator[Figure]:
    """Untrained, when examples go on iterating longest."""
    batches = bench.typical_batches(1)
    seconds = bench.race(
        {
            name: trainer(bench, bench.network(f"decoder={name}"), batches)
            for name in ("ans_ptr", "hmn")
        }
    )
    yield Figure("A step with hmn", seconds["hmn"] / seconds["ans_ptr"], "× ans_ptr", at_most=7)


def padding(bench: Bench) -> Iterator[Figure]:
    sides = bench.data.train.context[:, 1], bench.data.train.question[:, 1]
    padded = sum(len(batch) * side[batch].max() for batch in bench.epoch for side in sides)
    yield Figure("Padding", 100 * (1 - sum(map(np.sum, sides)) / padded), "% of tokens", at_most=5)

    (batch,) = bench.typical_batches(1)
    context, question = (
        tokens._replace(words=pad(tokens.words, (0, side.max() - tokens.words.shape[1])))
        for tokens, side in zip((batch.context, batch.question), sides, strict=True)
    )
    batches = {"flexible": batch, "fixed": batch._replace(context=context, question=question)}
    seconds = bench.race(
        {name: trainer(bench, bench.network(), [b]) for name, b in batches.items()}
    )
    name = f"  a median batch padded to the longest context, {sides[0].max()}"
    yield Figure(name, seconds["fixed"] / seconds["flexible"], "× the time")


@torch.inference_mode()
def search(bench: Bench) -> Iterator[Figure]:
    network, dev = bench.network().eval(), bench.data.selection
    forward = searching = 0.0
    for positions in evaluation_batches(dev, 32, 12800):
        batch = bench.on_device(dev[positions])
        found: list[Any] = []
        forward += bench.seconds(lambda: found.append(network(batch)))  # noqa: B023
        searching += bench.seconds(lambda: find_spans(Search(), [x.for_search() for x in found]))  # noqa: B023
    yield Figure("The forward pass over the dev set", forward, "s")
    yield Figure("  global search", 100 * searching / forward, "% of that", at_most=5)
