"""A network in the form that is traced for ONNX: one graph, for any batch size and length."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from qa_lightning.batch import LETTERS, SubwordRows, Tokens, Words
from qa_lightning.errors import QAError
from qa_lightning.model import LSTM, Sequences
from qa_lightning.model.embeddings.spelling import Characters
from qa_lightning.model.encoders.match_lstm import MatchLayer
from qa_lightning.model.fast.backends import Recurrent
from qa_lightning.model.fast.terms import in_reading_order, of_match, reverse
from qa_lightning.model.network import Network, join
from qa_lightning.model.pointers import Boundary, TokenSequence
from qa_lightning.onnx.model_file import INPUTS

OUTPUTS = ("steps", "odds", "states", "question_states")


class Graph(nn.Module):
    """Encodes W windows of S tokens, joins their states to earlier ones, and decodes B contexts.

    | Input                           | Shape      | Meaning                                     |
    | rows to ends                    |            | `Words`, or its `SubwordRows`               |
    | windows, window_lengths, owners | (W, S)     | the windows' tokens, and each one's example |
    | questions, question_lengths     | (B, Q)     |                                             |
    | earlier_states, _questions      | (V, S|Q, ·)| outputs of earlier runs, for a long context |
    | places, positions, lengths      | (B, P)     | each token among all (V + W)·S states       |
    | shares                          | (B, V + W) | each window's weight in a question's states |
    """

    def __init__(self, network: Network, table: Tensor, longest: int) -> None:
        super().__init__()
        shared = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}
        self.network, self.longest = _with_stand_ins(copy.deepcopy(network, shared)), longest
        self.network.embedding.table = nn.Parameter(table, requires_grad=False)
        self.token_by_token = False

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        x = dict(zip(INPUTS, inputs, strict=True))
        subwords = SubwordRows(*inputs[4:8]) if x["ids"].dim() == 2 else None
        owners, asked = x["owners"], x["question_lengths"]
        with _Rewritten():
            H, H_q, _ = self.network.encode(
                Words(inputs[0], inputs[1], inputs[2], inputs[3], subwords),
                Tokens(x["windows"], x["window_lengths"]),
                Tokens(x["questions"][owners], asked[owners]),
            )
            states, questions = join(
                torch.cat([x["earlier_states"], H]),
                torch.cat([x["earlier_questions"], H_q]),
                x["places"],
                x["shares"],
            )
            pointers = self.network.decode(
                Sequences(states, x["lengths"]), Sequences(questions, asked), x["positions"]
            )
            given = getattr(pointers, "given", pointers)
            self.token_by_token = type(given) is TokenSequence
            if self.token_by_token:
                steps = given.with_stop(self.longest + 1)
            elif type(given).for_search is Boundary.for_search:
                steps = given.steps(2)
            else:
                raise QAError(f"its {type(given).__name__} scores spans in a way of its own")
        return steps, steps[:, 0, 0] if pointers.odds is None else pointers.odds, H, H_q


def _with_stand_ins(module: Any) -> Any:
    """A trace would unroll the loops of these layers for one length."""
    for name, child in module.named_children():
        if isinstance(child, Recurrent) and child.is_changed:
            raise QAError(f"the equations of {type(child).__name__} have been changed")
        kind = {LSTM: _LSTM, MatchLayer: _Match, Characters: _Characters}.get(type(child))
        setattr(module, name, kind(child) if kind else _with_stand_ins(child))
    return module


class _Operator(torch.autograd.Function):
    """One ONNX node. While it is traced, it gives zeros of the right shape."""

    @staticmethod
    def forward(ctx: Any, emit: Any, shape: tuple[int, ...], *inputs: Tensor) -> Tensor:
        return torch.zeros(shape)

    @staticmethod
    def symbolic(g: Any, emit: Any, shape: tuple[int, ...], *inputs: Any) -> Any:
        sizes = [None] * (len(shape) - 1) + [shape[-1]]
        return emit(g, *inputs).setType(inputs[0].type().with_sizes(sizes))


class _LSTM(nn.Module):
    def __init__(self, layer: LSTM) -> None:
        super().__init__()
        self.output_size, self.D = layer.output_size, len(layer.directions)

        def stacked(name: str) -> Tensor:
            gates = torch.stack([each.get_parameter(name).data for each in layer.directions])
            i, f, g, o = gates.chunk(4, dim=1)
            return torch.cat([i, o, f, g], 1)  # ONNX's order

        biases = torch.cat([stacked("bias_ih_l0"), stacked("bias_hh_l0")], 1)
        self.weights = stacked("weight_ih_l0"), stacked("weight_hh_l0"), biases

    def forward(
        self,
        text: Sequences,
        *,
        initial: Tensor | None = None,
        attended: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        x, lengths = text
        if attended is not None:
            x = torch.cat([x, attended[0] @ attended[1]], 2)
        start = [] if initial is None else [initial.transpose(0, 1)]
        shape = (int(x.shape[1]), self.D, int(x.shape[0]), self.output_size // self.D)
        y = _Operator.apply(self._emit, shape, x.transpose(0, 1), lengths.int(), *start)
        return y.permute(2, 0, 1, 3).reshape(x.shape[0], x.shape[1], self.output_size)

    once_each = forward

    def _emit(self, g: Any, x: Any, *others: Any) -> Any:
        weights = (g.op("Constant", value_t=each) for each in self.weights)
        direction = "bidirectional" if self.D == 2 else "forward"
        l = self.output_size // self.D
        return g.op("LSTM", x, *weights, *others, direction_s=direction, hidden_size_i=l)


class _Match(nn.Module):
    def __init__(self, layer: MatchLayer) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, H_p: Sequences, H_q: Sequences) -> tuple[Tensor, Tensor]:
        """The attention is a placeholder, since the graph does not output it."""
        B, l = H_p.states.shape[0], self.layer.cell.hidden_size
        terms = of_match(self.layer, H_p, H_q)
        both = torch.stack([terms.x, reverse(terms.x, H_p.lengths)], 2)
        loop, inputs = "qa::Match", [both.transpose(0, 1), terms.keys[:, None], terms.values]
        inputs += [terms.recurrent.t(), terms.w, (H_q.mask.float()[:, None] - 1) * 1e30]
        inputs += [torch.zeros(B, 2, l), torch.tensor([4 * l, l]), torch.tensor([l] * 4)]
        if terms.of_gated is not None:
            loop, G = "qa::GatedMatch", self.layer.cell.input_size
            inputs += [terms.of_gated.t(), torch.tensor([5 * l, 2 * G]), torch.tensor([G, G])]
        shape = (int(H_p.states.shape[1]), int(B), 2, l)
        H = _Operator.apply(lambda g, *x: g.op(loop, *x), shape, *inputs).transpose(0, 1)
        H = in_reading_order(H, H_p.lengths).flatten(2)
        return H, H[:, :, :2, None]


class _Characters(nn.Module):
    def __init__(self, layer: Characters) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, words: Words) -> Tensor:
        span, letters = self.layer.span, self.layer.letters(words.traits[:, -LETTERS:])
        runs = torch.arange(LETTERS - span + 1)[:, None] + torch.arange(span)
        W = self.layer.filters.weight.unflatten(1, (-1, span)).mT.flatten(1)
        return (letters[:, runs].flatten(2) @ W.t()).amax(1).add(self.layer.filters.bias).tanh()


class _Rewritten(TorchFunctionMode):
    """Functions that the exporter lacks or writes slowly, in terms of others."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func == Tensor.mT.__get__:  # type: ignore[attr-defined]
            return args[0].transpose(-2, -1)
        if func is torch.logaddexp:
            larger, smaller = torch.maximum(*args), torch.minimum(*args)
            return larger + ((smaller - larger).exp() + 1).log()
        if func is torch.lstm_cell:
            x, (h, c), W_x, W_h, b_x, b_h = args
            gates = nn.functional.linear(x, W_x, b_x) + nn.functional.linear(h, W_h, b_h)
            i, f, g, o = gates.split(int(W_h.shape[1]), 1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            return o.sigmoid() * c.tanh(), c
        if func is nn.functional.scaled_dot_product_attention:
            return _attention(*args, **kwargs or {})
        return func(*args, **kwargs or {})


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """With a finite mask. The exporter's is infinite, and clearing its NaNs slows each layer."""
    if is_causal or enable_gqa or attn_mask is None or attn_mask.dtype != torch.bool:
        return nn.functional.scaled_dot_product_attention(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )
    scores = query @ key.transpose(-2, -1) * (scale or int(query.shape[-1]) ** -0.5)
    return (scores + (attn_mask.float() - 1) * 1e30).softmax(-1) @ value
