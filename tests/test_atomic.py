"""What a write does to the file, link or pipe that is already there."""

import os
import resource
import stat
from contextlib import contextmanager
from pathlib import Path

import pytest

from qa_lightning import QAError
from qa_lightning.atomic import atomic_write, temporary_folder, write_text
from tests.support import finish, start


@contextmanager
def full_disk(room=0):
    """No file grows beyond `room` bytes. Test with `capsys`, as other output goes to a file."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_temporary_folder_is_named():
    with pytest.raises(QAError) as refused, temporary_folder() as folder, full_disk():
        (folder / "a").write_text("text")
    assert str(refused.value).startswith(f"{folder}: cannot be written") and not folder.exists()


def texts():
    return {path.name: path.read_text() for path in Path().iterdir()}


def test_a_failed_write_leaves_the_old_file():
    write_text(Path("a"), "old")
    with pytest.raises(QAError, match=r"^a: cannot be written: No space"):  # noqa: SIM117
        with atomic_write(Path("a")) as file:
            file.write(b"new")
            raise OSError(28, "No space left on device")
    assert texts() == {"a": "old"}


def test_writing_a_file_again_clears_what_its_killed_writer_left():
    code = (
        "import os, pathlib; from qa_lightning.atomic import atomic_write\n"
        "with atomic_write(pathlib.Path('a')) as file: os.kill(os.getpid(), 9)"
    )
    finish(start("-c", code), -9)
    assert len(list(Path().glob(".*.partial"))) == 1
    with atomic_write(Path("b")) as file:
        write_text(Path("a"), "a")
        file.write(b"b")
    assert texts() == {"a": "a", "b": "b"}


def test_overlapping_writes_of_one_file_are_not_mixed():
    with pytest.raises(QAError, match="cannot be written"), atomic_write(Path("a")) as file:
        write_text(Path("a"), "later")
        file.write(b"the earlier")
    assert texts() == {"a": "later"}


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode_and_a_new_one_gets_the_usual(mode):
    Path("usual").touch()
    write_text(path := Path("a"), "old")
    assert path.stat().st_mode == Path("usual").stat().st_mode
    path.chmod(mode)
    write_text(path, "new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_a_link_is_written_through():
    Path("folder").mkdir()
    Path("link").symlink_to("folder/a")
    for text in ("created", "replaced"):
        write_text(Path("link"), text)
        assert Path("link").is_symlink() and Path("folder/a").read_text() == text


def test_a_pipe_is_written_to_and_stays():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_text(Path("pipe"), "text")
        assert reader.read() == b"text" and Path("pipe").is_fifo()


def test_a_device_is_written_to_and_stays():
    reader, writer = os.openpty()
    write_text(terminal := Path(os.ttyname(writer)), "text")
    assert os.read(reader, 9) == b"text" and terminal.is_char_device()
    os.close(reader)
    os.close(writer)
