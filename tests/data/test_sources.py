"""Downloads, against a server on loopback."""

import hashlib
import json
import socket
import threading
import time
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from qa_lightning import QAError
from qa_lightning.data import demo, download, public_sets
from qa_lightning.data.configured_files import read_vectors
from qa_lightning.data.files.examples import read_examples
from tests.data.test_vectors import zipped
from tests.support import configure, qa_train, read_json
from tests.test_atomic import full_disk

DEV = b'{"data": []}'
ARCHIVE = "/stanfordnlp/glove/resolve/main/glove.6B.zip"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """Each of `faults` spoils one request.

        It is a status with its Retry-After, or a drop or stall after some bytes.
        """
        server = self.server
        server.requests.append(self.path)
        fault, count = server.faults.pop(0) if server.faults else (None, None)
        if isinstance(fault, int):
            self.send_response(fault)
            if count:
                self.send_header("Retry-After", str(count))
            return self.end_headers()
        asked, size = self.headers.get("Range") if server.ranges else None, len(server.body)
        first, last = asked[6:].split("-") if asked else ("0", "")
        part = (
            range(size)[int(first) : int(last or size) + 1] if first else range(size)[-int(last) :]
        )
        self.send_response(206 if asked else 200)
        if asked:
            self.send_header("Content-Range", f"bytes {part[0]}-{part[-1]}/{size}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        server.sent = len(body := server.body[part.start : part.stop][:count])
        with suppress(ConnectionError):  # a client that wanted a part hangs up
            self.wfile.write(body)
        if fault == "stall":
            server.over.wait(30)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.body, server.faults = [], DEV, []
        server.ranges, server.over = True, threading.Event()
        server.pauses, address = [], f"http://127.0.0.1:{server.server_port}/"
        clock = SimpleNamespace(sleep=server.pauses.append, time=time.time)
        monkeypatch.setattr("urllib3.util.retry.time", clock)
        for name in ("SQUAD_URL", "HUB_URL"):
            monkeypatch.setattr(public_sets, name, address)
        monkeypatch.delenv("HF_ENDPOINT", raising=False)
        monkeypatch.setitem(public_sets.SQUAD, "dev-v1.1.json", hashlib.sha256(DEV).hexdigest())
        monkeypatch.setenv("QA_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()


def test_downloads_once_with_a_progress_bar(server, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert public_sets.squad("dev").read_bytes() == public_sets.squad("dev").read_bytes() == DEV
    assert server.requests == ["/dev-v1.1.json"] and "100%" in capsys.readouterr().err


def test_without_ranges_one_whole_archive_serves_each_glove_size(server):
    server.ranges = False
    server.body = zipped(**{"glove.6B.50d.txt": "a 1 2", "glove.6B.100d.txt": "a 1 2 3"})
    widths = [read_vectors(configure(f"embedding=glove_6b_{n}d")).table.shape[1] for n in (50, 100)]
    assert widths == [2, 3] and server.requests == [ARCHIVE] * 2  # one for the index


def test_the_data_folder_comes_first_and_is_only_read(server, tmp_path, monkeypatch):
    (folder := tmp_path / "data").mkdir()
    (folder / "glove.6B.50d.txt").write_text("a 1 2")
    monkeypatch.setenv("QA_DATA_DIR", str(folder))
    assert read_vectors(configure()).words == ["a"] and not server.requests
    public_sets.squad("dev")
    assert [path.name for path in folder.iterdir()] == ["glove.6B.50d.txt"]


@pytest.mark.parametrize(
    "fetch", [lambda: public_sets.squad("dev"), lambda: public_sets.glove("glove_6b_50d")]
)
def test_a_wrong_download_leaves_no_file(server, tmp_path, fetch):
    server.body = b"<html>Sign in to use this network</html>"
    with pytest.raises(QAError, match=r"the download failed \(it arrived damaged"):
        fetch()
    assert [p for p in tmp_path.glob("cache/downloads/*") if p.suffix != ".lock"] == []


BLOCK = 2**14
FILES = {f"glove.6B.{n}d.txt": f"a{n} 1 2\n" * BLOCK for n in (100, 50, 300)}
LARGE = zipped(**FILES)
INDEX = (None, None)  # the request for the archive's index goes well


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.mark.parametrize("size", [50, 100, 300])
def test_only_the_vector_file_that_is_needed_is_fetched(server, size):
    server.body, name = LARGE, f"glove.6B.{size}d.txt"
    assert read_vectors(configure(f"embedding=glove_6b_{size}d")).words == [f"a{size}"]
    assert unpacked(public_sets.glove(f"glove_6b_{size}d")) == {name: FILES[name]}
    assert len(server.requests) == 2 and 0 < server.sent - len(FILES[name]) < 100


def test_a_part_goes_on_after_stalls_drops_and_server_errors(server, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT", (5, 0.5))
    server.body, server.faults = LARGE, [("drop", 100), INDEX]
    server.faults += [("drop", BLOCK), (503, 0), ("stall", 2 * BLOCK), ("drop", BLOCK)]
    text = FILES["glove.6B.50d.txt"]
    assert unpacked(public_sets.glove("glove_6b_50d")) == {"glove.6B.50d.txt": text}
    assert 0 < server.sent - (len(text) - 4 * BLOCK) < 100


@pytest.mark.parametrize("ranges", [True, False])
def test_so_does_a_whole_file(server, monkeypatch, ranges):
    monkeypatch.setitem(public_sets.SQUAD, "dev-v1.1.json", hashlib.sha256(LARGE).hexdigest())
    server.body, server.ranges = LARGE, ranges
    server.faults = [("drop", BLOCK), (503, 0), ("drop", 3 * BLOCK)]
    assert public_sets.squad("dev").read_bytes() == LARGE
    assert server.sent == len(LARGE) - 4 * BLOCK * ranges


def test_the_next_run_goes_on_with_a_download_that_was_given_up(server):
    server.body, server.faults = LARGE, [INDEX, ("drop", BLOCK), ("drop", 0), ("drop", 0)]
    with pytest.raises(QAError, match=r"the connection dropped.*run the command again"):
        public_sets.glove("glove_6b_50d")
    assert public_sets.find_glove("glove_6b_50d") is None
    (text,) = unpacked(public_sets.glove("glove_6b_50d")).values()
    assert text == FILES["glove.6B.50d.txt"] and 0 < server.sent - (len(text) - BLOCK) < 100


def test_a_busy_server_is_waited_for_and_still_sends_only_a_part(server, capsys):
    server.body, server.faults = LARGE, [(503, 0), (503, 0), (502, 0), INDEX, (429, 7)]
    assert public_sets.glove("glove_6b_50d").name == "glove.6B.50d.txt.zip"
    assert server.pauses == [2, 4, 7] and "answered 429; waiting" in capsys.readouterr().err


def test_a_server_that_refuses_the_range_sends_the_whole_archive(server):
    server.body, server.faults = LARGE, [(416, 0)]
    assert public_sets.glove("glove_6b_50d").read_bytes() == LARGE


def test_a_server_that_stays_busy_is_not_asked_for_the_whole_archive(server):
    server.body, server.faults = LARGE, [(503, 0)] * 5
    with pytest.raises(QAError, match=r"glove\.6B\.zip.*answered 503"):
        public_sets.glove("glove_6b_50d")
    assert len(server.requests) == 5


def test_glove_comes_from_the_hubs_mirror_whose_password_is_not_shown(server, monkeypatch, capsys):
    monkeypatch.setenv("HF_ENDPOINT", f"http://me:secret@127.0.0.1:{server.server_port}/mirror/")
    server.body, server.faults = LARGE, [INDEX, (404, 0)]
    with pytest.raises(QAError) as refused:
        public_sets.glove("glove_6b_50d")
    assert server.requests == [f"/mirror{ARCHIVE}"] * 2
    for shown in (str(refused.value), capsys.readouterr().err):
        assert "/mirror/" in shown and "secret" not in shown


def test_a_full_disk_is_named(server, capsys):
    with full_disk(), pytest.raises(QAError, match=r"cache/downloads/dev.*cannot be written"):
        public_sets.squad("dev")


def test_a_missing_file_is_asked_for_once(server):
    server.faults = [(404, 0)]
    with pytest.raises(QAError, match="the server answered 404"):
        public_sets.squad("dev")
    assert len(server.requests) == 1


def test_a_download_that_was_cut_since_is_fetched_again(server):
    public_sets.squad("dev").write_bytes(DEV[:4])
    assert public_sets.squad("dev").read_bytes() == DEV


def test_a_socks_proxy_that_is_down_is_named_without_its_password(server, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"socks5://me:secret@{address}")
        with pytest.raises(QAError, match=rf"through the SOCKS proxy {address}\)"):
            public_sets.squad("dev")


def test_without_a_network_it_says_which_file_to_put_where(server, monkeypatch):
    monkeypatch.setenv("QA_DATA_DIR", "my data")
    with socket.socket() as closed:  # bound, so the port is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            public_sets, "SQUAD_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/"
        )
        with pytest.raises(QAError, match=r"fetch http.*/train-v1\.1\.json and put it in my data$"):
            public_sets.squad("train")


def test_squad_2_is_fetched_and_its_unanswerable_questions_are_trained_on(server, monkeypatch):
    data = demo.sample("train", 6)
    data["data"][0]["paragraphs"][0]["qas"][0] |= {"answers": [], "is_impossible": True}
    server.body = json.dumps(data).encode()
    for name in ("train-v2.0.json", "dev-v2.0.json"):
        monkeypatch.setitem(public_sets.SQUAD, name, hashlib.sha256(server.body).hexdigest())
    small = "embedding=random", "hidden_size=4", "trainer.max_steps=1", "logger=csv"
    qa_train("data=squad_v2", "no_answer=true", *small, "run_dir=run")
    result = read_json("run/result.json")
    assert sorted(server.requests) == ["/dev-v2.0.json", "/train-v2.0.json"]
    assert result["train_questions"] == len(read_examples([data])[0])
    assert "no_answer_accuracy" in result["scores"]["dev"]
