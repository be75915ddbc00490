"""From a config to a network."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from qa_lightning.config import Config, flatten
from qa_lightning.errors import QAError
from qa_lightning.machine import memory_bytes
from qa_lightning.model import Dropout
from qa_lightning.model.abstention import Abstention, ByFirstSubword
from qa_lightning.model.contracts import Encoder, QuestionDecoder
from qa_lightning.model.network import Network, QuestionSummary, ResidualLayer
from qa_lightning.model.registry import decoders, embeddings, encoders, losses

BYTES_PER_WEIGHT = 16  # in training: itself, its gradient and the optimizer's two moments


def build_network(config: Config, table: Tensor, architecture: str = "") -> Network:
    """`table` holds the vocabulary's vectors, and `architecture` is a transformer's."""
    needs = embeddings.find(config.embedding.name).needs
    own = {"architecture": architecture} if needs == "transformer" else {}
    embedding = embeddings.build(_embedding_options(config) | own, table)
    encoder = encoders.build(
        config.encoder, embedding.output_size, config.hidden_size, config.dropout
    )
    arguments: list[float] = [encoder.output_size, config.hidden_size]
    if issubclass(decoders.find(name := config.decoder["name"]), QuestionDecoder):
        arguments += [_question_size(config, encoder, f"decoder={name}"), config.dropout]
    decoder = decoders.build(config.decoder, *arguments)
    layers = [
        ResidualLayer(encoder.output_size, config.dropout) for _ in range(config.extra_layers)
    ]
    summary = None
    if config.question_start and getattr(decoder, "recurrent", False):
        width = _question_size(config, encoder, "question_start")
        summary = QuestionSummary(width, config.hidden_size)
    abstention: torch.nn.Module | None = None
    usual = (config.encoder["name"], config.decoder["name"]) == ("none", "affine")
    if config.no_answer and usual and config.embedding.options.get("relative"):
        abstention = ByFirstSubword(decoder)
    elif config.no_answer:
        abstention = Abstention(encoder.output_size, encoder.question_size, config.hidden_size)
    network = Network(embedding, encoder, decoder, config.window, layers, summary, abstention)
    network.backend = config.backend
    for module in network.modules():
        if isinstance(module, Dropout):
            module.variational = config.variational_dropout
    return network


def restore_network(
    config: Config, table: Tensor, weights: dict[str, Tensor], architecture: str = ""
) -> Network:
    with _Restoring(sum(each.numel() for each in weights.values())):
        network = build_network(config, table, architecture)
    network.load_state_dict(weights)
    if network.backend == "triton":  # it may be loaded where only the interpreter could run it
        network.backend = "auto"
    return network.eval()


def outline(config: Config) -> Network:
    """The network without its weights. Refuses wrong options, and a size that cannot be trained."""
    losses.check(config.loss)
    width = config.embedding.size
    try:
        with torch.device("meta"):
            network = build_network(config, torch.zeros(1, width))
    except (NotImplementedError, RuntimeError, OverflowError, TypeError) as error:
        if "overflow" in str(error).lower():  # torch has no error type for a size beyond int64
            raise too_large(config, "the model cannot be stored") from error
        network = build_network(config, torch.zeros(1, width))  # a user's part reads its weights
    needed = BYTES_PER_WEIGHT * sum(each.numel() for each in network.parameters())
    if (memory := memory_bytes()) and needed > memory:
        raise too_large(config, f"training needs {needed / 1e9:,.0f} GB of {memory / 1e9:,.0f} GB")
    return network


def too_large(config: Config, cause: str, *others: str) -> QAError:
    """Names the keys that set the model's size."""
    keys = ("hidden_size", "extra_layers", "embedding.size", "encoder.", "decoder.", *others)
    sizes = (
        f"{key}={value}"
        for key, value in flatten(config.plain()).items()
        if key.startswith(keys) and type(value) is int and value
    )
    return QAError(f"{', '.join(sizes)}: too large for the memory, as {cause}; lower one of these")


def _question_size(config: Config, encoder: Encoder, needed_by: str) -> int:
    if encoder.question_size is None:
        raise QAError(f"{needed_by}: encoder={config.encoder['name']} has no question_size")
    return encoder.question_size


def _embedding_options(config: Config) -> dict[str, Any]:
    """The embedding's own keys, and the shared keys that its constructor takes."""
    section = config.embedding
    taken = embeddings.parameters(section.name).keys() & set(section.__struct_fields__)
    return {key: getattr(section, key) for key in ("name", *taken)} | section.options


class _Restoring(TorchFunctionMode):
    """Draws initial weights from a private generator, so that loading leaves the caller's random
    state alone. It also refuses to allocate far more weights than the file stores.
    """

    RANDOM = ("uniform_", "normal_", "kaiming_uniform_", "bernoulli_", "random_", "trunc_normal_")
    RANDOM_FACTORIES = ("rand", "randn", "randint", "randperm", "normal")

    def __init__(self, stored: int) -> None:
        super().__init__()
        self.generator, self.room = torch.Generator(), 4 * stored + 10**8

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name in ("empty", "zeros", "randn"):
            self.room -= torch.empty(*args, device="meta").numel() if args else 0
            if self.room < 0:
                raise ValueError("its config describes a larger model than its weights")
        if name in self.RANDOM + self.RANDOM_FACTORIES and kwargs.get("generator") is None:
            kwargs["generator"] = self.generator
        return func(*args, **kwargs)
