"""Several training files with their weights, and several test files."""

from pathlib import Path

import numpy as np
import pytest

import qa_lightning
from qa_lightning.data import demo
from qa_lightning.data.configured_files import names_of
from qa_lightning.launch.overrides import quote_paths
from tests.support import (
    printed_json,
    qa_train,
    read_json,
    refusal,
    same_weights,
    train,
    weights,
    write_json,
)


@pytest.fixture
def halves(sample):
    """The sample's training file, cut in two."""
    articles = read_json(sample.train)["data"]
    write_json("a.json", {"data": articles[:25]})
    write_json("b é.json", {"data": articles[25:]})
    return "data.train=[a.json, b é.json]"


def data_of(sample, *overrides):
    return qa_lightning.build(*sample.arguments(*overrides))[1]


def test_two_files_train_as_the_one_file_that_holds_both(sample, halves):
    whole, parts = train(sample, "whole"), train(sample, "parts", halves)
    assert parts["train_questions"] == whole["train_questions"]
    assert same_weights(weights("whole"), weights("parts"))


def test_a_weight_is_how_often_an_epoch_uses_a_question(sample, halves):
    data = data_of(sample, halves, "data.weights=[0.25,3]")
    in_first = np.array([example.id.startswith("1/") for example in data.train.examples])
    order = data._training_order()
    uses = [np.bincount(np.concatenate(order.epoch(n)), minlength=len(in_first)) for n in (0, 1)]
    for epoch in uses:
        assert set(epoch[~in_first]) == {3} and set(epoch[in_first]) == {0, 1}
        assert abs(epoch[in_first].sum() - in_first.sum() / 4) < 1
    assert (uses[0] != uses[1]).any()
    assert max(map(len, order.epoch(1))) <= 16 and len(order.epoch(1)) == len(order)


def test_a_holdout_shares_no_paragraph_with_any_training_file(sample):
    renamed = read_json(sample.train)
    for article in renamed["data"]:
        article["title"] += " again"
    write_json("again.json", renamed)
    data = data_of(sample, f"data.train=[{sample.train},again.json]", "data.dev=null")
    trained, held = (part.examples for part in (data.train, data.selection))
    assert held and not {e.context for e in trained} & {e.context for e in held}
    assert len({e.id for e in held}) == len(held)


def test_each_test_file_gets_the_score_of_qa_evaluate(sample, capsys):
    for folder, paragraphs in (("x", 3), ("y", 5)):
        Path(folder).mkdir()
        write_json(f"{folder}/t.json", demo.sample(folder, paragraphs))
    result = train(sample, "run", "data.test=[x/t.json,y/t.json]")
    assert list(result["scores"]) == ["dev", "test/x/t.json", "test/y/t.json"]
    for name in ("x/t.json", "y/t.json"):
        expected = printed_json(capsys, "evaluate", "run", "--data", name)["f1"]
        assert result["scores"][f"test/{name}"]["f1"] == pytest.approx(expected)
        assert {key[0] for key in read_json(f"run/test_predictions/{name}.json")} == {name[0]}


def test_a_run_on_a_list_resumes_and_is_repeated_from_its_config(sample, halves):
    train(sample, "run", halves, "data.weights=[1,2]", "trainer.max_steps=2")
    qa_train("resume=run", "trainer.max_steps=4")
    qa_train("--config-dir", "run", "--config-name", "config", "run_dir=again")
    assert same_weights(weights("run"), weights("again"))


@pytest.mark.parametrize(
    "override, message",
    [
        ("data.train=*.json", "a pattern is an unsupported form"),
        ("data.train=.", "a folder is an unsupported form"),
        ("data.train=https://example.org/a.json", "web address or hub name is an unsupported"),
        ("data.train=a.json,b.json", "unsupported form; expected the path of a file, or a list"),
        ("data.train=[a.json:2,b.json]", "a weight outside data.weights is an unsupported form"),
        ("data.dev=[a.json,b.json]", "unsupported form; expected the path of one file"),
        ("data.train=[a.json,gone.json]", "gone.json: no such file"),
        ("data.test=[a.json,a.json]", "a.json is listed twice"),
        ("data.weights=[1,2]", "expected 1, one for each file of data.train"),
        ("data.weights=[0]", "data.weights=[0]: expected float >="),
    ],
)
def test_what_is_not_read_is_named(sample, halves, capsys, override, message):
    assert message in refusal(capsys, qa_train, *sample.arguments(override))


def test_a_multirun_tries_each_list():
    (quoted,) = quote_paths(["data.train=[a.json,b c.csv],a.json"], multirun=True)
    assert quoted == "data.train=['a.json','b c.csv'],'a.json'"


def test_files_are_named_as_briefly_as_tells_them_apart():
    assert names_of([Path("/d/a.json"), Path("/e/b.json")]) == ["a.json", "b.json"]
    assert names_of([Path("/d/a.json"), Path("/e/a.json")]) == ["d/a.json", "e/a.json"]
