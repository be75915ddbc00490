"""The data of the example browser on a run's page."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qa_lightning.data.files.examples import Example
from qa_lightning.errors import QAError
from qa_lightning.reporting.analysis import Analysis, answer_length, question_type
from qa_lightning.reporting.errors import gold_places, locate, occurrences
from qa_lightning.reporting.systems import System

HEAT_MAPS_A_CLASS = 12
WIDEST = 2500  # characters of context; a wider heat map cannot be read


def browser_data(
    systems: Sequence[System], analyses: Sequence[Analysis], plugins: Sequence[Path]
) -> dict[str, Any]:
    """Questions with heat maps, a random few of each class, come first."""
    first = next((a for a, s in zip(analyses, systems, strict=True) if s.model), analyses[0])
    contexts: dict[str, int] = {}
    drawn: Counter[str] = Counter()
    items = []
    for i in np.random.default_rng(0).permutation(len(first.examples)).tolist():
        example, kind = first.examples[i], first.classes[i]
        answers = [_answer(each, i) for each in analyses]
        if drawn[kind] < HEAT_MAPS_A_CLASS and len(example.context) <= WIDEST:
            drawn[kind] += 1
            for answer, system in zip(answers, systems, strict=True):
                answer["maps"] = _heat_maps(system, example)
        items.append(
            {
                "id": example.id,
                "question": example.question,
                "word": question_type(example.question),
                "length": answer_length(example),
                "context": contexts.setdefault(example.context, len(contexts)),
                "gold": list(dict.fromkeys(example.answers)),
                "spans": [span for _, span in gold_places(example)],
                "doubt": example.doubt,
                "answers": answers,
            }
        )
    items.sort(key=lambda item: not any(answer.get("maps") for answer in item["answers"]))
    options = [word for file in plugins for word in ("--plugin", str(file))]
    commands = [s.model and shlex.join(["qa", "inspect", s.name, *options]) for s in systems]
    return {"contexts": list(contexts), "items": items, "commands": commands}


def _answer(analysis: Analysis, i: int) -> dict[str, Any]:
    example, text, span = analysis.examples[i], analysis.predictions[i], analysis.spans[i]
    answer = {"text": text, "f1": round(analysis.scores[i, 1], 3), "kind": analysis.classes[i]}
    if text and not span:
        answer["occurrences"] = len(occurrences(text, example.context))
    return answer | {"span": (span or locate(example, text)) if text else None}


def _heat_maps(system: System, example: Example) -> dict[str, Any] | None:
    """The context's tokens, and rows of percentages over them."""
    if not system.model:
        return None
    try:
        found = system.model.engine.inspect(example.question, example.context)
    except QAError:  # the question is unusable
        return None

    def percent(values: np.ndarray) -> Any:
        return np.rint(100 * values).astype(int).tolist()

    return {
        "offsets": found.offsets.tolist(),
        "start": percent(found.start),
        "end": percent(found.end),
        "asked": found.question_tokens,
        "attention": [(name, percent(weights.T)) for name, weights in found.attention.items()],
    }
