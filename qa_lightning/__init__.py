"""Extractive question answering with Match-LSTM, coattention and answer pointers."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_lightning.errors import QAError

if TYPE_CHECKING:
    from qa_lightning.inference.reader import Answer, Reader

__all__ = ["Answer", "QAError", "Reader"]

# A wheel holds conf/ as qa_lightning.conf. In a checkout it lies beside this package.
if not Path(__path__[0], "conf").is_dir():
    __path__.append(str(Path(__path__[0]).parent))


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `qa --help` does not wait for torch.
    if name in __all__:
        return getattr(import_module("qa_lightning.inference.reader"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
