from pathlib import Path

import pytest

from qa_lightning.inference.engine import Engine
from tests.support import qa_train


@pytest.fixture
def open_page(browser):
    """Opens a file, and afterwards checks that it ran without errors and fetched nothing."""
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))

    def visit(path):
        page.goto(Path(path).resolve().as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield visit
    page.close()
    assert problems == []


@pytest.fixture(scope="session")
def sweep(sample, tmp_path_factory):
    """Two learning rates by two seeds. Tests only read it."""
    folder = tmp_path_factory.mktemp("sweep")
    grid = "optimizer.lr=0.02,0.0001", "seed=0,1", "trainer.max_epochs=3"
    qa_train("-m", *sample.arguments(*grid, f"run_dir={folder}"))
    return folder


@pytest.fixture
def answered(monkeypatch):
    """The number of questions in each corpus that a model has answered."""
    counts, answer = [], Engine.answer

    def counting(engine, corpus, **options):
        counts.append(len(corpus.examples))
        return answer(engine, corpus, **options)

    monkeypatch.setattr(Engine, "answer", counting)
    return counts
