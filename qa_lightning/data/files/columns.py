"""Which of a record's keys holds what."""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

from qa_lightning.errors import QAError

NAMES = {  # each role's usual names, the likeliest first
    "question": ("question", "question_text", "query"),
    "context": ("context", "passage", "paragraph", "text", "document"),
    "answer": ("answers", "answer", "answer_text", "answers_text"),
    "answer_start": ("answer_start", "answers_answer_start", "answer_answer_start", "start"),
    "id": ("id", "qid", "question_id"),
    "title": ("title",),
    "is_impossible": ("is_impossible",),
}
ColumnNames = str | Mapping[str, str | None] | None


class Columns:
    def __init__(self, chosen: ColumnNames = None) -> None:
        """`chosen` is `question=Frage,context=Text`, or a dict. It comes before the usual names."""
        if isinstance(chosen, str):
            pairs = (each.partition("=") for each in re.split(r",(?=\s*\w+\s*=)", chosen) if each)
            chosen = {role.strip(): name for role, _, name in pairs}
        self.chosen = {role: name for role, name in (chosen or {}).items() if name is not None}
        for role, name in self.chosen.items():
            if role not in NAMES or not (isinstance(name, str) and name.strip()):
                roles = ", ".join(NAMES)
                raise QAError(f"columns: {role}: expected ROLE=NAME, with a role of {roles}")
        self.seen: dict[str, None] = {}  # every key so far
        self.roles = functools.cache(self._roles)

    def _roles(self, keys: tuple[Any, ...]) -> dict[str, list[Any]]:
        """For each role, the keys that may hold it."""
        plain = {_plain(key): key for key in reversed(keys)}
        chosen = {role: plain[_plain(n)] for role, n in self.chosen.items() if _plain(n) in plain}
        found = {
            role: [plain[n] for n in names if n in plain and plain[n] not in chosen.values()]
            for role, names in NAMES.items()
        }
        found["context"], found["question"] = found["context"][:1], found["question"][:1]
        return found | {role: [key] for role, key in chosen.items()}

    def assume(self, role: str, name: str) -> None:
        self.chosen[role] = name
        self.roles.cache_clear()

    def are_among(self, keys: Iterable[Any], *roles: str) -> bool:
        found = self.roles(tuple(keys))
        return all(found[role] for role in roles)

    def get(self, record: Mapping[Any, Any], role: str) -> Any:
        """None where it is missing."""
        values = (as_plain(record[key]) for key in self.roles(tuple(record))[role])
        return next((value for value in values if value is not None), None)

    def lacking(self, role: str, keys: Iterable[Any]) -> str:
        shown = ", ".join(str(key)[:30] for key in list(keys)[:12])
        return (
            f"no {self.chosen.get(role, role)!r} among its fields ({shown}); "
            f"name the one that holds it with --columns {role}=NAME (data.columns in training)"
        )


def as_plain(value: Any) -> Any:
    """NumPy's arrays and numbers as Python's, and every kind of missing value as None."""
    if isinstance(value, str):
        return value if value and not value.isspace() else None
    value = value.tolist() if hasattr(value, "tolist") else value
    missing = type(value).__name__ in ("NAType", "NaTType") or value != value
    return None if missing else value


def _plain(key: Any) -> str:
    return re.sub(r"[\s._-]+", "_", str(key).strip().casefold())
