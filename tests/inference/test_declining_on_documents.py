"""The search for similar words, and the rule by which a model declines on documents."""

import math
from pathlib import Path

import pytest

from qa_lightning import Documents, Reader
from qa_lightning.data.files.examples import Example
from qa_lightning.documents.document import Document
from qa_lightning.documents.long_texts import EVIDENCE, Parts
from qa_lightning.documents.ranking import Ranking, Terms
from qa_lightning.inference.engine import Engine
from qa_lightning.scoring.abstaining import Rule
from qa_lightning.scoring.competition import Reading
from tests.support import configure, printed_json

FILES = {
    "licence": "You may copy the program if you keep this notice. After a violation, your rights "
    "return if the holder has not told you of it within 60 days of its end.",
    "kitchen": "The kitchen is cleaned on Fridays. Put your name on your food, as anything else "
    "is thrown away. The coffee machine takes coins.",
    "parking": "The garage has 48 spaces, and opens at six. Visitors park in the yard, where two "
    "chargers stand beside the gate.",
    "office": "The company physician is Ines Okafor. She sees patients on Tuesdays, in a room "
    "behind reception, and needs no appointment.",
}


@pytest.fixture
def folder():
    for n, text in enumerate(FILES.values()):
        Path(f"{n}.txt").write_text(text)
    return Documents(".")


@pytest.fixture(scope="module")
def table():
    return Engine(["builtin"]).table


def ranked(*texts, source="file"):
    documents = [Document(source, text) for text in texts]
    return Ranking.of(documents, map(Terms.of, documents))


def test_a_passage_is_found_by_a_similar_word(folder):
    assert folder.ranking.best("doctor", 1)[0].relevance == 0
    found = Reader.load(abstain_above=1).answer("Who is our doctor?", folder, passages=1)
    assert (found.text, found.source) == ("Ines Okafor", "3.txt")


def test_the_word_itself_counts_for_more_than_any_number_of_similar_ones(table):
    texts = "physician medical hospital", "doctor bridge garden", "river bridge garden"
    first, second = ranked(*texts).best("doctor", 2, table)
    assert (first.words, second.words) == (texts[1], texts[0])
    assert first.relevance > second.relevance > 0 and 0 < first.match < 1
    assert first.relevance == ranked(*texts).best("doctor", 1)[0].relevance


def test_a_number_has_no_similar_ones(table):
    found = ranked("It opened in 1985.", "It closed in 1983.", "None").best("1984", 1, table)
    assert found[0].relevance == 0


def test_it_declines_what_the_folder_does_not_say(folder, capsys):
    reader, asked = Reader.load(), "how many sick days are allowed"
    assert reader.answer("how many spaces does the garage have", folder).text == "48"
    none = reader.answer(asked, folder)
    assert not none.text and none.score > 0.5
    assert reader.predict([{"question": asked}], documents=folder) == [none]
    assert not printed_json(capsys, "ask", "--documents", ".", "--question", asked)["text"]
    for above in (1, (1 + none.score) / 2):
        assert Reader.load(abstain_above=above).answer(asked, folder).text


@pytest.mark.parametrize("asked", ["how many vacation days do i get", "who is our ceo"])
def test_a_licence_in_the_folder_does_not_tempt_it(folder, asked):
    if not (licence := Path("/usr/share/common-licenses/GPL-3")).exists():
        pytest.skip(f"{licence} is absent")
    Path("0.txt").write_bytes(licence.read_bytes())
    assert not Reader.load().answer(asked, folder.updated()).text


@pytest.mark.parametrize(
    "saved, above", [("abstain_above=0.99", 0.5), ("answer_bias=9", 0.5), ("abstain_above=1", 1)]
)
def test_documents_have_their_own_threshold_unless_abstaining_is_off(saved, above):
    assert Rule.of([configure("no_answer=true", saved)]).on_documents() == Rule(above=above)


def odds_by_the_search(ranking, question):
    best = ranking.best(question, 5)
    parts = Parts.of_passages([Example("", "", "", question, [], None)], [best], 1, None)
    ((_, priors),) = parts.by_question([Reading([], 0.0)] * len(best))
    return math.log(sum(map(math.exp, priors)))


def test_a_better_match_raises_the_odds_and_a_larger_folder_lowers_them():
    small, large = ranked(*FILES.values()), ranked(*[*FILES.values()] * 10)
    assert odds_by_the_search(small, "garage spaces") > odds_by_the_search(small, "garage doors")
    lower = odds_by_the_search(large, "zebra") - odds_by_the_search(small, "zebra")
    assert lower == pytest.approx(EVIDENCE[1] * math.log(10)) and lower < 0


def test_a_long_context_keeps_the_models_own_odds():
    assert odds_by_the_search(ranked(*FILES.values(), source=""), "garage") == pytest.approx(0)
