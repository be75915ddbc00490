"""Brings batches to their device."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor

from qa_lightning.batch import Batch
from qa_lightning.data.dataset import Questions

ALIGNMENT = 16  # bytes; Triton compiles a kernel again for an argument that is not aligned so
TYPES = {np.dtype(name): getattr(torch, name) for name in ("int64", "int32", "bool")}


class Loader:
    """In place of a DataLoader: a batch is a few array look-ups, which need no workers."""

    def __init__(
        self,
        questions: Questions,
        count: int,
        batches: Callable[[], Sequence[np.ndarray]],
        device: torch.device,
    ) -> None:
        self.questions, self.count, self.batches, self.device = questions, count, batches, device

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Batch]:
        # The vectors would be most of a batch's bytes, so the device looks them up itself.
        vectors = torch.from_numpy(self.questions.lookup.outside_vectors).to(self.device)
        for positions in self.batches():
            batch = self.questions.without_vectors(positions)
            on_cpu = self.device.type == "cpu"
            batch = batch.map(torch.from_numpy) if on_cpu else in_one_copy(batch, self.device)
            outside = vectors.index_select(0, batch.words.outside)
            yield batch._replace(words=batch.words._replace(outside=outside))


def in_one_copy(batch: Batch, device: torch.device) -> Batch:
    """From arrays to views of one buffer, which a GPU fetches while the host goes on."""
    arrays = batch.arrays()
    *starts, size = accumulate((x.nbytes + -x.nbytes % ALIGNMENT for x in arrays), initial=0)
    # torch does not hand out pinned memory again before the copy from it has ended.
    packed = torch.empty(size, dtype=torch.uint8, pin_memory=device.type == "cuda")
    memory = packed.numpy()
    for array, start in zip(arrays, starts, strict=True):
        np.ndarray(array.shape, array.dtype, memory, start)[...] = array
    sent, places = packed.to(device, non_blocking=True), iter(starts)

    def unpack(array: np.ndarray) -> Tensor:
        return sent.narrow(0, next(places), array.nbytes).view(TYPES[array.dtype]).view(array.shape)

    return batch.map(unpack)
