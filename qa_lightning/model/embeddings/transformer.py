"""A pretrained transformer, which reads the question and the context together."""

from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn

from qa_lightning.batch import Tokens, Words
from qa_lightning.model import pretrained
from qa_lightning.model.contracts import Embedding, Sequences
from qa_lightning.model.registry import register_embedding

# The most subwords in one call when answering, which bounds the memory. A CPU's fit its cache.
AT_ONCE_ON_CPU, AT_ONCE_ON_GPU = 2048, 16384


@register_embedding("transformer")
class Transformer(Embedding):
    """A word's vector is the concatenation of its first and last subword's states.

    With `relative`, the state of a row's [CLS] is subtracted, as readers trained on SQuAD 2.0
    point there for no answer. `architecture` is the model's config, as JSON. It is not a user's
    option, and is empty when the network is built only to check its options.
    """

    needs = "transformer"

    def __init__(
        self,
        table: Tensor,
        *,
        model: str,
        tune: bool,
        dropout: float,
        max_pieces: Annotated[int, Meta(ge=16)] = 384,
        relative: bool = False,
        architecture: str = "",
    ) -> None:
        super().__init__()
        self.register_buffer("table", table)
        self.relative = relative
        self.output_size = 2
        if architecture:
            self.body, self.head_layers = pretrained.build(architecture, dropout)
            self.output_size = 2 * self.body.config.hidden_size
        self.requires_grad_(tune)

    def read(self, words: Words) -> Words:
        if words.subwords is None or words.states is not None:
            return words
        ids, types, lengths, ends = words.subwords
        # Training keeps all activations anyway, and ONNX's runtime divides a long text itself.
        whole = self.training or torch.jit.is_tracing()
        rows = (ids, types, lengths)
        at_once = max(1, (AT_ONCE_ON_CPU if ids.is_cpu else AT_ONCE_ON_GPU) // int(ids.shape[1]))
        groups = [rows] if whole else zip(*(each.split(at_once) for each in rows), strict=True)
        states = torch.cat([self._states(*group) for group in groups])  # (rows, L, d)
        joined = nn.functional.embedding(ends, states.flatten(0, 1)).flatten(1)  # (U, 2d)
        return words._replace(states=joined)

    def _states(self, ids: Tensor, types: Tensor, lengths: Tensor) -> Tensor:
        config = self.body.config
        inputs = pretrained.inputs(config, ids, types, Sequences(ids, lengths).mask)
        if ids.is_cpu and torch.is_autocast_enabled("cpu"):
            # In bfloat16, the gradient of torch's fused attention takes five times as long.
            self.body.set_attn_implementation("eager")
        states = self.head_layers(self.body(**inputs, return_dict=True).last_hidden_state)
        return states - pretrained.null_states(config, states, lengths) if self.relative else states

    def forward(self, words: Words, context: Tokens, question: Tokens) -> list[Sequences]:
        states = self.read(words).states
        return [
            Sequences(nn.functional.embedding(text.words, states), text.lengths)
            for text in (context, question)
        ]
