"""Extractive question answering with Match-LSTM, coattention and answer pointers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qa_lightning.errors import QAError

if TYPE_CHECKING:
    from qa_lightning.documents.collection import Documents
    from qa_lightning.inference.reader import Reader
    from qa_lightning.launch.api import Run, build, train
    from qa_lightning.scoring.competition import Answer

__version__ = "0.3.0"
__all__ = ["Answer", "Documents", "QAError", "Reader", "Run", "build", "train"]

# Imported on first use, so that `qa --help` does not wait for torch.
_HOMES = {
    "Answer": "scoring.competition",
    "Documents": "documents.collection",
    "Reader": "inference.reader",
}


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(f"qa_lightning.{_HOMES.get(name, 'launch.api')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
