"""The texts of answers that a file gives only as a start and an end."""

from collections.abc import Iterator, Sequence
from itertools import product

from qa_lightning.data.files.labels import Label
from qa_lightning.data.files.layouts import Row
from qa_lightning.data.files.locating import COUNTINGS, Context, Counting, Span
from qa_lightning.data.notes import Kind
from qa_lightning.errors import QAError

# A way of counting, and 1 if an end is the answer's last character rather than the next one.
Reading = tuple[Counting, int]
READINGS: list[Reading] = [(counting, last) for last, counting in product((0, 1), COUNTINGS)]


def with_texts(rows: list[Row], source: str) -> list[Row]:
    """No text can confirm such offsets, so word boundaries do.

    They count characters, unless another reading puts every answer of the file on whole words.
    """
    contexts = {row.context: Context(row.context) for row in rows if any(_bare(row))}
    bare = [(contexts[row.context], label) for row in rows for label in _bare(row)]
    if not bare:
        return rows
    reading = next((each for each in READINGS if _fits(bare, each)), READINGS[0])

    def filled(row: Row, label: Label) -> Label:
        if label.end is None:
            return label
        if not (span := _span(contexts[row.context], label, reading)):
            raise QAError(
                f"{source}: {row.place}: the offsets {label.start} to {label.end} are no part of "
                f"its context, which has {len(row.context):,} characters"
            )
        notes = [] if contexts[row.context].is_whole(span) else [Kind.CUT]
        notes += [] if span == (label.start, label.end) else [Kind.RECOUNTED]
        text = row.context[slice(*span)]
        return Label(text.strip(), span[1] - len(text.lstrip()), notes=tuple(notes))

    return [
        row._replace(labels=row.labels and [filled(row, x) for x in row.labels]) for row in rows
    ]


def _bare(row: Row) -> Iterator[Label]:
    return (label for label in row.labels or [] if label.end is not None)


def _fits(bare: Sequence[tuple[Context, Label]], reading: Reading) -> bool:
    spans = ((context, _span(context, label, reading)) for context, label in bare)
    return all(span and context.is_whole(span) for context, span in spans)


def _span(context: Context, label: Label, reading: Reading) -> Span | None:
    counting, last = reading
    start, end = (context.places(offset).get(counting) for offset in (label.start, label.end))
    if start is None or end is None or not start < end + last <= len(context.text):
        return None
    return start, end + last
