"""Loading a model tells no one but the hub its name."""

import shutil
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from tests.support import finish, start

LOAD = """
import os, transformers.modeling_utils as loading
from qa_lightning.storage.fetching import fetch

loading.auto_conversion = lambda name, **_: print("sent", name)  # in place of the service
fetch("me/private")
del os.environ["DISABLE_SAFETENSORS_CONVERSION"]
print("and without us:")
from transformers import AutoModel
AutoModel.from_pretrained("me/private")
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        file = Path("model", self.path.rpartition("/")[2])
        found = "/resolve/" in self.path and file.is_file()
        body = file.read_bytes() if found else b""
        self.send_response(200 if found else 404)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header(*("ETag", sha256(body).hexdigest()) if found else MISSING)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


MISSING = "X-Error-Code", "EntryNotFound"


@pytest.mark.slow
def test_a_model_with_only_bin_weights_is_not_sent_for_conversion(transformer):
    weights = Path(shutil.copytree(transformer, "model"), "model.safetensors")
    torch.save(load_file(weights), "model/pytorch_model.bin")
    weights.unlink()
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(Path("home").absolute()),
            "HF_HUB_OFFLINE": "0",
            "DISABLE_SAFETENSORS_CONVERSION": "0",
            "no_proxy": "127.0.0.1",
        }
        out, _ = finish(start("-c", LOAD, **settings))
        hub.shutdown()
    assert out.splitlines() == ["and without us:", "sent me/private"]
