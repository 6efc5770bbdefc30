"""What papers report about one call: its kind, frequencies and signal-to-noise ratio."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from scipy.ndimage import uniform_filter1d

from dolphinlab.discovery.calls.parameters import PARAMETERS, whistle_parameters
from dolphinlab.discovery.calls.whistles import Whistle
from dolphinlab.discovery.sound.scales import Scales

KINDS = ("tonal", "pulsed", "clicks")
TONAL, PULSED, CLICKS = range(3)
SKETCH = 16
CALL = np.dtype(
    [
        ("start", np.int64),  # frames
        ("stop", np.int64),
        ("lead", np.int32),  # the silent frames that a person's box leaves before the call
        ("tail", np.int32),  # and after it
        ("kind", np.int8),
        ("score", np.float32),
        ("rank", np.int8),  # among the calls that start in this frame, so that each has its own id
        ("overlap", np.bool_),
        ("crowded", np.bool_),  # mostly within a stretch that is too dense to resolve
        ("low_hz", np.float32),
        ("high_hz", np.float32),
        ("peak_hz", np.float32),
        ("snr_db", np.float32),
        ("click_rate_hz", np.float32),
        *((name, np.float32) for name in PARAMETERS),  # these mean something only in a tonal call
        ("sketch", np.float32, SKETCH),  # a crude outline, from which rare sounds can be told
    ]
)
_TONAL_SHARE = 0.4  # of the power that stands out, the share that a whistle holds in its first harmonics
_STANDS_OUT = 6.0  # times the background
_HALF_WIDTH = 2  # bins to each side of a line that hold its power


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def beneath(ratio: np.ndarray, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frame of a line: the mean power over background around it, and where that is centred."""
    power, centres = np.empty(len(bins)), np.empty(len(bins))
    for t in range(len(bins)):
        nearest = int(bins[t] + 0.5)
        low, high = max(0, nearest - _HALF_WIDTH), min(ratio.shape[1], nearest + _HALF_WIDTH + 1)
        total, weights, moment = 0.0, 1e-6, 1e-6 * bins[t]
        for f in range(low, high):
            total += ratio[t, f]
            above_noise = max(ratio[t, f] - 2, 0)
            weights += above_noise
            moment += above_noise * f
        power[t], centres[t] = total / (high - low), moment / weights
    return power, centres


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _whistled_frames(ratio: np.ndarray, bins: np.ndarray, first_bin: int) -> int:
    """In how many frames a line and its next two harmonics hold much of the power that stands out."""
    count = 0
    for t in range(len(bins)):
        pitch = bins[t] + first_bin
        held = total = _STANDS_OUT  # a tone too faint to stand out is still a tone
        for f in range(ratio.shape[1]):
            if ratio[t, f] > _STANDS_OUT:
                harmonic = min(3, max(1, round((f + first_bin) / pitch)))
                total += ratio[t, f] - _STANDS_OUT
                if abs(f + first_bin - harmonic * pitch) <= min(2 + 3 * harmonic, pitch / 3):
                    held += ratio[t, f] - _STANDS_OUT
        count += held > _TONAL_SHARE * total
    return count


def leading_line(
    ratio: np.ndarray, span: slice, whistles: Sequence[Whistle], scales: Scales
) -> np.ndarray | None:
    """One line through a span that is known to be one call, or None if that call is no whistle."""
    bins = np.full(span.stop - span.start, np.nan)
    for whistle in sorted(whistles, key=lambda whistle: -whistle.score):
        start, stop = max(span.start, whistle.start), min(span.stop, whistle.stop)
        own = bins[start - span.start : max(start, stop) - span.start]
        if len(own) and np.isnan(own).mean() > 0.5:
            np.copyto(own, whistle.bins[start - whistle.start : stop - whistle.start], where=np.isnan(own))
    traced = np.flatnonzero(~np.isnan(bins))
    if 2 * _whistled_frames(ratio[span][traced], bins[traced], scales.bins.start) <= max(
        len(traced), len(bins) / 2
    ):
        return None
    return np.interp(np.arange(len(bins)), traced, bins[traced])


@njit(cache=True, nogil=True)
def erase_line(ratio: np.ndarray, start: int, bins: np.ndarray, first_bin: int) -> None:
    """Paint a whistle and its overtones over with the bins beside them. It may reach outside `ratio`."""
    top = ratio.shape[1] - 1
    for t in range(max(0, start), min(len(ratio), start + len(bins))):
        at = t - start
        steepness = abs(bins[min(at + 1, len(bins) - 1)] - bins[max(at - 1, 0)]) / 2
        for harmonic in range(1, 4):
            centre, width = (
                harmonic * (bins[at] + first_bin) - first_bin,
                _HALF_WIDTH + 1 + harmonic * steepness,
            )
            low, high = max(0, round(centre - width)), min(top, round(centre + width))
            if low < high:
                beside = (ratio[t, low] + ratio[t, high]) / 2
                for f in range(low, high):
                    ratio[t, f] = min(ratio[t, f], beside)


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
    bins = np.array([min(low, peak) - 0.5, max(high, peak) + 0.5, peak])
    call["low_hz"], call["high_hz"], call["peak_hz"] = scales.hertz(bins)
    call["snr_db"] = _snr_db(1 + np.average(excess[low : high + 1], weights=noise[low : high + 1]))


def measure(
    ratio: np.ndarray, bins: np.ndarray | None, noise: np.ndarray, scales: Scales, *, start: int, score: float
) -> np.ndarray:
    """One call's record (see CALL). A whistle is measured along its line, `bins`; a broad call has none."""
    call = np.zeros((), CALL)
    call["start"], call["stop"], call["score"], call["click_rate_hz"] = (
        start,
        start + len(ratio),
        score,
        np.nan,
    )
    if bins is None:
        call["kind"] = PULSED
        describe_band(call, ratio.mean(axis=0) - 1, noise, scales)
        outline_hz = np.full(SKETCH - 4, call["peak_hz"])
    else:
        line_hz, (tone, _) = scales.hertz(bins), beneath(ratio, bins)
        power = uniform_filter1d(tone * noise[np.rint(bins).astype(int)], 5)
        call["kind"], call["snr_db"] = TONAL, _snr_db(tone.mean())
        call["low_hz"], call["high_hz"], call["peak_hz"] = (
            line_hz.min(),
            line_hz.max(),
            line_hz[power.argmax()],
        )
        for name, value in zip(PARAMETERS, whistle_parameters(np.arange(len(bins)) * scales.hop_s, line_hz)):
            call[name] = value
        outline_hz = line_hz[((np.arange(SKETCH - 4) + 0.5) * len(bins) / (SKETCH - 4)).astype(int)]
    band = np.array([*outline_hz, call["low_hz"], call["high_hz"]]) / (scales.high_hz - scales.low_hz)
    call["sketch"] = [*(4 * band), np.log(len(ratio)), call["kind"]]
    return call
