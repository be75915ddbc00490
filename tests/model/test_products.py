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
    found = [
        (y, *torch.autograd.grad(y.sin().sum(), leaves[: 2 + with_bias])) for y in (ours, theirs)
    ]
    assert_close(*found, rtol=1e-3, atol=5e-3)
