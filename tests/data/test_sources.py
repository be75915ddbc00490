"""Downloads, against a server on loopback."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from qa_lightning import QAError
from qa_lightning.data import sources
from qa_lightning.data.inputs import read_vectors
from tests.data.test_vectors import zipped
from tests.support import configure

DEV = b'{"data": []}'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.body) + self.server.withheld))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.body, server.withheld = [], DEV, 0
        for name in ("SQUAD_URL", "GLOVE_URL"):
            monkeypatch.setattr(sources, name, f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setitem(sources.SQUAD, "dev-v1.1.json", hashlib.sha256(DEV).hexdigest())
        monkeypatch.setenv("QA_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_downloads_once_with_a_progress_bar(server, capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert sources.squad("dev").read_bytes() == sources.squad("dev").read_bytes() == DEV
    assert server.requests == ["/dev-v1.1.json"] and "100%" in capsys.readouterr().err


def test_one_archive_serves_each_glove_size(server):
    server.body = zipped(**{"glove.6B.50d.txt": "a 1 2", "glove.6B.100d.txt": "a 1 2 3"})
    widths = [read_vectors(configure(f"embedding=glove_6b_{n}d")).table.shape[1] for n in (50, 100)]
    assert widths == [2, 3] and server.requests == ["/glove.6B.zip"]


def test_the_data_folder_comes_first_and_is_only_read(server, tmp_path, monkeypatch):
    (folder := tmp_path / "data").mkdir()
    (folder / "glove.6B.50d.txt").write_text("a 1 2")
    monkeypatch.setenv("QA_DATA_DIR", str(folder))
    assert read_vectors(configure()).words == ["a"] and not server.requests
    sources.squad("dev")
    assert [path.name for path in folder.iterdir()] == ["glove.6B.50d.txt"]


@pytest.mark.parametrize("body, withheld", [(DEV[:5], 7), (b"<html>Sign in</html>", 0)])
@pytest.mark.parametrize(
    "fetch", [lambda: sources.squad("dev"), lambda: sources.glove("glove_6b_50d")]
)
def test_a_cut_or_wrong_download_leaves_no_file(server, tmp_path, body, withheld, fetch):
    server.body, server.withheld = body, withheld
    with pytest.raises(QAError, match="the download failed"):
        fetch()
    assert [p for p in (tmp_path / "cache/downloads").iterdir() if p.suffix != ".lock"] == []


def test_without_a_network_it_says_which_file_to_put_where(server, monkeypatch):
    monkeypatch.setenv("QA_DATA_DIR", "my data")
    with socket.socket() as closed:  # bound, so the port is ours, but not listening
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(sources, "SQUAD_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/")
        with pytest.raises(QAError, match=r"fetch http.*/train-v1\.1\.json and put it in my data$"):
            sources.squad("train")
