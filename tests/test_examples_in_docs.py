"""Every command and every Python block of the README and the docs, on small data."""

import csv
import io
import re
import shlex
import shutil
from pathlib import Path

import pytest

from qa_lightning.data.files.examples import read_examples
from reproduce.readers import AMAZON
from tests.support import CONTEXT, QUESTION, ROOT, qa, qa_train, write_parts

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES.remove(ROOT / "docs/tutorial.md")  # test_tutorial.py runs it
# What needs an account, a cluster or an install, and what tests of its own start.
ELSEWHERE = (
    "make ",
    "source ",
    "wandb ",
    "CUDA_VISIBLE",
    "qa dashboard",
    "srun ",
    "torchrun ",
    "python -m bench",
    "python -m reproduce",
    "pip ",
    "qa serve",
    "curl ",
)
SMALL = {"hidden_size": 8, "trainer.max_steps": 2, "data.train_sample": 4, "logger": "csv"}


def blocks(page):
    return re.findall(r"```(bash|python|yaml|csv)\n(.*?)```", page.read_text("utf-8"), re.S)


@pytest.fixture
def files(sample, run, other_run, transformer, own_parts, monkeypatch):
    """All that the pages take the reader to have."""
    copies = {
        sample.train: ["train-v1.1.json", "mine.json"],
        sample.dev: ["dev-v1.1.json", "dev.json", "held.json", "questions.json", AMAZON],
        sample.vectors: ["glove.6B.50d.txt", "vectors.txt"],
        run / "predictions.json": ["predictions.json"],
    }
    for source, names in copies.items():
        for name in names:
            shutil.copy(source, name)
    qa("export", run, "--output", "model.pt")
    monkeypatch.setenv("QA_DATA_DIR", str(Path.cwd()))
    for name, source in {
        "RUN": run,
        "RUN1": run,
        "RUN2": other_run,
        "RUN3": run,
        "SWEEP/a": run,
        "tiny": transformer,
    }.items():
        shutil.copytree(source, name)
    rows = [(e.question, e.context, e.answers[0]) for e in read_examples(sample.dev)[0]]
    for name in ("mine", "held", "questions", "fragen"):
        header = (
            ("Frage", "Text", "Antwort") if name == "fragen" else ("question", "context", "answer")
        )
        with Path(f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
    Path("notes.txt").write_text(CONTEXT)
    Path("manuals").mkdir()
    Path("manuals/owl.md").write_text("# The owl\n\nThe owl won the race on Sunday.")
    write_parts()


def run_command(command, monkeypatch):
    command = re.sub(r"(hf:|embedding\.model=)\S+", r"\1tiny", command)
    command = command.replace("=minilm", "=minilm embedding.model=tiny")
    program, *arguments = shlex.split(command, comments=True)
    if program == "cat":  # the context comes by a pipe, and the question would be typed
        monkeypatch.setattr(
            "sys.stdin", io.TextIOWrapper(io.BytesIO(Path(arguments[0]).read_bytes()))
        )
        return qa(*arguments[3:], "--question", QUESTION)
    keys = {each.partition("=")[0] for each in arguments}
    if keys & {"resume", "--config-name"}:
        small = []
    else:
        skipped = keys | ({"hidden_size"} if "init_from" in keys else set())
        small = [f"{key}={value}" for key, value in SMALL.items() if key not in skipped]
    if program == "qa":
        return qa(*arguments, *small * (arguments[0] == "sweep"))
    assert (program, arguments[0]) == ("python", "train.py")
    return qa_train(*arguments[1:], *small)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_the_examples_run(page, files, monkeypatch):
    names, ran = {}, 0
    for language, code in blocks(page):
        if language == "yaml" and "MULTIRUN" in code:
            Path("my_conf/experiment").mkdir(parents=True)
            Path("my_conf/experiment/rates.yaml").write_text(code)
        elif language == "csv":
            Path("questions.csv").write_text(code)
        elif language == "python" and "@register_" not in code:  # the commands run those files
            exec(
                code.replace('"experiment=demo"', '"experiment=demo", "data.fraction=0.02"'), names
            )
        elif language == "bash":
            for command in re.split(r"\n| && ", code.strip()):
                if not command.startswith(ELSEWHERE):
                    run_command(command, monkeypatch)
                    ran += 1
    assert ran or names or page.stem in ("results", "performance")  # which have only `make`
