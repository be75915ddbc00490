"""What the docs tell a user to do."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nbclient
import nbformat
import pytest

from qa_lightning import Reader
from tests.support import CONTEXT, QUESTION, ROOT, finish, is_span_of, qa_train, read_json, start

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)[1]


def test_the_encoder_of_the_page_trains_from_a_users_package(sample, monkeypatch, own_parts):
    page = "docs/extending.md"
    ((group, points),) = tomllib.loads(block(page, "toml"))["project"]["entry-points"].items()
    files = {
        "site/my_package/dot.py": block(page, "python"),
        "site/my_package-1.dist-info/METADATA": "Name: my_package\nVersion: 1\n",
        "site/my_package-1.dist-info/entry_points.txt": f"[{group}]\ndot = {points['dot']}\n",
        "my_conf/encoder/dot.yaml": block(page, "yaml"),
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(Path("site").resolve())

    arguments = sample.arguments("encoder=dot", "decoder=hmn", "encoder.scale=1", "run_dir=run")
    qa_train(*arguments, "--config-dir", "my_conf")
    assert "scale: 1\n" in Path("run/config.yaml").read_text()
    assert is_span_of(CONTEXT, Reader.load("run").answer(QUESTION, CONTEXT))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_a_wheel_trains_outside_the_checkout(sample):
    for name in ("qa_lightning", "conf", "sweeps"):
        shutil.copytree(ROOT / name, f"source/{name}")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    install = "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index"
    subprocess.run([sys.executable, *install, "--target", "site", "./source"], check=True)
    shutil.rmtree("source")

    def shipped(folder):
        files = (p for p in Path(folder).rglob("*.*") if "__pycache__" not in p.parts)
        return {path.relative_to(folder) for path in files}

    in_conf = {name / path for name in ("conf", "sweeps") for path in shipped(ROOT / name)}
    assert shipped("site/qa_lightning") == shipped(ROOT / "qa_lightning") | in_conf
    arguments = (
        "sweep",
        "dropout",
        *sample.arguments("experiment=coatt_lstm", "dropout=0", "seed=0"),
    )
    finish(start("site/bin/qa", *arguments, PYTHONPATH=os.fspath(Path("site").resolve())))
    # No commit, so it was not the checkout's code.
    assert read_json("runs/dropout/trial/result.json")["git_commit"] is None
    assert Path("site/bin/qa-train").exists()


def test_a_checkout_reads_its_own_configs_however_the_package_is_installed():
    for name in ("qa_lightning", "conf"):
        shutil.copytree(ROOT / name, name)
    shutil.copy(ROOT / "train.py", ".")
    Path("conf/experiment/mine.yaml").write_text("# @package _global_\nhidden_size: 77\n")
    out, _ = finish(start("train.py", "experiment=mine", "--cfg", "job"))
    assert "hidden_size: 77" in out


def test_the_notebook_runs(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("IPYTHONDIR", str(Path("ipython").resolve()))
    notebook = nbformat.read(ROOT / "notebooks/tour.ipynb", as_version=4)
    nbclient.execute(notebook)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.data for output in outputs if "data" in output]
    assert sum("image/png" in data for data in shown) == 2
    assert float(shown[0]["text/plain"]) > 60 and "Answer(text=" in shown[2]["text/plain"]
