"""The data of the example browser on a run's page."""

import shlex
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from qa_lightning.data.files.examples import Example
from qa_lightning.errors import QAError
from qa_lightning.inference.engine import Engine
from qa_lightning.reporting.analysis import Analysis, answer_length, question_type
from qa_lightning.reporting.errors import gold_places, locate, occurrences
from qa_lightning.reporting.systems import System
from qa_lightning.shipped import BUILTIN_TORCH, is_builtin

HEAT_MAPS_A_CLASS = 12
WIDEST = 2500  # characters of context; a wider heat map cannot be read


def browser_data(
    systems: Sequence[System], analyses: Sequence[Analysis], plugins: Sequence[Path]
) -> dict[str, Any]:
    """Questions with heat maps, a random few of each class, come first."""
    first = next((a for a, s in zip(analyses, systems, strict=True) if s.model), analyses[0])
    engines = [_inspected(system) for system in systems]
    contexts: dict[str, int] = {}
    drawn: Counter[str] = Counter()
    items = []
    for i in np.random.default_rng(0).permutation(len(first.examples)).tolist():
        example, kind = first.examples[i], first.classes[i]
        answers = [_answer(each, i) for each in analyses]
        if drawn[kind] < HEAT_MAPS_A_CLASS and len(example.context) <= WIDEST:
            drawn[kind] += 1
            for answer, engine in zip(answers, engines, strict=True):
                answer["maps"] = engine and _heat_maps(engine, example)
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
    commands = [
        engine and shlex.join(["qa", "inspect", system.name, *options])
        for system, engine in zip(systems, engines, strict=True)
    ]
    whys = [engine and _why_no_attention(engine) for engine in engines]
    return {"contexts": list(contexts), "items": items, "commands": commands, "noAttention": whys}


def _inspected(system: System) -> Engine | None:
    """The built-in reader answers through ONNX, and only its torch form shows attention."""
    if not (system.model and system.model.has_weights):
        return None
    if is_builtin(system.model.path) and find_spec("torch"):
        return Engine([BUILTIN_TORCH])
    return system.model.engine


def _why_no_attention(engine: Engine) -> str:
    """For heat maps that turn out to have none."""
    saved = engine.members[0].saved
    if saved.path.suffix.lower() == ".onnx":
        return "An ONNX model does not give its attention. The run or a .pt export of it does."
    return f"The encoder, {saved.config.encoder['name']}, gives no attention maps."


def _answer(analysis: Analysis, i: int) -> dict[str, Any]:
    example, text, span = analysis.examples[i], analysis.predictions[i], analysis.spans[i]
    answer = {"text": text, "f1": round(analysis.scores[i, 1], 3), "kind": analysis.classes[i]}
    if text and not span:
        answer["occurrences"] = len(occurrences(text, example.context))
    return answer | {"span": (span or locate(example, text)) if text else None}


def _heat_maps(engine: Engine, example: Example) -> dict[str, Any] | None:
    """The context's tokens, and rows of weights over them."""
    try:
        found = engine.inspect(example.question, example.context)
    except QAError:  # the question is unusable
        return None

    def roots(values: np.ndarray) -> Any:
        """In thousandths. They are short, and tell apart the small weights of a flat map."""
        return np.rint(1000 * np.sqrt(values.clip(min=0))).astype(int).tolist()

    return {
        "offsets": found.offsets.tolist(),
        "start": roots(found.start),
        "end": roots(found.end),
        "peak": int(found.start.argmax()),
        "asked": found.question_tokens,
        "attention": [(name, roots(weights.T)) for name, weights in found.attention.items()],
    }
