"""A name for a model under which its outputs can be cached."""

import hashlib
import inspect
from pathlib import Path

from qa_lightning import __version__
from qa_lightning.cache import digest, digest_of
from qa_lightning.inference.engine import Engine
from qa_lightning.inference.member import Member


def identity(engine: Engine) -> str:
    """Changes with anything that could change an answer: a model, its vectors or its code."""
    return digest_of(__version__, *map(_of_member, engine.members))


def _of_member(member: Member) -> object:
    saved, weights = member.saved, hashlib.sha256()
    code: set[str] = set()
    if network := getattr(saved, "network", None):  # an ONNX model has none
        modules = {inspect.getmodule(type(part)) for part in network.modules()}
        code = {digest(Path(file)) for m in modules if (file := getattr(m, "__file__", None))}
        if not saved.path.is_file():  # it is from the hub
            for tensor in network.state_dict().values():
                weights.update(tensor.numpy(force=True).tobytes())
    model = digest(saved.path) if saved.path.is_file() else (saved.header, weights.hexdigest())
    return model, member.lacks_vector_file, sorted(code)
