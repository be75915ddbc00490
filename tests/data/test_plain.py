"""A text's typesetting reaches no model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers

from qa_lightning.data.text.plain import plain
from qa_lightning.data.text.subwords import Subwords
from qa_lightning.data.text.tokenizer import tokenize

CASES = [
    ("  red\r\n    sandstone \n", "red sandstone"),
    (" a\tb\xa0c  d\re", "a b c d e"),
    ("sand\xadstone, sand\xad\r\n  stone", "sandstone, sandstone"),
    ("a \ufb01ne o\ufb03ce", "a fine office"),
    ("Smith-\n  Jones", "Smith-Jones"),
    ("pre-\nand post-war, 3 -\n4", "pre- and post-war, 3 - 4"),
    ("北京是\n  首都", "北京是首都"),
]


@pytest.fixture(scope="module")
def subwords():
    """It has a subword for each byte, so white space counts, as it does for RoBERTa."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: n for n, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return Subwords(tokenizer.to_str(), "{}", 384, 0)


@pytest.mark.parametrize("typeset, clean", CASES)
def test_typeset_text_gives_the_words_and_subwords_of_clean_text(typeset, clean, subwords):
    assert plain(typeset).text == clean
    ours, theirs = (tokenize(text, subwords=subwords) for text in (typeset, clean))
    assert ours.words == theirs.words
    assert [plain(typeset[start:end]).text for start, end in ours.offsets] == ours.words
    read = subwords.read(typeset, ours.offsets), subwords.read(clean, theirs.offsets)
    assert all(map(np.array_equal, *read))


@given(st.text("ab- \r\n\t\xad\ufb01京"))
def test_each_character_knows_where_it_stood(text):
    seen = plain(text)
    places = seen.original(np.arange(len(seen.text))).tolist()
    assert places == sorted(places)
    for letter, at in zip(seen.text, places, strict=True):
        assert text[at].isspace() if letter == " " else letter in plain(text[at]).text
