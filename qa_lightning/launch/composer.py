"""Hydra, set up with our configs, the user's, and an option for every registered part.

No other file uses Hydra's private API.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

# Hydra's public `main` reads only `sys.argv`, exits on errors and cannot be nested in a user's own
# Hydra app, and its `compose` runs neither sweepers nor launchers. Hydra is pinned below 1.4.
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import HydraContext, RunMode
from hydra.version import VersionBase, setbase
from omegaconf import MISSING, DictConfig, OmegaConf, read_write
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from qa_lightning.config import Embedding, flatten
from qa_lightning.errors import QAError
from qa_lightning.launch.overrides import (
    GROUPS,
    SET_BY_TRAINER_GROUP,
    check_lists_are_given_once,
    explain,
    key_of,
    last_of_each,
    literal,
    parsed,
    quote_paths,
)
from qa_lightning.launch.variants import Variants
from qa_lightning.shipped import CONF
from qa_lightning.storage.migrations import upgraded_config
from qa_lightning.storage.run_folder import read_values

STORED = "stored_config"  # Hydra's name for the `config.yaml` of a run that is trained again
_OUR_CONFIGS = "main"  # Hydra's name for `CONF` on its search path


def argument_parser() -> ArgumentParser:
    return get_args_parser()


def has_joblib_launcher() -> bool:
    return bool(find_spec("hydra_plugins") and find_spec("hydra_plugins.hydra_joblib_launcher"))


def task_overrides(config: DictConfig) -> list[str]:
    """As they were typed. Reading them from the config would fill in their `${...}`."""
    typed: Any = OmegaConf.to_container(config.hydra.overrides.task)
    return typed


@dataclass
class Request:
    """What the user asked for, on a command line or from Python."""

    overrides: Sequence[str]
    config_dirs: Sequence[str | Path] = ()  # searched before ours
    config_name: str = "train"
    multirun: bool = False
    dry_run: bool = False
    job_per_gpu: bool = False


class _RepositoryWithReplacedParts(ConfigRepository):
    """Where a plug-in has taken a stock part's name, its keys are used in place of our file's."""

    def __init__(self, search_path: ConfigSearchPath, parts: dict[str, dict[str, Any]]) -> None:
        super().__init__(search_path)
        self.parts = parts

    def load_config(self, config_path: str) -> ConfigResult | None:
        found = super().load_config(config_path)
        keys = self.parts.get(config_path.removesuffix(".yaml"))
        if found and keys and found.provider == _OUR_CONFIGS:
            found.config = DictConfig(keys)
        return found

    def group_exists(self, config_path: str) -> bool:
        """A run's `plugins/` folder must not turn the key of that name into a group."""
        return config_path != "plugins" and super().group_exists(config_path)


class _Loader(ConfigLoaderImpl):
    """Hydra's loader, which here skips the overrides of keys that a job's options lack."""

    variants = Variants()

    def load_configuration(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode, *a: Any, **k: Any
    ) -> DictConfig:
        absent = self.variants.absent(overrides)
        if run_mode == RunMode.MULTIRUN:  # the sweep's own config has none of the swept options
            absent = set().union(*self.variants.lacking.values())
        kept = [each for each in overrides if key_of(each) not in absent]
        config = super().load_configuration(config_name, kept, run_mode, *a, **k)
        if absent:  # the sweeper and the job read their overrides from the config
            hydras_own = list(config.hydra.overrides.hydra)
            with read_write(config):
                config.hydra.overrides.task = [o for o in overrides if o not in hydras_own]
        return config

    def keys_of(self, group: str, option: str) -> set[str]:
        found = self.repository.load_config(f"{group}/{option}.yaml")
        return set(map(str, found.config)) if found else set()


@dataclass
class Composer:
    loader: _Loader
    name: str
    typed: list[str]
    folders: list[Path]
    multirun: bool
    replayed: Path | None  # the folder whose `config.yaml` is trained again
    overrides: list[str] = field(init=False)
    hydra: Hydra = field(init=False)

    def __post_init__(self) -> None:
        self.hydra = Hydra("qa-train", self.loader)
        self.overrides = quote_paths(self.typed, self.multirun)

    def find_variants(self, overrides: Sequence[str]) -> None:
        self.loader.variants = Variants.of(parsed(overrides, self.loader), self.loader.keys_of)

    def first_look(self) -> DictConfig:
        """The config with its `hydra` node and without any swept key. It may turn `multirun` on."""
        self.find_variants(self.overrides)
        config = self.hydra.compose_config(
            self.name, self.overrides, RunMode.MULTIRUN, validate_sweep_overrides=False
        )
        if config.hydra.mode == RunMode.MULTIRUN and not self.multirun:
            self.multirun, self.overrides = True, quote_paths(self.typed, True)
        self._report_hidden_configs(config)
        return config

    def run(self, task: Callable[[DictConfig], Any], set_up_logging: bool = True) -> Any:
        """One job. Its error is carried past Hydra, which would add a line of its own."""

        def caught(config: DictConfig) -> Any:
            try:
                return task(config)
            except (QAError, OSError) as error:
                return error

        found = self.hydra.run(self.name, caught, self.overrides, set_up_logging).return_value
        if isinstance(found, Exception):
            raise found
        return found

    def with_grid(self, config: DictConfig, overrides: Sequence[str]) -> list[str]:
        """The `overrides`, after the grid that a config file may define."""
        grid = [
            f"{key}={value}" for key, value in (config.hydra.sweeper.get("params") or {}).items()
        ]
        return last_of_each([*grid, *overrides])

    def sweep_config(self, overrides: list[str]) -> DictConfig:
        return self.hydra.compose_config(self.name, overrides, RunMode.MULTIRUN, True)

    def grid(self, overrides: Sequence[str]) -> list[list[str]]:
        """The overrides of each job."""
        return BasicSweeper.split_arguments(parsed(overrides, self.loader), None)[0]

    @contextmanager
    def job_config(self, sweep: DictConfig, job: list[str], number: int) -> Iterator[DictConfig]:
        """What the task of a job would get, without the job, which would make a folder."""
        config, outer = self.loader.load_sweep_config(sweep, job), HydraConfig.instance().cfg
        config.hydra.job.id = config.hydra.job.num = number
        HydraConfig.instance().set_config(config)
        try:
            yield OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        finally:
            HydraConfig.instance().cfg = outer

    @contextmanager
    def multirun_callbacks(self, sweep: DictConfig) -> Iterator[None]:
        """`launch` and `search` are called inside it."""
        self._context = HydraContext(self.loader, Callbacks(sweep))
        self._context.callbacks.on_multirun_start(config=sweep, config_name=self.name)
        yield
        self._context.callbacks.on_multirun_end(config=sweep, config_name=self.name)

    def launch(self, sweep: DictConfig, task: Any, jobs: list[list[str]], first: int) -> list[Any]:
        """What `task` returns in each job of the chosen launcher."""
        launcher = Plugins.instance().instantiate_launcher(
            hydra_context=self._context, task_function=task, config=sweep
        )
        return [job.return_value for job in launcher.launch(jobs, initial_job_idx=first)]

    def search(self, sweep: DictConfig, launch: Any, settings: dict[str, Any]) -> None:
        """Runs the chosen sweeper, with these `settings`, and with `launch` for its launcher's."""
        sweeper = Plugins.instance().instantiate_sweeper(
            hydra_context=self._context, task_function=launch, config=sweep
        )
        # A plug-in wraps its sweeper, so that finding the plug-in does not import its library.
        inner = getattr(sweeper, "sweeper", sweeper)
        vars(inner).update(settings, launcher=SimpleNamespace(launch=launch))
        sweeper.sweep(arguments=task_overrides(sweep))

    def show(self, parser: ArgumentParser, flags: Namespace) -> None:
        """Print what one of Hydra's own flags asks for."""
        hydra, name, flags.overrides = self.hydra, self.name, self.overrides
        if flags.help or flags.hydra_help:
            (hydra.app_help if flags.help else hydra.hydra_help)(name, parser, flags)
        elif flags.cfg:
            hydra.show_cfg(name, flags.overrides, flags.cfg, flags.package, flags.resolve)
        elif flags.info:
            hydra.show_info(flags.info, name, flags.overrides)
        else:
            hydra.shell_completion(name, flags.overrides)

    def _report_hidden_configs(self, config: DictConfig) -> None:
        """Where two folders have a file for one choice, say which is used."""
        sources = [s.path for s in config.hydra.runtime.config_sources if s.schema == "file"]
        choices = [f"{group}/{name}" for group, name in config.hydra.runtime.choices.items()]
        for each in parsed(self.overrides):
            if each.is_choice_sweep():
                choices += [f"{each.key_or_group}/{name}" for name in each.sweep_string_iterator()]
        for choice in dict.fromkeys([self.name, *choices]):
            files = [Path(source, f"{choice}.yaml") for source in dict.fromkeys(sources)]
            used, *hidden = [file for file in files if _is_file(file)] or [Path()]
            for file in hidden:
                print(f"{used} is used in place of {file}", file=sys.stderr)


@contextmanager
def composer(request: Request, with_parts: bool = True) -> Iterator[Composer]:
    """Inside it, Hydra's errors become `QAError`s. It imports torch only if `with_parts`."""
    check_lists_are_given_once(request.overrides)
    folders = [Path(folder).expanduser().resolve() for folder in request.config_dirs]
    for folder, given in zip(folders, request.config_dirs, strict=True):
        if not folder.is_dir():
            raise QAError(f"--config-dir {given}: no such folder")
    version = VersionBase.instance().version_base
    setbase("1.3")
    try:
        name, typed = request.config_name.removesuffix(".yaml"), list(request.overrides)
        primary, replayed = _find(f"{name}.yaml", [*folders, CONF]), None
        if name != "train" and primary and "defaults" not in (values := read_values(primary)):
            name, replayed = STORED, primary.parent
            ConfigStore.instance().store(name, _on_our_defaults(upgraded_config(values), typed))
        search_path = create_config_search_path(f"file://{CONF}")
        for folder in folders:
            search_path.prepend("command-line", f"file://{folder}", SearchPathQuery(_OUR_CONFIGS))
        loader = _Loader(search_path)
        opened = Composer(loader, name, typed, [*folders, CONF], request.multirun, replayed)
        if with_parts:
            _offer_parts(opened)
        yield opened
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise explain(error) from error
    finally:
        VersionBase.instance().version_base = version


def _on_our_defaults(stored: dict[str, Any], typed: Sequence[str]) -> DictConfig:
    """A resolved config as one that Hydra composes, less its folder and what is `typed` anew.

    Its plugins are left out: only the user names code to run.
    """
    replaced = {*map(key_of, typed), "run_dir", "resume", "plugins", "plugin_hashes"}
    dropped = {key_of(each) for each in typed if each.startswith("+")}
    if "trainer" in replaced:
        replaced.remove("trainer")
        dropped |= {f"trainer.{key}" for key in SET_BY_TRAINER_GROUP}
    config = DictConfig({"defaults": ["train", "_self_"]})
    for key, value in flatten(stored).items():
        if key in dropped or replaced & {key.partition(".")[0], key.rpartition(".")[0]}:
            continue
        if key in GROUPS:
            config.defaults.append({f"override {key}": value})
        else:
            OmegaConf.update(config, key, literal(value))
    return config


def _offer_parts(opened: Composer) -> None:
    """A part needs no YAML file: its constructor's defaults serve as one."""
    from qa_lightning.model.plugins import load_plugins
    from qa_lightning.model.registry import REGISTRIES
    from qa_lightning.training.optimizers import OPTIMIZERS

    def offer(group: str, name: str, keys: dict[str, Any]) -> None:
        if not _find(f"{group}/{name}.yaml", opened.folders):
            ConfigStore.instance().store(name, keys, group)

    load_plugins(_plugin_files(opened))
    replaced = {}
    for registry in REGISTRIES:
        named = {name for name in registry.installed() if name in " ".join(opened.typed)}
        for name in registry.installed() - named:
            offer(registry.group, name, {"name": name})
        shared = Embedding.__struct_fields__ if registry.group == "embedding" else ()
        for name in [*registry.everything(), *named]:
            keys = {"name": name} | {
                key: MISSING if each.default is each.empty else each.default
                for key, each in registry.parameters(name).items()
                if key not in shared and (each.default is each.empty or _is_plain(each.default))
            }
            offer(registry.group, name, keys)
            if registry.is_replaced(name):
                replaced[f"{registry.group}/{name}"] = keys
    opened.loader.repository = _RepositoryWithReplacedParts(
        opened.loader.get_search_path(), replaced
    )
    for name, cls in OPTIMIZERS.items():
        spelt = cls.__name__ if f"optimizer={cls.__name__}" in opened.typed else name
        offer("optimizer", spelt, {"name": name, "lr": 1e-3})


def _plugin_files(opened: Composer) -> list[str]:
    """Needed before Hydra composes, since they add the options that it chooses among."""
    typed = {each.key_or_group: each for each in parsed(opened.overrides)}
    files: Any = []
    if "plugins" in typed:
        files = typed["plugins"].value()
    else:
        chosen = typed["experiment"].value() if "experiment" in typed else None
        for name in (opened.name, f"experiment/{chosen}"):
            with suppress(QAError):  # Hydra reads the file next, and says what is wrong with it
                found = _find(f"{name}.yaml", opened.folders)
                files = read_values(found).get("plugins", files) if found else files
    if not isinstance(files, list) or not all(isinstance(file, str) for file in files):
        raise QAError("plugins: expected one list of files, as in plugins=[dot.py]")
    return files


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def _find(name: str, folders: Sequence[Path]) -> Path | None:
    return next(filter(_is_file, (folder / name for folder in folders)), None)


def _is_file(path: Path) -> bool:
    with suppress(OSError):  # a swept value can be too long for a name
        return path.is_file()
    return False
