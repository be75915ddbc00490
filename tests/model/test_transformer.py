"""`embedding=transformer`, and `hf:` readers."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from qa_lightning import QAError, Reader
from qa_lightning.data.files.examples import read_examples
from qa_lightning.data.text.plain import plain
from qa_lightning.data.text.subwords import Subwords
from qa_lightning.data.text.tokenizer import tokenize
from qa_lightning.storage import checkpoint
from tests.support import (
    CONTEXT,
    QUESTION,
    is_span_of,
    options,
    printed_json,
    qa,
    qa_train,
    read_json,
    refusal,
    same_weights,
    train,
    weights,
)
from tests.transformers_made_here import on_the_hub, settings, tiny

USUAL = "encoder=none", "decoder=affine"
MIXED = "Café re\u0301sume\u0301 😀👩‍🔬 opened\r\nin 1932.  [SEP] 北京是中国的首都。\ufeff end"


@pytest.mark.parametrize(
    "parts",
    [("encoder=none", f"decoder={decoder}") for decoder in options("decoder")]
    + [(f"encoder={each}", "no_answer=true", "answer_bias=20") for each in options("encoder")],
    ids=" ".join,
)
def test_every_part_trains_on_it_and_alone_equals_batched(parts, sample, transformer):
    train(sample, "run", *settings(transformer), *parts, "trainer.max_steps=2", "window=40")
    reader, examples = Reader.load("run"), read_examples(sample.dev)[0]
    together, stored = reader.predict(sample.dev), read_json("run/predictions.json")
    for example, batched in list(zip(examples, together, strict=True))[::9]:
        alone = reader.answer(example.question, example.context)
        assert is_span_of(example.context, alone) and alone.text == stored[example.id]
        assert alone.score == pytest.approx(batched.score, rel=1e-3)


def test_it_learns_resumes_exactly_and_stands_alone(sample, transformer):
    own = *settings(shutil.copytree(transformer, "base")), *USUAL, "embedding.lr=0.01"
    result = train(sample, "whole", *own, "trainer.max_epochs=6")
    assert result["f1"] > 25
    train(sample, "broken", *own, "trainer.max_epochs=6", "trainer.max_steps=5")
    shutil.rmtree("base")
    qa_train("resume=broken", "trainer.max_steps=null")
    assert same_weights(weights("whole"), weights("broken"))
    qa("export", "whole", "--output", "model.pt")
    assert Reader.load("model.pt").evaluate(sample.dev)["f1"] == pytest.approx(result["f1"])


@pytest.mark.parametrize("change", ["embedding.tune=false", "embedding.lr=1e-12"])
def test_it_can_be_frozen_or_have_its_own_rate(change, sample, transformer):
    from safetensors.torch import load_file

    train(sample, "run", *settings(transformer), *USUAL, change, "trainer.max_steps=3")
    name = "encoder.layer.0.output.dense.weight"
    before = load_file(transformer / "model.safetensors")[f"bert.{name}"]
    assert torch.allclose(weights("run")[f"network.embedding.body.{name}"], before, atol=1e-9)


def test_a_hub_reader_scores_spans_as_transformers_does(transformer):
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    context = "The fox hid apples near the barn"
    pair = AutoTokenizer.from_pretrained(transformer)(QUESTION, context, return_tensors="pt")
    out = AutoModelForQuestionAnswering.from_pretrained(transformer)(**pair)

    def theirs(answer):
        first, last = (pair.char_to_token(0, at, 1) for at in (answer.start, answer.end - 1))
        return (out.start_logits[0, first] + out.end_logits[0, last]).item()

    reader = Reader.load(f"hf:{transformer}")
    found = reader(question=QUESTION, context=context, top_k=20)
    found = [type("Span", (), each) for each in found]
    shifts = [np.log(each.score) - theirs(each) for each in found]
    assert len(found) == 20 and np.ptp(shifts) < 1e-4


def test_hf_goes_wherever_a_run_goes(transformer, sample, run, capsys):
    name = f"hf:{transformer}"
    scores = printed_json(capsys, "evaluate", name, "--data", sample.dev)
    qa("predict", name, sample.dev, "--output", "found.json")
    assert printed_json(capsys, "score", sample.dev, "found.json")["f1"] == scores["f1"]
    qa("report", name, "--data", sample.dev)
    assert f"F1 {scores['f1']:.2f}" in Path("report.html").read_text()
    both = Reader.load(name, run).answer(QUESTION, CONTEXT + " 北京")
    assert is_span_of(CONTEXT, both)
    files = f"data.train={sample.train}", f"data.dev={sample.dev}", "trainer.max_steps=2"
    qa_train(f"init_from={name}", *files, "search.max_tokens=30", "run_dir=tuned", "logger=csv")
    assert read_json("tuned/result.json")["f1"] >= scores["f1"] - 1e-6


def test_what_is_wrong_with_a_hub_reader_takes_one_line(transformer, capsys, monkeypatch):
    def cause(run):
        return refusal(capsys, qa, "ask", run, "--context", CONTEXT, "--question", QUESTION)

    assert "no head for question answering" in cause(f"hf:{tiny(Path('bare'), head=False)}")
    assert "no such folder" in cause("hf:./not/here")
    assert "no such run folder" in cause("runs/frist")  # and nothing is fetched
    Path("empty").mkdir()
    assert "no config.json" in cause("hf:empty")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "check the name and the network" in cause("hf:nobody/nothing")
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "[transformers]" in cause(f"hf:{transformer}")


def test_a_models_own_code_never_runs(transformer, sample):
    folder = Path(shutil.copytree(transformer, "theirs"))
    (folder / "own.py").write_text("open('ran', 'w')")
    named = {"auto_map": dict.fromkeys(["AutoConfig", "AutoModel"], "own.Own")}
    config = read_json(folder / "config.json") | named
    (folder / "config.json").write_text(json.dumps(config))
    qa("export", "hf:theirs", "--output", "model.pt")
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own"}))
    with pytest.raises(QAError, match="not one of Transformers' own"):
        Reader.load("hf:theirs")
    stored = checkpoint.read(Path("model.pt"))
    stored[checkpoint.KEY]["pieces"]["architecture"] = (folder / "config.json").read_text()
    checkpoint.write(Path("model.pt"), stored)
    with pytest.raises(QAError, match="not one of Transformers' own"):
        Reader.load("model.pt")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "name",
    ["google-bert/bert-base-cased", "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"],
)
def test_each_word_begins_and_ends_with_its_own_subwords(name):
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(on_the_hub(name))
    subwords = Subwords(theirs.backend_tokenizer.to_str(), "", 24, theirs.pad_token_id)

    def split(text):
        return subwords.read(text, tokenize(text, subwords=subwords).offsets)

    text = plain(MIXED).text  # which is all that a transformer is given
    words, offsets = tokenize(text, subwords=subwords)
    where = theirs(
        text, add_special_tokens=False, return_offsets_mapping=True, split_special_tokens=True
    )
    context, question = split(text), split("When?")
    assert split(MIXED).ids.tolist() == context.ids.tolist()
    assert context.ids.tolist() == where.input_ids and theirs.sep_token_id not in context.ids
    for (start, end), (first, last) in zip(offsets, context.ends, strict=True):
        own = [n for n, (a, b) in enumerate(where.offset_mapping) if a < end and start < b]
        assert (first, last) == (own[0], own[-1]) if own else text[start:end] == "\u200d"
    assert "北京是中国的首都" not in words and "北京是中国的首都" in "".join(words)

    rows = subwords.rows([(question, context)], len(words), 2)
    assert len(rows.ids) > 1 and rows.ids.shape[1] == 24
    assert (rows.ids.ravel()[rows.ends[: len(words)]] == context.ids[context.ends]).all()
    short = subwords.rows([(question, split("In 1932."))], 3, 2)
    assert short.ids[0].tolist() == theirs("When?", "In 1932.").input_ids


@pytest.mark.parametrize(
    "name, abstains",
    [
        ("distilbert/distilbert-base-cased-distilled-squad", False),
        ("deepset/tinyroberta-squad2", True),
    ],
)
def test_real_readers(name, abstains):
    reader = Reader.load(f"hf:{on_the_hub(name)}")
    context = f"{CONTEXT} " * 25 + "😀 The bridge opened\r\nin 1932."
    assert reader.answer("When did the bridge open?", context).text == "1932"
    assert (reader.answer("Who painted the chapel?", CONTEXT).text == "") == abstains


def test_the_papers_models_do_not_import_it(run):
    code = (
        f"import sys, qa_lightning as qa; qa.train; qa.Reader.load({str(run)!r}).answer('a', 'b');"
        "print({'transformers', 'tokenizers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
