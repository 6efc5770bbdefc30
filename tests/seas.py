"""Small test recordings, built at any sample rate from plain formulas."""

import numpy as np


def hiss(duration_s, rate=48_000, seed=0):
    """White noise with the same power per hertz at any rate."""
    return np.random.default_rng(seed).normal(0, 0.01 * np.sqrt(rate / 48_000), round(duration_s * rate))


def sweep(knots_hz, duration_s, rate=48_000, amplitude=0.02):
    count = round(duration_s * rate)
    pitch = np.interp(np.linspace(0, 1, count), np.linspace(0, 1, len(knots_hz)), knots_hz)
    edge = np.minimum(1, np.minimum(np.arange(count), np.arange(count)[::-1]) / (0.005 * rate))
    return amplitude * edge * np.sin(2 * np.pi * np.cumsum(pitch) / rate)


def pulses(per_s, duration_s, rate=48_000, amplitude=0.6):
    samples = np.zeros(round(duration_s * rate))
    samples[(np.arange(0, duration_s - 1e-4, 1 / per_s) * rate).astype(int)] = amplitude
    return samples


def add(samples, onset_s, sound, rate=48_000):
    samples[round(onset_s * rate) :][: len(sound)] += sound
    return samples


SHAPES = {"rise": (7_000, 13_000), "arch": (8_000, 14_000, 8_000), "fall": (15_000, 9_000)}


def scene(shapes, rate=48_000, seed=0):
    """Whistles of about half a second, one starting each second from 0.5 s on."""
    rng, samples = np.random.default_rng(seed), hiss(len(shapes) + 1, rate, seed)
    for i, shape in enumerate(shapes):
        knots_hz = np.array(SHAPES.get(shape, shape)) + rng.uniform(-300, 300)
        add(samples, i + 0.5, sweep(knots_hz, rng.uniform(0.45, 0.55), rate), rate)
    return samples
