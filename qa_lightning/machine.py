"""Settings for the whole process that make training fast, and a description of the hardware."""

import ctypes
import platform
import re
from pathlib import Path

import torch

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def tune_process(threads: int | None) -> None:
    """Call it before any computing: threads inherit the denormal setting when they start."""
    torch.set_flush_denormal(True)  # fading LSTM gradients become denormal, which is very slow
    if threads:
        torch.set_num_threads(threads)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each step's large tensors are mapped afresh, and faulted in page by page.
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)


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
    return f"{name} ({instructions}), {threads} thread{'s' * (threads > 1)}"
