"""Fills a network's padding with extreme values, so that any use of it shows in the scores.

Ordinary padding can hide a missing mask: it seldom wins a maximum over the real tokens.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

from qa_lightning.model import LSTM, Sequences
from qa_lightning.model.network import Network

SCALE = 100  # far beyond a real state, and far below the numbers that are used as masks


@contextmanager
def extreme_padding(network: Network) -> Iterator[None]:
    """In what the encoder and the decoder are given, and in what each `LSTM` returns."""
    with ExitStack() as hooks:
        hooks.enter_context(network.encoder.register_forward_pre_hook(_before_a_part))
        hooks.enter_context(network.decoder.register_forward_pre_hook(_before_a_part))
        for module in network.modules():
            if isinstance(module, LSTM):
                hooks.enter_context(module.register_forward_hook(_after_an_lstm, with_kwargs=True))
        yield


def _before_a_part(_: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(_filled(each) if isinstance(each, Sequences) else each for each in arguments)


def _after_an_lstm(_: Any, arguments: Any, named: dict[str, Any], states: Tensor) -> Tensor:
    _, lengths = arguments[0] if arguments else named["text"]
    return _filled(Sequences(states, lengths)).states


def _filled(text: Sequences) -> Sequences:
    """The padding alternates between v and -v, so a linear score is extreme in both directions."""
    _, T, width = text.states.shape
    v = SCALE * torch.randn(width, generator=torch.Generator().manual_seed(0))
    extremes = torch.where(torch.arange(T)[:, None] % 2 == 0, v, -v)  # (T, width)
    return Sequences(torch.where(text.mask[:, :, None], text.states, extremes), text.lengths)
