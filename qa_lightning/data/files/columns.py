"""Which of a record's keys holds what. Names such as `turns.0.text` reach into its fields."""

import functools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from qa_lightning.errors import QAError

NAMES = {  # each role's usual names, with SQuAD's first
    "question": ("question", "question_text", "query"),
    "context": ("context", "passage", "paragraph", "text", "document"),
    "answer": ("answers", "answer", "answer_text", "answers_text"),
    "answer_start": (
        *("answer_start", "answers_answer_start", "answer_answer_start", "start", "start_offset"),
    ),
    "answer_end": ("answer_end", "end_offset"),
    "id": ("id", "qid", "question_id"),
    "title": ("title",),
    "is_impossible": ("is_impossible",),
}
TEXTS = ("question", "context")
_ABSENT = object()
ColumnNames = str | Mapping[str, str | None] | None


class Columns:
    def __init__(self, chosen: ColumnNames = None, needs_context: bool = True) -> None:
        """`chosen` is `question=Frage,context=Text`, or a dict.

        In a file that has a chosen name, that name replaces the role's usual ones.
        """
        chosen = _parsed(chosen) if isinstance(chosen, str) else chosen
        self.chosen = {role: name for role, name in (chosen or {}).items() if name is not None}
        for role, name in self.chosen.items():
            if role not in NAMES or not (isinstance(name, str) and name.strip()):
                roles = ", ".join(NAMES)
                raise QAError(f"columns: {role}: expected ROLE=NAME, with a role of {roles}")
        self.needed = TEXTS if needs_context else ("question",)
        self.assumed: dict[str, str] = {}  # what the file itself has said
        self.seen: dict[str, None] = {}  # every key so far
        self.roles = functools.cache(self._roles)

    def _roles(self, keys: tuple[Any, ...]) -> dict[str, list[Any]]:
        """For each role, the keys that may hold it."""
        chosen = {}
        for role, name in (*self.assumed.items(), *self.chosen.items()):
            if (key := _key_named(name, keys)) is not None:
                chosen[role] = key
        if "answer" in chosen and (start := _key_named(f"{chosen['answer']}_start", keys)):
            chosen.setdefault("answer_start", start)  # as `prediction_start` goes with `prediction`
        free = {key: _stem(key) for key in keys if key not in chosen.values()}
        found = {
            role: [key for name in names for key, stem in free.items() if stem == name]
            for role, names in NAMES.items()
        }
        found |= {role: [key] for role, key in chosen.items()}
        texts = [key for key, stem in free.items() if stem == "text"]
        contexts = [key for key in found["context"] if key not in texts]
        if texts and contexts and found["answer_start"] and not found["answer"]:
            found |= {"context": contexts, "answer": texts}  # SQuAD's answer, flattened
        return found

    def assume(self, role: str, name: str) -> None:
        if self.assumed.get(role) != name:
            self.assumed[role] = name
            self.roles.cache_clear()

    def are_among(self, keys: Iterable[Any], *roles: str) -> bool:
        found = self.roles(tuple(keys))
        return all(found[role] for role in roles)

    def get(self, record: Mapping[Any, Any], role: str, place: str) -> Any:
        """None where it is missing. Two keys that disagree on it are an error."""
        keys = self.roles(tuple(record))[role]
        if len(keys) < 2:
            return as_plain(record[keys[0]]) if keys else None
        values = {key: as_plain(record[key]) for key in keys}
        if values[keys[0]] is None and role in TEXTS and _is_squads(keys[0], role):
            return None  # a blank text, for which a page number or a file name is no substitute
        filled = [(key, value) for key, value in values.items() if value is not None]
        for other in filled[1:]:
            if not _goes_before(filled[0], other, role):
                raise two_candidates(place, role, filled[0][0], other[0])
        return filled[0][1] if filled else None

    def lacking(self, role: str, keys: Iterable[Any]) -> str:
        names = _names_in(keys) if isinstance(keys, Mapping) else map(str, keys)
        shown = ", ".join(name[:40] for name in islice(names, 12))
        return (
            f"no {self.chosen.get(role, role)!r} among its fields ({shown}); "
            f"name the one that holds it with {_option(role)}"
        )


def check_columns(
    names: ColumnNames, fields: Mapping[Any, Collection[Any]], roles: Collection[str] = NAMES
) -> None:
    """Each name that the user chose must be among the `fields` of one of the files at least."""
    columns = Columns(names)
    for role, name in columns.chosen.items():
        if role in roles and all(_key_named(name, keys) is None for keys in fields.values()):
            source, keys = next(iter(fields.items()))
            others = ", like the other files, has" if len(fields) > 1 else ":"
            raise QAError(f"{source}{others} {columns.lacking(role, keys)}")


def two_candidates(place: str, role: str, first: Any, second: Any) -> QAError:
    return QAError(
        f"{place}: both {first!r} and {second!r} could be the {role}; "
        f"name the one that is with {_option(role)}"
    )


def _parsed(text: str) -> dict[str, str]:
    chosen: dict[str, str] = {}
    for pair in filter(None, re.split(r",(?=\s*\w+\s*=)", text)):
        role, _, name = pair.partition("=")
        if chosen.setdefault(role.strip(), name) != name:
            raise QAError(f"columns: {role.strip()}: is given twice")
    return chosen


def _goes_before(first: tuple[Any, Any], second: tuple[Any, Any], role: str) -> bool:
    """Of two keys with their values. SQuAD's name for a role settles it, but for a longer text."""
    (key, value), (other_key, other) = first, second
    if str(value) == str(other):
        return True
    if not _is_squads(key, role) or _is_squads(other_key, role):
        return False
    return not (role in TEXTS and isinstance(other, str) and len(other) >= len(str(value)))


def _is_squads(key: Any, role: str) -> bool:
    return _stem(key) == NAMES[role][0]


def _option(role: str) -> str:
    return f"--columns {role}=NAME (data.columns in training)"


def _key_named(name: str, keys: Collection[Any]) -> Any:
    return name if name in keys else next((k for k in keys if _plain(k) == _plain(name)), None)


def _stem(key: Any) -> str:
    """Without the column's number, which a sheet's reader adds to a name that is repeated."""
    return re.sub(r"_column_\d+$", "", _plain(key))


def as_plain(value: Any) -> Any:
    """NumPy's arrays and numbers as Python's, and every kind of missing value as None."""
    if isinstance(value, str):
        return value if value and not value.isspace() else None
    value = value.tolist() if hasattr(value, "tolist") else value
    missing = type(value).__name__ in ("NAType", "NaTType") or value != value
    return None if missing else value


def _plain(key: Any) -> str:
    return re.sub(r"[\s._-]+", "_", str(key).strip().casefold())


def reached(record: Mapping[Any, Any], names: Iterable[str]) -> Mapping[Any, Any]:
    """The record, and each of `names` that leads into it as a field of its own."""
    paths = {name: name.split(".") for name in names if "." in name and name not in record}
    found = {name: _follow(record, path) for name, path in paths.items()}
    found = {name: value for name, value in found.items() if value is not _ABSENT}
    return {**record, **found} if found else record


def _names_in(record: Mapping[Any, Any], levels: int = 3) -> Iterator[str]:
    """For a message. A field that holds fields is replaced by those."""
    for key, value in record.items():
        if levels > 1 and isinstance(value, Mapping) and value:
            yield from (f"{key}.{name}" for name in _names_in(value, levels - 1))
        else:
            yield str(key)


def _follow(value: Any, path: list[str]) -> Any:
    """A number picks one item of a list, and a name is looked up in each of its items."""
    if not path:
        return value
    step, *rest = path
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return _follow(value[step], rest) if step in value else _ABSENT
    if not isinstance(value, list | tuple):
        return _ABSENT
    if step.isdecimal():
        return _follow(value[int(step)], rest) if int(step) < len(value) else _ABSENT
    items = [_follow(item, path) for item in value]
    return _ABSENT if any(item is _ABSENT for item in items) else items
