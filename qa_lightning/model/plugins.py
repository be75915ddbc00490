"""A user's plain Python files, which register parts as they are run."""

import sys
import traceback
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from qa_lightning.cache import digest_of
from qa_lightning.errors import QAError, one_line
from qa_lightning.model.registry import REGISTRIES


def load_plugins(files: Iterable[str | Path]) -> None:
    """Run each file, once in a process. Only the user names them, never a stored model."""
    for file in files:
        path = Path(file).expanduser().resolve()
        name = f"qa_lightning_plugin_{digest_of(str(path))[:12]}"
        if name in sys.modules:
            continue
        if not path.is_file():
            raise QAError(f"plugins: {file}: no such file")
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            code = SourceFileLoader(name, str(path)).source_to_code(path.read_bytes(), path)
            exec(code, vars(module))
        except Exception as error:
            _forget(name)
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(path)]
            where = f"line {lines[-1]}: " if lines else ""
            kind = "" if isinstance(error, QAError) else f"{type(error).__name__}: "
            raise QAError(f"{file}: {where}{kind}{one_line(error)}") from error


def _forget(module: str) -> None:
    """Unregister a failed file's parts, so that it can be fixed and loaded again."""
    del sys.modules[module]
    for registry in REGISTRIES:
        for name in [name for name, cls in registry.classes.items() if cls.__module__ == module]:
            del registry.classes[name]
