"""A question's time and memory against the size of a collection."""

import shutil
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Bench, Figure
from benchmarks.processes import measure, untrained_model

SETUP = """
import qa_lightning as qa
reader, documents = qa.Reader.load(sys.argv[1]), qa.Documents(sys.argv[2])
questions = open(sys.argv[3], encoding="utf-8").read().split("\\n")
reader.answer(questions[0], documents)
"""
QUESTIONS, A_FILE = 200, 1000


def collection(bench: Bench) -> Iterator[Figure]:
    """Of training paragraphs, each numbered so that none is a repeat. The index is built anew."""
    examples, random = bench.data.train.examples, np.random.default_rng(0)
    paragraphs = [text for text in dict.fromkeys(e.context for e in examples) if len(text) < 1500]
    asked = (
        " ".join(examples[n].question.split()) for n in random.choice(len(examples), QUESTIONS)
    )
    (questions := bench.scratch / "questions.txt").write_text("\n".join(asked), "utf-8")
    model, runs = untrained_model(bench, "experiment=documents"), []
    for size in (2_000, 100_000):
        (folder := bench.scratch / "documents").mkdir()
        for first in range(0, size, A_FILE):
            drawn = enumerate(random.integers(len(paragraphs), size=A_FILE), first)
            text = "\n\n".join(f"Item{n}. {paragraphs[at]}" for n, at in drawn)
            (folder / f"{first}.txt").write_text(text, "utf-8")
        task = "for question in questions: reader.answer(question, documents)"
        cache = str(bench.scratch / "cache")
        runs.append(measure(SETUP, task, model, folder, questions, QA_CACHE_DIR=cache))
        shutil.rmtree(folder)
    yield Figure("A question on 100,000 passages", 1000 * runs[1][0] / QUESTIONS, "ms")
    yield Figure("  against 2,000", runs[1][0] / runs[0][0], "× the time", at_most=3)
    yield Figure("  peak memory, with the indexing", runs[1][1], "MB", at_most=2000)
