"""What a spreadsheet makes of an answer that looks to it like a date, a number or a formula."""

import re

_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_RETYPED = re.compile(
    rf"""
    \d\d?-{_MONTH}(-\d+)? | {_MONTH}-\d\d                  # 5-Mar, Jun-87
    | (\d\d?[/.]\d\d?[/.]\d+ | \d{{4}}-\d\d-\d\d)(\ [\d:]+)?  # 3/5/2024, 2024-03-05 00:00
    | \d\d?:\d\d:00(\ [AP]M)? | \d\d?:00\ [AP]M            # 3:16:00 for a verse, 9:00 AM
    | \d([.,]\d+)?E[+-]\d+                                 # 1.23E+11 for a long number
    | \d+[.,]\d0% | \#(NAME\?|VALUE!|REF!|DIV/0!)          # 12.50%, a formula's error
    """,
    re.VERBOSE,
)
REMEDY = "format the column as text, and enter them again"


def is_retyped(answer: str, context: str) -> bool:
    answer = answer.strip()
    suspect = _RETYPED.fullmatch(answer) or (
        answer.isdecimal() and _with_zeros(answer).search(context)
    )
    return bool(suspect) and not re.search(rf"(?<![\w.,]){re.escape(answer)}(?!\w)", context)


def lost_its_zeros(answer: str, context: str, start: int | None) -> bool:
    """Whether the answer's offset points at it with zeros in front."""
    if start is None or start < 0 or not answer.isdecimal():
        return False
    return bool(_with_zeros(answer).match(context, start))


def _with_zeros(digits: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.,])0+{digits}(?!\w)")
