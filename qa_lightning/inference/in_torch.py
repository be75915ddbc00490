"""The back end for checkpoints, exported `.pt` files and hub readers."""

from functools import partial
from pathlib import Path

import torch

from qa_lightning.batch import Batch
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.errors import QAError, one_line
from qa_lightning.machine import survive_fork, tune_process
from qa_lightning.scoring.steps import Steps
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.export import common_vectors


class InTorch:
    def __init__(self, run: str | Path, device: str) -> None:
        self.saved = SavedModel.load(run)
        self.reads_spelling = self.saved.network.embedding.reads_spelling
        try:
            self.device = torch.device(device)
            self.saved.network.to(self.device)
        except (RuntimeError, AssertionError) as error:
            raise QAError(f"device={device}: {one_line(error)}") from error

    def common_vectors(self) -> Vectors | None:
        return common_vectors(self.saved)

    def tune_process(self) -> None:
        tune_process(None)

    @torch.inference_mode()
    def point(self, batch: Batch) -> Steps:
        survive_fork()
        return self.saved.network(batch.map(partial(torch.tensor, device=self.device))).for_search()
