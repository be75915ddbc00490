"""Settings for the whole process that make computing fast, and what hardware there is."""

import ctypes
import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from qa_lightning.errors import QAError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
_IMPORTED_BY = os.getpid()


def tune_process(threads: int | None) -> None:
    """Call it before any computing: threads inherit the denormal setting when they start."""
    torch.set_flush_denormal(True)  # fading LSTM gradients become denormal, which is very slow
    if threads:
        torch.set_num_threads(threads)
    survive_fork()
    # oneDNN keeps a prepared product for each of the last 1,024 shapes, and so does torch's layer
    # over it. Each pins a piece of the heap, which over an epoch grows by gigabytes.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each step's large tensors are mapped afresh, and faulted in page by page.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)


@contextmanager
def torch_restored() -> Iterator[None]:
    """Put back the threads, the denormal setting and the random state that training changes."""
    threads, flushing = torch.get_num_threads(), bool(torch.tensor(1e-30) * 1e-10 == 0)
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(flushing)


def survive_fork() -> None:
    """A forked child has none of OpenMP's threads, and would wait for them for ever."""
    if os.getpid() != _IMPORTED_BY:
        torch.set_num_threads(1)


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    name = named[1] if named else platform.processor() or platform.machine()
    if device.type != "cpu":
        return f"{name}, {device.type}"
    # A virtual machine may give one name to CPUs whose speeds differ by half.
    instructions, threads = torch.backends.cpu.get_cpu_capability(), torch.get_num_threads()
    return f"{name} ({instructions}), {threads} {'thread' if threads == 1 else 'threads'}"


def memory_bytes() -> int | None:
    """The machine's memory or, if it is less, the container's. None where that is not known."""
    limits = []
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits, default=None)


def unusable_gpu() -> str | None:
    """A warning, if there are signs of an NVIDIA GPU that is not hidden and torch cannot use."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or torch.cuda.is_available() or not shutil.which("nvidia-smi"):
        return None
    cause = f"needs a driver for CUDA {torch.version.cuda}" if torch.version.cuda else "has no CUDA"
    return (
        f"warning: this machine seems to have a GPU, but torch {torch.__version__} {cause}; "
        "install another build, as with `make install TORCH=cu126`, or cu130 for a Blackwell card"
    )


def check_gpu_kernels(device: int | str | torch.device | None = None) -> None:
    """Torch calls a GPU available even if it was built without kernels for it."""
    # Such as sm_86 or sm_90a, which is machine code, and compute_90, which is compiled on use.
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built:  # there is no GPU, or it is AMD's
        return
    card = torch.cuda.get_device_capability(device)
    for kind, major, minor in built:
        if (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0]):
            return
    build = "cu126" if card < (7, 5) else "cu130"
    raise QAError(
        f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(device)} "
        f"(compute capability {card[0]}.{card[1]}); use the CPU, or install the {build} build, as "
        f"with `make install TORCH={build}`"
    )
