"""What the page shows of the documents, and around an answer."""

from dataclasses import replace

from qa_lightning.documents.collection import Documents
from qa_lightning.documents.document import Document
from qa_lightning.documents.excerpts import around
from qa_lightning.documents.headings import headings_above
from qa_lightning.documents.units import has_records
from qa_lightning.inference.answers import Answer
from qa_lightning.serving.schema import Excerpt, Listing, Skipped

NEAR = {"least": 100, "most": 400}  # characters on each side of an answer
FAR = {"least": 1500, "most": 2000}


def with_inner_path(answer: Answer, read: str | Documents) -> Answer:
    """Where the server keeps its folder is not its clients' business."""
    if isinstance(read, str) or not answer.source:
        return answer
    return replace(answer, source=read.entry(answer.source).name)


def excerpt(answer: Answer, read: str | Documents) -> Excerpt:
    if not answer.text:
        return Excerpt()
    document = Document("", read) if isinstance(read, str) else read.document(answer.source or "")
    (before, after), (far_before, far_after) = (
        around(document, answer.start, answer.end, **size) for size in (NEAR, FAR)
    )
    return Excerpt(
        before=before.text,
        after=after.text,
        earlier=far_before.text.removesuffix(before.text),
        later=far_after.text.removeprefix(after.text),
        more_earlier=far_before.has_more,
        more_later=far_after.has_more,
        is_log=has_records(document),
        headings=headings_above(document, answer.start),
        name=with_inner_path(answer, read).source,
    )


def listing(documents: Documents) -> Listing:
    entries = documents.entries
    return Listing(
        read=[entry.name for entry in entries if entry.document],
        skipped=[Skipped(name=entry.name, cause=entry.cause) for entry in entries if entry.cause],
    )
