"""A model's answers, cached by the content of their questions, so that each is computed once."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import msgspec

from qa_lightning.cache import derived, digest_of
from qa_lightning.data.files.examples import Example
from qa_lightning.inference.engine import Engine
from qa_lightning.storage.run_spans import Spans

CACHE_VERSION = 1


def cached_spans(engine: Engine, examples: Mapping[str, Example]) -> Spans:
    """The model's answers to `examples`, which are given by their keys."""

    def answer() -> Spans:
        corpus = engine.pairs([(e.question, e.context) for e in examples.values()], Counter())
        found = zip(examples, engine.answer(corpus), strict=True)
        return {key: (int(a.start), int(a.end), float(a.score)) for key, (a,) in found}

    name = f"answers/{digest_of(CACHE_VERSION, engine.identity(), sorted(examples))}.json"
    model = filter(Path.is_file, [engine.members[0].saved.path])
    with derived(name, lambda file: file.write(msgspec.json.encode(answer())), model) as file:
        return msgspec.json.decode(file.read(), type=Spans)
