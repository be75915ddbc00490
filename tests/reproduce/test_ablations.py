"""The records of the three ablations are those of the sweep files' own trials."""

import shutil
from pathlib import Path

import pytest

from qa_lightning.data.corpus import Corpus
from qa_lightning.storage.run_folder import RunFolder
from reproduce import collect, plan, sweeps
from reproduce.records import Records
from reproduce.training import folder_of
from tests.support import configure, qa


@pytest.mark.parametrize("name", plan.SWEEPS)
def test_each_trial_has_its_value_and_seed_and_the_default_is_trained_once(name):
    sweep = plan.SWEEPS[name]
    assert plan.SWEEPS["dropout"].seeds[0.2] in sweep.seeds.values()
    assert plan.DEFAULT in sweep.runs
    for value, runs in sweep.seeds.items():
        expected = [configure(f"{sweep.key}={value}", f"seed={n}") for n in range(3)]
        assert [configure(*run.overrides) for run in runs] == expected


def test_the_records_give_the_table_that_qa_report_makes_of_the_sweep(sample, monkeypatch):
    monkeypatch.setattr(collect, "why_no_record", lambda run, folder: None)  # these are toy runs
    qa("sweep", "dropout", *sample.arguments("dropout=0,0.4", "seed=0,1"))
    Path("report").mkdir()
    qa("report", "runs/dropout", "--output", "report/page.html")
    sweep, records = plan.SWEEPS["dropout"], Records(Path("results"))
    for run in (*sweep.seeds[0][:2], *sweep.seeds[0.4][:2]):
        trained = RunFolder(Path("runs", run.path.relative_to("sweeps")))
        shutil.copytree(trained.path, folder_of(run, Path("planned")).path)
        collect.collect_run(run, Path("planned"), records)
    table = sweeps.table(sweep, records, Corpus.read(sample.dev).examples)
    (reported,) = Path("report").rglob("*table.md")
    assert len(table.rows) == 2 and reported.read_text("utf-8").startswith(table.markdown())
    assert ">dropout=0.4<" in sweeps.curves(sweep, records)
