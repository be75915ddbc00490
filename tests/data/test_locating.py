"""Where an answer is placed when its offset or its spelling is not ours."""

import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning.data.files import locating
from qa_lightning.data.files.labels import Label
from qa_lightning.data.files.locating import locate
from qa_lightning.data.notes import Kind
from qa_lightning.data.text.tokenizer import tokenize


def place(context, answer, start=None):
    span, noted = locate({context: [Label(answer, start)]})[context][Label(answer, start)]
    return span, set(noted)


@pytest.mark.parametrize(
    "context, answer, start, span, noted",
    [
        ("one fox, then a fox", "fox", 14, (16, 19), {Kind.MOVED}),
        ("one fox, then a fox", "fox", 6, (4, 7), {Kind.MOVED}),
        ("a\r\nb\r\nred\r\nfox", "red\nfox", 4, (6, 14), {Kind.RECOUNTED}),
        (unicodedata.normalize("NFD", "un café noir"), "café", 3, (3, 8), {Kind.RESPELT}),
        ("Это лиса", " лиса ", 4, (4, 8), {Kind.RESPELT}),
        ("the Fox, a fox", "fox", 4, (4, 7), {Kind.RESPELT}),
        ("the Fox, a fox", "fox", None, (11, 14), {Kind.LOCATED}),
        ("fox fox", "fox", -1, (0, 3), {Kind.LOCATED, Kind.AMBIGUOUS}),
        ("in 1817, 3.7 or 7,000 or 7", "7", None, (25, 26), {Kind.LOCATED}),
        ("in 1817 or 7", "7", 5, (11, 12), {Kind.MOVED}),
        ("in the 1990s", "1990", None, (7, 11), {Kind.LOCATED, Kind.IN_A_WORD}),
        ("in 1817, 3.7 or 7,000", "7", None, None, {Kind.NOT_FOUND}),
        ("1817年有7个", "7", None, (6, 7), {Kind.LOCATED}),
        ("he had 1,200 men", "1200", None, (7, 12), {Kind.LOCATED}),
        ("he had 1,200 men", "1200.0", None, (7, 12), {Kind.LOCATED}),
        ("for 3.50 each", "3.5", None, (4, 8), {Kind.LOCATED}),
        ("for 3.00 each", "3", None, (4, 8), {Kind.LOCATED}),
        ("the 1990s, not 1990", "1990", 4, (4, 8), set()),
        ("from 12 to 12.0", "12.0", None, (11, 15), {Kind.LOCATED}),
        ("a café, a cafe", "Cafe", None, (10, 14), {Kind.LOCATED}),
        ("the ﬂood of\xadﬁce’s", "flood office's", None, (4, 17), {Kind.LOCATED}),
        ("狐狸藏了苹果", "苹果", None, (4, 6), {Kind.LOCATED}),
        ("a fox", "wolf", 2, None, {Kind.NOT_FOUND}),
        ("a fox", "\xad", 2, None, {Kind.NOT_FOUND}),
        ("", "fox", 0, None, {Kind.NOT_FOUND}),
    ],
)
def test_one_answer(context, answer, start, span, noted):
    assert place(context, answer, start) == (span, noted)


COUNTS = {
    "LF": lambda text: len(text.replace("\r\n", "\n")),
    "CRLF": lambda text: len(text.replace("\r\n", "\n").replace("\n", "\r\n")),
    "UTF-16": lambda text: len(text.encode("utf-16-le")) // 2,
    "UTF-16 with LF": lambda text: len(text.replace("\r\n", "\n").encode("utf-16-le")) // 2,
    "UTF-8": lambda text: len(text.encode()),
}


@pytest.mark.parametrize("count", COUNTS.values(), ids=COUNTS)
@given(st.lists(st.sampled_from(["🦊", "é", "\r\n", "\n", "x", "狐"]), min_size=8, max_size=30))
def test_a_files_own_way_of_counting_finds_the_right_one_of_many(count, fillers):
    context = "".join(f"{filler * 2} oak " for filler in fillers)
    starts = [at for at in range(len(context)) if context.startswith("oak", at)]
    labels = [Label("oak", count(context[:at])) for at in starts]
    found = locate({context: labels})[context]
    assert [found[label].span[0] for label in labels] == starts


def test_many_answers_cost_one_pass_over_their_context(monkeypatch):
    folded, fold = [], locating._fold
    monkeypatch.setattr(locating, "_fold", lambda text: (folded.append(len(text)), fold(text))[1])
    context = " ".join(f"word{n}" for n in range(3000))
    labels = [Label(f"word{n}", None) for n in range(6000)]
    found = locate({context: labels})[context]
    counted = Counter(note for each in found.values() for note in each.notes)
    assert counted == {Kind.LOCATED: 3000, Kind.NOT_FOUND: 3000}
    assert found[labels[1]].span == (6, 11) and sum(folded) < 4 * len(context)


def test_a_long_run_of_marks_is_never_sorted(monkeypatch):
    sizes, normalize = [], unicodedata.normalize
    monkeypatch.setattr(
        unicodedata,
        "normalize",
        lambda f, x: (sizes.append(len(x)), normalize(f, x))[1],
    )
    word = "a" + "\u0301\u0316" * 5000
    assert tokenize(f"e\u0301 {word}").words == ["é", word]
    assert place(f"{word} fox", word.upper())[0] == (0, len(word)) and max(sizes) < 40
