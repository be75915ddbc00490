"""Tokens, their offsets, and the cache that holds them."""

import os
import re
import threading
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning import QAError
from qa_lightning.cache import cache_dir, cached
from qa_lightning.data import corpus as corpus_module
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.text.tokenizer import tokenize
from qa_lightning.scoring.metrics import score
from tests.support import record, write_records


@pytest.mark.parametrize(
    "text, words",
    [
        ("Pay $1,000.50, or 3.5%.", ["Pay", "$", "1,000.50", ",", "or", "3.5", "%", "."]),
        ("The fox’s den", ["The", "fox", "'s", "den"]),
        (unicodedata.normalize("NFD", "déjà vu"), ["déjà", "vu"]),
        ("ﬁne hy\xaddro\xad\nelectric \xad ｗｉｄｅ", ["fine", "hydroelectric", "wide"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("What" + " " * 25_000 + "is it?", ["What", "is", "it", "?"]),
    ],
    ids=range(6),
)
def test_words(text, words):
    assert tokenize(text).words == words


@given(st.text().map(lambda text: text + "x"))
def test_tokens_are_ordered_slices_that_miss_only_spaces(text):
    offsets = tokenize(text).offsets
    assert (np.diff(offsets.flatten()) >= 0).all()
    visible = [c for c in text if c > " " and not c.isspace() and c not in "\u200b\ufeff"]
    visible = [c for c in visible if c not in "\xad\u2060"]
    assert re.sub("[\xad\u2060\r\n]", "", "".join(text[a:b] for a, b in offsets)) == "".join(
        visible
    )


@pytest.mark.parametrize(
    "answer, covered", [("1990", "1990s"), ('"new  wave', '"new  wave'), (" in ", "in")]
)
def test_an_answer_takes_its_covering_tokens_as_a_slice(answer, covered):
    corpus = Corpus.read(write_records("a", record("a", 'A "new  wave" in 1990s', "?", answer)))
    assert corpus.text(0, *corpus.answer[0]) == covered


def test_dev_answers_survive_the_trip_through_tokens(shared):
    corpus = Corpus.read(shared / "data" / "dev-v1.1.json")
    found = {e.id: corpus.text(i, *corpus.answer[i]) for i, e in enumerate(corpus.examples)}
    for example in corpus.examples:
        del example.answers[1:]  # held to the one answer that was converted
    scores = score(corpus.examples, found, "skip")
    assert scores["questions"] == 10_570 and scores["exact_match"] >= 99.6
    assert corpus.context[:, 1].max() < 1000


def test_the_cache_follows_content_not_name_or_date(monkeypatch):
    path = write_records("a", record(answer="fox"))
    first, stamp = Corpus.read(path), path.stat().st_mtime_ns
    with monkeypatch.context() as patch:
        patch.delattr(corpus_module, "read_examples")
        assert Corpus.read(write_records("b", record(answer="fox"))).examples == first.examples
    write_records("a", record(answer="red"))
    os.utime(path, ns=(stamp, stamp))
    assert Corpus.read(path).examples[0].answers == ["red"]


def test_jobs_that_start_at_once_write_once_and_read_the_whole_file():
    writers = []

    def write(file):
        writers.append(threading.get_ident())
        file.write(b"first half, ")
        file.flush()
        time.sleep(0.1)
        file.write(b"second half")

    with ThreadPoolExecutor(4) as pool:
        read = set(pool.map(lambda _: cached("race/file", write).read_bytes(), range(4)))
    assert read == {b"first half, second half"} and len(writers) == 1


def test_a_failed_write_leaves_nothing_in_the_cache():
    def write(file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    with pytest.raises(QAError, match="No space left"):
        cached("failed/file", write)
    assert [p for p in (cache_dir() / "failed").iterdir() if p.suffix != ".lock"] == []
