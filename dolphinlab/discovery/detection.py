"""Where calls begin and end: traced tones, sustained loud sound and click trains (lesson 3)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import grey_opening, maximum_filter1d

from dolphinlab.discovery import tracer
from dolphinlab.discovery.scales import Scales
from dolphinlab.discovery.spectrogram import decibels

LOUD_DB = 6.0  # a frame this far above the background may be part of a call
SURE_DB = 7.5  # without a tone, a call must stay this loud for min_call_s
TAIL_DB = 30.0  # this far below a sound nearby, a frame is only its reverberation
_SMEAR_DB = 15.0  # a sound this loud leaks into the ridges of the silence beside it
_BESIDE_DB = 9.0  # so there, only this level counts
_SURE_TONE = 45.0  # log odds that a tone must gather
SURE_FLAT_TONE = 200.0  # machines whine on one pitch, so a tone that does not move needs more
_CLEAR_TONE_DB = 5.0  # loud noise never holds a ridge this high
_LASTING = 0.33  # the correlation between a call's successive spectra
_CHUNK = 256
_FAINT_DB = 7.0  # a tone that sinks below this has faded, and may come back
_FADE_GAPS = 2.5  # within this many gap_s
_TRAIL_DB, _TRAIL_GAPS = 1.6, 3.5  # or it may leave a trail this clear, for this long


@dataclass(frozen=True)
class Evidence:
    """What speaks for a call in each frame of a stretch of audio."""

    ratio: np.ndarray  # [frame, bin] power over background
    ridge_db: np.ndarray  # [frame, bin] see tracer.ridges
    level_db: np.ndarray  # the level of the loudest quarter of the band
    broad_db: np.ndarray  # the level of the typical bin, which one tone hardly lifts
    path: np.ndarray  # see tracer.trace
    tone_db: np.ndarray  # the ridge under the trace; 0 where there is no tone


def weigh(ratio: np.ndarray) -> Evidence:
    """Gather the evidence from a spectrogram that is divided by its background."""
    ridge_db, broad_db = np.empty_like(ratio), np.empty(len(ratio), np.float32)
    for start in range(0, len(ratio), _CHUNK):  # chunks stay in cache
        lead, part = min(start, tracer.REACH), slice(start, start + _CHUNK)
        cells_db = decibels(ratio[start - lead : part.stop + tracer.REACH])
        ridge_db[part] = tracer.ridges(tracer.contrast(cells_db))[lead : lead + _CHUNK]
        broad_db[part] = cells_db[lead : lead + _CHUNK].mean(axis=1) + tracer.LOG_BIAS_DB
    path = tracer.trace(ridge_db)
    tone_db = np.where(path >= 0, ridge_db[np.arange(len(path)), path], 0)
    bins = np.arange(ratio.shape[1]) / ratio.shape[1]
    quarters = np.array([(low <= bins) & (bins < low + 1 / 4) for low in np.arange(7) / 8], np.float32)
    level_db = decibels((quarters / quarters.sum(axis=1, keepdims=True) @ ratio.T).max(axis=0))
    return Evidence(ratio, ridge_db, level_db, broad_db, path, tone_db)


def runs(mask: np.ndarray) -> np.ndarray:
    """The start and stop of each run of True, as rows."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def join(spans: np.ndarray, bridged: np.ndarray) -> np.ndarray:
    """Merge neighbouring spans across each gap for which `bridged` is true."""
    if not len(spans):
        return spans
    return np.column_stack([spans[np.r_[True, ~bridged], 0], spans[np.r_[~bridged, True], 1]])


def _sums(values: np.ndarray, spans: np.ndarray) -> np.ndarray:
    total = np.r_[0, np.cumsum(values, dtype=float)]
    return total[spans[:, 1]] - total[spans[:, 0]]


def _cut(start: int, stop: int, strength: np.ndarray, scales: Scales, first: int) -> list[tuple[int, int]]:
    """Cut a chorus that outlasts any call at its weakest frames, each judged by its surroundings alone."""
    longest, shortest = scales.frames(scales.max_call_s), scales.frames(scales.min_call_s)
    if stop - start <= longest:
        return [(start, stop)]
    weakness = -np.convolve(strength[start:stop], np.ones(max(1, shortest)), "same").round(2)
    weakest = weakness == maximum_filter1d(weakness, longest // 2 + 1)
    edges = [start, *(start + runs(weakest)[:, 0]), stop]
    # What is still too long is cut by the recording's clock, so that no cut depends on the block.
    clock = [
        t
        for a, b in pairwise(edges)
        if b - a > longest
        for t in range(a + -(a + first) % longest, b, longest)
    ]
    return list(pairwise(sorted({*edges, *clock})))


def _whistled(evidence: Evidence, spans: np.ndarray) -> np.ndarray:
    """Which spans hold a tone that noise or a machine would not have made."""
    odds = _sums(np.maximum(evidence.tone_db - tracer.TONE_DB, 0), spans)
    sure = odds > SURE_FLAT_TONE
    for i in np.flatnonzero((odds > _SURE_TONE) & ~sure):
        path = evidence.path[slice(*spans[i])]
        sure[i] = any(np.ptp(path[start:stop]) > 4 for start, stop in runs(path >= 0))
    return sure


def _faded(evidence: Evidence, spans: np.ndarray, frames: int) -> np.ndarray:
    """For each gap, whether a tone sinks into it or rises out of it, where a call would break off."""
    starts, stops = spans.T
    # The outermost frames of any ridge are weak, so they are passed over.
    inner = np.minimum(
        [tracer.REACH + 1, tracer.REACH + 1 + frames // 3 + 1], (stops - starts)[:, None] - [1, 0]
    )
    heads, tails = starts[:, None] + inner, stops[:, None] - inner[:, ::-1]
    whole, head, tail = (_sums(evidence.tone_db, s) / (s[:, 1] - s[:, 0]) for s in (spans, heads, tails))
    weakest, drop = np.minimum(tail[:-1], head[1:]), np.maximum((whole - tail)[:-1], (whole - head)[1:])
    # A quicker fade also counts if the tone comes back just where it was heading.
    before, after = evidence.path[tails[:-1] - [0, 1]], evidence.path[heads[1:] - [0, 1]]
    away = heads[1:, 0] - tails[:-1, 1] + 1
    slopes = [
        np.diff(bins)[:, 0] / np.maximum(np.diff(at)[:, 0] - 1, 1)
        for bins, at in ((before, tails[:-1]), (after, heads[1:]))
    ]
    on_course = np.abs(before[:, 1] + np.array(slopes) * away - after[:, 0]).max(axis=0) < 3 + 0.25 * away
    return (drop > 2) & ((weakest < _FAINT_DB) | on_course)


def rustles(evidence: Evidence, span: slice, scales: Scales) -> bool:
    """Whether a sound is broad and has no lasting spectrum, like a splash or a wing beat."""
    tones_db = evidence.tone_db[span][evidence.path[span] >= 0]
    # The more that frames overlap, the less a line through them averages noise away.
    clear_db = _CLEAR_TONE_DB * max(1, scales.window_s / scales.hop_s / 2) ** 0.75
    whistled = 2 * len(tones_db) > span.stop - span.start and tones_db.mean() > clear_db
    if whistled or evidence.broad_db[span].mean() < 1:
        return False
    shape = decibels(np.maximum(evidence.ratio[span], 1))
    shape -= shape.mean(axis=1, keepdims=True)
    shape /= np.linalg.norm(shape, axis=1, keepdims=True) + 1e-6
    apart = min(scales.frames(scales.window_s), len(shape) - 1)  # frames that share no samples
    return np.median(np.vecdot(shape[apart:], shape[:-apart])) < _LASTING


def find_spans(evidence: Evidence, scales: Scales, first: int = 0) -> np.ndarray:
    """The start and stop frames of each tone and each sustained, loud sound, counted from frame `first`."""
    shortest, gap = max(2, scales.frames(scales.min_call_s)), scales.frames(scales.gap_s)
    sustained_db = grey_opening(evidence.level_db, max(3, shortest // 2))  # without clicks and snaps
    smeared = maximum_filter1d(sustained_db, 4 * tracer.REACH + 1) > _SMEAR_DB
    sounding = np.where(smeared, sustained_db > _BESIDE_DB, (sustained_db > LOUD_DB) | (evidence.path >= 0))
    spans = runs(sounding & (evidence.level_db > maximum_filter1d(sustained_db, 2 * shortest + 1) - TAIL_DB))
    spans = join(spans, spans[1:, 0] - spans[:-1, 1] <= gap)

    tonal, quiet = _whistled(evidence, spans), ~smeared[spans[:-1, 1] - 1]
    silences = spans[1:, 0] - spans[:-1, 1]
    fades = _faded(evidence, spans, shortest) & (silences <= _FADE_GAPS * gap)
    near = tonal[:-1] & tonal[1:] & quiet & (silences <= _TRAIL_GAPS * gap)
    for i in np.flatnonzero(near & ~fades):
        gone = slice(spans[i, 1] - 1, spans[i + 1, 0] + 1)
        fades[i] = tracer.trail_db(evidence.ridge_db[gone], *evidence.path[gone][[0, -1]]) > _TRAIL_DB
    spans = join(spans, near & fades)

    strength = evidence.tone_db + np.maximum(sustained_db, 0)
    spans = np.array([piece for a, b in spans for piece in _cut(a, b, strength, scales, first)], int).reshape(
        -1, 2
    )
    whistled = _whistled(evidence, spans) & (_sums(sounding & (evidence.path >= 0), spans) >= shortest)
    return spans[whistled | (_sums(sustained_db > SURE_DB, spans) >= shortest)]


def main_span(evidence: Evidence, scales: Scales) -> slice:
    """The frames of a clip that hold its call: those with all but the faint ends of its ridges."""
    weight = np.maximum(evidence.ridge_db - 2 * tracer.TONE_DB, 0).sum(axis=1) + np.maximum(
        evidence.broad_db - LOUD_DB, 0
    )
    total = np.cumsum(weight + 1e-6, dtype=float)
    start, stop = np.searchsorted(total, np.array([0.01, 0.99]) * total[-1])
    return slice(start, stop + 1)
