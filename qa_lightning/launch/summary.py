"""What a job says at its start, and the scores that it ends with."""

import shlex
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from qa_lightning.atomic import write_json
from qa_lightning.cache import digest_of
from qa_lightning.config import Config
from qa_lightning.machine import unusable_gpu
from qa_lightning.scoring.metrics import describe, score
from qa_lightning.scoring.unanswerable import choose
from qa_lightning.storage import checkpoint
from qa_lightning.storage.question_scores import write_question_scores
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.storage.run_spans import Answered, write_run_spans
from qa_lightning.training.datamodule import SquadData
from qa_lightning.training.evaluation import evaluate_alone
from qa_lightning.training.module import QAModule

if TYPE_CHECKING:
    from wandb import Run


@dataclass(frozen=True)
class Turn:
    """A trial's place in one launch of a sweep. A round is as many trials as run at once."""

    number: int
    total: int
    rounds_done: int
    rounds_to_come: int  # after this trial's
    began: float  # the launch, by `time.time`
    scratch: Path

    def announce(self, folder: RunFolder) -> None:
        line = f"\nTrial {self.number} of {self.total}: {folder.path.name}"
        if self.rounds_done:
            left = (time.time() - self.began) / self.rounds_done * (self.rounds_to_come + 1)
            line += f"; about {tqdm.format_interval(left)} left for the sweep"
        say(line)

    def is_news(self, note: str) -> bool:
        """Whether no other trial has said it. A cluster's job says all, in its own log."""
        try:
            (self.scratch / digest_of(note)).touch(exist_ok=False)
        except OSError as error:
            return not isinstance(error, FileExistsError)
        return True


def introduce(
    config: Config, data: SquadData, folder: RunFolder, resuming: bool, turn: Turn | None
) -> None:
    notes, is_news = list(data.notes), turn.is_news if turn else bool
    if config.data.name == "demo" and not config.data.train and is_news("demo"):
        say("This is a demonstration on a sample written from templates, not SQuAD.")
    if config.trainer["accelerator"] == "auto" and (warning := unusable_gpu()):
        notes.append(warning)
    notes = list(filter(is_news, notes))
    if folder.holds_run and not resuming:
        notes.append("it starts again, as it stopped before its first checkpoint")
    say(
        f"{'Resuming' if resuming else 'Training'} {config.encoder['name']} + "
        f"{config.decoder['name']} on {data.train_questions:,} questions, with "
        f"{len(data.selection):,} {data.selection_name} questions, in {folder.path}",
        *(f"  {note}" for note in notes),
    )


def score_best(module: QAModule, folder: RunFolder) -> tuple[dict[str, Any], Answered]:
    """The best checkpoint's result and answers: on dev if there is one, or else on the holdout."""
    config, data = module.config, module.data
    contents = checkpoint.read(folder.best)
    best, selection = contents[checkpoint.KEY]["evaluation"], data.evaluated[data.selection_name]
    answers = selection.answers(best)
    examples = [example for example in data.selection.examples if example.id in answers]
    if best["split"] == "dev" and len(examples) == len(data.selection):
        examples = data.selection.corpus.examples  # with those left out, which the scores count
    answered: dict[str, Answered] = {best["split"]: (examples, answers)}
    if data.scored_at_the_end:
        device = module.trainer.strategy.root_device
        network = checkpoint.SavedModel.of(folder.best, contents).network.to(device)
        for name, read in data.scored_at_the_end.items():
            found = evaluate_alone(network, read, config, device)
            answered[name] = read.questions.examples, read.answers(found.stored())

    split, scores, predicted = "dev" if "dev" in answered else "holdout", {}, {}
    unanswerable = choose(can_abstain=config.no_answer)
    tests = [name for name in answered if name.startswith("test")]
    for name, (examples, given) in answered.items():
        texts = {question: answer.text for question, answer in given.items()}
        predicted[name], scores[name] = (examples, texts), score(examples, texts, unanswerable)
        if name in (split, *tests):
            path = folder.predictions if name == split else folder.test_predictions(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_json(path, texts)
    write_run_spans(folder, *(answered[name] for name in (split, *tests)))
    write_question_scores(folder, predicted, unanswerable)
    headline = {key: scores[split][key] for key in ("exact_match", "f1")}
    return headline | {"split": split, "scores": scores, "best_step": best["step"]}, answered[split]


def sum_up(
    config: Config, result: dict[str, Any], folder: RunFolder, run: "Run | None", with_hints: bool
) -> None:
    where = shlex.quote(str(folder.path))
    say(
        f"\nBest checkpoint: step {result['best_step']:,} of {result['steps']:,}, "
        f"{result['parameters']:,} trained parameters, {result['train_seconds']:,.0f} s of training"
    )
    if config.init_from and not result["best_step"]:
        say(
            "No epoch beat the starting model, so best.ckpt is the start. "
            "Try a lower optimizer.lr, or more questions."
        )
    for split, scores in result["scores"].items():
        say(f"{split}: {describe(scores)}")
    if config.trainer.get("profiler"):
        say(f"Profile: {', '.join(map(str, sorted(folder.path.glob('fit-profile*'))))}")
    say(f"Run folder: {folder.path}")
    if run is not None and not (run.offline or run.disabled):
        say(f"W&B: {run.url}")
    if not with_hints:
        return
    if config.logger.name == "tensorboard":
        say(f"Curves: tensorboard --logdir {where}/tensorboard")
    if run is not None and run.offline:
        say(f"Curves: qa dashboard {where}")
        say(f"W&B ran offline. To upload: wandb login && wandb sync {where}/wandb")
    plugins = "".join(f" --plugin {shlex.quote(file)}" for file in config.plugins)
    say(f"Next: qa report {where}{plugins}")


def say(*lines: str) -> None:
    """From Python too, where the stream may refuse a character of a file's name."""
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), flush=True)
