"""Transformers' models, from the hub, a folder or a stored architecture. Their code never runs."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

from torch import Tensor, nn

from qa_lightning.errors import QAError, missing_extra, one_line
from qa_lightning.model.fast import products

# Keys of a config through which Transformers would import or fetch code.
_NAMES_CODE = re.compile(r"_.*|auto_map|custom_.*|.*_implementation|quantization_config")


class Pretrained(NamedTuple):
    tokenizer: str
    architecture: str
    length: int
    pad: int
    weights: dict[str, Tensor]
    head: Tensor | None  # (2, d): the weights of the start and of the end


def library() -> Any:
    try:
        import transformers
    except ImportError:
        raise missing_extra("a transformer", "transformers") from None
    return transformers


def build(architecture: str, dropout: float) -> nn.Module:
    """The transformer that `architecture` describes, with random weights."""
    values = json.loads(architecture)
    values |= {k: dropout for k, v in values.items() if "dropout" in k and isinstance(v, float)}
    model = library().AutoModel.from_config(_config(values), trust_remote_code=False)
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = products.Linear
    return _without_pooler(model)


def fetch(name: str, shown: str, with_head: bool = False) -> Pretrained:
    """`name` is a folder, or else a name on the hub. `shown` is how the user gave it."""
    transformers, folder = library(), Path(name).expanduser()
    if folder.is_dir():
        name = str(folder)
        if not (folder / "config.json").is_file():
            raise QAError(f"{shown}: the folder has no config.json; use save_pretrained's folder")
    elif folder.exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        raise QAError(f"{shown}: no such folder, and no name of a model on the hub")
    auto = transformers.AutoModelForQuestionAnswering if with_head else transformers.AutoModel
    try:
        with _quiet(transformers):
            config = _config(transformers.PreTrainedConfig.get_config_dict(name)[0])
            safe = {"config": config, "trust_remote_code": False}
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **safe)
            model, report = auto.from_pretrained(
                name, dtype="float32", output_loading_info=True, **safe
            )
    except Exception as error:  # the hub, JSON, pickle and safetensors each have their own
        if folder.is_dir() or isinstance(error, QAError):
            raise QAError(f"{shown}: cannot be loaded: {shorten(one_line(error), 300)}") from error
        raise QAError(
            f"{shown}: cannot be fetched ({shorten(one_line(error), 160)}); check the name and the "
            "network, or name a folder that holds the model"
        ) from error
    missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
    head = getattr(model, "qa_outputs", None)
    if with_head and (not isinstance(head, nn.Linear) or any("qa_outputs" in k for k in missing)):
        raise QAError(
            f"{shown}: has no head for question answering; train one with: qa-train "
            f"embedding=transformer embedding.model={name} encoder=none decoder=affine"
        )
    if missing:
        raise QAError(f"{shown}: its weights lack {missing[0]}")
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise QAError(f"{shown}: has no tokenizer.json; save its tokenizer there too")
    body = _without_pooler(model.base_model)
    # RoBERTa's positions begin after the padding's id.
    positions = getattr(getattr(body, "embeddings", None), "position_embeddings", None)
    skipped = 0 if (padding := getattr(positions, "padding_idx", None)) is None else padding + 1
    return Pretrained(
        tokenizer.backend_tokenizer.to_str(),
        json.dumps(_harmless(json.loads(config.to_json_string(use_diff=False)))),
        min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 512) - skipped),
        tokenizer.pad_token_id or 0,
        body.state_dict(),
        None if head is None else head.weight.detach(),
    )


def _config(values: dict[str, Any]) -> Any:
    from transformers.models.auto.modeling_auto import MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES

    kind = values.get("model_type")
    if kind in MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES:
        config = library().AutoConfig.for_model(**_harmless(values))
        if not config.is_encoder_decoder:
            return config
    raise QAError(f"its type, {kind}, is not one of Transformers' own encoders, such as bert")


def _harmless(values: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in values.items() if not _NAMES_CODE.fullmatch(key)}
    return {k: _harmless(v) if isinstance(v, dict) else v for k, v in kept.items()}


def _without_pooler(model: Any) -> Any:
    """The pooler would get no gradient, which stops training on several devices."""
    if getattr(model, "pooler", None) is not None:
        model.pooler = None
    return model


@contextmanager
def _quiet(transformers: Any) -> Iterator[None]:
    """Hide Transformers' report of unused weights and its progress bar while a model loads."""
    logging = transformers.logging
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, given, named: bar(*given, **named | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)
