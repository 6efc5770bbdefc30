"""One line for each whistle: the map, its pieces, their joins, and a score for each line (lesson 3)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dolphinlab.discovery.calls.evidence import Evidence
from dolphinlab.discovery.calls.joins import LONGEST_GAP
from dolphinlab.discovery.calls.linking import link
from dolphinlab.discovery.calls.pieces import Lines, along, find_pieces, shared
from dolphinlab.discovery.calls.whistle_map import WhistleMap, map_where
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spans import cut

_FADE_GAPS = 2.5  # a whistle that fades may be gone for this many gap_s
_WORTH_CHANCE = 0.45  # a stretch of line whose chance is lower costs more than it adds
_END_CHANCE = 0.6  # a whistle ends where the map last gives it this chance
_DOUBT = 0.5  # only the chance above this speaks for a whistle
_EVEN_CALLS = 0.3  # as much as this many min_call_s of certainty gives a score of one half
_COPY_SHARE, _COPY_BINS = 0.7, 1.5  # this much of a copy lies this near to where a copy would
_SIDEBAND_BINS = 22
_OWN_SHARE = 0.4  # of its evidence, a whistle must have this share to itself


class Whistle(NamedTuple):
    start: int
    bins: np.ndarray  # its place in the band in each frame, finer than a bin
    score: float

    @property
    def stop(self) -> int:
        return self.start + len(self.bins)


def _trimmed(lines: Lines, seen: WhistleMap) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The start, bins and chances of each line, without its doubtful ends."""
    chances = expit(along(seen.line, *lines))
    for start, first, last in zip(lines.starts.tolist(), lines.edges[:-1], lines.edges[1:]):
        # A scrap at the far end of a bridge is worth less than the bridge costs.
        worth = np.cumsum(chances[first:last] - _WORTH_CHANCE)
        best_end = np.argmax(worth - np.minimum.accumulate(worth).clip(max=0))
        best_start = np.argmin(np.r_[0, worth[:best_end]])
        sure = best_start + np.flatnonzero(chances[first:last][best_start : best_end + 1] > _END_CHANCE)
        if len(sure) > 1:
            kept = slice(first + sure[0], first + sure[-1] + 1)
            yield start + sure[0], lines.bins[kept].clip(0, seen.line.shape[1] - 1), chances[kept]


def _is_copy(line: Whistle, other: Whistle, first_bin: int) -> bool:
    """Whether a line is an overtone of the other, or a weaker sideband that runs beside it."""
    start, stop = max(line.start, other.start), min(line.stop, other.stop)
    if stop - start < _COPY_SHARE * len(line.bins):
        return False
    ours, theirs = (one.bins[start - one.start : stop - one.start] + first_bin for one in (line, other))
    copies = [harmonic * theirs for harmonic in (2, 3)]
    offset = np.median(ours - theirs)
    # Two flat whistles are parallel by chance.
    if line.score < other.score and abs(offset) < _SIDEBAND_BINS and np.ptp(theirs) > 4 * _COPY_BINS:
        copies.append(theirs + offset)
    tolerance = _COPY_BINS + np.abs(np.gradient(ours)) / 2
    return any(np.mean(np.abs(ours - copy) < tolerance) > _COPY_SHARE for copy in copies)


def _without_copies(whistles: list[Whistle], first_bin: int) -> list[Whistle]:
    """The map leaves out most overtones and sidebands. The rest show only over a whole line."""
    starts, stops, scores = np.array([(one.start, one.stop, one.score) for one in whistles]).reshape(-1, 3).T
    kept = []
    for line in whistles:
        beside = np.flatnonzero((starts < line.stop) & (stops > line.start) & (scores > 0.5))
        if not any(_is_copy(line, whistles[other], first_bin) for other in beside):
            kept.append(line)
    return kept


def _scored(lines: list[tuple[int, np.ndarray, np.ndarray]], scales: Scales) -> list[Whistle]:
    """Each line is scored on the evidence that no stronger one has used."""
    if not lines:
        return []
    starts, bins, chances = zip(*sorted(lines, key=lambda line: line[0]))
    edges, evidence = np.cumsum([0, *map(len, bins)]), np.maximum(np.concatenate(chances) - _DOUBT, 0)
    whole = np.add.reduceat(evidence, edges[:-1])
    own = np.add.reduceat(
        evidence * ~shared(np.array(starts), edges, np.concatenate(bins, dtype="f"), whole), edges[:-1]
    )
    scores = own / (own + _EVEN_CALLS * scales.min_call_s / scales.hop_s)
    return [Whistle(int(starts[i]), bins[i], scores[i]) for i in np.flatnonzero(own > _OWN_SHARE * whole)]


def trace(evidence: Evidence, scales: Scales, first: int = 0) -> tuple[list[Whistle], np.ndarray]:
    """The whistles, and each frame's chance of a burst pulse. The evidence starts at frame `first`."""
    # The map knows frames that overlap by half, so of closer ones it gets every second or fourth.
    step = 2 ** max(0, round(np.log2(scales.window_s / scales.hop_s / 2)))
    ratio, first_bin = np.ascontiguousarray(evidence.ratio[::step]), scales.bins.start
    seen = map_where(evidence.stirring()[::step], ratio, first_bin, first // step)
    longest_gap = min(LONGEST_GAP, scales.frames(_FADE_GAPS * scales.gap_s) // step)
    lines = []
    for start, *points in _trimmed(link(find_pieces(seen), seen, ratio, first_bin, longest_gap), seen):
        at = np.arange(step * (len(points[0]) - 1) + 1) / step
        bins, chances = (np.interp(at, np.arange(len(values)), values) for values in points)
        for a, b in cut(chances, scales, first + step * start):
            if b - a >= max(2, scales.frames(scales.min_call_s)):
                lines.append((step * start + a, bins[a:b], chances[a:b]))
    pulsing = expit(seen.pulsed.max(axis=1)).repeat(2 * step)[: len(evidence.ratio)]
    return _without_copies(_scored(lines, scales), first_bin), pulsing
