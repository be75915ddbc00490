"""How unanswerable questions count. Every score in the project takes this one value.

"score" counts them as SQuAD 2.0's script does, and "skip" leaves them out and follows v1.1's.
"""

from collections.abc import Iterable
from typing import Literal, cast, get_args

from qa_lightning.data.files.examples import Example, Source, name_of
from qa_lightning.data.notes import Kind, Notes, of_kinds
from qa_lightning.errors import QAError

Unanswerable = Literal["score", "skip"]


def choose(asked: str | None = None, *, can_abstain: bool) -> Unanswerable:
    """What the user `asked` for. By default they are scored if a model can abstain."""
    if asked is None:
        return "score" if can_abstain else "skip"
    if asked not in get_args(Unanswerable):
        raise QAError(f"unanswerable={asked!r}: expected 'score' or 'skip'")
    return cast(Unanswerable, asked)


def is_scored(example: Example, unanswerable: Unanswerable) -> bool:
    return bool(example.answers) or (example.unanswerable and unanswerable == "score")


def notes_under(notes: Notes, unanswerable: Unanswerable) -> Notes:
    """Without the note that unanswerable questions are left out, where they are not."""
    return notes - of_kinds(notes, Kind.UNANSWERABLE) if unanswerable == "score" else notes


def check_scorable(
    source: Source, examples: Iterable[Example], notes: Notes, unanswerable: Unanswerable
) -> None:
    if not any(is_scored(example, unanswerable) for example in examples):
        causes = [f", as {note.cause}" for note in of_kinds(notes, Kind.UNLABELLED) if note.cause]
        raise QAError(f"{name_of(source)}: no question has an answer{''.join(causes)}")
