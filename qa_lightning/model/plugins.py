"""A user's plain Python files, which register parts as they are run."""

import ast
import hashlib
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType

from qa_lightning.cache import digest_of
from qa_lightning.config import Config, flatten
from qa_lightning.errors import QAError, one_line
from qa_lightning.model.registry import REGISTRIES


@dataclass(frozen=True)
class Source:
    """A file as it was when it was run."""

    path: Path
    code: bytes

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.code).hexdigest()

    @property
    def is_current(self) -> bool:
        return self.path.is_file() and self.path.read_bytes() == self.code


@dataclass(frozen=True)
class Plugin:
    file: Source
    imported: dict[str, Source] = field(default_factory=dict)  # the user's own modules, by name

    @property
    def sha256(self) -> str:
        modules = sorted((name, source.sha256) for name, source in self.imported.items())
        return digest_of(self.file.sha256, modules) if modules else self.file.sha256


_loaded: dict[str, Plugin] = {}  # by the name of its module


def load_plugins(files: Iterable[str | Path], *, reload: bool = True) -> None:
    """Run each file. Only the user names them, never a stored model.

    A file that has been run already is run again only if `reload` is true, and it or a module that
    it imports has changed. It replaces any earlier file of the same name, such as a run's copy.
    """
    paths = {Path(file).expanduser().resolve(): file for file in files}
    for path, file in paths.items():
        name = f"qa_lightning_plugin_{digest_of(str(path))[:12]}"
        if name in _loaded and not reload:
            continue
        if not path.is_file():
            raise QAError(f"plugins: {file}: no such file")
        known = _loaded.get(name)
        if known and all(each.is_current for each in (known.file, *known.imported.values())):
            continue
        for other, earlier in list(_loaded.items()):
            was = earlier.file.path
            if other == name or (was.name == path.name and was not in paths):
                _forget(other)
        _run(name, Source(path, path.read_bytes()), file)


def plugins_of(config: Config) -> dict[str, Plugin]:
    """By group, the plug-ins that define the parts that `config` chooses."""
    by_module = {name: each for each in _loaded.values() for name in each.imported} | _loaded
    chosen, found = flatten(config.plain()), {}
    for registry in REGISTRIES:
        part = registry.classes.get(chosen[registry.group])
        if part and part.__module__ in by_module:
            found[registry.group] = by_module[part.__module__]
    return found


def _run(name: str, source: Source, file: str | Path) -> None:
    """Like a script, it can import the modules beside it. So a run's copy finds the run's."""
    path, module, search_path = str(source.path), ModuleType(name), str(source.path.parent)
    module.__file__, sys.modules[name], _loaded[name] = path, module, Plugin(source)
    sys.path.insert(0, search_path)
    invalidate_caches()
    try:
        exec(SourceFileLoader(name, path).source_to_code(source.code, path), vars(module))
    except Exception as error:
        _forget(name)
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        where = f"line {lines[-1]}: " if lines else ""
        kind = "" if isinstance(error, QAError) else f"{type(error).__name__}: "
        raise QAError(f"{file}: {where}{kind}{one_line(error)}") from error
    finally:
        sys.path.remove(search_path)
    _add_imported(source, None, _loaded[name].imported, search_path)


def _forget(name: str) -> None:
    """Unregister a plug-in's parts, so that another version of it can be run."""
    modules = {name, *_loaded.pop(name).imported}
    for module in modules:
        sys.modules.pop(module, None)
    for registry in REGISTRIES:
        for part in [part for part, cls in registry.classes.items() if cls.__module__ in modules]:
            del registry.classes[part]


def _add_imported(source: Source, package: str | None, found: dict[str, Source], home: str) -> None:
    """Follows the import statements, also those in functions that have not been called yet."""
    for name in _imports(source, package):
        parent = None
        for depth in range(name.count(".") + 1):
            module = ".".join(name.split(".")[: depth + 1])
            if not (spec := _find(module, parent, home)) or _is_installed(spec):
                break
            if module not in found and spec.origin and spec.origin.endswith(".py"):
                found[module] = Source(Path(spec.origin), Path(spec.origin).read_bytes())
                _add_imported(found[module], spec.parent, found, home)
            parent = spec


def _imports(source: Source, package: str | None) -> Iterator[str]:
    with suppress(SyntaxError):  # in a module that has not been run yet
        for node in ast.walk(ast.parse(source.code)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):  # it is relative, and outside any package
                    module = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{module}.{alias.name}" for alias in node.names)


def _find(module: str, parent: ModuleSpec | None, home: str) -> ModuleSpec | None:
    """It imports nothing. `home` is the plug-in's folder."""
    with suppress(ValueError, KeyError):  # a module that no file made, such as `__main__`
        if not parent or module in sys.modules:
            return find_spec(module) or PathFinder.find_spec(module, [home])
        return PathFinder.find_spec(module, parent.submodule_search_locations or [])
    return None


def _is_installed(spec: ModuleSpec) -> bool:
    """Whether it belongs to Python, to a library or to us."""
    path = Path(spec.origin or "")
    return (
        spec.name == "qa_lightning"
        or path.is_relative_to(sysconfig.get_path("stdlib"))
        or bool({"site-packages", "dist-packages"} & set(path.parts))
    )
