"""Stretches of frames, as rows of (start, stop)."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d

from dolphinlab.discovery.sound.scales import Scales


def runs(mask: np.ndarray) -> np.ndarray:
    """The start and stop of each run of True."""
    padded = np.concatenate([[False], mask, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def join(spans: np.ndarray, gap: int) -> np.ndarray:
    """Merge neighbouring spans that lie no more than `gap` frames apart."""
    if len(spans) < 2:
        return spans
    apart = spans[1:, 0] - spans[:-1, 1] > gap
    return np.column_stack([spans[np.r_[True, apart], 0], spans[np.r_[apart, True], 1]])


def depth(spans: np.ndarray, frames: int) -> np.ndarray:
    """How many of the spans hold each frame, in the smallest integers that will do: a day has many frames."""
    edges = spans.clip(0, frames).ravel()
    order = np.argsort(edges, kind="stable")
    counts = np.concatenate(
        [[0], np.cumsum(np.where(order % 2, -1, 1))]
    )  # a start adds one, and a stop takes it
    lengths = np.diff(np.concatenate([[0], edges[order], [frames]]))
    return counts.astype(np.min_scalar_type(-counts.max() - 1)).repeat(lengths)


def cut(strength: np.ndarray, scales: Scales, first: int) -> list[tuple[int, int]]:
    """Cut what outlasts any call at its weakest frames. It begins at the recording's frame `first`."""
    longest, shortest = scales.frames(scales.max_call_s), scales.frames(scales.min_call_s)
    if len(strength) <= longest:
        return [(0, len(strength))]
    weakness = -np.convolve(strength, np.ones(max(1, shortest)), "same").round(2)
    weakest = weakness == maximum_filter1d(weakness, longest // 2 + 1)
    edges = [0, *runs(weakest)[:, 0], len(strength)]
    # What is still too long is cut by the recording's clock, so that no cut depends on the block.
    clock = [
        t
        for a, b in pairwise(edges)
        if b - a > longest
        for t in range(a + -(a + first) % longest, b, longest)
    ]
    return list(pairwise(sorted({*edges, *clock})))
