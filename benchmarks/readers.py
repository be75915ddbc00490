"""Each reader's training rate, and how much of the machine's matrix-product rate that uses."""

from collections.abc import Iterator, Sequence
from unittest.mock import patch

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.harness import Bench, Figure, no_kernel
from benchmarks.steps import SquareProducts, trainer
from qa_lightning.batch import Batch
from qa_lightning.model.network import Network

PRESETS = ("bidaf", "drqa", "r_net", "qanet")
BATCHES = 2


def flops(network: Network, batches: Sequence[Batch]) -> float:
    """Counts the forward and backward passes. The counter cannot see into the fast kernels."""
    with (
        no_kernel(),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        torch.backends.cudnn.flags(enabled=False),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        for batch in batches:
            network(batch).loss(batch.gold).mean().backward()
    return counter.get_total_flops()


def readers(bench: Bench) -> Iterator[Figure]:
    """At each paper's sizes, but on the benchmark's vectors and batches."""
    with patch.object(bench.data.train, "spelling", True):
        products, batches = SquareProducts(bench), bench.typical_batches(BATCHES)
    for preset in PRESETS:
        network = bench.network(f"experiment={preset}")  # on the benchmark's table of vectors
        seconds = bench.race({"ours": trainer(bench, network, batches), "products": products})
        questions = sum(len(batch.examples) for batch in batches)
        yield Figure(f"experiment={preset}, training", questions / seconds["ours"], "questions/s")
        share = flops(network, batches) / seconds["ours"] / (products.flops / seconds["products"])
        yield Figure("  its products", 100 * share, "% of rate", at_least=None if bench.gpu else 35)
