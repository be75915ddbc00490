"""Stand-ins for CUDA's recorder. As a plug-in, this file gives a CPU the first of them."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from qa_lightning.training.recording import RECORDERS


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it repeats the operations on the same memory, and none of the Python."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("called a synchronizing CUDA operation")
        result = func(*args, **kwargs or {})
        if not func.is_view and torch.Tag.inplace_view not in func.tags:
            kept = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}, result))
            self.operations.append((func, *kept, torch.is_grad_enabled()))
        return result

    def replay(self):
        for func, args, kwargs, result, grad_mode in self.operations:
            with torch.set_grad_enabled(grad_mode), torch.autocast("cpu", enabled=False):
                again = func(*args, **kwargs)
            for old, new in zip(tree_leaves(result), tree_leaves(again), strict=True):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new.data)


class Taping:
    def __init__(self, device):
        pass

    def rehearse(self, work, may_wait=False):
        work()

    def capture(self, work):
        with Tape() as tape:
            work()
        return tape.replay


class Repeating(Taping):
    """Runs the Python again, for parts that take a path of their own on a CPU."""

    def capture(self, work):
        work()
        return work


if __name__ != "tests.training.tape":
    RECORDERS["cpu"] = Taping
