from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from qa_lightning.model.fast import products


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("outputs, with_bias", [(300, True), (60, False)])
def test_large_products_equal_torchs_on_any_cpu(monkeypatch, outputs, with_bias):
    monkeypatch.setattr(products, "_on_amd", lambda: True)
    torch.manual_seed(0)
    leaves = [torch.randn(9, 151, 140), torch.randn(outputs, 200), torch.randn(outputs)]
    x, W, bias = (leaf.requires_grad_() for leaf in leaves)
    arguments = x[:, :150], W[:, :140], bias if with_bias else None  # neither is contiguous
    ours, theirs = products.linear(*arguments), torch.nn.functional.linear(*arguments)
    assert "_Linear" in ours.grad_fn.name()
    sources = leaves if with_bias else leaves[:2]
    found = [(y, *torch.autograd.grad(y.sin().sum(), sources)) for y in (ours, theirs)]
    assert_close(*found, rtol=1e-3, atol=5e-3)


@pytest.mark.parametrize(
    "operators",
    [
        {},
        {"_linear_pointwise": lambda x, W, bias: x @ W.T + bias},
        {"_linear_pointwise": lambda *_: torch.ops.aten.mm("a schema that does not match")},
        {"_linear_pointwise": lambda x, W, bias, *_: x @ W + bias},
    ],
    ids=["missing", "other arguments", "other schema", "other result"],
)
def test_another_torchs_operator_gives_way_to_the_public_product(monkeypatch, operators):
    monkeypatch.setattr(products, "_on_amd", lambda: True)
    monkeypatch.setattr(products, "_onednn_works", products._onednn_works.__wrapped__)
    monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace(**operators))
    x, W, bias = torch.randn(300, 200), torch.randn(200, 200), torch.randn(200)
    assert x.numel() * len(W) > products.LARGE
    assert products.linear(x, W, bias).equal(torch.nn.functional.linear(x, W, bias))
    assert products.product(x, W).equal(x @ W)
