"""Transformers' models, built from a stored architecture and called. Their own code never runs.

An architecture is a model's config as JSON, with up to three keys of ours:

| Key                | If absent | Meaning                                                      |
| qa_token_types     | true      | a model that has token types is given them                   |
| qa_global_question | false     | the question gets Longformer's global attention              |
| qa_head_layers     | false     | the states pass through the hidden layers of a reader's head |
"""

import json
import os
import re
from typing import Any

import torch
from torch import Tensor, nn

from qa_lightning.errors import QAError, missing_extra
from qa_lightning.model.fast import products

# Keys of a config through which Transformers would import or fetch code.
_NAMES_CODE = re.compile(r"_.*|auto_map|custom_.*|.*_implementation|quantization_config")


def library() -> Any:
    # Or it would send the name of a model with only .bin weights to a public conversion service.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    try:
        import transformers
    except ImportError:
        raise missing_extra("a transformer", "transformers") from None
    return transformers


def build(architecture: str, dropout: float) -> tuple[Any, nn.Module]:
    """The body and the head's hidden layers, with random weights.

    They are float32, whichever type the model was saved in.
    """
    values = json.loads(architecture)
    values |= {k: dropout for k, v in values.items() if "dropout" in k and isinstance(v, float)}
    transformers, with_head = library(), values.get("qa_head_layers", False)
    auto = transformers.AutoModelForQuestionAnswering if with_head else transformers.AutoModel
    model = auto.from_config(config_of(values), dtype=torch.float32, trust_remote_code=False)
    for layer in model.modules():
        if type(layer) is nn.Linear:
            layer.__class__ = products.Linear
    return body_of(model), head_of(model)[0]


def config_of(values: dict[str, Any]) -> Any:
    from transformers.models.auto.modeling_auto import MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES

    kind = values.get("model_type")
    if kind in MODEL_FOR_QUESTION_ANSWERING_MAPPING_NAMES:
        config = library().AutoConfig.for_model(**_harmless(values))
        if not config.is_encoder_decoder:
            return config
    raise QAError(f"its type, {kind}, is not one of Transformers' own encoders, such as bert")


def architecture_of(config: Any) -> str:
    return json.dumps(_harmless(json.loads(config.to_json_string(use_diff=False))))


def _harmless(values: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in values.items() if not _NAMES_CODE.fullmatch(key)}
    return {k: _harmless(v) if isinstance(v, dict) else v for k, v in kept.items()}


def body_of(model: Any) -> Any:
    """Less the weights that would get no gradient, which stops training on several devices."""
    body = model.base_model
    if getattr(body, "pooler", None) is not None:
        body.pooler = nn.Identity()  # not None, as SqueezeBERT always calls it
    if model.config.model_type == "xlnet":
        body.mask_emb = None
    return body


def head_of(model: Any) -> tuple[nn.Module, Any]:
    """A reader's head, divided into its hidden layers and the last, which gives the logits."""
    kind = type(model).__name__
    if kind == "ModernBertForQuestionAnswering":
        return model.head, model.classifier
    if kind == "BigBirdForQuestionAnswering":
        return _BigBirdLayers(model.qa_classifier), model.qa_classifier.qa_outputs
    return nn.Identity(), getattr(model, "qa_outputs", None)


class _BigBirdLayers(nn.Module):
    def __init__(self, head: Any) -> None:
        super().__init__()
        self.intermediate, self.output = head.intermediate, head.output

    def forward(self, states: Tensor) -> Tensor:
        return self.output(self.intermediate(states), states)


def reads_token_types(config: Any) -> bool:
    has_them = config.model_type == "xlnet" or getattr(config, "type_vocab_size", 0) > 1
    return has_them and getattr(config, "qa_token_types", True)


def inputs(config: Any, ids: Tensor, types: Tensor, mask: Tensor) -> dict[str, Tensor]:
    """The body's arguments for rows of subwords, each (W, L)."""
    given = {"input_ids": ids, "attention_mask": mask.long()}
    if reads_token_types(config):
        given["token_type_ids"] = types
    if getattr(config, "qa_global_question", False):
        if torch.jit.is_tracing():
            raise QAError("ONNX cannot hold Longformer's global attention; export a .pt file")
        before_separator = (ids == config.sep_token_id).cumsum(1) == 0
        given["global_attention_mask"] = before_separator.long()
    return given


def null_states(config: Any, states: Tensor, lengths: Tensor) -> Tensor:
    """(W, 1, d): the state of each row's [CLS], where readers point for no answer."""
    if config.model_type == "xlnet":  # which puts it last
        return states.gather(1, (lengths - 1)[:, None, None].expand(-1, 1, states.shape[2]))
    return states[:, :1]
