"""What a teacher makes of the training questions. It reads each once, and the cache keeps that."""

import math
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import IO

import numpy as np
import torch
from tqdm import tqdm

from qa_lightning.cache import derived, digest_of, tidy
from qa_lightning.config import Config, listed
from qa_lightning.data.dataset import Questions, Taught
from qa_lightning.data.text.tokenizer import covering_tokens
from qa_lightning.errors import QAError
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.identity import identity
from qa_lightning.training.ranks import rank

CACHE_VERSION = 1
SPANS = 32  # for each question; they stand for the teacher's whole distribution
FEWEST, MOST = 64, 512  # questions in an entry of the cache, which is all that a stop can lose
Pair = tuple[str, str]  # a question and a context


def consult(config: Config, questions: Questions) -> Taught:
    """The spans are counted in the tokens of the whole contexts, so call it before cropping."""
    runs = listed(config.loss["teacher"])
    device, in_bf16 = _device(config), config.trainer["precision"] == "bf16-mixed"
    try:
        engine = Engine(runs, device=device)
    except QAError as error:
        raise QAError(f"loss.teacher: {error}") from error
    name, pairs = identity(engine), questions.pairs
    read = torch.autocast(torch.device(device).type, torch.bfloat16, in_bf16)(_read)
    characters = np.zeros((len(pairs), SPANS, 2), np.int64)
    log_p, none = np.zeros((len(pairs), SPANS), np.float32), np.zeros(len(pairs), np.float32)
    shown = {"unit": " questions", "file": sys.stderr, "disable": rank() > 0, "smoothing": 0.05}
    seconds = 1 if sys.stderr.isatty() else 60
    with tqdm(total=len(pairs), desc="The teacher reads", mininterval=seconds, **shown) as bar:
        for group in _groups(questions):
            asked = [pairs[n] for n in group]
            entry = f"teachers/{digest_of(CACHE_VERSION, name, in_bf16, SPANS, asked)}.npz"
            # An entry holds only numbers, so it may outlast the files that it was made from.
            with derived(entry, partial(read, engine, asked), [], one_of_many=True) as file:
                characters[group], log_p[group], none[group] = np.load(file).values()
            bar.update(len(group))
    tidy()
    return _in_tokens(questions, characters, log_p, none)


def _device(config: Config) -> str:
    if config.trainer["accelerator"] in ("auto", "gpu", "cuda") and torch.cuda.is_available():
        return f"cuda:{rank() % torch.cuda.device_count()}"
    return "cpu"


def _groups(questions: Questions) -> Iterator[list[int]]:
    """They end with an article, so that runs with different holdouts share most of them."""
    keys = list(zip((e.article for e in questions.examples), questions.distracted, strict=True))
    group: list[int] = []
    for _, article in groupby(range(len(keys)), keys.__getitem__):
        group += article
        if len(group) >= FEWEST:
            yield from (group[first : first + MOST] for first in range(0, len(group), MOST))
            group = []
    if group:
        yield group


def _read(engine: Engine, pairs: Sequence[Pair], file: IO[bytes]) -> None:
    characters = np.zeros((len(pairs), SPANS, 2), np.int32)
    log_p = np.full((len(pairs), SPANS), -np.inf, np.float32)
    none = np.full(len(pairs), np.nan, np.float32)
    corpus = engine.pairs(pairs, Counter())
    for n, (answers, unanswerable) in enumerate(engine.beliefs(corpus, SPANS)):
        for k, answer in enumerate(each for each in answers if each.score > 0):
            characters[n, k], log_p[n, k] = (answer.start, answer.end), math.log(answer.score)
        if answers and unanswerable is not None:
            none[n] = unanswerable
    np.savez(file, characters, log_p, none)


def _in_tokens(
    questions: Questions, characters: np.ndarray, log_p: np.ndarray, none: np.ndarray
) -> Taught:
    spans = np.zeros_like(characters)
    for n, (first, length) in enumerate(questions.context):
        offsets = questions.corpus.offsets[first : first + length]
        spans[n] = [covering_tokens(offsets, *span) for span in characters[n].tolist()]
    return Taught(spans, log_p, none).within(questions.context[:, 1])
