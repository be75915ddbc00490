"""Fields inside other fields, by names such as `item.question` and `turns.0.text`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_ABSENT = object()


def reached(record: Mapping[Any, Any], names: Iterable[str]) -> Mapping[Any, Any]:
    """The record, and each of `names` that leads into it as a field of its own."""
    paths = {name: name.split(".") for name in names if "." in name and name not in record}
    found = {name: _follow(record, path) for name, path in paths.items()}
    found = {name: value for name, value in found.items() if value is not _ABSENT}
    return {**record, **found} if found else record


def names_in(record: Mapping[Any, Any], levels: int = 3) -> Iterator[str]:
    """For a message. A field that holds fields is replaced by those."""
    for key, value in record.items():
        if levels > 1 and isinstance(value, Mapping) and value:
            yield from (f"{key}.{name}" for name in names_in(value, levels - 1))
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
