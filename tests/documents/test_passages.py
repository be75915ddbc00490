"""Passages, their headings, and the terms by which they are found."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning.data.text.plain import plain
from qa_lightning.documents.document import Document
from qa_lightning.documents.formats.pdf import read
from qa_lightning.documents.headings import headings_above
from qa_lightning.documents.passages import LONGEST, Passage, passages
from qa_lightning.documents.pauses import on_pause
from qa_lightning.documents.ranking import Ranking, Terms, ranking_of
from tests.documents_made_here import TOP, lines, pdf

FILLER = "Rain fell on the quiet valley through the night, and the river rose slowly. " * 2


def texts(text):
    return [plain(passage.text).text for passage in passages(Document("", text))]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "form", ["## {}\n", "## {}: ##\n\n", "{}\n--------\n\n", "{}\n\n", "{}:\n  ", "**{}**\n\n"]
)
def test_like_passages_are_told_apart_by_their_headings(form, line_end):
    body = f"Take it daily.\n\n{FILLER}\n\nTake {{}} mg.\n\n"
    text = form.format("Children") + body.format(250) + form.format("Adults") + body.format(500)
    ranking = ranking_of(text.replace("\n", line_end))
    for who, dose in (("Children", 250), ("Adults", 500)):
        best = ranking.best(f"How many mg do {who} take?", 1)[0]
        assert plain(best.text).text == f"{who}: Take {dose} mg."


@pytest.mark.parametrize(
    "question, found",
    [
        ("What did the bridge cost?", "The bridge cost a million."),
        ("The bridge did cost what?", "The bridge cost a million."),
        ("When was WHO founded?", "WHO began in 1948."),
        ("WHO dates from when?", "WHO began in 1948."),
        ("Who is Doe?", "Jane Doe sings."),
    ],
)
def test_the_search_leaves_out_question_words_but_not_names(question, found):
    facts = "The bridge cost a million.", "WHO began in 1948.", "Jane Doe sings."
    idle = "What he did, and what it did, is what they did when and where they did."
    paragraphs = idle, *facts, "A bridge fell.", "The cost rose."
    ranking = ranking_of("\n\n".join(f"{each} {FILLER}" for each in paragraphs))
    assert ranking.best(question, 1)[0].text.startswith(found)


def test_a_passage_stands_under_all_of_its_headings():
    text = "Intro.\n# Dose\n## Children\nOne.\n### Infants\nNone.\n## Adults\nTwo.\n# Index\n"
    assert texts(text) == [
        *("Intro.", "Dose: Children: One.", "Dose: Children: Infants: None."),
        *("Dose: Adults: Two.", "Index"),
    ]
    words = "Intro", "None", "Adults", "Two"
    above = [headings_above(Document("", text), text.index(word)) for word in words]
    assert above == [[], ["Dose", "Children", "Infants"], ["Dose"], ["Dose", "Adults"]]


@pytest.mark.parametrize(
    "text",
    [
        "```\n# a comment\nls\n```",
        "---\ntitle: Notes\n---\nIt rained.",
        f"Uptake of O\n2 from the air. {FILLER}",
        "The mill of Oda\nFinch stands by\nthe river.",
        "Flour\n\nBran\n\nOats",
    ],
)
def test_what_only_looks_like_a_heading_is_none(text):
    assert [passage.headings for passage in passages(Document("", text))] == [()]


@pytest.mark.parametrize(
    "read, found",
    [
        ("500", "500"),
        ("Adults", "Adults"),
        (": Take", "Take"),
        ("Adults: T", "Adults"),
        (":", "Adults"),
    ],
)
def test_a_span_of_a_passage_is_a_slice_of_the_document(read, found):
    text = "# Adults\n\nNot this.\n\nTake 500 mg."
    passage = Passage(Document("", text), text.index("Take"), len(text), ((2, 8),))
    start = passage.text.index(read)
    assert text[slice(*(place := passage.in_document(start, start + len(read))))] == found
    assert passage.text[slice(*passage.in_text(*place))] == found
    assert passage.in_text(10, 13) is None


PARTS = [
    "a" * 900,
    "word ",
    "End. " * 90,
    "\n",
    "\r\n\r\n",
    "\f",
    "京" * 700,
    "\n# Top\n",
    "\n\nSub\n\n",
]


@given(st.lists(st.sampled_from(PARTS)))
def test_passages_are_bounded_and_leave_no_word_out(parts):
    text, covered = "".join(parts), set()
    for passage in passages(Document("", text)):
        own = text[passage.start : passage.end]
        assert len(plain(own).text) <= LONGEST and "\f" not in own.strip()
        for start, end in (*passage.headings, (passage.start, passage.end)):
            covered.update(range(start, end))
    assert all(n in covered for n, letter in enumerate(text) if letter.isalpha())


@given(st.lists(st.integers(1, 200), min_size=1, max_size=5), st.integers(25, 90))
def test_wrapping_does_not_move_the_cuts(lengths, width):
    clean = [" ".join(f"The mill turned {n} times." for n in range(each)) for each in lengths]
    wrapped = ["\r\n    ".join(textwrap.wrap(each, width)) for each in clean]
    assert texts("\r\n\r\n".join(wrapped)) == texts("\n\n".join(clean))


@pytest.mark.parametrize("as_pdf", [False, True])
@pytest.mark.parametrize(
    "first, rest, asked",
    [
        *(("govern", "ment", "government"), ("water", "cooled", "water-cooled")),
        *(("Mc", "Adam", "McAdam"), ("QZ", "1200", "QZ-1200"), ("QZ", "1200", "QZ1200")),
    ],
)
def test_a_word_that_is_broken_at_a_lines_end_is_found_either_way(first, rest, asked, as_pdf):
    broken = f"They wrote of the {first}-", f"{rest} plan."
    document = Document("", "\r\n  ".join(broken))
    if as_pdf:
        document = read(pdf(lines(60, TOP, *broken)), "a.pdf")
    both = [Document("", FILLER), document]
    assert Ranking.of(both, map(Terms.of, both)).best(asked, 1)[0].document is document


def test_ranking_a_long_text_pauses_for_each_passage():
    pauses = []
    token = on_pause.set(lambda: pauses.append(1))
    count = len(ranking_of("It may pause here. " * 2000).places)
    on_pause.reset(token)
    assert len(pauses) > 3 * count > 60
