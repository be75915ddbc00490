"""A model of Transformers, read from the hub or a folder. Code that comes with it never runs."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from qa_lightning.errors import QAError, failing_as, missing_extra, one_line
from qa_lightning.model import pretrained

# A question and a context, which every model reads once as it is loaded.
TRIAL = "Who won?", "Ines won it in 1987. Leeds lost."
_ON_THE_HUB = re.compile(r"(?P<name>\w[\w.-]*(/[\w.-]+)?)(@(?P<revision>\w[\w./-]*))?")
_MAKE_THEIR_OWN_TYPES = ("big_bird",)  # readers that need no token types from their tokenizer


class Head(NamedTuple):
    weights: Tensor  # (2, d) of the start and of the end
    logits: Tensor  # (2, L) its own for `TRIAL`, less those of [CLS]


class Pretrained(NamedTuple):
    tokenizer: str
    architecture: str
    length: int
    pad: int
    weights: dict[str, Tensor]  # under their names in the embedding
    head: Head | None
    table: Tensor  # (subwords, d) its input embeddings


def fetch(given: str, with_head: bool = False) -> Pretrained:
    """`given` is a folder, or else a name on the hub, which may end in `@REVISION`."""
    transformers, (name, revision) = pretrained.library(), _locate(given)
    with _quiet(transformers):
        config = _read_config(name, revision)
        options = {"config": config, "revision": revision, "trust_remote_code": False}
        auto = transformers.AutoModelForQuestionAnswering if with_head else transformers.AutoModel
        with failing_as("cannot be loaded"):
            model, report = auto.from_pretrained(
                name, dtype="float32", output_loading_info=True, **options
            )
        missing = sorted(key for key in report["missing_keys"] if "pooler" not in key)
        if with_head:
            _check_head(model, missing, given)
        if missing:
            raise QAError(f"its weights lack {missing[0]}")
        tokenizer = _read_tokenizer(name, options)
        config.qa_global_question = config.model_type == "longformer"
        config.qa_token_types = not with_head or _was_given_token_types(config, tokenizer)
        with failing_as("Transformers cannot run it on a question and a text"):
            logits = _run_trial(model, config, tokenizer, with_head)
    layers, last = pretrained.head_of(model)
    config.qa_head_layers = not isinstance(layers, nn.Identity)
    body = pretrained.body_of(model)
    return Pretrained(
        tokenizer.backend_tokenizer.to_str(),
        pretrained.architecture_of(config),
        min(tokenizer.model_max_length, _positions(body)),
        tokenizer.pad_token_id or 0,
        nn.ModuleDict({"body": body, "head_layers": layers}).state_dict(),
        None if logits is None else Head(last.weight.data, logits),
        model.get_input_embeddings().weight.data,
    )


def _locate(given: str) -> tuple[str, str | None]:
    """What Transformers calls the model, and its revision."""
    if (folder := Path(given).expanduser()).is_dir():
        if not (folder / "config.json").is_file():
            raise QAError("the folder has no config.json; use save_pretrained's folder")
        return str(folder), None
    if folder.exists() or not (found := _ON_THE_HUB.fullmatch(given)):
        raise QAError("no such folder, and no name of a model on the hub")
    if Path(found["name"]).exists():  # Transformers would read it, and ignore the revision
        raise QAError(f"{found['name']} is a local path, and only models on the hub have revisions")
    return found["name"], found["revision"]


def _read_config(name: str, revision: str | None) -> Any:
    try:
        values, _ = pretrained.library().PreTrainedConfig.get_config_dict(name, revision=revision)
    except Exception as error:  # the hub's client has many of its own
        if Path(name).is_dir():
            raise QAError(f"cannot be loaded: {shorten(one_line(error), 300)}") from error
        raise QAError(
            f"cannot be fetched ({shorten(one_line(error), 160)}); check the name"
            f"{', the revision' if revision else ''} and the network, or name a folder that holds "
            "the model"
        ) from error
    if values.get("quantization_config"):  # its integers would be read as plain weights
        raise QAError("its weights are quantised; use the model that it was made from")
    if values.get("model_type") == "big_bird":
        # Transformers switches to this for good at the first row of up to 704 subwords.
        values["attention_type"] = "original_full"
    with failing_as("its config cannot be read"):
        return pretrained.config_of(values)


def _read_tokenizer(name: str, options: dict[str, Any]) -> Any:
    try:
        tokenizer = pretrained.library().AutoTokenizer.from_pretrained(name, **options)
    except Exception as error:  # the tokenizers library raises nothing narrower
        # Transformers tries tiktoken on a SentencePiece file that it fails to read.
        if "tiktoken" not in str(error):
            cause = shorten(one_line(error), 300)
        elif find_spec("sentencepiece"):
            cause = "its .model file is damaged, or is not SentencePiece's"
        else:
            raise missing_extra("its SentencePiece tokenizer", "transformers") from error
        raise QAError(f"its tokenizer cannot be loaded: {cause}") from error
    if not tokenizer.is_fast:
        kind = type(tokenizer).__name__
        raise QAError(f"its tokenizer, {kind}, does not say where in a text each subword is")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise QAError("has no tokenizer.json; save its tokenizer there too")
    return tokenizer


def _check_head(model: Any, missing: list[str], given: str) -> None:
    saved_as = " ".join(model.config.architectures or [])
    lacks_weights = any(not key.startswith(f"{model.base_model_prefix}.") for key in missing)
    last = pretrained.head_of(model)[1]
    is_linear = isinstance(last, nn.Linear) and last.out_features == 2
    # ModernBERT's classifiers give their weights the same names as its readers.
    if is_linear and not lacks_weights and "Classification" not in saved_as:
        return
    cause = "has no head for question answering"
    if "QuestionAnswering" in saved_as:
        cause = f"its head, {saved_as}, has no layer that gives each subword a start and end logit"
    raise QAError(
        f"{cause}; train one with: qa-train embedding=transformer embedding.model={given} "
        "encoder=none decoder=affine"
    )


def _was_given_token_types(config: Any, tokenizer: Any) -> bool:
    """In its training. Before Transformers 5, ALBERT's and XLNet's tokenizers gave them too."""
    before_5 = (config.transformers_version or "4") < "5"
    makes_its_own = config.model_type in _MAKE_THEIR_OWN_TYPES
    return "token_type_ids" in tokenizer.model_input_names or before_5 or makes_its_own


@torch.no_grad()
def _run_trial(model: Any, config: Any, tokenizer: Any, with_head: bool) -> Tensor | None:
    """Call the model as its own users do, and return `Head.logits` if it has a head."""
    types = pretrained.reads_token_types(config) and config.model_type not in _MAKE_THEIR_OWN_TYPES
    pair = tokenizer(*TRIAL, return_token_type_ids=types, return_tensors="pt")
    output = model(**pair, return_dict=True)
    if not with_head:
        return None
    ids = pair.input_ids[0].tolist()
    null = ids.index(tokenizer.cls_token_id) if tokenizer.cls_token_id in ids else 0
    logits = torch.cat([output.start_logits, output.end_logits]).double()
    return logits - logits[:, null, None]


def _positions(body: Any) -> int:
    """The most subwords that it can read at once."""
    count = getattr(body.config, "max_position_embeddings", 512)
    if count < 0:  # XLNet has no limit
        return sys.maxsize
    # RoBERTa's positions begin after the padding's id.
    table = getattr(getattr(body, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return count if padding is None else count - padding - 1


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
