"""Sweeps with Optuna."""

from pathlib import Path

import optuna
import pytest

from qa_lightning.launch import dispatch
from qa_lightning.storage.run_folder import read_values, trials
from qa_lightning.storage.sweep_plan import read_plan
from tests.launch.test_plans import grid, steps, stop_at
from tests.support import qa, qa_train, refusal

OPTUNA = "hydra/sweeper=optuna", "hydra.sweeper.sampler.seed=0"
STORAGE = "sqlite:///study.db"


def told():
    study = optuna.load_study("qa-lightning", STORAGE)
    return [each for each in study.trials if each.value is not None]


@pytest.mark.parametrize(
    "drawn, key",
    [((*OPTUNA, "dropout=interval(0,1)"), "hydra/sweeper"), (["seed=shuffle(0,1)"], "shuffle")],
)
def test_ranks_never_draw_their_own_settings(drawn, key, sample, capsys, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    assert f"{key}: under torchrun" in refusal(capsys, qa_train, *grid(sample, *drawn))


def test_all_jobs_are_used_and_a_setting_drawn_twice_gets_its_score(sample, monkeypatch):
    batches, real = [], dispatch.Dispatcher.run

    def run(dispatcher, batch, *place):
        batches.append(len(batch))
        dispatcher.at_once = 1  # in this process, which is quicker
        dispatcher.launcher.n_jobs = 1
        real(dispatcher, batch, *place)

    monkeypatch.setattr(dispatch.Dispatcher, "run", run)
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=5", "hydra.sweeper.n_trials=5"
    storage = f"hydra.sweeper.storage={STORAGE}"
    learns = "trainer.max_steps=16", "optimizer.lr=0.02"
    qa_train(*grid(sample, *OPTUNA, *launcher, storage, "seed=0,1", *learns))
    scores = {trial.config().seed: trial.result()["f1"] for trial in trials(Path("sweep"))}
    assert batches == [5] and all(scores.values())
    assert [each.value for each in told()] == [scores[each.params["seed"]] for each in told()]
    assert len(told()) == 5


@pytest.mark.parametrize("storage", ["null", STORAGE])
def test_a_stopped_search_continues_and_widens(storage, sample, capsys):
    space = "dropout=interval(0,0.5)", "encoder=lstm,coattention", "trainer.max_steps=3"
    settings = f"hydra.sweeper.storage={storage}", "hydra.sweeper.n_trials=4"
    stop_at(3, *grid(sample, *OPTUNA, *space, *settings))
    drawn = [trial.folder for trial in read_plan(Path("sweep")).trials]
    assert len(drawn) == 4 and len(steps()) == 2
    capsys.readouterr()
    qa("sweep", "sweep", "hydra.sweeper.n_trials=5", "--dry-run")
    assert "3 of 5 trials would train" in capsys.readouterr().out
    qa("sweep", "sweep")
    assert steps() == dict.fromkeys(drawn, 3) and capsys.readouterr().out.count("Resuming") == 1
    qa("sweep", "sweep", "hydra.sweeper.n_trials=5")
    scores = [trial.result()["f1"] for trial in trials(Path("sweep"))]
    best = read_values(Path("sweep/optimization_results.yaml"))["best_value"]
    assert len(scores) == 5 and best == max(scores)
    assert "hidden_size=9" in refusal(capsys, qa, "sweep", "sweep", "hidden_size=9")
    if storage == STORAGE:
        assert sorted(each.value for each in told()) == sorted(scores)
