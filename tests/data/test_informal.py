"""`data.informal`."""

import numpy as np

from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import Example
from qa_lightning.data.informal import with_informal_questions
from qa_lightning.training.preparation import prepare
from tests.support import configure


def texts(corpus, runs):
    return [" ".join(corpus.words[n] for n in corpus.tokens[a : a + b]) for a, b in runs]


def test_only_the_chosen_questions_lose_their_capitals_and_question_marks():
    asked = ["Who met Ada?", "Name Ada's friend.", "?", "Who met Ada?"]
    corpus = Corpus.of([Example("", "", "Bo met Ada?", each, ["Bo"], (0, 2)) for each in asked])
    before = texts(corpus, corpus.question)
    changed = with_informal_questions(corpus, np.arange(3), 1)
    assert texts(changed, changed.question) == ["who met ada", before[1].lower(), "?", before[3]]
    assert texts(changed, changed.context) == ["Bo met Ada ?"] * 4
    assert texts(corpus, corpus.question) == before and changed.examples == corpus.examples


def test_a_run_trains_on_that_fraction_and_leaves_its_holdout_as_written(sample):
    data = prepare(configure(*sample.arguments("data.informal=0.5", "data.holdout=0.3"))).data

    def informal(questions):
        return np.mean([each.islower() for each in texts(questions.corpus, questions.question)])

    assert 0.2 < informal(data.train) < 0.8 and informal(data.selection) == 0
