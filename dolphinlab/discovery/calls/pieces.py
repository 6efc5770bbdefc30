"""From the whistle map to pieces of line that no other line comes near (lesson 3)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit

from dolphinlab.discovery.calls.whistle_map import WhistleMap

_PEAK = -1.9  # log odds from which a cell may be on a whistle: a chance of 13%
_FITS, _RIVALS = 2.0, 3.5  # misfits within which a peak continues another, or competes for that
_FEWEST = 2  # frames in a piece


class Lines(NamedTuple):
    """Lines in order of start. Line i has a point in each frame from `starts[i]` on."""

    starts: np.ndarray
    edges: np.ndarray  # its points are bins[edges[i] : edges[i + 1]]
    bins: np.ndarray

    @property
    def stops(self) -> np.ndarray:
        return self.starts + np.diff(self.edges)

    def each(self) -> Iterator[tuple[int, np.ndarray]]:
        """The start and the points of each."""
        return zip(self.starts.tolist(), np.split(self.bins, self.edges[1:-1]))


@njit(cache=True, nogil=True)
def peaks(line: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Rows of (frame, bin, bins per frame) for each summit of the map along frequency."""
    found, bins = [], line.shape[1]
    for t in range(len(line)):
        row = line[t]
        for f in range(bins):
            if row[f] > _PEAK:
                pace = np.sinh(slope[t, f])
                reach = 1 + int(0.5 * abs(pace))  # a steep line is broad, and its top uneven
                summit = True
                for other in range(max(0, f - reach), min(bins, f + reach + 1)):
                    same_line = abs(other - f) <= 1 or abs(slope[t, other] - slope[t, f]) < 1
                    if same_line and (row[other] > row[f] or (row[other] == row[f] and other < f)):
                        summit = False
                if summit:
                    below, above = row[max(f - 1, 0)], row[min(f + 1, bins - 1)]
                    between = 0.5 * (above - below) / (2 * row[f] - below - above + 1e-6)
                    found.extend([float(t), f + between, np.float64(pace)])
    return np.array(found).reshape(-1, 3)


@njit(cache=True, nogil=True)
def _misfit(before: np.ndarray, after: np.ndarray) -> float:
    """How badly one peak continues another, in place and in direction."""
    off_course = after[1] - before[1] - (before[2] + after[2]) / 2
    turn = np.arcsinh(after[2]) - np.arcsinh(before[2])
    return abs(off_course) / (1 + 0.4 * max(abs(before[2]), abs(after[2]))) + 0.7 * abs(turn)


@njit(cache=True, nogil=True)
def _chains(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count = len(points)
    following, ahead, behind = np.full(count, -1), np.zeros(count, np.int64), np.zeros(count, np.int64)
    for i in range(count):
        for j in range(i + 1, count):
            if points[j, 0] > points[i, 0] + 1:
                break
            misfit = _misfit(points[i], points[j])
            if points[j, 0] > points[i, 0] and misfit < _RIVALS:
                ahead[i] += 1
                behind[j] += 1
                if misfit < _FITS:
                    following[i] = j
    first = np.ones(count, np.bool_)
    for i in range(count):
        if following[i] >= 0 and ahead[i] == 1 and behind[following[i]] == 1:
            first[following[i]] = False
        else:
            following[i] = -1
    starts, edges = np.empty(count, np.int64), np.zeros(count + 1, np.int64)
    bins, pieces = np.empty(count, np.float32), 0
    for head in np.flatnonzero(first):
        at, filled = head, edges[pieces]
        while at >= 0:
            bins[filled] = points[at, 1]
            at, filled = following[at], filled + 1
        if filled - edges[pieces] >= _FEWEST:
            starts[pieces], edges[pieces + 1] = int(points[head, 0]), filled
            pieces += 1
    return starts[:pieces], edges[: pieces + 1], bins[: edges[pieces]]


def find_pieces(seen: WhistleMap) -> Lines:
    """Chains of peaks from frame to frame, which end wherever there is a choice."""
    return Lines(*_chains(peaks(seen.line, seen.slope)))
