"""Points in long work at which its caller can suspend it, or end it by raising."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# Other questions may be answered during a pause, so no lock may be held across one.
on_pause: ContextVar[Callable[[], None]] = ContextVar("on_pause", default=lambda: None)


def pausing(items: Iterable[T]) -> Iterator[T]:
    """Calls `on_pause` before each item."""
    pause = on_pause.get()
    for item in items:
        pause()
        yield item


class WithPauses(list[T]):
    """A list that pauses before each item, also when a library goes through it."""

    def __iter__(self) -> Iterator[T]:
        return pausing(super().__iter__())
