"""The files that a config names."""

from pathlib import Path

from qa_lightning.config import Config
from qa_lightning.data import demo, sources
from qa_lightning.data.vectors import Vectors, identity
from qa_lightning.files import digest, digest_of


def data_file(config: Config, split: str) -> Path | None:
    """The train, dev or test file, if there is one. Own training data gets no stock dev set."""
    data = config.data
    if given := getattr(data, split):
        return Path(given)
    if data.train or split == "test":
        return None
    return demo.demo_file(split) if data.name == "demo" else sources.squad(split)


def data_files(config: Config) -> dict[str, Path]:
    found = {split: data_file(config, split) for split in ("train", "dev", "test")}
    return {split: path for split, path in found.items() if path}


def vector_file(config: Config) -> tuple[Path, str | None] | None:
    """The file and, if it is a zip, the member."""
    embedding = config.embedding
    if embedding.name == "random":
        return None
    if embedding.name == "file":
        return Path(embedding.path or ""), embedding.member
    return sources.glove(embedding.name), sources.GLOVE[embedding.name][1]


def read_vectors(config: Config) -> Vectors | None:
    source = vector_file(config)
    return Vectors.read(*source) if source else None


def fingerprint(config: Config) -> str:
    """Changes when the content of any input does."""
    source, files = vector_file(config), sorted(data_files(config).items())
    return digest_of([digest(path) for _, path in files], identity(*source) if source else None)
