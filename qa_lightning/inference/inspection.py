"""What a model looked at while it answered one question."""

from collections import Counter
from typing import Any

import numpy as np
import torch

from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import Example
from qa_lightning.inference.member import Member
from qa_lightning.model.pointers import Boundary
from qa_lightning.storage.checkpoint import SavedModel

LONGEST = 400  # context tokens; a wider picture cannot be read
SEQUENCE_STEPS = 5


@torch.inference_mode()
def heat_maps(member: Member, example: Example) -> dict[str, Any] | None:
    """The context's tokens, and named rows of percentages over them."""
    if not isinstance(saved := member.saved, SavedModel):  # an ONNX model shows no attention
        return None
    network, vocabulary = saved.network, saved.vocabulary
    corpus = Corpus.of([example], Counter(), vocabulary.tokenizer, vocabulary.subwords)
    P, Q = corpus.context[0, 1], corpus.question[0, 1]
    if not 0 < P <= min(LONGEST, network.window):
        return None
    batch = member.questions(corpus)[np.array([0])].map(torch.tensor)
    words = [corpus.words[token] for token in corpus.tokens]

    def rows(names: list[str], values: torch.Tensor) -> list[tuple[str, list[int]]]:
        return list(zip(names, (100 * values).round().int().tolist(), strict=True))

    pointers = network(batch)
    steps = pointers.steps(SEQUENCE_STEPS)[0].exp()
    names = [f"token {k + 1}" for k in range(len(steps))]
    attention = network.encode(batch.words, batch.context, batch.question).attention
    return {
        "tokens": words[:P],
        "pointers": rows(
            ["start", "end"]
            if isinstance(getattr(pointers, "given", pointers), Boundary)
            else names,
            steps,
        ),
        "attention": [] if attention is None else rows(words[P : P + Q], attention[0].T),
    }
