"""Whistles and pulsed sounds of no fixed type, and the water that they travel through.

These are what the whistle map learns from, so each range is wider than any one species needs.
"""

from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d
from scipy.signal import fftconvolve

from dolphinlab.datasets.sounds import RATE_HZ

STEP_S = 0.001  # between the points of a contour or an envelope
_STEP = round(STEP_S * RATE_HZ)
_BAND_HZ = (2_300, 23_300)


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wander(count: int, every: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth random curve of `count` points, with a spread near 1, that turns about `every` points."""
    place = np.arange(count) / every + rng.random()
    knots, whole = rng.standard_normal(int(place[-1]) + 2), place.astype(int)
    share = np.sin(np.pi / 2 * (place - whole)) ** 2
    return knots[whole] * (1 - share) + knots[whole + 1] * share


def per_sample(points: np.ndarray) -> np.ndarray:
    """From a point every STEP_S to one for each sample, along straight lines."""
    ramp = np.arange(_STEP, dtype=points.dtype) / _STEP
    return (points[:, None] + np.diff(points, append=points[-1:])[:, None] * ramp).ravel()


def _sweeps_hz(count: int, rng: np.random.Generator) -> np.ndarray:
    """Rises, falls and plateaus between random knots."""
    spacing, speed_hz = log_uniform(50, 400, rng), log_uniform(5, 50, rng)  # per point
    times, knots_hz, direction = [0.0], [rng.uniform(3_500, 17_000)], rng.choice([-1, 1])
    while times[-1] < count:
        length = max(15, spacing * rng.lognormal(0, 0.6))
        step_hz = min(speed_hz * rng.lognormal(0, 1.0) * length, rng.uniform(4_000, 11_000))
        outside = not rng.uniform(2_500, 7_000) < knots_hz[-1] + direction * step_hz < rng.uniform(16e3, 23e3)
        if outside or rng.random() < 0.3:
            direction = -direction
        times.append(times[-1] + length)
        knots_hz.append(float(np.clip(knots_hz[-1] + direction * step_hz, rng.uniform(3e3, 5e3), 22_500)))
    if rng.random() < 0.35:  # corners and cusps
        corners = np.interp(np.arange(count), times, knots_hz)
        return gaussian_filter1d(corners, log_uniform(3, 30, rng), mode="nearest")
    return PchipInterpolator(times, knots_hz)(np.arange(count))


def _loops_hz(count: int, rng: np.random.Generator) -> np.ndarray:
    """Repeated peaks, from round to so sharp that they climb 12 kHz in 30 ms."""
    period = log_uniform(140, 700, rng)
    turns = rng.random() + np.cumsum(np.exp(0.15 * wander(count, period, rng))) / period
    angle = 2 * np.pi * turns
    lean = rng.uniform(-0.7, 0.7) * (1 - np.cos(angle))
    peaks = np.sin((angle + lean) / 2) ** 2
    base_hz = rng.uniform(3_500, 11_000) + 500 * wander(count, 2 * period, rng)
    height_hz = rng.uniform(2_000, 22_000 - base_hz.mean()) * np.exp(0.15 * wander(count, period, rng))
    return base_hz + height_hz * peaks ** log_uniform(0.6, 5, rng)


def random_contour_hz(rng: np.random.Generator, loops: float = 0.15) -> np.ndarray:
    """A whistle's fundamental, with a point every STEP_S. `loops` is the chance that it is made of loops."""
    family = rng.choice(["sweeps", "loops", "flat"], p=[0.96 - loops, loops, 0.04])
    duration_s = np.clip(rng.lognormal(np.log(0.85 if family == "loops" else 0.55), 0.65), 0.07, 3)
    count = round(duration_s / STEP_S)
    points = np.arange(count)
    if family == "flat":
        pitch_hz = rng.uniform(3_000, 20_000) + log_uniform(30, 500, rng) * wander(count, 600, rng)
    else:
        pitch_hz = (_loops_hz if family == "loops" else _sweeps_hz)(count, rng)
    for _ in range(rng.poisson(0.2)):  # steps
        edge = np.tanh((points - rng.uniform(0, count)) / log_uniform(2, 12, rng))
        pitch_hz += rng.choice([-1, 1]) * log_uniform(150, 1_300, rng) * edge
    for from_end in (points, points[::-1]):  # hooks
        if rng.random() < 0.2:
            pitch_hz += rng.normal(0, 2_000) * np.exp(-from_end / log_uniform(10, 60, rng))
    if rng.random() < 0.15:  # vibrato
        depth_hz = log_uniform(40, 400, rng) * wander(count, 300, rng).clip(0)
        pitch_hz += depth_hz * np.sin(2 * np.pi * points / log_uniform(15, 100, rng))
    pitch_hz += log_uniform(5, 90, rng) * wander(count, log_uniform(10, 60, rng), rng)
    return gaussian_filter1d(pitch_hz.clip(*_BAND_HZ), 1.5, mode="nearest")


def _edges(count: int, rng: np.random.Generator) -> np.ndarray:
    """An envelope that fades in and out."""
    points = np.arange(count) + 0.5
    rise, fall = (min(log_uniform(3, 80, rng), count / 4) for _ in range(2))
    return np.minimum(points / rise, 1) * np.minimum(points[::-1] / fall, 1)


def _loudness(pitch_hz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An envelope with swells and dropouts. High and steep parts are often the faintest."""
    count = len(pitch_hz)
    level_db = rng.uniform(0.5, 5) * wander(count, log_uniform(30, 300, rng), rng)
    level_db += rng.uniform(-1.3, 0.3) * (pitch_hz - np.median(pitch_hz)) / 1000
    level_db -= rng.uniform(0, 2) ** 2 * np.log1p(np.abs(np.gradient(pitch_hz)) / 100)
    for _ in range(rng.poisson(0.4 * count * STEP_S)):
        away = (np.arange(count) - rng.uniform(0.15, 0.85) * count) / log_uniform(8, 60, rng)
        level_db -= rng.uniform(8, 30) * np.exp(-(away**4))
    return 10 ** (level_db / 20) * _edges(count, rng)


def phase_of(pitch_hz: np.ndarray) -> np.ndarray:
    """Radians at each sample, for a frequency with a point every STEP_S."""
    turns = np.cumsum(per_sample(pitch_hz / RATE_HZ))
    return (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)


def _pulsing(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The gain and the shift of phase, at each sample, with which pulses chop a whistle up.

    They draw sidebands, each weaker than the last by a ratio that may differ above and below the line.
    """
    pulses_hz = log_uniform(130, 1_300, rng) * np.exp(0.12 * wander(count, 300, rng))
    pulses_hz *= np.exp(log_uniform(0.005, 0.15, rng) * wander(count, 4, rng))
    depth = (rng.uniform(0.4, 1.3) + rng.uniform(0, 1) * wander(count, 300, rng)).clip(0, 1)
    start, stop = rng.uniform(-0.3, 0.3) * count, rng.uniform(0.6, 1.3) * count
    depth *= (np.minimum(np.arange(count) - start, stop - np.arange(count)) / 40).clip(0, 1)
    beat, depth = phase_of(pulses_hz), per_sample(depth.astype(np.float32))
    turn = np.cos(beat) + np.complex64(1j) * np.sin(beat)
    above = min(0.9, float(np.exp(-pulses_hz.mean() / log_uniform(400, 2_500, rng))) + 0.15)
    below = above * float(rng.uniform(0, 1) ** 2 if rng.random() < 0.5 else 1)
    sidebands = above * turn / (1 - above * turn) + np.conj(below * turn / (1 - below * turn))
    chopped = 1 + depth * rng.uniform(0.5, 1.1) * sidebands
    return np.abs(chopped), np.angle(chopped)


def voiced(pitch_hz: np.ndarray, rng: np.random.Generator, *, pulsed: bool = False) -> np.ndarray:
    """The samples of a whistle with overtones. Its fundamental has an amplitude near 1."""
    count, phase, envelope = len(pitch_hz), phase_of(pitch_hz), _loudness(pitch_hz, rng)
    chopping, swing = _pulsing(count, rng) if pulsed else (1, 0)
    samples, level_db = np.zeros_like(phase), np.zeros(count)
    fall_db = rng.uniform(0, 22) if rng.random() < 0.85 else 60
    for harmonic in range(1, min(6, int(RATE_HZ / 2 / pitch_hz.min())) + 1):
        heard = np.clip((RATE_HZ / 2 - harmonic * pitch_hz) / 500, 0, 1)
        gain = (heard * envelope * 10 ** (level_db / 20)).astype(np.float32)
        samples += per_sample(gain) * np.sin(harmonic * phase + swing)
        level_db = 3 * wander(count, 150, rng) - fall_db * harmonic**0.7 - 2 * (harmonic - 1)
    return samples * chopping


def filtered(samples: np.ndarray, knots_hz: np.ndarray, gains_db: np.ndarray) -> np.ndarray:
    """The samples, with the gain that these points set at each frequency."""
    size = scipy.fft.next_fast_len(len(samples), real=True)
    gain = np.interp(np.arange(size // 2 + 1) * (RATE_HZ / size), knots_hz, gains_db).astype(np.float32)
    spectrum = scipy.fft.rfft(samples, size) * np.exp(gain * np.float32(np.log(10) / 20))
    return scipy.fft.irfft(spectrum, size)[: len(samples)]


def impulses(
    rate_per_s: np.ndarray, loudness: np.ndarray, jitter: float, rng: np.random.Generator
) -> np.ndarray:
    """Clicks with a flat spectrum, at a rate and a loudness that have a point every STEP_S."""
    beats = np.cumsum(rate_per_s) * STEP_S
    counts = np.cumsum(1 + jitter * rng.standard_normal(int(beats[-1]) + 1)) - 1
    at = np.interp(counts, beats, np.arange(len(beats))) * _STEP
    # A click between two samples is a sinc.
    taps = at.astype(int)[:, None] + np.arange(-6, 7)
    heights = np.sinc(taps - at[:, None]) * np.hanning(15)[1:-1] * loudness[at.astype(int) // _STEP, None]
    return np.bincount(taps.ravel() + 6, heights.ravel(), len(beats) * _STEP + 13).astype(np.float32)


class Burst(NamedTuple):
    samples: np.ndarray  # at its peak, with the power per hertz of white noise of variance 1
    knots_hz: np.ndarray
    gains_db: np.ndarray


def random_burst(duration_s: float, rng: np.random.Generator) -> Burst:
    """A burst pulse: clicks so fast that they draw a stack of stripes."""
    count = round(duration_s / STEP_S)
    drift = log_uniform(0.02, 0.3, rng) * wander(count, log_uniform(100, 800, rng), rng)
    rate_per_s = log_uniform(110, 1_100, rng) * np.exp(drift)
    loudness = _edges(count, rng) * 10 ** (rng.uniform(0, 0.2) * wander(count, 150, rng))
    clicks = impulses(rate_per_s, loudness * np.sqrt(RATE_HZ / rate_per_s), log_uniform(3e-4, 0.04, rng), rng)
    knots_hz = np.linspace(0, RATE_HZ / 2, 49)
    centre_hz, width_hz = log_uniform(3_500, 20_000, rng), log_uniform(1_000, 9_000, rng)
    gains_db = np.maximum(-6 * ((knots_hz - centre_hz) / width_hz) ** 2, -rng.uniform(12, 60))
    gains_db += rng.uniform(0, 4) * wander(len(knots_hz), 4, rng) - 30 * (knots_hz < rng.uniform(1e3, 3e3))
    return Burst(filtered(clicks, knots_hz, gains_db), knots_hz, gains_db)


def random_clicks(rng: np.random.Generator) -> np.ndarray:
    """A train of echolocation clicks, whose energy lies mostly above the band. Each peaks near 1."""
    count = round(rng.uniform(0.3, 3) / STEP_S)
    rate_per_s = np.minimum(log_uniform(5, 60, rng) * np.exp(0.35 * wander(count, 800, rng)), 85)
    clicks = impulses(rate_per_s, 10 ** (0.25 * wander(count, 300, rng)), 0.02, rng)
    knots_hz = np.array([0, rng.uniform(5_000, 22_000), RATE_HZ / 2])
    return filtered(clicks, knots_hz, np.array([-rng.uniform(5, 45), 0, 0]))


class Water(NamedTuple):
    """What a place does to every sound."""

    echoes: float  # how many, on average
    echo_s: float  # their typical delay
    tail_s: float  # in which the reverberation falls by 60 dB
    tail_db: float  # its energy, over the direct sound's


def random_water(rng: np.random.Generator) -> Water:
    tail_s = log_uniform(0.03, 1.0, rng)
    # A brief tail only speckles a line, so it may be the louder part; a long one would bury it.
    tail_db = rng.uniform(-28, 0) + 8 * (tail_s < 0.1) if rng.random() < 0.8 else -60
    return Water(rng.uniform(0, 2.5), log_uniform(0.002, 0.05, rng), tail_s, tail_db)


def heard_through(water: Water, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A sound with its echoes and reverberation, from one spot in this water."""
    time_s = np.arange(round(max(water.tail_s, 0.16) * RATE_HZ), dtype=np.float32) / RATE_HZ
    response = rng.standard_normal(len(time_s), np.float32) * 1000 ** (-time_s / np.float32(water.tail_s))
    response *= 10 ** ((water.tail_db + rng.normal(0, 2)) / 20) / np.linalg.norm(response)
    for _ in range(rng.poisson(water.echoes)):
        delay_s = min(water.echo_s * rng.lognormal(0, 0.7), 0.15)
        gain_db = -rng.uniform(-1, 15) - 50 * delay_s
        response[round(delay_s * RATE_HZ)] += rng.choice([-1, 1]) * 10 ** (gain_db / 20)
    response[0] = 1
    return fftconvolve(samples, response / np.linalg.norm(response))
