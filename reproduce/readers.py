"""The readers that are ranked at one budget: what their records add, and their table and chart."""

import json
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from qa_lightning.data import public_sets
from qa_lightning.data.corpus import Corpus
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.evaluation import dev_file, evaluate
from qa_lightning.machine import hardware, torch_restored
from qa_lightning.reporting import plots
from qa_lightning.reporting.tables import Table
from reproduce import plan
from reproduce.records import Record, Records

FILE = "reader.json"
AMAZON = "amazon_reviews_v1.0.json"
TIMED_QUESTIONS = 200


def measure(run: Path) -> dict[str, object]:
    """The figures that need the checkpoint, which a record does not keep."""
    engine, reviews = Engine([run]), public_sets.find(AMAZON)
    examples = Corpus.read(dev_file(engine)).examples
    timed = examples[:: max(1, len(examples) // TIMED_QUESTIONS)]
    figures = {"format_version": 1, "amazon_f1": reviews and evaluate(engine, reviews).scores["f1"]}
    with torch_restored():
        torch.set_num_threads(1)
        engine.ask(timed[0].question, timed[0].context)
        began = time.thread_time()  # other runs may be training on the same cores
        for example in timed:
            engine.ask(example.question, example.context)
        milliseconds = 1000 * (time.thread_time() - began) / len(timed)
        return figures | {"question_ms": milliseconds, "hardware": hardware(torch.device("cpu"))}


def _recorded(records: Records) -> dict[str, list[Record]]:
    """By encoder, a record for each seed that has one."""
    return {
        encoder: list(filter(None, map(records.get, seeds)))
        for encoder, seeds in plan.READERS.items()
    }


def _timed_on(records: Records) -> str:
    """The hardware that most encoders have run on. Times from any other would not compare."""
    encoders: Counter[str] = Counter()  # how many have run on each kind of hardware
    for seeds in _recorded(records).values():
        encoders.update(sorted({record.result.hardware for record in seeds}))
    return max(encoders, key=encoders.__getitem__, default="")


def _figures(records: Records) -> dict[str, dict[str, np.ndarray]]:
    """For each encoder that has a record, best first, each figure's value for each seed."""
    found, timed_on = {}, _timed_on(records)
    for encoder, seeds in _recorded(records).items():
        if rows := [_row(record, timed_on) for record in seeds]:
            found[encoder] = {
                key: np.array([row[key] for row in rows if row[key] is not None]) for key in rows[0]
            }
    return dict(sorted(found.items(), key=lambda item: -item[1]["dev"].mean()))


def _row(record: Record, timed_on: str) -> dict[str, float | None]:
    measured = json.loads((record.folder / FILE).read_bytes())
    return {
        "dev": record.result.f1,
        "amazon": measured["amazon_f1"],
        "parameters": json.loads((record.folder / "result.json").read_bytes())["parameters"],
        "minutes": record.result.train_seconds / 60 if record.result.hardware == timed_on else None,
        "milliseconds": measured["question_ms"] if measured["hardware"] == timed_on else None,
    }


def table(records: Records) -> Table:
    def mean(values: np.ndarray, form: Callable[[float], str]) -> str:
        return form(values.mean()) if len(values) else ""

    def with_seeds(values: np.ndarray) -> str:
        each = f" ({', '.join(f'{x:.1f}' for x in values)})" if len(values) > 1 else ""
        return mean(values, "{:.1f}".format) + each

    found, timed_on = _figures(records), _timed_on(records)
    rows = [
        [
            encoder,
            str(len(x["dev"])),
            with_seeds(x["dev"]),
            with_seeds(x["amazon"]),
            mean(x["parameters"], "{:,.0f}".format),
            mean(x["minutes"], "{:.0f} min".format),
            mean(x["milliseconds"], "{:.1f} ms".format),
            timed_on if len(x["minutes"]) else "",
        ]
        for encoder, x in found.items()
    ]
    rows += [[name, "not run", *[""] * 6] for name in plan.READERS if name not in found]
    columns = "Encoder", "Seeds", "F1 on dev", "F1 on Amazon", "Parameters", "Training"
    return Table([*columns, "A question", "Timed on"], rows)


def in_brief(records: Records) -> Table:
    whole = table(records)
    kept = [whole.columns.index(name) for name in ("Encoder", "F1 on dev", "Parameters")]
    return Table([whole.columns[n] for n in kept], [[row[n] for n in kept] for row in whole.rows])


def chart(records: Records) -> str:
    """The chart of `qa report`, with the time for a question as a further cost."""
    found = _figures(records)
    scores = {"F1 on dev": "dev", "F1 on Amazon": "amazon"}
    costs = {"parameters": "parameters", "minutes of training": "minutes"}
    costs["ms for a question"] = "milliseconds"
    missing = [name for name in plan.READERS if name not in found]

    def panels(keys: dict[str, str]) -> dict[str, list[np.ndarray]]:
        blank = [np.array([])] * len(missing)
        return {title: [x[key] for x in found.values()] + blank for title, key in keys.items()}

    labels = [*found, *(f"{name} (not run)" for name in missing)]
    return plots.drawn(plots.by_setting(labels, panels(scores), panels(costs))).decode()
