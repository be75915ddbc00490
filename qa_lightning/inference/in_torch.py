"""The back end for checkpoints, exported `.pt` files and hub readers."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import torch

from qa_lightning.batch import Batch, Tokens
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.errors import QAError, one_line
from qa_lightning.machine import check_gpu_kernels, survive_fork, tune_process
from qa_lightning.scoring.steps import Steps
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.export import common_vectors
from qa_lightning.windows import windows


class InTorch:
    reads_alone = False

    def __init__(self, run: str | Path, device: str) -> None:
        self.saved = SavedModel.load(run)
        self.reads_spelling = self.saved.network.embedding.reads_spelling
        try:
            self.device = torch.device(device)
            if self.device.type == "cuda":
                check_gpu_kernels(self.device)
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

    @torch.inference_mode()
    def attention(self, batch: Batch) -> dict[str, np.ndarray]:
        """The encoder's maps, (P, Q) each, for a batch of one. Windows are joined as states are."""
        network, batch = self.saved.network, batch.map(partial(torch.tensor, device=self.device))
        words, tokens = network.embedding.read(batch.words), batch.context.words
        parts = defaultdict(list)
        for start, stop, keep in windows(tokens.shape[1], network.window):
            window = Tokens(tokens[:, start:stop], tokens.new_tensor([stop - start]))
            found = network.encode(words, window, batch.question).attention
            maps = {"context_to_question": found} if isinstance(found, torch.Tensor) else found
            for name, weights in (maps or {}).items():
                parts[name].append(weights[0, keep.start - start : keep.stop - start])
        return {name: torch.cat(each).float().numpy(force=True) for name, each in parts.items()}
