"""What the page shows of the documents, and around an answer."""

from qa_lightning.documents.collection import Documents
from qa_lightning.documents.document import Document
from qa_lightning.documents.headings import headings_above
from qa_lightning.inference.answers import Answer, around
from qa_lightning.serving.schema import Excerpt, Listing, Skipped

NEAR = {"least": 100, "most": 400}  # characters on each side of an answer
FAR = {"least": 1500, "most": 2000}


def excerpt(answer: Answer, read: str | Documents) -> Excerpt:
    if not answer.text:
        return Excerpt()
    (before, after), (far_before, far_after) = (around(answer, read, **x) for x in (NEAR, FAR))
    if isinstance(read, str):
        document, name = Document("", read), None
    else:
        document = read.document(answer.source or "")
        name = next(entry.name for entry in read.entries if entry.document is document)
    return Excerpt(
        before=before,
        after=after,
        earlier=far_before.removesuffix(before),
        later=far_after.removeprefix(after),
        headings=headings_above(document, answer.start),
        name=name,
    )


def listing(documents: Documents) -> Listing:
    entries = documents.entries
    return Listing(
        read=[entry.name for entry in entries if entry.document],
        skipped=[Skipped(name=entry.name, cause=entry.cause) for entry in entries if entry.cause],
    )
