"""A Word file reads as Word shows it."""

from qa_lightning.documents.formats import word
from tests.word_files import docx, paragraph, run, style


def read(*body, **parts):
    return word.read(docx(*body, **parts), "a.docx").text.split("\n\n")


def mark(kind, content=""):
    return f'<w:r><w:fldChar w:fldCharType="{kind}">{content}</w:fldChar></w:r>'


def test_headings_and_tracked_changes():
    edited = f"<w:del>{run('9')}</w:del><w:ins>{run('12 &lt;b&gt;')}</w:ins>"
    body = (
        *(paragraph("Mill", "Title"), paragraph("Prices", "Mine")),
        paragraph(run("It costs ") + edited, properties="<w:rPr><w:del/></w:rPr>"),
        paragraph(f"<w:moveFrom>{run('no')}</w:moveFrom>{run(' a sack.')}"),
    )
    document = word.read(docx(*body, styles=style("Mine", '<w:basedOn w:val="heading 1"/>')), "a")
    assert document.text == "Mill\n\nPrices\n\nIt costs 12 <b> a sack."
    assert document.headings == ((0, 4, 1), (6, 12, 2))


def test_a_style_hides_text_unless_the_run_says_otherwise():
    styles = style("Secret", "<w:rPr><w:vanish/></w:rPr>") + style(
        "Loop", '<w:basedOn w:val="Loop"/>'
    )
    shown = run("no") + run("Rye", '<w:vanish w:val="0"/>')
    assert read(paragraph(shown, "Secret"), paragraph("Oats", "Loop"), styles=styles) == [
        "Rye",
        "Oats",
    ]


def test_a_field_gives_its_result_and_a_form_its_choices():
    inner = mark("begin") + mark("separate") + run("no") + mark("end")
    nested = mark("begin") + "<w:r><w:instrText>IF no</w:instrText></w:r>" + inner
    nested += mark("separate") + run("Ida") + mark("end")
    forms = (
        "<w:checkBox><w:default w:val='0'/><w:checked/></w:checkBox>",
        "<w:checkBox><w:default w:val='1'/><w:checked w:val='0'/></w:checkBox>",
        "<w:ddList><w:result w:val='1'/><w:listEntry/><w:listEntry w:val='Ely'/></w:ddList>",
    )
    filled = "".join(mark("begin", f"<w:ffData>{x}</w:ffData>") + mark("end") for x in forms)
    symbols = (
        '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/><w:sym w:font="Symbol" w:char="F06D"/></w:r>'
    )
    simple = f"<w:fldSimple w:instr='no'>{run('3 May')}</w:fldSimple>"
    assert read(*map(paragraph, (nested, filled, symbols, simple))) == [
        *("Ida", "[x] [ ] Ely", "[x]μ", "3 May")
    ]


def test_an_equation_keeps_its_numbers_apart():
    def parts(**each):
        return "".join(f"<m:{k}><m:r><m:t>{v}</m:t></m:r></m:{k}>" for k, v in each.items())

    equations = (
        f"<m:f>{parts(num='1', den='n+2')}</m:f>",
        f"<m:sSup>{parts(e='10', sup='6')}</m:sSup>",
        f"<m:rad>{parts(e='2')}</m:rad><m:d>{parts(e='a')}</m:d>",
    )
    found = read(*(paragraph(f"<m:oMath>{each}</m:oMath>") for each in equations))
    assert found == ["1/(n+2)", "10^6", "√2(a)"]


def test_automatic_numbers_count_as_words_do():
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="{start}"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for n, (start, kind, text) in enumerate(
            [(4, "upperRoman", "Part %1"), (1, "lowerLetter", "%1.%2)"), (1, "bullet", "o")]
        )
    )
    again = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{n}"><w:abstractNumId w:val="0"/>{extra}</w:num>'
        for n, extra in ((1, ""), (2, again))
    )
    listed = '<w:numPr><w:ilvl w:val="{}"/><w:numId w:val="{}"/></w:numPr>'.format
    places = (1, 1), (1, 1), (2, 1), (0, 1), (1, 1), (0, 2), (0, 2), (0, 0)
    body = paragraph("x", "Part"), *(paragraph("x", properties=listed(*at)) for at in places)
    found = read(*body, numbering=numbering, styles=style("Part", f"<w:pPr>{listed(0, 1)}</w:pPr>"))
    assert [line.removesuffix("x").strip() for line in found] == [
        *("Part IV", "IV.a)", "IV.b)", "•", "Part V", "V.a)", "Part I", "Part II", "")
    ]


def test_a_checklist_keeps_its_boxes():
    font = '<w:rPr><w:rFonts w:ascii="Wingdings"/></w:rPr>'
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:numFmt w:val="bullet"/><w:lvlText w:val="{sign}"/>{extra}</w:lvl>'
        for n, (sign, extra) in enumerate([("☒", ""), ("\uf0a8", font), ("\uf0a7", font)])
    )
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    listed = '<w:numPr><w:ilvl w:val="{}"/><w:numId w:val="1"/></w:numPr>'.format
    body = (paragraph("a", properties=listed(n)) for n in range(3))
    assert read(*body, numbering=numbering) == ["[x] a", "[ ] a", "• a"]


def test_notes_and_text_boxes_follow_their_paragraph_once():
    box = f"<w:txbxContent>{paragraph('Boxed.')}</w:txbxContent>"
    both = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    drawn = f"<mc:AlternateContent>{both}</mc:AlternateContent>"
    inside = f'<w:r><w:footnoteReference w:id="7"/>{drawn}</w:r>'
    notes = "".join(
        f'<w:footnote w:id="{n}">{paragraph(f"Note {n}.")}</w:footnote>' for n in (6, 7)
    )
    assert read(paragraph(run("It is 450") + inside + run(" a year.")), footnotes=notes) == [
        *("It is 450[^1] a year.", "[^1] Note 7.", "Boxed.")
    ]


def test_headers_and_footers_are_read_once_if_they_are_shown():
    references = "".join(
        f'<w:{name[:6]}Reference w:type="{pages}" r:id="{name}"/>'
        for name, pages in (("header1", "default"), ("header2", "first"), ("footer1", "default"))
    )
    parts = {"header1": paragraph("Top"), "header2": paragraph("no"), "footer1": paragraph("Foot")}
    section = f"<w:sectPr>{references}</w:sectPr>"
    assert read(paragraph("Body", properties=section), section, **parts) == ["Top", "Body", "Foot"]


def test_what_is_not_read_is_named():
    document = word.read(docx(paragraph("a"), chart="", comments="<w:comment/>"), "a")
    assert document.unread == ("its charts and comments are not read",)
    assert not word.read(docx(paragraph("a"), comments=""), "a").unread
