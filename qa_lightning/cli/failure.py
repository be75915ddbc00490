"""How both programs end on bad input: one line, and a non-zero exit."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from qa_lightning.errors import QAError, one_line


def complain(error: BaseException, where: str = "") -> None:
    print(f"error: {where}{one_line(error)}", file=sys.stderr, flush=True)


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except (QAError, OSError) as error:
        complain(error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
