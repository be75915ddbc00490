"""What each rank does: prepare, train and, on the first rank, score and sum up."""

import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_lightning import checkpoint
from qa_lightning.config import Config
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.datamodule import SquadData
from qa_lightning.files import write_json
from qa_lightning.inference.reader import Engine
from qa_lightning.machine import tune_process
from qa_lightning.reporting.wandb_panels import log_analysis
from qa_lightning.training.checkpointing import Interrupted
from qa_lightning.training.fit import fit, prepare
from qa_lightning.training.loggers import wandb_run
from qa_lightning.training.metrics import describe, score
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
    except (Interrupted, KeyboardInterrupt):
        if first:
            print(
                f"Stopped. Continue with: qa-train resume={shell_path(folder.path)}",
                file=sys.stderr,
            )
        raise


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
    selection = data.selection
    examples = selection.examples if best["split"] == "holdout" else selection.corpus.examples
    answers = {best["split"]: (examples, selection.predictions(best["spans"].tolist()))}
    for split in ("dev", "test"):
        if split in data.files and split not in answers:
            corpus = Corpus.read(data.files[split])
            answers[split] = corpus.examples, Engine([folder.best]).predictions(corpus)
    scores = {split: score(*each) for split, each in answers.items()}

    split = "dev" if "dev" in answers else "holdout"
    write_json(folder.predictions, answers[split][1])
    if "test" in answers:
        write_json(folder.path / "test_predictions.json", answers["test"][1])
    if run is not None:
        log_analysis(run, *answers[split], scores, best["split"])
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
        print(f"{split}: {describe(scores)}")
    print(f"Run folder: {folder.path}")
    if run is not None and run.offline:
        later = f"wandb sync {shell_path(folder.path)}/wandb/offline-run-*"
        print(f"W&B ran offline. To upload: wandb login && {later}")
    elif run is not None and not run.disabled:
        print(f"W&B: {run.url}")
    print(f"Next: qa report {shell_path(folder.path)}", flush=True)
