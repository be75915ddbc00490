"""Which runs are one row, and what the table says of its winner."""

from pathlib import Path

import numpy as np
import pytest

from qa_lightning.reporting.ablation import Ablation, ScoredSet, Trial
from qa_lightning.reporting.ablation_tables import AblationTables
from tests.support import configure

QUESTIONS = 2000
ANSWERABLE = np.ones(QUESTIONS, bool)


def trial(f1, *overrides, **result):
    scores = np.broadcast_to(np.reshape(f1, (-1, 1)), (QUESTIONS, 2))
    config = configure(*overrides)
    return Trial(Path(*overrides), config, {"epochs": 1} | result, scores={"dev.json": scores})


def tables(*trials, has_answer=ANSWERABLE):
    return AblationTables(Ablation(trials, {"dev.json": ScoredSet("", "", has_answer)}))


def rows(*trials):
    return [(row.label, len(row.trials)) for row in tables(*trials).rows]


def test_where_a_file_lies_is_no_setting_and_its_content_is():
    def on(file, content, *overrides):
        checksums = {"data.train": [content * 64]}
        return trial(50, f"data.train={file}", *overrides, checksums=checksums, fingerprint=content)

    first = on("a.json", "1")
    assert [seeds for _, seeds in rows(first, on("moved.json", "1", "seed=1"))] == [2]
    assert rows(first, on("b.json", "2")) == [("data.train=a.json", 1), ("data.train=b.json", 1)]
    edited = tables(first, on("a.json", "2", "dropout=0"))
    assert edited.rows[1].label == "checksum.data.train=22222222, dropout=0.0"
    assert "data differ: data.train" in edited.ablation.notes[0]


@pytest.mark.parametrize(
    "better, worse, verdict",
    [
        ([70, 71, 72], [60, 61, 62], "over every other row is beyond chance"),
        ([70, 80], [35, 45], "over dropout=0.3 is within chance. About 3 seeds"),
        ([50.02, 50.03], [50, 50.01], "within chance. To tell may take more questions"),
        ([70], [60], "a lucky seed could"),
    ],
)
def test_a_sentence_says_whether_the_winner_is_beyond_chance(better, worse, verdict):
    sides = {"dropout=0.1": better, "dropout=0.3": worse}
    found = tables(*(trial(x, key, f"seed={n}") for key in sides for n, x in enumerate(sides[key])))
    (said,) = found.verdicts()
    assert said.startswith("dropout=0.1 has the highest F1 on dev.json") and verdict in said
    assert ("seeds to tell" in found.full().columns) == ("About" in verdict)


def test_a_model_that_always_abstains_is_seen_to():
    has_answer = np.arange(QUESTIONS) < QUESTIONS / 2
    silent, eager = trial(100.0 * ~has_answer, "no_answer=true"), trial(78.0 * has_answer)
    found = tables(silent, eager, has_answer=has_answer)
    shown = [dict(zip(found.full().columns, row, strict=True)) for row in found.full().rows]
    assert [[row[x] for x in ("F1", "has-answer F1", "no-answer accuracy")] for row in shown] == [
        *(["50.00", "0.00", "100.00"], ["39.00", "78.00", "0.00"])
    ]
    assert "that have an answer, no_answer=false has the highest" in found.verdicts()[0]
    assert "has-answer" in found.latex()
