"""Settings by data files: the table, its baseline and labels, and its LaTeX."""

import itertools
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from qa_lightning import Reader
from qa_lightning.data import demo
from qa_lightning.data.files.examples import read_examples
from qa_lightning.reporting import plots
from qa_lightning.reporting.latex import escape, tabular
from qa_lightning.reporting.published import is_squad_dev
from qa_lightning.reporting.question_sets import read_sets
from qa_lightning.reporting.settings import Settings, label
from qa_lightning.reporting.tables import Best, Table
from qa_lightning.scoring.comparison import compare
from qa_lightning.scoring.metrics import score_each
from qa_lightning.storage.run_folder import RunFolder
from tests.reporting.sheets import read_csv
from tests.support import (
    configure,
    printed_json,
    qa,
    qa_train,
    read_json,
    refusal,
    train,
    write_json,
)

MINE = """
from qa_lightning.model import register_encoder
from qa_lightning.model.encoders.coattention import Coattention

@register_encoder("mine")
class Mine(Coattention):
    def __init__(self, input_size, hidden_size, dropout, q2c: bool = True):
        super().__init__(input_size, hidden_size, dropout)
"""
HOSTILE = r"\input{x} 50% & #1 $a_b^c~ {} <|> [x] *y `z` a--b é ő ß 狐 🦊" + "\n\n\x00"


def test_a_column_for_each_file_is_answered_once(sweep, sample, answered):
    other = write_json("other.json", demo.sample("test", 3))
    data = "--data", sample.dev, "--data", other, "--baseline", "optimizer.lr=1e-4"
    qa("report", sweep, *data, "--output", "report.html")
    assert len(answered) == 4  # each run has its answers on dev.json already
    shutil.move(other, moved := Path("moved.json"))
    qa("report", sweep, "--data", sample.dev, "--data", moved, "--output", "again.html")
    assert len(answered) == 4

    baseline, better = read_csv("report.table.csv")
    assert (baseline["optimizer.lr"], baseline["dev.json F1 − baseline [95%]"]) == (
        "0.0001",
        "baseline",
    )
    examples, f1 = read_examples(moved)[0], {}
    for rate in ("0.02", "0.0001"):
        found = [Reader.load(run).predict(moved) for run in sweep.glob(f"*lr={rate},*")]
        said = [{e.id: a.text for e, a in zip(examples, each, strict=True)} for each in found]
        f1[rate] = np.array([score_each(examples, each, "skip")[:, 1] for each in said])
    assert better["other.json F1"].startswith(f"{f1['0.02'].mean():.2f} ± ")
    expected = compare(f1["0.02"], f1["0.0001"])
    assert expected.covers_seeds
    assert better["other.json F1 − baseline [95%]"] == f"'{expected}"
    result = read_json(sweep / "optimizer.lr=0.02,seed=0/result.json")
    assert better["parameters"] == f"{result['parameters']:,}"
    seed = read_csv("report.seeds.csv")[2]
    assert (seed["seed"], float(seed["dev.json f1"])) == ("0", pytest.approx(result["f1"]))
    assert "cannot cover seeds" not in Path("report.html").read_text("utf-8")


def test_the_runs_test_files_get_columns_without_being_named(sample, answered, capsys):
    tests = [write_json(f"{name}.json", demo.sample(name, 2)) for name in ("c", "d")]
    result = train(sample, "sweep/run", "data.test=[c.json,d.json]", "optimizer.lr=0.02")
    answered.clear()
    qa("report", "sweep")
    (row,) = read_csv("sweep/report.seeds.csv")
    found = [float(row[f"{name}.json f1"]) for name in ("dev", "c", "d")]
    assert found == pytest.approx([each["f1"] for each in result["scores"].values()])
    assert answered == [] and any(found)
    tests[0].write_text("{")
    qa("report", "sweep")
    assert "A test file is left out" in capsys.readouterr().out
    (row,) = read_csv("sweep/report.seeds.csv")
    assert "c.json f1" not in row and float(row["d.json f1"]) == found[2]
    tests[0].unlink()
    qa("report", "sweep")
    assert float(read_csv("sweep/report.seeds.csv")[0]["c.json f1"]) == pytest.approx(found[1])


def test_with_one_seed_the_interval_says_that_it_cannot_cover_seeds(sweep, open_page, capsys):
    slow, fast = sorted(sweep.glob("*seed=0"))
    qa("report", slow, fast, "--baseline", fast)
    assert "cannot cover seeds" in capsys.readouterr().out
    assert "cannot cover seeds" in open_page("report.html").inner_text(".warning")
    assert [row["F1 − baseline [95%]"][-1] for row in read_csv("report.table.csv")] == ["e", "†"]
    latex = Path("report.table.tex").read_text("utf-8")
    assert "cannot cover seeds" in latex and re.search(r"\\scriptsize \$-\$\d.*dagger", latex)


@pytest.mark.parametrize(
    "baseline, cause",
    [("encoder=coattention", "names 2 rows"), ("dropuot=0", "no finished run has these settings")],
)
def test_a_baseline_must_name_one_row(sweep, capsys, baseline, cause):
    line = refusal(capsys, qa, "report", sweep, "--baseline", baseline, "--output", "x.html")
    assert cause in line and "optimizer.lr=0.02" in line


def test_variants_with_keys_that_the_baseline_lacks(sample, own_parts, capsys):
    Path("mine.py").write_text(MINE)
    grid = "encoder=mine,coattention", "encoder.q2c=true,false", "trainer.max_steps=1"
    qa_train("-m", *sample.arguments(*grid, "plugins=[mine.py]", "run_dir=runs/a/b"))
    other = write_json("other.json", demo.sample("test", 1))
    data = "--data", sample.dev, "--data", other, "--plugin", "mine.py"
    qa("report", "runs", *data, "--baseline", "encoder=coattention")
    rows = read_csv("runs/report-dev-other.table.csv")
    assert list(rows[0])[:3] == ["encoder", "encoder.q2c", "seeds"]
    labels = [(row["encoder"], row["encoder.q2c"]) for row in rows]
    assert labels[0] == ("coattention", "–")
    assert sorted(labels[1:]) == [("mine", "false"), ("mine", "true")]
    assert sorted(run["label"] for run in printed_json(capsys, "runs")) == [
        *("encoder=coattention", "encoder=mine, encoder.q2c=false"),
        "encoder=mine, encoder.q2c=true",
    ]


def labels(*configs, swept=()):
    settings = Settings(configs, swept)
    return [label(settings.values(n)) for n in range(len(configs))]


def test_labels_hide_no_difference_and_are_never_blank():
    default, wider = configure(), configure("hidden_size=8", "dropout=0.5", "seed=1")
    assert labels(default) == ["encoder=coattention, decoder=ans_ptr"]
    assert labels(default, wider)[1] == "hidden_size=8, dropout=0.5"
    assert labels(default, configure("encoder=lstm")) == ["encoder=coattention", "encoder=lstm"]
    assert all(labels(default, configure("callbacks=early_stopping")))
    files = configure("data.train=/a/b/x.json"), configure("data.train=[/a/c/x.json,/a/y.csv]")
    assert labels(*files) == ["data.train=b/x.json", "data.train=[c/x.json,a/y.csv]"]


def test_a_plugins_hash_labels_runs_only_where_nothing_else_does():
    first, edited, stock = configure(), configure(), configure("dropout=0")
    first.plugin_hashes, edited.plugin_hashes = {"encoder": "a" * 64}, {"encoder": "b" * 64}
    assert labels(first, stock) == ["dropout=0.2", "dropout=0.0"]
    assert labels(first, edited) == [f"plugin_hashes.encoder={x * 8}" for x in "ab"]


def test_runs_on_other_questions_get_columns_of_their_own(run, other_run):
    shutil.copytree(run, "runs/a")
    config = Path(shutil.copytree(other_run, "runs/deep/b"), "config.yaml")
    other = write_json("other.json", demo.sample("test", 1)).resolve()
    config.write_text(re.sub(r"  dev: .*", f"  dev: {other}", config.read_text()))
    qa("report", "runs")
    a, b = read_csv("runs/report.table.csv")
    assert (a["other.json F1"], b["dev.json F1"]) == ("–", "–")
    assert b["other.json F1"] == f"{Reader.load(other_run).evaluate(other)['f1']:.2f}"


def test_a_published_score_stands_only_beside_squads_dev_set(run, shared):
    dev = shared / "data/dev-v1.1.json"
    (keys,) = (each.keys for each in read_sets([dev], None, "skip"))
    assert is_squad_dev(reversed(keys)) and not is_squad_dev(keys[1:])
    spans = Path(shutil.copytree(run, "sweep/run"), "spans.json")  # as if it were its data.test
    write_json(spans, read_json(spans) | {"tests": dict.fromkeys(keys, (0, 5, 1))})
    for data, published in (([], None), (["--data", dev], "68.92 (coatt_ans_ptr)")):
        qa("report", "sweep", *data, "--output", "sweep/report.html")
        assert read_csv("sweep/report.table.csv")[0].get("published F1") == published


def test_runs_are_listed_at_any_depth_with_their_state(sweep, capsys):
    runs = sorted(Path(shutil.copytree(sweep, "runs/study/rates")).glob("*seed*"))
    for run in runs[:2]:
        RunFolder(run).update_info(finished=False)
    (runs[2] / "config.yaml").write_text("")
    Path("runs/study/loop").symlink_to(Path("runs").resolve())
    with FileLock(runs[0] / ".lock"):
        listed = printed_json(capsys, "runs")
    assert [(each["path"], each["state"]) for each in listed] == list(
        zip(map(str, runs), ["training", "stopped", "damaged", "finished"], strict=True)
    )
    f1 = read_json(runs[3] / "result.json")["f1"]
    assert [(each["finished"], each["f1"]) for each in listed] == [(False, None)] * 3 + [(True, f1)]
    best = read_json(runs[1] / "result.json")["f1"]
    assert listed[1]["best_f1"] == pytest.approx(best, abs=1e-3)
    assert listed[3]["settings"] == {"optimizer.lr": 0.02} and listed[1]["epochs"] == 3
    qa("runs", "runs/study/rates")
    out = capsys.readouterr().out
    assert re.search(rf"finished .*{f1:.2f} +3 +1 +optimizer.lr=0.02$", out)
    assert re.search(rf"stopped .* {best:.2f} so far", out)
    assert "no such folder" in refusal(capsys, qa, "runs", "nowhere")


def test_the_curves_have_a_band_over_seeds_and_a_full_key(sweep):
    runs = [RunFolder(path) for path in sweep.glob("*lr=0.02,*")]
    figure = plots.training_curves([("_fast", [run.logged() for run in runs])])
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [
        *("_fast", "held-out questions", "training questions"),
        "from the lowest seed to the highest",
    ]
    logged = {float(row["dev/f1"]) for run in runs for row in run.logged() if row["dev/f1"]}
    assert set(figure.axes[1].collections[1].get_paths()[0].vertices[:, 1]) == logged


def test_times_from_different_hardware_are_not_averaged_or_charted(sweep):
    def shown():
        qa("report", "sweep", "--output", "r.html", "--plots", "svg")
        in_latex = "time (s)" in Path("r.table.tex").read_text("utf-8")
        in_chart = "seconds of training" in Path("r.scores.svg").read_text("utf-8")
        return read_csv("r.table.csv"), (in_latex, in_chart)

    shutil.copytree(sweep, "sweep")
    before, timed = shown()
    assert "trained on" not in before[0] and timed == (True, True)

    result = read_json(file := Path("sweep/optimizer.lr=0.02,seed=1/result.json"))
    write_json(file, result | {"hardware": "NVIDIA H100"})
    (mixed, alike), timed = shown()
    assert set(mixed["trained on"].split("; ")) == {result["hardware"], "NVIDIA H100"}
    assert (mixed["seconds"], timed) == ("–", (False, False))
    assert (alike["trained on"], alike["seconds"]) == (result["hardware"], before[1]["seconds"])


def test_the_plot_of_scores_has_each_seed_and_their_mean():
    scores = {"F1": [np.array([60.0, 70.0]), np.empty(0)]}
    seeds, mean = plots.by_setting(["a", "b"], scores, {"seconds": [np.ones(2)] * 2}).axes[0].lines
    assert (list(seeds.get_xdata()), list(mean.get_xdata())) == ([60, 70], [65])


def test_latex_has_true_minus_signs_and_keeps_hyphens():
    assert escape("-1.20 [-3.00, +0.50]") == "$-$1.20 {[}$-$3.00, +0.50]"
    assert escape("dev-v1.1 run-2 1e-05") == "dev-v1.1 run-2 1e$-$05"


def wide_tables():
    """Up to four keys by up to five files, with the widest figures."""
    keys = {"encoder": "match_lstm", "decoder": "ans_ptr_sequence", "optimizer.lr": "1e-05"}
    keys["data.train"] = f"[a/{'Wm' * 20}.json,{HOSTILE}]"
    for count, files in itertools.product(range(1, 5), (1, 2, 5)):
        names = [f"newsqa-validation-{n}.jsonl F1" for n in range(files)] if files > 1 else ["F1"]
        columns = [*list(keys)[:count], "seeds", "EM", *names, "parameters", "time (s)"]
        scores = [Best("100.00 ± 10.31")] * (files + 1)
        row = [*list(keys.values())[:count], "3", *scores, "110,000,000", "86,400"]
        below = dict.fromkeys(names, ["-35.00 [-100.00, +38.00]†"] * 2)
        yield tabular(Table(columns, [row] * 2), count, below)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_the_latex_compiles_and_fits_a_page(sweep, sample):
    other = shutil.copy(sample.dev, "new_50%&.json")
    qa("report", sweep, "--data", sample.dev, "--data", other, "--output", "report.html")
    latex = Path("report.table.tex").read_text("utf-8")
    best = read_csv("report.table.csv")[0]
    assert rf"\textbf{{{escape(best['dev.json F1'])}}}" in latex and latex.count(r"\textbf") == 2
    assert latex.count(r"\toprule") == 1 and f"& {best['parameters']} &" in latex
    words = Table(["*", "["], [[word, Best(word)] for word in HOSTILE.split(" ")])
    Path("words.tex").write_text(tabular(words, labels=1), "utf-8")
    Path("wide.tex").write_text("\n\n".join(wide_tables()), "utf-8")
    inputs = "".join(rf"\input{{{name}.tex}}\par" for name in ("report.table", "words", "wide"))
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
