"""The speed of a training step: against the textbook, by reader, and by what each kernel saves."""

from collections.abc import Callable, Iterator, Sequence
from unittest.mock import patch

import numpy as np
import torch
from torch import nn

from benchmarks import textbook
from benchmarks.harness import Bench, Figure
from qa_lightning.batch import Batch
from qa_lightning.model.decoders import hmn
from qa_lightning.model.fast import narrow_heads, products
from qa_lightning.model.fast.backends import settle, using
from qa_lightning.model.fast.maxout import maxout
from qa_lightning.model.network import Network
from qa_lightning.training.graphs import GraphedStep
from qa_lightning.training.recording import RECORDERS
from qa_lightning.training.step import Step

L = 150
BATCHES = 4


def trainer(
    bench: Bench,
    model: nn.Module,
    batches: Sequence[Batch],
    mixed: torch.dtype | None = None,
    graphs: GraphedStep | None = None,
) -> Callable[[], None]:
    """A bare loop: loss, gradients, clipping and Adam, once for each batch."""
    ours = isinstance(model, Network)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.Adam(trained, fused=ours or None)

    def train() -> None:
        for batch in batches:
            optimizer.zero_grad()
            with torch.autocast("cpu", mixed) if mixed else bench.precision():
                if graphs:
                    loss = graphs(batch).loss
                else:
                    loss = model(batch).loss(batch.gold).mean() if ours else model(batch)
            loss.backward()
            nn.utils.clip_grad_norm_(trained, 5.0, foreach=True)
            optimizer.step()

    return train


def training(bench: Bench) -> Iterator[Figure]:
    batches = bench.typical_batches(BATCHES)
    questions = sum(len(batch.examples) for batch in batches)
    # The textbook's batches are shuffled. Take those at the same quantiles of padded length.
    order = np.random.default_rng(0).permutation(len(bench.data.train))
    drawn = order[: len(order) // 32 * 32].reshape(-1, 32)
    drawn = drawn[bench.data.train.context[drawn, 1].max(1).argsort()]
    shuffled = [bench.batch(drawn[int((n + 0.5) / BATCHES * len(drawn))]) for n in range(BATCHES)]

    for encoder, cpu_target, h100_target in (("match_lstm", 6, 10), ("coattention", 4, 6)):
        plain = textbook.Reader(encoder, bench.table, L).to(bench.device)
        network = bench.network(f"encoder={encoder}")
        chosen, line = settle(network, bench.device, {}, bool)
        print(f"{encoder} + ans_ptr, back end {line}")
        graphs = GraphedStep(Step(bench.config(f"encoder={encoder}"), network, bench.data.train))
        ours = trainer(bench, network, batches)
        ways = {"textbook": trainer(bench, plain, shuffled), "torch": using("torch")(ours)}
        if set(chosen.values()) - {"torch"}:
            ways["kernels"] = ours
        if bench.device.type in RECORDERS:
            ways["graphs"] = trainer(bench, network, batches, graphs=graphs)
        seconds = bench.race(ways, scale=3 if bench.gpu else 1)
        if graphs.refusal:
            del seconds["graphs"]
        rates = {way: questions / each for way, each in seconds.items()}
        rates["textbook"] = 32 * BATCHES / seconds["textbook"]
        last = list(rates)[-1]  # which has every speed-up that works here
        h100 = bench.gpu and "H100" in torch.cuda.get_device_name(bench.device)
        for way, rate in rates.items():
            limit = h100_target if h100 and way == last else None
            yield Figure(f"{encoder}, {way}: training", rate, "questions/s")
            yield Figure(f"{encoder}, {way}: an epoch of SQuAD", 87_599 / rate, "s", at_most=limit)
        for way, target in ({"torch": 2} if bench.gpu else {"textbook": cpu_target}).items():
            yield Figure(f"{encoder}, {last} against {way}", rates[last] / rates[way], "×", target)


def bf16(bench: Bench) -> Iterator[Figure]:
    if bench.gpu or not torch.cpu._is_avx512_bf16_supported():
        print("bf16 is left out: it is for a CPU that has bf16 instructions")
        return
    batches = bench.typical_batches(BATCHES)
    steps = {
        name: trainer(bench, bench.network(), batches, name) for name in (None, torch.bfloat16)
    }
    seconds = bench.race({"32": steps[None], "16": steps[torch.bfloat16]})
    ratio = seconds["32"] / seconds["16"]
    yield Figure("Training with bf16-mixed against fp32", ratio, "× as fast", at_least=1.4)


def readers(bench: Bench) -> Iterator[Figure]:
    """At each paper's sizes, but on the benchmark's vectors and batches."""
    batches = bench.typical_batches(2)
    questions = sum(len(batch.examples) for batch in batches)
    for preset in ("coatt_hmn", "bidaf", "drqa", "r_net", "qanet"):
        seconds = bench.race(
            {preset: trainer(bench, bench.network(f"experiment={preset}"), batches)}
        )
        yield Figure(f"experiment={preset}, training", questions / seconds[preset], "questions/s")


def kernels(bench: Bench) -> Iterator[Figure]:
    """A step with and without each narrow kernel. One stays only while it saves a tenth."""
    if bench.gpu:
        print("kernels is left out: it is for a CPU")
        return
    attention = patch.object(narrow_heads, "handles", lambda *_: False)
    pooling = patch.object(hmn, "maxout_layer", lambda x, layer, size: maxout(layer(x), size))
    onednn = patch.object(products, "_on_amd", lambda: False)
    batches = bench.typical_batches(2)
    for kernel, removed, model, mixed in (
        ("Narrow heads", attention, "experiment=readers/qanet", None),
        ("Narrow heads in bf16", attention, "experiment=readers/qanet", torch.bfloat16),
        ("Maxout's backward pass", pooling, "decoder=hmn", None),
        ("oneDNN's product, on AMD", onednn, "encoder=coattention", None),
        ("oneDNN's product, on AMD", onednn, "encoder=match_lstm", None),
        ("oneDNN's product, on AMD", onednn, "experiment=fast", None),
    ):
        steps = trainer(bench, bench.network(model), batches, mixed)
        seconds = bench.race({"with": steps, "without": removed(steps)})
        yield Figure(f"{kernel}: {model}", 1000 * seconds["with"] / len(batches), "ms/step")
        yield Figure("  without it", 1000 * seconds["without"] / len(batches), "ms/step")
        yield Figure("  saved", 100 * (1 - seconds["with"] / seconds["without"]), "%", at_least=10)
