"""A finished run's score on each question, so that it can be compared without its data files.

The file holds no text.
"""

from collections.abc import Mapping, Sequence

import msgspec

from qa_lightning.atomic import write_text
from qa_lightning.cache import digest_of
from qa_lightning.data.files.examples import Example
from qa_lightning.scoring.metrics import score_answer
from qa_lightning.scoring.unanswerable import Unanswerable, is_scored
from qa_lightning.storage.run_folder import RunFolder, read_versioned

FILE, FORMAT_VERSION = "question_scores.json", 1


class SplitScores(msgspec.Struct):
    questions: str  # the `labels_digest` of those below
    scores: list[tuple[bool, float, float]]  # whether it has an answer, exact match and F1


class _Stored(msgspec.Struct):
    format_version: int
    splits: dict[str, SplitScores]


def labels_digest(examples: Sequence[Example]) -> str:
    """Equal for two sets that ask the same labelled questions in the same order."""
    labelled = [example for example in examples if is_scored(example, "score")]
    contexts: dict[str, int] = {}  # many questions may share one long context
    asked = [
        (contexts.setdefault(e.context, len(contexts)), e.question, list(e.answers))
        for e in labelled
    ]
    return digest_of(list(contexts), asked)


def write_question_scores(
    folder: RunFolder,
    answers: Mapping[str, tuple[Sequence[Example], Mapping[str, str]]],
    unanswerable: Unanswerable,
) -> None:
    """`answers` has each split's questions and predictions.

    Unanswerable questions are always kept, for a comparison with a model that can abstain.
    """

    def scored(example: Example, prediction: str | None) -> tuple[bool, float, float]:
        golds = tuple(example.answers)
        return bool(golds), *score_answer(prediction, golds, unanswerable if golds else "score")

    splits = {
        split: SplitScores(
            labels_digest(examples),
            [scored(e, predictions.get(e.id)) for e in examples if is_scored(e, "score")],
        )
        for split, (examples, predictions) in answers.items()
    }
    write_text(folder.path / FILE, msgspec.json.encode(_Stored(FORMAT_VERSION, splits)).decode())


def read_question_scores(folder: RunFolder) -> dict[str, SplitScores]:
    """By split. It is empty for a run of a release that kept none."""
    path = folder.path / FILE
    return read_versioned(path, _Stored, FORMAT_VERSION).splits if path.exists() else {}
