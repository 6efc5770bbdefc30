"""What a run has to say: kept for its report, and shown in a notebook."""

import logging
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("dolphinlab")


@contextmanager
def kept_warnings() -> Iterator[list[str]]:
    """Yield a list that receives each warning of this thread, also where the user has muted the logger."""
    notes: list[str] = []
    thread, own_level, shown_from = threading.get_ident(), log.level, log.getEffectiveLevel()

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING and record.thread == thread:
            notes.append(record.getMessage())
        return record.levelno >= shown_from

    log.addFilter(keep)
    log.setLevel(min(shown_from, logging.WARNING))
    try:
        yield notes
    finally:
        log.setLevel(own_level)
        log.removeFilter(keep)


def as_lines(notes: Iterable[str]) -> str:
    """The text of notes.txt: one line for each note."""
    return "".join(f"{' '.join(note.split())}\n" for note in notes)


def in_notebook() -> bool:
    """Whether a Jupyter kernel runs us. It shows standard error in a red box, as if all were a failure."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


@contextmanager
def shown_in_notebook() -> Iterator[None]:
    """In a notebook, print our decisions and warnings, unless the user has set up logging."""
    if not in_notebook() or log.hasHandlers():
        yield
        return
    handler, own_level = logging.StreamHandler(sys.stdout), log.level
    log.addHandler(handler)
    log.setLevel(own_level or logging.INFO)
    try:
        yield
    finally:
        log.setLevel(own_level)
        log.removeHandler(handler)
