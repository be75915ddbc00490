"""`embedding=subwords`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from qa_lightning import Reader
from qa_lightning.storage import hub
from qa_lightning.storage.checkpoint import SavedModel
from tests.support import CONTEXT, QUESTION, configure, finish, qa, qa_train, refusal, start, train

SUBWORDS = "embedding=subwords", "embedding.path=null", "embedding.size=12"


def test_a_words_vector_is_the_mean_of_its_subwords_rows(transformer):
    from transformers import AutoModel, AutoTokenizer

    config = configure("embedding=subwords", f"embedding.model={transformer}", "embedding.size=16")
    words = ["the", "The", "zqxv", "1987", "北京", "\ud83d"]
    lookup = hub.as_subword_table(config).look_up(words, None)
    assert not lookup.unknown.any()
    ours = lookup.outside_vectors[lookup.outside[:-1]]

    table = AutoModel.from_pretrained(transformer).get_input_embeddings().weight.detach().numpy()
    table, split = table - table.mean(0), AutoTokenizer.from_pretrained(transformer)
    means = np.array([table[split.encode(x, add_special_tokens=False)].mean(0) for x in words[:-1]])
    means *= 6 / np.linalg.norm(table, axis=1).mean()
    # At the full width, the reduction only rotates them.
    np.testing.assert_allclose(ours @ ours.T, means @ means.T, atol=0.3)


def test_the_default_table_is_the_built_in_readers():
    words = ["bridge", "zqxv"]
    whole = SavedModel.load("builtin").vocabulary.subword_table.vectors(words)
    for size in (128, 12):
        found = hub.as_subword_table(configure("embedding=subwords", f"embedding.size={size}"))
        np.testing.assert_allclose(found.subword_table.vectors(words), whole[:, :size], atol=1e-6)


@pytest.mark.parametrize("tune", [False, True])
def test_a_trained_model_needs_neither_its_transformer_nor_that_library(sample, transformer, tune):
    model = f"embedding.model={shutil.copytree(transformer, 'bert')}"
    train(sample, "run", *SUBWORDS, model, f"embedding.tune={tune}", "embedding.features=true")
    shutil.rmtree("bert")
    assert bool(SavedModel.load("run").vocabulary.words) == tune
    expected = Reader.load("run").answer(QUESTION, CONTEXT)
    for name in ("model.pt", "model.onnx"):
        qa("export", "run", "--output", name)
        found = Reader.load(name).answer(QUESTION, CONTEXT)
        assert (found.text, found.score) == (expected.text, pytest.approx(expected.score, abs=1e-4))
        assert str(Path.cwd()).encode() not in Path(name).read_bytes()
    program = f"""
import sys
sys.modules["transformers"] = sys.modules["torch"] = None
import qa_lightning as qa
print(qa.Reader.load("model.onnx").answer({QUESTION!r}, {CONTEXT!r}).text)
"""
    assert finish(start("-c", program))[0].strip() == expected.text != ""
    qa_train("resume=run", "trainer.max_epochs=2")
    data = [each for each in sample.overrides if each.startswith(("data.", "trainer.", "logger"))]
    qa_train("init_from=model.pt", *data, "run_dir=tuned")
    assert SavedModel.load("tuned").vocabulary.subword_table.width == 12


def test_a_size_beyond_the_tables_is_refused(sample, transformer, capsys):
    given = sample.arguments(*SUBWORDS, f"embedding.model={transformer}", "embedding.size=17")
    assert "has only 16 dimensions" in refusal(capsys, qa_train, *given)
