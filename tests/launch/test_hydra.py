"""What people already know of Hydra."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml
from hydra.core.plugins import Plugins

from qa_lightning.launch.sweep_file import SweepFile
from tests.support import qa, qa_train, read_json, refusal, same_weights, train, weights


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def stored(folder):
    return yaml.safe_load(Path(folder, "config.yaml").read_text())


def finished(sweep):
    return sorted(path.parent.name for path in Path(sweep).glob("*/result.json"))


@pytest.fixture
def quick(sample):
    return sample.arguments("trainer.max_steps=1")


def test_a_sweep_that_an_experiment_file_defines(quick):
    grid = (
        "hydra: {mode: MULTIRUN, sweep: {dir: grid}, sweeper: {params: {seed: '0,1', dropout: 0}}}"
    )
    write("mine/experiment/grid.yaml", f"# @package _global_\n{grid}")
    qa_train("experiment=grid", "--config-dir", "mine", *quick)
    assert finished("grid") == ["seed=0", "seed=1"] and stored("grid/seed=1")["dropout"] == 0
    qa_train("experiment=grid", *quick, "seed=2,3", "run_dir=other", "-cd", "mine")
    assert finished("other") == ["seed=2", "seed=3"]


def test_optuna_is_told_the_f1_and_seeks_the_highest(sample, capsys):
    search = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", "hydra.sweeper.sampler.seed=0"
    rate = "optimizer.lr=tag(log,interval(1e-4,0.1))"
    qa_train("-m", *sample.arguments(rate, *search, "run_dir=a sweep"))
    scores = [read_json(path)["f1"] for path in Path("a sweep").glob("optimizer.lr=*/result.json")]
    assert len(scores) == 3 and min(scores) < max(scores)
    assert f"Best: F1 {max(scores):.2f} with optimizer.lr=" in capsys.readouterr().out


def test_hydras_folders_are_honoured(quick, capsys):
    qa_train(*quick, "hydra.run.dir=out/size ${hidden_size}")
    assert finished("out") == ["size 8"]
    assert "already holds a run" in refusal(capsys, qa_train, *quick, "hydra.run.dir=out/size 8")
    assert "give one" in refusal(capsys, qa_train, *quick, "hydra.run.dir=a", "run_dir=b")
    qa_train(
        *quick, "hydra.sweep.dir=sweep", "-m", "seed=3,4", "hydra.sweep.subdir=${hydra.job.num}"
    )
    assert finished("sweep") == ["0", "1"]


def test_a_users_file_comes_before_the_stock_one_and_says_so(quick, capsys):
    write("mine/encoder/coattention.yaml", "name: coattention\nsentinel: false")
    qa_train("encoder=coattention", "--config-dir", "mine", "run_dir=run", *quick)
    assert stored("run")["encoder"]["sentinel"] is False
    assert "mine/encoder/coattention.yaml is used in place of" in capsys.readouterr().err
    qa_train(f"hydra.searchpath=[file://{Path('mine').resolve()}]", *quick)
    assert capsys.readouterr().err.endswith("mine/encoder/coattention.yaml\n")


def test_a_broken_yaml_file_gets_one_line(quick, capsys):
    write("mine/experiment/broken.yaml", "a: [")
    assert "broken.yaml" in refusal(capsys, qa_train, "experiment=broken", "-cd", "mine")


def test_a_finished_runs_config_trains_again(sample):
    shutil.copy(sample.train, "${a}, b.json")
    changed = "data.train=${a}, b.json", "encoder=match_lstm", "optimizer=sgd"
    train(sample, "run", *changed, "callbacks=early_stopping", "+trainer.accumulate_grad_batches=2")
    qa_train("--config-dir", "run", "--config-name", "config", "run_dir=again")
    assert stored("again") == stored("run") | {"run_dir": "again"}
    assert same_weights(weights("again"), weights("run"))
    qa_train("-cp", "run", "-cn", "config.yaml", "encoder=lstm", "seed=5", "run_dir=other")
    differing = {"encoder": {"name": "lstm"}, "seed": 5, "run_dir": "other"}
    assert stored("other") == stored("run") | differing


def test_hydras_flags_show_the_config(capsys):
    qa_train("hidden_size=77", "--cfg", "job", "optimizer=rmsprop")
    shown = yaml.safe_load(capsys.readouterr().out)
    assert (shown["hidden_size"], shown["optimizer"]["name"]) == (77, "rmsprop")
    qa_train("--help")
    assert "debug: fast, overfit, profile" in capsys.readouterr().out


def test_a_sweep_file_with_nested_keys_a_range_and_the_users_configs(quick):
    write("mine/decoder/narrow.yaml", "name: hmn\npool_size: 2")
    nested = "optimizer: {parameters: {lr: {values: [1.0e-3, 1e-4]}}}"
    write("grid.yaml", f"method: grid\nparameters: {{{nested}, seed: {{min: 4, max: 5}}}}")
    qa("sweep", "grid.yaml", "decoder=narrow", "--config-dir", "mine", *quick)
    assert finished("runs/grid") == [
        f"optimizer.lr={rate},seed={seed}" for rate in (0.0001, 0.001) for seed in (4, 5)
    ]
    assert stored("runs/grid/optimizer.lr=0.001,seed=4")["decoder"]["pool_size"] == 2


@pytest.mark.parametrize("spec", ["{min: 0.0, max: 1.0}", "{min: 0, max: 99999999}", "{values: 3}"])
def test_a_grid_that_cannot_be_listed_is_refused(spec, capsys):
    write("grid.yaml", f"method: grid\nparameters: {{seed: {spec}}}")
    assert "grid.yaml: parameters.seed needs values" in refusal(capsys, qa, "sweep", "grid.yaml")


def test_the_stock_sweeps_go_by_name(capsys):
    assert SweepFile.read(Path("dropout")).ablated_keys() == ["dropout"]
    assert "the stock sweeps are bayes, " in refusal(capsys, qa, "sweep", "dropuot")


def test_a_damaged_trial_is_named_and_the_others_go_on(quick, capsys):
    qa_train("-m", *quick, "seed=0,1", "run_dir=sweep")
    Path("sweep/seed=0/config.yaml").write_text("")
    with pytest.raises(SystemExit):
        qa_train("-m", *quick, "seed=0,1,2", "run_dir=sweep")
    assert capsys.readouterr().err.count("config.yaml: damaged") == 1
    assert "seed=2" in finished("sweep")


def test_a_slurm_job_that_runs_out_of_time_is_requeued(monkeypatch, capsys):
    def launch(launcher, *_, **__):
        raise RuntimeError(f"requeues: {launcher.params['max_num_timeout']}\nand a long log")

    Plugins.instance()  # which imports each plug-in anew
    launchers = "hydra_plugins.hydra_submitit_launcher.submitit_launcher"
    monkeypatch.setattr(sys.modules[launchers].SlurmLauncher, "launch", launch)
    grid = "-m", "seed=0,1", "hydra/launcher=submitit_slurm", "trainer=gpu", "data.train=there.json"
    assert "requeues: 20;" in refusal(capsys, qa_train, *grid)
    assert "requeues: 0;" in refusal(capsys, qa_train, *grid, "hydra.launcher.max_num_timeout=0")


@pytest.mark.parametrize(
    "arguments",
    [
        ("-cd", "a", "--config-dir=b"),
        ("--config-name", "a", "-cn", "b"),
        ("data.train=a.json", "data.train=b.json"),
        ("plugins=[a.py]", "plugins=[b.py]"),
    ],
)
def test_a_repeated_flag_or_file_is_refused(capsys, arguments):
    assert "is given more than once" in refusal(capsys, qa_train, *arguments)
