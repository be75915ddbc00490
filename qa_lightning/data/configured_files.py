"""The files that a config names."""

from collections.abc import Callable
from pathlib import Path

from qa_lightning.cache import digest, digest_of
from qa_lightning.config import Config
from qa_lightning.data import demo, public_sets
from qa_lightning.data.files.columns import Columns
from qa_lightning.data.vectors.files import VectorFile
from qa_lightning.data.vectors.table import Vectors, identity


def data_file(config: Config, split: str) -> Path | None:
    """The train, dev or test file, if there is one. Own training data gets no stock dev set."""
    data = config.data
    if given := getattr(data, split):
        return Path(given)
    if data.train or split == "test":
        return None
    if data.name == "demo":
        return demo.demo_file(split)
    return public_sets.squad(split, "2.0" if data.name == "squad_v2" else "1.1")


def data_files(config: Config) -> dict[str, Path]:
    found = {split: data_file(config, split) for split in ("train", "dev", "test")}
    return {split: path for split, path in found.items() if path}


def vector_file(config: Config) -> VectorFile | None:
    """None if the vectors start random."""
    embedding = config.embedding
    if embedding.name in public_sets.GLOVE:
        return VectorFile(public_sets.glove(embedding.name), public_sets.GLOVE[embedding.name][1])
    if embedding.name == "random" or not embedding.path:
        return None
    return VectorFile(Path(embedding.path), embedding.member)


def read_vectors(config: Config) -> Vectors | None:
    source = vector_file(config)
    return Vectors.read(*source) if source else None


def fingerprint(config: Config, identify: Callable[[VectorFile], str] = identity) -> str:
    """Changes when the content of any input does."""
    source, files = vector_file(config), sorted(data_files(config).items())
    columns = sorted(Columns(config.data.columns).chosen.items())
    vectors = identify(source) if source else None
    return digest_of([digest(path) for _, path in files], vectors, *columns)
