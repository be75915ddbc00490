"""Keeps this machine's folders out of what is passed on to others."""

import re
from pathlib import PureWindowsPath
from typing import Any

# The prefix is a drive, a scheme or `hf:`.
ABSOLUTE_PATH = re.compile(r"(~|\w+:)?[/\\]+[^/\\]")


def without_folders(value: Any) -> Any:
    """A config's value, with each absolute path in it cut down to its last part."""
    if isinstance(value, list):
        return [without_folders(item) for item in value]
    if isinstance(value, dict):
        return {without_folders(key): without_folders(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if ABSOLUTE_PATH.match(value):
        value = PureWindowsPath(value).name  # which splits at both kinds of slash
    # A file's name may hold bytes that are not UTF-8, which other programs may refuse.
    return value.encode(errors="backslashreplace").decode()
