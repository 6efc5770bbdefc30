"""From the whistle map to pieces of line that no other line comes near (lesson 3)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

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
    for i in range(len(starts)):
        for k in range(edges[i], edges[i + 1]):
            values[k] = layer[starts[i] + k - edges[i], min(max(int(bins[k] + 0.5), 0), top)]
    return values


@njit(cache=True, nogil=True)
def shared(starts: np.ndarray, edges: np.ndarray, bins: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """For each point, whether it lies on a stronger line or on that line's echo."""
    on = np.zeros(len(bins), np.bool_)
    for i in range(len(starts)):
        stop = starts[i] + edges[i + 1] - edges[i]
        for j in range(i + 1, len(starts)):
            if starts[j] >= stop:
                break
            weak, strong = (j, i) if strengths[j] <= strengths[i] else (i, j)
            for frame in range(starts[j], min(stop, starts[j] + edges[j + 1] - edges[j])):
                at, own = edges[strong] + frame - starts[strong], edges[weak] + frame - starts[weak]
                low = high = bins[at]
                for nearby in range(max(edges[strong], at - _ECHO_FRAMES), min(edges[strong + 1], at + 2)):
                    low, high = min(low, bins[nearby]), max(high, bins[nearby])
                on[own] |= low - _ON_BINS < bins[own] < high + _ON_BINS
    return on


@njit(cache=True, nogil=True)
def _summits(line: np.ndarray, slope: np.ndarray, found: np.ndarray) -> int:
    count, bins = 0, line.shape[1]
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
                    peak, count = found[count], count + 1
                    peak[0], peak[1], peak[2], peak[3] = t, f + between, pace, row[f]
    return count


def peaks(line: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Rows of (frame, bin, bins per frame, log odds) for each summit of the map along frequency."""
    room = np.empty((np.count_nonzero(line >= _PEAK), 4))
    return room[: _summits(line, slope, room)]


@register_jitable
def _misfit(before: np.ndarray, after: np.ndarray) -> float:
    """How badly one peak continues another, in place and in direction."""
    off_course = after[1] - before[1] - (before[2] + after[2]) / 2
    turn = np.arcsinh(after[2]) - np.arcsinh(before[2])
    return abs(off_course) / (1 + 0.5 * max(abs(before[2]), abs(after[2]))) + 0.5 * abs(turn)


@njit(cache=True, nogil=True)
def _match(points: np.ndarray, partner: np.ndarray, best: np.ndarray, second: np.ndarray) -> None:
    """Looking ahead (0) and back (1), fill in each peak's best partner, its cost and the runner-up's."""
    for i in range(len(points)):
        for j in range(i + 1, len(points)):
            if points[j, 0] > points[i, 0] + 1:
                break
            if points[j, 0] == points[i, 0]:
                continue
            misfit = _misfit(points[i], points[j])
            for way in range(2):
                own, other = (j, i) if way else (i, j)
                cost = misfit - _SURENESS * min(points[other, 3], 0.5)
                second[way, own] = min(second[way, own], max(cost, best[way, own]))
                if cost < best[way, own]:
                    best[way, own], partner[way, own] = cost, other if misfit < _FITS else -1


def _following(points: np.ndarray) -> np.ndarray:
    """For each peak, the one in the next frame that continues it beyond doubt, or -1."""
    partner, (best, second) = np.full((2, len(points)), -1), np.full((2, 2, len(points)), np.inf)
    _match(points, partner, best, second)
    (ahead, back), clear = partner, second > best + _LEAD
    return np.where((back[ahead] == np.arange(len(points))) & clear[0] & clear[1, ahead], ahead, -1)


@njit(cache=True, nogil=True)
def _chain(points: np.ndarray, heads: np.ndarray, following: np.ndarray, room: Lines) -> int:
    (starts, edges, bins), pieces = room, 0
    for head in heads:
        at, filled, evidence = head, edges[pieces], 0.0
        while at >= 0:
            bins[filled] = points[at, 1]
            evidence += 1 / (1 + np.exp(-points[at, 3]))
            at, filled = following[at], filled + 1
        if filled - edges[pieces] > 1 and evidence > _LEAST_EVIDENCE:
            starts[pieces], edges[pieces + 1] = int(points[head, 0]), filled
            pieces += 1
    return pieces


def find_pieces(seen: WhistleMap) -> Lines:
    """Chains of peaks from frame to frame, which end wherever there is a choice."""
    points = peaks(seen.line, seen.slope)
    count, following = len(points), _following(points)
    first = np.ones(count, bool)
    first[following[following >= 0]] = False
    room = Lines(np.empty(count, np.int64), np.zeros(count + 1, np.int64), np.empty(count, np.float32))
    pieces = _chain(points, np.flatnonzero(first), following, room)
    return Lines(room.starts[:pieces], room.edges[: pieces + 1], room.bins[: room.edges[pieces]])
