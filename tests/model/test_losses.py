"""The stock losses, on every decoder."""

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from qa_lightning import QAError
from qa_lightning.model.build import outline
from qa_lightning.model.pointers import Iterated, TokenSequence
from qa_lightning.training.contract_checks import CHECKS, TEXTS, Specimen, failure
from tests.support import configure, options

every_decoder = pytest.mark.parametrize("decoder", options("decoder"))


def specimen_of(*overrides):
    return Specimen(configure("hidden_size=12", "loss=label_smoothing", *overrides))


def trained_steps(pointers, start, end):
    """For one question without padding: each distribution that has a loss, and its target."""
    if isinstance(pointers, TokenSequence):
        steps = pointers.with_stop(end - start + 2)[0]
        return zip(steps, [*range(start, end + 1), steps.shape[1] - 1], strict=True)
    rounds = pointers.rounds if isinstance(pointers, Iterated) else [(pointers, True)]
    taken = [each for each, active in rounds if active]
    return [pair for each in taken for pair in ((each.start[0], start), (each.end[0], end))]


@every_decoder
@pytest.mark.parametrize("epsilon", [0, 0.2])
def test_smoothing_a_padded_batch_equals_torchs_on_each_question(decoder, epsilon):
    specimen, expected = specimen_of(f"decoder={decoder}", f"loss.epsilon={epsilon}"), []
    for row in range(len(TEXTS)):
        one = specimen.batch(row)
        steps = trained_steps(specimen.network(one), int(one.gold.start), int(one.gold.end))
        expected.append(
            sum(cross_entropy(x, torch.tensor(gold), label_smoothing=epsilon) for x, gold in steps)
        )
    assert_close(specimen.outcome(specimen.batch()).loss, torch.stack(expected).mean())


@every_decoder
def test_the_start_alone_is_smoothed_and_abstaining_is_not(decoder):
    specimen = specimen_of(f"decoder={decoder}", "no_answer=true")
    network, batch = specimen.network, specimen.batch(0)
    pointers = network(batch)
    start = pointers.steps(1)[0, 0]
    smoothed = -0.9 * start[batch.gold.start[0]] - 0.1 * start.mean()
    whether = -pointers.odds[0].sigmoid().log()
    assert_close(specimen.step(batch, start_only=True).loss, smoothed + whether)
    unanswerable = batch._replace(gold=batch.gold._replace(answerable=torch.tensor([False])))
    assert_close(specimen.outcome(unanswerable).loss, -(-pointers.odds[0]).sigmoid().log())


@every_decoder
def test_a_smoothed_loss_passes_qa_verify(decoder):
    config = configure(f"decoder={decoder}", "hidden_size=24", "loss=label_smoothing")
    assert {name: failure(check, config) for name, check in CHECKS.items()} == dict.fromkeys(CHECKS)


@every_decoder
def test_a_smoothed_loss_reads_no_value_back_from_the_device(decoder):
    specimen = specimen_of(f"decoder={decoder}", "no_answer=true")
    specimen.network.train().to("meta")
    assert specimen.outcome(specimen.batch(2, 3).map(lambda x: x.to("meta"))).loss.is_meta


@pytest.mark.parametrize("override", ["loss.epsilon=1", "loss.epsilon=-0.1", "+loss.gamma=2"])
def test_a_wrong_option_is_refused_before_any_data(override):
    with pytest.raises(QAError, match=r"^loss\.(epsilon|gamma)"):
        outline(configure("loss=label_smoothing", override))
