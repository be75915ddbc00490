"""The cache is private, follows its sources and keeps within its size."""

import os
import re
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from qa_lightning import Documents, QAError
from qa_lightning.cache import cached, derived, digest_of, tidy
from qa_lightning.cli.app import Command
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.vectors.table import Vectors
from tests.support import finish, record, start, write_records
from tests.test_atomic import full_disk


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def questions():
    Corpus.read(path := write_records("a.jsonl", record(context="A secret red fox.")))
    return path


def vectors():
    (path := Path("v.txt")).write_text("secret 1 2\nfox 3 4\n")
    Vectors.read(path)
    return path


def text():
    (path := Path("a.txt")).write_text("A secret fox.")
    Documents(path)
    return path


def pdf():
    figure = Figure()
    figure.text(0.1, 0.5, "A secret fox.")
    figure.savefig(path := Path("a.pdf"))
    Documents(path)
    return path


def entry(name, size=400_000):
    """Its path, and whether it had to be written."""
    if not (source := Path(name)).exists():
        source.touch()
    written, key = [], f"prepared/{digest_of(name)}.npz"
    with derived(key, lambda file: written.append(file.write(bytes(size))), [source]) as file:
        assert len(file.read()) == size
        return Path(file.name), bool(written)


def rewrite(path):
    """With the same size and date."""
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(path.read_bytes().swapcase())
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change", [Path.unlink, rewrite])
@pytest.mark.parametrize("use", [questions, vectors, text, pdf])
def test_an_entry_is_private_and_lasts_as_long_as_its_file(cache, use, change):
    source = use()
    tidy()
    holders = [path for path in files_in(cache) if b"secret" in path.read_bytes()]
    assert holders and {mode(cache), *(mode(path.parent) for path in holders)} == {0o700}
    change(source)
    tidy()
    assert files_in(cache) == []


def test_any_use_of_the_cache_and_any_command_tidies_it(cache):
    questions().unlink()
    text().unlink()
    assert files_in(cache / "prepared") == [] and files_in(cache / "documents")
    Command("idle", callback=lambda: None).main([], standalone_mode=False)
    assert files_in(cache) == []


def test_the_cache_of_an_earlier_release_keeps_only_its_downloads(cache):
    old = [f"{folder}/{digest_of(folder)}.npz" for folder in ("prepared", "documents", "vectors")]
    for name in (*old, "downloads/glove.6B.zip"):
        (cache / name).parent.mkdir(parents=True)
        for ending in ("", ".seal", ".lock"):
            Path(f"{cache / name}{ending}").write_text("text")
    tidy()
    assert [path.parent.name for path in files_in(cache)] == ["downloads"] * 3


@pytest.mark.parametrize("names", [[], ["documents/notes.txt", "documents/notes.txt.lock", "x"]])
def test_folders_that_were_there_keep_their_mode_and_their_files(cache, names):
    for folder in (cache, cache / "documents"):
        folder.mkdir()
        folder.chmod(0o775)
    for name in names:
        (cache / name).touch()
    source = text()
    telling = [p for p in files_in(cache) if re.search(rb"secret|a\.txt", p.read_bytes())]
    assert len(telling) >= 2 and {mode(path) for path in telling} == {0o600}
    source.unlink()
    tidy()
    assert files_in(cache) == [cache / name for name in names]
    assert mode(cache) == mode(cache / "documents") == 0o775


def fill(count):
    Path("source").touch()
    for n in range(count):
        name = f"documents/{digest_of(count, n)}"
        derived(name, lambda file: file.write(b"x"), [Path("source")], one_of_many=True).close()
    tidy()


def test_folders_are_listed_no_more_often_for_more_entries(monkeypatch):
    listed = []
    for name, real in (("scandir", os.scandir), ("listdir", os.listdir)):
        monkeypatch.setattr(os, name, lambda path, real=real: listed.append(path) or real(path))

    def listings(count):
        listed.clear()
        fill(count)
        Path("source").unlink()
        tidy()
        return len(listed)

    assert 0 < listings(5) == listings(50)


def test_the_limit_counts_the_blocks_of_small_entries(cache, monkeypatch):
    monkeypatch.setenv("QA_MAX_CACHE_MB", "1")
    fill(120)
    assert 0 < sum(512 * path.stat().st_blocks for path in files_in(cache)) <= 10**6


@pytest.mark.parametrize("room", [0, 50])
def test_an_entry_for_which_no_disk_has_room_is_made_once_and_used(cache, room):
    blocks, name = iter([b"a" * 99, b"b"]), f"answers/{digest_of(1)}"
    with full_disk(room), derived(name, lambda file: file.writelines(blocks), []) as file:
        read = file.read()
    assert read == b"a" * 99 + b"b" and files_in(cache) == []


def test_a_full_disk_keeps_the_entries_that_are_there():
    path, _ = entry("a")
    with full_disk():
        again = entry("a")
    assert again == (path, False) and path.exists()


def test_vectors_go_to_a_temporary_folder_if_only_the_cache_is_full(cache):
    def write(file):
        if cache in Path(file.name).parents:
            raise OSError(28, "No space left on device")
        file.write(b"table")

    with derived(f"vectors/{digest_of(1)}", write, []) as file:
        assert file.read() == b"table"
    with full_disk(), pytest.raises(QAError, match=f"^{cache}/vectors: .*QA_CACHE_DIR"):
        derived(f"vectors/{digest_of(2)}", write, [])


def test_a_writers_own_failure_is_not_taken_for_a_full_cache():
    with pytest.raises(QAError, match=r"^gone: No such file"):
        derived(f"answers/{digest_of(1)}", lambda file: Path("gone").read_bytes(), [])


def test_the_least_recently_used_entries_make_room_and_kept_ones_do_not(monkeypatch):
    monkeypatch.setenv("QA_MAX_CACHE_MB", "1")
    kept = cached("downloads/large", lambda file: file.write(bytes(2_000_000)))
    (a, _), (b, _) = entry("a"), entry("b")
    for n, path in enumerate((a, b)):  # the clock may not have moved between the two
        os.utime(f"{path}.sources", (n, n))
    assert entry("a") == (a, False)
    (c, _), (large, _) = entry("c"), entry("large", 1_000_001)
    assert [path.exists() for path in (kept, a, b, c, large)] == [True, True, False, True, False]


def test_vectors_in_use_outlive_their_entry(cache):
    read = Vectors.read(source := vectors())
    source.unlink()
    tidy()
    assert files_in(cache) == [] and read.words == ["secret", "fox"]
    assert np.array_equal(read.table[read.rows_of(["fox"])["fox"]], [3, 4])


def test_vectors_are_found_at_their_last_path_but_not_once_they_are_gone():
    sha256 = Vectors.read(Path(shutil.move(vectors(), "moved.txt"))).sha256
    assert Vectors.from_cache(sha256).words == ["secret", "fox"]
    Path("moved.txt").unlink()
    assert Vectors.from_cache(sha256) is None


def test_an_entry_is_safe_while_it_is_written_and_a_killed_writers_is_dropped(cache):
    def write(file):
        file.write(b"half")
        tidy()

    with derived(f"prepared/{digest_of(1)}", write, [Path("gone")]) as file:
        assert file.read() == b"half"
    code = (
        "import os; from qa_lightning.cache import derived\n"
        "derived('vectors/' + 'a' * 64, lambda file: os.kill(os.getpid(), 9), [])"
    )
    finish(start("-c", code), -9)
    assert any(path.suffix == ".partial" for path in files_in(cache))
    tidy()
    assert files_in(cache) == []
