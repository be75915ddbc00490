"""What was repaired or left out while a file was read."""

from collections import Counter
from enum import Enum
from typing import NamedTuple


class Kind(Enum):
    UNANSWERABLE = "unanswerable questions, left out of training and scores"
    UNLABELLED = "unlabelled questions, left out of training and scores"
    UNUSABLE = "unusable questions, which get no answer"
    NO_ID = "questions without an id, named by their question and context"
    SHARED_ID = "questions whose id is used for another context too, named as if they had none"
    MERGED = "rows that give another answer to an earlier row's question, merged"
    BLANK = "blank answers, ignored"
    RECOUNTED = "answers whose offset counts other line ends, UTF-16 units or bytes, corrected"
    RESPELT = "answers that differ from their context in case, spacing or accents, corrected"
    MOVED = "answers moved to the nearest occurrence of their text"
    LOCATED = "answers without an answer_start, placed by their text"
    AMBIGUOUS = "of those, ambiguous ones that occur more than once, placed at the first"
    IN_A_WORD = "answers that occur only inside a longer word, placed there"
    CUT = "answers given as offsets that start or end inside a word, kept as they are"
    NOT_FOUND = "answers that are not in their context, scored but not trained on"
    RETYPED = "of those, ones that a spreadsheet seems to have retyped as a date or a number"
    TOO_LONG = "questions whose gold answer is longer than the search can give"


class Note(NamedTuple):
    kind: Kind
    cause: str = ""

    def __str__(self) -> str:
        return f"{self.kind.value}, as {self.cause}" if self.cause else self.kind.value


Notes = Counter[Note]


def sentences(notes: Notes, *, but: Kind | None = None) -> list[str]:
    return [f"{note}: {count:,}" for note, count in notes.items() if note.kind is not but]


def of_kinds(notes: Notes, *kinds: Kind) -> Notes:
    return Counter({note: count for note, count in notes.items() if note.kind in kinds})
