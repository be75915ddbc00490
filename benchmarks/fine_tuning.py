"""`python -m benchmarks.fine_tuning RUN`: what 200 labelled rows add, by learning rate."""

import contextlib
import csv
import io
import random
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import qa_lightning as qa
from qa_lightning.data import demo, public_sets
from qa_lightning.data.files.examples import Example, read_examples
from qa_lightning.reporting.tables import Table
from qa_lightning.storage.run_folder import RunFolder

SETTINGS = ("data.holdout=0.2", "data.batch_size=16", "dropout=0.1", "trainer.max_epochs=8")
RATES, SEEDS, ROWS, TESTED = (1e-4, 1e-3, 5e-3), (0, 1), 200, 1000


def as_transcript(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower()))


def write_sheet(path: Path, examples: Sequence[Example], change: Callable[[str], str]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ([change(text) for text in (e.question, e.context, e.answers[0])] for e in examples)
        csv.writer(file).writerows([("question", "context", "answer"), *rows])
    return path


def main(start: str) -> None:
    squad = read_examples(public_sets.squad("dev"))[0]
    articles = sorted({example.article for example in squad})
    halves = [[e for e in squad if articles.index(e.article) % 2 == n] for n in (0, 1)]
    templates = [read_examples([demo.sample(name, 200)])[0] for name in ("mine", "held out")]
    kinds: dict[str, tuple[list[list[Example]], Callable[[str], str]]] = {
        "Stock notes": (templates, str),
        "Transcripts": (halves, as_transcript),
        "Wikipedia": (halves, str),
    }
    rows = []
    for kind, ((mine, held), change) in kinds.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            draw = random.Random(0)
            train = write_sheet(Path(folder, "train.csv"), draw.sample(mine, ROWS), change)
            test = write_sheet(Path(folder, "test.csv"), draw.sample(held, TESTED), change)
            row = [kind, f"{qa.Reader.load(start).evaluate(test)['f1']:.1f}"]
            files = f"init_from={start}", f"data.train={train}", f"data.test={test}", "logger=csv"
            for rate in RATES:
                scores = []
                for seed in SEEDS:
                    own = f"optimizer.lr={rate}", f"seed={seed}", f"run_dir={folder}/{rate}-{seed}"
                    result = RunFolder(qa.train(*files, *SETTINGS, *own).path).result()
                    kept = "" if result["best_step"] else " (kept)"
                    scores.append(f"{result['scores']['test']['f1']:.1f}{kept}")
                row.append(", ".join(scores))
        print(*row, file=sys.stderr)
        rows.append(row)
    print(Table(["Text", "Before", *(f"lr={rate:g}" for rate in RATES)], rows).markdown())


if __name__ == "__main__":
    main(sys.argv[1])
