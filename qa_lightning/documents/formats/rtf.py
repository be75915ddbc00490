"""An RTF file's text."""

import re

from striprtf.striprtf import remove_pict_groups, rtf_to_text

from qa_lightning.documents.document import (
    Document,
    Paragraph,
    document_of,
    table_row,
    with_whole_characters,
)
from qa_lightning.errors import QAError

_STRUCK_OR_HIDDEN = re.compile(r"(?<!\\)\{(?:\\[a-z]+-?\d*\s*)*?\\(?:deleted|v)\b[^{}]*\}")
_ADDRESS = re.compile(r'HYPERLINK(?=\s")')  # the library would put a link's address in the text


def read(data: bytes, source: object) -> Document:
    if not data.lstrip().startswith(b"{\\rtf"):
        raise QAError(f"{source}: is a damaged RTF file")
    try:
        markup = remove_pict_groups(data.decode("latin-1"))
        # Only an escaped byte is read in the file's own code page.
        markup = re.sub("[\x80-\xff]", lambda byte: f"\\'{ord(byte[0]):x}", markup)
        text = rtf_to_text(_ADDRESS.sub("", _STRUCK_OR_HIDDEN.sub("", markup)))
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise QAError(f"{source}: is a damaged RTF file") from error
    lines = (line.strip() for line in with_whole_characters(text).splitlines())
    return document_of(
        Paragraph(table_row(line.split("|")) if line.endswith("|") else line) for line in lines
    )
