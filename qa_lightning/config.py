"""The types and ranges of the keys in `conf/`, where their values and meanings are."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from qa_lightning.errors import QAError
from qa_lightning.model.registry import decoders, encoders
from qa_lightning.model.search import Positive, Search

BUDGET = ("max_epochs", "max_steps", "max_time")  # of `trainer`
TINY = 1e-12  # msgspec turns "above 0" into a denormal, which training flushes to 0
Rate = Annotated[float, Meta(ge=0, lt=1)]
Amount = Annotated[float, Meta(ge=TINY, le=1e9)]


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    """A key added after a release needs a default here, so that stored configs still load."""


class Data(Section):
    name: Literal["squad", "demo"]
    train: str | None
    dev: str | None
    test: str | None
    fraction: Annotated[float, Meta(ge=TINY, le=1)]
    holdout: Rate
    batch_size: Positive
    max_tokens: Positive
    train_sample: Positive


class Embedding(Section):
    name: Literal[
        "glove_6b_50d", "glove_6b_100d", "glove_6b_300d", "glove_840b_300d", "file", "random"
    ]
    tune: bool
    trainable_null: bool
    min_count: Positive
    dropout: Rate
    path: str | None = None
    member: str | None = None
    size: Positive = 50
    features: bool = False
    characters: Annotated[int, Meta(ge=0, le=8192)] = 0

    @property
    def reads_spelling(self) -> bool:
        return self.features or self.characters > 0


class Optimizer(Section):
    name: Literal["adam", "adamax"]
    lr: Amount
    betas: tuple[Rate, Rate]
    weight_decay: Annotated[float, Meta(ge=0, le=1)]
    clip_norm: Amount
    warmup: Rate = 0.0
    decay: Annotated[float, Meta(ge=0, le=1)] = 0.0
    average: Rate = 0.0


class Logger(Section):
    name: Literal["wandb", "csv"]
    project: str = "qa-lightning"
    entity: str | None = None
    group: str | None = None
    offline: bool = False
    log_model: bool = False


class _Trainer(Struct):
    """The commonest keys of `trainer`. Any other is left for Lightning to check."""

    max_epochs: Positive
    max_steps: Positive | None
    max_time: Annotated[str, Meta(pattern=r"^(?=.*[1-9])\d+:\d\d:\d\d:\d\d$")] | None
    val_check_interval: Positive | Annotated[float, Meta(ge=TINY, le=1)]
    log_every_n_steps: Positive
    num_nodes: Positive
    accumulate_grad_batches: Positive = 1
    limit_train_batches: Positive | Annotated[float, Meta(ge=TINY, le=1)] = 1.0


class Config(Section):
    hidden_size: Annotated[int, Meta(ge=1, le=8192)]
    dropout: Rate
    window: Positive
    seed: Annotated[int, Meta(ge=0, lt=2**32)]
    threads: Positive | None
    checkpoint_minutes: Annotated[float, Meta(ge=0)]
    run_dir: str | None
    resume: str | None
    init_from: str | None
    data: Data
    embedding: Embedding
    encoder: dict[str, Any]
    decoder: dict[str, Any]
    search: Search
    optimizer: Optimizer
    trainer: dict[str, Any]
    logger: Logger
    experiment_name: str | None = None
    extra_layers: Annotated[int, Meta(ge=0)] = 0
    question_start: bool = False
    variational_dropout: bool = False

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> "Config":
        try:
            config = msgspec.convert(values, cls)
        except msgspec.ValidationError as error:
            raise _explain(error, values, "") from error
        try:
            msgspec.convert(config.trainer, _Trainer)
        except msgspec.ValidationError as error:
            raise _explain(error, values, "trainer") from error
        encoders.options(config.encoder)
        decoders.options(config.decoder)
        return config

    def plain(self) -> dict[str, Any]:
        """Only dicts, lists, text and numbers, as `weights_only=True` and YAML need."""
        return msgspec.json.decode(msgspec.json.encode(self))


def flatten(values: Mapping[str, Any]) -> dict[str, Any]:
    """Keys as they are typed on the command line: `encoder` for its name, `optimizer.lr`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= {key if k == "name" else f"{key}.{k}": v for k, v in value.items()}
        else:
            flat[key] = value
    return flat


def _explain(error: Exception, values: Mapping[str, Any], section: str) -> QAError:
    cause, _, path = str(error).partition(" - at `$")
    key = re.sub(r"(\[\d+\])?`$", "", section + path).strip(".")
    if unknown := re.search(r"unknown field `(.*)`", cause):
        return QAError(f"{key}.{unknown[1]}: there is no such key".lstrip("."))
    if "matching regex" in cause or key == "trainer.max_time":
        cause = "expected DD:HH:MM:SS above zero, such as 00:00:30:00"
    flat = flatten(values)
    shown = f"{key}={flat[key]}" if key in flat else key or "the config"
    return QAError(f"{shown}: {cause[0].lower()}{cause[1:].replace('`', '')}")
