"""Parts of messages."""

from collections.abc import Iterable


def listed(items: Iterable[object], limit: int = 10) -> str:
    """A list for a message, cut short if it is long."""
    names = [str(item) for item in items]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
