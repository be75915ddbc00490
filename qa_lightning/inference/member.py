"""A saved model with the word vectors that are at hand for it."""

from pathlib import Path

from qa_lightning.checkpoint import SavedModel, split_words
from qa_lightning.data import sources
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.vectors import Vectors, identity


class Member:
    def __init__(self, run: str | Path, offered: Path | None = None) -> None:
        """`offered` is a vector file to try first."""
        self.saved = SavedModel.load(run)
        self.vector_file: Path | None = None
        self.vectors = self._find_vectors(offered)
        self.lacks_vector_file = bool(self.saved.header["vectors_sha256"] and not self.vectors)
        if not self.vectors and (common := self.saved.header.get("common")):
            self.vectors = Vectors(split_words(common["words"]), common["vectors"].numpy())

    def questions(self, corpus: Corpus) -> Questions:
        lookup = self.saved.vocabulary.look_up(corpus.words, self.vectors)
        return Questions(corpus, lookup, spelling=self.saved.config.embedding.reads_spelling)

    def _find_vectors(self, offered: Path | None) -> Vectors | None:
        """The file that the model was trained with, known by its hash. It is never downloaded."""
        sha256, embedding = self.saved.header["vectors_sha256"], self.saved.config.embedding
        if not sha256:
            return None
        usual, member = Path(embedding.path) if embedding.path else None, embedding.member
        if embedding.name in sources.GLOVE:
            usual, member = sources.find_glove(embedding.name), sources.GLOVE[embedding.name][1]
        for path in (offered, usual):
            if path and path.is_file() and identity(path, member) == sha256:
                self.vector_file = path
                return Vectors.read(path, member)
        return Vectors.from_cache(sha256)
