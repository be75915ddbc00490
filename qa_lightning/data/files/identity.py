"""The id of a question that has none in its file. It comes from the content, not the row."""

import re
from hashlib import blake2b

MARKERS = ("CANNOTANSWER", "ANSWERNOTFOUND")  # as QuAC and SubjQA say "no answer"


def content_id(question: str, context: str) -> str:
    """The same after a spreadsheet has changed spacing, line ends or a leading apostrophe."""
    text = f"{comparable(question)}\n{comparable(unmarked(context))}"
    return f"question-{blake2b(text.encode(errors='surrogatepass'), digest_size=8).hexdigest()}"


def content_id_in(name: str) -> str | None:
    """The second copy of a question in one file is named with a `-2` after this, and so on."""
    found = re.fullmatch(r"(question-[0-9a-f]{16})(-\d+)?", name)
    return found[1] if found else None


def comparable(text: str) -> str:
    return " ".join(text.lstrip("'").split())


def unmarked(context: str) -> str:
    """Or a model would learn to point at the marker."""
    for marker in MARKERS:
        if context.rstrip().endswith(marker):
            return context.rstrip().removesuffix(marker).rstrip()
    return context
