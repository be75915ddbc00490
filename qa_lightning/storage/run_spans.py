"""`spans.json`, a finished run's answers, so that a report need not ask the model again.

It holds no text: an answer is its offsets and its probability, under a hash of its question and
context.
"""

import functools
import hashlib
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from qa_lightning.atomic import write_text
from qa_lightning.data.files.examples import Example
from qa_lightning.scoring.competition import Answer
from qa_lightning.storage.run_folder import RunFolder, read_versioned

FORMAT_VERSION = 1

Spans = dict[str, tuple[int, int, float]]  # by a question's key: start, end and probability
Answered = tuple[list[Example], Mapping[str, Answer]]  # the answers are by id


class RunSpans(msgspec.Struct):
    format_version: int
    scored: Spans  # of the questions that gave the run its score
    tests: Spans


def question_keys(examples: Iterable[Example]) -> list[str]:
    """They depend on what a model reads, and not on a question's id, place or gold answers."""

    @functools.cache  # many questions may share one long context
    def hashed(text: str) -> str:
        return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()

    return [hashed(hashed(e.context) + e.question)[:16] for e in examples]


def write_run_spans(folder: RunFolder, scored: Answered, *tests: Answered) -> None:
    of_tests = {key: span for test in tests for key, span in _spans(*test).items()}
    kept = RunSpans(FORMAT_VERSION, _spans(*scored), of_tests)
    if kept.scored:
        write_text(folder.spans, msgspec.json.encode(kept).decode() + "\n")


def _spans(examples: Sequence[Example], answers: Mapping[str, Answer]) -> Spans:
    """An answer whose probability is unknown is left out, and so a report computes it."""
    found = zip(question_keys(examples), (answers.get(e.id) for e in examples), strict=True)
    return {
        key: (int(a.start), int(a.end), float(a.score)) for key, a in found if a and a.score >= 0
    }


def read_run_spans(folder: RunFolder) -> RunSpans | None:
    """None if it is not a finished run, or if it was finished by a release that kept none."""
    if not (folder.finished and (path := folder.spans).exists()):
        return None
    return read_versioned(path, RunSpans, FORMAT_VERSION)
