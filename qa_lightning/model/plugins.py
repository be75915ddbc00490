"""A user's plain Python files, which register parts as they are run."""

import hashlib
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from qa_lightning.cache import digest_of
from qa_lightning.config import Config, flatten
from qa_lightning.errors import QAError, one_line
from qa_lightning.model.registry import REGISTRIES


@dataclass(frozen=True)
class Plugin:
    """A file as it was when it was run."""

    path: Path
    source: bytes

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.source).hexdigest()


_loaded: dict[str, Plugin] = {}  # by the name of its module


def load_plugins(files: Iterable[str | Path], *, reload: bool = True) -> None:
    """Run each file. Only the user names them, never a stored model.

    A file that has been run already is run again only if it has changed, and `reload` is true.
    It replaces any earlier file of the same name, such as a run's copy of it.
    """
    paths = {Path(file).expanduser().resolve(): file for file in files}
    for path, file in paths.items():
        name = f"qa_lightning_plugin_{digest_of(str(path))[:12]}"
        if name in _loaded and not reload:
            continue
        if not path.is_file():
            raise QAError(f"plugins: {file}: no such file")
        plugin = Plugin(path, path.read_bytes())
        if _loaded.get(name) == plugin:
            continue
        for other, earlier in list(_loaded.items()):
            if other == name or (earlier.path.name == path.name and earlier.path not in paths):
                _forget(other)
        _run(name, plugin, file)


def plugins_of(config: Config) -> dict[str, Plugin]:
    """By group, the files that define the parts that `config` chooses."""
    chosen, found = flatten(config.plain()), {}
    for registry in REGISTRIES:
        part = registry.classes.get(chosen[registry.group])
        if part and part.__module__ in _loaded:
            found[registry.group] = _loaded[part.__module__]
    return found


def _run(name: str, plugin: Plugin, file: str | Path) -> None:
    path, module = str(plugin.path), ModuleType(name)
    module.__file__, sys.modules[name], _loaded[name] = path, module, plugin
    try:
        exec(SourceFileLoader(name, path).source_to_code(plugin.source, path), vars(module))
    except Exception as error:
        _forget(name)
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        where = f"line {lines[-1]}: " if lines else ""
        kind = "" if isinstance(error, QAError) else f"{type(error).__name__}: "
        raise QAError(f"{file}: {where}{kind}{one_line(error)}") from error


def _forget(module: str) -> None:
    """Unregister a file's parts, so that another version of it can be run."""
    del sys.modules[module], _loaded[module]
    for registry in REGISTRIES:
        for name in [name for name, cls in registry.classes.items() if cls.__module__ == module]:
            del registry.classes[name]
