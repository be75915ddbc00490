"""The bfloat16 products of `model/fast/amx.py`, against torch's in float32."""

import random

import pytest
import torch

from qa_lightning.model import Sequences
from qa_lightning.model.encoders.match_lstm import MatchLayer
from qa_lightning.model.fast import amx

pytestmark = pytest.mark.skipif(not amx.is_usable(), reason="needs a CPU that has AMX")


def matrices(drawn, *shape):
    """Laid out by rows or by columns, inside a larger tensor whose other numbers are NaN."""
    B, M, N = shape
    step, by_columns = drawn.choice([1, 1, 2]), drawn.random() < 0.5
    size = (B, step * N + 3, step * M + 3) if by_columns else (B, step * M + 3, step * N + 3)
    whole = torch.full(size, torch.nan, dtype=torch.bfloat16)
    part = (whole.mT if by_columns else whole)[:, 1::step, 1::step][:, :M, :N]
    return part.copy_(torch.randn(shape))


def assert_rounded(found, exact):
    assert found.dtype == torch.bfloat16
    torch.testing.assert_close(found.float(), exact, rtol=2**-8, atol=1e-3)


@pytest.fixture
def calls(monkeypatch):
    made, product = [], amx.product
    monkeypatch.setattr(amx, "product", lambda *x: (made.append(x), product(*x))[1])
    return made


@pytest.fixture(params=[1, 2])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def test_any_shape_and_layout_gives_the_rounded_product(threads):
    drawn = random.Random(0)
    torch.manual_seed(0)
    sizes = [drawn.choices([1, 2, 15, 16, 17, 32, 33, 70], k=3) for _ in range(100)]
    for M, N, K in [*sizes, (70, 1100, 1000)]:  # the last is summed in three passes
        B = drawn.choice([1, 3])
        a, b = matrices(drawn, B, M, K), matrices(drawn, B, K, N)
        addend = matrices(drawn, *drawn.choice([(B, M, N), (1, 1, N), (B, M, 1)]))
        assert_rounded(amx.product(a, b), a.float() @ b.float())
        assert_rounded(amx.product(a, b, addend), a.float() @ b.float() + addend.float())


def test_torchs_products_use_it_only_within_the_block(calls):
    a, b, c = (torch.randn(2, 5, 5).bfloat16() for _ in range(3))
    exact = a.float() @ b.float()
    with amx.products_on_amx():
        assert_rounded(a @ b, exact)
        assert_rounded(a[0] @ b[0], exact[0])
        assert_rounded(torch.addmm(c[0], a[0], b[0]), exact[0] + c[0])
        assert_rounded(torch.baddbmm(c, a, b), exact + c)
        changed = c.clone()
        changed.baddbmm_(a, b)
        assert_rounded(changed, exact + c)
        assert len(calls) == 5

        assert (a.float() @ b.float()).equal(exact)
        assert_rounded(torch.baddbmm(c, a, b, beta=0, alpha=2), 2 * exact)
        assert (a[:, :, :0] @ b[:, :0]).equal(torch.zeros_like(a))
        with pytest.raises(RuntimeError, match="cannot be multiplied"):
            a[0] @ b[0, :4]
    a @ b
    assert len(calls) == 5


@pytest.mark.parametrize("gate", [False, True])
def test_a_layers_outputs_and_gradients_stay_near_the_plain_equations(gate, calls, threads):
    torch.manual_seed(0)
    layer = MatchLayer(20, 35, gate=gate)
    texts = [Sequences(torch.randn(37, T, 20) / 3, torch.randint(1, T + 1, (37,))) for T in (9, 5)]
    weights = torch.randn(37, 9, 70) * texts[0].mask[:, :, None]

    def outcome(forward, mixed):
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            H = forward(*texts)[0] * weights
        return [H, *torch.autograd.grad(H.sum(), list(layer.parameters()))]

    with amx.products_on_amx():
        found = outcome(layer, True)
    assert calls
    for ours, plain in zip(found, outcome(layer.plain, False), strict=True):
        assert (ours - plain).norm() < 0.03 * plain.norm()
