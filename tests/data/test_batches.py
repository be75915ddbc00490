"""Splits, crops and batches."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning import QAError
from qa_lightning.data.batching import TrainingBatches, evaluation_batches
from qa_lightning.training.datamodule import SquadData
from tests.support import configure, record, write_records

LENGTHS = st.lists(st.integers(1, 300), min_size=1, max_size=80)


def of_lengths(lengths):
    runs = np.stack([np.arange(len(lengths)), lengths], 1)
    return SimpleNamespace(context=runs, question=runs % 17 + 1, sizes=runs[:, 1])


def prepared(sample, *overrides, window=1000):
    return SquadData(configure(*sample.arguments(*overrides)), window)


@given(LENGTHS, st.integers(1, 9), st.integers(1, 900), st.integers(1, 4))
def test_ranks_take_equal_steps_over_every_question_within_the_bounds(lengths, size, tokens, ranks):
    questions = of_lengths(lengths)
    for epoch in (0, 1, None):
        shards = []
        for rank in range(ranks):
            sampler = TrainingBatches(questions, size, tokens, 0, rank, ranks)
            evaluation = evaluation_batches(questions, size, tokens, rank, ranks)
            shards.append(evaluation if epoch is None else sampler.epoch(epoch))
            assert epoch is None or len(shards[-1]) == len(sampler)
        assert len({len(shard) for shard in shards}) == 1
        batches = {tuple(batch) for shard in shards for batch in shard}
        assert sorted(i for batch in batches for i in batch) == list(range(len(lengths)))
        assert sum(map(len, shards)) - len(batches) < ranks
        for batch in batches:
            assert len(batch) <= size
            assert len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= tokens


def test_the_order_follows_the_seed_and_epoch():
    def order(seed, epoch):
        questions = of_lengths(np.arange(200) % 9 + 1)
        return [list(b) for b in TrainingBatches(questions, 8, 999, seed).epoch(epoch)]

    assert order(0, 0) == order(0, 0)
    assert order(0, 0) not in (order(1, 0), order(0, 1))


def test_padding_on_squad_is_under_five_percent(shared):
    data = SquadData(
        configure("embedding=random", f"data.train={shared}/data/train-v1.1.json"), 1000
    )
    sides = data.train.context[:, 1], data.train.question[:, 1]
    batches = TrainingBatches(data.train, 32, 12800, 0).epoch(0)
    padded = sum(len(batch) * side[batch].max() for batch in batches for side in sides)
    assert sum(side.sum() for side in sides) / padded > 0.95
    assert len(data.train) + len(data.selection) == 87_599


def test_a_holdout_keeps_articles_whole_and_ignores_the_seed(sample):
    data, again = (prepared(sample, "data.holdout=0.2", f"seed={seed}") for seed in (0, 1))
    trained, held = ({e.article for e in part.examples} for part in (data.train, data.selection))
    assert not trained & held and len(trained | held) == 40
    assert 0.2 <= len(data.selection) / (len(data.train) + len(data.selection)) < 0.25
    assert again.selection.examples == data.selection.examples


def test_own_training_data_alone_gets_a_holdout(sample):
    data = prepared(sample, "data.dev=null")
    assert data.selection_name == "holdout" and list(data.files) == ["train"]
    with pytest.raises(QAError, match="one paragraph"):
        prepared(sample, "data.dev=null", f"data.train={write_records('a', record())}")


def test_a_fraction_is_part_of_a_larger_one_and_prunes_the_vocabulary(sample):
    whole, half, little = (prepared(sample, f"data.fraction={n}") for n in (1, 0.5, 0.001))
    assert len(half.train) == len(whole.train) // 2 and len(little.train) == 1
    assert set(little.train.indices) < set(half.train.indices)
    assert set(little.vocabulary.words) < set(whole.vocabulary.words)
    assert "zebra" not in whole.vocabulary.words


def test_training_crops_around_the_answer(sample):
    whole, cropped = prepared(sample).train, prepared(sample, window=9).train
    everything = np.arange(len(whole))

    def answers(questions):
        batch = questions[everything]
        rows = batch.words.rows[batch.context.words]
        return [r[s : e + 1].tolist() for r, s, e in zip(rows, *batch.gold[:2], strict=True)]

    assert cropped[everything].context.words.shape[1] == 9
    assert answers(cropped) == answers(whole) and len(set(cropped.answer[:, 0])) > 5


def test_training_says_what_it_left_out_and_evaluation_keeps_it(sample):
    records = record("a"), record("b", answer="wolf"), record("c", answer="near the old barn")
    path = write_records("mine.jsonl", *records)
    data = prepared(sample, f"data.train={path}", f"data.dev={path}", window=3)
    assert (len(data.train), len(data.selection)) == (1, 3)
    assert "questions left out of training, as no answer is in the context: 1" in data.notes
    assert any("longer than the window of 3" in note for note in data.notes)


def test_text_without_spaces_gets_a_warning(sample):
    path = write_records("mine.jsonl", record("a", "狐狸藏了苹果。", "谁藏了苹果", "狐狸"))
    assert "without spaces" in prepared(sample, f"data.train={path}").notes[-1]
    assert prepared(sample).notes == []
