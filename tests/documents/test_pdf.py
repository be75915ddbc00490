"""A PDF is read as a person would read its pages."""

from itertools import chain

import pytest

from qa_lightning.documents.formats.pdf import read
from tests.documents_made_here import IMAGE, TOP, field, lines, pdf, text

MILL = "The mill was rebuilt by", "Oda Finch and turns on", "most days of the year."
WEIR = "The weir was raised by", "Pia Stone and holds the", "river back in winter."
BARN = "The barn was roofed by", "Ivo Marsh with slate", "from the north quarry."


def shown(*pages, **options):
    return read(pdf(*pages, **options), "a.pdf").text


def prose(*paragraphs):
    return "\n\n".join(" ".join(each) for each in paragraphs)


@pytest.mark.parametrize("order", ["by column", "by row", "backwards"])
@pytest.mark.parametrize("count", [2, 3])
def test_columns_are_read_one_after_the_other(order, count):
    texts = (MILL, WEIR, BARN)[:count]
    columns = [lines(60 + 170 * n, TOP - 40, *each) for n, each in enumerate(texts)]
    drawn = {"by column": columns, "by row": zip(*columns, strict=True), "backwards": columns[::-1]}
    above = "All of the works that the parish paid for this year are listed below."
    page = [text(60, TOP, above), *chain(*drawn[order]), text(60, 560, "Nothing else was done.")]
    assert shown(page) == prose([above], *texts, ["Nothing else was done."])


def test_a_sentence_goes_on_in_the_next_column():
    left = "The mill was rebuilt in the", "spring, after the flood had", "taken its wheel, by young"
    right = "Oda Finch, who had come", "from the coast that year."
    assert shown(lines(60, TOP, *left) + lines(320, TOP - 5, *right)) == prose(left + right)


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize("turn", ["1 0 0 1 0 0", "0 1 -1 0 612 0", "-1 0 0 -1 612 792"])
def test_a_page_may_be_rotated_and_its_text_turned(rotate, turn):
    page = [f"{turn} cm\n", *lines(60, 400, *MILL), *lines(300, 400, *WEIR)]
    assert shown(page, rotate=rotate) == prose(MILL, WEIR)


@pytest.mark.parametrize("footer", ["{}", "- {} -", "Page {} of 3", "Parish Council | {}"])
def test_a_sentence_crosses_headers_footers_notes_and_a_watermark(footer):
    halves = "The contract for the roof of the hall was given to", "Ivo Marsh, who began in May."
    bodies = [
        [text(60, 130, halves[0]), text(60, 100, "1 See the minutes.", size=8)],
        [text(60, TOP, halves[1])],
        lines(60, TOP, *MILL),
    ]
    bodies[0].append("q .7 .7 -.7 .7 200 300 cm " + text(0, 0, "DRAFT", size=60) + "Q\n")
    pages = [
        [text(60, 760, "Minutes of the parish"), *body, text(280, 40, footer.format(n))]
        for n, body in enumerate(bodies, 1)
    ]
    document = read(pdf(*pages), "a.pdf")
    assert document.text == prose(halves, ["1 See the minutes."], ["DRAFT"], MILL)
    words = "contract", "Ivo", "See", "mill"
    assert [document.page_at(document.text.index(word)) for word in words] == [1, 2, 1, 3]


def test_what_differs_from_page_to_page_is_no_header_or_footer():
    pages = [
        [text(60, 750, f"Invoice {n}"), *lines(60, TOP, *MILL), text(60, 60, f"Total: {n * 35}")]
        for n in (1, 2, 3)
    ]
    assert all(f"Invoice {n}\n" in shown(*pages) for n in (1, 2, 3))
    assert all(f"Total: {n}" in shown(*pages) for n in (35, 70, 105))
    assert shown(*[[text(60, 750, "Keep out.")]] * 2) == "Keep out.\n\nKeep out."


def test_a_forms_values_stand_beside_their_labels():
    page = [
        text(60, TOP, "Tenant: ______________________"),
        text(60, 660, "Town"),
        text(60, 590, "Country:"),
        text(80, 550, "Has a dog"),
        text(60, 510, "Code:"),
    ]
    fields = [
        field(110, TOP, "/FT/Tx/T(a)/V(Zo\xeb Adler)"),
        field(60, 640, "/FT/Tx/T(b)/V(Ely)"),
        field(120, 590, "/FT/Ch/Ff 131072/T(c)/Opt[[(1)(Peru)][(2)(Chad)]]/V(2)"),
        field(60, 550, "/FT/Btn/T(d)/V/Yes/AS/Yes/AP<</N<</Yes 5 0 R>>>>", width=14),
        field(120, 510, "/FT/Tx/Ff 8192/T(e)/V(a password)"),
        field(300, 510, "/FT/Tx/F 2/T(f)/V(a hidden value)"),
    ]
    expected = ["Tenant: Zoë Adler", "Town: Ely", "Country: Chad", "[x] Has a dog", "Code:"]
    assert shown(page, fields=fields).split("\n\n") == expected


@pytest.mark.parametrize("by_column", [False, True])
def test_a_table_is_read_by_rows_with_its_cells_apart(by_column):
    table = [
        ("Work to be done", "Given to", "Cost"),
        ("Rebuilding of the mill", "Oda Finch and her two sons", "12 400"),
        ("Raising of the old weir", "Pia Stone of the water board", "900"),
    ]
    cells = [
        [text(x, TOP - 14 * n, cell) for x, cell in zip((60, 182, 400), row, strict=True)]
        for n, row in enumerate(table)
    ]
    page = chain(*(zip(*cells, strict=True) if by_column else cells))
    assert shown(page).split("\n\n") == [" | ".join(row) + ";" for row in table]


def test_a_cell_of_several_lines_is_read_whole():
    page = [text(60, TOP, "Mill"), *lines(130, TOP, *MILL), *lines(300, TOP, *WEIR[:2])]
    page += [text(60, 640, "Barn"), *lines(130, 640, *BARN), text(300, 640, "None")]
    assert shown(page).split("\n\n") == [
        f"Mill | {' '.join(MILL)} | {' '.join(WEIR[:2])};",
        f"Barn | {' '.join(BARN)} | None;",
    ]


@pytest.mark.parametrize(
    "first, rest, expected",
    [
        ("Smith-", "Jones", "Smith-Jones"),
        ("AB-", "1200", "AB-1200"),
        ("20-", "year", "20-year"),
        ("up-to-", "date", "up-to-date"),
        ("self-", "made", "self-made"),
        ("co-", "op", "co-op"),  # as the document spells it elsewhere
        ("pre-", "and post-war", "pre- and post-war"),
        ("govern-", "ment", "govern\xadment"),
    ],
)
def test_a_hyphen_at_a_lines_end_stays_if_it_belongs_to_the_word(first, rest, expected):
    page = lines(60, TOP, f"The co-op wrote of the {first}", f"{rest} plan.")
    assert shown(page) == f"The co-op wrote of the {expected} plan."


def test_large_and_bold_lines_are_headings():
    page = [text(60, TOP, "Works", size=18), text(60, 670, "The mill", bold=True)]
    document = read(pdf(page + lines(60, 656, *MILL)), "a.pdf")
    found = [(document.text[start:end], level) for start, end, level in document.headings]
    assert found == [("Works", 1), ("The mill", 2)]


def test_pages_that_are_images_are_known_even_with_a_printed_number():
    pages = [[IMAGE, *lines(60, TOP, *MILL)], [IMAGE], [], [IMAGE, text(280, 40, "Page 4")]]
    assert read(pdf(*pages), "a.pdf").image_pages == (2, 4)


def test_the_wide_spaces_of_a_justified_line_do_not_make_it_a_table():
    page = [text(60, TOP, "The mill was rebuilt"), text(158, TOP, "by")]
    page += [text(60, 686, "Oda"), text(108, 686, "and"), text(158, 686, "by")]
    assert shown([*page, text(60, 672, "Pia.")]) == "The mill was rebuilt by Oda and by Pia."
