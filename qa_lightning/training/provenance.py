"""The versions and the commit that produced a result."""

import platform
import subprocess
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from qa_lightning import __version__

PACKAGES = ("torch", "lightning", "hydra-core", "torchmetrics", "nltk")
# No run reads these, and `make reproduce` rewrites them between one run and the next.
NOT_CODE = ("results", "docs", "README.md")


def provenance() -> dict[str, Any]:
    versions = {"python": platform.python_version(), "qa-lightning": __version__}
    versions |= {name: version(name) for name in PACKAGES}
    return {"versions": versions, "git_commit": commit_of(Path(__file__).parents[2])}


def commit_of(checkout: Path) -> str | None:
    """It ends in `-dirty` if tracked code or configs have been changed."""

    def git(*arguments: str) -> str:
        command = ["git", *arguments]
        return subprocess.check_output(command, cwd=checkout, text=True, stderr=subprocess.PIPE)

    if (checkout / ".git").exists():  # not for a wheel, which may sit inside another project
        with suppress(OSError, subprocess.CalledProcessError):
            ignored = (f":(exclude){path}" for path in NOT_CODE)
            changed = git("status", "--porcelain", "--untracked-files=no", "--", *ignored)
            return git("rev-parse", "HEAD").strip() + ("-dirty" if changed else "")
    return None
