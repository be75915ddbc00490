"""The types, ranges and roles of the keys in `conf/`, where their values and meanings are."""

import json
import re
from collections.abc import Collection, Mapping
from enum import Enum, auto
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal, get_type_hints

import msgspec
from msgspec import Meta, Struct

from qa_lightning.errors import QAError

OWN_DATA_HOLDOUT = 0.1
TINY = 1e-12  # msgspec turns "above 0" into a denormal, which training flushes to 0
# The prefix is a drive, a scheme or `hf:`.
ABSOLUTE_PATH = re.compile(r"(~|\w+:)?[/\\]+[^/\\]")
SearchName = Literal["greedy", "beam", "global"]
Positive = Annotated[int, Meta(ge=1)]
Rate = Annotated[float, Meta(ge=0, lt=1)]
Amount = Annotated[float, Meta(ge=TINY, le=1e9)]
Fraction = Annotated[float, Meta(ge=TINY, le=1)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Duration = Annotated[str, Meta(pattern=r"^(?=.*[1-9])\d+:\d\d:\d\d:\d\d$")]
Sha256 = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]


class Role(Enum):
    """What a key is, where two runs meet. It stands in the annotation of the key's field."""

    INCIDENTAL = auto()  # runs that differ only in such keys are the same
    LOCATION = auto()  # it names the run's folder
    INPUT = auto()  # it names input files, whose content counts and not their path
    BUDGET = auto()  # it limits how long the run trains
    MAY_CHANGE_ON_RESUME = auto()
    ARCHITECTURE = auto()  # fine-tuning takes it from the model of `init_from`
    ABSTAINING = auto()  # fine-tuning takes it too, if that model can abstain
    MAY_CHANGE_ON_FINE_TUNING = auto()


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    """A key added after a release needs a default here, so that stored configs still load."""


class OpenSection(Section, kw_only=True):
    """A group whose options may have keys of their own. Those are gathered in `options`."""

    name: str
    options: dict[str, Any] = {}


class Data(Section):
    name: Literal["squad", "squad_v2", "demo"]
    train: Annotated[str | list[str] | None, Role.INPUT]
    dev: Annotated[str | None, Role.INPUT]
    test: Annotated[str | list[str] | None, Role.INPUT]
    fraction: Fraction
    holdout: Rate
    batch_size: Positive
    max_tokens: Positive
    train_sample: Positive
    columns: str | dict[str, str | None] | None = None
    distractors: Annotated[float, Meta(ge=0, le=100)] = 0
    unrelated: Probability = 0.0
    retrieved: Probability = 0.0
    informal: Probability = 0.0
    excerpts: Probability = 0.0
    excerpt_tokens: Positive = 48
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
    tune: Annotated[bool, Role.MAY_CHANGE_ON_FINE_TUNING]
    trainable_null: bool
    min_count: Annotated[Positive, Role.MAY_CHANGE_ON_FINE_TUNING]
    dropout: Annotated[Rate, Role.MAY_CHANGE_ON_FINE_TUNING]
    path: Annotated[str | None, Role.INPUT, Role.MAY_CHANGE_ON_FINE_TUNING] = None
    member: Annotated[str | None, Role.MAY_CHANGE_ON_FINE_TUNING] = None
    size: Positive = 50
    features: bool = False
    soft_match: bool = False
    characters: Annotated[int, Meta(ge=0, le=8192)] = 0
    lr: Annotated[Amount | None, Role.MAY_CHANGE_ON_FINE_TUNING] = None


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

    accelerator: Annotated[str, Role.INCIDENTAL]
    devices: int | str | list[int]
    precision: int | str
    max_epochs: Annotated[Positive, Role.BUDGET]
    max_steps: Annotated[Positive | None, Role.BUDGET]
    max_time: Annotated[Duration | None, Role.BUDGET]
    val_check_interval: Positive | Fraction
    log_every_n_steps: Annotated[Positive, Role.INCIDENTAL]
    num_nodes: Positive
    accumulate_grad_batches: Positive = 1
    limit_train_batches: Positive | Fraction = 1.0
    fast_dev_run: bool | Annotated[int, Meta(ge=0)] = False


class Config(Section):
    hidden_size: Annotated[int, Meta(ge=1, le=8192), Role.ARCHITECTURE]
    dropout: Rate
    window: Positive
    seed: Annotated[int, Meta(ge=0, lt=2**32)]
    threads: Annotated[Annotated[int, Meta(ge=1, le=4096)] | None, Role.INCIDENTAL]
    checkpoint_minutes: Annotated[float, Meta(ge=0), Role.INCIDENTAL]
    run_dir: Annotated[str | None, Role.INCIDENTAL, Role.LOCATION]
    resume: Annotated[str | None, Role.INCIDENTAL, Role.LOCATION]
    init_from: str | None
    data: Data
    embedding: Annotated[Embedding, Role.ARCHITECTURE]
    encoder: Annotated[dict[str, Any], Role.ARCHITECTURE]
    decoder: Annotated[dict[str, Any], Role.ARCHITECTURE]
    search: Search
    optimizer: Optimizer
    trainer: Annotated[dict[str, Any], Role.MAY_CHANGE_ON_RESUME]
    logger: Annotated[Logger, Role.INCIDENTAL]
    experiment_name: str | None = None
    backend: Annotated[Literal["auto", "plain", "torch", "triton"], Role.INCIDENTAL] = "auto"
    cuda_graphs: Annotated[bool, Role.INCIDENTAL] = False
    extra_layers: Annotated[int, Meta(ge=0, le=1000), Role.ARCHITECTURE] = 0
    question_start: Annotated[bool, Role.ARCHITECTURE] = False
    variational_dropout: bool = False
    start_only_epochs: Annotated[int, Meta(ge=0)] = 0
    no_answer: Annotated[bool, Role.ABSTAINING] = False
    answer_bias: Annotated[
        float, Meta(ge=-100, le=100), Role.ABSTAINING, Role.MAY_CHANGE_ON_FINE_TUNING
    ] = 0.0
    abstain_above: Annotated[
        Probability | None, Role.ABSTAINING, Role.MAY_CHANGE_ON_FINE_TUNING
    ] = None
    loss: dict[str, Any] = msgspec.field(default_factory=lambda: {"name": "likelihood"})
    callbacks: Annotated[dict[str, dict[str, Any]], Role.MAY_CHANGE_ON_RESUME] = {}
    plugins: Annotated[list[str], Role.INCIDENTAL] = []  # dropped from a stored config
    # For each group whose part comes from a plug-in, the SHA-256 of its file. Training sets it.
    plugin_hashes: Annotated[dict[str, Sha256], Role.MAY_CHANGE_ON_RESUME] = {}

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
        for group, shape in _PLAIN.items():
            _checked(getattr(config, group), shape, group, values)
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
# These groups stay dicts. Of their keys, only the ones that we read ourselves have fields.
_PLAIN = {"trainer": _Trainer, "encoder": _Named, "decoder": _Named, "loss": _Named}


def keys_with(*roles: Role) -> tuple[str, ...]:
    """The keys and groups that have any of these roles."""
    return tuple(
        f"{group}.{name}".lstrip(".")
        for group, section in {"": Config, "data": Data, **_OPEN, **_PLAIN}.items()
        for name, hint in get_type_hints(section, include_extras=True).items()
        if any(role in getattr(hint, "__metadata__", ()) for role in roles)
    )


INCIDENTAL, PATHS = keys_with(Role.INCIDENTAL), keys_with(Role.INPUT)
BUDGET = tuple(key.removeprefix("trainer.") for key in keys_with(Role.BUDGET))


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


def comparable(values: Mapping[str, Any]) -> dict[str, Any]:
    """A flat config in which the number of devices counts, but not which ones they were."""
    flat = flatten(values)
    if isinstance(devices := flat.get("trainer.devices"), str) and "," in devices:
        devices = devices.replace(",", " ").split()
    return flat | {"trainer.devices": len(devices)} if isinstance(devices, list) else flat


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
    old, new = comparable(old), comparable(new)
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


def without_folders(value: Any) -> Any:
    """For others to see: a value with each absolute path in it cut down to its last part."""
    if isinstance(value, list):
        return [without_folders(item) for item in value]
    if isinstance(value, dict):
        return {without_folders(key): without_folders(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if ABSOLUTE_PATH.match(value):
        value = PureWindowsPath(value).name  # which splits at both kinds of slash
    # A file's name may hold bytes that are not UTF-8, which other programs may refuse.
    return value.encode(errors="backslashreplace").decode()
