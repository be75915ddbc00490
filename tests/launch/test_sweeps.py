import os
import shutil
import signal
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

from qa_lightning.config import flatten
from qa_lightning.launch.ranks import share_of_machine
from qa_lightning.launch.runs import trial_name
from qa_lightning.launch.sweep_file import SweepFile
from qa_lightning.reporting.dashboard import build_workspace
from qa_lightning.storage.run_folder import RunFolder
from tests.support import (
    ROOT,
    configure,
    finish,
    options,
    qa,
    qa_train,
    read_json,
    refusal,
    same_weights,
    start,
    train,
    weights,
)
from tests.training.test_resume import interrupt

every_file = pytest.mark.parametrize(
    "file", sorted(ROOT.glob("sweeps/*.yaml")), ids=lambda p: p.stem
)
DROPOUT, ON_MINILM = ROOT / "sweeps/dropout.yaml", ROOT / "sweeps/parts_on_minilm.yaml"


@every_file
def test_the_file_is_valid_under_wandbs_schema(file):
    # The package pins an old numpy and shares our folder's name, so the Makefile puts it apart.
    schema = Path(sys.prefix, "share/wandb-sweeps/sweeps/config/schema.json")
    if not schema.exists():
        pytest.skip("needs W&B's sweep schema, which `make test` installs")
    validator, sweep = (
        jsonschema.Draft7Validator(read_json(schema)),
        yaml.safe_load(file.read_text()),
    )
    validator.validate(sweep)
    assert not validator.is_valid(sweep | {"method": "guess"})
    if file != ON_MINILM:  # whose intervals come from resampling the questions
        assert len(sweep["parameters"]["seed"]["values"]) > 1


@every_file
def test_the_command_that_an_agent_builds_trains(file, sample, transformer):
    sweep = yaml.safe_load(file.read_text())
    chosen = {
        key: spec["values"][-1] if "values" in spec else spec.get("value", spec.get("max"))
        for key, spec in sweep["parameters"].items()
    }
    assert sweep["command"] == ["${env}", "${interpreter}", "${program}", "${args_no_hyphens}"]
    assert (ROOT / sweep["program"]).is_file()
    built = create_sweep_command_args({"args": {k: {"value": v} for k, v in chosen.items()}})
    given = sample.arguments("data.fraction=0.02", *built["args_no_hyphens"], "trainer.max_steps=1")
    if file == ON_MINILM:
        given = [each for each in given if not each.startswith("embedding")]
        given.append(f"embedding.model={transformer}")
    qa_train(*given, "run_dir=run")

    stored = flatten(RunFolder(Path("run")).config().plain())
    assert chosen.items() <= {**stored, "experiment": stored["experiment_name"]}.items()
    assert sweep["metric"]["name"] in Path("run/metrics.csv").read_text()


def test_the_grid_of_pairs_names_every_option():
    grid = SweepFile.read(ROOT / "sweeps/encoders_by_decoders.yaml").parameters
    assert [sorted(grid[key]["values"]) for key in ("encoder", "decoder")] == [
        [name for name in options("encoder") if name != "none"],  # which never reads the question
        options("decoder"),
    ]


def test_a_file_that_is_not_a_grid_is_refused_with_the_command_that_runs_it(capsys):
    file = ROOT / "sweeps/bayes.yaml"
    assert refusal(capsys, qa, "sweep", file).endswith(f"wandb sweep {file}")
    Path("broken.yaml").write_text("method: [")
    assert "broken.yaml: not a W&B sweep file" in refusal(capsys, qa, "sweep", "broken.yaml")


def test_run_again_a_sweep_skips_finished_trials_and_resumes_the_broken_one(sample, capsys):
    arguments = "sweep", DROPOUT, *sample.arguments("seed=0")
    qa(*arguments, "dropout=0,0.4")
    done = Path("runs/dropout/dropout=0/result.json").stat().st_mtime_ns
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        interrupt(patch, "on_train_batch_start", 3, lambda: os.kill(os.getpid(), signal.SIGTERM))
        qa(*arguments)
    capsys.readouterr()
    qa(*arguments)
    out = capsys.readouterr().out
    assert out.count("finished already") == 2 and out.count("Resuming") == 1
    assert Path("runs/dropout/dropout=0/result.json").stat().st_mtime_ns == done

    # Nothing leaked: a later job equals the same settings run alone.
    for dropout in (0.2, 0.4):
        train(sample, f"alone{dropout}", f"dropout={dropout}")
        assert same_weights(weights(f"alone{dropout}"), weights(f"runs/dropout/dropout={dropout}"))


def test_a_failed_trial_is_reported_and_the_others_run(sample, capsys):
    with pytest.raises(SystemExit) as ended:
        qa_train("-m", *sample.arguments("dropout=0,1.5,0.4", "run_dir=sweep"))
    assert ended.value.code == 1
    cause, end = capsys.readouterr().err.splitlines()
    assert "error: trial dropout=1.5: dropout=1.5: expected" in cause and "failed" in end
    finished = sorted(path.parent.name for path in Path("sweep").glob("*/result.json"))
    assert finished == ["dropout=0", "dropout=0.4"]


def test_a_grid_that_grows_keeps_its_trials_unless_the_data_has_changed(sample, capsys):
    shutil.copy(sample.train, "mine.json")
    arguments = (
        "-m",
        *sample.arguments("data.train=mine.json", "run_dir=sweep", "trainer.max_steps=1"),
    )
    qa_train(*arguments, "dropout=0,0.2")
    qa_train(*arguments, "dropout=0.0,0.2", "seed=0,1")
    assert sorted(path.name for path in Path("sweep").glob("*/")) == [
        *("dropout=0", "dropout=0.0,seed=1", "dropout=0.2", "dropout=0.2,seed=1")
    ]
    shutil.copy(sample.dev, "mine.json")
    with pytest.raises(SystemExit):
        qa_train(*arguments, "dropout=0,0.2")
    assert "files have changed" in capsys.readouterr().err


def test_trial_names_are_single_distinct_folders():
    names = {trial_name({"data.train": path}) for path in ("a/b", "a_b", "../a/b", "a b")}
    assert len(names) == 4 and not any("/" in name for name in names)


def test_joblib_jobs_share_the_cores(sample):
    arguments = sample.arguments("seed=0", "run_dir=sweep")
    command = "-c", "from qa_lightning.cli.app import main; main()", "sweep", DROPOUT, "--jobs", 2
    finish(start(*command, *arguments, LOKY_MAX_CPU_COUNT="2", OMP_NUM_THREADS="2"))
    results = [read_json(path) for path in Path("sweep").glob("*/result.json")]
    assert len(results) == 3 and all(result["hardware"].endswith("1 thread") for result in results)


def test_joblib_jobs_each_get_their_own_gpus(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 4)
    first, second, third = (configure("trainer.devices=2") for _ in range(3))
    with share_of_machine(first, tmp_path, 2):
        with share_of_machine(second, tmp_path, 2):
            pass
        with share_of_machine(third, tmp_path, 2):  # takes the place of the job that ended
            pass
    assert [each.trainer["devices"] for each in (first, second, third)] == [[0, 1], [2, 3], [2, 3]]


def test_submitit_runs_the_jobs(sample):
    arguments = sample.arguments("seed=0,1", "run_dir=sweep", "hydra/launcher=submitit_local")
    finish(start(ROOT / "train.py", "-m", *arguments))
    train(sample, "alone", "seed=1")
    assert same_weights(weights("sweep/seed=1"), weights("alone"))
    assert not same_weights(weights("sweep/seed=0"), weights("alone"))


def test_the_workspace_groups_by_the_ablated_key():
    keys = SweepFile.read(ROOT / "sweeps/learning_rate.yaml").ablated_keys()
    saved = build_workspace("me", "qa", "ablation", keys)._to_model().spec.model_dump(by_alias=True)
    (runs,) = saved["section"]["runSets"]
    assert runs["grouping"] == [{"section": "config", "name": "optimizer/lr.value"}]
    panels = [p for each in saved["section"]["panelBankConfig"]["sections"] for p in each["panels"]]
    (parallel,) = [panel for panel in panels if panel["viewType"] == "Parallel Coordinates Plot"]
    axes = [column["accessor"] for column in parallel["config"]["columns"]]
    assert axes == ["config:optimizer/lr.value", "summary:best/f1"]
    assert sum(panel["viewType"] == "Weave" for panel in panels) == 4


def test_a_dashboard_without_an_account_points_to_the_report(capsys):
    assert "qa report" in refusal(capsys, qa, "dashboard", DROPOUT)
