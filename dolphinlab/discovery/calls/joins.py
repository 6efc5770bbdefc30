"""The joins that could be made between lines, and the numbers by which each is judged (lesson 3)."""

import numpy as np
from numba import njit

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


@njit(cache=True, nogil=True, fastmath=True)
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


@njit(cache=True, nogil=True, fastmath=True)
def _apart(a: np.ndarray, b: np.ndarray, at: int) -> float:
    """How far two lines' points `at` one frame lie apart. Where they are steep, a bin counts for less."""
    return abs(a[at, BIN] - b[at, BIN]) / (1 + 0.3 * (a[at, SLOPE] ** 2 + b[at, SLOPE] ** 2))


@njit(cache=True, nogil=True, fastmath=True)
def _splice(a: np.ndarray, b: np.ndarray, overlap: int) -> tuple[int, float, float]:
    """How many of b's points to drop where it overlaps a; and their least and mean distance there."""
    tail, best, total = a[len(a) - overlap :], 0, 0.0
    for at in range(overlap):
        total += _apart(tail, b, at)
        if _apart(tail, b, at) < _apart(tail, b, best):
            best = at
    return best + 1, _apart(tail, b, best), total / overlap


@njit(cache=True, nogil=True, fastmath=True)
def _evidence(points: np.ndarray) -> float:
    """About the logarithm of the number of sure frames among these."""
    total = 0.0
    for odds in points[:, ODDS]:
        total += min(max(0.5 + odds / 4, 0), 1)
    return np.log1p(total)


@njit(cache=True, nogil=True, fastmath=True)
def _mean(points: np.ndarray, column: int, frames: int) -> float:
    total, frames = 0.0, min(frames, len(points))
    for at in range(frames):
        total += points[at, column]
    return total / frames


@njit(cache=True, nogil=True, fastmath=True)
def _describe_end(points: np.ndarray, cues: list[float]) -> None:
    """Add the shape, sureness and loudness of the end with which `points` begin."""
    for back in _BACK:
        point = points[min(back, len(points) - 1)]
        cues.append(np.arcsinh((point[BIN] - points[0, BIN]) / 2))
        cues.append(point[ODDS])
        cues.append(point[SLOPE])
        cues.append(point[LEVEL] - points[0, LEVEL])
    for span in _SPANS:
        cues.append(np.arcsinh(_pace(points[:, BIN], span)))
        for column in (ODDS, LEVEL, OVERTONE):
            cues.append(_mean(points, column, span))
    cues.append(np.log(min(len(points), _AROUND)))


@njit(cache=True, nogil=True, fastmath=True)
def _compare_ends(tail: np.ndarray, head: np.ndarray, steps: int, cues: list[float]) -> None:
    """Add how far each end's direction misses the other, and how unlike they sound. `tail` is reversed."""
    rise = head[0, BIN] - tail[0, BIN]
    for span in _SPANS[:-1]:
        leaving, arriving = -_pace(tail[:, BIN], span), _pace(head[:, BIN], span)
        cues.append(np.arcsinh(rise - leaving * steps))
        cues.append(np.arcsinh(rise - arriving * steps))
        cues.append(np.arcsinh(abs(rise - (leaving + arriving) / 2 * steps)))
    for span in _SPANS:
        for column in (LEVEL, OVERTONE):
            cues.append(abs(_mean(head, column, span) - _mean(tail, column, span)))
    cues.extend([np.log(steps), steps / 20, np.arcsinh(rise * 1.0), abs(rise) / 20])


@njit(cache=True, nogil=True, fastmath=True)
def _describe_gap(
    seen: WhistleMap, stop: int, tail: np.ndarray, head: np.ndarray, gap: int, cues: list[float]
) -> None:
    """Add what the map says of the way between two ends, and whether it sees a whistle end or start there."""
    top = seen.line.shape[1] - 1
    way = bridge(tail[::-1, BIN], head[:, BIN], gap)
    total, least, marked, elsewhere = 0.0, 0.0, 0.0, 0.0
    for t in range(gap):
        place = min(max(int(way[t] + 0.5), 0), top)
        odds, row = seen.line[stop + t, place], seen.line[stop + t, max(0, place - 20) : place + 20]
        total, least, marked = total + odds, min(least, odds), marked + (odds > -1)
        elsewhere += max(row.max(), -3) - max(odds, -3)  # a better way may lie beside the bridge
    cues.extend([total / (gap + 1), least, marked / (gap + 1), elsewhere / (gap + 1), np.log1p(elsewhere)])
    last, first = min(max(int(tail[0, BIN] + 0.5), 0), top), min(max(int(head[0, BIN] + 0.5), 0), top)
    cues.append(seen.end[(stop - 1) // 2, last // 2])
    cues.append(seen.start[(stop + gap) // 2, first // 2])
    cues.append((top - max(last, first)) < 10)  # a peak may have left the band


@njit(cache=True, nogil=True, fastmath=True)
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
def _possible(
    starts: np.ndarray, edges: np.ndarray, points: np.ndarray, seen: WhistleMap, longest_gap: int
) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.diff(edges)
    stops, long_starts = starts + lengths, starts[lengths >= _LONG]
    joins = np.empty((len(starts) * _CANDIDATES, 3), np.int64)
    table, found, cues = np.empty((len(joins), CUES), np.float32), 0, [0.0]
    for i in range(len(starts)):
        a = points[edges[i] : edges[i + 1]]
        earliest = np.searchsorted(starts, max(stops[i] - _OVERLAP, starts[i] + 1))
        later = np.arange(earliest, np.searchsorted(starts, stops[i] + longest_gap, "right"))
        later = later[stops[later] > stops[i]]
        detours = np.array([_detour(a, points[edges[j] : edges[j + 1]], starts[j] - stops[i]) for j in later])
        crowd = np.searchsorted(long_starts, stops[i] + _AROUND) - np.searchsorted(
            long_starts, stops[i] - _AROUND
        )
        for rank, k in enumerate(np.argsort(detours)[:_CANDIDATES]):
            j = later[k]
            b, gap, overlap = (
                points[edges[j] : edges[j + 1]],
                max(0, starts[j] - stops[i]),
                max(0, stops[i] - starts[j]),
            )
            dropped, least, mean = _splice(a, b, overlap) if overlap else (0, 0.0, 0.0)
            kept = len(a) - overlap + dropped
            tail, head = a[:kept][::-1], b[dropped:]
            cues.clear()
            _describe_end(tail, cues)
            _describe_end(head, cues)
            _compare_ends(tail, head, gap + 1, cues)
            _describe_gap(seen, starts[i] + kept, tail, head, gap, cues)
            cues.extend([np.log1p(overlap), np.log1p(least), np.log1p(mean), np.log1p(mean * overlap)])
            cues.extend(
                [_evidence(a[kept:]), _evidence(b[:dropped]), _evidence(tail[:80]), _evidence(head[:80])]
            )
            cues.extend([rank, np.arcsinh(detours[k] - detours.min()), np.arcsinh(detours[k] / 5)])
            cues.extend([np.log(len(later)), np.log1p(crowd)])
            joins[found] = i, j, starts[j] + dropped
            for column in range(CUES):
                table[found, column] = cues[column]
            found += 1
    return joins[:found], table[:found]


def possible_joins(
    lines: Lines, seen: WhistleMap, ratio: np.ndarray, first_bin: int, longest_gap: int = LONGEST_GAP
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of (line, continuation, the frame from which that takes over), and the CUES numbers of each."""
    overtones = lines._replace(bins=2 * lines.bins + first_bin)
    odds, slopes = along(seen.line, *lines), along(seen.slope, *lines)
    levels = np.log1p([along(ratio, *lines), along(ratio, *overtones) * (overtones.bins < ratio.shape[1])])
    points = np.column_stack([lines.bins, odds, slopes, *levels])
    return _possible(lines.starts, lines.edges, points, seen, longest_gap)


@njit(cache=True, nogil=True)
def joined(
    starts: np.ndarray, edges: np.ndarray, bins: np.ndarray, joins: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lines that these joins make, of which no two may share an end."""
    following, takes_over, first = np.full(len(starts), -1), starts.copy(), np.ones(len(starts), np.bool_)
    for line, continuation, frame in joins:
        following[line], takes_over[continuation], first[continuation] = continuation, frame, False
    heads = np.flatnonzero(first)
    out, new_edges = (
        np.empty(len(bins) + LONGEST_GAP * len(joins), np.float32),
        np.zeros(len(heads) + 1, np.int64),
    )
    for k, head in enumerate(heads):
        whole, i, filled = out[new_edges[k] :], head, 0
        while i >= 0:
            part, at = bins[edges[i] + takes_over[i] - starts[i] : edges[i + 1]], takes_over[i] - starts[head]
            if at > filled:
                whole[filled:at] = bridge(whole[:filled], part, at - filled)
            whole[at : at + len(part)] = part
            i, filled = following[i], at + len(part)
        new_edges[k + 1] = new_edges[k] + filled
    return starts[heads], new_edges, out[: new_edges[-1]]
