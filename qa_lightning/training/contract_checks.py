"""What every embedding, encoder, decoder and loss must do, checked on a few made-up questions."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from qa_lightning.atomic import temporary_folder
from qa_lightning.batch import Batch, Gold, Tokens
from qa_lightning.config import Config, Search, SearchName
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions, Taught
from qa_lightning.data.files.examples import Example
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.errors import one_line
from qa_lightning.model import LSTM, Sequences
from qa_lightning.model.build import build_network
from qa_lightning.model.network import Network
from qa_lightning.model.pointers import Pointers
from qa_lightning.model.registry import embeddings
from qa_lightning.scoring.search import find_spans
from qa_lightning.storage import checkpoint, hub
from qa_lightning.training.step import Outcome, Step

TEXTS = [
    ("a b c d e f g h i j k", "where is d ?", "d e"),
    ("a b c d e f g h i j k", "and j ?", "j"),
    ("k b unseen d", "what is it that comes first", "k b"),
    ("c", "c", "c"),
    ("f e a a g h", "which", "a g h"),
]
ONE_TOKEN, WIDTH, LONGEST_SPAN, STEPS, TRIES = 3, 10, 15, 400, 4
STEPS_BETWEEN_SEARCHES = 5
BACK_END_ERROR = 5e-3  # relative; Triton's kernels round their matrices to float16
EXTREME = 100  # far beyond a real state, and far below the numbers that are used as masks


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
        if embeddings.find(config.embedding.name).needs == "transformer":  # with random weights
            self.vocabulary, table = hub.as_embedding(config)[0], torch.zeros(1, 1)
        torch.manual_seed(seed)
        self.network = build_network(config, table, self.vocabulary.architecture).eval()
        if config.backend == "triton":  # its interpreter is too slow for more than one check
            self.network.backend = "auto"
        lookup = self.vocabulary.look_up(corpus.words, None)
        self.questions = Questions(corpus, lookup, spelling=True)
        # A teacher that is sure of the gold answers, for a loss that needs one.
        certain = np.zeros((len(TEXTS), 1), np.float32)
        self.questions.taught = Taught(corpus.answer[:, None], certain, certain[:, 0])
        self.step = Step(config, self.network, self.questions)

    def batch(self, *rows: int) -> Batch:
        return self.questions[np.array(rows or range(len(TEXTS)))].map(torch.tensor)

    def outcome(self, batch: Batch) -> Outcome:
        return self.step(batch)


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
    if shape := tuple(specimen.outcome(batch).loss.shape):
        raise Broken(f"the loss's total has the shape {shape}, and is not one number")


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
    scores = _spans(network(batch))
    if scores[torch.arange(scores.shape[1]) >= batch.context.lengths[:, None]].any():
        raise Broken("a span that starts in the padding has a probability; mask the decoder")
    for row in range(len(TEXTS)):
        one = specimen.batch(row)  # alone, it has no padding but what is added here
        expected = specimen.outcome(one)
        if not expected.loss.isfinite():  # not the padding's fault, and another check names it
            continue
        for side, padded in (
            ("context", one._replace(context=_padded(one.context, one.question))),
            ("question", one._replace(question=_padded(one.question, one.context))),
        ):
            with _extreme_padding(network):
                _check_same_outcome(specimen.outcome(padded), expected, f"the {side}'s padding")


@contextmanager
def _extreme_padding(network: Network) -> Iterator[None]:
    """In what the encoder and the decoder are given, and in what each `LSTM` returns.

    Ordinary padding can hide a missing mask: it seldom wins a maximum over the real tokens.
    """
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
    v = EXTREME * torch.randn(width, generator=torch.Generator().manual_seed(0))
    extremes = torch.where(torch.arange(T)[:, None] % 2 == 0, v, -v)  # (T, width)
    return Sequences(torch.where(text.mask[:, :, None], text.states, extremes), text.lengths)


def _padded(text: Tokens, other: Tokens) -> Tokens:
    """With words of the other text, which a feature that matches words would notice."""
    filling = other.words[:, [0, other.words.shape[1] // 2, -1]]
    return Tokens(torch.cat([text.words, filling], 1), text.lengths)


def _check_same_outcome(found: Outcome, expected: Outcome, change: str) -> None:
    _, P, K = (scores := _spans(expected.pointers)).shape
    hint = "mask it in every softmax, max and mean"
    _check_equal(_spans(found.pointers)[:, :P, :K], scores, f"{change} changes the scores; {hint}")
    for name, term in expected.terms.items():
        _check_equal(found.terms[name], term, f"{change} changes the loss's term {name}; {hint}")


def one_token_inputs(config: Config) -> None:
    specimen = Specimen(config)
    network, batch = specimen.network.train(), specimen.batch(ONE_TOKEN)
    (loss := specimen.outcome(batch).loss).backward()
    gradients = (each.grad for each in network.parameters() if each.grad is not None)
    if not all(x.isfinite().all() for x in (loss, *gradients)):
        raise Broken("the loss or a gradient is not finite")


def gradients(config: Config) -> None:
    specimen = Specimen(config)
    network, batch = specimen.network.train(), specimen.batch()
    specimen.outcome(batch).loss.backward()
    if idle := [n for n, p in network.named_parameters() if p.requires_grad and p.grad is None]:
        raise Broken(f"{', '.join(idle)} gets no gradient, which stops training on several devices")


def back_end_equals_plain(config: Config) -> None:
    specimen, results = Specimen(config), []
    network, batch = _without_dropout(specimen.network), specimen.batch()
    trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
    for network.backend in (config.backend, "plain"):
        torch.manual_seed(0)  # for a part that draws numbers of its own
        pointers, loss, _ = specimen.outcome(batch)
        found = torch.autograd.grad(loss, list(trained.values()), materialize_grads=True)
        results.append((pointers.steps(2).exp(), *found))
    names = "the scores", *(f"the gradient of {name}" for name in trained)
    largest = torch.stack([each.norm() for each in results[1]]).max()
    for name, ours, plain in zip(names, *results, strict=True):
        # A gradient that is zero but for rounding has no relative error. What is not finite in
        # the equations themselves is for the other checks to name.
        allowed = BACK_END_ERROR * (plain.norm() + 1e-3 * largest)
        if largest.isfinite() and not (ours - plain).norm() <= allowed:
            raise Broken(f"backend={config.backend} and backend=plain differ in {name}")


@torch.no_grad()
def save_and_load(config: Config) -> None:
    specimen = Specimen(config)
    contents = {
        checkpoint.KEY: checkpoint.describe(config, specimen.vocabulary, None),
        "state_dict": specimen.network.state_dict(prefix=checkpoint.PREFIX),
    }
    with temporary_folder() as folder:
        checkpoint.write(path := folder / "model.pt", contents)
        loaded = checkpoint.SavedModel.load(path).network
    before, after = (_spans(each(specimen.batch())) for each in (specimen.network, loaded))
    cause = "it scores differently once loaded; is every tensor a parameter or buffer?"
    _check_equal(after, before, cause)


def overfits_a_batch(config: Config) -> None:
    """From any of a few starts, since a pointer can settle on a tie of the start and the end."""
    if not any(_overfits(Specimen(config, seed)) for seed in range(TRIES)):
        raise Broken(f"it does not learn the answers to {len(TEXTS)} questions in {STEPS} steps")


def _overfits(specimen: Specimen) -> bool:
    network, batch = _without_dropout(specimen.network), specimen.batch()
    optimizer = torch.optim.Adam(network.parameters(), 0.005, (0.9, 0.9))
    for step in range(1, STEPS + 1):
        pointers, loss, _ = specimen.outcome(batch)
        if step % STEPS_BETWEEN_SEARCHES == 0 and _answers_all(pointers, batch.gold):
            return True
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return False


def _answers_all(pointers: Pointers, gold: Gold) -> bool:
    """With every search. The loss cannot tell, since a smoothed one never comes near zero."""
    if pointers.odds is not None and (pointers.odds <= 0).any():
        return False
    steps, spans = [pointers.for_search()], [gold.start[:, None], gold.end[:, None]]
    found = (find_spans(Search(name), steps) for name in get_args(SearchName))
    return all(np.array_equal(each[:2], spans) for each in found)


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
    "back end equals plain": back_end_equals_plain,
    "save and load": save_and_load,
    "overfits a batch": overfits_a_batch,
}
