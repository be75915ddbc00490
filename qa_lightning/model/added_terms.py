"""Auxiliary terms, which any part can add to the training loss from inside its `forward`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from torch import Tensor

_terms: ContextVar[dict[str, Tensor] | None] = ContextVar("terms", default=None)


def add_loss_term(name: str, value: Tensor) -> None:
    """Add the mean of `value` to this training step's loss, and log it under `name`.

    Values with the same name are summed. Outside a training step, the call does nothing.
    """
    if (terms := _terms.get()) is not None:
        terms[name] = terms.get(name, 0) + value.float().mean()


@contextmanager
def collected_terms() -> Iterator[dict[str, Tensor]]:
    """The terms that are added inside the block."""
    terms: dict[str, Tensor] = {}
    token = _terms.set(terms)
    try:
        yield terms
    finally:
        _terms.reset(token)
