"""A saved model with the word vectors that are at hand for it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from qa_lightning.data import sources
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.vector_files import VectorFile
from qa_lightning.data.vectors import Vectors, is_known_as
from qa_lightning.errors import QAError
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.export import common_vectors


class Member:
    def __init__(self, run: str | Path, offered: Path | None = None) -> None:
        """`offered` is a vector file to try first."""
        self.saved = SavedModel.load(run)
        self.vector_file: Path | None = None
        found = self._find_vectors(offered)
        self.lacks_vector_file = bool(self.saved.header["vectors_sha256"] and not found)
        self.vectors = found or common_vectors(self.saved)

    def questions(self, corpus: Corpus) -> Questions:
        lookup = self.saved.vocabulary.look_up(corpus.words, self.vectors)
        return Questions(corpus, lookup, spelling=self.saved.network.embedding.reads_spelling)

    def _find_vectors(self, offered: Path | None) -> Vectors | None:
        """The file that the model was trained with, known by its hash. It is never downloaded."""
        if not (sha256 := self.saved.header["vectors_sha256"]):
            return None
        for source in self._candidates(offered):
            with suppress(QAError):  # whatever lies there now need not be a vector file
                if is_known_as(source, sha256):
                    self.vector_file = source.path
                    return Vectors.read(*source)
        return Vectors.from_cache(sha256)

    def _candidates(self, offered: Path | None) -> Iterator[VectorFile]:
        embedding = self.saved.config.embedding
        usual, member = [Path(embedding.path)] if embedding.path else [], embedding.member
        if embedding.name in sources.GLOVE:
            usual, member = [*sources.glove_files(embedding.name)], sources.GLOVE[embedding.name][1]
        if offered and offered.is_file():
            yield VectorFile(offered, member)
            if offered.suffix == ".zip":
                yield from (VectorFile(offered, name) for name in VectorFile(offered).members())
        yield from (VectorFile(path, member) for path in usual if path.is_file())
