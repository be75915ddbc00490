"""Smooths Hydra's command line: paths need no quoting, and its errors take one line."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException

from qa_lightning.errors import QAError, one_line

PATH_KEYS = (
    *("run_dir", "resume", "init_from", "data.train", "data.dev", "data.test"),
    "embedding.path",
)


def quote(text: str) -> str:
    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()


def quote_paths(arguments: Sequence[str], multirun: bool) -> list[str]:
    """In a multirun, commas separate the values to try, unless the whole names a path."""
    quoted = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if equals and key in PATH_KEYS and value not in ("", "null") and value[0] not in "'\"":
            several = multirun and key != "run_dir" and not Path(value).exists()
            argument = f"{key}={','.join(map(quote, value.split(',') if several else [value]))}"
        quoted.append(argument)
    return quoted


def last_of_each(overrides: Sequence[str]) -> list[str]:
    """Where a key is given twice, only its later value."""
    return list({each.partition("=")[0]: each for each in overrides}.values())


def swept_keys(overrides: Sequence[str]) -> list[str]:
    parsed = OverridesParser.create().parse_overrides(list(overrides))
    return [override.key_or_group for override in parsed if override.is_sweep_override()]


def explain(error: HydraException) -> QAError:
    message = str(error)
    missing = re.search(r"Could not find '(.*)/(.*)'", message)
    if isinstance(error, MissingConfigException) and missing and error.options:
        close = difflib.get_close_matches(missing[2], error.options, n=1)
        hint = f"did you mean {close[0]}? " if close else ""
        choices = ", ".join(error.options)
        return QAError(f"{missing[1]}={missing[2]}: no such option; {hint}Choose from {choices}")
    if unknown := re.search(r"Could not override '(.*?)'", message):
        hint = (
            "to pass it to Lightning, put + before it" if "'trainer." in message else "see --help"
        )
        return QAError(f"{unknown[1]}: there is no such key; {hint}")
    if ambiguous := re.search(r"Ambiguous value for argument '(.*)'", message):
        return QAError(f"{ambiguous[1]}: add -m to try each value, or quote it: key=\"'a,b'\"")
    if typed := getattr(error, "override", None):
        return QAError(f"{typed}: expected key=value; quote special characters: key=\"'a b'\"")
    return QAError(one_line(error).partition(" Config search path")[0])
