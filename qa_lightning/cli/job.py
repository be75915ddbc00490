"""What each rank does: prepare, train and, on the first rank, score and sum up."""

import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from qa_lightning import checkpoint
from qa_lightning.config import Config
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.datamodule import SquadData
from qa_lightning.data.examples import Example
from qa_lightning.files import write_json
from qa_lightning.inference.reader import Engine
from qa_lightning.machine import tune_process
from qa_lightning.reporting.wandb_panels import log_analysis
from qa_lightning.training.checkpointing import Interrupted
from qa_lightning.training.fit import fit, prepare
from qa_lightning.training.loggers import wandb_run
from qa_lightning.training.metrics import score
from qa_lightning.training.provenance import provenance
from qa_lightning.training.run_folder import RunFolder
from qa_lightning.training.trainer import rank

if TYPE_CHECKING:
    from wandb import Run


def shell_path(path: Path) -> str:
    return shlex.quote(str(path))


def run_job(config: Config, folder: RunFolder, varied: dict[str, Any]) -> None:
    tune_process(config.threads)
    first, origin = rank() == 0, provenance()
    module = prepare(config, folder)
    if first:
        folder.begin(config, varied)
        _introduce(config, module.data, folder)
    try:
        with wandb_run(config, folder) if first else nullcontext() as run:
            training = fit(module, folder, run)
            if first:
                result = _score(config, module.data, folder, run) | training | origin
                folder.write_result(result)
                _sum_up(config, result, folder, run)
    except Interrupted:
        if first:
            print(
                f"Stopped. Continue with: qa-train resume={shell_path(folder.path)}",
                file=sys.stderr,
            )
        raise
    finally:
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


def _introduce(config: Config, data: SquadData, folder: RunFolder) -> None:
    if config.data.name == "demo":
        print("This is a demonstration on a sample written from templates, not SQuAD.")
    print(
        f"{'Resuming' if folder.last.exists() else 'Training'} {config.encoder['name']} + "
        f"{config.decoder['name']} on {len(data.train):,} questions, with {len(data.selection):,} "
        f"{data.selection_name} questions, in {folder.path}",
        *(f"  {note}" for note in data.notes),
        sep="\n",
        flush=True,
    )


def _score(config: Config, data: SquadData, folder: RunFolder, run: "Run | None") -> dict[str, Any]:
    """The best checkpoint's scores: on dev if there is one, otherwise on the holdout."""
    best = checkpoint.read(folder.best)[checkpoint.KEY]["evaluation"]
    examples = data.selection.examples
    texts = data.selection.texts(best["spans"].tolist())
    predictions = {example.id: text for example, text in zip(examples, texts, strict=True)}
    scores = {best["split"]: {key: best[key] for key in ("exact_match", "f1")}}
    scores[best["split"]]["questions"] = len(examples)

    def evaluate(split: str) -> tuple[list[Example], dict[str, str]]:
        corpus = Corpus.read(data.files[split])
        answered = [example for example in corpus.examples if example.answers]
        found = Engine([folder.best]).predictions(corpus)
        scores[split] = score(answered, found) | {"questions": len(answered)}
        if left_out := len(corpus.examples) - len(answered):
            scores[split]["unanswerable_left_out"] = left_out
        return answered, found

    split = "dev" if "dev" in data.files else "holdout"
    if split != best["split"]:
        examples, predictions = evaluate("dev")
    elif split == "dev" and (left_out := len(data.selection.corpus.examples) - len(examples)):
        scores[split]["unanswerable_left_out"] = left_out
    write_json(folder.predictions, predictions)
    if "test" in data.files:
        write_json(folder.path / "test_predictions.json", evaluate("test")[1])
    if run is not None:
        log_analysis(run, examples, predictions, scores, best["split"])
        if config.logger.log_model:
            run.log_artifact(folder.best, name=f"model-{run.id}", type="model")
    headline = {key: scores[split][key] for key in ("exact_match", "f1")}
    return headline | {"split": split, "scores": scores, "best_step": best["step"]}


def _sum_up(config: Config, result: dict[str, Any], folder: RunFolder, run: "Run | None") -> None:
    print(
        f"\nBest checkpoint: step {result['best_step']:,} of {result['steps']:,}, "
        f"{result['parameters']:,} trained parameters, {result['train_seconds']:,.0f} s of training"
    )
    for split, scores in result["scores"].items():
        left_out = scores.get("unanswerable_left_out")
        note = f"; {left_out:,} unanswerable left out" if left_out else ""
        print(
            f"{split}: EM {scores['exact_match']:.2f}, F1 {scores['f1']:.2f} "
            f"({scores['questions']:,} questions{note})"
        )
    print(f"Run folder: {folder.path}")
    if run is not None and run.offline:
        later = f"wandb sync {shell_path(folder.path)}/wandb/offline-run-*"
        print(f"W&B ran offline. To upload: wandb login && {later}")
    elif run is not None and not run.disabled:
        print(f"W&B: {run.url}")
    print(f"Next: qa report {shell_path(folder.path)}", flush=True)
