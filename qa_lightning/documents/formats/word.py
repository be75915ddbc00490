"""A Word file's text, by way of HTML."""

import io
import zipfile

import mammoth

from qa_lightning.documents.document import Document
from qa_lightning.documents.formats import html
from qa_lightning.errors import QAError
from qa_lightning.limits import DOCUMENT_MB, UNPACKED_MB

_STYLES = "p[style-name='Title'] => h1:fresh\n" + "\n".join(
    f"p[style-name='Heading {level}'] => h{level + 1}:fresh" for level in range(1, 6)
)
_LINKS_OF_NOTES = "a[href^='#footnote-'], a[href^='#endnote-']"


def read(data: bytes, source: object) -> Document:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise QAError(f"{source}: needs a password, or is in Word's old format")
    try:
        _check_size(data, source)
        converted = mammoth.convert_to_html(
            io.BytesIO(data),
            style_map=_STYLES,
            include_embedded_style_map=False,
            convert_image=lambda image: [],
        )
    except QAError:
        raise
    except Exception as error:  # the library lets through whatever its parsers raise
        raise QAError(f"{source}: is a damaged Word file") from error
    return html.of_markup(converted.value, _LINKS_OF_NOTES)


def _check_size(data: bytes, source: object) -> None:
    """`zipfile` never unpacks more than the size that a member states."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    for limit in (UNPACKED_MB, DOCUMENT_MB):
        if size > limit.value * 10**6:
            raise limit.exceeded(source)
