"""A trained model, or an ensemble of them, that answers questions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch
from torch.utils._pytree import tree_map_only

from qa_lightning.data.batching import evaluation_batches
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.examples import Example
from qa_lightning.errors import QAError, one_line
from qa_lightning.inference.member import Member
from qa_lightning.model.masking import IMPOSSIBLE
from qa_lightning.model.search import Search

BATCH_SIZE, BATCH_TOKENS = 32, 6400


@dataclass(frozen=True)
class Answer:
    """`text` is `context[start:end]`, and `score` is its probability."""

    text: str
    start: int
    end: int
    score: float


class Engine:
    """Answers a whole corpus. Several members multiply their span probabilities."""

    def __init__(
        self,
        runs: Sequence[str | Path],
        search: str | None = None,
        max_tokens: int | None = None,
        width: int | None = None,
        vectors: str | Path | None = None,
        device: str = "cpu",
    ) -> None:
        if not runs:
            raise QAError("name at least one run folder or model file")
        offered = Path(vectors) if vectors else None
        self.members = [Member(run, offered) for run in runs]
        if offered and not any(member.vector_file == offered for member in self.members):
            cause = "not the vector file that the model was trained with"
            raise QAError(f"{offered}: {cause if offered.is_file() else 'no such file'}")
        if len(runs) > 1 and search == "greedy":
            raise QAError("search=greedy: an ensemble scores whole spans; use global or beam")
        trained = self.members[0].saved.config.search if len(runs) == 1 else Search()
        chosen = {"name": search, "max_tokens": max_tokens, "width": width}
        values = msgspec.structs.asdict(trained) | {
            k: v for k, v in chosen.items() if v is not None
        }
        try:
            self.search = msgspec.convert(values, Search)
        except msgspec.ValidationError as error:
            raise QAError(f"search: {error}") from error
        if self.search.name == "greedy" and max_tokens is not None:
            raise QAError("max_tokens: greedy search has no longest span; use global or beam")
        try:
            self.device = torch.device(device)
            for member in self.members:
                member.saved.network.to(self.device)
        except (RuntimeError, AssertionError) as error:
            raise QAError(f"device={device}: {one_line(error)}") from error

    @property
    def files(self) -> list[Path]:
        """The models, their vector files and the files that they were trained on."""
        found: list[str | Path | None] = []
        for member in self.members:
            data = member.saved.config.data
            found += [member.saved.path, member.vector_file, data.train, data.dev, data.test]
        return [Path(file) for file in found if file]

    @torch.inference_mode()
    def answer(self, corpus: Corpus, top: int = 1) -> list[list[Answer]]:
        """Each question's best answers, at most `top`."""
        if top < 1:
            raise QAError(f"top={top}: expected at least 1")
        search = self.search
        if top > 1 and search.name == "greedy":  # which has no second best
            search = msgspec.structs.replace(search, name="global")
        views = [member.questions(corpus) for member in self.members]
        answers: list[list[Answer]] = [[] for _ in corpus.examples]
        for positions in evaluation_batches(views[0], BATCH_SIZE, BATCH_TOKENS):
            batches = [view[positions] for view in views]
            if self.device.type != "cpu":
                batches = tree_map_only(torch.Tensor, lambda x: x.to(self.device), batches)
            pointers = [m.saved.network(b) for m, b in zip(self.members, batches, strict=True)]
            spans = (column.tolist() for column in search(pointers, top))
            for i, *found in zip(positions, *spans, strict=True):
                for first, last, score in zip(*found, strict=True):
                    if score * len(self.members) > IMPOSSIBLE / 2:
                        start, end = corpus.characters(i, first, last)
                        text = corpus.examples[i].context[start:end]
                        answers[i].append(Answer(text, start, end, math.exp(score)))
        return answers

    def predictions(self, corpus: Corpus) -> dict[str, str]:
        """SQuAD's official form."""
        answers = zip(corpus.examples, self.answer(corpus), strict=True)
        return {example.id: best.text for example, (best,) in answers}

    def fallbacks(self, corpus: Corpus) -> list[str]:
        """A line for each member that could have had more vectors."""
        counts = [
            (m, *m.questions(corpus).unknown_tokens()) for m in self.members if m.lacks_vector_file
        ]
        return [
            f"{member.saved.path}: its vector file is not at hand, and {unknown:,} of {tokens:,} "
            "tokens fell back to the null"
            for member, unknown, tokens in counts
            if unknown
        ]


def one_question(question: str, context: str) -> Corpus:
    for name, text in (("question", question), ("context", context)):
        if not isinstance(text, str):
            raise QAError(f"the {name} must be text, not {type(text).__name__}")
    return Corpus.of([Example("", "", context, question, [], None)])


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
    ) -> "Reader":
        """Load run folders, checkpoints or exported models; several make an ensemble.

        `search`, `max_tokens` and `width` replace what the model was trained with. `vectors` is
        the model's vector file, if that has moved.
        """
        return cls(Engine(runs, search, max_tokens, width, vectors, device))

    def answer(self, question: str, context: str) -> Answer:
        return self.answers(question, context, top=1)[0]

    def answers(self, question: str, context: str, top: int = 3) -> list[Answer]:
        """The `top` most probable answers, best first."""
        return self._engine.answer(one_question(question, context), top)[0]
