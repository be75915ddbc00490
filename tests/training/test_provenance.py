import subprocess

import pytest

from qa_lightning.training.provenance import commit_of

DIRTIES = {
    "train.py": True,
    "conf/experiment/fast.yaml": True,
    "README.md": False,
    "docs/f1_against_cost.svg": False,
    "results/fast/result.json": False,
}


@pytest.mark.parametrize("changed, dirty", DIRTIES.items())
def test_only_what_a_run_reads_makes_its_commit_dirty(tmp_path, changed, dirty):
    def git(*arguments):
        settings = ("-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=0")
        return subprocess.check_output(["git", *settings, *arguments], cwd=tmp_path, text=True)

    for name in DIRTIES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("old")
    assert commit_of(tmp_path) is None
    git("init")
    assert commit_of(tmp_path) is None
    git("add", ".")
    git("commit", "-m", "First")
    head = git("rev-parse", "HEAD").strip()
    (tmp_path / "untracked.txt").write_text("notes")
    assert commit_of(tmp_path) == head
    (tmp_path / changed).write_text("changed")
    assert commit_of(tmp_path) == head + "-dirty" * dirty
