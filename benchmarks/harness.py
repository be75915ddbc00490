"""What the benchmarks share: the data, the device and a way to time things side by side."""

import json
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from qa_lightning.batch import Batch
from qa_lightning.config import Config
from qa_lightning.data import demo, public_sets
from qa_lightning.data.batching import TrainingBatches
from qa_lightning.launch.overrides import quote
from qa_lightning.model.build import build_network
from qa_lightning.model.network import Network
from qa_lightning.shipped import CONF
from qa_lightning.training.datamodule import SquadData


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        target = ""
        if self.at_least is not None:
            target = (
                f"at least {self.at_least:g}: {'met' if self.value >= self.at_least else 'MISSED'}"
            )
        if self.at_most is not None:
            target = (
                f"at most {self.at_most:g}: {'met' if self.value <= self.at_most else 'MISSED'}"
            )
        return f"{self.name:<62}{self.value:>9.4g} {self.unit:<12}{target}".rstrip()


class Bench:
    def __init__(self, device: torch.device, rounds: int, scratch: Path) -> None:
        self.device = torch.empty(0, device=device).device  # with its index, as a tensor's has
        self.rounds, self.scratch = rounds, scratch
        self.gpu = device.type == "cuda"
        self.real = bool(
            public_sets.find_glove("glove_6b_50d") and public_sets.find("train-v1.1.json")
        )
        self.overrides = ["trainer=gpu" if self.gpu else "trainer=cpu"]
        if not self.real:
            self.overrides += ["embedding=random", "embedding.tune=false"]
            for split, count in (("train", 600), ("dev", 60)):
                self.overrides.append(f"data.{split}={quote(str(self._stand_in(split, count)))}")

    def _stand_in(self, split: str, count: int) -> Path:
        """The demo's paragraphs, repeated to about SQuAD's length."""
        data = demo.sample(split, count)
        for article in data["data"]:
            article["paragraphs"][0]["context"] = " ".join(
                [article["paragraphs"][0]["context"]] * 3
            )
        path = self.scratch / f"{split}.json"
        path.write_text(json.dumps(data))
        return path

    def config(self, *overrides: str) -> Config:
        pretrained = "experiment=minilm" in overrides
        own = [each for each in self.overrides if not (pretrained and each.startswith("embedding"))]
        with initialize_config_dir(str(CONF), version_base="1.3"):
            composed = compose("train", [*own, *overrides, "experiment_name=null"])
        return Config.parse(cast(Any, OmegaConf.to_container(composed)))

    @cached_property
    def data(self) -> SquadData:
        return SquadData(self.config(), window=1000, spelling=True)  # so that any reader can train

    @cached_property
    def table(self) -> torch.Tensor:
        return torch.from_numpy(np.pad(self.data.new_rows, ((1, 0), (0, 0))))

    def network(self, *overrides: str) -> Network:
        torch.manual_seed(0)
        return build_network(self.config(*overrides), self.table).to(self.device)

    @cached_property
    def epoch(self) -> list[np.ndarray]:
        """The batches of the first epoch, as training draws them."""
        sizes = self.config().data
        return TrainingBatches(self.data.train, sizes.batch_size, sizes.max_tokens, 0).epoch(0)

    def typical_batches(self, count: int) -> list[Batch]:
        """At evenly spaced quantiles of length, so that a few stand for the epoch."""
        ordered = sorted(self.epoch, key=lambda batch: self.data.train.context[batch, 1].sum())
        chosen = [ordered[int((n + 0.5) / count * len(ordered))] for n in range(count)]
        return [self.batch(positions) for positions in chosen]

    def batch(self, positions: np.ndarray) -> Batch:
        return self.on_device(self.data.train[positions])

    def on_device(self, batch: Batch) -> Batch:
        return batch.map(lambda x: torch.tensor(x, device=self.device))

    def precision(self) -> torch.autocast:
        """That of `trainer=gpu`, for the baseline too."""
        bf16 = self.gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast(self.device.type, torch.bfloat16, enabled=bf16)

    def wait(self) -> None:
        torch.get_device_module(self.device).synchronize()

    def seconds(self, work: Callable[[], object]) -> float:
        self.wait()
        began = time.perf_counter()
        work()
        self.wait()
        return time.perf_counter() - began

    def race(
        self, contestants: Mapping[str, Callable[[], object]], scale: int = 1
    ) -> dict[str, float]:
        """Median seconds. They take turns, after a warm-up, so that drift meets them all alike."""
        rounds = [
            {name: self.seconds(work) for name, work in contestants.items()}
            for _ in range(1 + scale * self.rounds)
        ]
        return {name: statistics.median(each[name] for each in rounds[1:]) for name in contestants}
