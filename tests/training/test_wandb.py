"""Real offline W&B runs, read back from their files."""

import os
import signal
from pathlib import Path

import pytest

from qa_lightning.reporting.errors import RULES
from qa_lightning.reporting.wandb_panels import TABLES
from tests.support import ROOT, finish, qa_train, read_json, start, train
from tests.training.test_resume import interrupt
from tests.wandb_support import leet


def read_back(offline_run):
    found = {"history": [], "summary": {}, "artifacts": []}
    for record in leet("inspect", "--json", offline_run):
        if "run" in record:
            found["run"], found["config"] = record["run"], record["run"]["config"]["update"]
        elif "history" in record:
            found["history"].append(record["history"]["item"])
        elif "summary" in record:
            found["summary"] |= record["summary"].get("update", {})
        elif "exit" in record:
            found["status"] = record["exit"].get("exit_code", 0)
        elif "artifact" in record:
            found["artifacts"].append(record["artifact"]["type"])
    return found


def offline_runs(folder):
    return sorted(Path(folder, "wandb").glob("offline-run-*"))


def test_a_normal_run_is_quiet_and_logs_everything_offline(sample):
    logger = "logger=wandb", "logger.log_model=true", "logger.log_text=true"
    arguments = sample.arguments(*logger, "run_dir=run")
    out, err = finish(start(ROOT / "train.py", *arguments))
    assert err == "" and "warn" not in out.lower() and out.count("wandb sync") == 1

    (folder,) = offline_runs("run")
    logged, result = read_back(folder), read_json("run/result.json")
    assert (logged["config"]["encoder"], logged["config"]["optimizer/lr"]) == ("coattention", 1e-3)
    assert {key for row in logged["history"] for key in row} >= {
        *(f"train/{name}" for name in ("loss", "lr", "grad_norm", "examples_per_second")),
        *(
            f"{split}/{n}"
            for split in ("dev", "train_sample")
            for n in ("loss", "exact_match", "f1")
        ),
    }
    summary = logged["summary"]
    assert (summary["best/exact_match"], summary["best/f1"]) == (
        result["exact_match"],
        result["f1"],
    )
    assert {"f1_by_question_type/who", "f1_by_answer_length/1"} <= set(summary)
    assert logged["artifacts"] == ["model"]
    # A viewer draws a chart for each number in the history, such as a table's count of columns.
    assert not any(key.startswith(tuple(TABLES)) for row in logged["history"] for key in row)
    assert set(TABLES) <= set(summary)

    table = read_json(next(folder.glob("files/media/table/predictions*")))
    rows = [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
    assert {row["id"]: row["prediction"] for row in rows} == read_json("run/predictions.json")
    assert rows and all(row["gold"] and row["prediction"] for row in rows)
    assert all(row["gold"] in row["context"] and row["error_class"] in RULES for row in rows)


def test_a_resumed_run_keeps_its_id_and_logs_its_best_scores_again(sample):
    train(sample, "run", "logger=wandb")
    first = read_back(offline_runs("run")[0])
    qa_train("resume=run", "trainer.max_epochs=2")
    second = read_back(offline_runs("run")[-1])
    assert (
        first["run"]["run_id"] == second["run"]["run_id"] == read_json("run/run.json")["wandb_id"]
    )
    assert second["run"].get("resume") and not first["run"].get("resume")  # or a sync overwrites
    assert second["summary"]["best/f1"] == pytest.approx(read_json("run/result.json")["f1"])


def test_each_job_of_a_multirun_has_its_own_run(sample):
    qa_train("-m", *sample.arguments("logger=wandb", "dropout=0,0.4", "run_dir=ablation"))
    jobs = [read_back(*offline_runs(f"ablation/dropout={n}")) for n in (0, 0.4)]
    assert [job["run"]["display_name"] for job in jobs] == ["dropout=0", "dropout=0.4"]
    assert [job["run"]["run_group"] for job in jobs] == ["ablation"] * 2
    assert [job["config"]["dropout"] for job in jobs] == [0, 0.4]
    assert jobs[0]["run"]["run_id"] != jobs[1]["run"]["run_id"]
    assert len(jobs[0]["history"]) == len(jobs[1]["history"])


def test_a_trial_that_an_agent_stops_is_no_failure(sample, monkeypatch):
    def stop():
        monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        interrupt(patch, "on_train_batch_start", 2, stop)
        train(sample, "run", "logger=wandb")
    assert ended.value.code == read_back(*offline_runs("run"))["status"] == 0
