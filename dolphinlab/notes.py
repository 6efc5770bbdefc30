"""Keeping the warnings of a run, so that its report shows all that its terminal did."""

import logging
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
