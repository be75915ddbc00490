"""`cuda_graphs=true`. On a CPU, a tape of the operations stands in for the graph."""

import socket
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import LambdaCallback
from torch.testing import assert_close

import qa_lightning as qa
from qa_lightning.data.batching import TrainingBatches
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.model import register_encoder
from qa_lightning.model.encoders.lstm import LSTMEncoder
from qa_lightning.model.registry import REGISTRIES
from qa_lightning.storage.migrations import stored_config
from qa_lightning.training import graphs
from qa_lightning.training.contract_checks import Specimen
from qa_lightning.training.graphs import Bucket, GraphedStep
from qa_lightning.training.recording import RECORDERS, Recorder
from tests.model.test_contracts import PAIRS, SWITCHES
from tests.model.test_equations import needs_gpu
from tests.support import ROOT, configure, finish, metrics, start, weights
from tests.training import tape

OTHERS = [
    ("loss=label_smoothing", "no_answer=true", "embedding.tune=true"),
    ("loss=distill", "loss.teacher=unused", "no_answer=true"),
    ("encoder=none", "decoder=affine", "window=20"),
]
MODELS = [each for each in PAIRS + SWITCHES + OTHERS if "decoder=ans_ptr_sequence" not in each]
every_model = pytest.mark.parametrize("overrides", MODELS, ids=" ".join)
ROWS = [(0, 2), (4, 3), (3, 3), (2, 1, 0), (1, 4)]  # two buckets, and short batches after long ones


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch):
    monkeypatch.setitem(RECORDERS, "cpu", tape.Taping)
    if request.param == "cpu":  # a tape does not see the C kernels
        monkeypatch.setenv("QA_KERNEL", "0")
    return request.param


def specimen_on(device, *overrides):
    """Its step, and a function that gives batches."""
    specimen = Specimen(configure("hidden_size=6", "dropout=0", *overrides))
    specimen.network.train().to(device)
    specimen.step.loss.to(device)
    return specimen.step, lambda *rows: specimen.batch(*rows).map(lambda x: x.to(device))


def results(step, network, batch, start_only=False):
    network.zero_grad()
    found = step(batch, start_only)
    (3 * found.loss).backward()
    return found.loss, found.terms, {name: p.grad for name, p in network.named_parameters()}


def assert_replays_equal_eager_steps(step, batch_of, tolerance, start_only=False):
    graphed, network = GraphedStep(step), step.network
    for rows in ROWS:
        both = [results(each, network, batch_of(*rows), start_only) for each in (graphed, step)]
        assert_close(*both, atol=tolerance, rtol=tolerance)
        with torch.no_grad():  # a graph must read the weights as they are now
            for each in network.parameters():
                each.mul_(0.9)
    assert (graphed.refusal, graphed.captures, graphed.replays) == (None, 2, len(ROWS))


@every_model
def test_a_batch_in_its_buckets_buffers_keeps_its_loss_and_gradients(overrides, monkeypatch):
    monkeypatch.setitem(RECORDERS, "cpu", tape.Repeating)
    step, batch_of = specimen_on("cpu", *overrides)
    step.network.double()
    assert_replays_equal_eager_steps(step, batch_of, 1e-9)


@needs_gpu
@every_model
@pytest.mark.parametrize("backend", ["torch", "auto"])
def test_on_a_gpu_every_model_is_captured(overrides, backend, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    assert_replays_equal_eager_steps(*specimen_on("cuda", *overrides, f"backend={backend}"), 5e-3)


@pytest.mark.parametrize("start_only", [False, True])
def test_replays_need_none_of_the_python(device, start_only):
    step, batch_of = specimen_on(
        device, "embedding.features=true", "embedding.soft_match=true", "no_answer=true"
    )
    assert_replays_equal_eager_steps(step, batch_of, 5e-3 if device == "cuda" else 1e-5, start_only)


def test_the_only_stock_parts_that_are_not_capturable_plan_on_the_host():
    parts = {name: cls for each in REGISTRIES for name, cls in each.everything().items()}
    left_out = {name for name, cls in parts.items() if not vars(cls).get("capturable")}
    assert left_out == {"ans_ptr_sequence", "transformer"}


@pytest.mark.parametrize("mixed", [False, True])
def test_a_replays_dropout_follows_the_seed(device, mixed):
    step, batch_of = specimen_on(device, "dropout=0.5", "encoder=qanet", "encoder.blocks=1")
    graphed, losses = GraphedStep(step), []
    for seed in (1, 2, 1):  # the first is the capture
        torch.manual_seed(seed)
        with torch.autocast(device, torch.bfloat16, enabled=mixed):
            losses.append(graphed(batch_of(0, 2)).loss.item())
    assert graphed.replays == 3 and losses[0] == losses[2] != losses[1]


def test_a_later_replay_leaves_an_earlier_loss_and_its_gradients(device):
    step, batch_of = specimen_on(device)
    sums = []
    for each in (GraphedStep(step), step):
        step.network.zero_grad()
        losses = [each(batch_of(*rows)).loss for rows in ROWS]
        sum(losses).backward()
        sums.append((losses, [p.grad for p in step.network.parameters()]))
    assert_close(*sums, atol=5e-3, rtol=5e-3)


def move(network):
    for each in network.parameters():
        each.data = 0.5 * each.data


def freeze(network):
    network.encoder.requires_grad_(False)


def stop_dropout(network):
    network.encoder.dropout.eval()


@pytest.mark.filterwarnings("ignore:RNN module weights")
@pytest.mark.parametrize("change", [move, freeze, stop_dropout])
def test_what_a_callback_changes_is_captured_again(device, change):
    step, batch_of = specimen_on(device, *["dropout=0.5"] if change is stop_dropout else [])
    graphed = GraphedStep(step)
    graphed(batch_of(0, 2))
    change(step.network)
    both = [results(each, step.network, batch_of(0, 2)) for each in (graphed, step)]
    assert_close(*both, atol=5e-3, rtol=5e-3)
    assert (graphed.captures, graphed.replays) == (2, 2)


class Undeclared(LSTMEncoder):
    pass


class Waiting(LSTMEncoder):
    capturable = True

    def forward(self, context, question):
        assert context.lengths.max().item() > 0
        return super().forward(context, question)


class Counting(LSTMEncoder):
    capturable, calls = True, 0

    def forward(self, context, question):
        self.calls += 1
        found = super().forward(context, question)
        return found._replace(context=self.calls * found.context)


@pytest.mark.parametrize(
    "part, cause",
    [
        (Undeclared, "encoder=mine does not declare capturable"),
        (Waiting, "encoder=mine makes the host wait"),
        (Counting, "first replay differs from the eager step"),
    ],
)
def test_an_unfit_part_is_named_once_and_runs_eagerly(device, own_parts, capsys, part, cause):
    register_encoder("mine")(part)
    config = configure("encoder=lstm", "hidden_size=6", "dropout=0.3")
    config.encoder = {"name": "mine"}
    found = []
    for wrap in (GraphedStep, lambda step: step):
        specimen = Specimen(config)
        network, step = specimen.network.train().to(device), wrap(specimen.step)
        batch = specimen.batch().map(lambda x: x.to(device))
        found.append([results(step, network, batch) for _ in range(2)])
    assert_close(*found)
    (line,) = (each for each in capsys.readouterr().err.splitlines() if "CUDA graphs" in each)
    assert cause in line


def test_other_obstacles_are_named(device, monkeypatch):
    def refusal(*overrides, prepare=lambda network: None):
        step, batch_of = specimen_on(device, *overrides)
        prepare(step.network)
        graphed = GraphedStep(step)
        assert all(graphed(batch_of(*rows)).loss.requires_grad for rows in ROWS)
        return graphed.refusal

    assert "decoder=ans_ptr_sequence does not" in refusal("decoder=ans_ptr_sequence")
    hooked = refusal(prepare=lambda network: network.encoder.register_forward_hook(lambda *_: None))
    assert "encoder has a hook" in hooked
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # lacks fp16 on most processors
    with torch.autocast(device, torch.float16):
        assert "16-mixed" in refusal("encoder=none", "decoder=affine")
    monkeypatch.setattr(graphs, "MOST_CAPTURES", 1)
    assert "1 have been captured" in refusal()
    monkeypatch.delitem(RECORDERS, device)
    assert f"the device is {device}" in refusal()


def test_a_context_longer_than_the_window_runs_eagerly(device):
    step, batch_of = specimen_on(device, "window=8")
    graphed = GraphedStep(step)
    assert_close(graphed(batch_of(0, 2)).loss, step(batch_of(0, 2)).loss)
    assert_close(graphed(batch_of(4, 2)).loss, step(batch_of(4, 2)).loss, atol=5e-3, rtol=0)
    assert (graphed.refusal, graphed.replays) == (None, 1)


@needs_gpu
def test_eager_steps_work_after_a_spoilt_capture():
    x, recorder = torch.ones(64, device="cuda"), Recorder(torch.device("cuda", 0))
    with pytest.raises(RuntimeError):
        recorder.capture(lambda: torch.dropout(x, 0.5, True).sum().item())
    torch.cuda.empty_cache()
    assert 0 < torch.dropout(x, 0.5, True).count_nonzero() < 64


RUN = (
    *("cuda_graphs=true", "data.fraction=0.3", "trainer.max_epochs=2", "optimizer=sgd"),
    *("optimizer.average=0.9", "+trainer.accumulate_grad_batches=2", "start_only_epochs=1"),
    "trainer.log_every_n_steps=1",
)


def train_counting_replays(*arguments):
    counts = []

    def note(trainer, module):
        counts.append(module.graphs and not module.graphs.refusal and module.graphs.replays)

    qa.train(*arguments, callbacks=[LambdaCallback(on_train_end=note)])
    return counts[0]


def assert_same_training(a, b, device):
    tolerance = 2e-3 if device == "cuda" else 1e-5
    assert_close(weights(a), weights(b), atol=tolerance, rtol=tolerance)
    losses = ([float(row["train/loss"]) for row in metrics(each)] for each in (a, b))
    assert next(losses) == pytest.approx(next(losses), rel=10 * tolerance)


def test_a_run_with_accumulation_gives_the_eager_weights(sample, device):
    settings = *RUN, "dropout=0", f"trainer.accelerator={device}"
    assert train_counting_replays(*sample.arguments(*settings, "run_dir=graphed")) > 6
    qa.train(*sample.arguments(*settings, "run_dir=eager", "cuda_graphs=false"))
    assert_same_training("graphed", "eager", device)


def test_a_graphed_run_resumes_as_an_unbroken_one(sample, device):
    settings = *RUN, "dropout=0.3", f"trainer.accelerator={device}", "trainer.max_steps=5"
    qa.train(*sample.arguments(*settings, "run_dir=unbroken"))
    qa.train(*sample.arguments(*settings, "run_dir=run", "trainer.max_steps=2"))
    assert train_counting_replays("resume=run", "trainer.max_steps=5") > 2
    assert_same_training("run", "unbroken", device)


def test_two_ranks_give_the_eager_weights(sample, device):
    if device == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    settings = "trainer.devices=2", f"trainer.accelerator={device}", f"plugins=[{tape.__file__}]"
    arguments = sample.arguments(*RUN, *settings, "dropout=0", "cuda_graphs=true,false")
    process = start(
        ROOT / "train.py", "-m", *arguments, "run_dir=both", GLOO_SOCKET_IFNAME=loopback
    )
    assert "without CUDA graphs" not in finish(process)[1]
    graphed, eager = sorted(each.parent for each in Path("both").glob("*/result.json"))[::-1]
    assert_same_training(graphed, eager, device)


@pytest.mark.parametrize("batch_size, max_tokens", [(32, 12800), (64, 25600)])
def test_an_epoch_of_squad_needs_at_most_60_graphs(shared, batch_size, max_tokens):
    corpus = Corpus.read(shared / "data/train-v1.1.json")
    questions = Questions(corpus, Vocabulary([], [], 1).look_up(corpus.words, None))
    epoch = TrainingBatches(questions, batch_size, max_tokens, seed=0).epoch(0)
    buckets = [Bucket.of(questions[positions], window=1000) for positions in epoch]
    assert len(set(buckets)) <= 60
    assert np.sum([each.B * each.P for each in buckets]) < 1.2 * questions.sizes.sum()


def test_the_old_key_of_a_stored_run_becomes_the_new_one():
    stored = configure("encoder=match_lstm").plain()
    stored["encoder"]["cuda_graphs"] = True
    assert stored_config(stored).encoder["cuda_graphs"]  # beside the new key, it is a plug-in's
    del stored["cuda_graphs"]
    config = stored_config(stored)
    assert config.cuda_graphs and "cuda_graphs" not in config.encoder
