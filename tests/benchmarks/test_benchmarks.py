"""The benchmarks compare like with like. Their timings are not tested."""

from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import readers, steps, textbook
from benchmarks.harness import Bench
from qa_lightning.model import Sequences
from qa_lightning.model.encoders.match_lstm import MatchLayer


def test_the_textbook_layer_computes_what_ours_does():
    ours, plain = MatchLayer(5, 5), textbook.MatchLayer(5)
    plain.load_state_dict(ours.state_dict())
    H_p, H_q = (Sequences(torch.randn(2, T, 5), torch.tensor([2, T])) for T in (6, 3))
    assert_close(plain(H_p, H_q)[H_p.mask], ours(H_p, H_q)[0][H_p.mask])


def test_the_floor_counts_the_products_that_the_textbook_runs(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # the counter cannot see into it
    bench = Bench(torch.device("cpu"), 1, Path())
    (batch,) = bench.typical_batches(1)
    with FlopCounterMode(display=False) as counter:
        textbook.Reader("coattention", bench.table, steps.L)(batch).backward()
    counted = steps.coattention_flops(batch, 50, hoisted=False)
    assert counted == pytest.approx(counter.get_total_flops(), rel=0.05)


def test_the_count_of_a_readers_products_sees_its_lstms():
    bench = Bench(torch.device("cpu"), 1, Path())
    (batch,) = bench.typical_batches(1)
    expected = steps.coattention_flops(batch, 50, hoisted=False)
    assert readers.flops(bench.network(), [batch]) == pytest.approx(expected, rel=0.15)


def test_the_full_rate_is_measured_with_the_product_that_the_models_use(monkeypatch):
    shapes = []
    monkeypatch.setattr(steps, "product", lambda a, b: shapes.append((*a.shape, b.shape[1])))
    products = steps.SquareProducts(Bench(torch.device("cpu"), 1, Path()))
    products()
    assert sum(2 * m * k * n for m, k, n in shapes) == products.flops
