"""What can be reported on: a run, a model file, or any system's predictions file."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec

from qa_lightning.cache import derived, digest_of
from qa_lightning.config import Config
from qa_lightning.data.files.columns import ColumnNames
from qa_lightning.data.files.examples import Example
from qa_lightning.errors import MissingVectorsWarning, QAError
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.evaluation import dev_file
from qa_lightning.reporting.errors import Span
from qa_lightning.reporting.question_sets import (
    OwnQuestions,
    QuestionSet,
    read_configured,
    read_sets,
    verified_predictions,
)
from qa_lightning.scoring.unanswerable import Unanswerable, choose, is_scored
from qa_lightning.storage.predictions import check_some_match, match_predictions
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.storage.run_spans import Spans, read_run_spans

PREDICTIONS = (".json", ".jsonl", ".json.gz", ".jsonl.gz", ".csv", ".tsv", ".xlsx")
CACHE_VERSION = 1


def is_predictions(path: Path) -> bool:
    return path.name.lower().endswith(PREDICTIONS)


@dataclass
class System:
    """One system's answers to a set of questions. Each dict is by the questions' ids."""

    name: str
    questions: QuestionSet
    predictions: dict[str, str]
    spans: dict[str, Span] = field(default_factory=dict)  # where it is known to have pointed
    scores: dict[str, float] = field(default_factory=dict)  # each prediction's probability
    model: "Model | None" = None
    notes: list[str] = field(default_factory=list)


class Model:
    """A run or a model file. It is loaded only if it has to answer."""

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, RunFolder(path)

    @cached_property
    def engine(self) -> Engine:
        with warnings.catch_warnings(action="ignore", category=MissingVectorsWarning):
            return Engine([self.path])  # `answer` has a note instead, where it matters

    @property
    def config(self) -> Config:
        return self.folder.config() if self.folder.finished else self.engine.members[0].saved.config

    @property
    def has_weights(self) -> bool:
        """A finished run whose checkpoints were deleted still has its answers."""
        return not self.folder.finished or self.folder.best.exists() or self.folder.last.exists()

    def dev_questions(self, columns: ColumnNames, unanswerable: Unanswerable) -> QuestionSet:
        names = columns or self.config.data.columns
        return read_configured([dev_file(self.engine)], names, unanswerable)

    def answer(self, questions: QuestionSet, unanswerable: Unanswerable, *, own: bool) -> System:
        """`own` says that these are the questions that the run is scored on."""
        pairs = zip(questions.keys, questions.examples, strict=True)
        asked = [(key, example) for key, example in pairs if is_scored(example, unanswerable)]
        kept = read_run_spans(self.folder)
        if own and not kept and (as_stored := self._as_stored(questions, unanswerable)):
            return as_stored
        system = System(str(self.path), questions, {}, model=self)
        if not self.has_weights:
            system.notes.append(f"{self.path}: has no checkpoint, so its stored answers are used")
        spans = kept.tests | kept.scored if kept else {}
        if new := {key: example for key, example in asked if key not in spans}:
            spans |= self._spans(new)
            if self.engine.members[0].lacks_vector_file:
                vectors = self.config.embedding.path or self.config.embedding.name
                system.notes.append(
                    f"{vectors}: the vector file is not available, so a model that was trained "
                    "with it may answer differently"
                )
            if own and kept and (count := sum(bool(e.answers) for e in new.values())):
                system.notes.append(
                    f"{questions.name}: questions that are new or changed since training, and "
                    f"were answered for this report: {count:,}"
                )
        for key, example in asked:
            start, end, system.scores[example.id] = spans[key]
            system.spans[example.id] = start, end
            system.predictions[example.id] = example.context[start:end]
        return system

    def _spans(self, examples: Mapping[str, Example]) -> Spans:
        """Its answers to `examples`, which are given by their keys. Each is computed once."""
        engine = self.engine

        def answer() -> Spans:
            corpus = engine.pairs([(e.question, e.context) for e in examples.values()], Counter())
            found = zip(examples, engine.answer(corpus), strict=True)
            return {key: (int(a.start), int(a.end), float(a.score)) for key, (a,) in found}

        name = f"answers/{digest_of(CACHE_VERSION, engine.identity(), sorted(examples))}.json"
        model = filter(Path.is_file, [engine.members[0].saved.path])
        with derived(name, lambda file: file.write(msgspec.json.encode(answer())), model) as file:
            return msgspec.json.decode(file.read(), type=Spans)

    def _as_stored(self, questions: QuestionSet, unanswerable: Unanswerable) -> System | None:
        """For a run without `spans.json` whose model cannot answer here as it did in training."""
        try:
            if not self.engine.members[0].lacks_vector_file:
                return None
        except QAError:
            pass  # if the stored predictions will not do, the caller meets this error again
        predictions = verified_predictions(self.folder, questions.examples)
        if any(example.id not in predictions for example in questions.scored(unanswerable)):
            return None
        note = f"{self.path}: cannot answer here as it did, so its predictions.json is scored"
        return System(str(self.path), questions, predictions, model=self, notes=[note])


def _from_predictions(path: Path, questions: QuestionSet, columns: ColumnNames) -> System:
    found = match_predictions(path, questions.examples, columns)
    check_some_match(path, found, questions.examples, questions.name)
    system = System(str(path), questions, {name: each.text or "" for name, each in found.items()})
    for example in questions.examples:
        said = found.get(example.id)
        if said and said.text and said.start is not None:
            span = said.start, said.start + len(said.text)
            if said.start >= 0 and example.context[slice(*span)] == said.text:
                system.spans[example.id] = span  # or else it counts in another way
    return system


def load_systems(
    paths: Sequence[Path], data: Path | None, columns: ColumnNames, unanswerable: str | None
) -> tuple[list[System], Unanswerable]:
    """Without `data`, a predictions file is scored on the questions of the model beside it."""
    models = {path: Model(path) for path in paths if not is_predictions(path)}
    rule = choose(unanswerable, can_abstain=any(m.config.no_answer for m in models.values()))
    if not (data or models):
        raise QAError(f"{paths[0]}: a predictions file needs its questions; name them with --data")
    named = read_sets([data], columns, rule)[0] if data else None
    own_questions, answered = OwnQuestions(rule), {}
    for path, model in models.items():
        own = not named and model.folder.finished
        questions = own_questions.of(model.folder) if own else named
        answered[path] = model.answer(
            questions or model.dev_questions(columns, rule), rule, own=own
        )
    first = named or next(iter(answered.values())).questions
    for system in answered.values():
        if system.questions.content != first.content:
            raise QAError(f"{system.name}: was scored on other questions; name one set with --data")
    return [answered.get(p) or _from_predictions(p, first, columns) for p in paths], rule
