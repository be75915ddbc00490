"""Whether a hyphen at a line's end belongs to its word."""

from collections.abc import Iterable, Sequence
from functools import reduce

import regex

from qa_lightning.data.text.plain import SPACELESS, SUSPENDED

_WORD = regex.compile(r"\w+(?:-\w+)*")
_BROKEN = regex.compile(r"(?r)(\w+(?:-\w+)*)[-\u2010\xad]\Z")
_SPACELESS = regex.compile(rf"{SPACELESS}{{2}}")
_KEEP_THEIRS = ("half", "self", "well")
_SHORTEST_PART = 4  # letters; many shorter words are syllables too


class Hyphens:
    """The other words of a document are the dictionary."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._words: set[str] = set()
        broken = False
        for line in lines:
            words = _WORD.findall(line.lower())
            if broken:
                del words[:1]
            if broken := bool(_BROKEN.search(line)):
                del words[-1:]
            self._words.update(words)

    def ended(self, line: str, following: str) -> str:
        """The `line`, with what parts it from the `following` one once they are joined."""
        broken, rest = _BROKEN.search(line), _WORD.match(following)
        if not broken or not rest or regex.match(SUSPENDED, following):
            return line if _SPACELESS.match(line[-1] + following[0]) else f"{line} "
        if line.endswith("\xad") or self._belongs(broken[1], rest[0]):
            return line
        return f"{line[:-1]}\xad"

    def unwrapped(self, lines: Sequence[str]) -> str:
        return reduce(lambda text, line: self.ended(text, line) + line, lines)

    def _belongs(self, first: str, rest: str) -> bool:
        if f"{first}-{rest}".lower() in self._words:
            return True
        if (first + rest).lower() in self._words:
            return False
        if not (first[-1].islower() and rest[0].islower()) or "-" in first + rest:
            return True
        are_words = all(
            len(x) >= _SHORTEST_PART and x.lower() in self._words for x in (first, rest)
        )
        return are_words or first.lower() in _KEEP_THEIRS
