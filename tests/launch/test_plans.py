"""A sweep's folder holds its plan, from which it is continued and widened."""

import itertools
import os
import re
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from qa_lightning.launch import dispatch
from qa_lightning.launch.composer import Composer
from qa_lightning.launch.continuing import continued
from qa_lightning.storage.run_folder import RunFolder, trials
from qa_lightning.storage.sweep_plan import Plan
from tests.support import (
    ROOT,
    SHARED,
    files_of,
    finish,
    printed_json,
    qa,
    qa_train,
    read_json,
    refusal,
    same_weights,
    start,
    train,
    weights,
    write_json,
    write_parts,
)
from tests.training.test_resume import interrupt


def grid(sample, *overrides):
    return "-m", *sample.arguments("trainer.max_steps=1", "run_dir=sweep", *overrides)


def steps(sweep="sweep"):
    return {x.path.name: x.result()["steps"] for x in trials(Path(sweep)) if x.finished}


def stop_at(trial, *arguments):
    """Ctrl-C comes in the second step of that trial, counted from 1."""
    begun, real = [], dispatch.train

    def counted(job):
        begun.append(job)
        with pytest.MonkeyPatch.context() as inner:
            if len(begun) == trial:
                ctrl_c = lambda: os.kill(os.getpid(), signal.SIGINT)  # noqa: E731
                interrupt(inner, "on_train_batch_start", 1, ctrl_c)
            real(job)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(dispatch, "train", counted)
        qa_train(*arguments)
    assert ended.value.code == 130


@pytest.fixture(scope="module")
def stopped_sweep(sample, tmp_path_factory):
    """Its first trial is finished, its second stopped, and its third pending."""
    folder = tmp_path_factory.mktemp("stopped") / "sweep"
    stop_at(2, *grid(sample, "seed=0,1,2", "trainer.max_steps=3", f"run_dir={folder}"))
    return folder


@pytest.fixture
def stopped(stopped_sweep):
    return shutil.copytree(stopped_sweep, Path("sweep"))


def test_ctrl_c_prints_the_command_that_continues_the_sweep(sample, capsys):
    stop_at(1, *grid(sample, "seed=0,1", "trainer.max_steps=3", "run_dir=my sweep"))
    err = capsys.readouterr().err
    assert err.endswith("Continue with: qa sweep 'my sweep'\n") and "resume=" not in err


def test_the_first_trial_already_says_the_time_left_for_the_sweep(sample, capsys, monkeypatch):
    minutes = SimpleNamespace(monotonic=itertools.count(0, 60).__next__)  # one for each step
    monkeypatch.setattr("qa_lightning.training.progress.time", minutes)
    qa_train(*grid(sample, "seed=0,1", "trainer.max_steps=3"))
    found = re.findall(r"(\S+) left(?:, (\S+) for the sweep)?\n", capsys.readouterr().out)
    assert found == [("01:00", "04:00"), ("00:00", "03:00"), ("01:00", ""), ("00:00", "")]


def test_a_moved_folder_lists_its_pending_trials_and_continues(stopped, sample, capsys):
    listed = [(run["state"], run["seed"]) for run in printed_json(capsys, "runs", ".")]
    assert listed == [("finished", 0), ("stopped", 1), ("pending", 2)]
    qa("sweep", "sweep")
    out = capsys.readouterr().out
    assert "Trial 2 of 3: seed=1\nResuming" in out
    assert re.search(r"Trial 3 of 3: seed=2; about \d\d:\d\d left for the sweep", out)
    assert "±" in out.partition("Trial 3 of 3")[2] and out.count("Next:") == 1
    train(sample, "alone", "seed=1", "trainer.max_steps=3")
    assert same_weights(weights("alone"), weights("sweep/seed=1"))


@pytest.mark.parametrize(
    "mistyped, cause",
    [
        (["hidden_size=9"], "hidden_size=9: the run began with 8"),
        (["hidden_size=9", "seed=2,3"], "hidden_size=9"),  # no planned trial has begun
        (["hidden_size=9", "dropout=0.1,0.2"], "hidden_size=9"),  # all have new names
        (["trainer.max_steps=2"], "has already reached 3"),
        (["trainer.val_check_interval=0.5"], "trainer.val_check_interval=0.5"),
        (["seed=0,1,2,-3"], "seed=-3"),
    ],
)
def test_nothing_trains_until_the_whole_plan_agrees(stopped, sample, capsys, mistyped, cause):
    before = files_of("sweep")
    line = refusal(capsys, qa_train, *grid(sample, "seed=0,1,2", "trainer.max_steps=3", *mistyped))
    assert cause in line and "nothing was trained" in line
    assert files_of("sweep") == before


def test_seeds_values_and_a_budget_widen_it(sample, capsys):
    qa_train(*grid(sample, "dropout=0,0.2", "data=demo", "data.train=null", "data.dev=null"))
    assert capsys.readouterr().out.count("This is a demonstration") == 1
    first = Path("sweep/dropout=0/result.json").stat().st_mtime_ns
    qa("sweep", "sweep", "seed=1")
    assert Path("sweep/dropout=0/result.json").stat().st_mtime_ns == first
    assert "hidden_size=9" in refusal(capsys, qa, "sweep", "sweep", "hidden_size=9")
    qa("sweep", "sweep", "dropout=0.4", "trainer.max_steps=2")
    added = "dropout=0,seed=1", "dropout=0.2,seed=1", "dropout=0.4,seed=0", "dropout=0.4,seed=1"
    assert steps() == dict.fromkeys(["dropout=0", "dropout=0.2", *added], 2)
    capsys.readouterr()
    qa("sweep", "sweep")
    assert capsys.readouterr().out.count("finished already") == 6


def test_a_finished_trial_needs_no_checkpoints(sample, capsys):
    shutil.copy(sample.train, "mine.json")
    qa_train(*grid(sample, "data.train=mine.json"))
    shutil.rmtree("sweep/trial/checkpoints")
    qa("sweep", "sweep", "seed=1")
    assert steps() == {"trial": 1, "seed=1": 1}
    shutil.rmtree("sweep/seed=1")
    shutil.copy(sample.dev, "mine.json")
    assert "files have changed" in refusal(capsys, qa, "sweep", "sweep")


def test_it_continues_from_elsewhere_with_its_plugin(sample, own_parts, capsys, monkeypatch):
    write_parts()
    shutil.copy(sample.train, "my data.json")
    qa_train(*grid(sample, "data.train=my data.json", "plugins=[dot.py]", "encoder=dot"))
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    qa("sweep", "../sweep", "seed=0,1")
    assert steps("../sweep") == {"trial": 1, "seed=1": 1}


@pytest.mark.parametrize(
    "named",
    [
        "plugins=['theirs.py']",
        "+hydra.callbacks.x._target_=theirs.Callback",
        "hydra.searchpath=[file://theirs]",
        "experiment=../../theirs",
        "logger.group=${oc.env:HOME}",
    ],
)
def test_a_plan_from_someone_else_names_no_code(named, capsys):
    Path("sweep").mkdir()
    harmless = ["seed=0,1", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "data.train='../a'"]
    write_json("sweep/sweep.json", {"format_version": 1, "overrides": [*harmless, named]})
    line = refusal(capsys, qa, "sweep", "sweep")
    assert "can run code" in line and named.partition("=")[0] in line and "seed" not in line
    assert named in continued(Path("sweep"), [named], []).overrides
    own = f"{named.partition('=')[0]}=[a],[b]"  # the user's values do not join the plan's
    assert not re.search("theirs|HOME", str(continued(Path("sweep"), [own], []).overrides))


def test_a_damaged_or_newer_plan_is_refused(capsys):
    Plan(["seed=0,1"]).write(Path("sweep"))
    plan = read_json("sweep/sweep.json")
    for change, cause in ({"format_version": 2}, "upgrade"), ({"overrides": 3}, "damaged"):
        write_json("sweep/sweep.json", plan | change)
        assert cause in refusal(capsys, qa, "sweep", "sweep")


def test_a_cause_that_all_trials_share_is_named_once(sample, capsys):
    line = refusal(capsys, qa_train, *grid(sample, "seed=0,1", "data.train=lost.json"))
    assert "lost.json: no such file" in line and not Path("sweep").exists()


def test_a_dry_run_lists_and_estimates_and_leaves_nothing(stopped, capsys, monkeypatch):
    ticks = iter(range(0, 10**6, 60))
    monkeypatch.setattr(
        "qa_lightning.training.cost._now", lambda module: next(ticks)
    )  # a minute for each batch
    before = files_of(".")
    qa("sweep", "sweep", "--dry-run")
    *rows, total = capsys.readouterr().out.splitlines()
    assert [row.split()[:2] for row in rows] == [
        *(["seed=0", "finished"], ["seed=1", "stopped"], ["seed=2", "pending"])
    ]
    minutes = int(rows[2].split()[2].partition(":")[0])
    assert 3 + 1 < minutes <= 3 + 6  # three steps, and an evaluation of about four batches
    size = sum(file.stat().st_size for file in Path("sweep/seed=0/checkpoints").iterdir())
    kilobytes = float(re.search(r"([\d.]+)kB", total)[1])
    assert total.startswith("2 of 3 trials") and kilobytes == pytest.approx(size / 1000, rel=0.1)
    assert files_of(".") == before


def test_a_dry_run_checks_every_config(sample, capsys):
    with pytest.raises(SystemExit):
        qa_train(*grid(sample, "dropout=0,1.5"), "--dry-run")
    assert "trial dropout=1.5: dropout=1.5" in capsys.readouterr().err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("release", ["182d0e6", "20714d0", "9f67fc3"])
def test_the_sweep_of_an_earlier_release_continues(release, shared, capsys):
    shutil.copytree(SHARED / "released" / release / "sweep", "sweep", copy_function=shutil.copyfile)
    for folder in Path().glob("sweep/**/"):
        folder.chmod(0o755)
    before = steps()
    qa("sweep", "sweep")
    assert capsys.readouterr().out.count("finished already") == 2 and steps() == before
    qa("sweep", "sweep", "seed=0,1", "--dry-run")
    assert "2 of 4 trials would train" in capsys.readouterr().out


def test_hydras_record_gives_an_earlier_sweep_its_pending_trials(stopped):
    task = [*read_json("sweep/sweep.json")["overrides"], "run_dir='where it was'"]
    hydra = {
        "overrides": {"task": task, "hydra": ["hydra.sweep.dir='where it was'"]},
        "runtime": {"cwd": "/gone", "config_sources": [{"path": "conf", "provider": "main"}]},
        "job": {"config_name": "train"},
    }
    Path("sweep/multirun.yaml").write_text(yaml.safe_dump({"hydra": hydra}))
    Path("sweep/sweep.json").unlink()
    qa("sweep", "sweep")
    assert steps() == {"seed=0": 3, "seed=1": 3, "seed=2": 3}


@pytest.mark.parametrize(
    "typed, jobs",
    [([], 4), (["trainer.devices=2"], 2), (["--jobs", 1], None), (["trainer=cpu"], None)],
)
def test_there_is_one_job_for_each_gpu_by_default(typed, jobs, monkeypatch):
    class Composed(Exception):
        pass

    def sweep_config(opened, overrides):
        raise Composed(real(opened, overrides).hydra.launcher.get("n_jobs"))

    real = Composer.sweep_config
    monkeypatch.setattr("torch.cuda.device_count", lambda: 4)
    monkeypatch.setattr(Composer, "sweep_config", sweep_config)
    with pytest.raises(Composed) as found:
        qa("sweep", "dropout", *typed)
    assert found.value.args == (jobs,)


def test_the_card_that_a_trial_ran_on_is_no_setting(sample, capsys):
    qa_train(*grid(sample, "dropout=0.1,0.3", "seed=0,1"))
    for card, trial in zip((0, 1, 1, 1), trials(Path("sweep")), strict=True):
        config = trial.config()
        config.trainer["devices"] = [card]  # as `share_of_machine` leaves it
        trial.begin(config, {}, None)
        trial.update_info(finished=True)
    capsys.readouterr()
    qa("sweep", "sweep")
    out = capsys.readouterr().out
    rows = [line.split()[:2] for line in out.splitlines() if "±" in line]
    assert out.count("finished already") == 4 and "devices" not in out
    assert rows == [["0.1", "2"], ["0.3", "2"]]


def wait_for(process, is_ready):
    while not is_ready():
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)


def test_ctrl_c_lets_joblibs_workers_save_and_begin_no_more(sample):
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    endless = "trainer.max_steps=null", "trainer.max_epochs=9999", "trainer.val_check_interval=9999"
    arguments = grid(sample, "seed=0,1,2", *launcher, *endless, "trainer.log_every_n_steps=1")
    process = start(ROOT / "train.py", *arguments)
    wait_for(process, lambda: len(list(Path().glob("sweep/*/metrics.csv"))) == 2)
    os.killpg(process.pid, signal.SIGINT)
    err = finish(process, 130)[1]
    assert err.endswith("Continue with: qa sweep sweep\n") and "error" not in err.lower()
    assert [trial.last.exists() for trial in trials(Path("sweep"))] == [True, True]


def test_submitit_queues_a_preempted_job_again(sample):
    long = "trainer.max_steps=150", "trainer.max_epochs=99", "trainer.val_check_interval=150"
    arguments = grid(sample, "hydra/launcher=submitit_local", *long, "trainer.log_every_n_steps=1")
    process, trial = start(ROOT / "train.py", *arguments), RunFolder(Path("sweep/trial"))
    wait_for(process, trial.metrics.exists)
    (log,) = Path("sweep/.submitit").glob("*/*_log.out")
    (job,) = Path(f"/proc/{log.parent.name}/task/{log.parent.name}/children").read_text().split()
    os.kill(int(job), signal.SIGTERM)  # SLURM's order on preemption
    wait_for(process, lambda: "Resuming" in log.read_text())
    os.kill(int(job), signal.SIGUSR2)
    finish(process)
    assert log.read_text().count("Starting with") == 2 and steps() == {"trial": 150}
