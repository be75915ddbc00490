"""Which files of a folder are read, and how their changes are followed."""

import shutil
from pathlib import Path

import pytest

from qa_lightning import Documents, QAError

pytestmark = pytest.mark.filterwarnings("ignore::qa_lightning.errors.SkippedFileWarning")


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    for name in ("in/a.txt", "in/deep/b.md", "out/c.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"The text of {name}.")


def listed(documents):
    return {entry.name: entry.cause for entry in documents.entries}


def found(documents, word):
    best = documents.ranking.best(word, 1)[0]
    return best.document.source if best.relevance else None


def test_files_without_an_ending_and_links_to_elsewhere_are_read_only_if_named():
    Path("in/credentials").write_text("The password is hunter.")
    Path("in/~$lock.docx").write_text("x")
    Path("in/file.txt").symlink_to("../out/c.txt")
    Path("in/folder").symlink_to("../out")
    outside = "is a link that leads outside the folder"
    assert listed(documents := Documents("in")) == {
        **{"a.txt": None, "deep/b.md": None, "file.txt": outside, "folder": outside},
        "credentials": "has no ending, so it is read only if you name it",
    }
    assert not found(documents, "hunter") and not found(documents, "out")
    named = Documents("in", "in/credentials", "out")
    assert found(named, "hunter") and found(named, "out") and not named.skipped
    assert found(Documents("in/file.txt"), "out") and found(Documents("in/folder"), "out")


def test_an_unreadable_subfolder_costs_only_itself(monkeypatch):
    """The refusal is simulated, as root can read any folder."""
    shutil.copytree("out", "in/later")
    iterdir = Path.iterdir

    def refusing(folder):
        if folder.name == "deep":
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", refusing)
    expected = {"a.txt": None, "deep": "Permission denied", "later/c.txt": None}
    assert listed(Documents("in")) == expected


def test_another_format_is_refused_when_named_even_beside_good_files():
    Path("in/a.json").write_text("{}")
    assert "by its name" in listed(Documents("in"))["a.json"]
    with pytest.raises(QAError, match=r"^in/a\.json: is not text"):
        Documents("in/a.txt", "in/a.json")
    Path("Minutes 3.5.2024").write_text("We met.")
    assert len(Documents("Minutes 3.5.2024")) == 1


@pytest.mark.parametrize("name", ["wide.txt", "wide.md"])
def test_utf_16_without_its_mark_is_refused(name):
    Path(name).write_bytes("<p>The mill.".encode("utf-16-le"))
    with pytest.raises(QAError, match="UTF-16 without a byte order mark"):
        Documents(name)


def test_an_update_reads_only_what_has_changed():
    first = Documents("in")
    assert first.updated() is first
    Path("in/a.txt").write_text("Now it is Oslo.")
    Path("in/new.html").write_text("<p>And Lima.")
    second = first.updated()
    assert [found(second, word) for word in ("Oslo", "Lima", "deep")] == [
        *("in/a.txt", "in/new.html", "in/deep/b.md")
    ]
    assert second.document("in/deep/b.md") is first.document("in/deep/b.md")
    assert not found(first, "Oslo")
    Path("in/a.txt").unlink()
    assert not found(second.updated(), "Oslo")


def test_an_update_outlasts_a_folder_that_goes_or_grows_too_large(monkeypatch):
    documents = Documents("in")
    Path("in").rename("away")
    documents = documents.updated()
    assert len(documents) == 0
    with pytest.raises(QAError, match="no documents"):
        found(documents, "deep")
    Path("away").rename("in")
    monkeypatch.setenv("QA_MAX_DOCUMENTS_MB", "1")
    Path("in/big.txt").write_text("word " * 300_000)
    documents = documents.updated()
    assert "QA_MAX_DOCUMENTS_MB" in listed(documents)["deep/b.md"]
    Path("in/big.txt").unlink()
    assert found(documents.updated(), "deep")
