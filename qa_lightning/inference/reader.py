"""The Python interface to a trained model."""

from collections.abc import Iterable
from pathlib import Path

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

    def answers(self, question: str, context: str, top: int = 3) -> list[Answer]:
        """The `top` most probable answers, best first."""
        return self._engine.answer(one_question(question, context), top)[0]
