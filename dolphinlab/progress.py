"""Progress bars for long work."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

from dolphinlab.notes import in_notebook

T = TypeVar("T")


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Show a bar once the work has taken two seconds; in a log, refresh it rarely."""
    stream = sys.stdout if in_notebook() else sys.stderr
    interval_s = 0.5 if in_notebook() or stream.isatty() else 5.0
    return tqdm(items, desc=label, total=total, delay=2, leave=False, mininterval=interval_s, file=stream)
