"""From a config to the data and a model for it. `qa-train` and `qa.build` both come here."""

from pathlib import Path
from typing import Any

import torch

from qa_lightning import seams
from qa_lightning.cache import digest
from qa_lightning.config import Config
from qa_lightning.data.configured_files import check_files, vector_file
from qa_lightning.data.files.columns import Columns, check_columns
from qa_lightning.errors import QAError
from qa_lightning.model.build import build_network, outline
from qa_lightning.storage import hub
from qa_lightning.storage.checkpoint import SavedModel
from qa_lightning.storage.migrations import is_same_vector_file
from qa_lightning.training.callbacks import build_callbacks
from qa_lightning.training.datamodule import SquadData
from qa_lightning.training.loggers import check_logger
from qa_lightning.training.module import QAModule
from qa_lightning.training.optimizers import check_optimizer


def check(config: Config, resuming: bool = False) -> None:
    """Refuse whatever can be refused before any data is prepared."""
    # These three are cheap to build, and each refuses its own bad settings.
    Columns(config.data.columns)
    build_callbacks(config)
    embedding = outline(config).embedding
    check_files(config, resuming, takes_vectors=embedding.needs == "vectors")
    check_optimizer(config.optimizer)
    check_logger(config)


def prepare(config: Config, base: SavedModel | None = None, resuming: bool = False) -> QAModule:
    """`base` is the model to go on from: a run's last checkpoint, or that of `init_from`."""
    if not base and config.init_from:
        base = SavedModel.load(config.init_from)
    shape, teacher = outline(config), seams.load_teacher(config)
    if base and resuming:
        check_same_teacher(teacher, base.header, base.path)
    vocabulary, taken = (base.vocabulary, base.network.state_dict()) if base else (None, {})
    if not base and shape.embedding.needs == "transformer":
        vocabulary, taken = hub.as_embedding(config)
    elif not base and shape.embedding.needs == "subword_table":
        vocabulary = hub.as_subword_table(config)
    data = SquadData(config, shape.window, shape.embedding.reads_spelling, vocabulary, teacher)
    if not resuming:  # which cannot change the columns
        check_columns(config.data.columns, data.fields)
    if base and resuming:  # the model that the run began from may be gone
        data.checksums = base.header["training"].get("checksums", {}) | data.checksums
    elif base and base.path.is_file():
        data.checksums["init_from"] = [digest(base.path)]
    if base:
        source, began = vector_file(config), base.header["vectors_sha256"]
        if not (is_same_vector_file(source, began) if source else began is None):
            raise QAError(f"init_from={base.path}: it was trained with another vector file")

    known = base.network.embedding.table.data if base else torch.zeros(1, data.vocabulary.width)
    table = torch.cat([known, torch.from_numpy(data.new_rows)])
    torch.manual_seed(config.seed)
    network = build_network(config, table, data.vocabulary.architecture)
    if "embedding.table" not in network.state_dict():
        raise QAError(f"embedding={config.embedding.name}: must keep its `table` as a parameter")
    if taken:  # the rest is new: all that stands on a transformer, or `no_answer`
        network.load_state_dict(network.state_dict() | taken | {"embedding.table": table})
    return QAModule(config, network.train(), data)


def check_same_teacher(teacher: "seams.Teacher | None", header: dict[str, Any], last: Path) -> None:
    """`header` is that of a run's `last` checkpoint."""
    if teacher and header["training"].get("teacher") not in (None, teacher.fingerprint):
        raise QAError(
            f"loss.teacher: {', '.join(teacher.needed.runs)} has changed since {last.parents[1]} "
            "was started; put it back, or start a new run with init_from="
        )
