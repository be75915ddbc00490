"""Arguments that several commands take, and the checks and printing that they share."""

import json
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from qa_lightning.errors import QAError

Runs = Annotated[
    list[Path],
    Argument(help="A run folder, a model file or hf:NAME. Several make an ensemble."),
]
SearchName = Annotated[
    str | None, Option("--search", help="greedy, beam or global. Default: as it was trained.")
]
MaxTokens = Annotated[int | None, Option(min=1, help="The longest answer, for beam and global.")]
Width = Annotated[int | None, Option(min=1, help="How many starts beam search keeps.")]
VectorFile = Annotated[Path | None, Option(help="The model's vector file, if it has moved.")]
Device = Annotated[str, Option(help="cpu, cuda, cuda:1, mps.")]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", help="A Python file with the model's own parts.")
]
ConfigDir = Annotated[Path | None, Option("--config-dir", "-cd", help="Your own Hydra configs.")]
ColumnNames = Annotated[
    str | None, Option("--columns", help="The file's own names: question=Frage,context=Text.")
]
Distinct = Annotated[bool, Option("--distinct", help="With --top, answers that do not overlap.")]
MinScore = Annotated[
    float | None, Option(min=0, max=1, help="Give no answer whose probability is lower.")
]
Passages = Annotated[
    int | None, Option(min=1, help="How many passages of the documents to read. Default: 5.")
]
Unanswerable = Annotated[
    Literal["score", "skip"] | None,
    Option(help="score counts them as SQuAD 2.0 does; it is the default if a model can abstain."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def load_plugins(files: list[Path] | None) -> None:
    if files:
        from qa_lightning.model import plugins

        plugins.load_plugins(files)


def check_output(output: Path, inputs: Iterable[Path | None]) -> None:
    """Before the work is done: the file can be written, and is not one that is being read."""
    from qa_lightning.storage.run_folder import belongs_to_a_run

    if belongs_to_a_run(output):
        raise QAError(f"{output}: is one of a run's own files; choose another name")
    if output.is_dir():
        raise QAError(f"{output}: is a folder; name a file")
    if not output.parent.is_dir():
        raise QAError(f"{output}: the folder {output.parent} does not exist")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise QAError(f"{output}: is also an input; choose another name")


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def remark_on(file: Path, notes: Mapping[str, int]) -> None:
    remark(f"{file}: {note}: {count:,}" for note, count in notes.items())


def remark(lines: Iterable[str]) -> None:
    """On standard error, so that standard output holds only the result."""
    for line in lines:
        print(printable(line), file=sys.stderr)
