"""Keeps a model with the plug-in code that trained it.

The config has a hash of each plug-in file with the user's modules that it imports, and the run
folder has copies of them. Nothing here runs them.
"""

import os
import shlex
from collections.abc import Collection
from pathlib import Path

from qa_lightning.atomic import atomic_write
from qa_lightning.config import Config
from qa_lightning.errors import QAError
from qa_lightning.model.plugins import Plugin, plugins_of

ALLOW = "QA_ALLOW_CHANGED_PLUGINS"
ON_PURPOSE = f"set {ALLOW}=1 to use the changed file on purpose"
NETWORK = ("embedding", "encoder", "decoder")  # the parts that answering needs


def hashes(config: Config) -> dict[str, str]:
    """For `Config.plugin_hashes`."""
    return {group: plugin.sha256 for group, plugin in plugins_of(config).items()}


def keep_copies(config: Config, run: Path) -> None:
    for plugin in plugins_of(config).values():
        sources = {plugin.file.path.name: plugin.file}
        for module, source in plugin.imported.items():
            ending = "/__init__.py" if source.path.stem == "__init__" else ".py"
            sources[module.replace(".", "/") + ending] = source
        for name, source in sources.items():
            if not (copy := _folder(run, plugin.sha256) / name).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(copy) as file:
                    file.write(source.code)


def check_unchanged(config: Config, run: Path, groups: Collection[str] | None = None) -> None:
    """Refuses a part whose file differs from the one that trained it, unless the user allows it."""
    if os.environ.get(ALLOW) != "1" and (cause := describe_change(config, run, groups)):
        raise QAError(f"{cause}, or {ON_PURPOSE}")


def describe_change(config: Config, run: Path, groups: Collection[str] | None = None) -> str | None:
    """What has changed among the parts of `groups`, and how to get the original."""
    for group, plugin in plugins_of(config).items():
        trained = config.plugin_hashes.get(group, plugin.sha256)
        same = plugin.sha256, plugin.file.sha256  # earlier releases hashed the file alone
        if trained not in same and (groups is None or group in groups):
            files = " or ".join(str(x.path) for x in (plugin.file, *plugin.imported.values()))
            changed = f"{files} has changed since it trained this model's {group}"
            return f"{changed}; name {_original(run, trained, plugin)} as the plug-in instead"
    return None


def _original(run: Path, sha256: str, plugin: Plugin) -> str:
    name = plugin.file.path.name
    copies = sorted(_folder(run, sha256).glob("*.py"), key=lambda copy: copy.name != name)
    if copies:
        return f"the run's copy {shlex.quote(str(copies[0]))}"
    return f"the copy {_folder(Path('RUN'), sha256) / name} in the run that it came from"


def _folder(run: Path, sha256: str) -> Path:
    return run / "plugins" / sha256[:8]
