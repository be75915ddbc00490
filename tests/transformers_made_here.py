"""Tiny random transformers, and real ones where the hub can be reached."""

import json

import pytest
import torch

from qa_lightning.data import demo


def tiny(folder, head=True):
    """A BERT of 64 positions, whose subwords are the demo's short words and single letters."""
    from transformers import BertConfig, BertForQuestionAnswering, BertModel, BertTokenizer

    words = {word for word in json.dumps(demo.sample("all", 50)).lower().split() if len(word) < 6}
    letters = [*"abcdefghijklmnopqrstuvwxyz0123456789"]
    subwords = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,?北京", *letters]
    subwords += [f"##{each}" for each in letters] + sorted(filter(str.isalpha, words - {*letters}))
    BertTokenizer({subword: n for n, subword in enumerate(subwords)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "max_position_embeddings": 64}
    config = BertConfig(
        vocab_size=len(subwords),
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.3,
        **sizes,
    )
    torch.manual_seed(0)
    (BertForQuestionAnswering if head else BertModel)(config).save_pretrained(folder)
    return folder


def of_kind(folder, kind, head="ForQuestionAnswering", **sizes):
    """A random model of another architecture, with the tiny BERT's subwords in its own template."""
    import transformers
    from tokenizers.processors import TemplateProcessing

    backend = transformers.AutoTokenizer.from_pretrained(tiny(folder)).backend_tokenizer
    pair = {
        "Longformer": "[CLS] $A [SEP] [SEP] $B [SEP]",
        "XLNet": "$A [SEP] $B:1 [SEP]:1 [CLS]:2",
    }.get(kind, "[CLS] $A [SEP] $B:1 [SEP]:1")
    backend.post_processor = TemplateProcessing("$A", pair, [("[CLS]", 2), ("[SEP]", 3)])
    special = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep")}
    transformers.TokenizersBackend(tokenizer_object=backend, **special).save_pretrained(folder)
    usual = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    if kind != "XLNet":
        usual |= {"intermediate_size": 32, "max_position_embeddings": 64}
    ids = {"pad_token_id": 0, "sep_token_id": 3, "cls_token_id": 2}
    ids |= {"bos_token_id": 2, "eos_token_id": 3, "vocab_size": backend.get_vocab_size()}
    config = getattr(transformers, f"{kind}Config")(initializer_range=0.3, **usual | ids | sizes)
    torch.manual_seed(0)
    getattr(transformers, kind + head)(config).save_pretrained(folder)
    return folder


def on_the_hub(name):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(name, "config.json", etag_timeout=5)
    except Exception as error:
        pytest.skip(f"needs {name} from the hub: {type(error).__name__}")
    return name


def settings(folder):
    """To go after a sample's."""
    return "embedding=transformer", "embedding.path=null", f"embedding.model={folder}"
