"""Each word that a reader sees is in the text, in its own sentence or row, and no other word is.

Random documents are written in each format, in the several ways that it has of saying a thing.
"""

import gzip
import itertools
import random
import re
from pathlib import Path

import pytest

from qa_lightning import Documents
from qa_lightning.documents.formats import html, markdown, rtf, word
from qa_lightning.documents.passages import passages
from tests.word_files import docx, paragraph, run, style


class Html:
    adapter = html
    seen = ("{}", "<b>{}</b>", "<a href=no title=no>{}</a>", "<i class='off on'>{}</i>")
    seen += ("<span class=paper>{}</span>", "<span class=off style='display:inline'>{}</span>")
    unseen = ("<s>{}</s>", "<del>{}</del>", "<i hidden>{}</i>", "<!-- {} -->", "<i id=it>{}</i>")
    unseen += ("<u class=off><b>{}</b></u>", "<u style='text-decoration: line-through'>{}</u>")
    seen += ("<i style='background:navy'><i style=color:white>{}</i></i>",)
    unseen += tuple(f"<i style={x}>{{}}</i>" for x in ("color:#fff", "opacity:0", "font-size:0"))
    raised, heading, sentence = "<sup>{}</sup>", "<h2>{}</h2>", "<p>{}"
    sheet = (
        ".off.on, u {display: inline} .off, #it {display:none} @media print {.paper {display:none}}"
    )

    def table(self, rows):
        return "<table>{}</table>".format(
            "".join(
                "<tr>"
                + "".join(
                    f"<t{'d' if n else 'h'} colspan={w} rowspan={h}>{x}" for x, w, h in row if h
                )
                for n, row in enumerate(rows)
            )
        )

    def file(self, blocks):
        return f"<style>{self.sheet}</style>{''.join(blocks)}".encode()


class Markdown:
    adapter = markdown
    seen = ("{}", "**{}**", "_{}_", "`{}`", "[{}](no.md 'no')", "[{}][link]", "<kbd>{}</kbd>")
    unseen = ("~~{}~~", "<!-- {} -->", "![{}](no.png)", "<span hidden>{}</span>")
    raised, heading, sentence = "<sup>{}</sup>", "## {}", "{}"

    def table(self, rows):
        lines = [f"| {' | '.join(text for text, *_ in row)} |" for row in rows]
        return "\n".join([lines[0], "|-" * len(rows[0]), *lines[1:]])

    def file(self, blocks):
        return "\n\n".join([*blocks, "[link]: no.md"]).encode()


class Rtf:
    adapter = rtf
    seen = ("{}", r"{{\i {}}}", r"{{\v\v0 {}}}", r"{{\strike\plain {}}}", r"{{\*\no no}}{}")
    seen += (r"{{\field{{\*\fldinst HYPERLINK no}}{{\fldrslt {}}}}}",)
    unseen = (r"\v {}\v0 ", r"{{\strike {{\b {}}}}}", r"{{\deleted {}}}", r"{{\striked1 {}}}")
    seen += (r"{{\cf1\chcbpat2 {}}}", r"{{\cf2 {}}}")
    unseen += (r"{{\cf1 {}}}", r"{{\fs0 {}}}", r"{{\cf2\highlight2 {}}}")
    raised, heading, sentence = r"{{\super {}}}", r"\pard\outlinelevel0 {}\par", r"\pard {}\par"

    def table(self, rows):
        markup = ""
        for n, row in enumerate(rows):
            markup += r"\trowd" if n else r"\trowd\trhdr"
            for (_, _, height), edge in zip(
                row, itertools.accumulate(x[1] for x in row), strict=True
            ):
                markup += {0: r"\clvmrg", 1: ""}.get(height, r"\clvmgf") + rf"\cellx{edge}00"
            markup += "".join(rf"\pard\intbl {text}\cell" for text, *_ in row) + r"\row"
        return markup + r"\pard\par"

    def file(self, blocks):
        colours = r"{\colortbl;\red255\green255\blue255;\red0\green0\blue99;}"
        return (r"{\rtf1{\info{\title no}}" + colours + "\n".join(blocks) + "}").encode()


class Word:
    adapter = word
    seen = (run("{}"), run("{}", "<w:i/><w:strike w:val='false'/>"), f"<w:ins>{run('{}')}</w:ins>")
    seen += (f"<w:fldSimple w:instr='no'>{run('{}')}</w:fldSimple>", "<m:r><m:t>{}</m:t></m:r>")
    seen += (
        f"<w:sdt><w:sdtPr><w:t>no</w:t></w:sdtPr><w:sdtContent>{run('{}')}</w:sdtContent></w:sdt>",
    )
    unseen = tuple(
        run("{}", x) for x in ("<w:vanish/>", "<w:dstrike/>", "<w:rStyle w:val='Gone'/>")
    )
    unseen += (f"<w:del>{run('{}')}</w:del>",)
    seen += (run("{}", "<w:color w:val='FFFFFF'/><w:highlight w:val='darkBlue'/>"),)
    unseen += (run("{}", "<w:color w:val='FFFFFF'/>"), run("{}", "<w:sz w:val='0'/>"))
    raised = run("{}", "<w:vertAlign w:val='superscript'/>")
    heading, sentence = paragraph("<x/>{}", "heading 1"), paragraph("<x/>{}")

    def table(self, rows):
        def cell(text, width, height):
            merged = {0: "<w:vMerge/>", 1: ""}.get(height, "<w:vMerge w:val='restart'/>")
            properties = f"<w:tcPr><w:gridSpan w:val='{width}'/>{merged}</w:tcPr>"
            return f"<w:tc>{properties}{paragraph(text)}</w:tc>"

        first, *others = ("".join(cell(*each) for each in row) for row in rows)
        marked = f"<w:trPr><w:tblHeader/></w:trPr>{first}", *others
        return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in marked)}</w:tbl>"

    def file(self, blocks):
        return docx(*blocks, styles=style("Gone", "<w:rPr><w:strike/></w:rPr>"))


class Author:
    """Writes markup, and keeps the paragraphs that a reader would see."""

    def __init__(self, kind, seed):
        self.kind, self.random, self.count, self.seen = (
            kind,
            random.Random(seed),
            itertools.count(),
            [],
        )

    def phrase(self):
        plain, words, marked = self.kind.seen[0].format, [], []
        for _ in range(self.random.randint(1, 3)):
            words.append(f"w{next(self.count)}")
            marked.append(self.random.choice(self.kind.seen).format(words[-1]))
            if self.random.random() < 0.4:
                marked.append(self.random.choice(self.kind.unseen).format("no"))
            if self.random.random() < 0.2:
                words.append("10^6")
                marked.append(plain("10") + self.kind.raised.format(6))
        return " ".join(words), plain(" ").join(marked)

    def block(self):
        if not (form := self.random.choice([self.kind.heading, self.kind.sentence, None])):
            return self.table()
        words, markup = self.phrase()
        self.seen.append(words)
        return form.format(markup)

    def table(self):
        """Each cell is its markup, its width and its height, which is 0 under a merged one."""
        names, header = zip(*(self.phrase() for _ in range(self.random.randint(4, 5))), strict=True)
        self.seen.append(" | ".join(names) + ";")
        rows = [[(each, 1, 1) for each in header]]
        for _ in range(self.random.randint(1, 3)):
            merges = self.kind.adapter is not markdown
            height = self.random.randint(1, 3) if merges else 1
            key, markup = self.phrase()
            for n in range(height):
                row, named, column = (
                    [("", 1, 0) if n else (markup, 1, height)],
                    [f"{names[0]}: {key}"],
                    1,
                )
                while column < len(names):
                    width = self.random.randint(1, min(2, len(names) - column)) if merges else 1
                    words, cell = ("", "") if self.random.random() < 0.3 else self.phrase()
                    if words:
                        named.append(f"{', '.join(names[column : column + width])}: {words}")
                    row.append((cell, width, 1))
                    column += width
                rows.append(row)
                self.seen.append(" | ".join(named) + ";")
        return self.kind.table(rows)


@pytest.mark.parametrize("kind", [Html, Markdown, Rtf, Word])
def test_the_text_is_what_a_reader_sees(kind):
    for seed in range(40):
        author = Author(kind(), seed)
        data = author.kind.file([author.block() for _ in range(4)])
        assert kind.adapter.read(data, "a").text.split("\n\n") == author.seen, seed


@pytest.mark.parametrize("kind", [Html, Markdown, Rtf, Word])
def test_each_word_can_be_an_answer_and_no_answer_crosses_a_cell(kind):
    for seed in range(15):
        author = Author(kind(), seed)
        data = author.kind.file([author.block() for _ in range(4)])
        document = kind.adapter.read(data, "a")._replace(source="no.md")
        cells = [x for line in author.seen for x in re.split(r" \| |: |;", line)]
        units = answerable(document)
        assert units <= set(cells), seed
        assert set(" ".join(units).split()) == set(re.findall(r"[\w^]+", document.text)), seed


@pytest.mark.parametrize("name", ["no.txt", "no.log", "no.log.1.gz"])
def test_plain_text_is_kept_and_each_record_is_whole_in_a_passage(name):
    for seed in range(10):
        chance, numbers = random.Random(seed), itertools.count()
        records = [
            " ".join(["12:00:00", *(f"w{next(numbers)}" for _ in range(chance.randint(1, 20)))])
            for _ in range(80)
        ]
        text = chance.choice(["\n", "\r\n"]).join(records)
        data = text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"]))
        Path(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        document = Documents(name).document(name)
        assert document.text == text and answerable(document) == set(records), seed


def answerable(document):
    units = (each.text[a:b] for each in passages(document) for a, b in each.units)
    return set(map(str.strip, units)) - {""}
