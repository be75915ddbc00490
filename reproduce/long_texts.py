"""`python -m reproduce.long_texts RUN`: a long text read whole, against its best passages."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from qa_lightning.documents.long_texts import PASSAGES
from qa_lightning.errors import one_line_errors
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.evaluation import dev_file
from qa_lightning.reporting.tables import Table
from qa_lightning.scoring.comparison import compare
from qa_lightning.scoring.metrics import score_each
from reproduce.documents import questions_in_articles


def measure(run: str | Path, data: Path | None, every: int, lengths: Sequence[int]) -> Table:
    """A row for each length in characters. A length of 0 stands for the whole article."""
    engine = Engine([run])
    engine.window = sys.maxsize  # so that no text counts as long
    examples, articles = questions_in_articles(data or dev_file(engine), every)
    rows = []
    for length in lengths:
        random, whole, in_passages = np.random.default_rng(0), {}, {}
        for e in tqdm(examples, unit=" questions", leave=False, disable=None):
            text = excerpt(list(articles[e.article]), e.context, length or sys.maxsize, random)
            whole[e.id] = engine.ask(e.question, text)[0].text
            in_passages[e.id] = engine.ask(e.question, text, passages=PASSAGES)[0].text
        before, after = (score_each(examples, x, "skip")[None, :, 1] for x in (whole, in_passages))
        given = f"{length:,} characters" if length else "The whole article"
        scores = f"{before.mean():.1f}", f"{after.mean():.1f}", str(compare(after, before))
        rows.append([given, f"{len(examples):,}", *scores])
    return Table(["Given", "Questions", "F1, read whole", "F1, in passages", "Difference"], rows)


def excerpt(paragraphs: list[str], right: str, length: int, random: np.random.Generator) -> str:
    """Paragraphs are added before or after the `right` one, at random, until it is that long."""
    first = last = paragraphs.index(right)
    while sum(map(len, paragraphs[first : last + 1])) < length:
        longer = (first - 1, last), (first, last + 1)
        if not (sides := [(a, b) for a, b in longer if a >= 0 and b < len(paragraphs)]):
            break
        first, last = sides[random.integers(len(sides))]
    return "\n\n".join(paragraphs[first : last + 1])


def main(given: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m reproduce.long_texts", description=__doc__)
    parser.add_argument("run", help="a run folder, a model file or hf:NAME")
    parser.add_argument("--data", type=Path, help="default: its dev set")
    parser.add_argument("--every", type=int, default=1, help="ask only every nth question")
    parser.add_argument(
        "--characters", type=int, nargs="+", default=[0], help="default: 0, the whole article"
    )
    asked = parser.parse_args(given)
    with one_line_errors():
        print(measure(asked.run, asked.data, max(1, asked.every), asked.characters).plain())


if __name__ == "__main__":
    main()
