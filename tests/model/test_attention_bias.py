"""With and without b^p, Match-LSTM starts from nearly the same function."""

import pytest
import torch

from qa_lightning.model import Sequences
from qa_lightning.model.registry import encoders

B, P, Q, E = 16, 30, 10, 50


def start(seed, **options):
    """The encoder, and the draw that the next layer's weights would get."""
    torch.manual_seed(seed)
    return encoders.build({"name": "match_lstm"} | options, E, 150, 0.0), torch.rand(3)


@pytest.mark.parametrize("bidirectional", [False, True])
def test_every_weight_but_one_units_has_the_same_draw(bidirectional):
    biased, next_draw = start(0, bidirectional=bidirectional)
    unbiased, same_draw = start(0, bidirectional=bidirectional, attention_bias=False)
    assert next_draw.equal(same_draw)
    expected, weights = biased.state_dict(), unbiased.state_dict()
    assert expected.keys() - weights.keys() == {"match.W_p.bias"}
    for name, weight in weights.items():
        differs = weight != expected[name]
        if name.startswith("preprocess.directions.0."):
            differs[::150] = False  # the unit's four gates
        if name.endswith(("directions.0.weight_hh_l0", "W_p.weight", "W_q.weight", "weight_ih")):
            differs[:, :: biased.question_size] = False  # the columns that read it
        assert not differs.any(), name


@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_both_start_with_nearly_equal_attention_on_matching_words(seed, bidirectional):
    both = [start(seed, bidirectional=bidirectional, attention_bias=b)[0] for b in (True, False)]
    context = 0.6 * torch.randn(B, P, E)  # about the scale of GloVe 50d
    places = torch.randperm(P)[:Q]  # question word j is context word places[j]
    texts = (
        Sequences(context, torch.full((B,), P)),
        Sequences(context[:, places], torch.full((B,), Q)),
    )
    biased, unbiased = (encoder(*texts) for encoder in both)

    def attention(encoding):
        return sum(encoding.attention.values()) / 2

    def distance(a, b):
        """The fraction of a token's attention that lies elsewhere, on average."""
        return (a - b).abs().sum(2).mean() / 2

    def on_matches(encoding):
        return attention(encoding)[:, places, torch.arange(Q)].mean()

    both[0].match.W_p.bias.zero_()  # the control: b^p dropped, with nothing in its place
    no_offset = both[0](*texts)
    assert distance(attention(biased), attention(unbiased)) < 0.05
    assert distance(attention(biased), attention(no_offset)) > 0.15
    assert (biased.context - unbiased.context).norm() < 0.2 * biased.context.norm()
    assert min(on_matches(biased), on_matches(unbiased)) > 2 / Q > on_matches(no_offset)
