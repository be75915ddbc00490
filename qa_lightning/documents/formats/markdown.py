"""A Markdown file's text as GitHub shows it, by way of HTML."""

import re
from html import escape

from cmarkgfm import markdown_to_html_with_extensions
from cmarkgfm.cmark import Options

from qa_lightning.data.files.records import decode
from qa_lightning.documents.document import Document, check_not_binary
from qa_lightning.documents.formats import html

_OPTIONS = (
    Options.CMARK_OPT_FOOTNOTES
    | Options.CMARK_OPT_HARDBREAKS  # in notes, a line is often meant as one
    | Options.CMARK_OPT_STRIKETHROUGH_DOUBLE_TILDE
    | Options.CMARK_OPT_UNSAFE  # which keeps the file's own HTML; nothing displays or runs it
)
_EXTENSIONS = ["table", "strikethrough", "tasklist"]
_ANY_THEME = "<meta name=color-scheme>"  # the viewer chooses the colour of the page
_SETTINGS = re.compile(r"---\r?\n(?=\w[^\n]*:)(.*?)\n(?:---|\.\.\.)[ \t]*\r?\n", re.S)
_TAG = re.compile(r"<([a-z][\w-]*)(?: [\w -]+)?>", re.I)
_ALERT = re.compile(r"(?<=<blockquote>\n<p>)\[!([A-Za-z]+)\]")
_NEVER_CLOSED = ("br", "dd", "dt", "hr", "li", "p", "td", "th", "tr", "wbr")


def read(data: bytes, source: object) -> Document:
    check_not_binary(text := decode(data, source), source)
    settings = _SETTINGS.match(text)
    body = text[settings.end() :] if settings else text
    markup = markdown_to_html_with_extensions(body, _OPTIONS, _EXTENSIONS)
    markup = _ALERT.sub(lambda kind: kind[1].title(), markup)
    above = f"<pre>{escape(settings[1])}</pre>" if settings else ""
    return html.of_markup(_ANY_THEME + above + _with_placeholders(markup))


def _with_placeholders(markup: str) -> str:
    """A tag that is never closed, as in `ssh <host>` or `List<String>`, was meant as words."""
    tags = {*_NEVER_CLOSED, *re.findall(r"</([\w-]+)", markup.lower())}
    return _TAG.sub(lambda tag: tag[0] if tag[1].lower() in tags else escape(tag[0]), markup)
