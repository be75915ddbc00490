"""From a saved model to the bytes of an ONNX file."""

import io
import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from qa_lightning.atomic import temporary_folder
from qa_lightning.data.vectors.table import Vectors
from qa_lightning.data.vectors.vocabulary import Vocabulary
from qa_lightning.errors import QAError, missing_extra
from qa_lightning.onnx import model_file
from qa_lightning.onnx.graph import OUTPUTS, Graph
from qa_lightning.onnx.match_loops import FUNCTIONS, OPSET
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.header import EXPORTED, KEY, describe

FIXED_WIDTH = ("outside", "traits", "ends", "earlier_states", "earlier_questions")
LARGEST = 2 * 10**9  # bytes of weights; protobuf allows 2 GiB, with the graph and the words
NOT_INT8 = 4096  # weights; a smaller product gains nothing


def check_installed() -> None:
    if not find_spec("onnx"):
        raise missing_extra("an ONNX export", "onnx")
    if not hasattr(torch.onnx, "register_custom_op_symbolic"):  # the TorchScript exporter's own
        cause = f"torch {torch.__version__} lacks the TorchScript exporter that ONNX files need"
        raise QAError(f"{cause}; for a torch that has it, run: pip install -e '.[onnx]'")


def check_size(saved: SavedModel, vectors: Vectors | None, others: int) -> None:
    """An int8 model is made from the full one, so it has the same limit."""
    weights = sum(each.numel() for each in saved.network.state_dict().values())
    added = min(others, len(vectors.table)) * saved.vocabulary.width if vectors else 0
    if (size := 4 * (weights + added)) > LARGEST:
        fewer = ", or lower --words" if 4 * weights <= LARGEST else ""
        raise QAError(
            f"{saved.path}: would take {size / 1e9:.1f} GB in ONNX, where one file holds "
            f"{LARGEST / 1e9:.1f}; export it as a .pt file{fewer}"
        )


def traced(graph: Graph, example: dict[str, np.ndarray]) -> Any:
    """Uses torch's TorchScript exporter, as the newer one takes ten times as long."""
    import onnx.inliner
    import onnx.parser

    file = io.BytesIO()
    inputs = {name: torch.tensor(example.get(name, 0)) for name in model_file.INPUTS}
    free = {k: range(x.dim() - 1 if k in FIXED_WIDTH else x.dim()) for k, x in inputs.items()}
    free |= dict(zip(OUTPUTS, map(range, (3, 1, 2, 2)), strict=True))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # the result is checked
        torch.onnx.export(
            graph.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=model_file.INPUTS,
            output_names=OUTPUTS,
            dynamic_axes={name: {n: f"{name}_{n}" for n in axes} for name, axes in free.items()},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    if any(node.domain == "qa" for node in model.graph.node):
        model.functions.extend(map(onnx.parser.parse_function, FUNCTIONS))
        model = onnx.inliner.inline_local_functions(model)
    del model.graph.value_info[:]
    onnx.helper.strip_doc_string(model)  # where torch may put the paths of the traced code
    return onnx.load_from_string(_simplified(model))


def _simplified(model: Any) -> bytes:
    """Fold the constants, which the runtime would otherwise do at every start."""
    runtime = model_file.runtime()
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with temporary_folder() as folder:
        options.optimized_model_filepath, options.log_severity_level = f"{folder}/model.onnx", 4
        runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return Path(options.optimized_model_filepath).read_bytes()


def quantised(model: Any) -> Any:
    """Weights get 7 bits, since a CPU without VNNI would overflow its sums with 8."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    sizes = {each.name: np.prod(each.dims) for each in model.graph.initializer}
    for n, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}_{n}"
    large = [n.name for n in model.graph.node if any(sizes.get(x, 0) > NOT_INT8 for x in n.input)]
    quiet = logging.root.manager.disable
    logging.disable(logging.WARNING)  # it advises a step that does not suit these graphs
    try:
        with temporary_folder() as folder:
            quantize_dynamic(
                model,
                path := folder / "model.onnx",
                ["MatMul", "LSTM", "Gather"],
                per_channel=True,
                reduce_range=True,
                nodes_to_quantize=large or [""],
                extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
            )
            return onnx.load(path)
    finally:
        logging.disable(quiet)


def with_header(model: Any, saved: SavedModel, vocabulary: Vocabulary, **facts: Any) -> bytes:
    header = describe(saved.config, vocabulary, saved.header["vectors_sha256"]) | facts
    header |= {
        "format_version": model_file.FORMAT_VERSION,
        "width": vocabulary.width,
        EXPORTED: True,
    }
    del model.metadata_props[:]
    model.metadata_props.add(key=KEY, value=json.dumps(header))
    return model_file.sealed(model.SerializeToString())
