"""What a whole Lightning step asks of the device, in each precision."""

import numpy as np
import pytest
import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import LambdaCallback
from lightning.pytorch.plugins import MixedPrecision
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close

import qa_lightning as qa
from qa_lightning.scoring.search import find_spans
from qa_lightning.training import evaluation, progress
from qa_lightning.training.checkpointing import HOLD, AtomicIO
from qa_lightning.training.loader import Loader, in_one_copy
from tests.model.test_equations import needs_gpu

READS = {"item", "tolist", "numpy", "cpu", "__bool__", "__float__", "__int__", "__index__"}
# The first step sets things up, and the last is logged. These batches lie between the two.
FIRST, LAST = 3, 9
STRETCH = ("trainer.max_steps=6", "+trainer.accumulate_grad_batches=2", "loss=label_smoothing")


class Reads(TorchFunctionMode, Callback):
    """Notes each call that would make the host wait for a GPU, during some batches."""

    def __init__(self):
        super().__init__()
        self.found, self.calls = [], 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.calls += 1
        if getattr(func, "__name__", "") in READS:
            self.found.append(func.__name__)
        return func(*args, **kwargs or {})

    def on_train_batch_start(self, trainer, module, batch, index):
        if index == FIRST:
            self.__enter__()
        if index == LAST:
            self.__exit__(None, None, None)


@pytest.mark.filterwarnings("ignore")
def test_a_whole_step_reads_no_value_back(sample, monkeypatch):
    monkeypatch.setenv("QA_KERNEL", "0")
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_UPDATES", {False: 1e9})
    arguments = sample.arguments(*STRETCH, "optimizer.average=0.9", "optimizer.warmup=0.1")
    qa.train(*arguments, callbacks=[ours := Reads()])
    trainer = Trainer(max_steps=12, accelerator="cpu", logger=False, callbacks=[own := Reads()])
    trainer.fit(*qa.build(*arguments))
    assert ours.found == own.found == [] and min(ours.calls, own.calls) > 100

    qa.train(*arguments, "trainer.log_every_n_steps=1", callbacks=[logging := Reads()])
    assert logging.found


@needs_gpu
def test_a_whole_step_does_not_synchronise(sample, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_UPDATES", {False: 1e9})

    def watch(trainer, module, batch, index):
        torch.cuda.set_sync_debug_mode("error" if FIRST <= index < LAST else "default")

    arguments = sample.arguments(*STRETCH, "trainer.accelerator=cuda")
    try:
        run = qa.train(*arguments, callbacks=[LambdaCallback(on_train_batch_start=watch)])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert 0 <= run.f1 <= 100


def test_a_held_checkpoint_is_a_copy_on_the_host():
    io, live = AtomicIO(), torch.ones(2)
    io.save_checkpoint({"state_dict": {"w": live}}, "unused", HOLD)
    live.zero_()
    assert io.held["state_dict"]["w"].tolist() == [1, 1]
    with FakeTensorMode():
        moments = {"state": {0: {"exp_avg": torch.empty(2, device="cuda")}}}
        io.save_checkpoint({"optimizer_states": [moments]}, "unused", HOLD)
    assert io.held["optimizer_states"][0]["state"][0]["exp_avg"].is_cpu


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "16-mixed"])
@pytest.mark.parametrize("algorithm", ["norm", "value"])
def test_a_plain_trainer_clips_in_any_precision(sample, monkeypatch, precision, algorithm):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # lacks fp16 on most processors
    sizes = []

    def measure(trainer, module, *_):
        gradients = [p.grad for p in module.parameters() if p.requires_grad]
        sizes.append(torch.nn.utils.get_total_norm(gradients, 2 if algorithm == "norm" else "inf"))

    # Given by name, Lightning would turn 16-mixed into bf16-mixed on a CPU.
    fp16 = {"plugins": MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", 128))}
    trainer = Trainer(
        accelerator="cpu",
        fast_dev_run=2,
        gradient_clip_val=0.001,
        gradient_clip_algorithm=algorithm,
        callbacks=LambdaCallback(on_train_batch_end=measure),
        **fp16 if precision == "16-mixed" else {"precision": precision},
    )
    trainer.fit(*qa.build(*sample.arguments()))
    assert trainer.precision == precision and sizes == pytest.approx([0.001] * 2, rel=1e-3)


@pytest.mark.filterwarnings("ignore")
def test_a_fused_optimizer_is_refused_where_it_would_clip_scaled_gradients(sample):
    trainer = Trainer(accelerator="cpu", fast_dev_run=1, plugins=MixedPrecision("16-mixed", "cpu"))
    with pytest.raises(qa.QAError, match=r"^optimizer\.fused: "):
        trainer.fit(*qa.build(*sample.arguments("+optimizer.fused=true")))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("features", ["true", "false"])
def test_a_batch_travels_as_one_buffer(sample, device, features):
    _, data = qa.build(*sample.arguments(f"embedding.features={features}", "data.fraction=0.02"))
    questions, positions = data.selection, np.array([6, 0, 3])
    arrays = questions.without_vectors(positions)
    sent = in_one_copy(arrays, torch.device(device))
    assert len({x.untyped_storage().data_ptr() for x in sent.arrays()}) == 1
    assert all(x.data_ptr() % 16 == 0 for x in sent.arrays())
    assert_close(sent.arrays(), arrays.map(torch.tensor).arrays(), check_device=False)

    (loaded,) = Loader(questions, 1, lambda: [positions], torch.device(device))
    expected = questions[positions].map(torch.tensor)
    assert expected.words.outside.any() and loaded.gold.lengths == expected.gold.lengths
    assert_close(loaded.arrays(), expected.arrays(), check_device=False)


@pytest.mark.parametrize(
    "overrides",
    [
        (),
        ("decoder=ans_ptr_sequence", "no_answer=true"),
        ("decoder=ans_ptr_sequence", "search=greedy"),
    ],
)
@torch.no_grad()
def test_evaluation_searches_many_batches_after_one_wait(sample, monkeypatch, overrides):
    module, data = qa.build(*sample.arguments("data.batch_size=4", *overrides))
    network, loader = module.network.eval(), data.val_dataloader()[0]
    outputs = [(batch, network(batch)) for batch in loader]

    def evaluate():
        metric = evaluation.SquadMetric(data.evaluated["dev"], module.config)
        with Reads() as reads:
            for batch, pointers in outputs:
                metric.update(batch, pointers)
        return metric.compute().stored(), reads.found

    at_the_end, reads = evaluate()
    assert len(outputs) > 3 and reads == []
    monkeypatch.setattr(evaluation, "WAITING_SCORES", 1)
    one_by_one, reads = evaluate()
    assert len(reads) >= len(outputs)
    assert_close(at_the_end, one_by_one, rtol=0, atol=0)
    batch, pointers = outputs[-1]
    best = find_spans(module.config.search, [pointers.for_search()])
    if not module.config.no_answer:
        assert at_the_end["spans"][batch.examples, 0].tolist() == best.start[:, 0].tolist()
