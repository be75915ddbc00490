"""The only places where a run needs one of the tools. Each imports its tool when it is used."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_lightning.config import Config
from qa_lightning.data.dataset import Questions
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.errors import QAError
from qa_lightning.model.registry import needed_teacher
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.storage.run_spans import Answered
from qa_lightning.windows import most_characters

if TYPE_CHECKING:
    from wandb import Run

    from qa_lightning.documents.long_texts import Parts
    from qa_lightning.inference.teacher import Teacher


def load_teacher(config: Config) -> "Teacher | None":
    """None if the loss needs no teacher."""
    if not (needed := needed_teacher(config.loss)):
        return None
    from qa_lightning.inference.teacher import Teacher

    return Teacher(needed, config)


def passages_of(questions: Questions, window: int, vocabulary: Vocabulary) -> "Parts | None":
    """The best passages of the very long contexts. None if every context is read whole."""
    if all(len(example.context) <= most_characters(window) for example in questions.examples):
        return None
    from qa_lightning.documents.long_texts import Parts

    how = vocabulary.tokenizer, vocabulary.subwords, vocabulary.subword_table
    parts = Parts.of(questions.corpus, questions.indices, window, *how)
    return parts if any(parts.passages) else None


def log_panels(
    run: "Run", config: Config, folder: RunFolder, scores: dict[str, Any], answered: Answered
) -> None:
    """A finished run's tables and summaries in W&B, from the answers that gave it its score."""
    from qa_lightning.reporting.wandb_panels import log_run

    log_run(run, config, folder, scores, answered)


def sweep_table(sweep: Path) -> str:
    """What `qa report` prints for it. The trials have been trained, whatever goes wrong here."""
    from qa_lightning.reporting.report import build_report

    try:
        return build_report([sweep], [], None, None, None, []).text
    except (QAError, OSError) as error:
        return f"There is no table: {error}"
