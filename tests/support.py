"""Small data, and ways to run the two programs. Importing it loads no torch."""

import csv
import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from qa_lightning.cli import app
from qa_lightning.cli import train as train_cli
from qa_lightning.config import Config
from qa_lightning.data import demo
from qa_lightning.data.text.tokenizer import tokenize
from qa_lightning.launch.api import launch

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
CONTEXT = "The red fox hid 12 apples near the old barn on Monday. The owl watched."
QUESTION = "Who hid the apples?"


def is_span_of(context, answer):
    """Whether the answer is not empty, and is the context's text at its offsets."""
    return answer.text != "" and answer.text == context[answer.start : answer.end]


def options(group):
    return sorted(path.stem for path in (ROOT / "conf" / group).glob("*.yaml"))


def parts(encoder, decoder):
    """The overrides that choose them. One block shows as much of QANet as seven."""
    smaller = ["encoder.blocks=1"] if encoder == "qanet" else []
    return f"encoder={encoder}", f"decoder={decoder}", *smaller


def in_turn(encoders):
    """Every decoder once, on each of the encoders in turn."""
    return [parts(*pair) for pair in zip(itertools.cycle(encoders), options("decoder"))]


def some_pairs(encoders):
    """Every part, but not every pair: each encoder with its own decoder, and with another."""
    own = [parts(name, name if name in options("decoder") else "ans_ptr") for name in encoders]
    return list(dict.fromkeys([*own, *in_turn(encoders[::-1])]))


def configure(*overrides):
    from hydra import compose, initialize_config_dir
    from omegaconf import OmegaConf

    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        composed = compose("train", [*overrides, "experiment_name=null"])
    return Config.parse(OmegaConf.to_container(composed, resolve=True))


def write_json(path, value):
    Path(path).write_text(json.dumps(value, ensure_ascii=False), encoding="utf-8")
    return Path(path)


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def write_records(path, *records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return Path(path)


def record(id="a", context=CONTEXT, question=QUESTION, answer="red fox", start=None, **extra):
    start = context.find(answer) if start is None else start
    answers = {"text": [answer], "answer_start": [start]}
    return {"id": id, "context": context, "question": question, "answers": answers} | extra


class Sample:
    """Files written from the demo's templates, with a vector file that covers more words."""

    def __init__(self, folder):
        self.train = write_json(folder / "train.json", demo.sample("train", 40))
        self.dev = write_json(folder / "dev.json", demo.sample("dev", 7))
        words = tokenize(json.dumps(demo.sample("all", 200)).lower() + " watched zebra yak").words
        random = np.random.default_rng(0)
        self.vectors = folder / "vectors.txt"
        self.vectors.write_text(
            "".join(
                f"{word} {' '.join(f'{x:.3f}' for x in random.normal(size=12))}\n"
                for word in dict.fromkeys(words)
            )
        )
        self.overrides = [
            *(f"data.train={self.train}", f"data.dev={self.dev}", "data.train_sample=16"),
            *("embedding=file", f"embedding.path={self.vectors}", "data.batch_size=16"),
            *("hidden_size=8", "trainer.max_epochs=1", "trainer.accelerator=cpu", "logger=csv"),
        ]

    def arguments(self, *overrides):
        """The small settings, less those that `overrides` replace."""
        return list(
            {each.partition("=")[0]: each for each in (*self.overrides, *overrides)}.values()
        )


def train(sample, folder, *overrides):
    from qa_lightning.launch.composer import Request

    launch(Request(sample.arguments(f"run_dir={folder}", *overrides)))
    return read_json(Path(folder, "result.json"))


def qa(*arguments):
    app.main([*map(str, arguments)])


def qa_train(*arguments):
    train_cli.main([*map(str, arguments)])


def refusal(capsys, program, *arguments):
    """The one line with which the program fails."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as ended:
        program(*arguments)
    assert ended.value.code not in (0, None)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    return line


def printed_json(capsys, *arguments):
    capsys.readouterr()
    qa(*arguments, "--json")
    return json.loads(capsys.readouterr().out)


def start(*command, **environment):
    return subprocess.Popen(
        [sys.executable, *map(str, command)],
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process, status=0):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, 9)
    assert process.returncode == status, out + err
    return out, err


def weights(folder, name="last"):
    from qa_lightning.storage import checkpoint

    return checkpoint.read(Path(folder, "checkpoints", f"{name}.ckpt"))["state_dict"]


def same_weights(a, b):
    return a.keys() == b.keys() and all(a[key].equal(b[key]) for key in a)


def metrics(folder):
    """metrics.csv, less the columns that measure time."""
    rows = csv.DictReader(Path(folder, "metrics.csv").read_text().splitlines())
    return [{k: v for k, v in row.items() if v and "second" not in k} for row in rows]


def files_of(folder):
    """Each file's bytes or, for a symbolic link, the path that it points to.

    W&B links each run to a log outside the folder, which it keeps writing after the run ends.
    """
    files = (p for p in Path(folder).rglob("[!.]*") if p.is_file())
    return {p: p.readlink() if p.is_symlink() else p.read_bytes() for p in files}


def write_parts():
    """The three files of docs/extending.md."""
    text = (ROOT / "docs/extending.md").read_text("utf-8")
    for name, code in re.findall(r"`(\w+\.py)`[^`]*:\n\n```python\n(.*?)```", text, re.S):
        Path(name).write_text(code)
