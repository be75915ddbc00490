"""Two real processes on the CPU, over gloo on loopback."""

import signal
import socket
import time
from pathlib import Path

import pytest

from tests.model.test_equations import needs_compiler
from tests.support import (
    ROOT,
    finish,
    metrics,
    options,
    printed_json,
    qa_train,
    read_json,
    refusal,
    same_weights,
    start,
    train,
    weights,
)

DDP = ("trainer=ddp", "trainer.devices=2")


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    name = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", name)


def assert_scored_as_one_process_would(folder, capsys):
    result, alone = read_json(Path(folder, "result.json")), printed_json(capsys, "evaluate", folder)
    assert result["hardware"].startswith("2 × ") and result["scores"]["dev"] == alone
    assert len(read_json(Path(folder, "predictions.json"))) == alone["questions"]
    steps = [row["step"] for row in metrics(folder)]
    assert len(steps) == len(set(steps))
    assert max(float(row.get("dev/f1", 0)) for row in metrics(folder)) == pytest.approx(
        alone["f1"], abs=1e-3
    )


def test_two_torchrun_nodes_train_every_encoder_and_decoder_and_resume(sample, capsys):
    def on_two_nodes(*arguments):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        layout = "--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={port}"
        command = "-m", "torch.distributed.run", *layout
        nodes = [start(*command, f"--node-rank={n}", ROOT / "train.py", *arguments) for n in (0, 1)]
        return [finish(node)[0] for node in nodes]

    grids = (options("encoder"), ["ans_ptr"]), (["match_lstm"], options("decoder"))
    for n, (encoders, decoders) in enumerate(grids):
        grid = f"encoder={','.join(encoders)}", f"decoder={','.join(decoders)}"
        # A batch of 16 leaves an odd number of dev batches, so one rank repeats one.
        arguments = sample.arguments("trainer=ddp", *grid, f"run_dir={n}", "trainer.max_steps=2")
        first, second = on_two_nodes("--multirun", *arguments)
        trials = [result.parent for result in Path(str(n)).glob("*/result.json")]
        assert first.count("Run folder") == len(trials) == len(encoders) * len(decoders)
        assert second == ""
        for trial in trials:
            assert_scored_as_one_process_would(str(trial), capsys)
    assert sorted(path.name for path in Path().iterdir()) == ["0", "1"]

    folder = "1/decoder=hmn"
    on_two_nodes(f"resume={folder}", "trainer.max_steps=4")
    assert [row["step"] for row in metrics(folder)] == ["2", "4"]


def test_ranks_stop_together_on_sigterm_and_resume_exactly(sample, capsys):
    muon = "optimizer=muon", "hidden_size=16", "optimizer.decay=0.5"
    arguments = sample.arguments(*DDP, *muon, "trainer.max_epochs=8")
    process = start(ROOT / "train.py", *arguments, "run_dir=run", "logger=wandb")
    while process.poll() is None and not Path("run/checkpoints/last.ckpt").exists():
        time.sleep(0.01)
    process.terminate()
    assert (
        finish(process, 128 + signal.SIGTERM)[1] == "Stopped. Continue with: qa-train resume=run\n"
    )
    assert len(list(Path("run/wandb").glob("offline-run-*"))) == 1
    assert "must be resumed on 2" in refusal(capsys, qa_train, "resume=run", "trainer.devices=1")

    qa_train("resume=run", "logger=csv")
    qa_train(*arguments, "run_dir=unbroken")
    assert same_weights(weights("run"), weights("unbroken"))
    assert metrics("run") == metrics("unbroken")
    assert_scored_as_one_process_would("run", capsys)


def test_ranks_train_on_the_start_alone(sample):
    start_only = "decoder=ans_ptr_sequence", "start_only_epochs=1", "trainer.max_steps=3"
    finish(start(ROOT / "train.py", *sample.arguments(*DDP, *start_only, "run_dir=run")))
    assert read_json("run/result.json")["steps"] == 3


def test_multirun_with_ddp_inside_joblib_and_fewer_batches_than_ranks(sample, capsys):
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    arguments = sample.arguments(*DDP, "seed=0,1", "data.batch_size=999", "run_dir=sweep")
    out, _ = finish(start(ROOT / "train.py", "-m", *arguments, *launcher, "data.max_tokens=99999"))
    assert out.count("Run folder") == 2
    for seed in (0, 1):
        assert read_json(f"sweep/seed={seed}/result.json")["steps"] == 1
        assert_scored_as_one_process_would(f"sweep/seed={seed}", capsys)


def test_ctrl_c_sent_to_the_parent_alone_stops_every_rank(sample):
    process = start(
        ROOT / "train.py", *sample.arguments(*DDP, "trainer.max_epochs=999", "run_dir=run")
    )
    while process.poll() is None and not Path("run/checkpoints/last.ckpt").exists():
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert "resume=run" in finish(process, 128 + signal.SIGINT)[1]


def test_ranks_meet_at_no_barrier_between_steps(sample):
    Path("count.py").write_text(
        "import torch.distributed as d\n"
        "barrier = d.barrier\n"
        "d.barrier = lambda *a, **k: (open('barriers', 'a').write('.'), barrier(*a, **k))[1]\n"
    )
    settings = "plugins=[count.py]", "data.batch_size=2", "trainer.log_every_n_steps=1"
    steps = train(sample, "run", *DDP, *settings)["steps"]
    assert steps > 50 and 0 < len(Path("barriers").read_text()) < steps


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux's list of threads")
def test_no_thread_of_gloo_outlives_a_rank(sample):
    Path("threads.py").write_text(
        "import atexit, os, pathlib\n"
        "@atexit.register\n"
        "def note():\n"
        "    names = [p.read_text() for p in pathlib.Path('/proc/self/task').glob('*/comm')]\n"
        "    pathlib.Path('threads_' + os.environ.get('RANK', '')).write_text(''.join(names))\n"
    )
    settings = "plugins=[threads.py]", "trainer.max_steps=2", "run_dir=run"
    finish(start(ROOT / "train.py", *sample.arguments(*DDP, *settings)))
    for rank in (0, 1):
        names = Path(f"threads_{rank}").read_text()
        assert names and "gloo" not in names


@needs_compiler
def test_ranks_choose_one_back_end_though_only_the_first_has_a_compiler(sample):
    Path("second.py").write_text(
        "import os\nif os.environ.get('RANK') == '1':\n    os.environ['CC'] = 'no-such-compiler'\n"
    )
    settings = "plugins=[second.py]", "trainer.max_steps=1", "run_dir=run"
    out, _ = finish(start(ROOT / "train.py", *sample.arguments(*DDP, *settings)))
    assert "back end torch, as another rank uses it\n" in out
