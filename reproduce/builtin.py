"""The built-in reader's two files, from its run."""

from pathlib import Path

from qa_lightning import shipped
from qa_lightning.onnx.export import export as write_onnx
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.export import export as write_model


def ship(run: Path, abstain_above: float | None) -> Path:
    """Replaces them in the package, and returns the one that answers."""
    saved = SavedModel.load(run)
    saved.config.abstain_above = abstain_above
    shipped.BUILTIN_ONNX.parent.mkdir(exist_ok=True)
    write_onnx(saved, None, shipped.BUILTIN_ONNX, common_words=0, int8=True)
    write_model(saved, None, shipped.BUILTIN_TORCH, others=0)
    return shipped.BUILTIN_ONNX
