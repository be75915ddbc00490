"""Encoders and decoders by name. A config or checkpoint holds the name, never a path to code."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar, get_type_hints

import msgspec

from qa_lightning.errors import QAError
from qa_lightning.model.contracts import Decoder, Encoder

Part = TypeVar("Part", Encoder, Decoder)
SIZES = ("self", "input_size", "hidden_size", "dropout")  # arguments that are not options


class Registry(Generic[Part]):
    def __init__(self, group: str) -> None:
        self.group = group
        self.classes: dict[str, type[Part]] = {}

    def register(self, name: str) -> Callable[[type[Part]], type[Part]]:
        def add(cls: type[Part]) -> type[Part]:
            self.classes[name] = cls
            return cls

        return add

    def find(self, name: str) -> type[Part]:
        if name not in self.classes:
            package = import_module(f"qa_lightning.model.{self.group}s")
            for module in pkgutil.iter_modules(package.__path__):
                import_module(f"{package.__name__}.{module.name}")
        if name not in self.classes:
            for plugin in entry_points(group=f"qa_lightning.{self.group}s", name=name):
                plugin.load()
        if name not in self.classes:
            raise QAError(
                f"{self.group}: no installed package registers {name!r}; "
                f"choose from {', '.join(sorted(self.classes))}"
            )
        return self.classes[name]

    def options(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """The group's keys other than `name`, checked against the constructor's annotations."""
        options = dict(config)
        name = options.pop("name", "")
        constructor = self.find(name).__init__
        hints = get_type_hints(constructor, include_extras=True)
        accepted = [name for name in inspect.signature(constructor).parameters if name not in SIZES]
        for key, value in options.items():
            if key not in accepted:
                raise QAError(f"{self.group}.{key}: {self.group}={name} has no such option")
            try:
                options[key] = msgspec.convert(value, hints.get(key, Any))
            except msgspec.ValidationError as error:
                raise QAError(f"{self.group}.{key}={value}: {error}") from error
        return options

    def build(self, config: Mapping[str, Any], *sizes: float) -> Part:
        options = self.options(config)
        return self.classes[config["name"]](*sizes, **options)


encoders = Registry[Encoder]("encoder")
decoders = Registry[Decoder]("decoder")
register_encoder = encoders.register
register_decoder = decoders.register
