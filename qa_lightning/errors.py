"""The error for bad input, and how a program reports it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import shorten

# What the install for ONNX models leaves out.
TRAINER = ("torch", "lightning", "hydra", "omegaconf", "wandb", "matplotlib", "jinja2")


class QAError(Exception):
    """Something the user can mend. Its message is one line: the file or key, then the cause."""


class DataWarning(UserWarning):
    """Some questions were repaired or left out."""


class SkippedFileWarning(UserWarning):
    """One of the documents could not be read."""


class MissingVectorsWarning(UserWarning):
    """A model was loaded without the vector file that it was trained with."""


def one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return " ".join(part.strip() for part in str(error).splitlines() if part.strip())


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Begin the message of any `QAError` inside it with the file or key that it concerns."""
    try:
        yield
    except QAError as error:
        raise QAError(f"{subject}: {error}") from error


@contextmanager
def failing_as(cause: str) -> Iterator[None]:
    """Make one line of any error, around a library whose errors have no common class."""
    try:
        yield
    except QAError:
        raise
    except Exception as error:
        raise QAError(f"{cause}: {shorten(one_line(error), 300)}") from error


def missing_extra(what: str, extra: str) -> QAError:
    return QAError(
        f"{what} needs an extra; in the checkout, run: pip install -e '.[{extra}]', or install "
        f"your wheel or URL again as qa-lightning[{extra}]"
    )


def missing_trainer(what: str) -> QAError:
    return QAError(
        f"{what} needs torch, and this install only answers with .onnx models; in the checkout, "
        "run: pip install -e ."
    )


@contextmanager
def needing_the_trainer(what: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in TRAINER:
            raise
        raise missing_trainer(what) from error


def complain(error: BaseException, where: str = "") -> None:
    print(f"error: {where}{one_line(error)}", file=sys.stderr, flush=True)


@contextmanager
def one_line_errors() -> Iterator[None]:
    """End the process on bad input: one line, and a non-zero exit."""
    try:
        with needing_the_trainer("this command"):
            yield
    except (QAError, OSError) as error:
        complain(error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
