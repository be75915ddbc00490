"""Installing torch, and the release's number."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from qa_lightning import __version__
from qa_lightning.cli import app

ROOT = Path(__file__).parents[1]


def test_the_command_and_the_citation_give_the_version(capsys):
    app.main(["--version"])
    assert capsys.readouterr().out == f"qa-lightning {__version__}\n"
    assert yaml.safe_load((ROOT / "CITATION.cff").read_bytes())["version"] == __version__


def program(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)


@pytest.mark.parametrize(
    ("cards", "chosen", "expected"),
    [
        (None, "", "+cpu"),
        (["9.0"], "", "<2.14"),
        (["7.5", "12.0"], "", "<2.14"),
        (["8.0", "7.0"], "", "/cu126"),
        (["7.0"], "cu130", "/cu130"),
    ],
)
def test_pip_is_upgraded_and_then_installs_a_torch_that_fits_the_card(cards, chosen, expected):
    program("python", '[ "$1" = -m ] && echo "$*" >> calls')  # it has no torch yet
    program("nvidia-smi", f"printf '%s\\n' {' '.join(cards)}" if cards else "exit 9")
    program("uname", "echo Linux")
    path = f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}"
    command = "sh", ROOT / "scripts/install-torch.sh", "./python", chosen
    subprocess.run(command, env={"PATH": path}, check=True)
    pip, torch = Path("calls").read_text().splitlines()
    assert pip.endswith("--upgrade pip") and "torch" in torch and torch.endswith(expected)
