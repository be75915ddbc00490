import pytest

from qa_lightning.scoring.metrics import score_answer
from tests.support import printed_json, qa, record, refusal, write_json, write_records


@pytest.mark.parametrize(
    "prediction, golds, expected",
    [
        ("The Red Fox!", ("red fox",), (100, 100)),
        ("red fox", ("fox", "big red fox"), (0, 80)),
        ("fox fox", ("fox",), (0, 200 / 3)),
        ("", ("fox",), (0, 0)),
        ("", (".",), (100, 0)),  # as the official script counts it; torchmetrics gives F1 100
        (".", (".",), (100, 0)),
        (None, (".",), (0, 0)),
    ],
)
def test_one_answer(prediction, golds, expected):
    assert score_answer(prediction, golds, "skip") == pytest.approx(expected)


@pytest.mark.parametrize(
    "name, exact_match, f1",
    [("match-lstm-ensemble", 67.635, 76.756), ("logistic-regression", 40.142, 50.982)],
)
def test_published_predictions_get_their_official_scores(shared, capsys, name, exact_match, f1):
    files = shared / "data/dev-v1.1.json", shared / f"reference/{name}.json"
    scores = printed_json(capsys, "score", *files)
    assert (scores["exact_match"], scores["f1"]) == pytest.approx((exact_match, f1), abs=0.001)


def test_missing_predictions_count_and_unanswerable_questions_do_not(capsys):
    data = write_records("dev.jsonl", record(1), record(2), record(3, answers=[]))
    qa("score", data, write_json("found.json", {"1": "red fox", "stray": ""}))
    out, err = capsys.readouterr()
    assert out == "EM 50.00, F1 50.00 (2 questions; 1 unanswerable left out)\n"
    assert "which score 0: 1" in err and "not in dev.jsonl, ignored: 1" in err


def test_predictions_for_other_data_are_refused(capsys):
    data, found = write_records("dev.jsonl", record()), write_json("found.json", {"x": "fox"})
    assert "none of its predictions" in refusal(capsys, qa, "score", data, found)
    assert "found.json: line 1: not in SQuAD's form" in refusal(capsys, qa, "score", found, data)
