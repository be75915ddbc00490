"""Finds SQuAD and GloVe in `QA_DATA_DIR` or the cache, and downloads what is in neither."""

import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from qa_lightning.atomic import writing
from qa_lightning.cache import cache_dir, digest, intact, make_folder, seal, seal_of
from qa_lightning.errors import QAError

SQUAD_URL = "https://rajpurkar.github.io/SQuAD-explorer/dataset/"
SQUAD = {
    "train-v1.1.json": "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955",
    "dev-v1.1.json": "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
    "train-v2.0.json": "68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002",
    "dev-v2.0.json": "80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8",
}
HUB_URL = "https://huggingface.co"  # unless HF_ENDPOINT names a mirror
GLOVE = {  # the embedding's name: its archive, and the file in it
    "glove_6b_50d": ("glove.6B.zip", "glove.6B.50d.txt"),
    "glove_6b_100d": ("glove.6B.zip", "glove.6B.100d.txt"),
    "glove_6b_300d": ("glove.6B.zip", "glove.6B.300d.txt"),
    "glove_840b_300d": ("glove.840B.300d.zip", "glove.840B.300d.txt"),
}


def squad(split: str, version: str = "1.1") -> Path:
    name = f"{split}-v{version}.json"
    return find(name, f"{name}.gz") or _download(SQUAD_URL + name, name, SQUAD[name])


def glove_files(name: str) -> Iterator[Path]:
    """Every available form of it: plain, gzipped, zipped alone or in its archive."""
    archive, member = GLOVE[name]
    return _available(member, f"{member}.gz", f"{member}.zip", archive)


def find_glove(name: str) -> Path | None:
    return next(glove_files(name), None)


def glove(name: str) -> Path:
    if found := find_glove(name):
        return found
    from qa_lightning.data.download import find_member  # only a first run needs it

    archive, file = GLOVE[name]
    hub = (os.environ.get("HF_ENDPOINT") or HUB_URL).rstrip("/")
    url = f"{hub}/stanfordnlp/glove/resolve/main/{archive}"
    with _explaining_failure(url, archive):
        member = find_member(url, file)
    # Its makers publish no checksum. A zip carries its own.
    if member:
        return _download(url, f"{file}.zip", None, member.fetch)
    return _download(url, archive, None)


def _folders() -> list[Path]:
    chosen = os.environ.get("QA_DATA_DIR")
    return [*([Path(chosen).expanduser()] if chosen else []), cache_dir() / "downloads"]


def find(*names: str) -> Path | None:
    return next(_available(*names), None)


def _available(*names: str) -> Iterator[Path]:
    """A download that has been damaged since it arrived is left out."""
    candidates = (folder / name for folder in _folders() for name in names)
    return (p for p in candidates if p.is_file() and (not seal_of(p).exists() or intact(p)))


def _download(
    url: str, name: str, sha256: str | None, fetch: Callable[[str, Path], None] | None = None
) -> Path:
    from qa_lightning.data import download  # only a first run needs it

    path = _folders()[-1] / name
    partial = path.with_name(f"{name}.unfinished")
    with _explaining_failure(url, name):
        make_folder(path.parent)
        with FileLock(f"{path}.lock"):
            if not intact(path):
                print(f"Downloading {name} from {_without_login(url)}", file=sys.stderr)
                (fetch or download.fetch)(url, partial)
                if not (digest(partial) == sha256 if sha256 else _is_sound_zip(partial)):
                    partial.unlink()
                    raise ConnectionError("it arrived damaged")
                seal(partial.replace(path))
    return path


@contextmanager
def _explaining_failure(url: str, name: str) -> Iterator[None]:
    with writing(_folders()[-1] / name):
        try:
            yield
        except ConnectionError as error:
            raise QAError(
                f"{name}: the download failed ({error}); run the command again to go on with it, "
                f"or fetch {_without_login(url)} and put it in {_folders()[0]}"
            ) from error


def _without_login(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url, count=1)


def _is_sound_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return False
