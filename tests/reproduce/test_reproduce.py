"""`make reproduce`: the plan, the records and the pages built from them."""

import io
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
import yaml

from qa_lightning import Reader, shipped
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.files.examples import Example
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.inference.engine import Engine
from qa_lightning.storage.run_folder import RunFolder
from reproduce import __main__ as program
from reproduce import abstaining, budgets, collect, documents, folders, plan, stand_in, tables
from reproduce.check import differences
from reproduce.pages import PAGES, PLOTS, write_pages
from reproduce.records import Record, Records, write_answers
from tests.reproduce.made_up import put
from tests.support import (
    ROOT,
    configure,
    files_of,
    options,
    qa_train,
    read_json,
    refusal,
    write_json,
)

RUN = Path("runs/reproduce/match_lstm_boundary/main/trial")
KEPT = Path("results/match_lstm_boundary")


def reproduce(*arguments):
    program.main([*map(str, arguments)])


@pytest.fixture
def project(monkeypatch):
    """A copy of the pages, with no results."""
    Path("docs").mkdir()
    for page in PAGES:
        shutil.copy(ROOT / page, page)
    monkeypatch.setattr(program, "PROJECT", Path.cwd())
    return Path.cwd()


@pytest.fixture
def small_plan(project, sample, monkeypatch):
    """One run of one epoch, on files that stand for SQuAD and GloVe."""
    Path("data").mkdir()
    names = "train-v1.1.json", "dev-v1.1.json", "glove.840B.300d.txt"
    for file, name in zip((sample.train, sample.dev, sample.vectors), names, strict=True):
        shutil.copy(file, Path("data", name))
    monkeypatch.setenv("QA_DATA_DIR", str(Path("data").resolve()))
    run = replace(plan.MATCH, changes=("hidden_size=8", "trainer.val_check_interval=0.5"), epochs=1)
    monkeypatch.setattr(plan, "RUNS", [run])
    monkeypatch.setattr(plan, "RESCORED", [replace(plan.MATCH_GREEDY, members=(run,))])
    return run


def trained(run, *overrides, commits=("a" * 40,)):
    qa_train(*run.overrides, "trainer.max_epochs=1", "logger=csv", *overrides, f"run_dir={RUN}")
    RunFolder(RUN).update_info(commits=commits)


def test_the_pages_are_what_the_committed_results_give(project):
    write_pages(project, Records(ROOT / "results"))
    for page in PAGES:
        assert Path(page).read_text("utf-8") == (ROOT / page).read_text("utf-8"), "make reproduce"
    assert all("F1" in Path(plot).read_text("utf-8") for plot in PLOTS)
    assert all("fast" in plot.read_text("utf-8") for plot in Path("docs").glob("f1_*.svg"))


@pytest.mark.parametrize("preset", [name for name in options("experiment") if name != "demo"])
def test_a_preset_opens_with_its_measured_score(preset):
    header = (ROOT / "conf" / "experiment" / f"{preset}.yaml").read_text().replace("\n# ", " ")
    if not (ROOT / "results" / preset).exists():
        assert "Expect" not in header
        return
    result = read_json(ROOT / "results" / preset / "result.json")
    assert f"Expect {result['exact_match']:.1f} EM and {result['f1']:.1f} F1" in header
    assert f"({result['train_seconds'] / 60:.0f} minutes" in header


def test_the_plan_has_every_preset_and_every_committed_result_and_nothing_twice():
    paths = {entry.path for entry in (*plan.RUNS, *plan.RESCORED)}
    assert len(paths) == len(plan.RUNS) + len(plan.RESCORED)
    assert {Path(name) for name in options("experiment") if name != "demo"} <= paths | {
        run.path for run in plan.FULL_ONLY
    }
    committed = {
        record.folder.relative_to(ROOT / "results") for record in Records(ROOT / "results").all()
    }
    paths |= {run.at(epochs).path for run in plan.RUNS for epochs in run.kept_at}
    paths |= {entry.path for entry in program.HUB_READERS.values()}
    assert committed <= paths | {run.path for run in plan.full_runs()}
    configs = [str(configure(*run.overrides)) for run in plan.RUNS]
    assert len(set(configs)) == len(configs)


def test_a_run_that_serves_twice_has_the_settings_that_it_stands_for():
    boundary = configure("experiment=match_lstm_boundary")
    assert configure("experiment=match_lstm_ensemble") == boundary
    assert configure("experiment=match_lstm_boundary_greedy", "search=global") == boundary


def test_from_training_to_a_record_that_anyone_can_check(small_plan, capsys):
    reproduce("logger=csv")
    shutil.rmtree("results", ignore_errors=True)  # made only if this checkout is clean
    RunFolder(RUN).update_info(commits=["a" * 40])
    reproduce("--no-training")
    result = read_json(RUN / "result.json")
    assert read_json(KEPT / "result.json") == result and Record.read(KEPT).curve("epoch")[-1] == 1
    assert str(Path.cwd()) not in (KEPT / "config.yaml").read_text()
    greedy = yaml.safe_load(Path("results/match_lstm_boundary_greedy/config.yaml").read_text())
    assert (greedy["search"]["name"], greedy["hidden_size"]) == ("greedy", 8)
    page = Path("docs/results.md").read_text("utf-8")
    assert f"| {result['exact_match']:.1f} / {result['f1']:.1f} | 1 | glove_840b_300d |" in page
    assert "| 54.4 / 68.2 | not run |" in page

    shutil.rmtree("runs")
    reproduce()  # nothing is trained twice
    assert not Path("runs").exists() and Path("docs/results.md").read_text("utf-8") == page
    reproduce("--check")
    assert capsys.readouterr().out.count("its answers give its scores") == 2
    offsets = Record.read(KEPT).answers()
    for spoilt in ([(0, 0)] * len(offsets), offsets[1:]):
        write_answers(KEPT, spoilt)
        assert refusal(capsys, reproduce, "--check").endswith("answers: match_lstm_boundary")
    write_answers(KEPT, offsets)
    write_json(KEPT / "result.json", result | {"f1": result["f1"] + 0.01})
    assert "differ from their answers" in refusal(capsys, reproduce, "--check")


@pytest.mark.parametrize(
    "overrides, commits, cause",
    [
        (["trainer.max_steps=3"], ["a"], "trainer.max_steps=3 is not as planned"),
        (["data.fraction=0.1"], ["a"], "data.fraction=0.1 is not as planned"),
        ([], ["a-dirty", "b"], "not trained from a clean commit"),
        ([], [None], "not trained from a clean commit"),
    ],
)
def test_a_toy_or_dirty_run_leaves_the_record_alone(small_plan, capsys, overrides, commits, cause):
    put(plan.MATCH, 70, curve=[70])
    before = files_of("results")
    trained(small_plan, *overrides, commits=commits)
    reproduce("--no-training")
    assert cause in capsys.readouterr().out and files_of("results") == before


def test_a_hub_readers_record_can_be_checked(small_plan, transformer, monkeypatch, capsys):
    monkeypatch.setattr(collect, "ITS_NAME", f"hf:{transformer}")
    for commit, recorded in (("a-dirty", False), ("a", True)):
        monkeypatch.setattr(collect, "provenance", {"git_commit": commit}.copy)
        for name in program.HUB_READERS:
            reproduce("--only", name)
            assert Path("results", name, "result.json").exists() == recorded
    reproduce("--check")
    assert capsys.readouterr().out.count("its answers give its scores") == 2


@pytest.mark.parametrize("no_answer, exact_match", [(False, 100), (True, 0)])
def test_a_record_is_checked_by_the_rules_that_scored_its_run(no_answer, exact_match):
    """Some dev questions have "." among their gold answers, which only v1.1 matches with none."""
    example = Example("a", "", "A fox.", "Who?", ["fox", "."], (2, 5))
    put(plan.DOCUMENTS, 0, curve=[0])
    folder = Path("results", plan.DOCUMENTS.path)
    write_answers(folder, [(0, 0)])
    (folder / "config.yaml").write_text(yaml.safe_dump({"no_answer": no_answer}))
    found = differences(Record.read(folder), [example])
    assert f"its exact_match is 1.0000, and its answers give {exact_match}.0000" in found


def test_documents_are_measured_against_the_right_paragraph(run, sample, capsys):
    data = read_json(sample.dev)
    paragraphs = [each for article in data["data"] for each in article["paragraphs"]]
    write_json("one.json", {"data": [{"title": "All", "paragraphs": paragraphs}]})
    found = documents.measure(Engine([run]), Path("one.json"))
    assert found["paragraph_f1"] == pytest.approx(read_json(run / "result.json")["f1"])
    assert found["article_f1"] == found["collection_f1"] < found["paragraph_f1"]
    assert found["paragraphs"] == len(paragraphs) and 0 < found["auc"] < 1
    documents.main([str(run), "--data", "one.json", "--every", "9"])
    assert "the whole article" in capsys.readouterr().out
    assert "two paragraphs" in refusal(capsys, documents.main, [str(run)])


def test_the_built_in_reader_is_shipped_and_scored_under_its_presets_threshold(
    small_plan, sample, transformer, monkeypatch, capsys
):
    data = read_json(sample.dev)
    paragraphs = [each for article in data["data"] for each in article["paragraphs"]]
    halves = [{"title": f"Half {n}", "paragraphs": paragraphs[n::2]} for n in (0, 1)]
    write_json("data/dev-v1.1.json", {"data": halves})
    for name, file in (("BUILTIN_ONNX", "model.onnx"), ("BUILTIN_TORCH", "model.pt")):
        monkeypatch.setattr(shipped, name, Path("package", file).resolve())
    small = f"embedding.model={transformer}", "embedding.size=8", "hidden_size=16"
    small += "loss=likelihood", "data.holdout=0.2", "optimizer.lr=0.03", "trainer.max_epochs=5"
    folder = Path("runs/reproduce/builtin/main/trial")
    qa_train("experiment=builtin", *small, "logger=csv", f"run_dir={folder}")
    RunFolder(folder).update_info(commits=["a" * 40])

    for above, declined in ((0, 100), (1, 0)):
        run = replace(plan.BUILTIN, changes=(*small, f"abstain_above={above}"))
        monkeypatch.setattr(plan, "RUNS", [run])
        monkeypatch.setattr(collect, "BUILTIN", run)
        reproduce("--no-training")
        figures = read_json("results/builtin/abstaining.json")
        f1 = Reader.load().evaluate("data/dev-v1.1.json")["f1"]
        assert figures["unrelated_declined"] == declined and bool(f1) == bool(above)
        assert read_json("results/builtin/result.json")["f1"] == pytest.approx(f1)
        assert figures["dev_f1"] == pytest.approx(f1) and figures["dev_f1_never_abstaining"] > 0
        assert Engine([shipped.BUILTIN_TORCH]).rule.above == above
        on_folders = read_json("results/builtin/documents.json")
        assert folders.measure(Engine([shipped.BUILTIN_ONNX])).items() <= on_folders.items()
    assert on_folders["half_declined"] == 0
    assert on_folders["half_f1"] == on_folders["half_f1_never_abstaining"] > 0
    reproduce("--check")
    abstaining.main([str(folder)])
    assert capsys.readouterr().out.splitlines()[-1].split()[:2] == ["1", "0.0%"]


def test_the_fitted_rule_declines_its_share_of_the_questions_on_other_articles(shared, monkeypatch):
    examples = Corpus.read(shared / "data/dev-v1.1.json").examples[::100]
    engine, articles = Engine(["builtin"]), list(folders.articles_of(examples))
    held = [e for e in examples if e.article in articles[:24]]
    monkeypatch.setattr(folders, "held_out", lambda _: (examples[len(held) :], held))
    fitted = folders.fit(engine)
    assert fitted[0] > 0  # a better match speaks for an answer
    monkeypatch.setattr("qa_lightning.documents.long_texts.EVIDENCE", fitted)
    large = next(folders.trials(examples[len(held) :], held))
    said = [engine.ask(e.question, folder)[0].text for e, folder, holds in large if not holds]
    assert 100 * said.count("") / len(said) == pytest.approx(folders.DECLINED, abs=2)


@pytest.fixture
def by_epoch(small_plan, monkeypatch):
    run = replace(
        small_plan, changes=("hidden_size=8",), epochs=3, epoch_by_epoch=True, kept_at=(2,)
    )
    monkeypatch.setattr(plan, "RUNS", [run])
    monkeypatch.setattr(plan, "RESCORED", [])
    return run


def test_a_row_gets_its_budget_whatever_it_scores(by_epoch, monkeypatch):
    passed = plan.PUBLISHED[by_epoch.preset]._replace(f1=1e-9)
    monkeypatch.setitem(plan.PUBLISHED, by_epoch.preset, passed)
    assert budgets.epochs_due(by_epoch, RunFolder(RUN)) == 1
    trained(by_epoch)
    assert budgets.epochs_due(by_epoch, RunFolder(RUN)) == 2
    assert budgets.epochs_due(replace(by_epoch, epochs=1), RunFolder(RUN)) == 1


def test_each_epoch_is_recorded_but_never_over_a_longer_run(by_epoch):
    records = Records(Path("results"))
    put(by_epoch, 70, 2, curve=[60, 70], format_version=2)
    trained(by_epoch)
    reproduce("--no-training")
    assert records.get(by_epoch).result.f1 == 70
    assert budgets.why_unfinished(by_epoch, records) == "trained for 2 of 3 epochs"
    for epochs in (2, 3):
        assert budgets.is_due(by_epoch, records)
        qa_train(f"resume={RUN}", f"trainer.max_epochs={epochs}")
        RunFolder(RUN).update_info(commits=["a" * 40])
        reproduce("--no-training")
        assert records.get(by_epoch).result.epochs == epochs
    assert not budgets.is_due(by_epoch, records)
    kept = records.at(by_epoch, 2)
    assert (kept.folder, kept.result.f1) == (KEPT / "epoch_2", 70)


def test_the_stand_in_serves_only_where_glove_is_not_at_hand(small_plan):
    assert [budgets.needs_stand_in(run) for run in (plan.MATCH, plan.COATT, plan.DEFAULT)] == [
        False,
        True,
        False,
    ]


def test_the_stand_in_is_read_from_spacys_files():
    assert stand_in.spacy_key("coffee") == 3197928453018144401  # as spaCy's own guide has it
    keys = {
        stand_in.spacy_key(word): row for row, word in enumerate(["Fox", "fox", "Number", "owl"])
    }
    Path("key2row").write_bytes(msgspec.msgpack.encode(keys))
    with Path("vectors").open("wb") as file:
        np.save(file, np.array([[3, 1], [1, 5], [-1, -3], [9, 9]], "f"))
    stand_in.write_vectors(Path(), ["Fox", "number", "yak"], text := io.BytesIO())
    Path("v.txt").write_bytes(text.getvalue())
    vectors = Vectors.read(Path("v.txt"))
    assert vectors.words == ["Fox", "fox", "number"] and vectors.table[:2].tolist() == [
        [6, 0],
        [0, 6],
    ]


def test_the_headline_opens_with_the_cover_command_and_says_what_each_time_is_on():
    put(plan.FAST, 73, 1)
    put(plan.DEFAULT, 70)
    Path("results/fast/config.yaml").write_text("trainer: {precision: bf16-mixed}")
    first, second = tables.tables(Records(Path("results")))["headline"].rows
    assert first == ["encoder=coattention decoder=ans_ptr", "1.0 / 70.0", "v", "10", "1 min", "x"]
    assert (second[0], second[-1]) == ("experiment=fast", "x, bf16")


def test_each_published_row_has_one_row_that_says_if_it_is_unfinished():
    put(plan.MATCH, 75, 15, curve=[50, 60, 70, 69, 75], format_version=2)
    put(plan.BIDIRECTIONAL[0], 71, 4, curve=[50, 60, 70, 71], format_version=2)
    built = tables.tables(Records(Path("results")))
    papers = "wang_and_jiang", "hong_et_al", "later_readers"
    rows = {row[1]: row[3:] for paper in papers for row in built[paper].rows}
    assert list(rows) == list(plan.PUBLISHED)
    assert rows["match_lstm_boundary"] == ["1.0 / 75.0", "15", "v", ""]
    assert rows["match_lstm_boundary_b"][-1] == "trained for 4 of 15 epochs"


def test_hong_et_als_models_are_ranked_once_all_have_had_their_budgets():
    def ranks():
        table = tables.tables(Records(Path("results")))["hong_et_al"]
        return {row[1]: row[4] for row in table.rows}

    for f1, run in enumerate(reversed(plan.HONG)):
        assert ranks()["coatt_affine"] == "6"
        put(run, 60 + f1, run.epochs, format_version=2)
    found = ranks()
    assert [found[f"coatt_{name}"] for name in ("affine", "ans_ptr", "hmn")] == [
        "6 / 1",
        "1 / 6",
        "",
    ]


def test_the_parts_are_compared_question_by_question(small_plan, sample):
    examples, records = Corpus.read(sample.dev).examples, Records(Path("results"))
    right = [(at := e.context.index(e.answers[0]), at + len(e.answers[0])) for e in examples]
    for n, run in enumerate(plan.PARTS.values()):
        assert tables.tables(records)["parts"].rows == [["not run"]]
        put(run, 50)
        write_answers(records.root / run.path, right if n == 1 else [(0, 0)] * len(right))
    gains = [row[3] for row in tables.tables(records)["parts"].rows]
    assert [each.partition(" ")[0] for each in gains[:3]] == ["", "+100.00", "+0.00"]
    write_pages(Path(), records)
    Path("data/dev-v1.1.json").unlink()
    write_pages(Path(), records)
    assert gains[1] in Path("docs/results.md").read_text("utf-8")


def test_bad_input_gets_one_line(project, capsys):
    assert "--only fats: no such run" in refusal(capsys, reproduce, "--only", "fats")
    assert "--jobs 0" in refusal(capsys, reproduce, "--jobs", 0)
    assert "fast: expected key=value" in refusal(capsys, reproduce, "fast")
    put(plan.FAST, "high")
    assert "result.json: damaged" in refusal(capsys, reproduce, "--no-training")
