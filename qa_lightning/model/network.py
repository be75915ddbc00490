"""Embedding, encoder and decoder, joined."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from qa_lightning.batch import Batch, Tokens, Words
from qa_lightning.model.abstention import Abstaining
from qa_lightning.model.contracts import Decoder, Embedding, Encoder, Encoding, Sequences
from qa_lightning.model.pointers import Pointers
from qa_lightning.model.question_summary import QuestionSummary
from qa_lightning.windows import TOKENS_AT_ONCE, windows


class Network(nn.Module):
    def __init__(
        self,
        embedding: Embedding,
        encoder: Encoder,
        decoder: Decoder,
        window: int,
        layers: Iterable[nn.Module] = (),
        summary: QuestionSummary | None = None,
        abstention: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.embedding, self.encoder, self.decoder = embedding, encoder, decoder
        self.layers, self.summary = nn.ModuleList(layers), summary
        self.abstention = abstention
        self.window = min(window, decoder.max_context or window)

    def forward(self, batch: Batch) -> Pointers:
        B, P = batch.context.words.shape
        if self.window >= P:
            H, H_q, _ = self.encode(batch.words, batch.context, batch.question)
            positions = torch.arange(P, device=H.device).expand(B, P)
        else:
            H, H_q, positions = self._encode_in_windows(batch)
        context = Sequences(H, batch.context.lengths)
        return self.decode(context, Sequences(H_q, batch.question.lengths), positions)

    def decode(self, H: Sequences, question: Sequences, positions: Tensor) -> Pointers:
        initial = None if self.summary is None else self.summary(question)
        pointers = self.decoder(H, positions, initial)
        if self.abstention is None:
            return pointers
        return Abstaining(pointers, self.abstention(H, question, pointers))

    def encode(self, words: Words, context: Tokens, question: Tokens) -> Encoding:
        """Encode contexts that fit one window, and drop the appended null's position."""
        P, Q = context.words.shape[1], question.words.shape[1]
        H, H_q, attention = self.encoder(*self.embedding(words, context, question))
        H = H[:, :P]
        for layer in self.layers:
            H = layer(Sequences(H, context.lengths))
        return Encoding(H, H_q[:, :Q], None if attention is None else attention[:, :P, :Q])

    def _encode_in_windows(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The windows' states, joined, so that one softmax covers the whole document.

        A softmax for each window would be confident even where the window holds no answer.
        The question's states are the mean over its windows.
        """
        words, context, question = self.embedding.read(batch.words), batch.context, batch.question
        H = next(self.parameters()).new_zeros(*context.words.shape, self.encoder.output_size)
        positions = torch.zeros_like(context.words)
        every_window = [
            (row, window)
            for row, length in enumerate(context.lengths.tolist())
            for window in windows(length, self.window)
        ]
        questions: list[list[Tensor]] = [[] for _ in H]
        at_once = max(1, TOKENS_AT_ONCE // self.window)
        for first in range(0, len(every_window), at_once):
            group = every_window[first : first + at_once]
            rows = [row for row, _ in group]
            cuts = [context.words[row, window.start : window.stop] for row, window in group]
            lengths = context.lengths.new_tensor([len(cut) for cut in cuts])
            encoding = self.encode(
                words,
                Tokens(pad_sequence(cuts, batch_first=True), lengths),
                Tokens(question.words[rows], question.lengths[rows]),
            )
            for states, (row, (start, _, keep)) in zip(encoding.context, group, strict=True):
                inside = torch.arange(keep.start - start, keep.stop - start, device=H.device)
                H[row, keep], positions[row, keep] = states[inside].to(H.dtype), inside
            for row, states in zip(rows, encoding.question, strict=True):
                questions[row].append(states)
        return H, torch.stack([torch.stack(each).mean(0) for each in questions]), positions
