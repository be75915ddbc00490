"""A PDF is read as a person would read its pages."""

import io
import random
import re
import zlib
from itertools import chain, count, product

import pypdf
import pytest

from qa_lightning.documents.formats.pdf import read
from qa_lightning.documents.notation import table_rows
from qa_lightning.errors import QAError
from tests.documents_made_here import IMAGE, TOP, box, field, lines, pdf, scan, text

MILL = "The mill was rebuilt by", "Oda Finch and turns on", "most days of the year."
WEIR = "The weir was raised by", "Pia Stone and holds the", "river back in winter."
BARN = "The barn was roofed by", "Ivo Marsh with slate", "from the north quarry."


def shown(*pages, **options):
    return read(pdf(*pages, **options), "a.pdf").text


def prose(*paragraphs):
    return "\n\n".join(" ".join(each) for each in paragraphs)


@pytest.mark.parametrize("order", ["by column", "by row", "backwards"])
@pytest.mark.parametrize("many", [2, 3])
def test_columns_are_read_one_after_the_other(order, many):
    texts = (MILL, WEIR, BARN)[:many]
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
    once = [["Parish Council"]] if "Parish" in footer else []
    after = ["1 See the minutes."], *once, ["DRAFT"], MILL
    assert document.text == prose(["Minutes of the parish"], halves, *after)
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
    assert shown(page).split("\n\n") == table_rows(table, 1)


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


@pytest.mark.parametrize(
    "last, first, is_joined",
    [
        ("After a long debate the judges chose", "Ivo Marsh, who began in May.", True),
        ("It was roofed by Ivo", "Marsh in May.", True),
        ("Amount still owed: 35 pounds", "Ivo Marsh began in May.", False),
        ("With our best wishes", "Statement for Ivo Marsh", False),
    ],
)
def test_a_sentence_crosses_a_page_break_after_a_short_line(last, first, is_joined):
    long = "All of the works that the parish paid for in the course of this year are listed below."
    found = shown(lines(60, 400, long, last), [text(60, TOP, first)])
    assert (f"{last} {first}" in found) == is_joined


@pytest.mark.parametrize("y, totals", [(120, (35, 35, 35)), (50, (35, 35, 70)), (50, (70, 35, 35))])
def test_equal_last_lines_are_no_footer(y, totals):
    pages = [[*lines(60, 600, *MILL), text(60, y, f"Total {n}")] for n in totals]
    assert re.findall(r"Total (\d+)", shown(*pages)) == [str(n) for n in totals]


@pytest.mark.parametrize(
    "headers, kept",
    [("AABBAA", "ABA"), ("ABA", "ABA"), ("ABABAB", "AB")],  # the last are left and right pages
)
def test_a_header_is_read_wherever_it_changes(headers, kept):
    pages = [
        [text(60, 750, f"Tenant {name}"), text(500, 750, str(n)), *lines(60, 600, *MILL)]
        for n, name in enumerate(headers, 1)
    ]
    assert re.findall(r"Tenant (\w)|\d", shown(*pages)) == list(kept)


def test_numbers_that_rise_with_the_pages_may_be_facts():
    pages = [
        [text(60, 750, "Invoice"), text(200, 750, str(n)), text(480, 750, "Page 1 of 1"), *body]
        for n, body in ((4711, lines(60, 600, *MILL)), (4712, lines(60, 600, *WEIR)))
    ]
    assert shown(*pages) == prose(["Invoice | 4711;"], MILL, ["Invoice | 4712;"], WEIR)


@pytest.mark.parametrize("header", [[], [text(60, TOP + 14, "No"), text(100, TOP + 14, "Work")]])
def test_the_numbers_of_a_list_or_a_table_are_no_line_numbers(header):
    works = ["The mill was rebuilt by Oda Finch", "The weir was raised.", "The barn was roofed."]
    works = [work.lower() for work in works] if header else works
    found = shown([*header, *lines(60, TOP, "1", "2", "3"), *lines(100, TOP, *works)])
    assert re.findall(r"\d", found) == ["1", "2", "3"]


@pytest.mark.parametrize(
    "before, raised, note, expected",
    [
        ("10", "6", False, "10^6"),
        ("10", "2", True, "10^2"),
        ("5 m", "2", True, "5 m^2"),
        ("$80", "2", False, "$80[^2]"),
        ("1984", "2", True, "1984[^2]"),
        ("Ely", "2", True, "Ely[^2]"),
        ("21", "st", False, "21st"),
    ],
)
def test_a_superscript_is_an_exponent_or_a_footnotes_mark(before, raised, note, expected):
    page = [f"BT /F 11 Tf 60 400 Td (It is {before})Tj /F 7 Tf 4 Ts ({raised})Tj "]
    page += ["/F 11 Tf 0 Ts (, as the clerk has said.)Tj ET\n"]
    page += [text(60, 200, "2 Or so.", size=8)] if note else []
    found = shown(page).split("\n\n")
    assert found[0] == f"It is {expected}, as the clerk has said."
    assert found[1:] == ["[^2] Or so." if "[" in expected else "2 Or so."][:note]


def test_struck_out_words_go_but_not_those_that_are_underlined_or_on_a_grid_line():
    page = [text(60, TOP, "It costs"), text(100, TOP, "80 or"), text(130, TOP, "60 pounds.")]
    assert shown([*page, box(100, TOP + 3, 25, 0.6)]) == "It costs 60 pounds."
    for line in (box(100, TOP - 1.5, 25, 0.6), box(20, TOP + 3, 400, 0.6)):
        assert shown([*page, line]) == "It costs 80 or 60 pounds."


def test_a_value_that_was_painted_over_gives_way_to_the_new_one():
    page = [text(60, TOP, "The price is 999 pounds today."), text(60, 600, "Sign here.")]
    page += [box(119, TOP - 3, 21, 13, shade=1), text(120, TOP, "450")]
    assert shown(page) == "The price is 450 pounds today.\n\nSign here."


@pytest.mark.parametrize(
    "before",
    [box(50, 690, 300, 30) + "1 g ", "0.85 g ", "1 Tr ", IMAGE.replace("150", "250") + "1 g "],
)
def test_pale_outlined_and_white_on_dark_words_are_read(before):
    assert shown([before, text(100, TOP, "It is 3.5 - or so.", size=6)]) == "It is 3.5 - or so."


def test_words_are_read_under_a_notes_icon_and_in_a_font_that_is_missing():
    note = "<</Type/Annot/Subtype/Text/Rect[58 695 78 715]/Contents(Why?)>>"
    assert shown([text(60, TOP, "It is so.")], fields=[note]) == "It is so."
    assert shown(["BT /J 11 Tf 60 700 Td <65E5672C> Tj ET"]) == "日本"


@pytest.mark.parametrize("layer", ["over", "under", "out of line"])
def test_the_text_that_ocr_added_to_a_scan_is_read(layer):
    image, words = scan(pdf(lines(60, TOP, *MILL))), lines(60, TOP, *MILL)
    page = {
        "over": [image, "3 Tr ", *words, text(60, 300, "unseen")],
        "under": [*words, image],
        "out of line": [image, "3 Tr ", *lines(60, 500, *MILL)],
    }
    assert shown(page[layer]) == prose(MILL)


def test_merged_cells_keep_their_rows_and_columns():
    def cell(column, row, words, across=1, down=1):
        x, y = 60 + 70 * column, TOP - 18 * (row + down)
        frame = f"{x} {y} {70 * across} {18 * down} re S\n"
        return frame + (text(x + 3, y + 9 * down - 4, words) if words else "")

    page = [cell(0, 0, "Farm", down=2), cell(1, 0, "Sheep", across=2), cell(3, 0, "Keeper", down=2)]
    page += [cell(1, 1, "Ewes"), cell(2, 1, "Rams"), cell(0, 2, "Highfield Top", down=2)]
    page += [cell(1, 2, "40"), cell(2, 2, ""), cell(3, 2, "Oda")]
    page += [cell(1, 3, "sold", across=2), cell(3, 3, "Pia")]
    page += [cell(0, 4, ""), cell(1, 4, "7"), cell(2, 4, "2"), cell(3, 4, "Ivo")]
    assert shown(page).split("\n\n")[2:] == [
        "Farm: Highfield Top | Sheep Ewes: 40 | Keeper: Oda;",
        "Farm: Highfield Top | Sheep Ewes, Sheep Rams: sold | Keeper: Pia;",
        "Sheep Ewes: 7 | Sheep Rams: 2 | Keeper: Ivo;",
    ]


def rows(y, *table, left=60, **font):
    return [
        text(left + 120 * column, y - 16 * n, cell, **font)
        for n, row in enumerate(table)
        for column, cell in enumerate(row.split(","))
        if cell
    ]


@pytest.mark.parametrize("left", [60, 90])  # a book's margins differ from page to page
def test_a_table_goes_on_on_the_next_page_but_lends_its_names_to_no_other(left):
    first = [*rows(200, "Work,By,Cost", "Mill,Oda,40"), text(60, 120, "1 Or so.", size=8)]
    second = [*rows(TOP, "Weir,,9", "Barn,Ivo,12", left=left), text(left, 660, "Sold since.")]
    second += rows(640, "Cart,Pia,3", "Plough,Oda,5", left=left)
    document = read(pdf(first, second), "a.pdf")
    assert document.text.split("\n\n")[3:] == [
        *("Work: Weir | Cost: 9;", "Work: Barn | By: Ivo | Cost: 12;", "Sold since."),
        *("Cart | Pia | 3;", "Plough | Oda | 5;"),
    ]
    assert document.page_at(document.text.index("Work: Weir")) == 2


@pytest.mark.parametrize("gap", [5.5, 7.5, 12])
def test_columns_may_be_close_and_nearly_empty(gap):
    table = [["Pigs", "Cats", "Figs", "Dogs"], *([f"{n}00{n}"] * 3 + [""] for n in range(1, 7))]
    table[-1][-1] = "7007"
    page = [
        text(60 + (24.5 + gap) * column, TOP - 16 * n, cell)
        for n, row in enumerate(table)
        for column, cell in enumerate(row)
    ]
    assert shown(page).split("\n\n") == table_rows(table, 1)


@pytest.mark.parametrize("work", [["Old", "Mill"], ["Old", "Corn", "Mill"]])
def test_a_cell_of_several_lines_may_be_centred_on_its_row(work):
    page = [*rows(TOP, "Work,By,Cost"), *lines(60, 670 + 7 * (len(work) - 1), *work)]
    page += [*rows(670, ",Oda,40"), *rows(636, "Weir,Pia,9")]
    assert shown(page).split("\n\n")[1:] == [
        f"Work: {' '.join(work)} | By: Oda | Cost: 40;",
        "Work: Weir | By: Pia | Cost: 9;",
    ]


def test_the_titles_of_groups_of_rows_are_no_names_of_columns():
    page = rows(TOP, ",2023,2022", "Assets", bold=True) + rows(TOP - 32, "Cash,12,9", "Stock,3,4")
    assert shown(page).split("\n\n")[1:3] == ["Assets", "Cash | 2023: 12 | 2022: 9;"]


def test_a_title_under_a_tables_top_rule_does_not_cost_it_a_header_of_numbers():
    page = [
        box(55, TOP + 12, 330, 0.6),
        text(220, TOP, "Cost by size"),
        box(55, TOP - 21, 330, 0.6),
    ]
    page += rows(TOP - 16, "Work,64,256", "Mill,3,4", "Weir,5,6", "Barn,7,8")
    assert "Work: Weir | 64: 5 | 256: 6;" in shown(page)


def test_a_wide_space_after_a_sentence_does_not_make_a_row():
    page = [text(60, TOP, "The mill was rebuilt."), text(185, TOP, "It turns on most")]
    found = shown([*page, text(60, 686, "days of the year.")])
    assert found == "The mill was rebuilt. It turns on most days of the year."


def test_a_number_may_have_the_marks_of_two_notes():
    page = ["BT /F 11 Tf 60 400 Td (The ratio of the two is 1.16)Tj /F 7 Tf 4 Ts (1,2)Tj 0 Ts ET\n"]
    page += lines(60, 200, "1 Roughly.", "2 Today.", size=8)
    assert re.findall(r"\[\^(\S+)\]", shown(page)) == ["1,2", "1", "2"]


def test_what_the_pages_unpack_to_is_limited_but_not_their_images(monkeypatch):
    monkeypatch.setenv("QA_MAX_DOCUMENT_MB", "1")
    packed = zlib.compress(b" " * 600_000)

    def with_streams(entries):
        stream = b"\n99 0 obj<<%b/Filter/FlateDecode>>stream\n%b\nendstream endobj" % (
            entries,
            packed,
        )
        return read(pdf(lines(60, TOP, *MILL)) + stream * 2, "a.pdf").text

    assert with_streams(b"/Subtype /Image") == prose(MILL)
    with pytest.raises(QAError, match=r"a\.pdf.*QA_MAX_DOCUMENT_MB"):
        with_streams(b"")


def test_a_damaged_page_costs_only_itself():
    document = read(pdf(lines(60, TOP, *MILL), None, lines(60, TOP, *WEIR)), "a.pdf")
    assert (document.text, document.unread) == (prose(MILL, WEIR), ("page 2 is damaged",))
    assert document.page_at(document.text.index("weir")) == 3


def test_an_xfa_form_and_the_files_of_a_portfolio_are_named_as_unread():
    cover = [text(60, TOP, "Please open this in another viewer.")]
    with pytest.raises(QAError, match=r"a\.pdf.*XFA"):
        shown(cover, catalog="/NeedsRendering true/AcroForm<</Fields[]/XFA[]>>")
    portfolio = pypdf.PdfWriter(clone_from=io.BytesIO(pdf(cover, catalog="/Collection<<>>")))
    portfolio.add_attachment("lease.pdf", pdf(lines(60, TOP, *MILL)))
    portfolio.write(data := io.BytesIO())
    (remark,) = read(data.getvalue(), "a.pdf").unread
    assert "portfolio" in remark and "lease.pdf" in remark


WAYS_TO_HIDE = [
    lambda x, y, word: f"q 3 Tr {text(x, y, word)} Q\n",
    lambda x, y, word: f"q 1 g {text(x, y, word)} Q\n",
    lambda x, y, word: f"q 0.99 g {text(x, y, word)} Q\n",
    lambda x, y, word: f"q /Clear gs {text(x, y, word)} Q\n",
    lambda x, y, word: f"/OC /Off BDC {text(x, y, word)} EMC\n",
    lambda x, y, word: f"q 0 0 9 9 re W n {text(x, y, word)} Q\n",
    lambda x, y, word: text(x + 700, y, word),
    lambda x, y, word: text(x, -y, word),
    lambda x, y, word: text(x, y, word, size=1),
    # These cover what lies under them, so they stand in the right margin.
    lambda x, y, word: text(540, y, word) + box(538, y - 3, 60, 13, shade=1),
    lambda x, y, word: text(540, y, word) + box(538, y - 3, 60, 13),
    lambda x, y, word: box(538, y - 3, 60, 13, shade=0.4) + f"q 0.4 g {text(540, y, word)} Q\n",
]


@pytest.mark.parametrize("hide", WAYS_TO_HIDE)
def test_one_hidden_word_is_found_on_a_page_that_is_otherwise_plain(hide):
    assert shown([*lines(60, TOP, *MILL), hide(60, 300, "SECRET")]) == prose(MILL)


def test_an_annotation_may_cover_a_word():
    cover = "<</Type/Annot/Subtype/Square/Rect[200 320 50 290]/IC[0 0 0]/C[0 0 0]>>"
    assert shown([*lines(60, TOP, *MILL), text(60, 300, "SECRET")], fields=[cover]) == prose(MILL)


def random_document(seed):
    """Its pages, the sentences and rows that they show, and a header that is to be read once."""
    rng = random.Random(seed)
    words = ("".join(each) for each in product("bdhnp", "aeou", "bdnp", "aeou", "dnp", "aeu"))
    words = iter(rng.sample(list(words), 900))
    blocks, expected = [], []  # a block's lines are a text, or cells and whether they are bold
    for kind in rng.sample(["prose", "table"] * 2, 3):
        if kind == "prose":
            sentences = [[next(words) for _ in range(rng.randint(9, 20))] for _ in range(5)]
            expected += [" ".join(each).capitalize() + "." for each in sentences]
            blocks.append(re.findall(r"(\S.{0,55})(?: |$)", " ".join(expected[-5:])))
        else:
            names = [next(words).title() for _ in range(rng.randint(3, 4))]
            table = [[next(words).title()] for _ in range(14)]
            for row in table:
                row += [str(rng.randrange(10, 999)) for _ in names[1:]]
            for row in rng.sample(table, 4):
                row[rng.randrange(len(row))] = ""
            expected += table_rows([names, *table], 1)
            blocks.append([(names, True), *((row, False) for row in table)])
    header, footer = f"Report {next(words)}", rng.choice(["{}", "Page {} of 9", "- {} -"])
    leading, height = rng.choice([14, 16, 20]), rng.randint(12, 20)
    pages, places = [], count()
    for block in blocks:
        for line in block:
            number, row = divmod(next(places), height)
            if number == len(pages):
                pages.append([text(60, 750, header), text(280, 40, footer.format(number + 1))])
            page, y = pages[-1], TOP - leading * row
            if isinstance(line, str):
                shifts = rng.choice([[0], [0], [0, 0.3, 0.5]])  # bold by overprinting
                page += [text(60 + shift, y, line + " " * n) for n, shift in enumerate(shifts)]
            else:
                page += rows(y, ",".join(line[0]), bold=line[1])
            if rng.random() < 0.4:  # also where it meets the visible words
                hidden = rng.choice(WAYS_TO_HIDE)(rng.uniform(60, 480), y, "SECRET")
                page.insert(rng.choice([0, len(page)]), hidden)
        next(places)
    return pages, expected, header


@pytest.mark.parametrize("seed", range(20))
def test_each_visible_word_is_read_in_its_sentence_or_row_and_no_other_word_is(seed):
    pages, expected, header = random_document(seed)
    found = " ".join(shown(*pages, rotate=seed % 4 * 90).split())
    assert found == " ".join([header, *expected])


@pytest.mark.parametrize("x, step", [(20, 1), (20, 5), (560, 1)])
def test_line_numbers_go(x, step):
    story = [f"{MILL[0]} Oda Finch and", "her sons. It is turned by the river on most days, and"]
    pages = [lines(60, TOP, *story * 8, "Then it stops."), lines(60, TOP, *["It is old."] * 15)]
    numbered = [
        [*page, *(text(x, TOP - 14 * (n - 1), str(n), size=8) for n in range(step, 16, step))]
        for page in pages
    ]
    assert shown(*numbered) == shown(*pages)


@pytest.mark.parametrize("x", [300, 570])
def test_each_of_two_columns_may_have_line_numbers(x):
    story = [f"{MILL[0]} Oda Finch and", "her sons. It is turned by the river and"] * 4
    page = [*lines(60, TOP, *story), *lines(330, TOP, *story), text(x + 4, 760, "Page 1", size=6)]
    numbers = lines(20, TOP, *"12345678", size=6) + lines(x, TOP, *map(str, range(11, 19)), size=6)
    assert shown(page + numbers) == " ".join(story * 2)


def test_a_pages_number_may_stand_close_to_the_line_numbers():
    story = [f"{MILL[0]} Oda Finch and", "her sons. It is turned by the river and"] * 2
    page = [text(548, 760, "1"), *lines(60, TOP, *story), *lines(560, TOP, *"1234", size=6)]
    assert shown(page) == " ".join(story)
