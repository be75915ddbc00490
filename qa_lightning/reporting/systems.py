"""What can be reported on: a run, a model file, or any system's predictions file."""

from dataclasses import dataclass
from pathlib import Path

from qa_lightning.config import Config
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.examples import Example, read_examples, read_predictions
from qa_lightning.data.inputs import data_file
from qa_lightning.errors import QAError
from qa_lightning.inference.member import Member
from qa_lightning.inference.reader import Engine
from qa_lightning.training.run_folder import RunFolder


@dataclass
class System:
    name: str
    examples: list[Example]
    predictions: dict[str, str]
    member: Member | None = None


def dev_file(config: Config, run: Path) -> Path:
    if path := data_file(config, "dev"):
        return path
    raise QAError(f"{run}: it was trained without a dev set; name a file with --data")


def require_answers(path: Path, examples: list[Example]) -> None:
    if not any(example.answers for example in examples):
        raise QAError(f"{path}: no question has an answer to score against")


def scored_questions(folder: RunFolder) -> tuple[list[Example], dict[str, str]]:
    """The questions that gave a finished run its score, and its answers to them."""
    config, predictions = folder.config(), read_predictions(folder.predictions)
    dev = data_file(config, "dev")
    path = dev or Path(config.data.train or "")
    examples = Corpus.read(path).examples
    if not predictions.keys() <= {example.id for example in examples}:
        raise QAError(f"{path}: it no longer holds the questions that {folder.path} answered")
    return [e for e in examples if e.id in predictions or (dev and not e.answers)], predictions


def from_predictions(path: Path, data: Path) -> System:
    examples, predictions = read_examples(data)[0], read_predictions(path)
    require_answers(data, examples)
    if not any(example.id in predictions for example in examples):
        raise QAError(f"{path}: none of its ids is a question of {data}")
    return System(str(path), examples, predictions)


def load_system(path: Path, data: Path | None) -> System:
    if path.name.endswith((".json", ".json.gz")):
        if data is None:
            raise QAError(f"{path}: a predictions file needs its questions; name them with --data")
        return from_predictions(path, data)
    engine, folder = Engine([path]), RunFolder(path)
    (member,) = engine.members
    if data is None and folder.finished:
        return System(str(path), *scored_questions(folder), member)
    data = data or dev_file(member.saved.config, path)
    corpus = Corpus.read(data)
    require_answers(data, corpus.examples)
    return System(str(path), corpus.examples, engine.predictions(corpus), member)
