"""One line for each whistle: the map, its pieces, their joins, and a score for each line (lesson 3)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dolphinlab.discovery.calls.evidence import Evidence
from dolphinlab.discovery.calls.linking import LONGEST_GAP, along, link
from dolphinlab.discovery.calls.pieces import Lines, find_pieces
from dolphinlab.discovery.calls.whistle_map import WhistleMap, map_where
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spans import cut

_FADE_GAPS = 2.5  # a whistle that fades may be gone for this many gap_s
_END_CHANCE = 0.35  # a whistle ends where the map last gives it this chance
_DOUBT = 0.25  # only the chance above this speaks for a whistle
_EVEN_CALLS = 0.45  # as much as this many min_call_s of certainty gives a score of one half
_ON_BINS = 2.0  # a point this near a line, and more where that is steep, lies on it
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
    chances = expit(along(seen.line, *lines._replace(bins=lines.bins.clip(0, seen.line.shape[1] - 1))))
    for start, first, last in zip(lines.starts.tolist(), lines.edges[:-1], lines.edges[1:]):
        sure = np.flatnonzero(chances[first:last] > _END_CHANCE)
        if len(sure) > 1:
            kept = slice(first + sure[0], first + sure[-1] + 1)
            yield start + sure[0], lines.bins[kept].clip(0, seen.line.shape[1] - 1), chances[kept]


def _lies_on(start: int, bins: np.ndarray, other: Whistle) -> np.ndarray:
    """Which of these points lie on the other whistle."""
    theirs = np.interp(
        np.arange(len(bins)) + start, np.arange(other.start, other.stop), other.bins, np.inf, np.inf
    )
    return np.abs(bins - theirs) < _ON_BINS + 1.5 * np.abs(np.gradient(bins))


def _scored(lines: list[tuple[int, np.ndarray, np.ndarray]], scales: Scales) -> list[Whistle]:
    """Strongest first, each line is scored on the evidence that no stronger one has used."""
    whistles: list[Whistle] = []
    spans, even = np.zeros((len(lines), 2), int), _EVEN_CALLS * scales.min_call_s / scales.hop_s
    for start, bins, chances in sorted(lines, key=lambda line: -line[2].sum()):
        evidence = np.maximum(chances - _DOUBT, 0)
        own = evidence.copy()
        for other in np.flatnonzero((spans[:, 0] < start + len(bins)) & (spans[:, 1] > start)):
            own[_lies_on(start, bins, whistles[other])] = 0
        if own.sum() > _OWN_SHARE * evidence.sum():
            spans[len(whistles)] = start, start + len(bins)
            whistles.append(Whistle(start, bins, float(own.sum() / (own.sum() + even))))
    return sorted(whistles, key=lambda whistle: whistle.start)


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
    return _scored(lines, scales), pulsing
