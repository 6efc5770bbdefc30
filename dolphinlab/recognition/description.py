"""A clip of any length as one vector: its spectrum, rhythms, slopes and shapes, above its own background."""

import heapq
from collections.abc import Iterable
from math import ceil

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from dolphinlab.errors import InputError
from dolphinlab.recognition.frontends import TOP_SHARE
from dolphinlab.recognition.wavelets import erb_centres_hz, gammatone_power

SEGMENT_S = 30  # a longer clip is cut into equal segments, and the most prominent ones speak for it
SEGMENTS_KEPT = 3
BANDS, ZONES, RATES, DIRECTIONS, WAVES = 56, 20, 32, 16, 256
SCALES = (1, 4, 16)  # in steps of 4 ms
PATCH = (7, 21)  # steps by bands
PROJECTION_SHAPE = (PATCH[0] * PATCH[1] + 1, WAVES)
BLOCKS = {
    "spectrum": BANDS,
    "rhythm": RATES,
    "rhythm by zone": RATES * ZONES,
    "slopes": len(SCALES) * DIRECTIONS,
    "slopes by zone": len(SCALES) * DIRECTIONS * ZONES,
    "shapes": len(SCALES) * 2 * WAVES,
}
FEATURES = sum(BLOCKS.values())
WIDTH = FEATURES + 1  # a description is the BLOCKS end to end, and then the clip's prominence in dB

_STEPS_PER_S = 1000
_SHORTEST_STEPS = 128
_LOWEST_HZ = 150
_POWER_FLOOR = 1e-6  # hides what lies 60 dB down, such as the empty top of an MP3 or a slower recording

# The constants below were chosen on the public sets. An exponent under 1 lets faint sounds count too.
_QUIET_STEPS, _QUIET_QUANTILE, _FEWEST_QUIET = 16, 0.35, 8
_CHORUS_BANDS = 15  # a peak of the background that is narrower than this is an animal
_FOREGROUND_STEPS, _FOREGROUND_RATIO = 4, 2.5
_DAMPING_FLOOR, _DAMPING_EXPONENT = 1e-4, 0.4
_RHYTHM_STEPS, _RHYTHM_KNEE_HZ, _RHYTHM_RATIO, _RHYTHM_EXPONENT = 2048, 1.5, 1.5, 0.25
_EDGE_BLUR, _EDGE_EXPONENT = (0.7, 0.5), 0.4  # the blur is in steps and bands
_PICTURE_EXPONENT = 0.3
_PATCHES, _RIDGE_STEPS, _RIDGE_BANDS, _RIDGE_EXPONENT = 256, 3, 7, 0.9
_SHAPE_WEIGHT, _PITCH_WEIGHT = 2.5, 16
_MOMENT_STEPS, _MOMENT_BANDS, _SURROUNDING_BANDS = 64, 3, 25


def _triangles(places: np.ndarray, low: float, high: float, count: int) -> np.ndarray:
    """Weights (places, count) that pool over overlapping triangles between `low` and `high`."""
    position = (places - low) / (high - low) * (count + 1) - 1
    return (1 - np.abs(position[:, None] - np.arange(count))).clip(min=0).astype(np.float32)


_TO_ZONES = _triangles(np.arange(BANDS), -BANDS / ZONES, BANDS + BANDS / ZONES - 1, ZONES)
_LOG_RATES = np.log(fft.rfftfreq(_RHYTHM_STEPS, 1 / _STEPS_PER_S) + _RHYTHM_KNEE_HZ)
_TO_RATES = _triangles(_LOG_RATES, np.log(_RHYTHM_KNEE_HZ), np.log(_STEPS_PER_S / 2), RATES)


def _unit(values: np.ndarray) -> np.ndarray:
    return values.ravel() / (np.linalg.norm(values) + 1e-20)


def _coarser(power: np.ndarray, steps: int) -> np.ndarray:
    return power[: len(power) // steps * steps].reshape(-1, steps, BANDS).mean(axis=1)


def centres_hz(model_rate_hz: int) -> np.ndarray:
    return erb_centres_hz(BANDS, min(_LOWEST_HZ, model_rate_hz / 100), TOP_SHARE * model_rate_hz)


def cochleagram(samples: np.ndarray, rate_hz: float, model_rate_hz: int) -> np.ndarray:
    """Gammatone power (milliseconds, BANDS) with a mean of about 1, whatever the gain or DC offset."""
    samples = samples - samples.mean(dtype=np.float64)
    samples = (samples / (np.abs(samples).max() or 1)).astype(np.float32)
    if rate_hz != model_rate_hz:
        samples = soxr.resample(samples, rate_hz, model_rate_hz)
    hop = round(model_rate_hz / _STEPS_PER_S)
    samples = np.pad(samples, (0, max(0, _SHORTEST_STEPS * hop - len(samples))))
    power = gammatone_power(samples[None], model_rate_hz, centres_hz(model_rate_hz), hop)[0]
    return power / (power.mean() + np.float32(1e-16)) + np.float32(_POWER_FLOOR)


def backgrounds(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each band's quiet level, and that level with its peaks cut off, since a chorus never pauses."""
    coarse = _coarser(power, _QUIET_STEPS)
    heard = coarse.max(axis=1) > 2 * _POWER_FLOOR  # digital silence says nothing about the site
    quiet = np.quantile(coarse[heard] if heard.sum() >= _FEWEST_QUIET else coarse, _QUIET_QUANTILE, axis=0)
    return quiet, ndimage.grey_opening(quiet, size=_CHORUS_BANDS)


def foreground(power: np.ndarray, quiet: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """What rises above the background, every 4 ms, with noisy bands turned down."""
    background = np.sqrt(quiet * floor)
    excess = (_coarser(power, _FOREGROUND_STEPS) - _FOREGROUND_RATIO * background).clip(min=0)
    above = excess / (background + _DAMPING_FLOOR) ** _DAMPING_EXPONENT
    return (above / (above.mean() + 1e-20)).astype(np.float32)


def rhythms(power: np.ndarray) -> np.ndarray:
    """The modulation spectrum (BANDS, RATES): how strongly each band pulses, up to 500 times a second."""
    levels = np.sqrt(np.sqrt(power)).T
    half = _RHYTHM_STEPS // 2
    levels = np.pad(levels - levels.mean(axis=1, keepdims=True), ((0, 0), (half, half)))
    windows = sliding_window_view(levels, _RHYTHM_STEPS, axis=1)[:, ::half]
    spectra = fft.rfft(windows * np.hanning(_RHYTHM_STEPS).astype(np.float32))
    return (np.abs(spectra) ** 2).mean(axis=1) @ _TO_RATES


def slopes(above: np.ndarray, scale: int) -> np.ndarray:
    """A histogram (DIRECTIONS, BANDS) of the edges in the picture: onsets, endings, tones and sweeps."""
    picture = ndimage.gaussian_filter(_coarser(above, scale), _EDGE_BLUR) ** _PICTURE_EXPONENT
    in_time, in_band = np.gradient(picture)
    angle, strength = np.arctan2(in_band, in_time), in_time**2 + in_band**2
    direction = np.rint(angle * (DIRECTIONS / (2 * np.pi))).astype(int) % DIRECTIONS
    cells = direction * BANDS + np.arange(BANDS)
    return np.bincount(cells.ravel(), strength.ravel(), DIRECTIONS * BANDS).reshape(-1, BANDS)


def _ridge_cells(above: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cells picked along the ridges, more often where these are loud: their steps, bands and counts."""
    smooth = ndimage.uniform_filter1d(above, _RIDGE_STEPS, axis=0).clip(min=0)
    ridges = smooth * (smooth >= ndimage.maximum_filter1d(smooth, _RIDGE_BANDS, axis=1))
    running_total = np.cumsum(ridges**_RIDGE_EXPONENT, dtype=np.float64)
    even_shares = (np.arange(_PATCHES) + 0.5) / _PATCHES
    cells, counts = np.unique(
        np.searchsorted(running_total, even_shares * running_total[-1]), return_counts=True
    )
    steps, bands = np.divmod(cells, BANDS)
    return steps, bands, counts


def _patches(above: np.ndarray, steps: np.ndarray, bands: np.ndarray, scale: int) -> np.ndarray:
    """The picture around each of these cells as a row, with a mean of 0 and a length of 1."""
    (patch_steps, patch_bands), stride = PATCH, 2 * scale
    span = stride * (patch_steps - 1)
    blurred = ndimage.uniform_filter1d(above, stride, axis=0).clip(min=0)
    padded = np.pad(blurred, ((span // 2, span // 2), (patch_bands // 2, patch_bands // 2)))
    windows = sliding_window_view(padded, (span + 1, patch_bands))
    patches = windows[steps, bands, ::stride] ** _PICTURE_EXPONENT
    rows = (patches - patches.mean(axis=(1, 2), keepdims=True)).reshape(len(steps), -1)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)


def shapes(above: np.ndarray, projection: np.ndarray) -> list[np.ndarray]:
    """At each scale, the mean random Fourier features of patches around loud ridges, and of their pitch."""
    steps, bands, counts = _ridge_cells(above)
    pitch = _PITCH_WEIGHT * bands[:, None] / BANDS
    means = []
    for scale in SCALES:
        shape = _SHAPE_WEIGHT * _patches(above, steps, bands, scale)
        phases = np.hstack([shape, pitch], dtype=np.float32) @ projection
        waves = np.hstack([np.cos(phases), np.sin(phases)])
        means.append(_unit(counts.astype(np.float32) @ waves))
    return means


def prominence_db(power: np.ndarray) -> float:
    """How far the best band rises over the background, for a moment or throughout. Noise has a few dB."""
    quiet, _ = backgrounds(power)
    around = ndimage.median_filter(quiet, _SURROUNDING_BANDS, mode="nearest")  # follows a slope, not a peak
    # Narrow bands flicker even in steady noise, so a few of them are pooled.
    moments = ndimage.uniform_filter1d(_coarser(power, _MOMENT_STEPS) / quiet, _MOMENT_BANDS, axis=1)
    return float(10 * np.log10(max(moments.max(), (quiet / around).max())))


def _features(power: np.ndarray, projection: np.ndarray) -> np.ndarray:
    quiet, floor = backgrounds(power)
    above, pulsing, mean = foreground(power, quiet, floor), rhythms(power), power.mean(axis=0)
    edges = [slopes(above, scale) for scale in SCALES]
    clear_of_noise = (1 - _RHYTHM_RATIO * floor / mean).clip(min=0) ** 2  # from 0 to 1, for each band
    parts = [
        np.log(mean / floor),
        (clear_of_noise @ pulsing) ** _RHYTHM_EXPONENT,
        (_TO_ZONES.T @ pulsing) ** _RHYTHM_EXPONENT,
        *(edge.sum(axis=1) ** _EDGE_EXPONENT for edge in edges),
        *((edge @ _TO_ZONES) ** _EDGE_EXPONENT for edge in edges),
        *shapes(above, projection),
    ]
    return np.hstack([_unit(part) for part in parts], dtype=np.float32)


def random_projection(seed: int) -> np.ndarray:
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    return np.random.default_rng(seed).standard_normal(PROJECTION_SHAPE, np.float32)


def segment_length(samples: int, rate_hz: float) -> int:
    """The length that cuts a clip into equal segments of at most SEGMENT_S."""
    segments = ceil(samples / (SEGMENT_S * rate_hz))
    return ceil(samples / segments)


def describe(
    segments: Iterable[np.ndarray], rate_hz: float, model_rate_hz: int, projection: np.ndarray
) -> np.ndarray | None:
    """Describe a clip from its segments, holding only a few of them at a time. None if all is silent."""
    # Padding with digital silence would pass for the sharpest onset in the clip.
    sounds = (np.trim_zeros(samples) for samples in segments if len(samples) and np.ptp(samples))
    powers = (cochleagram(samples, rate_hz, model_rate_hz) for samples in sounds)
    kept = heapq.nlargest(SEGMENTS_KEPT, ((prominence_db(p), p) for p in powers), key=lambda pair: pair[0])
    if not kept:
        return None
    features = [_features(power, projection) for _, power in kept]
    weights = [10 ** (level_db / 20) for level_db, _ in kept]
    highest_db, _ = kept[0]
    return np.append(np.average(features, axis=0, weights=weights), highest_db).astype(np.float32)
