"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something in the user's files or settings. The message names the cause and, where known, the fix."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()  # what a notebook shows in place of a traceback


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn the system's complaints, such as a full disk or a forbidden folder, into an InputError."""
    try:
        yield
    except OSError as error:
        place = f"Cannot use {error.filename}: " if error.filename else ""
        raise InputError(f"{place}{error.strerror or error}.") from error
