"""A clip of any length as one vector: its spectrum, rhythms, slopes and shapes, above its own background."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from dolphinlab.errors import InputError
from dolphinlab.recognition.frontends import TOP_SHARE
from dolphinlab.recognition.wavelets import erb_centres_hz, gammatone_power

SEGMENT_S = 30  # a longer clip is cut into equal segments, and the most prominent ones speak for it
SEGMENTS_KEPT = 3
STRAY_SHARE = 0.05  # of a class: so few slow clips do not cost all the others their high frequencies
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
_SHORTEST_STEPS = 128
_RHYTHM_STEPS = 2048
_PATCHES = 256


def _triangles(places: np.ndarray, low: float, high: float, count: int) -> np.ndarray:
    """Weights (places, count) that pool over overlapping triangles between `low` and `high`."""
    position = (places - low) / (high - low) * (count + 1) - 1
    return (1 - np.abs(position[:, None] - np.arange(count))).clip(min=0).astype(np.float32)


_TO_ZONES = _triangles(np.arange(BANDS), -BANDS / ZONES, BANDS + BANDS / ZONES - 1, ZONES)
_TO_RATES = _triangles(np.log(fft.rfftfreq(_RHYTHM_STEPS, 0.001) + 1.5), np.log(1.5), np.log(500), RATES)


def _unit(values: np.ndarray) -> np.ndarray:
    return values.ravel() / (np.linalg.norm(values) + 1e-20)


def _coarser(power: np.ndarray, steps: int) -> np.ndarray:
    return power[: len(power) // steps * steps].reshape(-1, steps, BANDS).mean(axis=1)


def shared_rate_hz(rates_hz: pd.Series, labels: pd.Series) -> int:
    """The highest sample rate that every class reaches. Above it, empty bands would give a class away."""
    return int(rates_hz.groupby(labels).quantile(STRAY_SHARE, interpolation="lower").min())


def centres_hz(model_rate_hz: int) -> np.ndarray:
    return erb_centres_hz(BANDS, min(150, model_rate_hz / 100), TOP_SHARE * model_rate_hz)


def cochleagram(samples: np.ndarray, rate_hz: int, model_rate_hz: int) -> np.ndarray:
    """Gammatone power (milliseconds, BANDS) with a mean of about 1, whatever the gain or DC offset."""
    samples = samples - samples.mean(dtype=np.float64)
    samples = (samples / (np.abs(samples).max() or 1)).astype(np.float32)
    if rate_hz != model_rate_hz:
        samples = soxr.resample(samples, rate_hz, model_rate_hz)
    hop = round(model_rate_hz / 1000)
    samples = np.pad(samples, (0, max(0, _SHORTEST_STEPS * hop - len(samples))))
    power = gammatone_power(samples[None], model_rate_hz, centres_hz(model_rate_hz), hop)[0]
    # The floor hides what lies 60 dB down, such as the empty top of an MP3 or a slower recording.
    return power / (power.mean() + np.float32(1e-16)) + np.float32(1e-6)


def backgrounds(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each band's quiet level, and that level with its peaks cut off, since a chorus never pauses."""
    coarse = _coarser(power, 16)
    heard = coarse.max(axis=1) > 2e-6  # digital silence says nothing about the site
    quiet = np.quantile(coarse[heard] if heard.sum() >= 8 else coarse, 0.35, axis=0)
    return quiet, ndimage.grey_opening(quiet, size=15)


def foreground(power: np.ndarray, quiet: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """What rises above the background, every 4 ms, with noisy bands turned down."""
    background = np.sqrt(quiet * floor)
    above = (_coarser(power, 4) - 2.5 * background).clip(min=0) / (background + 1e-4) ** 0.4
    return (above / (above.mean() + 1e-20)).astype(np.float32)


def rhythms(power: np.ndarray) -> np.ndarray:
    """The modulation spectrum (BANDS, RATES): how strongly each band pulses, up to 500 times a second."""
    levels = np.sqrt(np.sqrt(power)).T
    levels = np.pad(levels - levels.mean(axis=1, keepdims=True), ((0, 0), (_RHYTHM_STEPS // 2,) * 2))
    windows = sliding_window_view(levels, _RHYTHM_STEPS, axis=1)[:, :: _RHYTHM_STEPS // 2]
    spectra = fft.rfft(windows * np.hanning(_RHYTHM_STEPS).astype(np.float32))
    return (np.abs(spectra) ** 2).mean(axis=1) @ _TO_RATES


def slopes(above: np.ndarray, scale: int) -> np.ndarray:
    """A histogram (DIRECTIONS, BANDS) of the edges in the picture: onsets, endings, tones and sweeps."""
    in_time, in_band = np.gradient(ndimage.gaussian_filter(_coarser(above, scale), (0.7, 0.5)) ** 0.3)
    direction = np.rint(np.arctan2(in_band, in_time) * (DIRECTIONS / (2 * np.pi))).astype(int) % DIRECTIONS
    cells = (direction * BANDS + np.arange(BANDS)).ravel()
    return np.bincount(cells, (in_time**2 + in_band**2).ravel(), DIRECTIONS * BANDS).reshape(-1, BANDS)


def shapes(above: np.ndarray, projection: np.ndarray) -> list[np.ndarray]:
    """At each scale, the mean random Fourier features of patches around loud ridges, and of their pitch."""
    smooth = ndimage.uniform_filter1d(above, 3, axis=0).clip(min=0)
    ridges = smooth * (smooth >= ndimage.maximum_filter1d(smooth, 7, axis=1))
    weight = np.cumsum(ridges**0.9, dtype=np.float64)
    picks = np.searchsorted(weight, (np.arange(_PATCHES) + 0.5) / _PATCHES * weight[-1])
    picks, counts = np.unique(picks, return_counts=True)
    steps, bands = np.divmod(picks, BANDS)
    means = []
    for scale in SCALES:
        span = 2 * scale * (PATCH[0] - 1)
        blurred = ndimage.uniform_filter1d(above, 2 * scale, axis=0).clip(min=0)
        padded = np.pad(blurred, ((span // 2,) * 2, (PATCH[1] // 2,) * 2))
        patches = sliding_window_view(padded, (span + 1, PATCH[1]))[steps, bands, :: 2 * scale] ** 0.3
        patches = (patches - patches.mean(axis=(1, 2), keepdims=True)).reshape(len(picks), -1)
        patches /= np.linalg.norm(patches, axis=1, keepdims=True) + 1e-9
        phases = np.hstack([2.5 * patches, 16 * bands[:, None] / BANDS], dtype=np.float32) @ projection
        means.append(_unit(counts.astype(np.float32) @ np.hstack([np.cos(phases), np.sin(phases)])))
    return means


def prominence_db(power: np.ndarray) -> float:
    """How far the best band rises over the background, for a moment or throughout. Noise has a few dB."""
    quiet, _ = backgrounds(power)
    around = ndimage.median_filter(quiet, 25, mode="nearest")  # follows a slope, and ignores a peak
    # Narrow bands flicker even in steady noise, so three of them are pooled.
    moments = ndimage.uniform_filter1d(_coarser(power, 64) / quiet, 3, axis=1)
    return float(10 * np.log10(max(moments.max(), (quiet / around).max())))


def _features(power: np.ndarray, projection: np.ndarray) -> np.ndarray:
    quiet, floor = backgrounds(power)
    above, pulsing, mean = foreground(power, quiet, floor), rhythms(power), power.mean(axis=0)
    edges = [slopes(above, scale) for scale in SCALES]
    parts = [
        np.log(mean / floor),
        ((1 - 1.5 * floor / mean).clip(min=0) ** 2 @ pulsing) ** 0.25,
        (_TO_ZONES.T @ pulsing) ** 0.25,
        *(edge.sum(axis=1) ** 0.4 for edge in edges),
        *((edge @ _TO_ZONES) ** 0.4 for edge in edges),
        *shapes(above, projection),
    ]
    return np.hstack([_unit(part) for part in parts], dtype=np.float32)


class Description(NamedTuple):
    features: np.ndarray  # the BLOCKS, end to end
    prominence_db: float


def random_projection(seed: int) -> np.ndarray:
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    return np.random.default_rng(seed).standard_normal(PROJECTION_SHAPE, np.float32)


def segment_length(samples: int, rate_hz: int) -> int:
    """The length that cuts a clip into equal segments of at most SEGMENT_S."""
    return -(-samples // -(-samples // (SEGMENT_S * rate_hz)))


def describe(
    segments: Iterable[np.ndarray], rate_hz: int, model_rate_hz: int, projection: np.ndarray
) -> Description | None:
    """Describe a clip from its segments, holding only a few of them at a time. None if all is silent."""
    # Padding with digital silence would pass for the sharpest onset in the clip.
    sounds = (np.trim_zeros(samples) for samples in segments if len(samples) and np.ptp(samples))
    powers = (cochleagram(samples, rate_hz, model_rate_hz) for samples in sounds)
    kept = heapq.nlargest(SEGMENTS_KEPT, ((prominence_db(p), p) for p in powers), key=lambda pair: pair[0])
    if not kept:
        return None
    features = [_features(power, projection) for _, power in kept]
    weights = [10 ** (level_db / 20) for level_db, _ in kept]
    return Description(np.average(features, axis=0, weights=weights).astype(np.float32), kept[0][0])
