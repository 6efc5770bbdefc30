"""Writing a file whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dolphinlab.errors import InputError


def _make_parent(path: Path) -> None:
    if not os.path.isdir(os.path.dirname(path)):  # asking is several times quicker than trying
        path.parent.mkdir(parents=True, exist_ok=True)


def move(source: Path, target: Path, *, blame: Path) -> None:
    """Rename a file in one step. A failure names `blame`: the one of the two that the user knows."""
    try:
        _make_parent(target)
        os.replace(source, target)
    except OSError as error:
        hint = " If it is open in another program, close it." if isinstance(error, PermissionError) else ""
        raise InputError(f"Cannot write {blame}: {error.strerror}.{hint}") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write to; it takes the place of `path` only if the block ends well."""
    _make_parent(path)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        move(scratch, path, blame=path)
    except BaseException:
        scratch.unlink(missing_ok=True)
        raise


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
