"""Porter's stemmer (1980), with the amendments that NLTK makes to it.

Stored models depend on these very stems, and a test holds them to NLTK's. Importing NLTK itself
would take longer than all the rest of an ONNX model's start.
"""

import re

LONGEST = 200  # letters; a longer word is its own stem
_IRREGULAR = {
    **{word: word for word in ("sky", "news", "howe", "proceed", "exceed", "succeed")},
    **{word + s: word for word in ("inning", "outing", "canning") for s in ("", "s")},
    **{"skies": "sky", "dying": "die", "lying": "lie", "tying": "tie"},
}
# Steps 2, 3 and 4, as suffix:replacement. The longest suffix counts, if enough syllables are left.
_STEPS = (
    "ational:ate tional:tion enci:ence anci:ance izer:ize bli:ble entli:ent eli:e ousli:ous "
    "ization:ize ation:ate ator:ate alism:al iveness:ive fulness:ful ousness:ous aliti:al "
    "iviti:ive biliti:ble fulli:ful (?<=l)ogi:og",
    "icate:ic ative: alize:al iciti:ic ical:ic ful: ness:",
    "al: ance: ence: er: ic: able: ible: ant: ement: ment: ent: (?<=[st])ion: ou: ism: ate: iti: "
    "ous: ive: ize:",
)
_RULES = [dict(rule.split(":") for rule in step.split()) for step in _STEPS]
_SUFFIXES = [re.compile("|".join(f"({suffix})$" for suffix in rules)) for rules in _RULES]


def stem(word: str) -> str:
    """In lower case."""
    lower = word.lower()
    if lower in _IRREGULAR or not 2 < len(word) < LONGEST:
        return _IRREGULAR.get(lower, lower)
    word = _uninflected(lower)
    if word.endswith("alli") and _syllables(word[:-4]):
        word = word[:-2]
    for rules, suffixes, fewest in zip(_RULES, _SUFFIXES, (1, 1, 2), strict=True):
        if (found := suffixes.search(word)) and _syllables(word[: found.start()]) >= fewest:
            word = word[: found.start()] + list(rules.values())[(found.lastindex or 0) - 1]
    if word.endswith("e") and _syllables(word[:-1]) > (1 if _ends_short(word[:-1]) else 0):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _syllables(word[:-1]) > 1 else word


def _uninflected(word: str) -> str:
    """Step 1: plurals, -ed and -ing, and a last y."""
    if word.endswith(("sses", "ies")):
        word = word[:-1] if len(word) == 4 and word != "sses" else word[:-2]
    elif not word.endswith("ss"):
        word = word.removesuffix("s")
    if word.endswith("ied"):
        word = word[:-1] if len(word) == 4 else word[:-2]
    elif word.endswith("eed"):
        word = word[:-1] if _syllables(word[:-3]) else word
    elif (root := re.sub("(ed|ing)$", "", word)) != word and "v" in (kinds := _kinds(root)):
        if root[-2:] == 2 * root[-1] and kinds[-1] == "c":
            word = root if root[-1] in "lsz" else root[:-1]
        else:
            short = _syllables(root) == 1 and _ends_short(root)
            word = root + "e" if short or root.endswith(("at", "bl", "iz")) else root
    after_consonant = word.endswith("y") and len(word) > 2 and _kinds(word)[-2] == "c"
    return word[:-1] + "i" if after_consonant else word


def _kinds(word: str) -> str:
    """A c for each consonant and a v for each vowel. After a consonant, y is a vowel."""
    kinds = ""
    for letter in word:
        kinds += "v" if letter in "aeiou" or (letter == "y" and kinds[-1:] == "c") else "c"
    return kinds


def _syllables(word: str) -> int:
    """Porter's m."""
    return _kinds(word).count("vc")


def _ends_short(word: str) -> bool:
    kinds = _kinds(word)
    return kinds == "vc" or (kinds.endswith("cvc") and word[-1] not in "wxy")
