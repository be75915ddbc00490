"""`python -m reproduce.documents RUN`: how a model answers from articles and from a collection."""

import argparse
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from qa_lightning.data.files.examples import Example
from qa_lightning.documents.collection import Documents
from qa_lightning.errors import QAError, one_line_errors
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.evaluation import dev_file
from qa_lightning.reporting.tables import Table
from qa_lightning.scoring.metrics import score
from reproduce.abstaining import answerable_in
from reproduce.folders import articles_of, numbered

FILE = "documents.json"
Figures = dict[str, float]


def measure(engine: Engine, data: Path | None = None, every: int = 1) -> Figures:
    """Each question is asked in the three ways in turn, so that drift meets them all alike."""
    examples = answerable_in(data := data or dev_file(engine))
    articles = articles_of(examples)
    if not (examples := [e for e in examples[::every] if len(articles[e.article]) > 1]):
        raise QAError(f"{data}: no article of its questions has two paragraphs")
    own = {name: numbered(paragraphs) for name, paragraphs in articles.items()}
    collection = numbered(*articles.values())

    said: dict[str, dict[str, str]] = defaultdict(dict)
    seconds: dict[str, float] = defaultdict(float)
    for e in tqdm(examples, unit=" questions", leave=False, disable=None):
        ways: dict[str, str | Documents] = {"paragraph": e.context, "article": own[e.article]}
        for way, read in (ways | {"collection": collection}).items():
            began = time.perf_counter()
            said[way][e.id] = engine.ask(e.question, read)[0].text
            seconds[way] += time.perf_counter() - began
    return {
        "format_version": 1,
        "questions": len(examples),
        "paragraphs": sum(map(len, articles.values())),
        **{f"{way}_f1": score(examples, each, "skip")["f1"] for way, each in said.items()},
        **{f"{way}_ms": 1000 * each / len(examples) for way, each in seconds.items()},
        "auc": _auc(engine, examples, articles),
    }


def _auc(engine: Engine, examples: Sequence[Example], articles: dict[str, list[str]]) -> float:
    """How often the best span of a right paragraph has a higher score than that of a wrong one."""
    random, scores = np.random.default_rng(0), []
    others = ([text for text in articles[e.article] if text != e.context] for e in examples)
    for texts in ([e.context for e in examples], [x[random.integers(len(x))] for x in others]):
        corpus = engine.pairs([(e.question, text) for e, text in zip(examples, texts, strict=True)])
        scores.append([best.score for (best,) in engine.answer(corpus, abstain=False)])
    right, wrong = scores[0], np.sort(scores[1])
    below = wrong.searchsorted(right, "left") + wrong.searchsorted(right, "right")  # ties: a half
    return float(below.mean() / 2 / len(wrong))


def rows(x: Figures) -> dict[str, str]:
    return {
        "F1 on the right paragraph": f"{x['paragraph_f1']:.1f}",
        "F1 on the whole article": f"{x['article_f1']:.1f}",
        f"F1 on all {x['paragraphs']:,} paragraphs": f"{x['collection_f1']:.1f}",
        "Their time, relative to one paragraph": f"{x['collection_ms'] / x['paragraph_ms']:.1f}×",
        "AUC of the score, for the right paragraph against another": f"{x['auc']:.3f}",
    }


def main(given: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m reproduce.documents", description=__doc__)
    parser.add_argument("run", help="a run folder, a model file or hf:NAME")
    parser.add_argument("--data", type=Path, help="default: its dev set")
    parser.add_argument("--every", type=int, default=1, help="ask only every nth question")
    arguments = parser.parse_args(given)
    with one_line_errors():
        figures = measure(Engine([arguments.run]), arguments.data, max(1, arguments.every))
        print(Table(["Measurement", arguments.run], [*rows(figures).items()]).plain())


if __name__ == "__main__":
    main()
