"""Where each answer stands in its context, in time that is linear in the file's size."""

import functools
import re
import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from qa_lightning.data.files.labels import Label
from qa_lightning.data.files.sheets import REMEDY, is_retyped, lost_its_zeros
from qa_lightning.data.notes import Kind

DOUBTS = {  # the notes that only the user can settle
    Kind.AMBIGUOUS: "occurs more than once",
    Kind.IN_A_WORD: "occurs only inside a longer word",
    Kind.NOT_FOUND: "is not in the context",
    Kind.RETYPED: f"looks retyped by a spreadsheet; {REMEDY}",
    Kind.CUT: "starts or ends inside a word",
}

Span = tuple[int, int]
Counting = tuple[str, str]
UNITS: dict[str, Callable[[str], int]] = {  # how many a character counts for
    "characters": lambda c: 1,
    "UTF-16": lambda c: 1 + (c > "\uffff"),
    "UTF-8": lambda c: len(c.encode(errors="surrogatepass")),
    "composed": lambda c: not unicodedata.combining(c),
    "decomposed": lambda c: len(unicodedata.normalize("NFD", c)),
}
COUNTINGS: list[Counting] = list(product(UNITS, ("as they are", "LF", "CRLF")))
OURS = COUNTINGS[0]
_IN_A_NUMBER = re.compile(r"(?<=\d)[.,]?\d|(?<=\d[.,])\d")


class Placed(NamedTuple):
    span: Span | None
    notes: Sequence[Kind] = ()


def locate(labels: Mapping[str, Sequence[Label]]) -> dict[str, dict[Label, Placed]]:
    """For each context, the place of each of its answers."""
    if all(_exact(text, each.text, each.start) for text in labels for each in labels[text]):
        return {
            text: {x: Placed(_exact(text, x.text, x.start)) for x in labels[text]}
            for text in labels
        }
    # A file counts in one way, so the way that explains the most answers is tried first.
    votes: Counter[Counting] = Counter()
    for text, answers in labels.items():
        context = Context(text)
        for label in answers:
            votes.update(
                c for c, at in context.places(label.start).items() if _exact(text, label.text, at)
            )
    order = sorted(COUNTINGS, key=lambda counting: -votes[counting])
    return {text: Context(text).locate(answers, order) for text, answers in labels.items()}


class Context:
    def __init__(self, text: str) -> None:
        self.text = text
        self._plain = text.isascii() and "\n" not in text  # every counting agrees

    def locate(self, labels: Sequence[Label], order: list[Counting]) -> dict[Label, Placed]:
        found = {label: self._at_its_offset(label, order) for label in set(labels)}
        lost = [label for label in found if not found[label].span]
        occurrences = self._occurrences(label.text for label in lost)
        for label in lost:
            span, notes = _choose(label, occurrences[label.text])
            if lost_its_zeros(label.text, self.text, label.start) or (
                not span and is_retyped(label.text, self.text)
            ):
                span, notes = None, [Kind.NOT_FOUND, Kind.RETYPED]
            if span and not self.is_whole(span):
                notes.append(Kind.IN_A_WORD)
            found[label] = Placed(span, notes)
        return found

    def places(self, offset: int | None) -> dict[Counting, int]:
        """The character that an offset means, under each counting in which it means one."""
        if offset is None or not 0 <= offset < 5 * len(self.text):
            return {}
        if self._plain:
            return dict.fromkeys(COUNTINGS, offset)
        found = {c: int(x.searchsorted(offset, "right")) - 1 for c, x in self._offsets.items()}
        return {c: at for c, at in found.items() if self._offsets[c][at] == offset}

    def _at_its_offset(self, label: Label, order: list[Counting]) -> Placed:
        if order[0] == OURS and (span := _exact(self.text, label.text, label.start)):
            return Placed(span)
        places = self.places(label.start)
        for match, counting in product((_exact, self._alike), order):
            span = match(self.text, label.text, places[counting]) if counting in places else None
            # Under a counting that is not the file's, a short answer can fall inside a word.
            if span and (counting in (OURS, order[0]) or self.is_whole(span)):
                if places[counting] != label.start:
                    return Placed(span, [Kind.RECOUNTED])
                return Placed(span, [] if match is _exact else [Kind.RESPELT])
        return Placed(None)

    def _alike(self, _: str, answer: str, start: int) -> Span | None:
        folded, origin = self._folded
        at = int(origin.searchsorted(start))
        if answer[0].isspace() and folded[at : at + 1] == " ":
            at += 1
        spans = (self._span(at, len(x)) for x in _patterns(answer) if folded.startswith(x, at))
        return next(filter(None, spans), None)

    def _occurrences(self, answers: Iterable[str]) -> dict[str, list[Span]]:
        """Each one's best: whole tokens before parts of one, then as it is written before not."""
        if not (patterns := {answer: _patterns(answer) for answer in answers}):
            return {}
        import ahocorasick  # one pass finds them all; only a file with wrong offsets needs it

        automaton = ahocorasick.Automaton()
        for pattern in {each for own in patterns.values() for each in own}:
            automaton.add_word(pattern, pattern)
        automaton.make_automaton()
        found: dict[tuple[bool, str, str | None], list[Span]] = defaultdict(list)
        for last, pattern in automaton.iter(self._folded[0]) if len(automaton) else ():
            span = self._span(last + 1 - len(pattern), len(pattern))
            if span and not any(map(self._is_in_a_number, span)):
                for spelling in (self.text[slice(*span)], None):
                    found[self.is_whole(span), pattern, spelling].append(span)
        best = {}
        for answer, own in patterns.items():
            ranks = product((True, False), own, (answer.strip(), None))
            best[answer] = next(filter(None, map(found.get, ranks)), [])
        return best

    def _span(self, at: int, length: int) -> Span | None:
        """From a part of the folded text, unless that starts or ends inside a character."""
        folded, origin = self._folded
        end = at + length
        split = origin[end] == origin[end - 1] or (at and origin[at] == origin[at - 1])
        accented = end < len(folded) and unicodedata.combining(folded[end])
        return None if split or accented else (int(origin[at]), int(origin[end - 1]) + 1)

    def is_whole(self, span: Span) -> bool:
        return not any(self._is_in_a_word(edge) or self._is_in_a_number(edge) for edge in span)

    def _is_in_a_word(self, edge: int) -> bool:
        """Wide characters, such as Chinese ones, need no space to end a word."""
        return 0 < edge < len(self.text) and all(
            c.isalnum() and unicodedata.east_asian_width(c) != "W"
            for c in self.text[edge - 1 : edge + 1]
        )

    def _is_in_a_number(self, edge: int) -> bool:
        """As before the 7 of 1817 or of 3.7."""
        return bool(_IN_A_NUMBER.match(self.text, edge))

    @functools.cached_property
    def _folded(self) -> tuple[str, np.ndarray]:
        return _fold(self.text)

    @functools.cached_property
    def _offsets(self) -> dict[Counting, np.ndarray]:
        """Each character's offset under each counting, and then the text's length."""
        codes = np.frombuffer(self.text.encode("utf-32-le", "surrogatepass"), "<u4")
        distinct, which = np.unique(codes, return_inverse=True)
        cr, lf = codes == ord("\r"), codes == ord("\n")
        paired = cr & np.append(lf[1:], False)
        ends = {"as they are": 0, "LF": -paired.astype(int), "CRLF": lf & ~np.roll(paired, 1)}
        widths = {
            name: np.array([int(f(chr(c))) for c in distinct])[which] for name, f in UNITS.items()
        }
        return {(u, e): np.append(0, (widths[u] + ends[e]).cumsum()) for u, e in COUNTINGS}


def _exact(context: str, answer: str, start: int | None) -> Span | None:
    if start is not None and 0 <= start < len(context) and context.startswith(answer, start):
        return start, start + len(answer)
    return None


def _choose(label: Label, spans: list[Span]) -> tuple[Span | None, list[Kind]]:
    if not spans:
        return None, [Kind.NOT_FOUND]
    if (start := label.start) is None or start < 0:
        return spans[0], [Kind.LOCATED, Kind.AMBIGUOUS] if len(spans) > 1 else [Kind.LOCATED]
    at = bisect_left(spans, (start, start))
    return min(spans[max(0, at - 1) : at + 1], key=lambda span: abs(span[0] - start)), [Kind.MOVED]


def _patterns(answer: str) -> list[str]:
    """A table turns 1817 into 1817.0, 3.50 into 3.5 and 1,200 into 1200."""
    found = [folded := _fold(answer)[0].strip()]
    if number := re.fullmatch(r"(-?[0-9]{1,30})(\.[0-9]+)?", folded):
        whole, fraction = number.groups("")
        wholes = [whole, f"{int(whole):,}"] if abs(int(whole)) >= 1000 else [whole]
        fractions = ["", ".0", ".00"] if fraction in ("", ".0") else [fraction, f"{fraction}0"]
        found += map("".join, product(wholes, fractions))
    return list(filter(None, dict.fromkeys(found)))


def _fold(text: str) -> tuple[str, np.ndarray]:
    """Without what tools change: case, spacing, ligatures, curled quotes and how accents are
    encoded. With it, the place in `text` of each character, and then `text`'s length.
    """
    pieces, last = [], " "
    for piece in map(_fold_character, text):
        pieces.append("" if piece == last == " " else piece)
        last = piece or last
    places = np.repeat(np.arange(len(text)), np.fromiter(map(len, pieces), int))
    return "".join(pieces), np.append(places, len(text))


@functools.cache
def _fold_character(character: str) -> str:
    if character.isspace():
        return " "
    if character in "\xad\u200b\u2060\ufeff":
        return ""
    straight = dict(zip("‘’“”", "''\"\"", strict=True)).get(character, character)
    return unicodedata.normalize("NFKD", straight).casefold()
