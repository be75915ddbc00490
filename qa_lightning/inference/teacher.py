"""What a teacher makes of the training questions. It reads each once, and the cache keeps that."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import IO

import numpy as np
import torch
from tqdm import tqdm

from qa_lightning.atomic import temporary_folder
from qa_lightning.cache import derived, digest_of, tidy
from qa_lightning.config import Config
from qa_lightning.data.dataset import Questions, Taught
from qa_lightning.data.text.tokenizer import covering_tokens
from qa_lightning.errors import about
from qa_lightning.inference.engine import Engine
from qa_lightning.model.contracts import NeededTeacher
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.training.process import rank

CACHE_VERSION = 1
SPANS = 32  # for each question; they stand for the teacher's whole distribution
FEWEST, MOST = 64, 512  # questions in an entry of the cache, which is all that a stop can lose
Pair = tuple[str, str]  # a question and a context


class Teacher:
    def __init__(self, needed: NeededTeacher, config: Config) -> None:
        self.needed, self.device = needed, "cpu" if needed.int8 else _device(config)
        self.in_bf16 = config.trainer["precision"] == "bf16-mixed" and not needed.int8
        with about("loss.teacher"):
            self.as_named = Engine(needed.runs, device=self.device)
        # It changes when the teacher is replaced or trained further.
        self.fingerprint = digest_of(*(each.weights_identity() for each in self.as_named.members))

    def consult(self, questions: Questions) -> Taught:
        """The spans are counted in the tokens of the whole contexts, so call it before cropping."""
        name, pairs = (self.as_named.identity(), self.in_bf16, self.needed.int8), questions.pairs
        wanted = np.flatnonzero(~questions.distracted | self.needed.wrong_paragraphs).tolist()
        characters, log_p, none = _nothing_said(len(pairs))
        shown = {"unit": " questions", "file": sys.stderr, "disable": rank() > 0, "smoothing": 0.05}
        seconds = 1 if sys.stderr.isatty() else 60
        with tqdm(total=len(wanted), desc="The teacher reads", mininterval=seconds, **shown) as bar:
            for group in _groups(questions, wanted):
                asked = [pairs[n] for n in group]
                entry = f"teachers/{digest_of(CACHE_VERSION, name, SPANS, asked)}.npz"
                # An entry holds only numbers, so it may outlast the files that it was made from.
                with derived(entry, partial(self.read, asked), [], one_of_many=True) as file:
                    characters[group], log_p[group], none[group] = np.load(file).values()
                bar.update(len(group))
        tidy()
        return _in_tokens(questions, characters, log_p, none)

    @cached_property
    def engine(self) -> Engine:
        """An export takes a while, so it waits for a question that is not in the cache."""
        if not self.needed.int8:
            return self.as_named
        with temporary_folder() as folder:
            runs: list[str | Path] = list(self.needed.runs)
            for n, member in enumerate(self.as_named.members):
                if isinstance(member.saved, SavedModel) and member.saved.vocabulary.subwords:
                    runs[n] = _exported_in_int8(member.saved, Path(folder, f"{n}.onnx"))
            return Engine(runs)

    def read(self, pairs: Sequence[Pair], file: IO[bytes]) -> None:
        characters, log_p, none = _nothing_said(len(pairs))
        corpus = self.engine.pairs(pairs, Counter())
        with torch.autocast(torch.device(self.device).type, torch.bfloat16, self.in_bf16):
            beliefs = list(self.engine.beliefs(corpus, SPANS))
        for n, (answers, unanswerable) in enumerate(beliefs):
            for k, answer in enumerate(each for each in answers if each.score > 0):
                characters[n, k], log_p[n, k] = (answer.start, answer.end), math.log(answer.score)
            if answers and unanswerable is not None:
                none[n] = unanswerable
        np.savez(file, characters, log_p, none)


def _exported_in_int8(saved: SavedModel, path: Path) -> Path:
    from qa_lightning.onnx.export import export  # which needs the extra `onnx`

    with about("loss.int8"):
        export(saved, None, path, common_words=0, int8=True)
    return path


def _nothing_said(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The spans' character offsets, their log-probabilities, and the probability of no answer."""
    characters = np.zeros((count, SPANS, 2), np.int32)
    log_p = np.full((count, SPANS), -np.inf, np.float32)
    return characters, log_p, np.full(count, np.nan, np.float32)


def _device(config: Config) -> str:
    if config.trainer["accelerator"] in ("auto", "gpu", "cuda") and torch.cuda.is_available():
        return f"cuda:{rank() % torch.cuda.device_count()}"
    return "cpu"


def _groups(questions: Questions, wanted: list[int]) -> Iterator[list[int]]:
    """They end with an article, so that runs with different holdouts share most of them."""
    keys = list(zip((e.article for e in questions.examples), questions.distracted, strict=True))
    group: list[int] = []
    for _, article in groupby(wanted, keys.__getitem__):
        group += article
        if len(group) >= FEWEST:
            yield from (group[first : first + MOST] for first in range(0, len(group), MOST))
            group = []
    if group:
        yield group


def _in_tokens(
    questions: Questions, characters: np.ndarray, log_p: np.ndarray, none: np.ndarray
) -> Taught:
    spans = np.zeros(characters.shape, np.int64)
    for n, (first, length) in enumerate(questions.context):
        offsets = questions.corpus.offsets[first : first + length]
        spans[n] = [covering_tokens(offsets, *span) for span in characters[n].tolist()]
    return Taught(spans, log_p, none).within(questions.context[:, 1])
