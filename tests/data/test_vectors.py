import gzip
import io
import struct
import zipfile
from hashlib import sha256
from pathlib import Path

import pytest

from qa_lightning import QAError
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.data.vectors.vocabulary import Vocabulary

TEXT = "the 1 2\n. . . 3 4\nat\xa0home 5 6\n\xa0 7 8\nthe 9 9\n1 1/2 0.5 -1e-1\n"


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


FORMS = {
    "plain.txt": TEXT.encode(),
    "header.vec": f"6 2\n{TEXT}".replace("\n", " \n").encode(),
    "windows.txt": f"{TEXT}\n".replace("\n", "\r\n").encode("utf-8-sig"),
    "packed.txt.gz": gzip.compress(TEXT.encode()),
    "packed.zip": zipped(**{"v.txt": TEXT, "__MACOSX/._v.txt": "?"}),
}


def read(name, contents, member=None):
    Path(name).write_bytes(contents)
    return Vectors.read(Path(name), member)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_vectors(name):
    vectors = read(name, FORMS[name])
    assert vectors.words == ["the", ". . .", "at\xa0home", "\xa0", "1 1/2"]
    assert vectors.table.flatten().tolist() == pytest.approx([1, 2, 3, 4, 5, 6, 7, 8, 0.5, -0.1])


def test_members_of_one_zip_are_told_apart():
    archive = zipped(a="x 1 2", b="y 3 4 5")
    assert [read("v.zip", archive, member).words for member in "ab"] == [["x"], ["y"]]


@pytest.mark.parametrize(
    "name, contents, message",
    [
        ("v.txt", b"a 1 2\nb 1\n", "line 2: expected a word and 2"),
        ("v.txt", b"a 1 2\nb 1 nan\n", "line 2: expected a word and 2 finite"),
        ("v.txt", b"a 0,1 0,2\n", "line 1: expected"),
        ("v.txt", b"a 0.1 0.2\nb 0.1 0.2 0.3\n", "line 2: more numbers"),
        ("v.txt", b"", "holds no vectors"),
        ("v.bin", b"1 2\na \xff\xfe\x00", "not UTF-8"),
        ("v.gz", FORMS["packed.txt.gz"][:-12], "broken archive"),
        ("v.zip", FORMS["packed.zip"].replace(b"the 1 2", b"the 2 2"), "broken archive: Bad CRC"),
        ("v.zip", zipped(a="", b=""), "set embedding.member to one of a, b"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_cause(name, contents, message):
    with pytest.raises(QAError, match=f"^{name}: .*{message}"):
        read(name, contents)


def test_pruning_and_looking_up():
    vectors = read("v.txt", b"apple 1\nApple 2\npear 3\nplum 4\nfig 5\n")
    counts = {"Apple": 2, "Pear": 1, "pear": 1, "plum": 1, "kiwi": 9}
    vocabulary, rows = Vocabulary([], [], 1).grow(counts, vectors, min_count=2, seed=0)
    assert (vocabulary.words, rows.tolist()) == (["Apple", "pear"], [[2], [3]])

    words = ["Apple", "PEAR", "apple", "Fig", "Plum", "kiwi"]
    found = vocabulary.look_up(words, vectors)
    assert found.rows.tolist() == [1, 2, 0, 0, 0, 0]  # a held vector, which may be tuned, wins
    assert found.outside_vectors[found.outside, 0].tolist() == [0, 0, 1, 5, 0, 0]
    assert found.unknown.tolist() == [False] * 4 + [True] * 2  # pruned stays pruned
    assert vocabulary.look_up(words, None).unknown.tolist() == [False] * 2 + [True] * 4


def test_the_same_text_has_one_identity_however_it_is_packed():
    names = "plain.txt", "packed.txt.gz", "packed.zip"
    assert {read(name, FORMS[name]).sha256 for name in names} == {sha256(TEXT.encode()).hexdigest()}


@pytest.mark.parametrize(
    "contents, note",
    [
        (b"a 1 2\n 0.5 0.5\nb 3 4\n", "not whole UTF-8: 1; the first is line 2"),
        (b" 0.5 0.5\na 1 2\nb 3 4\n", "the first is line 1"),
        (b"a 1 2\nna\xc3 5 6\nb 3 4\n\xff 7 8", "UTF-8: 2; the first is line 2"),
        (b"900 2\na 1 2\nb 3 4\n", "says 900 vectors, but it has 2; the file may be cut short"),
    ],
)
def test_what_is_amiss_is_noted_and_the_good_vectors_are_kept(contents, note):
    for _ in ("parsed", "from the cache"):
        vectors = read("v.txt", contents)
        assert (vectors.words, vectors.table.tolist()) == (["a", "b"], [[1, 2], [3, 4]])
        assert len(vectors.notes) == 1 and note in vectors.notes[0]


@pytest.mark.parametrize("values", [(0.1, -0.2, 0.3), (0, 0, 0), (1, 2, 8), (1e-9, 5, 0.25)])
def test_word2vecs_binary_form_is_named_with_its_cure(values):
    with pytest.raises(QAError, match=r"word2vec's binary format.*save_word2vec_format"):
        read("v.bin", b"1 3\nfox " + struct.pack("<3f", *values) + b"\n")


@pytest.mark.parametrize(
    "text, limit, message",
    [
        (b"a 1\n" * 11, "QA_MAX_VECTOR_LINES=10", "more than 10 lines.*QA_MAX_VECTOR_LINES"),
        (b"a 1\n" * 300_000, "QA_MAX_VECTORS_MB=1", "more than 1 MB.*QA_MAX_VECTORS_MB"),
        (b" " * 2**21, "QA_MAX_VECTORS_MB=9", "line 1: over 1 MB"),
        (b"\n" * 20_000, "QA_MAX_VECTORS_MB=9", "nothing but blank lines"),
    ],
    ids=range(4),
)
def test_an_archive_cannot_unpack_without_limit(monkeypatch, text, limit, message):
    monkeypatch.setenv(*limit.split("="))
    with pytest.raises(QAError, match=message):
        read("v.txt.gz", gzip.compress(text))
