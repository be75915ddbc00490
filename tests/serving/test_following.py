"""The server follows its folder."""

import time
from pathlib import Path

import pytest

from qa_lightning import Documents, QAError
from qa_lightning.serving.following import Followed
from tests.serving.services import ASKED, PATIENCE, serving
from tests.support import CONTEXT


def soon(holds):
    for _ in range(10 * PATIENCE):
        if holds():
            return True
        time.sleep(0.1)


def test_changed_new_and_deleted_files_show(model):
    Path("in/deep").mkdir(parents=True)
    (first := Path("in/a.txt")).write_text(CONTEXT)
    with serving(model, "--documents", Path("in").resolve()) as served:

        def said():
            reply = served(json={"question": ASKED}).json()
            return reply.get("detail") or reply["answers"][0]["text"]

        assert said() == "12"
        first.write_text(CONTEXT.replace("12", "17"))
        assert soon(lambda: said() == "17")
        first.unlink()
        assert soon(lambda: "no documents left" in said())
        Path("in/secret").write_text(CONTEXT)
        Path("in/deep/b.md").write_text(CONTEXT.replace("12", "15"))
        assert soon(lambda: said() == "15")
        assert served(json={"question": ASKED}).json()["answers"][0]["source"] == "deep/b.md"
        listed = served("/about", "GET").json()["documents"]
        assert listed["read"] == ["deep/b.md"] and listed["skipped"][0]["name"] == "secret"
        assert served.stop() == ""


def test_after_a_failed_look_the_old_texts_are_not_used(monkeypatch):
    Path("a.txt").write_text(CONTEXT)
    followed = Followed(documents := Documents("a.txt"))
    with monkeypatch.context() as failing:
        failing.setattr(Documents, "updated", lambda _: 1 / 0)
        followed.look()
    with pytest.raises(QAError, match="could not be read again: division by zero"):
        followed.now.text("a.txt")
    followed.look()
    assert followed.now is documents
