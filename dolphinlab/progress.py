"""Progress bars for long work."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Show a bar once the work has taken two seconds; in a log or a notebook, refresh it rarely."""
    interval_s = 0.2 if sys.stderr.isatty() else 5.0
    return tqdm(items, desc=label, total=total, delay=2, leave=False, mininterval=interval_s)
