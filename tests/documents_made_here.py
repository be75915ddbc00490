"""Small PDF files."""

import zlib

import pypdfium2

TOP, LEADING = 700, 14
JAPANESE = (  # a font that is not embedded
    "<</Type/Font/Subtype/Type0/BaseFont/HeiseiMin-W3/Encoding/UniJIS-UCS2-H/DescendantFonts["
    "<</Type/Font/Subtype/CIDFontType0/BaseFont/HeiseiMin-W3/FontDescriptor<</Flags 6>>"
    "/CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>>>]>>"
)


def text(x, y, words, size=11, bold=False):
    escaped = words.replace("(", r"\(").replace(")", r"\)")
    return f"BT /{'B' if bold else 'F'} {size} Tf {x} {y} Td ({escaped}) Tj ET\n"


def lines(x, y, *each, **font):
    return [text(x, y - LEADING * n, line, **font) for n, line in enumerate(each)]


IMAGE = "q 400 0 0 500 90 150 cm /I Do Q\n"


def box(x, y, width, height, shade=0):
    return f"q {shade} g {x} {y} {width} {height} re f Q\n"


def scan(data):
    """The operations that draw a picture of a PDF's first page."""
    shades = pypdfium2.PdfDocument(data)[0].render(grayscale=True).to_numpy()
    image = f"/W 612/H 792/BPC 8/CS/G/F[/AHx/Fl] ID {zlib.compress(shades.tobytes()).hex()}>"
    return f"q 612 0 0 792 0 0 cm BI {image}\nEI Q\n"


def field(x, y, entries, width=150):
    return f"<</Type/Annot/Subtype/Widget/Rect[{x} {y - 5} {x + width} {y + 13}]{entries}>>"


def pdf(*pages, rotate=0, fields=(), catalog=""):
    """Each page is a list of drawing operations, or None if it is damaged.

    The `fields` go on the first. /Clear is a transparent state, and /Off a layer that is off.
    """
    image = "/Subtype/Image/Width 1/Height 1/BitsPerComponent 8/ColorSpace/DeviceGray"
    font = "<</Type/Font/Subtype/Type1/Encoding/WinAnsiEncoding/BaseFont/Helvetica{}>>"
    annotations = " ".join(f"{6 + n} 0 R" for n in range(len(fields)))
    form = f"/AcroForm<</Fields[{annotations}]>>" if fields else ""
    first = 6 + len(fields)
    layer = first + 2 * len(pages)
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{form}{catalog}"
        f"/OCProperties<</OCGs[{layer} 0 R]/D<</OFF[{layer} 0 R]>>>>>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        font.format(""),
        font.format("-Bold"),
        f"<<{image}/Length 1>>stream\nx\nendstream",
        *fields,
    ]
    for n, page in enumerate(pages):
        content = "".join(page or "")
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Rotate {rotate}"
            f"/Resources<</Font<</F 3 0 R/B 4 0 R/J {JAPANESE}>>/XObject<</I 5 0 R>>"
            f"/ExtGState<</Clear<</ca 0>>>>/Properties<</Off {layer} 0 R>>>>"
            f"/Annots[{'' if n else annotations}]/Contents {first + 2 * n + 1} 0 R>>",
            f"<</Length {len(content)}>>stream\n{content}\nendstream",
        ]
        if page is None:
            objects[-2] = "null"
    objects.append("<</Type/OCG/Name(Off)>>")
    data, table = "%PDF-1.7\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += f"{number} 0 obj\n{each}\nendobj\n"
    trailer = f"trailer<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(data)}\n%%EOF"
    return (data + table + trailer).encode("cp1252")
