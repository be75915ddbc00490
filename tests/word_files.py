"""Small Word files."""

import io
import zipfile

_NAMES = (
    "xmlns:w='http://schemas.openxmlformats.org/wordprocessingml/2006/main' "
    "xmlns:m='http://schemas.openxmlformats.org/officeDocument/2006/math' "
    "xmlns:mc='http://schemas.openxmlformats.org/markup-compatibility/2006' "
    "xmlns:r='http://schemas.openxmlformats.org/officeDocument/2006/relationships'"
)


def run(words, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{words}</w:t></w:r>'


def paragraph(content, style=None, properties=""):
    """`content` is words, or runs."""
    properties += f'<w:pStyle w:val="{style}"/>' if style else ""
    runs = content if content.startswith("<") else run(content)
    return f"<w:p><w:pPr>{properties}</w:pPr>{runs}</w:p>"


def style(name, content=""):
    return f'<w:style w:styleId="{name}"><w:name w:val="{name}"/>{content}</w:style>'


def docx(*body, styles="", **parts):
    """Of WordprocessingML. A part's name is its id, and without its digits it is its kind."""
    parts["styles"] = "".join(map(style, ("Title", "heading 1", "heading 2"))) + styles
    links = "".join(
        f'<Relationship Id="{name}" Type="x/{name.rstrip("0123456789")}" Target="{name}.xml"/>'
        for name in parts
    )
    parts["document"] = f"<w:body>{''.join(body)}</w:body>"
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/_rels/document.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, content in parts.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {_NAMES}>{content}</w:{name}>")
    return data.getvalue()
