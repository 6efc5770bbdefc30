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
_BENEFIT = 2.5  # of the doubt: the chances of a faint line count this many times
_DOUBT = 0.5  # only the chance above this speaks for a whistle
_EVEN_CALLS = 0.3  # as much as this many min_call_s of certainty gives a score of one half
_COPY_SHARE, _COPY_BINS = 0.7, 1.5  # this much of a copy lies this near to where a copy would
_SIDEBAND_BINS = 22
_SWEEP_BINS = 6  # flatter whistles are parallel by chance
_GHOST_DB = 10  # a codec's ghost of a whistle is at least so much fainter
_PARALLEL_BINS, _PARALLEL_FRAMES = 0.6, 12  # and keeps a distance from it so exactly, for so long
_MIRROR_BINS = 0.3  # less, since crossing whistles mirror each other by chance
_OWN_SHARE = 0.4  # of its evidence, a whistle must have this share to itself


class Whistle(NamedTuple):
    start: int
    bins: np.ndarray  # its place in the band in each frame, finer than a bin
    score: float

    @property
    def stop(self) -> int:
        return self.start + len(self.bins)


class _Part(NamedTuple):
    start: int
    bins: np.ndarray
    chances: np.ndarray
    faint: bool  # the map is nowhere sure of it for long, so only a raised sensitivity makes it a call


def _sure_frames(chances: np.ndarray) -> slice:
    """A line without its doubtful ends."""
    # A scrap at the far end of a bridge is worth less than the bridge costs.
    worth = np.cumsum(chances - _WORTH_CHANCE)
    best_end = np.argmax(worth - np.minimum.accumulate(worth).clip(max=0))
    best_start = np.argmin(np.r_[0, worth[:best_end]])
    sure = best_start + np.flatnonzero(chances[best_start : best_end + 1] > _END_CHANCE)
    return slice(sure[0], sure[-1] + 1) if len(sure) else slice(0, 0)


def _trimmed(lines: Lines, seen: WhistleMap, shortest: int) -> Iterator[_Part]:
    """The lines that are long enough for a call, cut back to where the map supports them."""
    all_chances = expit(along(seen.line, *lines))
    for (start, bins), chances in zip(lines.each(), np.split(all_chances, lines.edges[1:-1])):
        for faint in (False, True) if len(bins) >= shortest else ():
            kept = _sure_frames(chances * _BENEFIT if faint else chances)
            if kept.stop - kept.start >= max(2, shortest):
                yield _Part(
                    start + kept.start, bins[kept].clip(0, seen.line.shape[1] - 1), chances[kept], faint
                )
                break


def _is_copy(ours: np.ndarray, theirs: np.ndarray, weaker: bool) -> bool:
    """Whether a line is an overtone of another, or a weaker sideband beside it. Both count bins from 0 Hz."""
    places = [2 * theirs, 3 * theirs]
    if weaker and np.ptp(theirs) > _SWEEP_BINS and abs(offset := np.median(ours - theirs)) < _SIDEBAND_BINS:
        places.append(theirs + offset)
    near = abs(ours - places)[:, 1:] < _COPY_BINS + abs(ours[1:] - ours[:-1]) / 2
    return near.sum(axis=1).max() > _COPY_SHARE * (len(ours) - 1)


def _is_ghost(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether a line runs parallel above a sweep, at one distance or several in turn, or mirrors it.

    Opus saves bits by filling high bands with copies of lower ones, and its filters leak at their edges.
    """
    offsets = np.sort(ours - theirs)
    alike = offsets.searchsorted(offsets + _PARALLEL_BINS) - offsets.searchsorted(offsets - _PARALLEL_BINS)
    parallel = (offsets > 0) & (alike >= _PARALLEL_FRAMES)
    mirrored = abs(ours + theirs - np.median(ours + theirs)) < _MIRROR_BINS
    return np.ptp(theirs) > _SWEEP_BINS and max(parallel.mean(), mirrored.mean()) > _COPY_SHARE


def _copies(lines: Lines, ratio: np.ndarray, first_bin: int, scores: np.ndarray) -> np.ndarray:
    """The map leaves out most overtones and sidebands. The rest show only over a whole line."""
    starts, stops, pitches = lines.starts, lines.stops, lines.bins + first_bin
    copies, origins = np.zeros(len(starts), bool), lines.edges[:-1] - starts
    levels_db = 10 * np.log10(np.maximum(along(ratio, *lines), 1))
    for j in np.flatnonzero(scores > 0.5):
        firsts, lasts = np.maximum(starts, starts[j]), np.minimum(stops, stops[j])
        for i in np.flatnonzero((lasts - firsts >= _COPY_SHARE * (stops - starts)) & (scores > 0) & ~copies):
            if i == j:
                continue
            ours, theirs = (slice(origins[one] + firsts[i], origins[one] + lasts[i]) for one in (i, j))
            faint = (levels_db[theirs] - levels_db[ours]).mean() > _GHOST_DB
            copies[i] = _is_copy(pitches[ours], pitches[theirs], scores[i] < scores[j]) or (
                faint and _is_ghost(pitches[ours], pitches[theirs])
            )
    return copies


def _scored(parts: list[_Part], ratio: np.ndarray, scales: Scales) -> list[Whistle]:
    """Each line is scored on the evidence that no stronger one has used."""
    if not parts:
        return []
    starts, bins, chances, faint = zip(*sorted(parts, key=lambda part: part.start))
    lines = Lines(np.array(starts), np.cumsum([0, *map(len, bins)]), np.concatenate(bins, dtype="f"))
    benefit = np.where(faint, _BENEFIT, 1).repeat(np.diff(lines.edges))
    evidence = np.maximum(np.concatenate(chances) * benefit - _DOUBT, 0) / benefit
    whole = np.add.reduceat(evidence, lines.edges[:-1])
    strengths = np.where(faint, -1 / (1 + whole), whole)  # a faint line yields to every sure one
    own = np.add.reduceat(evidence * ~shared(*lines, strengths), lines.edges[:-1])
    scores = own / (own + _EVEN_CALLS * scales.min_call_s / scales.hop_s) * (own > _OWN_SHARE * whole)
    scores[list(faint)] /= 2  # below one half, and so below every line that is sure
    scores[_copies(lines, ratio, scales.bins.start, scores)] = 0
    return [Whistle(int(starts[i]), bins[i], scores[i]) for i in np.flatnonzero(scores)]


def trace(evidence: Evidence, scales: Scales, first: int = 0) -> tuple[list[Whistle], np.ndarray]:
    """The whistles, and each frame's chance of a burst pulse. The evidence starts at frame `first`."""
    # The map knows frames that overlap by half, so of closer ones it gets every second or fourth.
    step = 2 ** max(0, round(np.log2(scales.window_s / scales.hop_s / 2)))
    ratio, first_bin = np.ascontiguousarray(evidence.ratio[::step]), scales.bins.start
    if not (stirring := evidence.stirring()[::step]).any():
        return [], np.zeros(len(evidence.ratio), np.float32)
    seen = map_where(stirring, ratio, first_bin, first // step)
    longest_gap = min(LONGEST_GAP, scales.frames(_FADE_GAPS * scales.gap_s) // step)
    linked = link(find_pieces(seen), seen, ratio, first_bin, longest_gap)
    lines, shortest = [], max(2, scales.frames(scales.min_call_s))
    for part in _trimmed(linked, seen, shortest // step):
        at = np.arange(step * (len(part.bins) - 1) + 1) / step
        bins, chances = (np.interp(at, np.arange(len(own)), own) for own in (part.bins, part.chances))
        for a, b in cut(chances, scales, first + step * part.start):
            if b - a >= shortest:
                lines.append(_Part(step * part.start + a, bins[a:b], chances[a:b], part.faint))
    pulsing = expit(seen.pulsed.max(axis=1)).repeat(2 * step)[: len(evidence.ratio)]
    return _scored(lines, evidence.ratio, scales), pulsing
