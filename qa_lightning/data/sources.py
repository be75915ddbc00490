"""Finds SQuAD and GloVe in `QA_DATA_DIR` or the cache, and downloads what is in neither."""

import os
import sys
import zipfile
from pathlib import Path

from filelock import FileLock

from qa_lightning.errors import QAError
from qa_lightning.files import cache_dir

SQUAD_URL = "https://rajpurkar.github.io/SQuAD-explorer/dataset/"
SQUAD = {
    "train-v1.1.json": "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
    "dev-v1.1.json": "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
}
GLOVE_URL = "https://huggingface.co/stanfordnlp/glove/resolve/main/"
GLOVE = {  # the embedding's name: its archive, and the file in it
    "glove_6b_50d": ("glove.6B.zip", "glove.6B.50d.txt"),
    "glove_6b_100d": ("glove.6B.zip", "glove.6B.100d.txt"),
    "glove_6b_300d": ("glove.6B.zip", "glove.6B.300d.txt"),
    "glove_840b_300d": ("glove.840B.300d.zip", "glove.840B.300d.txt"),
}
TIMEOUT = (4, 30)  # seconds to connect, and to wait for more bytes


def squad(split: str) -> Path:
    name = f"{split}-v1.1.json"
    return find(name, f"{name}.gz") or _download(SQUAD_URL, name, SQUAD[name])


def find_glove(name: str) -> Path | None:
    archive, member = GLOVE[name]
    return find(member, f"{member}.gz", archive)


def glove(name: str) -> Path:
    # Its makers publish no checksum. A zip carries its own, which is checked as it is read.
    return find_glove(name) or _download(GLOVE_URL, GLOVE[name][0], None)


def _folders() -> list[Path]:
    chosen = os.environ.get("QA_DATA_DIR")
    return [*([Path(chosen).expanduser()] if chosen else []), cache_dir() / "downloads"]


def find(*names: str) -> Path | None:
    candidates = (folder / name for folder in _folders() for name in names)
    return next((path for path in candidates if path.is_file()), None)


def _download(base: str, name: str, sha256: str | None) -> Path:
    import pooch  # only a first run needs it

    def fetch(url: str, staged: str, _: object) -> None:
        print(f"Downloading {url}", file=sys.stderr)
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT)(url, staged, None)
        if name.endswith(".zip") and not zipfile.is_zipfile(staged):
            raise ValueError("not a zip file")

    folder = _folders()[-1]
    folder.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel("WARNING")
    try:
        with FileLock(folder / f"{name}.lock"):
            return Path(pooch.retrieve(base + name, sha256, name, folder, downloader=fetch))
    except (OSError, ValueError) as error:
        cause = "it arrived damaged" if isinstance(error, ValueError) else type(error).__name__
        raise QAError(
            f"{name}: the download failed ({getattr(error, 'strerror', None) or cause}); "
            f"fetch {base}{name} and put it in {_folders()[0]}"
        ) from error
