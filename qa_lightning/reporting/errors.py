"""Sorts wrong answers into the error classes of Hong, Hou and Zhao, by rules."""

import re

from qa_lightning.data.files.examples import Example
from qa_lightning.scoring.metrics import compared_words, score_answer
from qa_lightning.scoring.unanswerable import Unanswerable

# In the order in which they are tried. The first that applies is the answer's class.
RULES = {
    "correct": "An exact match with a gold answer.",
    "no answer": "The prediction is missing or has no words.",
    "unanswerable": "It answers a question that has no answer.",
    "too long": "It holds all of a gold answer's words in a row, and more.",
    "too short": "A gold answer holds all of its words in a row, and more.",
    "numbers": "A gold answer has a number, and none has the prediction's numbers.",
    "neighbouring names": "It and a gold answer are both names, at most 10 words apart.",
    "overlapping": "It shares a word with a gold answer, and their spans overlap.",
    "wrong sentence": "It lies in a sentence that holds no gold answer.",
    "other": "It is elsewhere in the right sentence, or is not in the context.",
}
NEIGHBOURS = 10
NUMBER = re.compile(
    r"\d+(?:[.,]\d+)*|\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|hundred|thousand|million|billion)\b"
)
NAME_PARTICLES = frozenset(["the", "of", "de", "la", "le", "du", "van", "von", "der", "al", "ibn"])

Span = tuple[int, int]


def occurrences(text: str, context: str) -> list[Span]:
    """Where `text` stands, whatever its spacing and case; as whole words if it ever does."""
    pattern = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", text)))
    for candidate in (rf"(?<!\w){pattern}(?!\w)", pattern) if pattern else ():
        if found := [match.span() for match in re.finditer(candidate, context, re.IGNORECASE)]:
            return found
    return []


def gold_places(example: Example) -> list[tuple[str, Span]]:
    """Each gold answer that is in the context, with its place."""
    placed = example.placed_answers
    return list(dict.fromkeys((a, (start, start + len(a))) for a, start in placed if start >= 0))


def locate(example: Example, prediction: str) -> Span | None:
    """A guess, for a prediction without offsets: the occurrence nearest to a gold answer."""
    anchors = [start for _, (start, _) in gold_places(example)] or [0]
    found = occurrences(prediction, example.context)
    return min(found, key=lambda span: min(abs(span[0] - x) for x in anchors), default=None)


def classify(
    example: Example, prediction: str | None, unanswerable: Unanswerable, span: Span | None = None
) -> str:
    """`span` is where the system pointed, if that is known."""
    words = compared_words(prediction or "")
    golds = [compared_words(answer) for answer in example.answers]
    exact_match, _ = score_answer(prediction, tuple(example.answers), unanswerable)
    if exact_match:
        return "correct"
    if prediction is None or not words:
        return "no answer"
    if example.unanswerable:
        return "unanswerable"
    if any(_holds(words, gold) for gold in golds):
        return "too long"
    if any(_holds(gold, words) for gold in golds):
        return "too short"
    numbers = [_numbers(answer) for answer in example.answers]
    if any(numbers) and _numbers(prediction) not in filter(None, numbers):
        return "numbers"

    context, span = example.context, span or locate(example, prediction)
    placed = gold_places(example)
    if span is None or not placed:
        return "other"
    for answer, (start, end) in placed:
        apart = end <= span[0] or span[1] <= start
        between = context[min(end, span[1]) : max(start, span[0])].split()
        if apart and len(between) <= NEIGHBOURS and _is_name(answer) and _is_name(prediction):
            return "neighbouring names"
    for answer, gold in placed:
        if _overlap(span, gold) and set(words) & set(compared_words(answer)):
            return "overlapping"
    sentence = _sentence_around(context, span)
    return "other" if any(_overlap(sentence, gold) for _, gold in placed) else "wrong sentence"


def _holds(outer: list[str], inner: list[str]) -> bool:
    return bool(inner) and f" {' '.join(inner)} " in f" {' '.join(outer)} "


def _overlap(a: Span, b: Span) -> bool:
    return a[0] < b[1] and b[0] < a[1]


def _numbers(text: str) -> list[str]:
    return NUMBER.findall(text.lower())


def _is_name(text: str) -> bool:
    words = [word for word in re.findall(r"[^\W\d]+", text) if word not in NAME_PARTICLES]
    return bool(words) and all(word[0].isupper() for word in words)


def _sentence_around(context: str, span: tuple[int, int]) -> tuple[int, int]:
    """The sentences that `span` touches."""
    from nltk.tokenize import PunktSentenceTokenizer  # slow to import; untrained, so no download

    start, end = span
    # Only the neighbourhood is split, so that a long document costs no more than a short one.
    base = max(0, start - 2000)
    sentences = PunktSentenceTokenizer().span_tokenize(context[base : end + 2000])
    touched = [
        (a + base, b + base) for a, b in sentences if a + base <= end - 1 and start < b + base
    ]
    return (min(touched[0][0], start), max(touched[-1][1], end)) if touched else span
