"""Parts by name. A config or checkpoint holds the name, never a path to code."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar, get_type_hints

import msgspec
from torch import nn

from qa_lightning.errors import QAError
from qa_lightning.model.contracts import (
    Decoder,
    Embedding,
    Encoder,
    Loss,
    NeededTeacher,
    QuestionDecoder,
)

Part = TypeVar("Part", bound=nn.Module)


class Registry(Generic[Part]):
    def __init__(self, group: str, plural: str, sizes: int) -> None:
        """A constructor's first `sizes` arguments are sizes, and the rest are its options."""
        self.group, self.sizes = group, sizes
        self.package, self.entry_group = f"qa_lightning.model.{plural}", f"qa_lightning.{plural}"
        self.classes: dict[str, type[Part]] = {}
        self._stock: dict[str, type[Part]] = {}

    def register(self, name: str, *, replace: bool = False) -> Callable[[type[Part]], type[Part]]:
        """A class decorator. `replace` lets a notebook's cell be run again."""

        def add(cls: type[Part]) -> type[Part]:
            if cls.__module__.startswith(self.package):
                self._stock.setdefault(name, cls)
            else:
                self._import_stock()
            if name in self.classes and not replace:
                owner = self.classes[name].__qualname__
                raise QAError(f"{self.group}={name}: is registered twice; {owner} has that name")
            self.classes[name] = cls
            return cls

        return add

    def is_replaced(self, name: str) -> bool:
        """Whether a stock part's name now stands for another class."""
        return name in self._stock and self.find(name) is not self._stock[name]

    def everything(self) -> dict[str, type[Part]]:
        """The stock parts and those registered so far."""
        self._import_stock()
        return self.classes

    def installed(self) -> set[str]:
        """The names that packages declare as entry points. Each is imported when it is named."""
        return entry_points(group=self.entry_group).names

    def find(self, name: str) -> type[Part]:
        if name not in self.classes and name not in self.everything():
            for plugin in entry_points(group=self.entry_group, name=name):
                plugin.load()
        if name not in self.classes:
            raise QAError(
                f"{self.group}: no installed package registers {name!r}; give its file with "
                f"plugins=[FILE] or --plugin FILE, or choose from {', '.join(sorted(self.classes))}"
            )
        return self.classes[name]

    def parameters(self, name: str) -> dict[str, inspect.Parameter]:
        """The options that a part's constructor takes."""
        cls = self.find(name)
        sizes = self.sizes + 2 if issubclass(cls, QuestionDecoder) else self.sizes
        found = list(inspect.signature(cls.__init__).parameters.values())
        named = (p for p in found[1 + sizes :] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        return {parameter.name: parameter for parameter in named}

    def options(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """The group's keys other than `name`, checked against the constructor's annotations."""
        options = dict(config)
        name = options.pop("name")
        accepted = self.parameters(name)
        hints = get_type_hints(self.classes[name].__init__, include_extras=True)
        for key, value in options.items():
            if key not in accepted:
                raise QAError(f"{self.group}.{key}: {self.group}={name} has no such option")
            try:
                options[key] = msgspec.convert(value, hints.get(key, Any))
            except msgspec.ValidationError as error:
                raise QAError(f"{self.group}.{key}={value}: {error}") from error
        for key, parameter in accepted.items():
            if key not in options and parameter.default is parameter.empty:
                raise QAError(f"{self.group}.{key}: {self.group}={name} needs a value for it")
        return options

    def check(self, config: Mapping[str, Any]) -> None:
        """Refuse a wrong name or option, without the cost of building the part."""
        self.options(config)

    def build(self, config: Mapping[str, Any], *sizes: Any) -> Part:
        options = self.options(config)
        part = self.classes[config["name"]](*sizes, **options)
        has_width = self.group in ("embedding", "encoder")
        if has_width and not isinstance(getattr(part, "output_size", None), int):
            raise QAError(f"{self.group}={config['name']}: its constructor must set output_size")
        return part

    def _import_stock(self) -> None:
        for module in pkgutil.iter_modules(import_module(self.package).__path__):
            import_module(f"{self.package}.{module.name}")


embeddings = Registry[Embedding]("embedding", "embeddings", sizes=1)
encoders = Registry[Encoder]("encoder", "encoders", sizes=3)
decoders = Registry[Decoder | QuestionDecoder]("decoder", "decoders", sizes=2)
losses = Registry[Loss]("loss", "losses", sizes=0)
REGISTRIES: list[Registry[Any]] = [embeddings, encoders, decoders, losses]
register_embedding = embeddings.register
register_encoder = encoders.register
register_decoder = decoders.register
register_loss = losses.register


def needed_teacher(loss: Mapping[str, Any]) -> NeededTeacher | None:
    """From the config's `loss` group."""
    return losses.find(loss["name"]).needs_teacher(losses.options(loss))
