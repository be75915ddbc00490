"""The Python interface to a trained model."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qa_lightning.data.files.columns import ColumnNames, Columns
from qa_lightning.data.files.examples import Source, name_of, read_rows
from qa_lightning.data.notes import Kind, Notes, sentences
from qa_lightning.documents.collection import Documents
from qa_lightning.errors import DataWarning
from qa_lightning.inference import pipeline
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.evaluation import evaluate
from qa_lightning.inference.inspection import Inspection
from qa_lightning.scoring.competition import Answer
from qa_lightning.scoring.metrics import MEANS
from qa_lightning.shipped import builtin_for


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
        min_score: float | None = None,
        abstain_above: float | None = None,
    ) -> "Reader":
        """Load run folders, checkpoints, exported models or `hf:NAME`; several make an ensemble.

        Without any, it loads the built-in reader. `search`, `max_tokens`, `width` and
        `abstain_above` replace what the model was trained with. `vectors` is the model's vector
        file, if that has moved. `plugins` are the files of its own parts. An answer whose score
        is below `min_score` is not given.
        """
        if plugins:
            from qa_lightning.model.plugins import load_plugins  # which imports torch

            load_plugins([plugins] if isinstance(plugins, str | Path) else plugins)
        return cls(
            Engine(
                runs or [builtin_for(device)],
                search=search,
                max_tokens=max_tokens,
                width=width,
                vectors=vectors,
                device=device,
                min_score=min_score,
                abstain_above=abstain_above,
            )
        )

    def answer(
        self,
        question: str,
        context: str | Documents,
        *,
        min_score: float | None = None,
        passages: int | None = None,
    ) -> Answer:
        """Its text is empty if there is none. Of documents, the best 5 `passages` are read."""
        return self._engine.ask(question, context, min_score=min_score, passages=passages)[0]

    def answers(
        self,
        question: str,
        context: str | Documents,
        top: int = 3,
        distinct: bool = False,
        *,
        min_score: float | None = None,
        passages: int | None = None,
    ) -> list[Answer]:
        """The `top` most probable answers, best first. `distinct` ones do not overlap."""
        return self._engine.ask(
            question, context, top=top, distinct=distinct, min_score=min_score, passages=passages
        )

    def inspect(self, question: str, context: str) -> Inspection:
        """The tokens, the `start` and `end` probabilities, and the `attention` maps by name."""
        return self._engine.inspect(question, context)

    def predict(
        self, rows: Source, columns: ColumnNames = None, *, documents: Documents | None = None
    ) -> list[Answer]:
        """One answer a row, in order. A row that cannot be used gets an empty one, and a warning.

        `rows` are dicts, a DataFrame, a `datasets.Dataset` or a path. `columns` names their
        fields, as in `{"question": "Frage"}`. A row's context is a text or `Documents`. With
        `documents`, every question is asked of those, and needs no context.
        """
        names = Columns(columns, needs_context=documents is None)
        corpus = self._engine.one_for_each(read_rows(rows, names, labelled=False), names, documents)
        _warn(rows, corpus.notes)
        return [best for (best,) in self._engine.answer(corpus)]

    def evaluate(
        self,
        rows: Source,
        columns: ColumnNames = None,
        *,
        unanswerable: str | None = None,
        documents: Documents | None = None,
    ) -> dict[str, float]:
        """`exact_match` and `f1` in percent. What was repaired or left out comes as a warning.

        `unanswerable` is "score" or "skip". The default scores them if the model can abstain,
        or with documents, where an empty answer marks a question as unanswerable.
        """
        evaluated = evaluate(self._engine, rows, columns, unanswerable, documents)
        _warn(rows, evaluated.notes)
        return {key: value for key, value in evaluated.scores.items() if key in MEANS}

    def __call__(self, *inputs: Any, **arguments: Any) -> Any:
        """As Transformers' `question-answering` pipeline: `reader(question=..., context=...)`."""
        return pipeline.call(self._engine, *inputs, **arguments)


def _warn(rows: Source, notes: Notes) -> None:
    if found := sentences(notes, but=Kind.NO_ID):
        warnings.warn(f"{name_of(rows)}: {'; '.join(found)}", DataWarning, stacklevel=3)
