"""`qa export` to ONNX: the network is traced, and checked against torch before it is written."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from qa_lightning.atomic import atomic_write
from qa_lightning.batch import Batch
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.files.examples import Example
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.errors import QAError, about, one_line
from qa_lightning.onnx import conversion
from qa_lightning.onnx.graph import Graph
from qa_lightning.onnx.runtime import InOnnx, feeds
from qa_lightning.scoring.steps import LONGEST_SEQUENCE
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.export import WordCounts, portable

TEXT = (
    "Ines Okafor founded the bakery in 1987, near the old bridge. It sells rye bread, employs 40 "
    "people and has three shops in Leeds. Zqxv, its café, opened on a Monday because of the rain. "
)
ASKED = ("Who founded the bakery?", "When?", "How many people does the bakery in Leeds employ?")
# The fraction of the probability that may lie on other spans than torch's.
TOLERANCE, TOLERANCE_OF_INT8 = 1e-3, 0.25


def export(
    saved: SavedModel, vectors: Vectors | None, output: Path, common_words: int, int8: bool
) -> WordCounts:
    conversion.check_installed()
    conversion.check_size(saved, vectors, common_words)
    saved, common, rows, counts = portable(saved, vectors, common_words)
    table = torch.cat([saved.network.embedding.table.data, rows])
    vocabulary = replace(saved.vocabulary, words=saved.vocabulary.words + common, first_own=None)
    network, example = saved.network, _batch(saved, vectors, [TEXT[:60], TEXT[:130]])
    try:
        with torch.no_grad():
            states = network.encode(*example.map(torch.tensor)[:3])
        facts = {"window": network.window, "state_sizes": [H.shape[2] for H in states[:2]]}
        graph = Graph(network, table, max(LONGEST_SEQUENCE, saved.config.search.max_tokens))
        model = conversion.traced(graph, feeds(example, **facts)[-1])  # type: ignore[arg-type]
        facts["token_by_token"] = graph.token_by_token
        data = conversion.with_header(model, saved, vocabulary, **facts)
        _check(saved, vectors, InOnnx(output, data=data), TOLERANCE)
    except Exception as error:  # of the tracer, of the runtime, or of a user's own part
        raise QAError(f"{_parts(saved)}: cannot be exported: {one_line(error)[:200]}") from error
    if int8:
        data = conversion.with_header(conversion.quantised(model), saved, vocabulary, **facts)
        with about(f"--int8: does not suit {saved.path}"):
            _check(saved, vectors, InOnnx(output, data=data), TOLERANCE_OF_INT8)
    with atomic_write(output) as file:
        file.write(data)
    return counts


def _batch(saved: SavedModel, vectors: Vectors | None, contexts: Sequence[str]) -> Batch:
    vocabulary = saved.vocabulary
    examples = [Example("", "", text, ASKED[n % 3], [], None) for n, text in enumerate(contexts)]
    corpus = Corpus.of(examples, None, vocabulary.tokenizer, vocabulary.subwords)
    lookup = vocabulary.look_up(corpus.words, vectors)
    spelling = saved.network.embedding.reads_spelling
    return Questions(corpus, lookup, spelling=spelling)[np.arange(len(contexts))]


def _check(saved: SavedModel, vectors: Vectors | None, exported: InOnnx, tolerance: float) -> None:
    """On other shapes than the traced one: one token, a mixed batch, and several windows."""
    long = TEXT * (1 + min(exported.saved.header["window"], 2000) // 35)
    moved = []
    for contexts in (["Leeds"], [TEXT[:n] for n in (20, 200, 75, 160, 110)], [long]):
        batch = _batch(saved, vectors, contexts)
        K = min(15, batch.context.words.shape[1])
        with torch.no_grad():
            both = saved.network(batch.map(torch.tensor)).for_search(), exported.point(batch)
        ours, theirs = (np.exp(each.span_scores(K)) for each in both)
        moved += (np.abs(ours - theirs).sum((1, 2)) / 2).tolist()
        if both[0].odds is not None:
            sure = [np.tanh(np.asarray(each.odds) / 2) for each in both]
            moved += (np.abs(sure[0] - sure[1]) / 2).tolist()
    # One question in a few is a close call, which any rounding to 8 bits can turn.
    if not (found := np.max(moved) if tolerance == TOLERANCE else np.mean(moved)) <= tolerance:
        raise QAError(f"its answers differ from torch's, by {found:.1%} of the probability")


def _parts(saved: SavedModel) -> str:
    """A user's own parts if it has any, and otherwise all three."""
    config = saved.config
    names = config.embedding.name, config.encoder["name"], config.decoder["name"]
    parts = dict(zip(("embedding", "encoder", "decoder"), names, strict=True))
    homes = {group: type(getattr(saved.network, group)).__module__ for group in parts}
    own = [group for group in parts if not homes[group].startswith("qa_lightning.model.")]
    return " ".join(f"{group}={parts[group]}" for group in own or parts)
