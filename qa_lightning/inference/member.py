"""A saved model, its back end, and the word vectors that are available for it."""

import hashlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from qa_lightning.batch import Batch
from qa_lightning.cache import digest
from qa_lightning.data.configured_files import usual_vector_files
from qa_lightning.data.corpus import Corpus
from qa_lightning.data.dataset import Questions
from qa_lightning.data.vectors.files import VectorFile
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.errors import QAError, missing_trainer
from qa_lightning.scoring.steps import Steps
from qa_lightning.shipped import builtin_for, is_builtin
from qa_lightning.storage.header import EXPORTED, HUB, StoredModel
from qa_lightning.storage.migrations import is_same_vector_file


class Backend(Protocol):
    reads_spelling: bool
    reads_alone: bool  # whether it must be given one example at a time

    @property
    def saved(self) -> StoredModel: ...
    def common_vectors(self) -> Vectors | None: ...
    def tune_process(self) -> None: ...
    def point(self, batch: Batch) -> Steps: ...
    def attention(self, batch: Batch) -> dict[str, np.ndarray]: ...


def _backend(run: str | Path, device: str) -> Backend:
    """Each is imported when it is needed, so that an ONNX model needs no torch."""
    if is_builtin(run):
        run = builtin_for(device)
    if Path(run).suffix.lower() == ".onnx" and not str(run).startswith(HUB):
        from qa_lightning.onnx.runtime import InOnnx

        return InOnnx(Path(run).expanduser(), device)
    if not find_spec("torch"):
        raise missing_trainer(f"{run}:")
    from qa_lightning.inference.in_torch import InTorch

    return InTorch(run, device)


class Member:
    def __init__(self, run: str | Path, offered: Path | None = None, device: str = "cpu") -> None:
        """`offered` is a vector file to try first."""
        self.backend = _backend(run, device)
        self.saved = self.backend.saved
        self.vector_file: Path | None = None
        # An export uses only the vectors that it holds, unless the user names a file.
        exported = bool(self.saved.header.get(EXPORTED))
        found = self._find_vectors(offered, exported)
        self.lacks_vector_file = bool(
            self.saved.header["vectors_sha256"] and not (found or exported)
        )
        self.vectors = found or self.backend.common_vectors()

    def questions(self, corpus: Corpus) -> Questions:
        lookup = self.saved.vocabulary.look_up(corpus.words, self.vectors)
        return Questions(corpus, lookup, spelling=self.backend.reads_spelling)

    def identity(self) -> object:
        saved, code = self.saved, set()
        if network := getattr(saved, "network", None):  # an ONNX model has none
            modules = {inspect.getmodule(type(part)) for part in network.modules()}
            code = {digest(Path(file)) for m in modules if (file := getattr(m, "__file__", None))}
        weights = self.weights_identity()
        model = weights if saved.path.is_file() else (saved.header, weights)
        return model, self.lacks_vector_file, sorted(code)

    def weights_identity(self) -> str:
        """Changes when the model's file or weights do, but not when the package is upgraded."""
        network = getattr(self.saved, "network", None)
        if network is None or self.saved.path.is_file():
            return digest(self.saved.path)
        weights = hashlib.sha256()  # it is from the hub
        for tensor in network.state_dict().values():
            weights.update(tensor.numpy(force=True).tobytes())
        return weights.hexdigest()

    def _find_vectors(self, offered: Path | None, only_there: bool) -> Vectors | None:
        """The file that the model was trained with, known by its hash. It is never downloaded."""
        if not (sha256 := self.saved.header["vectors_sha256"]):
            return None
        for source in self._candidates(offered, only_there):
            with suppress(QAError):  # whatever lies there now need not be a vector file
                if is_same_vector_file(source, sha256):
                    self.vector_file = source.path
                    return Vectors.read(*source)
        return None if only_there else Vectors.from_cache(sha256)

    def _candidates(self, offered: Path | None, only_there: bool) -> Iterator[VectorFile]:
        usual, member = usual_vector_files(self.saved.config)
        if offered and offered.is_file():
            yield VectorFile(offered, member)
            if offered.suffix == ".zip":
                yield from (VectorFile(offered, name) for name in VectorFile(offered).members())
        if not only_there:
            yield from (VectorFile(path, member) for path in usual if path.is_file())
