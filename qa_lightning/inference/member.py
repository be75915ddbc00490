"""A saved model with the word vectors that are at hand for it."""

from pathlib import Path

from qa_lightning.checkpoint import SavedModel, split_words
from qa_lightning.data import sources
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.vectors import Vectors, identity
from qa_lightning.errors import QAError


class Member:
    def __init__(self, run: str | Path, vectors: str | Path | None = None) -> None:
        self.saved = SavedModel.load(run)
        self.vectors = self._vector_file(vectors and Path(vectors))
        self.lacks_vector_file = bool(self.saved.header["vectors_sha256"] and not self.vectors)
        if not self.vectors and (common := self.saved.header.get("common")):
            self.vectors = Vectors(split_words(common["words"]), common["vectors"].numpy())

    def questions(self, corpus: Corpus) -> Questions:
        return Questions(corpus, self.saved.vocabulary.look_up(corpus.words, self.vectors))

    def _vector_file(self, given: Path | str | None) -> Vectors | None:
        """The file that the model was trained with, known by its hash. It is never downloaded."""
        sha256, embedding = self.saved.header["vectors_sha256"], self.saved.config.embedding
        if not sha256:
            return None
        if embedding.name in sources.GLOVE:
            path, member = sources.find_glove(embedding.name), sources.GLOVE[embedding.name][1]
        else:
            path, member = Path(embedding.path or ""), embedding.member  # type: ignore[assignment]
        if given:
            if identity(Path(given), member) != sha256:
                raise QAError(
                    f"{given}: not the vector file that {self.saved.path} was trained with"
                )
            return Vectors.read(Path(given), member)
        if cached := Vectors.from_cache(sha256):
            return cached
        if path and path.is_file() and identity(path, member) == sha256:
            return Vectors.read(path, member)
        return None
