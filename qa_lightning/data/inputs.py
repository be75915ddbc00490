"""The files that a config names."""

from pathlib import Path

from qa_lightning.config import Config
from qa_lightning.data import demo, sources
from qa_lightning.data.vectors import Vectors


def data_file(config: Config, split: str) -> Path | None:
    """The train, dev or test file, if there is one. Own training data gets no stock dev set."""
    data = config.data
    if given := getattr(data, split):
        return Path(given)
    if data.train or split == "test":
        return None
    return demo.demo_file(split) if data.name == "demo" else sources.squad(split)


def read_vectors(config: Config) -> Vectors | None:
    embedding = config.embedding
    if embedding.name == "random":
        return None
    if embedding.name == "file":
        return Vectors.read(Path(embedding.path or ""), embedding.member)
    return Vectors.read(sources.glove(embedding.name), sources.GLOVE[embedding.name][1])
