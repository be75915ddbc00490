"""Compiles `csrc/` on first use. Without a C compiler the models run in torch alone."""

import ctypes
import functools
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO, Any

from qa_lightning.cache import cached, digest, digest_of
from qa_lightning.errors import QAError

SOURCES = sorted(Path(__file__).with_name("csrc").glob("*.[ch]"))
# On Linux, torch has already loaded the OpenMP runtime, so the kernel shares its threads.
THREADS = "-fopenmp" if sys.platform == "linux" else "-fopenmp-simd"
FLAGS = ["-O3", "-march=native", "-ffp-contract=fast", "-fno-trapping-math", THREADS]


def function(name: str) -> Any:
    return getattr(load(), name)


def struct(sizes: list[str], arrays: list[str]) -> Any:
    """The type of a kernel's argument: some whole numbers, and then some addresses."""
    fields = [
        (name, ctypes.c_int64 if name in sizes else ctypes.c_void_p) for name in sizes + arrays
    ]
    return type("Struct", (ctypes.Structure,), {"_fields_": fields})


def load() -> ctypes.CDLL | None:
    return _load(os.environ.get("CC", "cc"))


@functools.cache
def _load(compiler: str) -> ctypes.CDLL | None:
    def run(*arguments: str) -> bytes:
        command = [*shlex.split(compiler), *FLAGS, *arguments]
        return subprocess.run(command, input=b"", capture_output=True, check=True).stdout

    def build(target: IO[bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder, "kernel.so")
            files = [str(source) for source in SOURCES if source.suffix == ".c"]
            run("-shared", "-fPIC", *files, "-o", str(built))
            target.write(built.read_bytes())

    try:
        # The predefined macros name the compiler and this CPU's instructions, so machines that
        # share a cache each get their own build.
        key = digest_of(*map(digest, SOURCES), FLAGS, run("-dM", "-E", "-x", "c", "-"))
        return ctypes.CDLL(str(cached(f"kernels/{key}.so", build)))
    except (OSError, QAError, subprocess.CalledProcessError):
        return None
