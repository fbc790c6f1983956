"""The error that commands show to users without a traceback."""


class RestoreError(Exception):
    """A problem the user can fix. The message names the cause and the cure."""


class UnsupportedError(RestoreError):
    """A sampler cannot work with this task or prior. A sweep skips such a job and lists it."""


def require(condition: object, message: str) -> None:
    """Raise `RestoreError(message)` unless `condition` holds."""
    if not condition:
        raise RestoreError(message)


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:200] if lines else type(error).__name__
