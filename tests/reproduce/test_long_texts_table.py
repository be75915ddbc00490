import numpy as np

from reproduce import long_texts, typesetting
from tests.support import read_json, write_json


def test_an_excerpt_grows_around_the_right_paragraph():
    paragraphs, random = [letter * 10 for letter in "abcdef"], np.random.default_rng(0)
    text = long_texts.excerpt(paragraphs, "b" * 10, 25, random)
    assert text in ("\n\n".join(paragraphs[n : n + 3]) for n in (0, 1))
    assert long_texts.excerpt(paragraphs, "b" * 10, 999, random) == "\n\n".join(paragraphs)


def test_one_paragraph_scores_as_the_run_did_and_an_article_lower(run, sample):
    paragraphs = [
        each for article in read_json(sample.dev)["data"] for each in article["paragraphs"]
    ]
    data = write_json("one.json", {"data": [{"title": "All", "paragraphs": paragraphs}]})
    alone, article = long_texts.measure(run, data, 1, [1, 0]).rows
    assert alone[2] == f"{read_json(run / 'result.json')['f1']:.1f}"
    assert float(article[2]) < float(alone[2]) and article[3] != article[2]


def test_wrapping_costs_nothing(run, sample):
    assert typesetting.wrapped("word " * 20).count("\r\n") == 2
    as_it_is, wrapped = typesetting.measure(run, sample.dev, 1000).rows
    assert as_it_is[1:] == wrapped[1:] and float(wrapped[3]) > 30
