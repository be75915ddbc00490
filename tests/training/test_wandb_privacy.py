"""Searches every byte that a run sends to W&B, or leaves in W&B's folders, for the user's data."""

import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from qa_lightning.cache import digest
from qa_lightning.config import without_folders
from qa_lightning.data import demo, public_sets
from qa_lightning.data.files.examples import read_examples
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.wandb_setup import logs_in
from tests.support import ROOT, finish, qa_train, start, train, write_json
from tests.wandb_support import dashboard_folder, leet, logged_in, wandb_command

FOLDER = "clinic-records"


@pytest.fixture
def private(sample, tmp_path, monkeypatch):
    """The user's files, in a clone whose remote is a path. W&B's own folders start empty."""
    folder = tmp_path / FOLDER
    (folder / "other").mkdir(parents=True)
    for name in ("train", "other/train", "dev", "test"):
        write_json(folder / f"{name}.json", demo.sample(f"patient-{name}", 3))
    shutil.copy(sample.vectors, folder)
    (folder / "parts.py").touch()
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "remote", "add", "origin", folder], check=True)
    for name in ("WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return folder


def settings(private):
    files = [f"data.{split}={private / split}.json" for split in ("train", "dev", "test")]
    others = f"embedding.path={private}/vectors.txt", f"plugins=[{private}/parts.py]"
    return *files, *others, "logger=wandb"


def texts_in(data, *files):
    """Those of the files' ids, questions, contexts and answers of several words that it holds."""
    examples = [example for file in files for example in read_examples(file)[0]]
    texts = {text for e in examples for text in (e.id, e.question, e.context)}
    texts |= {answer for e in examples for answer in e.answers if " " in answer}
    return {text for text in texts if text.encode() in data}


def paths_in(data):
    """By the name of a folder, so that it is found whatever stands for the slashes."""
    parts = FOLDER, Path.cwd().name, str(ROOT), sys.prefix
    return {part for part in parts if part.encode() in data}


def written(*folders):
    return b"".join(p.read_bytes() for folder in folders for p in folder.rglob("*") if p.is_file())


def test_an_online_run_sends_no_text_and_no_path(private, run):
    base = shutil.copytree(run, private / "base")
    tests = f"data.test=[{private}/test.json,{private}/other/train.json]"
    given = *settings(private)[:2], tests, f"init_from={base}", f"run_dir={private}/run"
    given += f"plugins=[{private}/parts.py]", "logger.log_model=true", "trainer.max_epochs=1"
    with logged_in() as server:
        finish(start(ROOT / "train.py", *given))
    (sent,) = server.runs.values()
    assert sent.config["data/train"] == "train.json" and "final/test/test_json_f1" in sent.summary
    with zipfile.ZipFile(io.BytesIO(server.artifact_files["best.ckpt"])) as model:
        everything = server.received + b"".join(map(model.read, model.namelist()))
    assert paths_in(everything) == set()
    everything += written(private / "run/wandb", Path("home"))
    assert texts_in(everything, *private.glob("*.json")) == set()
    assert [p for p in Path("home").rglob("*") if p.is_file() and p.suffix != ".log"] == []


def test_an_offline_sweep_stores_and_uploads_no_text_and_no_path(private, sample, capsys):
    files = f"data.train={private}/train.json,{private}/other/train.json"
    qa_train("-m", *sample.arguments(*settings(private), files, f"run_dir={private}/sweep"))
    logs = [log for trial in private.glob("sweep/*/") for log in logs_in(trial)]
    assert len(logs) == 2 and paths_in(logs[0].parents[1].name.encode()) == set()
    everything = b""
    for log in logs:
        everything += json.dumps(leet("inspect", "--json", log)).encode() + written(log / "files")
    with logged_in() as server:
        wandb_command("sync", dashboard_folder(capsys, private / "sweep"))
    names = {run.fields["displayName"] for run in server.runs.values()}
    assert len(names) == 2 and all(name.startswith("data.train=train.json-") for name in names)
    everything += server.received
    assert paths_in(everything) == set()
    everything += written(*logs, Path("home"))  # W&B's debug logs name its folders, and stay here
    assert texts_in(everything, *private.glob("*.json"), private / "other/train.json") == set()


def test_a_trial_that_an_earlier_release_named_after_a_path_gets_another_name(private, run, capsys):
    trial = shutil.copytree(run, Path("sweep", f"data.train=_{FOLDER}_train.json-1a2b3c"))
    RunFolder(trial).update_info(varied={"data.train": f"{private}/train.json"})
    (found,) = leet("runs", dashboard_folder(capsys, "sweep"))
    assert found["runs"][0]["name"].startswith("data.train=train.json-")


def test_text_is_sent_on_request_and_leaves_no_copy_outside_the_run(private, sample):
    with logged_in() as server:
        train(sample, "run", *settings(private), "logger.log_text=true")
    (example, *_), _ = read_examples(private / "dev.json")
    assert {example.question, example.context} <= texts_in(server.received, private / "dev.json")
    assert paths_in(server.received) == set()
    assert texts_in(written(Path("home")), private / "dev.json") == set()


def test_a_stock_dev_set_is_logged_as_text_beside_private_training_data(
    private, sample, monkeypatch
):
    monkeypatch.setitem(public_sets.SQUAD, "dev-v1.1.json", digest(sample.dev))
    train(sample, "run", *settings(private), f"data.dev={sample.dev}")
    stored = written(Path("run/wandb"))
    assert read_examples(sample.dev)[0][0].context in texts_in(stored, sample.dev)
    assert b"patient-" not in stored


@pytest.mark.parametrize(
    "value, logged",
    [
        ("/home/me/my data/a.json", "a.json"),
        ("~/clients/a.json", "a.json"),
        (r"C:\Users\me\a.json", "a.json"),
        (r"\\server\share\a.json", "a.json"),
        ("hf:/home/me/bert", "bert"),
        (["/a/b.json", {"/c/d.json": 2}], ["b.json", {"d.json": 2}]),
        ("hf:google/bert@main", "hf:google/bert@main"),
        ("/", "/"),
        ("00:00:30:00", "00:00:30:00"),
        ("/data/caf\udce9", r"caf\udce9"),
    ],
)
def test_a_path_in_the_config_loses_its_folders(value, logged):
    assert without_folders(value) == logged
