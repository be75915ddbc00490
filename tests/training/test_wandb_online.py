"""The real `wandb` client, against a stand-in for its API."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from qa_lightning import Reader
from qa_lightning.data import demo
from qa_lightning.reporting.wandb_panels import TABLES
from qa_lightning.training.wandb_setup import STEP
from tests.support import (
    CONTEXT,
    QUESTION,
    ROOT,
    metrics,
    qa,
    qa_train,
    read_json,
    refusal,
    train,
    write_json,
)
from tests.wandb_stand_in import ENTITY
from tests.wandb_support import dashboard_folder, logged_in, wandb_command

DROPOUT = ROOT / "sweeps/dropout.yaml"
ONLINE = ("logger=wandb", "data.fraction=0.1")


@pytest.fixture
def server():
    with logged_in() as server:
        yield server


def check_uploaded(run, folder):
    """The stand-in has the whole curve once and in order, and the run's final score."""
    local = [row for row in metrics(folder) if "dev/f1" in row]
    sent = [row for row in run.history if "dev/f1" in row]
    assert [row[STEP] for row in sent] == [int(row["step"]) for row in local]
    expected = [float(row["dev/f1"]) for row in local]
    assert [row["dev/f1"] for row in sent] == pytest.approx(expected, rel=1e-4)
    steps = [row["_step"] for row in run.history]
    assert steps == sorted(set(steps))
    assert run.summary["best/f1"] == pytest.approx(read_json(Path(folder, "result.json"))["f1"])
    assert json.loads(run.files[run.summary["by_answer_length"]["path"]])["data"]
    assert run.exit_code == 0


def test_an_agent_trains_two_trials_of_a_stock_sweep(server, sample):
    shutil.copy(ROOT / "train.py", ".")
    shutil.copy(sample.vectors, "glove.6B.50d.txt")
    for split in ("train", "dev"):
        write_json(f"{split}-v1.1.json", demo.sample(split, 1))
    said = wandb_command("sweep", DROPOUT)
    assert f"wandb agent {ENTITY}/qa-lightning/sweep1" in said

    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    agent = "agent", "--count", 2, f"{ENTITY}/qa-lightning/sweep1"
    said = wandb_command(*agent, PATH=path, QA_DATA_DIR=str(Path.cwd()), PYTHONPATH=str(ROOT))
    folders = {read_json(file)["wandb_id"]: file.parent for file in Path("runs").glob("*/run.json")}
    assert folders.keys() == server.runs.keys() == {"trial8", "trial7"}, said
    for name, seed in (("trial8", 0), ("trial7", 1)):
        run = server.runs[name]
        assert run.fields["sweep"] == "sweep1"
        assert (run.config["dropout"], run.config["seed"]) == (0, seed)
        check_uploaded(run, folders[name])
    # These files have only SQuAD's names.
    assert b"Who hid" not in server.received and b"did the" not in server.received


def test_an_online_run_resumes_and_its_model_answers(server, sample, capsys):
    train(sample, "run", *ONLINE)
    qa_train("resume=run", "trainer.max_epochs=3", "logger.log_model=true")
    ((name, run),) = server.runs.items()
    assert name == read_json("run/run.json")["wandb_id"]
    assert f"{ENTITY}/qa-lightning/runs/{name}" in capsys.readouterr().out
    check_uploaded(run, "run")
    assert run.config["trainer/max_epochs"] == 3

    assert server.committed == [f"model-{name}"]
    Path("best.ckpt").write_bytes(server.artifact_files["best.ckpt"])
    uploaded, local = (Reader.load(each).answer(QUESTION, CONTEXT) for each in ("best.ckpt", "run"))
    assert uploaded == local


def test_sync_uploads_a_sweep_that_was_resumed_and_moved(sample, capsys):
    arguments = "-m", *sample.arguments(*ONLINE, "seed=0,1", "run_dir=first")
    qa_train(*arguments)
    qa_train("resume=first/seed=1", "trainer.max_epochs=3")
    shutil.move("first", "sweep")
    folder = dashboard_folder(capsys, "sweep")
    with logged_in() as server:
        wandb_command("sync", folder)
        assert "No runs to sync" in wandb_command("sync", folder)
    runs = {run.fields["displayName"]: run for run in server.runs.values()}
    assert sorted(runs) == ["seed=0", "seed=1"] and len(server.runs) == 2
    for name, run in runs.items():
        assert run.fields["groupName"] == "first"
        check_uploaded(run, f"sweep/{name}")


def test_a_run_that_began_offline_keeps_its_whole_curve_after_logging_in(sample):
    train(sample, "run", *ONLINE)
    with logged_in() as server:
        qa_train("resume=run", "trainer.max_epochs=3")
        wandb_command("sync", "run/wandb")
        (run,) = server.runs.values()
        check_uploaded(run, "run")
        qa_train("resume=run", "trainer.max_epochs=4")  # online, now that nothing awaits an upload
        check_uploaded(run, "run")


def test_the_workspace_is_saved(server, capsys):
    qa("dashboard", DROPOUT)
    (view,) = server.views
    assert (view["entityName"], view["projectName"]) == (ENTITY, "qa-lightning")
    assert view["displayName"] == "qa-lightning: dropout"
    assert all(name in view["spec"] for name in ("dropout.value", "dev/f1", *TABLES))
    assert capsys.readouterr().out.startswith(f"{server.url}/{ENTITY}/qa-lightning?nw=")


def test_a_refused_workspace_is_one_line(server, capsys):
    server.refused["UpsertView2"] = 403
    line = refusal(capsys, qa, "dashboard", DROPOUT, "--project", "theirs")
    assert "W&B project theirs" in line and "permission denied" in line


def test_a_refused_run_is_one_line_and_its_advice_works(server, sample, capsys):
    server.refused["UpsertBucket"] = 403
    line = refusal(capsys, qa_train, *sample.arguments(*ONLINE, "run_dir=run"))
    assert "permission denied" in line
    qa_train(*line.partition("go on offline with ")[2].split())
    assert read_json("run/run.json")["finished"] and server.runs == {}
