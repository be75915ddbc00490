"""The types and ranges of the keys in `conf/`, where their values and meanings are."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from qa_lightning.errors import QAError

BUDGET = ("max_epochs", "max_steps", "max_time")  # of `trainer`
PATHS = ("data.train", "data.dev", "data.test", "embedding.path")  # of the input files
# These say where a run trains and what watches it. Runs that differ in no other key are the same.
INCIDENTAL = (
    *("run_dir", "resume", "threads", "backend", "checkpoint_minutes", "logger", "plugins"),
    *("trainer.accelerator", "trainer.log_every_n_steps", "encoder.cuda_graphs"),
)
OWN_DATA_HOLDOUT = 0.1
TINY = 1e-12  # msgspec turns "above 0" into a denormal, which training flushes to 0
SearchName = Literal["greedy", "beam", "global"]
Positive = Annotated[int, Meta(ge=1)]
Rate = Annotated[float, Meta(ge=0, lt=1)]
Amount = Annotated[float, Meta(ge=TINY, le=1e9)]
Fraction = Annotated[float, Meta(ge=TINY, le=1)]


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    """A key added after a release needs a default here, so that stored configs still load."""


class OpenSection(Section, kw_only=True):
    """A group whose options may have keys of their own. Those are gathered in `options`."""

    name: str
    options: dict[str, Any] = {}


class Data(Section):
    name: Literal["squad", "squad_v2", "demo"]
    train: str | list[str] | None
    dev: str | None
    test: str | list[str] | None
    fraction: Fraction
    holdout: Rate
    batch_size: Positive
    max_tokens: Positive
    train_sample: Positive
    columns: str | dict[str, str | None] | None = None
    distractors: Annotated[float, Meta(ge=0, le=100)] = 0
    unrelated: Annotated[float, Meta(ge=0, le=1)] = 0.0
    weights: list[Annotated[float, Meta(ge=TINY, le=1000)]] | None = None

    @property
    def held_out(self) -> float:
        """A user who gives `train` alone gets a holdout of it, never SQuAD's dev set."""
        return self.holdout or (OWN_DATA_HOLDOUT if self.train and not self.dev else 0.0)

    @property
    def selection(self) -> str:
        """The split that picks the best checkpoint."""
        return "holdout" if self.held_out else "dev"


class Embedding(OpenSection, kw_only=True):
    tune: bool
    trainable_null: bool
    min_count: Positive
    dropout: Rate
    path: str | None = None
    member: str | None = None
    size: Positive = 50
    features: bool = False
    characters: Annotated[int, Meta(ge=0, le=8192)] = 0
    lr: Amount | None = None


class Search(Struct, frozen=True, forbid_unknown_fields=True):
    name: SearchName = "global"
    max_tokens: Positive = 15  # beam and global
    width: Positive = 5  # beam


class Optimizer(OpenSection, kw_only=True):
    lr: Amount
    betas: tuple[Rate, Rate]
    weight_decay: Annotated[float, Meta(ge=0, le=1)]
    clip_norm: Amount
    warmup: Rate = 0.0
    decay: Annotated[float, Meta(ge=0, le=1)] = 0.0
    average: Rate = 0.0
    schedule: Literal["linear", "cosine", "plateau"] | None = None
    patience: Annotated[int, Meta(ge=0)] = 0
    factor: Fraction = 0.5


class Logger(Section):
    name: Literal["wandb", "csv", "tensorboard"]
    project: str = "qa-lightning"
    entity: str | None = None
    group: str | None = None
    offline: bool = False
    log_model: bool = False
    log_text: bool = False


class _Named(Struct):
    name: str


class _Trainer(Struct):
    """The keys of `trainer` that we read. Any other is left for Lightning to check."""

    accelerator: str
    devices: int | str | list[int]
    precision: int | str
    max_epochs: Positive
    max_steps: Positive | None
    max_time: Annotated[str, Meta(pattern=r"^(?=.*[1-9])\d+:\d\d:\d\d:\d\d$")] | None
    val_check_interval: Positive | Fraction
    log_every_n_steps: Positive
    num_nodes: Positive
    accumulate_grad_batches: Positive = 1
    limit_train_batches: Positive | Fraction = 1.0
    fast_dev_run: bool | Annotated[int, Meta(ge=0)] = False


class Config(Section):
    hidden_size: Annotated[int, Meta(ge=1, le=8192)]
    dropout: Rate
    window: Positive
    seed: Annotated[int, Meta(ge=0, lt=2**32)]
    threads: Annotated[int, Meta(ge=1, le=4096)] | None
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
    backend: Literal["auto", "plain", "torch", "triton"] = "auto"
    extra_layers: Annotated[int, Meta(ge=0, le=1000)] = 0
    question_start: bool = False
    variational_dropout: bool = False
    start_only_epochs: Annotated[int, Meta(ge=0)] = 0
    no_answer: bool = False
    answer_bias: Annotated[float, Meta(ge=-100, le=100)] = 0.0
    abstain_above: Annotated[float, Meta(ge=0, le=1)] | None = None
    loss: dict[str, Any] = msgspec.field(default_factory=lambda: {"name": "likelihood"})
    callbacks: dict[str, dict[str, Any]] = {}
    plugins: list[str] = []  # only ever from the user: a stored config's are dropped as it is read
    # For each group whose part comes from a plug-in, the SHA-256 of its file. Training sets it.
    plugin_hashes: dict[str, Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]] = {}

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> "Config":
        gathered = dict(values)
        for group, section in _OPEN.items():
            if isinstance(given := values.get(group), dict):
                shared = set(section.__struct_fields__) - {"options"}
                own = {key: value for key, value in given.items() if key not in shared}
                gathered[group] = {key: given[key] for key in given if key in shared}
                gathered[group]["options"] = own
        config = _checked(gathered, cls, "", values)
        for group, shape in (("trainer", _Trainer), ("encoder", _Named), ("decoder", _Named)):
            _checked(values[group], shape, group, values)
        _checked(config.loss, _Named, "loss", values)
        config.no_answer |= config.data.distractors > 0
        return config

    def part(self, group: str) -> str:
        """The name of the chosen embedding, encoder, decoder, loss or optimizer."""
        section = getattr(self, group)
        return section["name"] if isinstance(section, dict) else section.name

    def options(self, group: str) -> dict[str, Any]:
        """The dict that holds that part's own options."""
        section = getattr(self, group)
        return section if isinstance(section, dict) else section.options

    def plain(self) -> dict[str, Any]:
        """Only dicts, lists, text and numbers, as `weights_only=True` and YAML need."""
        values = json.loads(json.dumps(msgspec.to_builtins(self)))
        for group in _OPEN:
            values[group] |= values[group].pop("options")
        return values


_OPEN: dict[str, type[OpenSection]] = {"embedding": Embedding, "optimizer": Optimizer}


def listed(paths: str | list[str] | None) -> list[str]:
    """The value of a key that names one file, several or none."""
    return [paths] if paths and isinstance(paths, str) else list(paths or [])


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Keys as they are typed on the command line: `encoder` for its name, `optimizer.lr`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix[:-1] if prefix and key == "name" else f"{prefix}{key}"] = value
    return flat


comparable = flatten


def expected_files(key: str) -> str:
    if key in ("data.train", "data.test"):
        return f"expected the path of a file, or a list such as {key}=[a.json,b.csv]"
    return "expected the path of one file"


def is_among(key: str, keys: Collection[str]) -> bool:
    """Whether `keys` names it, or a group that holds it."""
    return any(key == each or key.startswith(f"{each}.") for each in keys)


def differences(
    old: Mapping[str, Any], new: Mapping[str, Any], ignoring: Collection[str] = INCIDENTAL
) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each key in which two plain configs differ."""
    old, new = flatten(old), flatten(new)
    pairs = {key: (old.get(key), new.get(key)) for key in old | new if not is_among(key, ignoring)}
    return {key: (a, b) for key, (a, b) in pairs.items() if a != b}


def _checked(value: Any, shape: type, section: str, values: Mapping[str, Any]) -> Any:
    try:
        return msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        cause, _, path = str(error).partition(" - at `$")
        key = re.sub(r"(\[(\d+|\.\.\.)\])*`$", "", section + path).strip(".")
        if unknown := re.search(r"unknown field `(.*)`", cause):
            raise QAError(f"{key}.{unknown[1]}: there is no such key".lstrip(".")) from error
        if "matching regex" in cause or key == "trainer.max_time":
            cause = "expected DD:HH:MM:SS above zero, such as 00:00:30:00"
        if key in PATHS:
            cause = f"unsupported form; {expected_files(key)}"
        flat, key = flatten(values), key.removesuffix(".name")
        shown = f"{key}={flat[key]}" if key in flat else key or "the config"
        raise QAError(f"{shown}: {cause[0].lower()}{cause[1:].replace('`', '')}") from error
