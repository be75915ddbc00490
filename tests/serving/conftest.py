import pytest

from tests.serving.services import TRICKY, serving
from tests.support import qa


@pytest.fixture(scope="session")
def model(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "model.onnx"
    qa("export", run, "--output", path)
    return path


@pytest.fixture(scope="module")
def served(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("notes")
    (folder / "<b>a.txt").write_text(TRICKY, "utf-8")
    (folder / "credentials").write_text("The password is 12 apples.")
    with serving(model, "--documents", folder) as served:
        served.model, served.documents = model, folder
        yield served
        (said,) = served.stop().splitlines()
        assert said.startswith("skipped ")
