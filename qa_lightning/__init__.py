"""Extractive question answering with Match-LSTM, coattention and answer pointers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qa_lightning.errors import QAError

if TYPE_CHECKING:
    from qa_lightning.inference.reader import Answer, Reader

__all__ = ["Answer", "QAError", "Reader"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `qa --help` does not wait for torch.
    if name in __all__:
        return getattr(import_module("qa_lightning.inference.reader"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
