"""`python -m reproduce.folders RUN`: fits the rule by which a model declines on documents."""

import argparse
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from qa_lightning.data import public_sets
from qa_lightning.data.files.examples import Example
from qa_lightning.documents.collection import Documents
from qa_lightning.documents.long_texts import EVIDENCE, evidence
from qa_lightning.errors import one_line_errors
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.evaluation import dev_file
from qa_lightning.scoring.abstaining import NEVER
from reproduce.abstaining import (
    Beliefs,
    answerable_in,
    held_out,
    on_their_own_paragraphs,
    with_and_without,
)

QUERIES = "search_queries.jsonl"
DECLINED = 85  # percent of the questions on other articles, on the holdout's largest folders
FILLING, FEW = 12, 4  # training articles that enlarge those folders; paragraphs of the smallest
Figures = dict[str, float]
Trial = tuple[Example, Documents, bool]  # the last says whether the documents hold the answer


def articles_of(examples: Iterable[Example]) -> dict[str, list[str]]:
    """Each article's paragraphs, in order."""
    articles: dict[str, dict[str, None]] = defaultdict(dict)
    for example in examples:
        articles[example.article][example.context] = None
    return {name: list(paragraphs) for name, paragraphs in articles.items()}


def folder_of(files: Mapping[str, Sequence[str]]) -> Documents:
    """A text file of each name, with those paragraphs."""
    with tempfile.TemporaryDirectory() as folder:
        for name, paragraphs in files.items():
            text = "\n\n".join(paragraphs).encode(errors="replace")
            Path(folder, re.sub(r'[/\\:*?"<>|]|^\.', " ", name) + ".txt").write_bytes(text)
        return Documents(folder)


def numbered(*articles: Sequence[str]) -> Documents:
    """Their names tell nothing."""
    return folder_of({f"article {n}": each for n, each in enumerate(articles, 1)})


def measure(engine: Engine) -> Figures:
    """For a record: on every other article of the dev set, and on the search queries."""
    examples = answerable_in(dev_file(engine))
    kept = dict(list(articles_of(examples).items())[::2])
    inside = [e.article in kept for e in examples]
    figures = _measured("half", engine, examples, inside, numbered(*kept.values()))
    if path := public_sets.find(QUERIES):
        rows = [json.loads(line) for line in path.read_bytes().splitlines()]
        examples = [
            Example(x["id"], x["title"], x["context"], x["question"], x["answers"], None)
            for x in rows
        ]
        inside = [row["in_folder"] for row in rows]
        kept = articles_of(e for e, is_inside in zip(examples, inside, strict=True) if is_inside)
        figures |= _measured("queries", engine, examples, inside, folder_of(kept))
        own = on_their_own_paragraphs(engine, examples)
        figures["queries_paragraph_f1"] = own.f1(engine.rule)
        figures["queries_paragraph_f1_never_abstaining"] = own.f1(NEVER)
    return figures


def _measured(
    name: str, engine: Engine, examples: Sequence[Example], inside: list[bool], folder: Documents
) -> Figures:
    def beliefs(wanted: bool) -> Beliefs:
        asked = [e for e, is_inside in zip(examples, inside, strict=True) if is_inside == wanted]
        return Beliefs.of(engine, asked, [folder] * len(asked))

    own, rule = beliefs(True), engine.rule_on_documents
    return {
        f"{name}_f1": own.f1(rule),
        f"{name}_f1_never_abstaining": own.f1(NEVER),
        f"{name}_declined": beliefs(False).declined(rule),
    }


def rows(x: Figures) -> dict[str, str]:
    found = {
        "F1 on a folder of every other article": with_and_without(x, "half_f1"),
        "Declined there, of the questions on the other articles": f"{x['half_declined']:.1f}%",
    }
    if "queries_f1" in x:
        found["F1 on the search queries' paragraphs"] = with_and_without(x, "queries_paragraph_f1")
        found["F1 on a folder of 473 of those"] = with_and_without(x, "queries_f1")
        found["Declined there, of the other queries"] = f"{x['queries_declined']:.1f}%"
    return found


def trials(trained: Sequence[Example], held: Sequence[Example]) -> Iterator[list[Trial]]:
    """On folders of three sizes, the largest first. Each question meets a right and a wrong one.

    Every other question is typed as into a search box.
    """
    held = [_informal(e) if n % 2 else e for n, e in enumerate(held)]
    articles, others = articles_of(held), list(articles_of(trained).values())
    names, texts = list(articles), list(articles.values())
    large = [numbered(*texts[k::2], *others[k::2][:FILLING]) for k in (0, 1)]
    single = [numbered(text) for text in texts]
    few = [numbered(text[:FEW]) for text in texts]
    for folders, asked in (
        (large, held),
        (single, held[::3]),
        (few, [e for e in held if e.context in articles[e.article][:FEW]]),
    ):
        yield [
            (e, folders[(names.index(e.article) + wrong) % len(folders)], not wrong)
            for e in asked
            for wrong in (0, 1)
        ]


def _informal(e: Example) -> Example:
    return Example(e.id, e.article, e.context, e.question.lower().rstrip("? "), e.answers, None)


def fit(engine: Engine) -> np.ndarray:
    """`EVIDENCE`, by a logistic regression in which the model's own log-odds have a weight of 1."""
    sizes = list(trials(*held_out(engine)))
    examples, folders, holds = zip(*(trial for size in sizes for trial in size), strict=True)
    _, none = np.array(Beliefs.of(engine, examples, folders).probabilities).T.clip(1e-9, 1 - 1e-9)
    asked = zip(examples, folders, strict=True)
    X = np.array([evidence(f.ranking.best(e.question, 1, engine.table)[0]) for e, f in asked])
    odds, y, w = np.log((1 - none) / none) - X @ EVIDENCE, np.array(holds), np.zeros(X.shape[1])
    for _ in range(100):  # Newton's method, with short steps because the odds start far from zero
        p = 1 / (1 + np.exp(-odds - X @ w))
        w += 0.25 * np.linalg.solve((X.T * p * (1 - p)) @ X + 1e-3 * np.eye(len(w)), X.T @ (y - p))
    large = slice(len(sizes[0]))
    w[-1] -= np.percentile((odds + X @ w)[large][~y[large]], DECLINED)
    return w


def main(given: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m reproduce.folders", description=__doc__)
    parser.add_argument("run", help="a run folder or a model file")
    with one_line_errors():
        weights = fit(Engine([parser.parse_args(given).run]))
    print("EVIDENCE =", ", ".join(f"{each:.2f}" for each in weights))


if __name__ == "__main__":
    main()
