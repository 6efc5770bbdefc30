"""The joins that could be made between lines, and the numbers by which each is judged (lesson 3)."""

import numpy as np
from numba import njit
from numba.extending import register_jitable

from dolphinlab.discovery.calls.pieces import Lines, along
from dolphinlab.discovery.calls.whistle_map import WhistleMap

LONGEST_GAP = 50  # frames
_OVERLAP = 60  # frames for which a line may run beside its continuation, as an echo does
_CANDIDATES = 6  # continuations that are judged for each line
_BACK = (0, 1, 2, 4, 7, 11, 17, 26, 40)  # frames from its end at which a line is looked at
_SPANS = (3, 8, 20, 80)  # frames over which it is averaged
_DIRECTION_FRAMES = 4
_AROUND = 300  # frames to each side in which other whistles make a join more doubtful
_LONG = 20  # frames, from which a line is more than a scrap
BIN, ODDS, SLOPE, LEVEL, OVERTONE = range(5)  # the columns of a line's points
_END_CUES = 4 * len(_BACK) + 4 * len(_SPANS) + 1
CUES = 2 * _END_CUES + 3 * (len(_SPANS) - 1) + 2 * len(_SPANS) + 25


@register_jitable(fastmath=True)
def _pace(bins: np.ndarray, frames: int) -> float:
    """The bins per frame with which a line leaves its first point."""
    frames = min(frames, len(bins) - 1)
    return (bins[frames] - bins[0]) / max(frames, 1)


@njit(cache=True, nogil=True, fastmath=True)
def bridge(before: np.ndarray, after: np.ndarray, gap: int) -> np.ndarray:
    """The bins of `gap` frames between two lines: a cubic that leaves and arrives in their directions."""
    leaving, arriving = -_pace(before[::-1], _DIRECTION_FRAMES), _pace(after, _DIRECTION_FRAMES)
    rise, way = after[0] - before[-1], np.empty(gap, np.float32)
    reach = (gap + 1) / (1 + gap / 60)  # over a long gap, a direction holds for only a part of the way
    for k in range(gap):
        u = (k + 1) / (gap + 1)
        bulge = (1 - u) * (leaving * reach - rise) - u * (arriving * reach - rise)
        way[k] = before[-1] + u * rise + u * (1 - u) * bulge
    return way


@register_jitable(fastmath=True)
def _apart(a: np.ndarray, b: np.ndarray, at: int) -> float:
    """How far two lines' points `at` one frame lie apart. Where they are steep, a bin counts for less."""
    return abs(a[at, BIN] - b[at, BIN]) / (1 + 0.3 * (a[at, SLOPE] ** 2 + b[at, SLOPE] ** 2))


@register_jitable(fastmath=True)
def _splice(a: np.ndarray, b: np.ndarray, overlap: int) -> tuple[int, float, float]:
    """How many of b's points to drop where it overlaps a; and their least and mean distance there."""
    tail, best, total = a[len(a) - overlap :], 0, 0.0
    for at in range(overlap):
        total += _apart(tail, b, at)
        if _apart(tail, b, at) < _apart(tail, b, best):
            best = at
    return best + 1, _apart(tail, b, best), total / overlap


@register_jitable(fastmath=True)
def _evidence(points: np.ndarray) -> float:
    """About the logarithm of the number of sure frames among these."""
    total = 0.0
    for at in range(len(points)):
        total += min(max(0.5 + points[at, ODDS] / 4, 0), 1)
    return np.log1p(total)


@register_jitable(fastmath=True)
def _mean(points: np.ndarray, column: int, frames: int) -> float:
    total, frames = 0.0, min(frames, len(points))
    for at in range(frames):
        total += points[at, column]
    return total / frames


@register_jitable(fastmath=True)
def _describe_end(points: np.ndarray, cues: np.ndarray) -> np.ndarray:
    """Fill in the shape, sureness and loudness of the end with which `points` begin. Returns the rest."""
    for back in _BACK:
        at = min(back, len(points) - 1)
        cues[0], cues[1] = np.arcsinh((points[at, BIN] - points[0, BIN]) / 2), points[at, ODDS]
        cues[2], cues[3] = points[at, SLOPE], points[at, LEVEL] - points[0, LEVEL]
        cues = cues[4:]
    for span in _SPANS:
        cues[0], cues[1] = np.arcsinh(_pace(points[:, BIN], span)), _mean(points, ODDS, span)
        cues[2], cues[3] = _mean(points, LEVEL, span), _mean(points, OVERTONE, span)
        cues = cues[4:]
    cues[0] = np.log(min(len(points), _AROUND))
    return cues[1:]


@register_jitable(fastmath=True)
def _compare_ends(tail: np.ndarray, head: np.ndarray, steps: int, cues: np.ndarray) -> np.ndarray:
    """How far each end's direction misses the other, and how unlike they sound. `tail` is reversed."""
    rise = head[0, BIN] - tail[0, BIN]
    for span in _SPANS[:-1]:
        leaving, arriving = -_pace(tail[:, BIN], span), _pace(head[:, BIN], span)
        cues[0], cues[1] = np.arcsinh(rise - leaving * steps), np.arcsinh(rise - arriving * steps)
        cues[2] = np.arcsinh(abs(rise - (leaving + arriving) / 2 * steps))
        cues = cues[3:]
    for span in _SPANS:
        cues[0] = abs(_mean(head, LEVEL, span) - _mean(tail, LEVEL, span))
        cues[1] = abs(_mean(head, OVERTONE, span) - _mean(tail, OVERTONE, span))
        cues = cues[2:]
    cues[0], cues[1], cues[2], cues[3] = np.log(steps), steps / 20, np.arcsinh(rise * 1.0), abs(rise) / 20
    return cues[4:]


@register_jitable(fastmath=True)
def _describe_gap(
    seen: WhistleMap, stop: int, tail: np.ndarray, head: np.ndarray, gap: int, cues: np.ndarray
) -> np.ndarray:
    """What the map says of the way between two ends, and whether it sees a whistle end or start there."""
    line, top = seen.line, seen.line.shape[1] - 1
    way = bridge(tail[::-1, BIN], head[:, BIN], gap)
    total, least, marked, elsewhere = 0.0, 0.0, 0.0, 0.0
    for t in range(gap):
        place = min(max(int(way[t] + 0.5), 0), top)
        odds = best = line[stop + t, place]
        for beside in range(max(0, place - 20), min(place + 20, top + 1)):  # a better way may lie there
            best = max(best, line[stop + t, beside])
        total, least, marked = total + odds, min(least, odds), marked + (odds > -1)
        elsewhere += max(best, -3) - max(odds, -3)
    cues[0], cues[1], cues[2] = total / (gap + 1), least, marked / (gap + 1)
    cues[3], cues[4] = elsewhere / (gap + 1), np.log1p(elsewhere)
    last, first = min(max(int(tail[0, BIN] + 0.5), 0), top), min(max(int(head[0, BIN] + 0.5), 0), top)
    cues[5], cues[6] = seen.end[(stop - 1) // 2, last // 2], seen.start[(stop + gap) // 2, first // 2]
    cues[7] = (top - max(last, first)) < 10  # a peak may have left the band
    return cues[8:]


@register_jitable(fastmath=True)
def _detour(a: np.ndarray, b: np.ndarray, gap: int) -> float:
    """A rough cost of going from a to b, by which the few continuations worth judging are chosen."""
    if gap < 0:
        _, least, mean = _splice(a, b, -gap)
        way = 2 * least + mean - gap / 10
    else:
        rise = b[0, BIN] - a[-1, BIN]
        pace = (_pace(b[:, BIN], _DIRECTION_FRAMES) - _pace(a[::-1, BIN], _DIRECTION_FRAMES)) / 2
        way = gap + min(abs(rise) / 2, abs(rise - pace * (gap + 1)) + abs(rise) / 5)
    return way - 4 * np.log(min(len(b), _AROUND))  # a long line is worth a longer way than a scrap


@njit(cache=True, nogil=True, fastmath=True)
def _detours(starts: np.ndarray, edges: np.ndarray, points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    costs = np.empty(len(pairs))
    for k in range(len(pairs)):
        i, j = pairs[k, 0], pairs[k, 1]
        a, b = points[edges[i] : edges[i + 1]], points[edges[j] : edges[j + 1]]
        costs[k] = _detour(a, b, starts[j] - starts[i] - len(a))
    return costs


@njit(cache=True, nogil=True, fastmath=True)
def _describe(
    starts: np.ndarray,
    edges: np.ndarray,
    points: np.ndarray,
    seen: WhistleMap,
    joins: np.ndarray,
    table: np.ndarray,
) -> None:
    """Fill in the frame from which each continuation takes over, and the cues that its two lines give."""
    for k in range(len(joins)):
        i, j = joins[k, 0], joins[k, 1]
        a, b = points[edges[i] : edges[i + 1]], points[edges[j] : edges[j + 1]]
        apart = starts[j] - starts[i] - len(a)
        gap, overlap = max(0, apart), max(0, -apart)
        dropped, least, mean = _splice(a, b, overlap) if overlap else (0, 0.0, 0.0)
        kept, joins[k, 2] = len(a) - overlap + dropped, starts[j] + dropped
        tail, head = a[:kept][::-1], b[dropped:]
        cues = _describe_end(head, _describe_end(tail, table[k]))
        cues = _describe_gap(
            seen, starts[i] + kept, tail, head, gap, _compare_ends(tail, head, gap + 1, cues)
        )
        cues[0], cues[1] = np.log1p(overlap), np.log1p(least)
        cues[2], cues[3] = np.log1p(mean), np.log1p(mean * overlap)
        cues[4], cues[5] = _evidence(a[kept:]), _evidence(b[:dropped])
        cues[6], cues[7] = _evidence(tail[:80]), _evidence(head[:80])


def _neighbours(lines: Lines, longest_gap: int) -> np.ndarray:
    """Rows of (line, a line that starts near its end and goes on for longer), in order."""
    starts, stops = lines.starts, lines.stops
    firsts = starts.searchsorted(np.maximum(stops - _OVERLAP, starts + 1))
    counts = np.maximum(starts.searchsorted(stops + longest_gap, "right") - firsts, 0)
    own = np.arange(len(starts)).repeat(counts)
    later = firsts[own] + np.arange(len(own)) - own.searchsorted(own)
    return np.column_stack([own, later])[stops[later] > stops[own]]


def possible_joins(
    lines: Lines, seen: WhistleMap, ratio: np.ndarray, first_bin: int, longest_gap: int = LONGEST_GAP
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of (line, continuation, the frame from which that takes over), and the CUES numbers of each."""
    if not len(pairs := _neighbours(lines, longest_gap)):
        return np.empty((0, 3), np.int64), np.empty((0, CUES), np.float32)
    overtones = lines._replace(bins=2 * lines.bins + first_bin)
    odds, slopes = along(seen.line, *lines), along(seen.slope, *lines)
    levels = np.log1p([along(ratio, *lines), along(ratio, *overtones) * (overtones.bins < ratio.shape[1])])
    # Like a reversed line, this is not contiguous. With one layout, each kernel is compiled once.
    points = np.column_stack([lines.bins, odds, slopes, *levels, odds])[:, :-1]

    detours = _detours(lines.starts, lines.edges, points, pairs)
    order, own = np.lexsort((detours, pairs[:, 0])), pairs[:, 0]
    best, detours = own.searchsorted(own), detours[order]
    ranks, rivals = np.arange(len(own)) - best, own.searchsorted(own, "right") - best
    long_starts, stops = lines.starts[np.diff(lines.edges) >= _LONG], lines.stops[own]
    crowd = long_starts.searchsorted(stops + _AROUND) - long_starts.searchsorted(stops - _AROUND)
    choice = (
        ranks,
        np.arcsinh(detours - detours[best]),
        np.arcsinh(detours / 5),
        np.log(rivals),
        np.log1p(crowd),
    )

    judged = ranks < _CANDIDATES
    joins, table = np.column_stack([pairs[order], own])[judged], np.empty((judged.sum(), CUES), np.float32)
    _describe(lines.starts, lines.edges, points, seen, joins, table)
    table[:, -len(choice) :] = np.column_stack(choice)[judged]
    return joins, table


@njit(cache=True, nogil=True)
def _draw(
    lines: Lines, heads: np.ndarray, following: np.ndarray, takes_over: np.ndarray, drawn: Lines
) -> None:
    starts, edges, bins = lines
    for k in range(len(heads)):
        whole, i, filled = drawn.bins[drawn.edges[k] :], heads[k], 0
        while i >= 0:
            part, at = (
                bins[edges[i] + takes_over[i] - starts[i] : edges[i + 1]],
                takes_over[i] - drawn.starts[k],
            )
            if at > filled:
                way = bridge(whole[:filled:1], part[::1], at - filled)  # with steps, for that same layout
                for t in range(len(way)):
                    whole[filled + t] = way[t]
            for t in range(len(part)):
                whole[at + t] = part[t]
            i, filled = following[i], at + len(part)
        drawn.edges[k + 1] = drawn.edges[k] + filled


def joined(starts: np.ndarray, edges: np.ndarray, bins: np.ndarray, joins: np.ndarray) -> Lines:
    """The lines that these joins make, of which no two may share an end."""
    following, takes_over, first = np.full(len(starts), -1), starts.copy(), np.ones(len(starts), bool)
    line, continuation, frame = joins.T
    following[line], takes_over[continuation], first[continuation] = continuation, frame, False
    heads, room = np.flatnonzero(first), np.empty(len(bins) + LONGEST_GAP * len(joins), np.float32)
    drawn = Lines(starts[heads], np.zeros(len(heads) + 1, np.int64), room)
    _draw(Lines(starts, edges, bins), heads, following, takes_over, drawn)
    return drawn._replace(bins=room[: drawn.edges[-1]])
