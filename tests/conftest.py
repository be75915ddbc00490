"""The fixtures import what they need, so that a light test waits for no torch or Lightning."""

import copy
import os
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["OMP_NUM_THREADS"] = "1"  # torch reads it as it is imported
os.environ.pop("MKL_NUM_THREADS", None)
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Marks what `make test-quick` leaves out."""
    lines = Path(__file__).with_name("slow.txt").read_text().splitlines()
    slow = [line for line in lines if line and not line.startswith("#")]
    for item in items:
        names = [item.nodeid.removeprefix("tests/"), *(f"uses {x}" for x in item.fixturenames)]
        if any(fnmatchcase(name, pattern) for name in names for pattern in slow):
            item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test, nor a process it starts, sees the user's data, cache or W&B account."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("WANDB_", "QA_", "SLURM_"))]:
            patch.delenv(name)
        patch.setenv("QA_CACHE_DIR", str(home / "cache"))
        for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            patch.setenv(name, str(home / "wandb"))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        yield


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def own_parts(monkeypatch):
    """Whatever the test registers is gone after it, as it would be in a new process."""
    from hydra.core.config_store import ConfigStore
    from hydra.core.plugins import Plugins

    from qa_lightning.model.registry import REGISTRIES

    for registry in REGISTRIES:
        monkeypatch.setattr(registry, "classes", dict(registry.everything()))
    Plugins.instance()  # Hydra stores its own configs only once, so not in the copy
    monkeypatch.setattr(ConfigStore.instance(), "repo", copy.deepcopy(ConfigStore.instance().repo))


@pytest.fixture(scope="session")
def sample(tmp_path_factory, isolated):
    from tests.support import Sample

    return Sample(tmp_path_factory.mktemp("sample"))


@pytest.fixture(scope="session")
def run(tmp_path_factory, sample):
    """A finished run that answers many of the sample's questions. Tests only read it."""
    from tests.support import train

    folder = tmp_path_factory.mktemp("runs") / "run"
    train(sample, folder, "hidden_size=24", "trainer.max_epochs=8", "optimizer.lr=0.02")
    return folder


@pytest.fixture(scope="session")
def other_run(tmp_path_factory, sample):
    """Another encoder, decoder and vocabulary."""
    from tests.support import train

    folder = tmp_path_factory.mktemp("runs") / "other"
    parts = "encoder=match_lstm", "decoder=ans_ptr_sequence", "embedding.min_count=25"
    train(sample, folder, *parts)
    return folder


@pytest.fixture(scope="session")
def shared():
    from tests.support import SHARED

    if not (SHARED / "data" / "dev-v1.1.json").exists():
        pytest.skip("needs SQuAD and the published predictions, in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def transformer(tmp_path_factory):
    from tests.transformers_made_here import tiny

    return tiny(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
