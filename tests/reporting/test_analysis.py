import pytest

from qa_lightning.data.files.examples import Example, read_examples
from qa_lightning.reporting.analysis import Analysis
from qa_lightning.reporting.errors import classify, locate
from qa_lightning.storage.predictions import read_predictions

TEXT = (
    "In the 5th century CE about 40% of towns, or 12 in all, chose between Zachary Taylor, "
    "Ulysses Grant and a tall grey horse. The river flooded the towns later."
)


def example(answer):
    return Example(
        "a", "", TEXT, "?", [answer], (TEXT.index(answer), TEXT.index(answer) + len(answer))
    )


@pytest.mark.parametrize(
    "gold, prediction, expected",
    [
        ("5th century", "the 5th Century", "correct"),
        ("5th century", "", "no answer"),
        ("5th century", None, "no answer"),
        ("5th century", "5th century CE", "too long"),
        ("tall grey horse", "horse", "too short"),
        ("tall grey", "grey horse", "overlapping"),
        ("40%", "12", "numbers"),
        ("40%", "river", "numbers"),
        ("Zachary Taylor", "Ulysses Grant", "neighbouring names"),
        ("Zachary Taylor", "river", "wrong sentence"),
        ("Zachary Taylor", "horse", "other"),
        ("Zachary Taylor", "not there", "other"),
    ],
)
def test_error_classes(gold, prediction, expected):
    assert classify(example(gold), prediction, "skip") == expected


def test_a_prediction_is_found_despite_its_spacing_and_nearest_to_the_gold_answer():
    assert TEXT[slice(*locate(example("horse"), "40 % of Towns ,"))] == "40% of towns,"
    assert locate(example("flooded"), "towns")[0] == TEXT.rindex("towns")


def test_the_class_follows_the_systems_offsets_and_every_gold_answers_place():
    first, last = ((at, at + 5) for at in (TEXT.index("towns"), TEXT.rindex("towns")))
    classes = [classify(example("flooded"), "towns", "skip", span) for span in (first, last)]
    assert classes == ["wrong sentence", "other"]
    twice = Example("a", "", TEXT, "?", ["towns"] * 2, first, starts=[first[0], last[0]])
    assert classify(example("towns"), "river", "skip") == "wrong sentence"
    assert classify(twice, "river", "skip") == "other"


def test_wang_and_jiangs_predictions_give_their_figures(shared):
    examples = read_examples(shared / "data/dev-v1.1.json")[0]
    analysis = Analysis(
        examples, read_predictions(shared / "reference/match-lstm-ensemble.json"), "skip"
    )
    types = {g.name: (round(g.f1, 1), g.questions) for g in analysis.by_question_type()}
    del types["other"]
    assert types == {
        "when": (87.2, 696),
        "who": (80.8, 1059),
        "which": (76.6, 454),
        "how": (75.9, 1090),
        "where": (74.9, 433),
        "what": (74.0, 4749),
        "why": (64.3, 151),
    }
    assert sum(group.questions for group in analysis.by_answer_length()) == 10_570
    assert analysis.class_counts()["correct"] / 10_570 == pytest.approx(0.67635, abs=1e-5)
