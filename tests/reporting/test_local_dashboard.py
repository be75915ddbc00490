"""`qa dashboard FOLDER`, read through `wandb leet` and seen in a terminal."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from lightning import Callback

import qa_lightning
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.wandb_setup import STEP
from tests.support import ROOT, files_of, qa, qa_train, refusal, train
from tests.wandb_support import dashboard_folder, leet

QUICK = ("logger=wandb", "data.fraction=0.1")


@pytest.fixture(scope="module")
def sweep(sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard") / "ablation"
    qa_train("-m", *sample.arguments(*QUICK, "dropout=0,0.4", f"run_dir={folder}"))
    return folder


def listed(folder):
    (found,) = leet("runs", "--summary-keys", "dev/f1,trainer/*", folder)
    return found["runs"]


def test_every_trial_is_listed_and_selected_and_the_sweep_is_left_alone(sweep, capsys):
    before = files_of(sweep)
    runs = listed(dashboard_folder(capsys, sweep))
    assert sorted(run["name"] for run in runs) == ["dropout=0", "dropout=0.4"]
    for run in runs:
        assert run["selected"] and run["state"] == "finished" and run["name"] in run["run_key"]
    assert files_of(sweep) == before
    (alone,) = listed(dashboard_folder(capsys, sweep / "dropout=0.4"))
    assert alone["name"] == "dropout=0.4"


def test_runs_at_any_depth_come_and_go(sweep, run, capsys):
    shutil.copytree(sweep, "runs/first", symlinks=True)
    assert len(listed(dashboard_folder(capsys, "runs"))) == 2
    shutil.rmtree("runs/first/dropout=0")
    shutil.copytree(run, "runs/a/b/run-20260101_120000-x")  # which is how W&B names its own
    names = sorted(run["name"] for run in listed(dashboard_folder(capsys, "runs")))
    assert names == ["dropout=0.4", "run-20260101_120000-x"]


def test_a_run_without_a_wandb_log_is_drawn_from_its_metrics(sample, capsys):
    train(sample, "run", "data.fraction=0.1")
    first = listed(dashboard_folder(capsys, "run"))
    assert listed(dashboard_folder(capsys, "run")) == first  # it is not copied again
    qa_train("resume=run", "trainer.max_epochs=3")
    (run,) = listed(dashboard_folder(capsys, "run"))
    check_curve(run, Path("run"))


def check_curve(run, folder):
    rows = [row for row in RunFolder(folder).logged() if row["dev/f1"]]
    records = leet("inspect", "--json", run["file"])
    assert not any("stats" in record for record in records)  # they would not be the training's
    logged = [record["history"]["item"] for record in records if "history" in record]
    drawn = [(row[STEP], row["dev/f1"]) for row in logged if "dev/f1" in row]
    assert drawn == [(int(row["step"]), float(row["dev/f1"])) for row in rows] != []


def test_the_sweeps_of_earlier_releases_open(shared, capsys):
    sweeps = sorted(shared.glob("released/*/sweep"))
    assert sweeps
    for sweep in sweeps:
        runs = listed(dashboard_folder(capsys, sweep))
        trials = sorted(found.parent.name for found in sweep.glob("*/run.json"))
        assert len(trials) == 2 and sorted(run["name"] for run in runs) == trials
        check_curve(runs[0], sweep / runs[0]["name"])


def test_a_damaged_run_is_named_and_the_others_are_shown(run, capsys):
    for name in ("good", "bad"):
        shutil.copytree(run, f"runs/{name}")
    Path("runs/bad/metrics.csv").write_text("step,dev/f1\n1,high\n")
    with pytest.raises(SystemExit) as ended:
        qa("dashboard", "runs", "--no-open")
    out, err = capsys.readouterr()
    assert ended.value.code == 1 and "bad/metrics.csv: damaged" in err
    assert [run["name"] for run in listed(out.strip())] == ["good"]


def test_bad_arguments_are_refused(sweep, capsys):
    Path("empty").mkdir()
    assert "empty: holds no run" in refusal(capsys, qa, "dashboard", "empty")
    assert "gone: no such folder" in refusal(capsys, qa, "dashboard", "gone", "--no-open")
    assert "go with a sweep file" in refusal(capsys, qa, "dashboard", sweep, "--key", "dropout")
    assert "needs a terminal" in refusal(capsys, qa, "dashboard", sweep)


class Terminal:
    """A tmux server of the test's own."""

    def __init__(self):
        self.socket = f"qa-lightning-test-{os.getpid()}"

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-L", self.socket, *arguments]
        return subprocess.check_output(command, encoding="utf-8")

    def wait_for(self, *texts):
        for _ in range(480):
            screen = self.tmux("capture-pane", "-p")
            if all(text in screen for text in texts):
                return screen
            time.sleep(0.25)
        pytest.fail(f"{texts} never appeared on this screen:\n{screen}")


@pytest.fixture
def terminal():
    if not shutil.which("tmux"):
        pytest.skip("needs tmux on PATH")
    terminal = Terminal()
    yield terminal
    terminal.tmux("kill-server")


def test_the_viewer_shows_loss_and_f1_and_follows_a_new_trial(sweep, sample, terminal):
    shutil.copytree(sweep, "sweep", symlinks=True)
    main = "from qa_lightning.cli.app import main; main()"
    command = shlex.join(["env", f"PYTHONPATH={ROOT}", sys.executable, "-c", main])
    command += " dashboard sweep; echo status $?; cat"
    terminal.tmux("new-session", "-d", "-x", "180", "-y", "50", command)
    screen = terminal.wait_for("● run- dropout=0 ", "● run- dropout=0.4", "│dev/f1", "│train/loss")
    assert "│dev/loss" in screen and "│epoch" not in screen and "│by_answer" not in screen

    class Watch(Callback):
        def on_train_epoch_start(self, trainer, _):
            if trainer.current_epoch == 1:
                terminal.wait_for("○ run- late")
                terminal.tmux("send-keys", "C-a", "y", "End")
                terminal.wait_for("Name: late", "State: Running")
                # Only this run logs it, and only since the viewer began to read its file.
                trainer.loggers[1].log_metrics({"a_late_loss": 1.0}, trainer.global_step)
                terminal.wait_for("│a_late_loss")

    given = sample.arguments(*QUICK, "trainer.max_epochs=2", "run_dir=sweep/late")
    qa_lightning.train(*given, callbacks=[Watch()])
    terminal.wait_for("Name: late", "State: Finished", "│a_late_loss")
    terminal.tmux("send-keys", "q")
    terminal.wait_for("status 0")
