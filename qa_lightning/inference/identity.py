"""Names that tell one model from another, such as those under which its outputs are cached."""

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


def weights_identity(engine: Engine) -> str:
    """Changes when a model's file or weights do, but not when the package is upgraded."""
    return digest_of(*map(_weights, engine.members))


def _of_member(member: Member) -> object:
    saved = member.saved
    code: set[str] = set()
    if network := getattr(saved, "network", None):  # an ONNX model has none
        modules = {inspect.getmodule(type(part)) for part in network.modules()}
        code = {digest(Path(file)) for m in modules if (file := getattr(m, "__file__", None))}
    model = _weights(member) if saved.path.is_file() else (saved.header, _weights(member))
    return model, member.lacks_vector_file, sorted(code)


def _weights(member: Member) -> str:
    network = getattr(member.saved, "network", None)
    if network is None or member.saved.path.is_file():
        return digest(member.saved.path)
    weights = hashlib.sha256()  # it is from the hub
    for tensor in network.state_dict().values():
        weights.update(tensor.numpy(force=True).tobytes())
    return weights.hexdigest()
