"""Imports point one way, and the light parts stay light."""

import ast
import re
import subprocess
import sys

from tests.support import ROOT, finish, read_json, start

TOOLS = ["cli", "serving", "reporting", "inference", "onnx", "documents"]
CORE = ["launch", "training", "seams", "storage", "model", "scoring", "data", "cache"]
LAYERS = [
    *({name} for name in [*TOOLS, *CORE]),
    {"atomic", "batch", "config", "limits", "machine", "shipped", "windows"},
    {"errors"},
]
DEPTH = {package: depth for depth, layer in enumerate(LAYERS) for package in layer}
SEAMS = {("seams", "documents"), ("seams", "inference"), ("seams", "reporting")}


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_a_package_or_root_module_imports_only_those_below_it():
    package = ROOT / "qa_lightning"
    files = [file for file in package.rglob("*.py") if file != package / "__init__.py"]
    owners = {file: file.relative_to(package).parts[0].removesuffix(".py") for file in files}
    assert set(owners.values()) == set(DEPTH)
    wrong = []
    for file, own in owners.items():
        others = {name.split(".")[1] for name in imported(file) if name.startswith("qa_lightning.")}
        upward = {other for other in others & set(DEPTH) - {own} if DEPTH[other] <= DEPTH[own]}
        wrong += [(file, other) for other in upward if (own, other) not in SEAMS]
    assert wrong == []


def test_a_plain_run_loads_no_tool_but_its_command_line(sample):
    code = """
import sys
from qa_lightning.cli.train import main
main()
print(*{name.split(".")[1] for name in sys.modules if name.startswith("qa_lightning.")})
"""
    settings = "run_dir=run", "data.holdout=0.2", f"data.test={sample.dev}", "trainer.max_steps=2"
    out, errors = finish(start("-c", code, *sample.arguments(*settings)))
    assert set(read_json("run/result.json")["scores"]) == {"holdout", "dev", "test"}
    assert set(out.splitlines()[-1].split()) & set(TOOLS) == {"cli"}
    assert "leaked" not in errors  # as Triton says at exit, if its objects are never collected


def test_batches_and_the_span_search_need_no_torch():
    code = """
import sys
import numpy as np
from qa_lightning.data.batching import evaluation_batches
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.files.examples import Example
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.config import Search
from qa_lightning.scoring.search import find_spans
from qa_lightning.scoring.steps import BoundarySteps
corpus = Corpus.of([Example("", "", "a b c", "b ?", [], None)])
questions = Questions(corpus, Vocabulary([], [], 2).look_up(corpus.words, None), spelling=True)
batch = questions[evaluation_batches(questions, 8, 99)[0]]
best = find_spans(Search(), [BoundarySteps(np.array([[0, 9.0, 0]]), np.array([[0, 0, 9.0]]))])
print(batch.context.lengths, best.start, best.end, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code]) == b"[3] [[1]] [[2]] False\n"


def test_only_one_file_knows_an_embedding_by_its_name():
    """It says where each one's vectors come from. For all else, the part declares what it needs."""
    compared = re.compile(r"embedding\.name (==|!=|in|not in) ")
    files = (ROOT / "qa_lightning").rglob("*.py")
    assert [f.name for f in files if compared.search(f.read_text("utf-8"))] == [
        "configured_files.py"
    ]


def test_only_the_composer_uses_hydras_private_api():
    files = (ROOT / "qa_lightning").rglob("*.py")
    users = [f.name for f in files if any(n.startswith("hydra._") for n in imported(f))]
    assert users == ["composer.py"]
