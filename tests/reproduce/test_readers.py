"""The table that ranks the readers at one budget."""

import shutil
from pathlib import Path

import pytest

from qa_lightning import Reader
from qa_lightning.storage.run_folder import RunFolder
from reproduce import budgets, collect, plan, readers
from reproduce.records import Records
from reproduce.training import folder_of
from tests.reproduce.made_up import put
from tests.support import configure, qa_train, read_json, write_json

RECORDS = Records(Path("results"))


def ranked(run, f1, amazon, hardware="x", slowness=1):
    folder = put(run, f1, 1)
    own = {"parameters": 1234, "hardware": hardware, "train_seconds": 60 * slowness}
    write_json(folder / "result.json", read_json(folder / "result.json") | own)
    measured = {"amazon_f1": amazon, "question_ms": 2.5 * slowness, "hardware": hardware}
    write_json(folder / readers.FILE, measured)
    (folder / "config.yaml").write_text("optimizer: {lr: 0.005}")


def test_the_table_ranks_the_records_that_there_are():
    for run, f1, amazon in zip(plan.READERS["drqa"], (70, 72), (50, 53), strict=True):
        ranked(run, f1, amazon)
    ranked(plan.READERS["qanet"][1], 71.5, None)
    first, second, *others = readers.table(RECORDS).rows
    assert first == ["qanet", "1", "71.5", "", "1,234", "1 min", "2.5 ms", "x"]
    assert second[:4] == ["drqa", "2", "71.0 (70.0, 72.0)", "51.5 (50.0, 53.0)"]
    assert [row[1] for row in others] == ["not run"] * 4
    assert ">drqa<" in (chart := readers.chart(RECORDS)) and ">bidaf (not run)<" in chart


def test_times_from_different_hardware_are_neither_averaged_nor_ranked():
    ranked(plan.READERS["drqa"][0], 73, 50, "slow", 9)
    ranked(plan.READERS["drqa"][1], 73, 50, "quick", 1)
    ranked(plan.READERS["bidaf"][0], 72, 50, "quick", 2)
    ranked(plan.READERS["qanet"][0], 71, 50, "another", 5)
    assert [row[5:] for row in readers.table(RECORDS).rows[:3]] == [
        ["1 min", "2.5 ms", "quick"],
        ["2 min", "5.0 ms", "quick"],
        ["", "", ""],
    ]
    assert ">qanet<" in readers.chart(RECORDS)


@pytest.mark.parametrize("encoder", plan.READERS)
def test_the_readers_differ_only_in_their_model(encoder):
    ours = configure(f"experiment=readers/{encoder}")
    first = configure("experiment=readers/coattention")
    assert ours.encoder["name"] == encoder
    first.encoder, first.decoder, first.extra_layers = ours.encoder, ours.decoder, ours.extra_layers
    assert ours == first


def test_a_record_holds_what_needs_the_checkpoint(sample, monkeypatch):
    Path("data").mkdir()
    names = "train-v1.1.json", "dev-v1.1.json", "glove.6B.50d.txt", readers.AMAZON
    files = sample.train, sample.dev, sample.vectors, sample.train
    for file, name in zip(files, names, strict=True):
        shutil.copy(file, Path("data", name))
    monkeypatch.setenv("QA_DATA_DIR", str(Path("data").resolve()))
    run = plan.READERS["drqa"][1]
    folder = folder_of(run, Path("runs")).path
    qa_train(*run.overrides, "logger=csv", f"run_dir={folder}")
    RunFolder(folder).update_info(commits=["a" * 40])
    collect.collect_run(run, Path("runs"), RECORDS)

    measured = read_json(Path("results/readers/drqa/seed_1", readers.FILE))
    assert measured["amazon_f1"] == pytest.approx(Reader.load(folder).evaluate(sample.train)["f1"])
    assert measured["question_ms"] > 0 and measured["hardware"].endswith(" 1 thread")
    assert not budgets.is_due(run, RECORDS)
    assert readers.table(RECORDS).rows[0][4] == f"{RunFolder(folder).result()['parameters']:,}"
