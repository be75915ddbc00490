"""What every embedding, encoder and decoder must do, checked on a few made-up questions."""

import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from qa_lightning.batch import Batch, Tokens
from qa_lightning.config import Config, Search, SearchName
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.files.examples import Example
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.errors import one_line
from qa_lightning.model.build import build_network
from qa_lightning.model.network import Network
from qa_lightning.model.pointers import Pointers
from qa_lightning.scoring.search import find_spans
from qa_lightning.storage import checkpoint, hub

TEXTS = [
    ("a b c d e f g h i j k", "where is d ?", "d e"),
    ("a b c d e f g h i j k", "and j ?", "j"),
    ("k b unseen d", "what is it that comes first", "k b"),
    ("c", "c", "c"),
    ("f e a a g h", "which", "a g h"),
]
ONE_TOKEN, WIDTH, LONGEST_SPAN, STEPS, TRIES = 3, 10, 15, 400, 4


class Broken(Exception):
    """A contract does not hold."""


class Specimen:
    """An untrained network, and the questions."""

    def __init__(self, config: Config, seed: int = 0) -> None:
        examples = [
            Example(str(n), "", text, question, [a], (text.index(a), text.index(a) + len(a)))
            for n, (text, question, a) in enumerate(TEXTS)
        ]
        corpus = Corpus.of(examples)
        counts = {word: 1 for word in corpus.words if word != "unseen"}
        self.vocabulary, rows = Vocabulary([], [], WIDTH).grow(counts, None, 1, seed=0)
        table = pad(2 * torch.from_numpy(rows), (0, 0, 1, 0))
        if config.embedding.name == "transformer":  # its architecture, with random weights
            self.vocabulary, table = hub.as_embedding(config)[0], torch.zeros(1, 1)
        torch.manual_seed(seed)
        self.network = build_network(config, table, self.vocabulary.architecture).eval()
        lookup = self.vocabulary.look_up(corpus.words, None)
        self.questions = Questions(corpus, lookup, spelling=True)

    def batch(self, *rows: int) -> Batch:
        return self.questions[np.array(rows or range(len(TEXTS)))].map(torch.tensor)


def failure(check: Callable[[Config], None], config: Config) -> str | None:
    """Why the check fails, in a line."""
    try:
        check(config)
    except Broken as error:
        return str(error)
    except Exception as error:  # a user's part can raise anything
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if frame.filename in config.plugins]
        where = f"{Path(theirs[-1].filename).name}, line {theirs[-1].lineno}: " if theirs else ""
        return f"{where}{type(error).__name__}: {one_line(error)}"
    return None


@torch.no_grad()
def shapes(config: Config) -> None:
    specimen = Specimen(config)
    network, batch = specimen.network, specimen.batch()
    states = network.encode(batch.words, batch.context, batch.question).context
    if states.shape != (expected := (*batch.context.words.shape, network.encoder.output_size)):
        raise Broken(f"the encoder gives {tuple(states.shape)}, not (B, P, output_size) {expected}")
    if not isinstance(pointers := network(batch), Pointers):
        raise Broken(f"the decoder gives a {type(pointers).__name__}, not a Boundary")
    if not (pointers.steps(2).exp().sum(2) <= 1.001).all():
        raise Broken("the decoder's scores are not log-probabilities; use masked_log_softmax")


@torch.no_grad()
def alone_equals_batched(config: Config) -> None:
    specimen = Specimen(config)
    network, batch = specimen.network, specimen.batch()
    together = network(batch)
    for row in range(len(TEXTS)):
        one = specimen.batch(row)
        alone, cause = network(one), "a question scores differently alone and in a batch"
        _, P, K = (scores := _spans(alone)).shape
        _check_equal(_spans(together)[row, :P, :K], scores[0], cause)
        _check_equal(together.loss(batch.gold)[row], alone.loss(one.gold)[0], cause)


@torch.no_grad()
def padding(config: Config) -> None:
    specimen = Specimen(config)
    network, batch = specimen.network, specimen.batch()
    _, P, K = (scores := _spans(network(batch))).shape
    if scores[torch.arange(P) >= batch.context.lengths[:, None]].any():
        raise Broken("a span that starts in the padding has a probability; mask the decoder")
    for side in ("context", "question"):
        words, lengths = getattr(batch, side)
        words = pad(words, (0, 3))
        other = words.masked_fill(torch.arange(words.shape[1]) >= lengths[:, None], 1)
        padded = _spans(network(batch._replace(**{side: Tokens(other, lengths)})))  # type: ignore[arg-type]
        _check_equal(padded[:, :P, :K], scores, f"the {side}'s padding changes the scores")


def one_token_inputs(config: Config) -> None:
    specimen = Specimen(config)
    network, batch = specimen.network.train(), specimen.batch(ONE_TOKEN)
    (loss := network(batch).loss(batch.gold).mean()).backward()
    gradients = (each.grad for each in network.parameters() if each.grad is not None)
    if not all(x.isfinite().all() for x in (loss, *gradients)):
        raise Broken("the loss or a gradient is not finite")


def gradients(config: Config) -> None:
    specimen = Specimen(config)
    network, batch = specimen.network.train(), specimen.batch()
    network(batch).loss(batch.gold).mean().backward()
    if idle := [n for n, p in network.named_parameters() if p.requires_grad and p.grad is None]:
        raise Broken(f"{', '.join(idle)} gets no gradient, which stops training on several devices")


@torch.no_grad()
def save_and_load(config: Config) -> None:
    specimen = Specimen(config)
    contents = {
        checkpoint.KEY: checkpoint.describe(config, specimen.vocabulary, None),
        "state_dict": specimen.network.state_dict(prefix=checkpoint.PREFIX),
    }
    with tempfile.TemporaryDirectory() as folder:
        checkpoint.write(path := Path(folder, "model.pt"), contents)
        loaded = checkpoint.SavedModel.load(path).network
    before, after = (_spans(each(specimen.batch())) for each in (specimen.network, loaded))
    cause = "it scores differently once loaded; is every tensor a parameter or buffer?"
    _check_equal(after, before, cause)


def overfits_a_batch(config: Config) -> None:
    """From any of a few starts, since a pointer can settle on a tie of the start and the end."""
    if not any(_overfits(Specimen(config, seed)) for seed in range(TRIES)):
        raise Broken(f"it does not learn {len(TEXTS)} questions by heart in {STEPS} steps")


def _overfits(specimen: Specimen) -> bool:
    network, batch = _without_dropout(specimen.network), specimen.batch()
    optimizer = torch.optim.Adam(network.parameters(), 0.005, (0.9, 0.9))
    for _ in range(STEPS):
        pointers = network(batch)
        if (loss := pointers.loss(batch.gold).mean()) < 0.1:
            found = (
                find_spans(Search(name), [pointers.for_search()]) for name in get_args(SearchName)
            )
            gold = [batch.gold.start[:, None], batch.gold.end[:, None]]
            return all(np.array_equal(spans[:2], gold) for spans in found)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return False


def _without_dropout(network: Network) -> Network:
    for module in network.train().modules():
        if isinstance(module, torch.nn.Dropout):
            module.eval()
    return network


def _spans(pointers: Pointers) -> Tensor:
    return torch.from_numpy(pointers.for_search().span_scores(LONGEST_SPAN)).exp()


def _check_equal(a: Tensor, b: Tensor, cause: str) -> None:
    if a.shape != b.shape or not torch.allclose(a, b, rtol=1e-5, atol=1e-5):
        raise Broken(cause)


CHECKS = {
    "shapes": shapes,
    "alone equals batched": alone_equals_batched,
    "padding": padding,
    "one-token inputs": one_token_inputs,
    "gradients": gradients,
    "save and load": save_and_load,
    "overfits a batch": overfits_a_batch,
}
