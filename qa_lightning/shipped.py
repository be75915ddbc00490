"""The files that come with the package: the configs, the sweeps and the built-in reader."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# These two lie beside the package in a checkout, and inside it in a wheel.
_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
CONF, SWEEPS = _ROOT / "conf", _ROOT / "sweeps"

# Two exports of one model. The first answers on a CPU, and the second is for all that needs torch.
BUILTIN_ONNX, BUILTIN_TORCH = _PACKAGE / "builtin/model.onnx", _PACKAGE / "builtin/model.pt"
BUILTIN = "builtin"


def is_builtin(run: str | Path) -> bool:
    """A file or folder of the user's that has the same name comes first."""
    return str(run) == BUILTIN and not Path(run).exists()


def builtin_for(device: str) -> Path:
    return BUILTIN_ONNX if device == "cpu" else BUILTIN_TORCH
