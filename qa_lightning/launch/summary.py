"""What a job says at its start, and the scores that it ends with."""

import shlex
import sys
from typing import TYPE_CHECKING, Any

from qa_lightning.atomic import write_json
from qa_lightning.config import Config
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


def introduce(config: Config, data: SquadData, folder: RunFolder, resuming: bool) -> None:
    if config.data.name == "demo" and not config.data.train:
        _say("This is a demonstration on a sample written from templates, not SQuAD.")
    notes = list(data.notes)
    if folder.holds_run and not resuming:
        notes.append("it starts again, as it stopped before its first checkpoint")
    _say(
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


def sum_up(config: Config, result: dict[str, Any], folder: RunFolder, run: "Run | None") -> None:
    where = shlex.quote(str(folder.path))
    _say(
        f"\nBest checkpoint: step {result['best_step']:,} of {result['steps']:,}, "
        f"{result['parameters']:,} trained parameters, {result['train_seconds']:,.0f} s of training"
    )
    if config.init_from and not result["best_step"]:
        _say(
            "No epoch beat the starting model, so best.ckpt is the start. "
            "Try a lower optimizer.lr, or more questions."
        )
    for split, scores in result["scores"].items():
        _say(f"{split}: {describe(scores)}")
    if config.trainer.get("profiler"):
        _say(f"Profile: {', '.join(map(str, sorted(folder.path.glob('fit-profile*'))))}")
    _say(f"Run folder: {folder.path}")
    if config.logger.name == "tensorboard":
        _say(f"Curves: tensorboard --logdir {where}/tensorboard")
    if run is not None and run.offline:
        _say(f"Curves: qa dashboard {where}")
        _say(f"W&B ran offline. To upload: wandb login && wandb sync {where}/wandb")
    elif run is not None and not run.disabled:
        _say(f"W&B: {run.url}")
    plugins = "".join(f" --plugin {shlex.quote(file)}" for file in config.plugins)
    _say(f"Next: qa report {where}{plugins}")


def _say(*lines: str) -> None:
    """From Python too, where the stream may refuse a character of a file's name."""
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding), flush=True)
