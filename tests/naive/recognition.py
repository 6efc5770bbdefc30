"""Slow, obvious wavelet transforms and spatial pooling."""

import numpy as np


def gammatone_power(samples, rate_hz, centre_hz):
    """The power at each sample, by direct convolution with the sampled gammatone."""
    decay = 2 * np.pi * 1.019 * 24.7 * (4.37 * centre_hz / 1000 + 1) / rate_hz
    n = np.arange(len(samples), dtype=float)
    # (n+1)(n+2)(n+3) is t cubed as a sampled filter has it; its weighted sum is 6 / (1 - exp(-decay))**4.
    envelope = (n + 1) * (n + 2) * (n + 3) / 6 * np.exp(-decay * n) * (1 - np.exp(-decay)) ** 4
    wavelet = 2 * envelope * np.exp(2j * np.pi * centre_hz * n / rate_hz)
    return np.abs(np.convolve(samples, wavelet)[: len(samples)]) ** 2


def morlet_mean(samples, rate_hz, centre_hz):
    deviation_s = 6 / (2 * np.pi * centre_hz)
    half = int(7 * deviation_s * rate_hz)
    t = np.arange(-half, half + 1) / rate_hz
    envelope = np.exp(-(t**2) / (2 * deviation_s**2))
    wavelet = 2 * envelope / envelope.sum() * np.exp(2j * np.pi * centre_hz * t)
    return np.sqrt((np.abs(np.convolve(samples, wavelet)) ** 2).sum() / len(samples))


def winners(drive, rivals, places):
    return [
        column
        for column, own in enumerate(drive)
        if own > 0 and sum(drive[other] > own for other in np.flatnonzero(rivals[column])) < places[column]
    ]


def pooler_pass(frames, permanences, potential, boosts, rivals, places, step):
    """The permanences after one Hebbian pass, and each column's wins."""
    permanences, wins = permanences.copy(), np.zeros(len(permanences), int)
    for frame in frames:
        drive = [frame[own >= 50].sum() * boost for own, boost in zip(permanences, boosts)]
        for column in winners(drive, rivals, places):
            wins[column] += 1
            for i in np.flatnonzero(potential[column]):
                nudged = permanences[column, i] + (step if frame[i] > frame.mean() else -step)
                permanences[column, i] = min(max(nudged, 0), 100)
    return permanences, wins
