"""How both programs set up their process."""

import atexit
import gc
import io
import sys


def set_up() -> None:
    # Importing torch makes a million objects that live on. Looking them over for garbage, at
    # every 700 and again at exit, would take half of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(_skip_the_last_collection)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # ASCII and cp1252 lack most characters
            stream.reconfigure(errors="backslashreplace")


def _skip_the_last_collection() -> None:
    if "triton" not in sys.modules:  # which would report its objects as leaked, in thirty lines
        gc.freeze()
