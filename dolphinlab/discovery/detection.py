"""Where calls begin and end: traced tones, sustained loud sound and click trains (lesson 3)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import grey_opening, maximum_filter1d, uniform_filter1d

from dolphinlab.discovery import tracer
from dolphinlab.discovery.scales import Scales
from dolphinlab.discovery.spectrogram import decibels

LOUD_DB = 6.0  # a frame this far above the background may be part of a call
SURE_DB = 7.5  # without a tone, a call must stay this loud for min_call_s
TAIL_DB = 30.0  # this far below a sound nearby, a frame is only its reverberation
_SMEAR_DB = 18.0  # a sound this loud leaks into the ridges of the silence beside it
_SURE_TONE = 45.0  # log odds that a tone must gather
_SURE_FLAT_TONE = 200.0  # machines whine on one pitch, so a tone that does not move needs more
_CLEAR_TONE_DB = 8.0  # loud noise never holds a ridge this high
_LASTING = 0.3  # the correlation between a call's successive spectra
_FAINT_DB = 7.0  # a tone that sinks below this has faded, and may come back
_FADE_GAPS = 2.5  # within this many gap_s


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
    cells_db = decibels(ratio)
    ridge_db = tracer.ridges(tracer.contrast(cells_db))
    path = tracer.trace(ridge_db)
    tone_db = np.where(path >= 0, ridge_db[np.arange(len(path)), path], 0)
    bins = np.arange(ratio.shape[1]) / ratio.shape[1]
    quarters = np.array([(low <= bins) & (bins < low + 1 / 4) for low in np.arange(7) / 8], np.float32)
    level_db = decibels((quarters / quarters.sum(axis=1, keepdims=True) @ ratio.T).max(axis=0))
    return Evidence(ratio, ridge_db, level_db, cells_db.mean(axis=1) + tracer.LOG_BIAS_DB, path, tone_db)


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


def _cut(span: np.ndarray, strength: np.ndarray, scales: Scales) -> list[np.ndarray]:
    """Cut a chorus that outlasts any call at its weakest frames, each judged by its surroundings alone."""
    longest, shortest = scales.frames(scales.max_call_s), scales.frames(scales.min_call_s)
    if span[1] - span[0] <= longest:
        return [span]
    weakness = -uniform_filter1d(strength[span[0] : span[1]].astype(float), max(1, shortest))
    weakest = weakness == maximum_filter1d(weakness, longest // 2 + 1)
    edges = np.r_[span[0], span[0] + runs(weakest)[:, 0], span[1]]
    return [np.array(piece) for piece in pairwise(edges) if piece[1] - piece[0] <= 2 * longest]


def _whistled(evidence: Evidence, spans: np.ndarray) -> np.ndarray:
    """Which spans hold a tone that noise or a machine would not have made."""
    odds = _sums(np.maximum(evidence.tone_db - tracer.TONE_DB, 0), spans)
    sure = odds > _SURE_FLAT_TONE
    for i in np.flatnonzero((odds > _SURE_TONE) & ~sure):
        path = evidence.path[slice(*spans[i])]
        sure[i] = any(np.ptp(path[start:stop]) > 4 for start, stop in runs(path >= 0))
    return sure


def _faded(evidence: Evidence, spans: np.ndarray, frames: int) -> np.ndarray:
    """For each gap, whether a tone sinks into it or rises out of it, where a call would break off."""
    starts, stops = spans.T
    heads = np.column_stack([starts, np.minimum(starts + frames, stops)])
    tails = np.column_stack([np.maximum(stops - frames, starts), stops])
    whole, head, tail = (_sums(evidence.tone_db, s) / (s[:, 1] - s[:, 0]) for s in (spans, heads, tails))
    faint = np.minimum(_FAINT_DB, whole - 2)
    return (tail < faint)[:-1] | (head < faint)[1:]


def rustles(evidence: Evidence, span: slice, scales: Scales) -> bool:
    """Whether a sound is broad and has no lasting spectrum, like a splash or a wing beat."""
    if evidence.tone_db[span].mean() > _CLEAR_TONE_DB or evidence.broad_db[span].mean() < 1:
        return False
    shape = decibels(np.maximum(evidence.ratio[span], 1))
    shape -= shape.mean(axis=1, keepdims=True)
    shape /= np.linalg.norm(shape, axis=1, keepdims=True) + 1e-6
    apart = min(scales.frames(scales.window_s), len(shape) - 1)  # frames that share no samples
    return np.median(np.vecdot(shape[apart:], shape[:-apart])) < _LASTING


def find_spans(evidence: Evidence, scales: Scales) -> np.ndarray:
    """The start and stop frames of each tone and each sustained, loud sound."""
    shortest, gap = max(2, scales.frames(scales.min_call_s)), scales.frames(scales.gap_s)
    sustained_db = grey_opening(evidence.level_db, max(3, shortest // 2))  # without clicks and snaps
    smeared = maximum_filter1d(sustained_db, 4 * tracer.REACH + 1) > _SMEAR_DB
    sounding = (sustained_db > LOUD_DB) | ((evidence.path >= 0) & ~smeared)
    spans = runs(sounding & (evidence.level_db > maximum_filter1d(sustained_db, 2 * shortest + 1) - TAIL_DB))
    spans = join(spans, spans[1:, 0] - spans[:-1, 1] <= gap)

    tonal, quiet = _whistled(evidence, spans), ~smeared[spans[:-1, 1] - 1]
    fades = tonal[:-1] & tonal[1:] & quiet & _faded(evidence, spans, shortest)
    spans = join(spans, fades & (spans[1:, 0] - spans[:-1, 1] <= _FADE_GAPS * gap))

    strength = evidence.tone_db + np.maximum(sustained_db, 0)
    spans = np.array([piece for span in spans for piece in _cut(span, strength, scales)], int).reshape(-1, 2)
    whistled = _whistled(evidence, spans) & (_sums(sounding & (evidence.path >= 0), spans) >= shortest)
    return spans[whistled | (_sums(sustained_db > SURE_DB, spans) >= shortest)]


def main_span(evidence: Evidence, scales: Scales) -> slice:
    """The frames of a clip that hold its call: those with all but the faint ends of its ridges."""
    weight = np.maximum(evidence.ridge_db - _FAINT_DB, 0).sum(axis=1) + np.maximum(
        evidence.broad_db - LOUD_DB, 0
    )
    total = np.cumsum(weight + 1e-6, dtype=float)
    start, stop = np.searchsorted(total, np.array([0.01, 0.99]) * total[-1])
    return slice(start, stop + 1)
