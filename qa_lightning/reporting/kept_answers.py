"""A model's answers, kept by the content of their questions, so that each is computed once.

A finished run holds its own in `spans.json`, and any others are in the cache. Neither holds text:
an answer is its offsets and its probability, under a hash of its question and context.
"""

import functools
import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from qa_lightning.atomic import write_text
from qa_lightning.cache import derived, digest_of
from qa_lightning.data.dataset import Questions
from qa_lightning.data.files.examples import Example
from qa_lightning.errors import QAError
from qa_lightning.inference.answers import Answer
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.identity import identity
from qa_lightning.storage.header import check_format_version
from qa_lightning.storage.run_folder import RunFolder, read_values

FORMAT_VERSION = 1  # of `spans.json`
CACHE_VERSION = 1

Spans = dict[str, tuple[int, int, float]]  # by a question's key: start, end and probability
Answered = tuple[Sequence[Example], Mapping[str, Answer]]  # the answers are by id


class RunSpans(msgspec.Struct):
    """`spans.json`."""

    format_version: int
    scored: Spans  # of the questions that gave the run its score
    tests: Spans


def question_keys(examples: Iterable[Example]) -> list[str]:
    """They depend on what a model reads, and not on a question's id, place or gold answers."""

    @functools.cache  # many questions may share one long context
    def hashed(text: str) -> str:
        return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()

    return [hashed(hashed(e.context) + e.question)[:16] for e in examples]


def evaluated_answers(questions: Questions, evaluation: Mapping[str, Any]) -> dict[str, Answer]:
    """By id, from the evaluation on `questions` that a checkpoint holds."""
    if "probabilities" not in evaluation:  # as in format 1; a report then asks the model again
        return {}
    corpus, answers = questions.corpus, {}
    columns = questions.indices, evaluation["spans"], evaluation["probabilities"]
    for i, (first, last), probability in zip(*(each.tolist() for each in columns), strict=True):
        if first >= 0:  # or the Trainer's limits left it out
            example, (start, end) = corpus.examples[i], corpus.characters(i, first, last)
            answers[example.id] = Answer(example.context[start:end], start, end, probability)
    return answers


def write_run_spans(folder: RunFolder, scored: Answered, *tests: Answered) -> None:
    of_tests = {key: span for test in tests for key, span in _spans(*test).items()}
    kept = RunSpans(FORMAT_VERSION, _spans(*scored), of_tests)
    if kept.scored:
        write_text(folder.spans, msgspec.json.encode(kept).decode() + "\n")


def _spans(examples: Sequence[Example], answers: Mapping[str, Answer]) -> Spans:
    found = zip(question_keys(examples), (answers.get(e.id) for e in examples), strict=True)
    return {key: (int(a.start), int(a.end), float(a.score)) for key, a in found if a}


def read_run_spans(folder: RunFolder) -> RunSpans | None:
    """None if it is not a finished run, or if it was finished by a release that kept none."""
    if not (folder.finished and (path := folder.spans).exists()):
        return None
    values = read_values(path)
    check_format_version(path, values, FORMAT_VERSION)
    try:
        return msgspec.convert(values, RunSpans)
    except msgspec.ValidationError as error:
        raise QAError(f"{path}: damaged: {error}") from error


def cached_spans(engine: Engine, examples: Mapping[str, Example]) -> Spans:
    """The model's answers to `examples`, which are given by their keys."""

    def answer() -> Spans:
        corpus = engine.pairs([(e.question, e.context) for e in examples.values()], Counter())
        found = zip(examples, engine.answer(corpus), strict=True)
        return {key: (int(a.start), int(a.end), float(a.score)) for key, (a,) in found}

    name = f"answers/{digest_of(CACHE_VERSION, identity(engine), sorted(examples))}.json"
    model = filter(Path.is_file, [engine.members[0].saved.path])
    with derived(name, lambda file: file.write(msgspec.json.encode(answer())), model) as file:
        return msgspec.json.decode(file.read(), type=Spans)
