"""The stored form of an ONNX model. Reading it needs neither torch nor the `onnx` package.

The header is JSON, in the model's metadata under `KEY`. A last entry holds a checksum of all the
bytes before it.
"""

import json
import os
import zlib
from pathlib import Path
from typing import Any

from qa_lightning.errors import QAError, failing_as
from qa_lightning.storage.header import KEY, StoredModel, check_versions, parse

FORMAT_VERSION = 1
# Protobuf's bytes for one more entry of `metadata_props`, named crc32, up to its eight digits.
_CHECKSUM = b"\x72\x11\x0a\x05crc32\x12\x08"
# `runtime.py` fills them, and `graph.py` says what each holds.
INPUTS = (
    *("rows", "outside", "unknown", "traits", "ids", "types", "piece_lengths", "ends"),
    *("windows", "window_lengths", "questions", "question_lengths", "owners"),
    *("earlier_states", "earlier_questions", "places", "positions", "lengths", "shares"),
)


def runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its makers
    import onnxruntime

    return onnxruntime


def sealed(model: bytes) -> bytes:
    return model + _CHECKSUM + b"%08x" % zlib.crc32(model)


def is_sealed(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(_CHECKSUM) - 8))
        return file.read(len(_CHECKSUM)) == _CHECKSUM


def contents(path: Path) -> bytes:
    if not path.is_file():
        raise QAError(f"{path}: no such model file")
    if not is_sealed(path):
        raise QAError(f"{path}: not a qa-lightning model: cut short, or another program saved it")
    data, size = path.read_bytes(), len(_CHECKSUM) + 8
    if data[-8:] != b"%08x" % zlib.crc32(memoryview(data)[:-size]):
        raise QAError(f"{path}: the file is damaged: its checksum does not match its contents")
    return data


def open_model(path: Path, data: bytes, provider: Any, threads: int) -> tuple[Any, StoredModel]:
    """An `InferenceSession`, and what the model says of itself."""
    options = (library := runtime()).SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.enable_mem_pattern = False  # no two batches have one shape
    with failing_as(f"{path}: cannot be loaded"):
        session = library.InferenceSession(data, options, providers=[provider])
        header = json.loads(session.get_modelmeta().custom_metadata_map[KEY])
        check_versions(path, header, FORMAT_VERSION)
        return session, StoredModel(path, *parse(header, header["width"]), header)
