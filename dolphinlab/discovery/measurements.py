"""What papers report about one call: its kind, frequencies, signal-to-noise ratio and contour."""

from itertools import pairwise

import numpy as np
from numba import njit
from scipy.ndimage import median_filter, uniform_filter1d

from dolphinlab.discovery import tracer
from dolphinlab.discovery.detection import SURE_FLAT_TONE, runs
from dolphinlab.discovery.scales import Scales

KINDS = ("tonal", "pulsed", "clicks")
TONAL, PULSED, CLICKS = range(3)
SKETCH = 16
CALL = np.dtype(
    [
        ("start", np.int64),  # frames
        ("stop", np.int64),
        ("kind", np.int8),
        ("overlap", np.bool_),
        ("low_hz", np.float32),
        ("high_hz", np.float32),
        ("peak_hz", np.float32),
        ("snr_db", np.float32),
        ("click_rate_hz", np.float32),
        ("sketch", np.float32, SKETCH),  # a crude outline, from which rare sounds can be told
    ]
)
_TONAL_SHARE = 0.4  # of the power that stands out, the share that a whistle holds in its first harmonics
_STANDS_OUT = 6.0  # times the background
_CROWDED = 0.25  # where this share of the bins stands out, one broad call holds many ridges
_HEARD = 2.5  # times the background, along a trace
_LINE_DB, _STACK_LINES = 9.0, 3  # this many more ridges this high make a call a stack of lines
_SECOND_TONE = 80.0  # log odds that an overlapping whistle must gather


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _along(ratio: np.ndarray, ridge_db: np.ndarray, path: np.ndarray, first_bin: int) -> np.ndarray:
    """Per frame: the tone's bin, finer than one; its power over background; and whether it is a whistle's.

    A whistle holds its power in its first three harmonics, and has few lines besides.
    """
    out, bins = np.zeros((3, len(path)), np.float32), ratio.shape[1]
    for t in range(len(path)):
        if path[t] < 0:
            continue
        row, pitch = ratio[t], path[t] + first_bin
        weights, moment, cells = 1e-9, 1e-9 * path[t], 0
        for f in range(max(0, path[t] - 2), min(bins, path[t] + 3)):
            weights += row[f] * row[f]
            moment += row[f] * row[f] * f
            out[1, t] += row[f]
            cells += 1
        held, total, lines = _STANDS_OUT, _STANDS_OUT, 0  # a tone too faint to stand out is still a tone
        for f in range(bins):
            if row[f] > _STANDS_OUT:
                harmonic = min(3, max(1, round((f + first_bin) / pitch)))
                total += row[f] - _STANDS_OUT
                if abs(f + first_bin - harmonic * pitch) <= min(2 + 3 * harmonic, pitch // 3):
                    held += row[f] - _STANDS_OUT
                elif ridge_db[t, f] > _LINE_DB and 1 < f < bins - 2:
                    lines += row[f] > max(row[f - 2], row[f - 1], row[f + 1], row[f + 2])
        out[0, t], out[1, t] = moment / weights, out[1, t] / cells
        out[2, t] = held > _TONAL_SHARE * total and lines < _STACK_LINES
    return out


def _snr_db(ratio: float) -> float:
    return 10 * np.log10(max(ratio - 1, 0.01))


def describe_band(call: np.ndarray, excess: np.ndarray, noise: np.ndarray, scales: Scales) -> None:
    """Fill in a broad call from its mean spectrum over the background: the band holds 90% of its energy."""
    # What hardly exceeds the background would let the colour of the noise set the band.
    energy = np.maximum(excess - 0.05 * excess.max(), 1e-9) * noise
    low, high = np.searchsorted(
        np.cumsum(energy, dtype=float), np.array([0.05, 0.95]) * energy.sum(dtype=float)
    )
    peak = energy.argmax()
    bins = np.array([min(low, peak) - 0.5, max(high, peak) + 0.5, peak]) + scales.bins.start
    call["low_hz"], call["high_hz"], call["peak_hz"] = bins / scales.window_s
    call["snr_db"] = _snr_db(1 + np.average(excess[low : high + 1], weights=noise[low : high + 1]))


def _second_whistle(ratio: np.ndarray, ridge_db: np.ndarray, path: np.ndarray, scales: Scales) -> bool:
    """Whether another tone, no harmonic or echo of the first, sounds at the same time."""
    rest = tracer.without_trace(ridge_db, path, scales.bins.start)
    second = tracer.trace(rest)
    both = np.flatnonzero((second >= 0) & (path >= 0))
    both = both[np.mean(ratio[both] > _STANDS_OUT, axis=1) < _CROWDED]
    # The first trace may itself be on a harmonic, so its kin also lie at halves, thirds and quarters.
    ours, theirs = path[both] + scales.bins.start, second[both] + scales.bins.start
    steps = ours / np.arange(2, 5)[:, None]
    both = both[(np.abs(theirs - np.rint(theirs / steps) * steps) > 2).all(axis=0)]
    if len(both) < max(1, scales.frames(scales.min_call_s)):
        return False
    odds = (rest[both, second[both]] - tracer.TONE_DB).sum()
    return odds > (
        _SECOND_TONE if np.subtract(*np.quantile(second[both], [0.8, 0.2])) > 4 else SURE_FLAT_TONE
    )


def fundamental(ridge_db: np.ndarray, scales: Scales) -> np.ndarray:
    """The trace of a call's lowest tone, without the scraps of noise that lie beside it."""
    path = tracer.trace(tracer.without_overtones(ridge_db, scales.bins.start))
    pieces = runs(path >= 0)
    odds = [(ridge_db[np.arange(a, b), path[a:b]] - tracer.TONE_DB).sum() for a, b in pieces]
    for (start, stop), own in zip(pieces, odds):
        if own < min(SURE_FLAT_TONE, 0.1 * max(odds)):
            path[start:stop] = -1
    return path


def handovers(path: np.ndarray, scales: Scales) -> list[int]:
    """The frames at which a trace leaps from one whistle to another, as no one voice could."""
    pieces = [(a, b) for a, b in runs(path >= 0) if b - a >= scales.frames(scales.min_call_s)]
    frames = []
    for (_, stop), (start, _) in pairwise(pieces):
        low, high = sorted(path[[stop - 1, start]] + scales.bins.start)
        if high - low > 10 + 3 * (start - stop) and abs(high - 2 * low) > 0.1 * high:
            frames.append((stop + start) // 2)
    return frames


def measure(
    ratio: np.ndarray, ridge_db: np.ndarray, noise: np.ndarray, scales: Scales
) -> tuple[np.ndarray, np.ndarray]:
    """One call's record (see CALL) and its contour in hertz, which is NaN where no tone was traced."""
    call, path = np.zeros((), CALL), fundamental(ridge_db, scales)
    bins, tone, whistle = _along(ratio, ridge_db, path, scales.bins.start)
    contour_hz = np.full(len(path), np.nan, np.float32)
    call["click_rate_hz"] = np.nan
    if 2 * whistle.sum() > max(np.count_nonzero(path >= 0), len(path) / 2):
        call["kind"], call["overlap"] = TONAL, _second_whistle(ratio, ridge_db, path, scales)
        # A ridge outlasts its tone by a few frames, in which the trace follows noise.
        heard = (path >= 0) & (tone >= min(_HEARD, np.median(tone[path >= 0])))
        contour_hz[heard] = (
            median_filter(bins[heard], 3, mode="nearest") + scales.bins.start
        ) / scales.window_s
        power = uniform_filter1d(np.where(heard, tone * noise[path], 0), 5)
        call["low_hz"], call["high_hz"] = contour_hz[heard].min(), contour_hz[heard].max()
        call["peak_hz"] = contour_hz[heard][power[heard].argmax()]
        call["snr_db"] = _snr_db(tone[path >= 0].mean())
    else:
        call["kind"] = PULSED
        describe_band(call, ratio.mean(axis=0) - 1, noise, scales)
    steps = ((np.arange(SKETCH - 4) + 0.5) * len(path) / (SKETCH - 4)).astype(int)
    outline = np.where(np.isnan(contour_hz[steps]), call["peak_hz"], contour_hz[steps])
    band = np.array([*outline, call["low_hz"], call["high_hz"]]) / (scales.high_hz - scales.low_hz)
    call["sketch"] = [*(4 * band), np.log(len(path)), call["kind"]]
    return call, contour_hz
