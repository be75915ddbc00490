"""A process for the parsers, so that no file can take the memory or the life of the program.

It is started for the first file that needs it, and again after a file has ended it.
"""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Self

from qa_lightning.errors import QAError
from qa_lightning.limits import Limit

READING_MB = Limit("QA_MAX_READING_MB", 1_000, "MB to hold in memory while it is read")
READING_SECONDS = Limit("QA_MAX_READING_SECONDS", 120, "seconds of work for each MB of its size")
OUT_OF_MEMORY = 3  # its exit status


class Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._end()

    def read(self, adapter: str, called: str, data: bytes, source: str) -> bytes:
        """The document's fields but its source, as JSON. `called` names the format in errors."""
        seconds = READING_SECONDS.value * max(1, len(data) / 10**6)
        request = json.dumps([adapter, source, len(data), seconds]).encode()
        process = self._process = self._process or _started()
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            process.stdin.writelines([request, b"\n", data])
            process.stdin.flush()
        reply = process.stdout.readline()
        if not reply.endswith(b"\n"):
            status = process.wait()
            ended_by = signal.Signals(-status).name if status < 0 else ""
            self._end()
            if ended_by == "SIGPROF":
                raise READING_SECONDS.exceeded(source)
            # C and C++ libraries abort when they get no memory.
            if status == OUT_OF_MEMORY or ended_by in ("SIGABRT", "SIGTRAP", "SIGKILL"):
                raise READING_MB.exceeded(source)
        elif reply.startswith(b"["):
            return reply
        elif message := json.loads(reply):
            raise QAError(message)
        raise QAError(f"{source}: is damaged, or is not {called}")

    def _end(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), process:
                process.kill()


def _started() -> "subprocess.Popen[bytes]":
    """It imports from where this process does, but never from a folder of documents."""
    paths = [*filter(os.path.isabs, sys.path), str(Path(__file__).parents[2])]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(READING_MB.value * 10**6)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "OPENBLAS_NUM_THREADS": "1"},
    )


def _limit(memory: int, seconds: float) -> None:
    """Windows has neither limit. The seconds are CPU time, and their signal ends C code too."""
    if sys.platform != "win32":
        import resource

        with suppress(ValueError):  # the system's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.setitimer(signal.ITIMER_PROF, min(seconds, 10**8))


def _serve(memory: int) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints is no reply
    while request := sys.stdin.buffer.readline():
        adapter, source, size, seconds = json.loads(request)
        _limit(memory, seconds)
        try:
            data = sys.stdin.buffer.read(size)
            read = import_module(f"qa_lightning.documents.formats.{adapter}").read
            reply = json.dumps(read(data, source)[1:])
        except QAError as error:
            reply = json.dumps(str(error))
        except RecursionError:
            reply = json.dumps(f"{source}: is nested too deeply")
        except MemoryError:
            os._exit(OUT_OF_MEMORY)
        except Exception as error:  # parsers raise all kinds of errors at a damaged file
            if re.search("memory|alloc", str(error), re.I):
                os._exit(OUT_OF_MEMORY)
            reply = "null"
        print(reply, file=replies, flush=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
