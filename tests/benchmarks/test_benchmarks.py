"""The benchmarks compare like with like. Their timings are not tested."""

import torch
from torch.testing import assert_close

from benchmarks import textbook
from qa_lightning.model import Sequences
from qa_lightning.model.encoders.match_lstm import MatchLayer


def test_the_textbook_layer_computes_what_ours_does():
    ours, plain = MatchLayer(5, 5), textbook.MatchLayer(5)
    plain.load_state_dict(ours.state_dict())
    H_p, H_q = (Sequences(torch.randn(2, T, 5), torch.tensor([2, T])) for T in (6, 3))
    assert_close(plain(H_p, H_q)[H_p.mask], ours(H_p, H_q)[0][H_p.mask])
