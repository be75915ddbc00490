"""The versions and the commit that produced a result."""

import platform
import subprocess
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from qa_lightning import __version__

PACKAGES = ("torch", "lightning", "hydra-core", "torchmetrics", "nltk")


def provenance() -> dict[str, Any]:
    root, commit = Path(__file__).parents[2], None
    if (root / ".git").exists():  # not for a wheel, whose environment may sit in another project
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            commit = subprocess.check_output(command, cwd=root, text=True, stderr=subprocess.PIPE)
    versions = {"python": platform.python_version(), "qa-lightning": __version__}
    versions |= {name: version(name) for name in PACKAGES}
    return {"versions": versions, "git_commit": commit and commit.strip()}
