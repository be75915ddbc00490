import gzip
import itertools

from nltk.stem import PorterStemmer

from qa_lightning.data.text.stems import stem

ROOTS = [
    "",
    "a",
    "y",
    "ow",
    "tr",
    "hop",
    "fall",
    "ayy",
    "Relat",
    "geol",
    "control",
    "İs",
    "dy",
    "s",
]
ENDINGS = """
s sses ies ss ied eed ed ing ping y at bl iz e ational tional enci anci izer bli alli entli eli
ousli ization ation ator alism iveness fulness ousness aliti iviti biliti fulli logi ogi icate ative
alize iciti ical ful ness al ance ence er ic able ible ant ement ment ent ion ou ism ate iti ous ive
"""


def differing(words):
    theirs = PorterStemmer()
    return [word for word in words if stem(word) != theirs.stem(word)]


def test_every_rule_gives_nltks_stem():
    made = itertools.product(ROOTS, ENDINGS.split(), ["", "s", "ed", "ing", "ly", "e", "alli"])
    assert differing([*map("".join, made), "skies", "News", "innings"]) == []


def test_real_words_get_nltks_stems(shared):
    with gzip.open(shared / "data/glove.6B.50d.txt.gz", "rt", encoding="utf-8") as file:
        assert differing(line.split(" ", 1)[0] for line in itertools.islice(file, 30_000)) == []
