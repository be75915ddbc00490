"""What a job says at its start, and the scores that it ends with."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_lightning.atomic import write_json
from qa_lightning.config import Config
from qa_lightning.data.configured_files import is_stock, names_of
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.evaluation import evaluate
from qa_lightning.reporting.analysis import Analysis
from qa_lightning.reporting.kept_answers import evaluated_answers, write_run_spans
from qa_lightning.reporting.wandb_panels import log_analysis, log_model
from qa_lightning.scoring.metrics import describe, score
from qa_lightning.scoring.unanswerable import choose
from qa_lightning.storage import checkpoint
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.datamodule import SquadData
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


def score_best(module: QAModule, folder: RunFolder, run: "Run | None") -> dict[str, Any]:
    """The best checkpoint's scores: on dev if there is one, otherwise on the holdout."""
    config, data = module.config, module.data
    best = checkpoint.read(folder.best)[checkpoint.KEY]["evaluation"]
    examples, predictions = data.selection.answered_by(best["spans"].numpy())
    if best["split"] == "dev" and len(examples) == len(data.selection):
        examples = data.selection.corpus.examples  # with those left out, which the scores count
    answers = {best["split"]: (examples, predictions)}
    placed = {best["split"]: evaluated_answers(data.selection, best)}  # with their offsets
    unanswerable = choose(can_abstain=config.no_answer)
    tests = _test_splits(data.files.get("test", []))
    unscored = dict(tests)
    if "dev" in data.files and "dev" not in answers:
        unscored = {"dev": data.files["dev"][0]} | tests
    if unscored:
        device = module.trainer.strategy.root_device
        engine = Engine([folder.best], device=str(device))
        for split, path in unscored.items():
            found = evaluate(engine, path, config.data.columns, unanswerable)
            answers[split] = found.corpus.examples, found.predictions
            placed[split] = found.answers
    scores = {split: score(*each, unanswerable) for split, each in answers.items()}

    split = "dev" if "dev" in answers else "holdout"
    write_json(folder.predictions, answers[split][1])
    for test in tests:
        folder.test_predictions(test).parent.mkdir(parents=True, exist_ok=True)
        write_json(folder.test_predictions(test), answers[test][1])
    write_run_spans(folder, *((answers[each][0], placed[each]) for each in (split, *tests)))
    if run is not None:
        public = is_stock(config, "dev" if split == "dev" else "train")
        spans = {name: (answer.start, answer.end) for name, answer in placed[split].items()}
        analysis = Analysis(*answers[split], unanswerable, spans)
        with_text = public or config.logger.log_text
        log_analysis(run, analysis, scores, best["split"], with_text=with_text)
        if config.logger.log_model:
            log_model(run, folder)
    headline = {key: scores[split][key] for key in ("exact_match", "f1")}
    return headline | {"split": split, "scores": scores, "best_step": best["step"]}


def _test_splits(files: list[Path]) -> dict[str, Path]:
    """One file is the split `test`. Each of several is `test/NAME`."""
    if len(files) == 1:
        return {"test": files[0]}
    return {f"test/{name}": file for name, file in zip(names_of(files), files, strict=True)}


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
