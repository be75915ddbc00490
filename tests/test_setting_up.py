"""Installing a torch that fits the GPU, and the release's number."""

import os
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
import yaml

from qa_lightning import QAError, __version__
from qa_lightning.cli import app
from qa_lightning.machine import check_gpu_kernels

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
    first, second = Path("calls").read_text().splitlines()
    assert first.endswith("--upgrade pip") and "torch" in second and second.endswith(expected)


CU126 = "sm_50 sm_60 sm_70 sm_75 sm_80 sm_86 sm_90"
CU130 = "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120"


@pytest.mark.parametrize(
    ("built", "card", "needed"),
    [
        (CU130, (7, 0), "cu126"),
        (CU126, (10, 0), "cu130"),
        (CU126, (12, 0), "cu130"),
        (CU126, (7, 0), None),
        (CU126, (8, 9), None),
        (CU130, (12, 1), None),
        (CU130, (13, 0), None),
        ("gfx90a gfx942", (9, 4), None),
    ],
)
def test_a_torch_without_kernels_for_the_card_names_a_build(monkeypatch, built, card, needed):
    monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: card)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "card")
    refusal = pytest.raises(QAError, match=f"no kernels for the card.*TORCH={needed}")
    with refusal if needed else nullcontext():
        check_gpu_kernels()
