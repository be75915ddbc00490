"""300-dimensional vectors for where GloVe's cannot be had: those of spaCy's `en_core_web_lg` 3.8.

They are by Explosion (CC0), cased, and read from the model's files, so spaCy is not needed.
"""

import shutil
import subprocess
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from qa_lightning.cache import cache_dir, cached
from qa_lightning.config import Config
from qa_lightning.data import public_sets
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.vectors.subword_table import NORM
from qa_lightning.errors import QAError
from qa_lightning.launch.overrides import quote

NAME = "en_core_web_lg_300d"
STANDS_FOR = ("glove_6b_100d", "glove_6b_300d", "glove_840b_300d")
PACKAGE = "spacy-model-en_core_web_lg=3.8"
VOCABULARY = "en_core_web_lg-3.8.*/vocab"


def overrides() -> list[str]:
    return ["embedding=file", f"embedding.path={quote(str(vector_file()))}"]


def is_used_by(config: Config) -> bool:
    return Path(config.embedding.path or "").name == f"{NAME}.txt"


def vector_file() -> Path:
    """A text file with the vectors of SQuAD's words, built once."""

    def build(file: IO[bytes]) -> None:
        corpora = (Corpus.read(public_sets.squad(split)) for split in ("train", "dev"))
        write_vectors(_vocabulary(), (word for each in corpora for word in each.words), file)

    return cached(f"stand-in/{NAME}.txt", build)


def write_vectors(vocabulary: Path, words: Iterable[str], file: IO[bytes]) -> None:
    """Each word as written and in lower case, less the mean vector and scaled to `NORM`.

    These vectors share a large common part, which dropout would turn into noise.
    """
    rows = msgspec.msgpack.decode((vocabulary / "key2row").read_bytes())
    forms = sorted({form for word in words for form in (word, word.lower())})
    # spaCy files a few words, such as "number", under ids of their own; their capitals serve.
    spellings = ((form, spacy_key(each)) for form in forms for each in (form.title(), form))
    found = {form: rows[key] for form, key in spellings if key in rows}
    table = np.load(vocabulary / "vectors")[list(found.values())].astype(np.float64)
    table -= table.mean(0)
    table *= NORM / np.linalg.norm(table, axis=1, keepdims=True)
    for word, vector in zip(found, table.round(4).tolist(), strict=True):
        file.write(f"{word} {' '.join(map(str, vector))}\n".encode())


def spacy_key(word: str) -> int:
    """MurmurHash64A with a seed of 1, by which spaCy's tables know a word."""
    m, mask, data = 0xC6A4A7935BD1E995, 2**64 - 1, word.encode()
    h, whole = 1 ^ (len(data) * m & mask), len(data) // 8 * 8
    for at in range(0, whole, 8):
        k = int.from_bytes(data[at : at + 8], "little") * m & mask
        h = (h ^ ((k ^ k >> 47) * m & mask)) * m & mask
    if data[whole:]:
        h = (h ^ int.from_bytes(data[whole:], "little")) * m & mask
    h = (h ^ h >> 47) * m & mask
    return h ^ h >> 47


def _vocabulary() -> Path:
    """Of the installed model, or else of a copy that conda fetches into the cache."""
    installed, prefix = find_spec("en_core_web_lg"), cache_dir() / "stand-in" / "model"
    root = Path(installed.origin).parent if installed and installed.origin else prefix
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda and not root.exists():
        options = "--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"
        subprocess.run([conda, "create", *options, "--prefix", prefix, PACKAGE], check=False)
    if found := next(root.rglob(VOCABULARY), None):
        return found
    raise QAError(
        "the presets need larger vectors: put GloVe in QA_DATA_DIR, or install spaCy's "
        "en_core_web_lg 3.8, or have micromamba or conda on the PATH to fetch it"
    )
