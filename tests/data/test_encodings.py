"""A byte order mark names a file's encoding. Without one, a file is UTF-8."""

import gzip
import json
from pathlib import Path

import pytest

from qa_lightning import QAError
from qa_lightning.data.files.examples import read_examples
from qa_lightning.data.files.records import decode

TEXT = "A 🦊 met Åse.\r\nShe left."
FILES = {
    "tabs.txt": f'question\tcontext\tanswer\r\nWho?\t"{TEXT}"\tÅse\r\n',
    "records": "\n" + json.dumps({"question": "Who?", "context": TEXT, "answer": "Åse"}),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_marked_file_reads_as_it_would_in_utf_8(encoding):
    assert decode(f"\ufeff{TEXT}".encode(encoding), "notes.txt") == TEXT
    for name, text in FILES.items():
        for pack in (bytes, gzip.compress):
            Path(name).write_bytes(pack(f"\ufeff{text}".encode(encoding)))
            (example,), _ = read_examples(name)
            assert (example.context, example.answers, example.span) == (TEXT, ["Åse"], (8, 11))


@pytest.mark.parametrize(
    "data, cause",
    [
        (FILES["tabs.txt"].encode("utf-16-le"), "UTF-16 without a byte order mark"),
        (FILES["tabs.txt"].encode("utf-16-be"), "UTF-16 without a byte order mark"),
        (FILES["tabs.txt"].encode("utf-16")[:-1], "not UTF-16;"),
        (FILES["tabs.txt"].encode("cp1252", "ignore"), "not UTF-8;"),
    ],
    ids=range(4),
)
def test_no_encoding_is_guessed(data, cause):
    Path("a.txt").write_bytes(data)
    with pytest.raises(QAError, match=rf"^a\.txt: .*{cause}"):
        read_examples("a.txt")
    with pytest.raises(QAError, match=r"^a\.txt: byte \d+ is not UTF-(8|16); save it as UTF-8$"):
        decode(data, "a.txt")
