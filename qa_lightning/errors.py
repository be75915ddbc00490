"""The error for bad input."""


class QAError(Exception):
    """Something the user can mend. Its message is one line: the file or key, then the cause."""


def one_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return " ".join(part.strip() for part in str(error).splitlines() if part.strip())
