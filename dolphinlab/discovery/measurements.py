"""What papers report about one call: its kind, frequencies, signal-to-noise ratio and contour."""

import numpy as np
from numba import njit

from dolphinlab.discovery import tracer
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
_SECOND_TONE = 80.0  # log odds that an overlapping whistle must gather


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _along(ratio: np.ndarray, path: np.ndarray, first_bin: int) -> np.ndarray:
    """Per frame: the bin of the tone, finer than one; its power over background; its share of the power."""
    out = np.zeros((3, len(path)), np.float32)
    for t in range(len(path)):
        row, total, held = ratio[t], np.float32(0), np.float32(0)
        for f in range(len(row)):
            total += max(row[f] - np.float32(_STANDS_OUT), np.float32(0))
        if path[t] >= 0:
            weights, moment, cells = 1e-9, 1e-9 * path[t], 0
            for f in range(max(0, path[t] - 2), min(len(row), path[t] + 3)):
                weights += row[f] * row[f]
                moment += row[f] * row[f] * f
                out[1, t] += row[f]
                cells += 1
            out[0, t], out[1, t] = moment / weights, out[1, t] / cells
            for harmonic in range(1, 4):
                centre = harmonic * (path[t] + first_bin) - first_bin
                width = min(2 + 2 * harmonic, (path[t] + first_bin) // 2)
                for f in range(max(0, centre - width), min(len(row), centre + width + 1)):
                    held += max(row[f] - np.float32(_STANDS_OUT), np.float32(0))
            held += np.float32(_STANDS_OUT)  # a tone too faint to stand out is still a tone
        out[2, t] = held / (total + np.float32(_STANDS_OUT))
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
    odds = (rest[both, second[both]] - tracer.TONE_DB).sum()
    return len(both) >= scales.frames(scales.min_call_s) and odds > _SECOND_TONE


def measure(
    ratio: np.ndarray, ridge_db: np.ndarray, noise: np.ndarray, scales: Scales
) -> tuple[np.ndarray, np.ndarray]:
    """One call's record (see CALL) and its contour in hertz, which is NaN where no tone was traced."""
    call, first_bin = np.zeros((), CALL), scales.bins.start
    path = tracer.trace(tracer.without_overtones(ridge_db, first_bin))
    bins, tone, share = _along(ratio, path, first_bin)
    traced = path >= 0
    contour_hz = np.where(traced, (bins + first_bin) / np.float32(scales.window_s), np.nan)
    call["click_rate_hz"] = np.nan
    if 2 * np.count_nonzero(share[traced] > _TONAL_SHARE) > max(traced.sum(), len(path) / 2):
        call["kind"], call["overlap"] = TONAL, _second_whistle(ratio, ridge_db, path, scales)
        call["low_hz"], call["high_hz"] = np.nanmin(contour_hz), np.nanmax(contour_hz)
        energy = np.bincount(path[traced], tone[traced] - 1, len(noise)) * noise
        call["peak_hz"] = np.clip(
            (energy.argmax() + first_bin) / scales.window_s, call["low_hz"], call["high_hz"]
        )
        call["snr_db"] = _snr_db(tone[traced].mean())
    else:
        call["kind"], contour_hz[:] = PULSED, np.nan
        describe_band(call, ratio.mean(axis=0) - 1, noise, scales)
    steps = ((np.arange(SKETCH - 4) + 0.5) * len(path) / (SKETCH - 4)).astype(int)
    outline = np.where(np.isnan(contour_hz[steps]), call["peak_hz"], contour_hz[steps])
    band = np.array([*outline, call["low_hz"], call["high_hz"]]) / (scales.high_hz - scales.low_hz)
    call["sketch"] = [*(4 * band), np.log(len(path)), call["kind"]]
    return call, contour_hz
