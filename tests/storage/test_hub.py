"""Models as the hub has them: other architectures, number types, tokenizer files and revisions."""

import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from qa_lightning import QAError, Reader
from qa_lightning.data import demo
from qa_lightning.model import pretrained
from qa_lightning.storage import checkpoint, fetching, hub
from tests.support import (
    CONTEXT,
    QUESTION,
    is_span_of,
    qa,
    read_json,
    refusal,
    train,
    weights,
    write_json,
)
from tests.transformers_made_here import of_kind, settings, tiny

USUAL = "encoder=none", "decoder=affine", "trainer.max_steps=2"
SHORT = "The fox hid apples near the barn"
KINDS = {
    "Albert": {"embedding_size": 8},
    "BigBird": {"block_size": 2, "num_random_blocks": 1},
    "Longformer": {"attention_window": 4, "type_vocab_size": 1},
    "ModernBert": {"num_hidden_layers": 2, "local_attention": 4},
    "SqueezeBert": {"embedding_size": 16},
    "XLNet": {"head": "ForQuestionAnsweringSimple", "d_head": 8, "d_inner": 32},
}


def gap_to_transformers(reader, folder, types=None, **changes):
    """How far the reader's log-scores of spans are from the model's own, up to a constant."""
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    pair = tokenizer(QUESTION, SHORT, return_tensors="pt", return_token_type_ids=types)
    out = AutoModelForQuestionAnswering.from_pretrained(folder, dtype="float32", **changes)(**pair)
    shifts = []
    for span in reader(question=QUESTION, context=SHORT, top_k=20):
        first, last = (pair.char_to_token(0, at, 1) for at in (span["start"], span["end"] - 1))
        own = out.start_logits[0, first] + out.end_logits[0, last]
        shifts.append(np.log(span["score"]) - own.item())
    assert len(shifts) == 20
    return np.ptp(shifts)


def edit_config(folder, **changes):
    write_json(Path(folder, "config.json"), read_json(Path(folder, "config.json")) | changes)


@pytest.mark.parametrize("kind", KINDS)
def test_a_reader_of_another_architecture_answers_as_in_transformers(kind):
    folder = of_kind(Path(kind), kind, **KINDS[kind])
    qa("export", f"hf:{folder}", "--output", "model.pt")
    reader = Reader.load("model.pt")
    full = {"attention_type": "original_full"} if kind == "BigBird" else {}
    assert gap_to_transformers(reader, folder, **full) < 1e-3

    rows = [{"question": QUESTION, "context": text} for text in (SHORT, CONTEXT * 9)]
    assert reader.predict(rows)[0].score == pytest.approx(reader.predict(rows[:1])[0].score, 1e-3)


@pytest.mark.parametrize("kind", ["BigBird", "Longformer", "SqueezeBert", "XLNet"])
def test_another_architecture_trains_all_its_weights(kind, sample):
    folder = of_kind(Path(kind), kind, **KINDS[kind])
    train(sample, "run", *settings(folder), *USUAL)
    saved = checkpoint.SavedModel.load("run")
    saved.network(hub._batch(saved.vocabulary, [(QUESTION, SHORT)])).steps(2).sum().backward()
    assert [name for name, each in saved.network.named_parameters() if each.grad is None] == []


@pytest.mark.parametrize("kind", ["Albert", "XLNet"])
def test_a_reader_from_before_transformers_5_gets_its_token_types(kind):
    folder = of_kind(Path(kind), kind, **KINDS[kind])
    edit_config(folder, transformers_version="4.30.0")
    reader = Reader.load(f"hf:{folder}")
    assert gap_to_transformers(reader, folder, True) < 1e-3 < gap_to_transformers(reader, folder)


def test_a_reader_whose_logits_differ_from_its_heads_is_refused():
    # Its head finds the question by this id, and gives token types that its tokenizer does not.
    folder = of_kind(Path("odd"), "BigBird", sep_token_id=2)
    with pytest.raises(QAError, match="hf:odd: this big_bird reader is not supported: its logits"):
        Reader.load(f"hf:{folder}")


def test_modernbert_exports_to_onnx_and_longformer_says_why_not(capsys):
    modern, long = (of_kind(Path(k), k, **KINDS[k]) for k in ("ModernBert", "Longformer"))
    qa("export", f"hf:{modern}", "--output", "modern.onnx")
    assert gap_to_transformers(Reader.load("modern.onnx"), modern) < 1e-3
    assert "export a .pt" in refusal(capsys, qa, "export", f"hf:{long}", "--output", "long.onnx")


def test_a_longformer_stored_without_global_attention_gets_none():
    architecture = fetching.fetch(str(of_kind(Path("long"), "Longformer"))).architecture
    new, ids = json.loads(architecture), torch.tensor([[2, 9, 3, 3, 9, 3]])
    old = {key: value for key, value in new.items() if not key.startswith("qa_")}
    now, before = (pretrained.inputs(pretrained.config_of(v), ids, ids, ids) for v in (new, old))
    assert now["global_attention_mask"].tolist() == [[1, 1, 0, 0, 0, 0]]
    assert "global_attention_mask" not in before


@pytest.mark.parametrize(
    "kind, options, cause",
    [
        ("XLNet", KINDS["XLNet"] | {"head": "ForQuestionAnswering"}, "its head, XLNetForQuestion"),
        ("ModernBert", {"head": "ForTokenClassification"}, "has no head for question answering"),
        ("BigBird", {"head": "Model"}, "has no head for question answering"),
        ("Xmod", {}, "Transformers cannot run it .* language"),
    ],
)
def test_a_reader_that_cannot_be_used_gets_the_true_cause(kind, options, cause):
    with pytest.raises(QAError, match=f"^hf:model: {cause}"):
        Reader.load(f"hf:{of_kind(Path('model'), kind, **options)}")


def test_quantised_weights_are_refused(transformer):
    edit_config(shutil.copytree(transformer, "model"), quantization_config={"load_in_8bit": True})
    with pytest.raises(QAError, match="its weights are quantised"):
        Reader.load("hf:model")


@pytest.mark.parametrize(
    "dtype, precision", [(torch.bfloat16, "bf16-mixed"), (torch.float16, "32-true")]
)
def test_a_model_saved_in_16_bits_has_float32_weights(dtype, precision, transformer, sample):
    from transformers import AutoModelForQuestionAnswering

    folder = shutil.copytree(transformer, "half")
    AutoModelForQuestionAnswering.from_pretrained(transformer).to(dtype).save_pretrained(folder)
    assert gap_to_transformers(Reader.load("hf:half"), folder) < 1e-3

    train(sample, "run", *settings(folder), *USUAL, f"trainer.precision={precision}")
    assert {each.dtype for each in weights("run").values()} == {torch.float32}
    assert is_span_of(CONTEXT, Reader.load("run").answer(QUESTION, CONTEXT))

    # An earlier release stored the body's weights in 16 bits.
    stored = checkpoint.read(Path("run/checkpoints/last.ckpt"))
    state = stored["state_dict"]
    state |= {name: each.to(dtype) for name, each in state.items() if ".body." in name}
    checkpoint.write(Path("old.ckpt"), stored)
    assert is_span_of(CONTEXT, Reader.load("old.ckpt").answer(QUESTION, CONTEXT))


@pytest.fixture
def only_sentencepiece():
    from sentencepiece import SentencePieceTrainer

    folder, model = of_kind(Path("spm"), "Albert", embedding_size=8, vocab_size=100), io.BytesIO()
    articles = demo.sample("all", 20)["data"]
    SentencePieceTrainer.train(
        sentence_iterator=(each["paragraphs"][0]["context"].lower() for each in articles),
        model_writer=model,
        vocab_size=80,
        control_symbols=["[CLS]", "[SEP]", "[MASK]"],
        **{"pad_id": 0, "unk_id": 1, "bos_id": -1, "eos_id": -1, "minloglevel": 2},
    )
    for file in folder.glob("tokenizer*"):
        file.unlink()
    (folder / "spiece.model").write_bytes(model.getvalue())
    return folder


def test_a_sentencepiece_file_is_enough(only_sentencepiece):
    assert gap_to_transformers(Reader.load("hf:spm"), only_sentencepiece) < 1e-3


def test_an_unreadable_sentencepiece_file_gets_the_true_cause(only_sentencepiece, monkeypatch):
    (only_sentencepiece / "spiece.model").write_text("version https://git-lfs")
    with pytest.raises(QAError, match=r"its \.model file is damaged"):
        Reader.load("hf:spm")
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    with pytest.raises(QAError, match=r"its SentencePiece tokenizer needs .*\[transformers\]"):
        Reader.load("hf:spm")


def test_a_revision_pins_the_config_the_tokenizer_and_the_weights(sample, monkeypatch):
    """The hub's cache, as it is after both revisions have been downloaded."""
    cache, old, new = Path("hub").resolve(), "a" * 40, "b" * 40
    model = cache / "models--own--reader"
    tiny(model / "snapshots" / old)
    of_kind(model / "snapshots" / new, "Longformer", **KINDS["Longformer"])
    (model / "refs").mkdir()
    (model / "refs" / "v1.0").write_text(old)
    (model / "refs" / "main").write_text(new)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    for ending, commit in [("", new), ("@v1.0", old), (f"@{old}", old)]:
        reader = Reader.load(f"hf:own/reader{ending}")
        assert gap_to_transformers(reader, model / "snapshots" / commit) < 1e-3
    train(sample, "run", *settings("own/reader@v1.0"), *USUAL)
    saved = checkpoint.SavedModel.load("run")
    assert saved.config.embedding.options["model"] == "own/reader@v1.0"
    assert json.loads(saved.vocabulary.architecture)["model_type"] == "bert"
    with pytest.raises(QAError, match="check the name, the revision and the network"):
        Reader.load("hf:own/reader@v9")


def test_a_folder_may_have_an_at_sign_but_no_revision(transformer):
    shutil.copytree(transformer, "mine@v2")
    shutil.copytree(transformer, "mine")
    assert gap_to_transformers(Reader.load("hf:mine@v2"), transformer) < 1e-3
    with pytest.raises(QAError, match="only models on the hub have revisions"):
        Reader.load("hf:mine@v3")
