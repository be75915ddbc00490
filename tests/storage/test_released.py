"""What earlier releases stored opens, and answers as it did.

released/ has tiny files of each format. ../shared, where it is present, has more kinds of run.
"""

import gzip
import shutil
from pathlib import Path

import pytest

from qa_lightning import Answer, Reader
from qa_lightning.cache import digest, digest_of
from qa_lightning.config import flatten, is_among
from qa_lightning.storage import checkpoint
from qa_lightning.storage.migrations import stored_config
from qa_lightning.storage.run_folder import RunFolder
from reproduce.records import Record
from tests.support import (
    CONTEXT,
    QUESTION,
    SHARED,
    configure,
    finish,
    metrics,
    printed_json,
    qa,
    qa_train,
    read_json,
    same_weights,
    start,
    train,
    weights,
    write_json,
)

UNSEEN = CONTEXT.replace("fox", "zebra")
TINY = Path(__file__).with_name("released")


@pytest.fixture(params=["182d0e6", "20714d0", "9f67fc3"])
def tiny(request, own_parts, monkeypatch):
    """Copies a release's folder to `old`, and gives the plug-ins that its run kept."""
    monkeypatch.setenv("QA_CACHE_DIR", str(Path("cache").absolute()))
    shutil.copytree(TINY / request.param, "old")
    return [str(path) for path in Path().glob("old/run/plugins/*/*.py")]


@pytest.fixture(params=sorted(SHARED.glob("released/*/")) or [None], ids=lambda p: p and p.name)
def released(request):
    if not request.param:
        pytest.skip("needs the files of earlier releases, in ../shared")
    shutil.copytree(request.param, "old", copy_function=shutil.copyfile)
    for folder in Path().glob("old/**/"):
        folder.chmod(0o755)


def check_answers(plugins=()):
    stored = read_json("old/answers.json")
    assert stored["answers"]
    for model, answers in stored["answers"].items():
        reader = Reader.load(Path("old", model), plugins=plugins)
        for question, expected in answers.items():
            found = reader.answer(question, stored["context"])
            score = pytest.approx(expected["score"], rel=1e-4)
            assert found == Answer(**expected | {"score": score})


def test_tiny_models_answer_as_they_did(tiny):
    check_answers(tiny)


def test_a_tiny_run_scores_as_it_did_and_reports_from_the_spans_that_it_kept(tiny, capsys):
    plugins = [f"--plugin={path}" for path in tiny]
    qa("report", "old/run", *plugins, "--output", "report.html")
    asked_again = Path("cache/answers").exists()
    assert asked_again != Path("old/run/spans.json").exists()
    f1 = read_json("old/run/result.json")["f1"]
    assert f"{f1:.1f}" in Path("report.html").read_text("utf-8")
    assert printed_json(capsys, "evaluate", "old/run", *plugins)["f1"] == pytest.approx(f1)


def test_a_tiny_run_resumes_and_its_export_is_fine_tuned(tiny):
    plugins = f"plugins=[{','.join(tiny)}]"
    steps, rows = read_json("old/run/result.json")["steps"], metrics("old/run")
    qa_train("resume=old/run", plugins, "trainer.max_epochs=9", f"trainer.max_steps={steps + 2}")
    *earlier, last = metrics("old/run")
    assert earlier == rows and int(last["step"]) == steps + 2
    few = "data=demo", "data.fraction=0.01", "debug=fast"
    qa_train("init_from=old/model.pt", plugins, *few, "run_dir=tuned")
    assert read_json("tuned/result.json")["steps"] == 2


@pytest.mark.parametrize(("commit", "version"), [("182d0e6", 1), ("20714d0", 2)])
def test_a_record_of_results_opens(commit, version):
    record = Record.read(TINY / commit / "record")
    assert record.details.format_version == version
    assert max(record.curve("dev/f1")) == pytest.approx(record.result.f1, abs=0.01)
    if version == 2:
        assert len(record.answers()) == 10_570 and record.config()["decoder"]["name"] == "affine"


def test_models_answer_as_they_did(released):
    check_answers()


def test_runs_and_sweeps_report_resume_and_fine_tune(released):
    qa("report", "old/sweep")
    folders = sorted(found.parent for found in Path("old").glob("*/run.json"))
    assert len(folders) >= 3
    for folder in folders:
        before, rows = read_json(folder / "result.json"), metrics(folder)
        qa("report", folder)
        qa_train(f"resume={folder}")
        assert read_json(folder / "result.json")["git_commit"] == before["git_commit"]
        qa_train(
            f"resume={folder}", "trainer.max_epochs=9", f"trainer.max_steps={before['steps'] + 2}"
        )
        assert (
            metrics(folder)[:-1] == rows and int(metrics(folder)[-1]["step"]) == before["steps"] + 2
        )
    qa_train("init_from=old/exported.pt", "data=demo", "debug=fast", "run_dir=tuned")
    assert read_json("tuned/result.json")["steps"] == 2


def test_a_run_is_compared_by_every_option_that_its_parts_have_today(released):
    """Otherwise its sweep, launched again, would refuse it as a run with other settings."""
    runs = [RunFolder(info.parent) for info in Path("old").glob("**/run.json")]
    assert runs
    for stored in (run.config() for run in runs):
        today = configure(f"encoder={stored.encoder['name']}", f"decoder={stored.decoder['name']}")
        unshared = flatten(stored.plain()).keys() ^ flatten(today.plain()).keys()
        assert not [key for key in unshared if is_among(key, ("encoder", "decoder"))]


def test_an_option_that_a_part_has_gained_describes_the_part_as_it_was():
    old = configure("decoder=ans_ptr_sequence", "decoder.mean_loss=true").plain()
    assert stored_config(old).decoder["mean_loss"] is True
    del old["decoder"]["mean_loss"]
    assert stored_config(old).decoder["mean_loss"] is False


def as_format_1(folder, sample, packed):
    """Format 1 knew a vector file by its packed bytes, and had no position of its own."""
    for path in Path(folder).glob("checkpoints/*.ckpt"):
        contents = checkpoint.read(path)
        header = contents[checkpoint.KEY]
        header |= {"format_version": 1, "vectors_sha256": digest(packed)}
        header["training"]["data"] = digest_of(
            [digest(sample.dev), digest(sample.train)], digest(packed)
        )
        header["training"].pop("position", None)
        checkpoint.write(path, contents)


def test_format_1_finds_its_packed_vectors_and_its_place_in_the_epoch(sample, monkeypatch):
    (packed := Path("v.txt.gz")).write_bytes(gzip.compress(sample.vectors.read_bytes()))
    train(sample, "run", f"embedding.path={packed}", "trainer.max_steps=3")
    expected = Reader.load("run").answer(QUESTION, UNSEEN)
    as_format_1("run", sample, packed)
    monkeypatch.setenv("QA_CACHE_DIR", str(Path("cache").absolute()))
    assert Reader.load("run").answer(QUESTION, UNSEEN) == expected
    qa_train("resume=run", "trainer.max_steps=null")
    train(sample, "unbroken")
    assert same_weights(weights("run"), weights("unbroken"))


def test_a_run_of_format_1_on_packed_vectors_is_a_seed_of_todays(sample, capsys):
    (packed := Path("v.txt.gz")).write_bytes(gzip.compress(sample.vectors.read_bytes()))
    for seed in (0, 1):
        settings = f"embedding.path={packed}", f"seed={seed}", "trainer.max_steps=1"
        result = train(sample, f"runs/{seed}", *settings)
    as_format_1("runs/1", sample, packed)
    del result["checksums"], result["fingerprint"]
    write_json("runs/1/result.json", result | {"format_version": 1})
    qa("report", "runs")
    assert len(Path("runs/report.table.csv").read_text().splitlines()) == 2


def test_the_migrations_import_no_torch():
    code = "import sys, qa_lightning.storage.migrations; sys.exit('torch' in sys.modules)"
    finish(start("-c", code))
