"""A user's own functions for describing or grouping calls: what they get, and what they must give."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dolphinlab.discovery.calltypes.cues import stretch
from dolphinlab.discovery.calltypes.grouping import by_size
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.errors import InputError


class Call(NamedTuple):
    """What a function `describe` gets."""

    level_db: np.ndarray  # [frame, bin], above the background, without other animals' whistles
    contour_hz: np.ndarray  # the fundamental in each frame; empty unless the call is tonal
    scales: Scales


@dataclass(frozen=True, repr=False)
class OwnFunction:
    """A function with the record that a result keeps of it. Stored source is to be read, and is never run."""

    name: str
    source: str
    function: Callable[..., Any] | None = field(default=None, compare=False)

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "OwnFunction":
        if isinstance(function, OwnFunction):
            return function
        try:
            source = inspect.getsource(function)
        except (OSError, TypeError):  # typed at a prompt, or not written in Python
            source = ""
        return cls(getattr(function, "__name__", type(function).__name__), source, function)

    def record(self) -> dict[str, str]:
        return {"name": self.name, "source": self.source}

    def require(self) -> Callable[..., Any]:
        if self.function is None:
            raise InputError(
                f"This study was made with your function {self.name}, which a folder cannot hold. "
                "Give it again in Python, as Study.open(folder, describe=...) or group=..."
            )
        return self.function

    def __call__(self, argument: Any) -> Any:
        return self.require()(argument)

    def __repr__(self) -> str:
        return self.name


def own_description(describe: OwnFunction, call: Call, dimensions: int | None = None) -> np.ndarray:
    """What the function makes of a call, a vector or [frame, dimension], as [step, dimension]."""
    given = np.atleast_2d(describe(call))
    if given.ndim > 2 or not given.size or given.dtype.kind not in "biuf" or not np.isfinite(given).all():
        raise InputError(
            f"{describe.name} must give finite numbers for every call, as a vector or as [frame, dimension]. "
            f"It gave {given!r:.80}. Note that only a tonal call has a contour."
        )
    if dimensions not in (None, given.shape[1]):
        raise InputError(
            f"{describe.name} gave {dimensions} numbers for one call and {given.shape[1]} for another. "
            "For a value in each frame, give a column: values[:, None]."
        )
    return stretch(given.astype(np.float32))


def own_groups(group: OwnFunction, distances: np.ndarray) -> np.ndarray:
    """The function's labels, numbered from the largest group. A negative label means no group."""
    labels = np.asarray(group(distances.astype(float)))
    if labels.shape != (len(distances),) or labels.dtype.kind not in "biu":
        raise InputError(
            f"{group.name} must give a whole number for each of {len(distances)} calls, not {labels!r:.80}."
        )
    return by_size(labels.astype(int))
