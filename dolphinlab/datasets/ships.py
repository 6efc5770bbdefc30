"""What sounds at sea besides animals: weather, shrimp, ships and instruments, and the recorder itself.

Levels are in decibels over white noise of variance 1.
"""

import io

import numpy as np
import scipy.fft
import soundfile

from dolphinlab.datasets.sounds import RATE_HZ
from dolphinlab.datasets.voices import STEP_S, filtered, log_uniform, per_sample, phase_of, wander

_HOP = 240  # samples between the frames in which noise is shaped
_FREQUENCIES_HZ = np.fft.rfftfreq(2 * _HOP, 1 / RATE_HZ)
_TONE_AT_0_DB = np.sqrt(6 / (0.01 * RATE_HZ))  # as loud as the noise in a Hann window of 10 ms


def tone_amplitude(level_db: float) -> float:
    """The amplitude of a tone whose cell of the dolphin spectrogram lies this far above the noise."""
    return float(_TONE_AT_0_DB * 10 ** (level_db / 20))


def add(samples: np.ndarray, sound: np.ndarray, start: int) -> None:
    """Mix a sound in. It may begin before the recording does, and outlast it."""
    part = samples[max(start, 0) : max(start + len(sound), 0)]
    part += sound[max(-start, 0) :][: len(part)]


def _shaped_noise(power: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise whose power follows [frame, frequency]."""
    white = rng.standard_normal((len(power), 2 * power.shape[1]), np.float32).view(np.complex64)
    frames = scipy.fft.irfft(white * np.sqrt(power * _HOP, dtype=np.float32))
    frames *= np.sin(np.pi * (np.arange(2 * _HOP) + 0.5) / (2 * _HOP)).astype(np.float32)
    return (frames[1:, :_HOP] + frames[:-1, _HOP:]).ravel()


def _colour(spread_db: float, rng: np.random.Generator) -> np.ndarray:
    """Power by frequency, with a mean of 1."""
    bins = len(_FREQUENCIES_HZ)
    power = 10 ** (spread_db / 10 * wander(bins, log_uniform(8, 150, rng), rng))
    return power / power.mean()


def sea(duration_s: float, rng: np.random.Generator) -> np.ndarray:
    """Noise with swells, splashes, passing humps and the snaps of shrimp."""
    frames = round(duration_s * RATE_HZ / _HOP) + 1
    swell = 10 ** (rng.uniform(0, 0.2) * wander(frames, log_uniform(30, 600, rng), rng))
    power = np.outer(swell, np.ones(len(_FREQUENCIES_HZ)))
    for _ in range(rng.poisson(log_uniform(0.05, 1.5, rng) * duration_s)):
        length = round(log_uniform(4, 250, rng))
        hump = np.exp(-(((_FREQUENCIES_HZ - rng.uniform(0, 22e3)) / log_uniform(400, 15e3, rng)) ** 2))
        course = np.hanning(length + 2)[1:-1] * np.exp(rng.uniform(0, 1) * wander(length, 3, rng))
        part = power[rng.integers(frames) :][:length]
        part += 10 ** rng.exponential(0.6) * np.outer(course, hump * _colour(3, rng))[: len(part)]
    samples = _shaped_noise(power, rng)
    snaps = np.zeros_like(samples)
    for start in rng.integers(len(samples), size=rng.poisson(log_uniform(0.3, 60, rng) * duration_s)):
        decay = log_uniform(3, 120, rng)
        crack = rng.standard_normal(int(5 * decay)) * np.exp(-np.arange(int(5 * decay)) / decay)
        add(snaps, crack * 12 / np.sqrt(decay) * 10 ** min(rng.exponential(0.3), 1.8), start)
    return samples + filtered(snaps, _FREQUENCIES_HZ, 10 * np.log10(_colour(4, rng)))


def whine(
    duration_s: float, rng: np.random.Generator, *, pitch_hz: float, wander_hz: float, level_db: float
) -> np.ndarray:
    """A machine's tone, which never stops, and drifts in pitch and in loudness."""
    count = round(duration_s / STEP_S)
    drift_hz = wander_hz * wander(count, max(log_uniform(200, 3_000, rng), 2 * wander_hz), rng)
    loudness = tone_amplitude(level_db) * 10 ** (rng.uniform(0, 0.15) * wander(count, 400, rng))
    return per_sample(loudness.astype(np.float32)) * np.sin(phase_of(pitch_hz + drift_hz))


def ship(duration_s: float, rng: np.random.Generator) -> np.ndarray:
    """A propeller's beating hiss, striped by its reflection in the surface, with an engine and knocks."""
    frames = round(duration_s * RATE_HZ / _HOP) + 1
    time_s = np.arange(frames) * _HOP / RATE_HZ
    blades = np.sin(np.pi * log_uniform(1.5, 20, rng) * time_s) ** (2 * round(log_uniform(1, 20, rng)))
    crackle = np.exp(rng.uniform(0, 1.2) * wander(frames, log_uniform(1, 10, rng), rng))
    beat = (rng.uniform(0.05, 1) + blades) * crackle * 10 ** (0.3 * wander(frames, 500, rng))
    spacing_hz = log_uniform(400, 4_000, rng) * np.exp(
        log_uniform(0.003, 0.08, rng) * wander(frames, 500, rng)
    )
    stripes = 1 - rng.uniform(0, 0.9) * np.cos(2 * np.pi * _FREQUENCIES_HZ / spacing_hz[:, None])
    samples = _shaped_noise(log_uniform(0.5, 8, rng) * beat[:, None] * stripes * _colour(3, rng), rng)

    count = round(duration_s / STEP_S)
    speed = 1 + log_uniform(2e-4, 0.01, rng) * wander(count, log_uniform(300, 3_000, rng), rng)
    firing_hz = log_uniform(80, 1_500, rng)
    phase, engine_db = phase_of(firing_hz * speed), rng.uniform(-5, 18)
    for harmonic in np.unique(rng.integers(1, int(rng.uniform(4e3, 16e3) / firing_hz + 1), rng.integers(14))):
        samples += np.float32(tone_amplitude(engine_db + rng.normal(0, 4))) * np.sin(int(harmonic) * phase)
    return samples


def knocks(duration_s: float, rng: np.random.Generator) -> np.ndarray:
    """Brief ringing: a chain, a hull, or the pings of an echosounder."""
    samples, decay_s = np.zeros(round(duration_s * RATE_HZ), np.float32), log_uniform(0.001, 0.012, rng)
    time_s = np.arange(round(6 * decay_s * RATE_HZ)) / RATE_HZ
    modes_hz = rng.uniform(1_500, 20_000, (rng.integers(1, 6), 1))
    ring = np.sin(2 * np.pi * modes_hz * time_s).sum(axis=0) * np.exp(-time_s / decay_s)
    for start in rng.integers(len(samples), size=rng.poisson(log_uniform(0.3, 5, rng) * duration_s)):
        add(samples, ring * tone_amplitude(rng.uniform(10, 35)), start)
    return samples


def recorded(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Through a recorder, which may have a low anti-alias filter, clip, or save an MP3."""
    knots_hz = np.linspace(0, RATE_HZ / 2, 97)
    gains_db = rng.uniform(-5, 1) * np.log2(np.maximum(knots_hz, 500) / 10_000)
    gains_db += rng.uniform(0, 3) * wander(len(knots_hz), 10, rng)
    if rng.random() < 0.2:
        gains_db -= ((knots_hz - rng.uniform(12_000, 23_000)) * log_uniform(0.005, 0.1, rng)).clip(0, 70)
    samples = filtered(samples, knots_hz, gains_db)
    samples /= np.abs(samples).max()
    if rng.random() < 0.06:
        samples = (samples * log_uniform(1.5, 8, rng)).clip(-1, 1)
    if rng.random() < 0.08:
        saved = io.BytesIO()
        soundfile.write(saved, samples / 2, RATE_HZ, format="MP3", compression_level=rng.uniform(0.2, 0.8))
        saved.seek(0)
        samples = soundfile.read(saved, len(samples), dtype="float32", fill_value=0)[0]
    return samples
