"""`python -m reproduce.typesetting RUN`: what wrapping and indenting a context costs a model."""

import argparse
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qa_lightning.errors import one_line_errors
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.evaluation import dev_file
from qa_lightning.reporting.tables import Table
from qa_lightning.scoring.metrics import score_each


def wrapped(text: str) -> str:
    """As in a Windows text file: lines of 72 characters, each with an indent and a CRLF."""
    lines = textwrap.wrap(text, 68, break_long_words=False, break_on_hyphens=False)
    return "".join(f"    {line}\r\n" for line in lines)


def measure(run: str | Path, data: Path | None, count: int) -> Table:
    engine = Engine([run])
    examples = engine.read(data or dev_file(engine)).examples
    chosen = np.random.default_rng(0).permutation(len(examples))[:count]
    examples, rows = [examples[n] for n in chosen], []
    for name, typeset in (("As it is", str), ("Wrapped and indented", wrapped)):
        pairs = [(e.question, typeset(e.context)) for e in examples]
        found = engine.answer(engine.pairs(pairs), abstain=False)
        said = {
            e.id: context[best.start : best.end]
            for e, (_, context), (best, *_) in zip(examples, pairs, found, strict=True)
        }
        exact, f1 = score_each(examples, said, "skip").mean(0)
        rows.append([name, f"{len(examples):,}", f"{exact:.2f}", f"{f1:.2f}"])
    return Table(["Context", "Questions", "EM", "F1"], rows)


def main(given: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m reproduce.typesetting", description=__doc__)
    parser.add_argument("run", help="a run folder, a model file or hf:NAME")
    parser.add_argument("--data", type=Path, help="default: its dev set")
    parser.add_argument("--questions", type=int, default=500, help="how many to draw")
    asked = parser.parse_args(given)
    with one_line_errors():
        print(measure(asked.run, asked.data, max(1, asked.questions)).plain())


if __name__ == "__main__":
    main()
