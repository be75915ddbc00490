"""Limits on size, so that a small archive cannot take all the memory, nor the cache the disk."""

import os
from typing import NamedTuple

from qa_lightning.errors import QAError


class Limit(NamedTuple):
    variable: str  # the environment variable that replaces `default`
    default: int
    what: str

    @property
    def value(self) -> int:
        chosen = os.environ.get(self.variable) or str(self.default)
        if not (chosen.isdecimal() and 0 < int(chosen) < 10**12):
            raise QAError(f"{self.variable}={chosen}: expected a whole number above 0")
        return int(chosen)

    def exceeded(self, source: object) -> QAError:
        return QAError(
            f"{source}: has more than {self.value:,} {self.what}; if that is as it should be, "
            f"raise the limit with {self.variable}"
        )


UNPACKED_MB = Limit("QA_MAX_UNPACKED_MB", 2_000, "MB when it is unpacked")
RECORDS = Limit("QA_MAX_RECORDS", 1_000_000, "records")
VECTORS_MB = Limit("QA_MAX_VECTORS_MB", 16_000, "MB when it is unpacked")
VECTOR_LINES = Limit("QA_MAX_VECTOR_LINES", 10_000_000, "lines")
CACHE_MB = Limit("QA_MAX_CACHE_MB", 10_000, "MB")
DOCUMENT_MB = Limit("QA_MAX_DOCUMENT_MB", 200, "MB")
PACKING = Limit("QA_MAX_PACKING", 100, "times its size when it is unpacked")
DOCUMENTS_MB = Limit("QA_MAX_DOCUMENTS_MB", 500, "MB of text")
