"""Smooths Hydra's overrides: paths need no quoting, and its errors take one line."""

import difflib
import json
import os
import re
from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import MissingConfigException

from qa_lightning.config import PATHS
from qa_lightning.errors import QAError, one_line

PATH_KEYS = ("run_dir", "resume", "init_from", *PATHS)
HYDRA_PATH_KEYS = ("hydra.run.dir", "hydra.sweep.dir")  # where `${...}` is Hydra's to fill in
GROUPS = ("data", "embedding", "encoder", "decoder", "loss", "optimizer", "search", "logger")
SET_BY_TRAINER_GROUP = ("accelerator", "devices", "precision")


def parsed(overrides: Sequence[str], loader: Any = None) -> list[Override]:
    """Only with Hydra's `loader` can a `glob(...)` list its values."""
    return OverridesParser.create(loader).parse_overrides(list(overrides))


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def literal(value: Any) -> Any:
    """So that OmegaConf reads no `${...}` into a text, or into the texts of a list."""
    if isinstance(value, list):
        return list(map(literal, value))
    if not isinstance(value, str):
        return value
    return re.sub(r"(\\*)\$\{", lambda found: 2 * found[1] + r"\${", value)


def quote(text: str) -> str:
    """So that neither Hydra's grammar nor OmegaConf reads anything into it."""
    return QuotedString(literal(text), Quote.single).with_quotes()


def written(value: Any) -> str:
    """A plain value as the right side of an override."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(written, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{written(each)}' for key, each in value.items())}}}"
    return quote(value) if isinstance(value, str) else json.dumps(value, default=str)


def one_of(value: Any) -> str:
    """A word stays bare, so that it can name a group's option or be a number such as 1e-4."""
    bare = isinstance(value, str) and re.fullmatch(r"[\w.:/+-]+", value, re.ASCII)
    return value if bare else written(value)


def listed_values(override: str) -> list[str]:
    """Each as it would be typed. There are none for an interval, a glob or a deletion."""
    (each,) = parsed([override])
    if each.is_choice_sweep() or each.is_range_sweep():
        return list(each.sweep_string_iterator())
    return [] if each.is_sweep_override() or each.is_delete() else [each.get_value_element_as_str()]


def quote_paths(arguments: Sequence[str], multirun: bool) -> list[str]:
    """In a multirun, commas separate the values to try, unless the whole names a path."""
    quoted = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if equals and value not in ("", "null") and not re.match(r"\[?['\"]", value):
            if key in PATH_KEYS:
                value = _quoted_path(value, key in PATHS, multirun and key != "run_dir")
            elif key in HYDRA_PATH_KEYS:
                value = QuotedString(value, Quote.single).with_quotes()
            elif key == "plugins":
                value = _quoted_list(value)
            elif key.startswith("data.columns") and value[0] != "{":
                value = quote(value)
        quoted.append(key + equals + value)
    return quoted


def _quoted_path(value: str, may_be_list: bool, swept: bool) -> str:
    if os.path.exists(value):  # noqa: PTH110, as Path.exists raises on a name that is too long
        return quote(value)
    choices = re.findall(r"\[[^\]]*\](?=,|$)|[^,]+", value) if swept else [value]
    quoted = []
    for choice in choices:
        if not (may_be_list and choice.startswith("[") and choice.endswith("]")):
            quoted.append(quote(choice))
        else:
            quoted.append(_quoted_list(choice))
    return ",".join(quoted)


def _quoted_list(value: str) -> str:
    """A list of paths, unless the user has quoted them."""
    if set("'\"") & set(value):
        return value
    return written([each.strip() for each in value.strip("[]").split(",") if each.strip()])


def check_lists_are_given_once(typed: Sequence[str]) -> None:
    """Hydra's rule is that a later value replaces an earlier one. With files, that loses one."""
    for key in ("data.train", "data.test", "plugins", "callbacks"):
        if len({each for each in typed if each.startswith(f"{key}=")}) > 1:
            raise QAError(f"{key}: is given more than once; list its values, as in {key}=[a,b]")


def last_of_each(overrides: Sequence[str]) -> list[str]:
    """Where a key is given twice, only its later value."""
    return list({key_of(each): each for each in overrides}.values())


def explain(error: Exception) -> QAError:
    """Reword Hydra's error in one line. Hydra names the key only in its message."""
    message = str(error)
    missing = re.search(r"Could not find '(.*)/(.*)'", message)
    if isinstance(error, MissingConfigException) and missing and error.options:
        close = difflib.get_close_matches(missing[2], error.options, n=1)
        hint = f"did you mean {close[0]}? " if close else ""
        choices = ", ".join(error.options)
        if missing[1] in ("embedding", "encoder", "decoder", "loss"):
            choices += ", or give your own with plugins=[FILE]"
        return QAError(f"{missing[1]}={missing[2]}: no such option; {hint}Choose from {choices}")
    if unknown := re.search(r"Could not override '(.*?)'", message):
        passed = {"trainer": "Lightning", "optimizer": "torch", "callbacks": "Lightning"}
        to = passed.get(unknown[1].partition(".")[0])
        hint = f"to pass it to {to}, put + before it" if to else "see --help"
        return QAError(f"{unknown[1]}: there is no such key; {hint}")
    if ambiguous := re.search(r"Ambiguous value for argument '(.*)'", message):
        return QAError(f"{ambiguous[1]}: add -m to try each value, or quote it: key=\"'a,b'\"")
    if typed := getattr(error, "override", None):
        return QAError(f"{typed}: expected key=value; quote special characters: key=\"'a b'\"")
    if key := getattr(error, "full_key", None):
        return QAError(f"{key}: {message.splitlines()[0]}")
    cause = f": {one_line(error.__cause__)}" if error.__cause__ and "\n" not in message else ""
    return QAError((one_line(error) + cause).partition(" Config search path")[0])
