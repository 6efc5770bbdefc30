"""Writing a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dolphinlab.errors import InputError


def move(source: Path, target: Path, *, blame: Path) -> None:
    """Rename a file in one step. A failure names `blame`: the one of the two that the user knows."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        os.replace(source, target)
    except OSError as error:
        hint = " If it is open in another program, close it." if isinstance(error, PermissionError) else ""
        raise InputError(f"Cannot write {blame}: {error.strerror}.{hint}") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write to; it takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        move(scratch, path, blame=path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
