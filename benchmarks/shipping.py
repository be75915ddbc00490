"""What a question costs each kind of reader, on one thread."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.harness import Bench, Figure
from benchmarks.processes import untrained_model
from qa_lightning.data.files.examples import Example
from qa_lightning.inference.member import Member
from qa_lightning.inference.reader import Reader
from qa_lightning.model.pretrained import library
from qa_lightning.onnx import export
from qa_lightning.shipped import BUILTIN_ONNX, BUILTIN_TORCH
from qa_lightning.storage.checkpoint import SavedModel

DISTILBERT = "distilbert/distilbert-base-cased-distilled-squad"


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with patch.dict(os.environ, OMP_NUM_THREADS="1"):
            yield
    finally:
        torch.set_num_threads(threads)


def exported(model: Path, int8: bool = False) -> Path:
    member = Member(model)
    export.export(
        cast(SavedModel, member.saved),
        member.vectors,
        path := model.with_suffix(f".{int8:d}.onnx"),
        30_000,
        int8,
    )
    return path


def sample(bench: Bench, size: int) -> list[Example]:
    examples = bench.data.selection.examples
    return [examples[n] for n in np.random.default_rng(0).integers(len(examples), size=size)]


def one_by_one(reader: Reader, examples: Sequence[Example]) -> Callable[[], object]:
    return lambda: [reader.answer(e.question, e.context) for e in examples]


def plain_loop(examples: Sequence[Example], batch_size: int) -> Callable[[], object]:
    """DistilBERT in Transformers alone, up to its logits: padded batches, and windows of 384."""
    tokenizer = library().AutoTokenizer.from_pretrained(DISTILBERT)
    model = library().AutoModelForQuestionAnswering.from_pretrained(DISTILBERT)
    cut = {"truncation": "only_second", "max_length": 384, "stride": 128}

    @torch.inference_mode()
    def loop() -> None:
        for first in range(0, len(examples), batch_size):
            batch = examples[first : first + batch_size]
            texts = [e.question for e in batch], [e.context for e in batch]
            rows = tokenizer(
                *texts, **cut, return_overflowing_tokens=True, padding=True, return_tensors="pt"
            )
            model(rows.input_ids, rows.attention_mask)

    return loop


def onnx(bench: Bench) -> Iterator[Figure]:
    examples, models = sample(bench, 200), {}
    for preset in ("fast", "best"):
        models[preset] = model = untrained_model(bench, f"experiment={preset}")
        models[f"{preset}, ONNX"] = exported(model)
        models[f"{preset}, ONNX int8"] = exported(model, int8=True)
    with one_thread():
        seconds = bench.race({k: one_by_one(Reader.load(m), examples) for k, m in models.items()})
    for name, each in seconds.items():
        yield Figure(f"A question, one thread: {name}", 1000 * each / len(examples), "ms")
    ratio = seconds["fast"] / seconds["fast, ONNX"]
    yield Figure("  fast, ONNX against torch", ratio, "× as fast", at_least=3)

    asked = "--context", examples[0].context, "--question", examples[0].question
    program = Path(sys.executable).with_name("qa")
    seconds = bench.race(
        {
            name: partial(subprocess.check_output, [program, "ask", models[name], *asked])
            for name in ("fast", "fast, ONNX")
        },
        scale=2,
    )
    for name, each in seconds.items():
        yield Figure(f"qa ask, from start to exit: {name}", each, "s")
    ratio = seconds["fast"] / seconds["fast, ONNX"]
    yield Figure("  ONNX against torch", ratio, "× as fast", at_least=4)


def transformers(bench: Bench) -> Iterator[Figure]:
    examples, minilm = sample(bench, 40), untrained_model(bench, "experiment=minilm")
    models: dict[str, Any] = {"minilm": minilm, "minilm, ONNX": exported(minilm)}
    models["minilm, ONNX int8"] = exported(minilm, int8=True)
    models["DistilBERT"] = f"hf:{DISTILBERT}"
    models["DistilBERT, ONNX int8"] = in_int8 = bench.scratch / "distilbert.onnx"
    export.export(SavedModel.load(models["DistilBERT"]), None, in_int8, 0, int8=True)
    models |= {"builtin": BUILTIN_TORCH, "builtin, ONNX int8": BUILTIN_ONNX}
    with one_thread():
        readers = {name: Reader.load(model) for name, model in models.items()}
        contestants = {name: one_by_one(each, examples) for name, each in readers.items()}
        seconds = bench.race(contestants | {"DistilBERT in Transformers": plain_loop(examples, 1)})
    for name, each in seconds.items():
        yield Figure(f"A question, one thread: {name}", 1000 * each / len(examples), "ms")
    ratio = seconds["DistilBERT in Transformers"] / seconds["minilm, ONNX int8"]
    yield Figure("  minilm with int8 against that", ratio, "× as fast", at_least=6)
    ratio = seconds["DistilBERT in Transformers"] / seconds["builtin, ONNX int8"]
    yield Figure("  builtin against that", ratio, "× as fast", at_least=40)

    examples = bench.data.selection.examples
    examples = examples[:: -(-len(examples) // 64)]
    rows = [{"question": e.question, "context": e.context} for e in examples]
    ours = partial(readers["DistilBERT"].predict, rows)
    seconds = bench.race({"ours": ours, "plain": plain_loop(examples, 8)})
    ratio = seconds["ours"] / seconds["plain"]
    yield Figure("DistilBERT in batches, against a plain loop", ratio, "× the time", at_most=1)
