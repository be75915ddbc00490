"""`data.excerpts`."""

import signal

import pytest
from lightning import Callback

import qa_lightning as qa
from tests.support import qa_train, same_weights, train, weights

EXCERPTS = "data.excerpts=0.75", "data.excerpt_tokens=10"


def test_an_excerpt_holds_its_whole_answer_at_a_random_place(sample):
    _, data = qa.build(*sample.arguments(*EXCERPTS, "data.excerpt_tokens=2", "data.distractors=1"))
    whole, cut = data.train, slice(len(data.train), None)
    context, answer, found = data.trained.context[cut], data.trained.answer[cut], whole.answerable
    assert (context[:, :1] + answer == whole.context[:, :1] + whole.answer)[found].all()
    lengths = answer[:, 1] - answer[:, 0] + 1
    assert lengths.max() > 2 and (context[:, 1] == lengths.clip(min=2)).all()
    assert set(answer[found, 0]) == {0, 1} and (answer[~found] == -1).all()


class Widths(Callback):
    def __init__(self):
        self.trained, self.evaluated = [], []

    def on_train_batch_start(self, trainer, module, batch, index):
        self.trained.append(batch.context.words.shape[1])

    def on_validation_batch_start(self, trainer, module, batch, *_):
        self.evaluated.append(batch.context.words.shape[1])


@pytest.mark.parametrize("accumulated", [1, 2])
def test_only_the_first_steps_read_excerpts(sample, accumulated):
    budget = "trainer.max_epochs=2", "+trainer.limit_train_batches=4"
    together = f"+trainer.accumulate_grad_batches={accumulated}"
    qa.train(*sample.arguments(*EXCERPTS, *budget, together), callbacks=[widths := Widths()])
    assert widths.trained[:6] == [10] * 6 and min(widths.trained[6:] + widths.evaluated) > 10


def test_a_resumed_run_changes_to_whole_contexts_at_the_same_step(sample):
    class Stop(Callback):
        def on_train_batch_start(self, trainer, module, batch, index):
            if index == 2:
                signal.raise_signal(signal.SIGINT)

    train(sample, "unbroken", *EXCERPTS, "trainer.max_steps=8")
    with pytest.raises(KeyboardInterrupt):
        arguments = sample.arguments(*EXCERPTS, "trainer.max_steps=8", "run_dir=resumed")
        qa.train(*arguments, callbacks=[Stop()])
    qa_train("resume=resumed")
    assert same_weights(weights("resumed"), weights("unbroken"))
