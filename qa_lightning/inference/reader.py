"""The Python interface to a trained model."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qa_lightning.data.columns import ColumnNames, Columns
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.examples import NO_ID, Source, name_of, read_rows, require_answers
from qa_lightning.inference import pipeline
from qa_lightning.inference.engine import Answer, Engine, one_question
from qa_lightning.model.plugins import load_plugins


class Reader:
    """`Reader.load(run).answer(question, context)`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @classmethod
    def load(
        cls,
        *runs: str | Path,
        search: str | None = None,
        max_tokens: int | None = None,
        width: int | None = None,
        vectors: str | Path | None = None,
        device: str = "cpu",
        plugins: Iterable[str | Path] = (),
    ) -> "Reader":
        """Load run folders, checkpoints or exported models; several make an ensemble.

        `search`, `max_tokens` and `width` replace what the model was trained with. `vectors` is
        the model's vector file, if that has moved. `plugins` are the files of its own parts.
        """
        load_plugins([plugins] if isinstance(plugins, str | Path) else plugins)
        return cls(Engine(runs, search, max_tokens, width, vectors, device))

    def answer(self, question: str, context: str) -> Answer:
        return self.answers(question, context, top=1)[0]

    def answers(
        self, question: str, context: str, top: int = 3, distinct: bool = False
    ) -> list[Answer]:
        """The `top` most probable answers, best first. `distinct` ones do not overlap."""
        corpus = one_question(question, context, self._engine.tokenizer)
        return self._engine.answer(corpus, top, distinct)[0]

    def predict(self, rows: Source, columns: ColumnNames = None) -> list[Answer]:
        """One answer a row, in order. A row that cannot be used gets an empty one, and a warning.

        `rows` are dicts, a DataFrame, a `datasets.Dataset` or a path. `columns` names their
        fields, as in `{"question": "Frage"}`.
        """
        corpus = self._engine.one_for_each(read_rows(rows, Columns(columns), labelled=False))
        _warn(rows, corpus)
        return [best for (best,) in self._engine.answer(corpus)]

    def evaluate(self, rows: Source, columns: ColumnNames = None) -> dict[str, float]:
        """`exact_match` and `f1` in percent. What was repaired or left out comes as a warning."""
        from qa_lightning.data.metrics import score  # torchmetrics takes seconds to import

        corpus = self._engine.read(rows, columns)
        require_answers(rows, corpus.examples, corpus.notes)
        _warn(rows, corpus)
        scores = score(corpus.examples, self._engine.predictions(corpus))
        return {key: scores[key] for key in ("exact_match", "f1")}

    def __call__(self, *inputs: Any, **arguments: Any) -> Any:
        """As Transformers' `question-answering` pipeline: `reader(question=..., context=...)`."""
        return pipeline.call(self._engine, *inputs, **arguments)


def _warn(rows: Source, corpus: Corpus) -> None:
    if notes := [f"{note}: {count:,}" for note, count in corpus.notes.items() if note != NO_ID]:
        warnings.warn(f"{name_of(rows)}: {'; '.join(notes)}", stacklevel=3)
