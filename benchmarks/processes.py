"""Time and peak memory of whole tasks, each in a process of its own, on the CPU."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import Bench, Figure
from qa_lightning.data.files.examples import read_examples
from qa_lightning.inference.member import Member
from qa_lightning.inference.reader import Reader
from qa_lightning.model.build import build_network
from qa_lightning.shipped import BUILTIN_TORCH
from qa_lightning.storage import checkpoint, hub
from qa_lightning.storage.export import export

MEASURE = """
import json, sys, time
{setup}
def megabytes(field):
    return int(open("/proc/self/status").read().split(field)[1].split()[0]) / 1000
before, began = megabytes("VmRSS:"), time.perf_counter()
{task}
print(json.dumps([time.perf_counter() - began, megabytes("VmHWM:"), megabytes("VmHWM:") - before]))
"""
PREPARE = """
from qa_lightning.config import Config
from qa_lightning.training.datamodule import SquadData
from qa_lightning.data.batching import TrainingBatches
config = Config.parse(json.loads(sys.argv[1]))
"""


def measure(setup: str, task: str, *arguments: object, **environment: str) -> list[float]:
    """The task's seconds, the process's peak megabytes, and how many of those the task added."""
    command = [sys.executable, "-c", MEASURE.format(setup=setup, task=task), *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def untrained_model(bench: Bench, *overrides: str) -> Path:
    """A model's speed and size do not depend on what it has learnt."""
    config, path = bench.config(*overrides), bench.scratch / f"model{''.join(overrides)}.ckpt"
    if config.embedding.name == "transformer":
        vocabulary, taken = hub.as_embedding(config)
        network, vectors = build_network(config, torch.zeros(1, 1), vocabulary.architecture), None
        network.load_state_dict(taken, strict=False)
    elif config.embedding.name == "subwords":
        vocabulary, vectors = checkpoint.SavedModel.load(BUILTIN_TORCH).vocabulary, None
        table = torch.zeros(len(vocabulary.words) + 1, config.embedding.size)
        network = build_network(config, table)
    else:
        vocabulary, vectors = bench.data.vocabulary, bench.data.vectors_sha256
        network = bench.network(*overrides)
    header, weights = (
        checkpoint.describe(config, vocabulary, vectors),
        network.state_dict(prefix=checkpoint.PREFIX),
    )
    checkpoint.write(path, {checkpoint.KEY: header, "state_dict": weights})
    return path


def preparation(bench: Bench) -> Iterator[Figure]:
    # An empty cache, with the folder that already holds the inputs as the data folder.
    fresh = {"QA_CACHE_DIR": str(bench.scratch / "cache")}
    fresh["QA_DATA_DIR"] = str(bench.data.files["train"][0].parent)
    for name, limit in (("cold", 60), ("warm", 3)):
        config = json.dumps(bench.config().plain())
        seconds, _, _ = measure(PREPARE, "SquadData(config, 1000)", config, **fresh)
        yield Figure(f"Preparing the data, {name}", seconds, "s", at_most=limit)


def scaling(bench: Bench) -> Iterator[Figure]:
    step = """
import torch
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import Example
from qa_lightning.data.dataset import Questions
saved = SavedModel.load(sys.argv[1])
def step(length):
    corpus = Corpus.of([Example("", "", "the " * length, "Who did it ?", [], None)])
    batch = Questions(corpus, saved.vocabulary.look_up(corpus.words, None))[[0] * 32]
    batch = batch.map(torch.tensor)
    saved.network.train()(batch).loss(batch.gold).mean().backward()
from qa_lightning.machine import tune_process
tune_process(None)
step(1)
"""
    model = untrained_model(bench)
    short, long = (measure(step, f"for _ in range(5): step({n})", model) for n in (90, 900))
    yield Figure("Training on 900 tokens against 90: time", long[0] / short[0], "×", at_most=12)
    yield Figure("  added memory", long[2] / short[2], "×", at_most=12)

    epoch = """
data = SquadData(config, 1000)
for positions in TrainingBatches(data.train, 32, 12800, 0).epoch(0): data.train[positions]
"""
    examples, sizes = read_examples(bench.data.files["train"][0])[0], []
    examples = examples[: len(examples) // 10 * 10]
    for tenths in (1, 10):
        blocks = (e for n, e in enumerate(examples) if n // 50 % 10 < tenths and e.span)
        records = [
            {"context": e.context, "question": e.question, "title": e.article}
            | {"answers": [{"text": e.answers[0], "answer_start": e.span and e.span[0]}]}
            for e in blocks
        ]
        (path := bench.scratch / "part.json").write_text(json.dumps(records))
        config = bench.config("embedding=random", "data.dev=null")
        config.data.train = str(path)
        cache = str(bench.scratch / "cache")
        sizes.append(measure(PREPARE, epoch, json.dumps(config.plain()), QA_CACHE_DIR=cache))
    name = "Preparing and batching ten times the data: time"
    yield Figure(name, sizes[1][0] / sizes[0][0], "×", at_most=12)
    yield Figure("  added memory", sizes[1][2] / sizes[0][2], "×", at_most=12)


def answering(bench: Bench) -> Iterator[Figure]:
    program = str(Path(sys.executable).with_name("qa"))
    seconds = bench.race({"help": lambda: subprocess.check_output([program, "--help"])}, scale=3)
    yield Figure("qa --help", seconds["help"], "s", at_most=0.3)

    model = untrained_model(bench)
    reader, examples = Reader.load(model), bench.data.selection.examples
    times = []
    for n in np.random.default_rng(0).integers(len(examples), size=100 * bench.rounds):
        began = time.perf_counter()
        reader.answer(examples[n].question, examples[n].context)
        times.append(time.perf_counter() - began)
    yield Figure(
        "One dev question on a loaded model, median",
        1000 * statistics.median(times),
        "ms",
        at_most=15,
    )

    member = Member(model)
    export(
        checkpoint.SavedModel.load(model),
        member.vectors,
        exported := bench.scratch / "model.pt",
        30_000,
    )
    yield Figure("An exported model", exported.stat().st_size / 1e6, "MB", at_most=30)

    words = " ".join(dict.fromkeys(example.context for example in examples)).split()
    setup = "from qa_lightning import Reader; reader = Reader.load(sys.argv[1])"
    task = "reader.answer('Who won the game?', open(sys.argv[2], encoding='utf-8').read())"
    runs = []
    for length in (10_000, 100_000):
        document = bench.scratch / "document.txt"
        document.write_text(" ".join(islice(cycle(words), length)), "utf-8")
        runs.append(measure(setup, task, model, document))
    yield Figure("A document of 100,000 words", runs[1][0], "s")
    yield Figure("  against 10,000 words", runs[1][0] / runs[0][0], "× the time", at_most=12)
    yield Figure("  peak memory of the process", runs[1][1], "MB", at_most=1000)
