"""From the whistle map to pieces of line that no other line comes near (lesson 3)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit

from dolphinlab.discovery.calls.whistle_map import WhistleMap

_PEAK = -1.9  # log odds from which a cell may be on a whistle: a chance of 13%
_FITS = 2.5  # the misfit within which a peak may continue another
_LEAD = 1.5  # by which it must do so better than any rival
_SURENESS = 0.8  # what a unit of log odds makes up for, in misfit
_ON_BINS, _ECHO_FRAMES = 2.0, 3  # a point lies on a line that passed this near it, this lately
_LEAST_EVIDENCE = 0.9  # the chances along a piece must add up to this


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
def along(layer: np.ndarray, starts: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """A layer's value at each point of these lines. Beyond the band, its edge counts."""
    values, top = np.empty(len(bins), np.float32), layer.shape[1] - 1
    for i, start in enumerate(starts):
        for k in range(edges[i], edges[i + 1]):
            values[k] = layer[start + k - edges[i], min(max(int(bins[k] + 0.5), 0), top)]
    return values


@njit(cache=True, nogil=True)
def shared(starts: np.ndarray, edges: np.ndarray, bins: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """For each point, whether it lies on a stronger line or on that line's echo."""
    on, stops = np.zeros(len(bins), np.bool_), starts + np.diff(edges)
    for i in range(len(starts)):
        for j in range(i + 1, np.searchsorted(starts, stops[i])):
            weak, strong = (j, i) if strengths[j] <= strengths[i] else (i, j)
            theirs = bins[edges[strong] : edges[strong + 1]]
            for frame in range(starts[j], min(stops[i], stops[j])):
                at, own = frame - starts[strong], edges[weak] + frame - starts[weak]
                nearby = theirs[max(0, at - _ECHO_FRAMES) : at + 2]
                on[own] |= nearby.min() - _ON_BINS < bins[own] < nearby.max() + _ON_BINS
    return on


@njit(cache=True, nogil=True)
def peaks(line: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Rows of (frame, bin, bins per frame, log odds) for each summit of the map along frequency."""
    found, bins = [], line.shape[1]
    for t in range(len(line)):
        row = line[t]
        for f in range(bins):
            if row[f] > _PEAK:
                pace = np.sinh(slope[t, f])
                reach = 1 + int(1.2 * abs(pace))  # a steep line is broad, and its top uneven
                summit = True
                for other in range(max(0, f - reach), min(bins, f + reach + 1)):
                    same_line = abs(other - f) <= 1 or abs(slope[t, other] - slope[t, f]) < 1
                    if same_line and (row[other] > row[f] or (row[other] == row[f] and other < f)):
                        summit = False
                if summit:
                    below, above = row[max(f - 1, 0)], row[min(f + 1, bins - 1)]
                    between = 0.5 * (above - below) / (2 * row[f] - below - above + 1e-6)
                    found.extend([float(t), f + between, np.float64(pace), np.float64(row[f])])
    return np.array(found).reshape(-1, 4)


@njit(cache=True, nogil=True)
def _misfit(before: np.ndarray, after: np.ndarray) -> float:
    """How badly one peak continues another, in place and in direction."""
    off_course = after[1] - before[1] - (before[2] + after[2]) / 2
    turn = np.arcsinh(after[2]) - np.arcsinh(before[2])
    return abs(off_course) / (1 + 0.5 * max(abs(before[2]), abs(after[2]))) + 0.5 * abs(turn)


@njit(cache=True, nogil=True)
def _following(points: np.ndarray) -> np.ndarray:
    """For each peak, the one in the next frame that continues it beyond doubt, or -1."""
    # Looking ahead (0) and back (1): each peak's best partner, that one's cost, and the runner-up's.
    partner = np.full((2, len(points)), -1)
    best, second = np.full((2, len(points)), np.inf), np.full((2, len(points)), np.inf)
    for i in range(len(points)):
        for j in range(i + 1, len(points)):
            if points[j, 0] > points[i, 0] + 1:
                break
            if points[j, 0] == points[i, 0]:
                continue
            misfit = _misfit(points[i], points[j])
            for way, own, other in ((0, i, j), (1, j, i)):
                cost = misfit - _SURENESS * min(points[other, 3], 0.5)
                second[way, own] = min(second[way, own], max(cost, best[way, own]))
                if cost < best[way, own]:
                    best[way, own], partner[way, own] = cost, other if misfit < _FITS else -1
    following, clear = partner[0].copy(), second > best + _LEAD
    for i, j in enumerate(partner[0]):
        if j >= 0 and not (partner[1, j] == i and clear[0, i] and clear[1, j]):
            following[i] = -1
    return following


@njit(cache=True, nogil=True)
def _chains(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count, following = len(points), _following(points)
    first = np.ones(count, np.bool_)
    for after in following:
        if after >= 0:
            first[after] = False
    starts, edges = np.empty(count, np.int64), np.zeros(count + 1, np.int64)
    bins, pieces = np.empty(count, np.float32), 0
    for head in np.flatnonzero(first):
        at, filled, evidence = head, edges[pieces], 0.0
        while at >= 0:
            bins[filled] = points[at, 1]
            evidence += 1 / (1 + np.exp(-points[at, 3]))
            at, filled = following[at], filled + 1
        if filled - edges[pieces] > 1 and evidence > _LEAST_EVIDENCE:
            starts[pieces], edges[pieces + 1] = int(points[head, 0]), filled
            pieces += 1
    return starts[:pieces], edges[: pieces + 1], bins[: edges[pieces]]


def find_pieces(seen: WhistleMap) -> Lines:
    """Chains of peaks from frame to frame, which end wherever there is a choice."""
    return Lines(*_chains(peaks(seen.line, seen.slope)))
