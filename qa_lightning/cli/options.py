"""Arguments that several commands take, and the checks and printing that they share."""

import json
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from functools import partial, wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from qa_lightning.data.notes import Notes, sentences
from qa_lightning.errors import SkippedFileWarning
from qa_lightning.shipped import builtin_for

if TYPE_CHECKING:
    from qa_lightning.documents.collection import Documents
    from qa_lightning.inference.engine import Engine

Load = Callable[[], "Engine"]
VectorFile = Annotated[Path | None, Option(help="The model's vector file, if it has moved.")]
Plugins = Annotated[
    list[Path] | None, Option("--plugin", help="A Python file that defines the model's parts.")
]
ConfigDir = Annotated[
    Path | None, Option("--config-dir", "-cd", help="A folder of your own Hydra configs.")
]
ColumnNames = Annotated[
    str | None,
    Option("--columns", help="Name the file's fields, as in question=Frage,context=Text."),
]
Distinct = Annotated[
    bool, Option("--distinct", help="With --top, give only answers that do not overlap.")
]
DocumentPaths = Annotated[
    list[Path] | None,
    Option("--documents", help="A folder or file to answer from. It can be repeated."),
]
Passages = Annotated[
    int | None, Option(min=1, help="The number of passages to read. The default is 5.")
]
Unanswerable = Annotated[
    Literal["score", "skip"] | None,
    Option(
        help="Score unanswerable questions as SQuAD 2.0 does, or skip them. The default is "
        "to score them if a model can abstain."
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def _load(
    runs: Annotated[
        list[Path] | None,
        Argument(
            help="A run folder, model file or hf:NAME. Several form an ensemble. The default is "
            "builtin, the reader that comes with the package."
        ),
    ] = None,
    *,
    min_score: Annotated[
        float | None, Option(min=0, max=1, help="Withhold answers whose probability is below this.")
    ] = None,
    abstain_above: Annotated[
        float | None,
        Option(min=0, max=1, help="Abstain if the probability of no answer is above this."),
    ] = None,
    search: Annotated[
        str | None, Option(help="Use greedy, beam or global search in place of the model's own.")
    ] = None,
    max_tokens: Annotated[int | None, Option(min=1, help="The most tokens in an answer.")] = None,
    width: Annotated[int | None, Option(min=1, help="How many starts beam search keeps.")] = None,
    vectors: VectorFile = None,
    device: Annotated[str, Option(help="The device to run on, such as cuda:1 or mps.")] = "cpu",
    plugins: Plugins = None,
) -> "Engine":
    from qa_lightning.inference.engine import Engine

    load_plugins(plugins)
    return Engine(
        runs or [builtin_for(device)],
        search=search,
        max_tokens=max_tokens,
        width=width,
        vectors=vectors,
        device=device,
        min_score=min_score,
        abstain_above=abstain_above,
    )


def with_a_model(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the arguments of `_load`, in place of its first parameter, a `Load`."""
    runs, *shared = signature(_load).parameters.values()
    _, *own = signature(command).parameters.values()

    @wraps(command)
    def run(**given: Any) -> None:
        command(partial(_load, **{p.name: given.pop(p.name) for p in (runs, *shared)}), **given)

    # Typer reads the signature and the annotations. As keywords, a required argument may follow
    # the optional runs.
    parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in (runs, *own, *shared)]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def load_plugins(files: list[Path] | None) -> None:
    if files:
        from qa_lightning.model import plugins

        plugins.load_plugins(files)


def read_documents(paths: list[Path]) -> "Documents":
    """Says what was skipped."""
    from qa_lightning.documents.collection import Documents

    with warnings.catch_warnings(action="ignore", category=SkippedFileWarning):
        documents = Documents(*paths)
    remark(f"skipped {line}" for line in documents.skipped)
    return documents


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def remark_on(file: Path | str, notes: Notes) -> None:
    remark(f"{file}: {sentence}" for sentence in sentences(notes))


def remark(lines: Iterable[str]) -> None:
    """On standard error, so that standard output holds only the result."""
    for line in lines:
        print(printable(line), file=sys.stderr)
