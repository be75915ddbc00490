"""All that `graphs.py` asks of CUDA."""

import gc
import warnings
from collections.abc import Callable
from contextlib import suppress

import torch


class Recorder:
    """Its graphs share a pool of memory, so none may read there what it has not written itself."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self.pool = torch.cuda.graph_pool_handle()

    def rehearse(self, work: Callable[[], None], *, may_wait: bool = False) -> None:
        """Do it eagerly on the capture's stream, which compiles kernels and makes the libraries'
        handles. Unless it `may_wait`, it raises where the host would wait for the device.
        """
        mode = torch.cuda.get_sync_debug_mode()
        torch.cuda.synchronize(self.device)
        try:
            _set_sync_debug_mode(mode if may_wait else "error")
            with torch.cuda.stream(self.stream):
                work()
        finally:
            _set_sync_debug_mode(mode)
            torch.cuda.synchronize(self.device)

    def capture(self, work: Callable[[], None]) -> Callable[[], None]:
        """Gives a function that launches the same kernels again, on the same memory."""
        graph, collecting = torch.cuda.CUDAGraph(), gc.isenabled()
        torch.cuda.synchronize(self.device)
        torch.cuda.empty_cache()  # which the allocator cannot do once the capture has begun
        gc.disable()  # destroying an earlier run's graph would spoil the capture
        try:
            with torch.cuda.stream(self.stream):
                try:
                    # Under the default mode, a call by NCCL's watchdog thread would spoil it too.
                    graph.capture_begin(self.pool, capture_error_mode="thread_local")
                    work()
                    graph.capture_end()
                except BaseException:
                    self._abandon(graph)
                    raise
        finally:
            if collecting:
                gc.enable()
        torch.cuda.synchronize(self.device)
        return graph.replay

    def _abandon(self, graph: torch.cuda.CUDAGraph) -> None:
        """A spoilt capture can leave the stream, the allocator and the random generator in their
        capturing states, in which eager steps would fail too. Earlier graphs are unusable after it.
        """
        index = self.stream.device.index
        if torch.cuda.is_current_stream_capturing():
            with suppress(RuntimeError):
                graph.capture_end()
        with suppress(AttributeError, RuntimeError):  # if `capture_end` has come that far
            torch._C._cuda_endAllocateToPool(index, self.pool)
        generator = torch.cuda.default_generators[index]
        generator.graphsafe_set_state(generator.clone_state())


def _set_sync_debug_mode(mode: int | str) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        torch.cuda.set_sync_debug_mode(mode)


RECORDERS: dict[str, Callable[[torch.device], Recorder]] = {"cuda": Recorder}  # by type of device
