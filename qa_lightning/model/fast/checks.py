"""Whether a layer's equations are still those that the fast back ends were written for."""

import ast
import copy
import functools
import inspect
import textwrap
import zlib
from collections.abc import Callable
from typing import Any

import torch

from qa_lightning.model.contracts import Sequences
from qa_lightning.model.fast import in_torch, terms

# The `fingerprint` of each method that holds equations. No sample input could show every edit,
# such as one that acts only on long texts. Renew these once the back ends follow a change.
LSTM_EQUATIONS = {"plain": 0x96C6433A, "_read": 0x78C4701D}
MATCH_EQUATIONS = {"plain": 0x433F6CE2, "_left_to_right": 0x9F619322}


def has_stock_equations(layer: Any) -> bool:
    """It leaves the layer and the random state as they are."""
    stock = MATCH_EQUATIONS if layer.attends else LSTM_EQUATIONS
    try:
        if any(fingerprint(getattr(layer, name).__func__) != stock[name] for name in stock):
            return False
        return _agrees_with_its_terms(layer) if layer.attends else _has_stock_cells(layer)
    except Exception:  # a changed layer may lack anything that the back ends read
        return False


@functools.cache
def fingerprint(function: Callable[..., Any]) -> int:
    """Of its statements, whatever their layout, comments and docstring."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert isinstance(definition, ast.FunctionDef)
    statements = definition.body[1:] if ast.get_docstring(definition) else definition.body
    return zlib.crc32("\n".join(map(ast.unparse, statements)).encode())


def _has_stock_cells(layer: Any) -> bool:
    return all(
        type(each) is torch.nn.LSTM
        and each.extra_repr() == f"{each.input_size}, {each.hidden_size}, batch_first=True"
        for each in layer.directions
    )


@torch.no_grad()
def random_twin(layer: Any, generator: torch.Generator) -> Any:
    """A copy in float32 on the CPU, in training mode, in which no weight is zero."""
    twin = copy.deepcopy(layer).to_empty(device="cpu").float().train().requires_grad_()
    for weights in twin.parameters():
        weights.uniform_(-2, 2, generator=generator).div_(weights.shape[-1] ** 0.5)
    return twin


@torch.no_grad()
def _agrees_with_its_terms(layer: Any) -> bool:
    """This shows a change in what the equations call, such as another cell or softmax."""
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        twin = random_twin(layer, torch.default_generator.manual_seed(0)).double()
        H_p, H_q = (
            Sequences(torch.randn(2, T, twin.input_size).double(), torch.tensor([T, 2]))
            for T in (3, 4)
        )
        both = twin.plain(H_p, H_q), in_torch.recur(terms.of_match(twin, H_p, H_q))
    return all(torch.allclose(a[H_p.mask], b[H_p.mask]) for a, b in zip(*both, strict=True))
