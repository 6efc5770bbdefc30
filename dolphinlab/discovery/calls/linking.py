"""Joining pieces of line into whole whistles, across crossings and fades (lesson 3).

A small network judges each possible join. The surest joins are made first, and the rest are then judged
again with the longer lines to go by.
"""

from collections.abc import Callable

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from dolphinlab.discovery.calls.pieces import Lines
from dolphinlab.discovery.calls.whistle_map import WhistleMap, network

ROUNDS = (0.9, 0.9, 0.8, 0.65, 0.5, 0.4)  # the chance that a join needs, in each round
LONGEST_GAP = 50  # frames
_OVERLAP = 8  # frames by which a line may outlast the start of its continuation, as an echo does
_CANDIDATES = 6  # continuations that are judged for each line
_HOPELESS = 0.15  # a join with a lower chance does not even compete
_BACK = (0, 1, 2, 4, 7, 11, 17, 26, 40)  # frames from its end at which a line is looked at
_SPANS = (3, 8, 20)  # frames over which its direction and loudness are averaged
_END = 4 * len(_BACK) + 4 * len(_SPANS) + 3  # numbers that describe an end
CUES = 2 * _END + 5 * len(_SPANS) + 12


@njit(cache=True, nogil=True)
def along(layer: np.ndarray, starts: np.ndarray, edges: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """A layer's value at each point of these lines; 0 outside the band."""
    values = np.zeros(len(bins), np.float32)
    for i, start in enumerate(starts):
        for k in range(edges[i], edges[i + 1]):
            if -1 < bins[k] < layer.shape[1]:
                values[k] = layer[start + k - edges[i], min(int(bins[k] + 0.5), layer.shape[1] - 1)]
    return values


@njit(cache=True, nogil=True, fastmath=True)
def _end(points: np.ndarray, out: np.ndarray) -> None:
    """Describe the end with which `points` begin. Their rows are (bin, log odds, slope, level, overtone)."""
    last = len(points) - 1
    for k, back in enumerate(_BACK):
        point = points[min(back, last)]
        out[4 * k] = np.arcsinh((point[0] - points[0, 0]) / 2)
        out[4 * k + 1], out[4 * k + 2], out[4 * k + 3] = point[1], point[2], point[3] - points[0, 3]
    for k, span in enumerate(_SPANS):
        used, at = min(span, last), 4 * (len(_BACK) + k)
        out[at] = (points[used, 0] - points[0, 0]) / max(used, 1)
        for column, field in enumerate((1, 3, 4)):
            out[at + 1 + column] = points[: used + 1, field].mean()
    out[-3], out[-2], out[-1] = np.log(last + 1), points[:80, 1].mean(), points[:80, 3].mean()


@njit(cache=True, nogil=True, fastmath=True)
def bridge(before: np.ndarray, after: np.ndarray, gap: int) -> np.ndarray:
    """The bins of `gap` frames between two lines: a cubic that leaves and arrives in their directions."""
    back, on = min(4, len(before) - 1), min(4, len(after) - 1)
    leaving, arriving = (before[-1] - before[-1 - back]) / max(back, 1), (after[on] - after[0]) / max(on, 1)
    rise, way = after[0] - before[-1], np.empty(gap, np.float32)
    # Over a long gap, a direction holds for only a part of the way.
    reach = (gap + 1) / (1 + gap / 60)
    for k in range(gap):
        u = (k + 1) / (gap + 1)
        bulge = (1 - u) * (leaving * reach - rise) - u * (arriving * reach - rise)
        way[k] = before[-1] + u * rise + u * (1 - u) * bulge
    return way


@njit(cache=True, nogil=True, fastmath=True)
def _candidates(
    starts: np.ndarray, edges: np.ndarray, points: np.ndarray, seen: WhistleMap, longest_gap: int
) -> tuple[np.ndarray, np.ndarray]:
    count, stops, top = len(starts), starts + np.diff(edges), seen.line.shape[1] - 1
    heads, tails = np.empty((count, _END), np.float32), np.empty((count, _END), np.float32)
    for i in range(count):
        _end(points[edges[i] : edges[i + 1]], heads[i])
        _end(points[edges[i] : edges[i + 1]][::-1], tails[i])
    first_bins, last_bins = points[edges[:-1], 0], points[edges[1:] - 1, 0]
    pairs, cues = (
        np.empty((count * _CANDIDATES, 2), np.int64),
        np.empty((count * _CANDIDATES, CUES), np.float32),
    )
    found, direction = 0, 4 * len(_BACK)
    for a in range(count):
        earliest = np.searchsorted(starts, max(stops[a] - _OVERLAP, starts[a] + 1))
        later = np.arange(earliest, np.searchsorted(starts, stops[a] + longest_gap, "right"))
        later = later[stops[later] > stops[a]]
        steps, rises = starts[later] - stops[a] + 1, first_bins[later] - last_bins[a]
        paces = (heads[later, direction] - tails[a, direction]) / 2
        ways = np.abs(steps) + np.minimum(np.abs(rises), np.abs(rises - paces * steps) + np.abs(rises) / 5)
        ways -= 3 * heads[later, -3]  # a long line is worth a longer way than a scrap
        for rank, k in enumerate(np.argsort(ways)[:_CANDIDATES]):
            b, step, rise, out = later[k], steps[k], rises[k], cues[found]
            out[:_END], out[_END : 2 * _END], out = tails[a], heads[b], out[2 * _END :]
            for span in range(len(_SPANS)):
                tail, head = tails[a, direction + 4 * span :], heads[b, direction + 4 * span :]
                out[0] = np.arcsinh(rise + tail[0] * step)
                out[1] = np.arcsinh(rise - head[0] * step)
                out[2] = np.arcsinh(abs(rise - (head[0] - tail[0]) / 2 * step))
                out[3], out[4], out = abs(head[2] - tail[2]), abs(head[3] - tail[3]), out[5:]
            way = bridge(
                points[edges[a] : edges[a + 1], 0], points[edges[b] : edges[b + 1], 0], max(step - 1, 0)
            )
            total, least, marked = 0.0, 0.0, 0
            for t in range(len(way)):
                odds = seen.line[stops[a] + t, min(max(int(way[t] + 0.5), 0), top)]
                total, least, marked = total + odds, min(least, odds), marked + (odds > -1)
            ending = seen.end[(stops[a] - 1) // 2, min(max(int(last_bins[a] + 0.5), 0), top) // 2]
            starting = seen.start[starts[b] // 2, min(max(int(first_bins[b] + 0.5), 0), top) // 2]
            out[0], out[1], out[2], out[3] = np.arcsinh(step), step / 20, np.arcsinh(rise), abs(rise) / 20
            out[4], out[5], out[6] = total / (len(way) + 1), least, marked / (len(way) + 1)
            out[7], out[8], out[9] = ending, starting, rank
            out[10], out[11] = np.arcsinh(ways[k] - ways.min()), np.log(len(later))
            pairs[found, 0], pairs[found, 1] = a, b
            found += 1
    return pairs[:found], cues[:found]


def possible_joins(
    lines: Lines, seen: WhistleMap, ratio: np.ndarray, first_bin: int, longest_gap: int = LONGEST_GAP
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of (line, possible continuation), and the CUES numbers that each is judged by."""
    overtones = lines._replace(bins=2 * lines.bins + first_bin)
    points = np.column_stack(
        [
            lines.bins,
            along(seen.line, *lines),
            along(seen.slope, *lines),
            np.log1p(along(ratio, *lines)),
            np.log1p(along(ratio, *overtones)),
        ]
    )
    return _candidates(lines.starts, lines.edges, points, seen, longest_gap)


def join_chances(cues: np.ndarray) -> np.ndarray:
    return network("joins").run(None, {"cues": cues})[0][:, 0]


def assign(pairs: np.ndarray, chances: np.ndarray, count: int, needed: float) -> np.ndarray:
    """Each line's continuation, or -1: the likeliest set of joins in which no end is used twice."""
    pairs, chances, own = pairs[chances > _HOPELESS], chances[chances > _HOPELESS], np.arange(count)
    # Each line can also go to a place of its own, which stands for its end.
    rows, columns = np.r_[pairs[:, 0], own], np.r_[pairs[:, 1], count + own]
    costs = csr_array((2 - np.r_[chances, np.full(count, _HOPELESS)], (rows, columns)))
    _, chosen = min_weight_full_bipartite_matching(costs)
    made = pairs[(chosen[pairs[:, 0]] == pairs[:, 1]) & (chances > needed)]
    following = np.full(count, -1)
    following[made[:, 0]] = made[:, 1]
    return following


@njit(cache=True, nogil=True)
def joined(
    starts: np.ndarray, edges: np.ndarray, bins: np.ndarray, following: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lines that these joins make. Where two overlap, the later one counts."""
    first = np.ones(len(starts), np.bool_)
    first[following[following >= 0]] = False
    heads = np.flatnonzero(first)
    out, new_edges = (
        np.empty(len(bins) + LONGEST_GAP * len(starts), np.float32),
        np.zeros(len(heads) + 1, np.int64),
    )
    for k, head in enumerate(heads):
        line, i, filled = out[new_edges[k] :], head, 0
        while i >= 0:
            part, at = bins[edges[i] : edges[i + 1]], starts[i] - starts[head]
            if at > filled:
                line[filled:at] = bridge(line[:filled], part, at - filled)
            line[at : at + len(part)] = part
            i, filled = following[i], at + len(part)
        new_edges[k + 1] = new_edges[k] + filled
    return starts[heads], new_edges, out[: new_edges[-1]]


def link(
    lines: Lines,
    seen: WhistleMap,
    ratio: np.ndarray,
    first_bin: int,
    longest_gap: int = LONGEST_GAP,
    judge: Callable[[np.ndarray], np.ndarray] = join_chances,
) -> Lines:
    """Join pieces, round by round, into one line for each whistle."""
    for needed in ROUNDS:
        pairs, cues = possible_joins(lines, seen, ratio, first_bin, longest_gap)
        if not len(pairs):
            break
        lines = Lines(*joined(*lines, assign(pairs, judge(cues), len(lines.starts), needed)))
    return lines
