"""Sweeps and presets whose parts have different keys."""

from pathlib import Path

import pytest
import yaml

from qa_lightning.storage.run_folder import trials
from tests.support import qa_train, refusal, train, write_parts


@pytest.fixture(autouse=True)
def parts(own_parts):
    write_parts()


def sweep(sample, *overrides):
    fixed = "plugins=[dot.py]", "trainer.max_steps=1", "run_dir=sweep"
    qa_train("-m", *sample.arguments(*fixed, *overrides))
    return {trial.path.name: trial.config() for trial in trials(Path("sweep"))}


def test_the_baseline_is_trained_once_without_the_variants_key(sample, capsys):
    found = sweep(sample, "encoder=dot,coattention", "encoder.scale=1,2")
    variants = {f"encoder=dot,encoder.scale={scale}" for scale in (1, 2)}
    assert found.keys() == {"encoder=coattention", *variants}
    assert found["encoder=dot,encoder.scale=2"].encoder["scale"] == 2
    assert "scale" not in found["encoder=coattention"].encoder
    assert "finished already" not in capsys.readouterr().out


def test_a_fixed_key_goes_to_the_options_that_have_it(sample):
    found = sweep(sample, "optimizer=adam,sgd", "optimizer.momentum=0.5")
    assert found["optimizer=sgd"].optimizer.options["momentum"] == 0.5
    assert not found["optimizer=adam"].optimizer.options


def test_a_key_that_no_option_has_is_refused(sample, capsys):
    line = refusal(capsys, sweep, sample, "encoder=dot,coattention", "encoder.scal=1,2")
    assert "encoder.scal: there is no such key" in line


def test_a_presets_keys_do_not_block_another_encoder(sample, capsys):
    parts = "experiment=fast", "question_start=false", "plugins=[dot.py]", "encoder=dot"
    train(sample, "run", *parts, "trainer.max_steps=1")
    assert yaml.safe_load(Path("run/config.yaml").read_text())["encoder"]["name"] == "dot"
    assert "encoder.bidirectional is left out" in capsys.readouterr().out
    typed = sample.arguments(*parts, "encoder.bidirectional=true")
    assert "encoder=dot has no such option" in refusal(capsys, qa_train, *typed)


def test_an_optuna_study_outlives_a_diverged_trial(sample, capsys):
    search = "hydra/sweeper=optuna", "hydra/sweeper/sampler=grid", "hydra.sweeper.n_jobs=1"
    common = *search, "optimizer=sgd", "optimizer.clip_norm=1e9", "trainer.max_steps=4"
    sweep(sample, *common, "optimizer.lr=1e9,0.1")
    out, err = capsys.readouterr()
    assert "with optimizer.lr=0.1" in out and "trial optimizer.lr=1000000000.0" in err
    with pytest.raises(SystemExit):
        sweep(sample, *common, "optimizer.lr=1e9,9e8", "run_dir=all_fail")
    assert capsys.readouterr().err.endswith("the trials named above failed\n")
