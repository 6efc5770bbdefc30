"""Morlet and gammatone wavelet transforms, reduced to one mean per band. See lessons/09_wavelets.

A band's mean is the root of its mean power, scaled so that a sine of amplitude 1 at its centre gives 1.
"""

from math import ceil

import numpy as np
from numba import njit
from scipy import fft

MORLET_RADIANS = 6.0  # phase turned per standard deviation of the envelope: the customary trade-off
MORLET_DEVIATIONS = 5  # on each side, where the wavelet is cut off
NARROWEST_ERB_HZ, ERB_GROWTH_PER_KHZ = 24.7, 4.37
GAMMATONE_ERBS = 1.019  # the decay that makes a fourth-order filter one ERB wide
_LANES = 56  # bands that are filtered side by side
_BLOCK = 32  # samples between two returns from the rotating frame
_DRIP = np.float32(1e-12)  # in digital silence, keeps the filters out of the slow subnormal numbers
_BATCH_SAMPLES = 1 << 20


def erb_hz(frequency_hz: np.ndarray) -> np.ndarray:
    """The width of the ear's filter at a frequency (Glasberg and Moore)."""
    return NARROWEST_ERB_HZ * (ERB_GROWTH_PER_KHZ * frequency_hz / 1000 + 1)


def erb_centres_hz(bands: int, low_hz: float, high_hz: float) -> np.ndarray:
    """Rising frequencies, a constant share of a bandwidth apart."""
    knee_hz = 1000 / ERB_GROWTH_PER_KHZ
    return np.geomspace(low_hz + knee_hz, high_hz + knee_hz, bands) - knee_hz


def morlet_centres_hz(bands: int, low_hz: float, high_hz: float) -> np.ndarray:
    """Rising frequencies whose scales (periods) are evenly spaced."""
    return 1 / np.linspace(1 / low_hz, 1 / high_hz, bands)


def morlet_wavelet(centre_hz: float, rate_hz: float) -> np.ndarray:
    """A complex tone under a Gaussian, cut off at five standard deviations."""
    deviation = MORLET_RADIANS * rate_hz / (2 * np.pi * centre_hz)
    half = np.ceil(MORLET_DEVIATIONS * deviation)
    steps = np.arange(-half, half + 1) / deviation
    envelope = np.exp(-(steps**2) / 2)
    return 2 * envelope / envelope.sum() * np.exp(1j * MORLET_RADIANS * steps)


def morlet_means(frames: np.ndarray, rate_hz: float, centres_hz: np.ndarray) -> np.ndarray:
    """Band means (frames, bands) of each frame's own Morlet scalogram.

    By Parseval's theorem a band's energy is a weighted sum over the frame's power spectrum, so the
    scalogram is never formed. Padding makes this equal to the full convolution.
    """
    wavelets = [morlet_wavelet(centre_hz, rate_hz) for centre_hz in centres_hz]
    length = frames.shape[1]
    size = 2 * fft.next_fast_len((length + max(map(len, wavelets))) // 2 + 1, real=True)
    weights = np.empty((len(wavelets), size // 2 + 1))
    bins = np.arange(size // 2 + 1)
    for row, wavelet in zip(weights, wavelets):
        gain = np.abs(fft.fft(wavelet.astype(np.complex64), size)) ** 2
        row[:] = (gain[bins] + gain[-bins]) / (size * length)  # a real frame's spectrum is symmetric
    weights[:, [0, -1]] /= 2
    power = np.empty((len(frames), len(wavelets)), np.float32)
    step = max(1, _BATCH_SAMPLES // size)
    for start in range(0, len(frames), step):
        spectrum = fft.rfft(frames[start : start + step].astype(np.float32), size)
        power[start : start + step] = np.abs(spectrum) ** 2 @ weights.T
    return np.sqrt(power)


def gammatone_power(frames: np.ndarray, rate_hz: float, centres_hz: np.ndarray, hop: int) -> np.ndarray:
    """Mean power (frames, steps, bands) of fourth-order gammatone filters over every `hop` samples.

    Each frame starts from rest. Four complex one-pole filters in a row stay stable at any sample rate,
    where the same filter multiplied out into one polynomial does not. Dividing y[n] = p y[n-1] + x[n]
    by p**n turns each of the four into a running sum, which needs no multiplication.
    """
    decay_hz = GAMMATONE_ERBS * erb_hz(centres_hz)
    poles = np.exp(2 * np.pi * (1j * centres_hz - decay_hz) / rate_hz)
    poles = np.resize(poles, (ceil(len(poles) / _LANES), 1, _LANES))  # repeats bands to fill the last lanes
    turn = poles ** np.arange(1, _BLOCK + 1)[:, None]
    enter = 2 * (1 - np.abs(poles)) ** 4 / turn
    tables = np.dstack([enter.real, enter.imag, np.abs(turn) ** 2, turn.real, turn.imag]).astype(np.float32)
    power = np.empty((len(frames), len(tables), frames.shape[1] // hop, _LANES), np.float32)
    for frame, out in zip(frames, power):
        samples = frame.astype(np.float32) + _DRIP
        for table, part in zip(tables, out):
            _filter(samples, table.ravel(), hop, part)
    return np.concatenate(power.swapaxes(0, 1), axis=2)[:, :, : len(centres_hz)]


def gammatone_means(frames: np.ndarray, rate_hz: float, centres_hz: np.ndarray) -> np.ndarray:
    """Band means (frames, bands) of each frame's own gammatone scalogram."""
    return np.sqrt(gammatone_power(frames, rate_hz, centres_hz, frames.shape[1])[:, 0])


@njit(cache=True, fastmath=True, nogil=True)
def _filter(samples: np.ndarray, table: np.ndarray, hop: int, power: np.ndarray) -> None:
    # Flat arrays with rows at fixed offsets let the compiler vectorise the loops over bands.
    n, row = _LANES, 5 * _LANES
    state = np.zeros(9 * n, np.float32)
    for step in range(len(power)):
        for start in range(step * hop, (step + 1) * hop, _BLOCK):
            count = min(_BLOCK, (step + 1) * hop - start)
            for t in range(0, count - 3, 4):
                at, rows = start + t, table[t * row :]
                x0, x1, x2, x3 = samples[at], samples[at + 1], samples[at + 2], samples[at + 3]
                for i in range(n):
                    sums = _feed(_feed(_load(state, i), x0, rows, i), x1, rows, row + i)
                    _store(state, i, _feed(_feed(sums, x2, rows, 2 * row + i), x3, rows, 3 * row + i))
            for t in range(count - count % 4, count):
                x0, rows = samples[start + t], table[t * row :]
                for i in range(n):
                    _store(state, i, _feed(_load(state, i), x0, rows, i))
            turn = table[(count - 1) * row + 3 * n :]
            for stage in range(4):
                z = state[2 * n * stage :]
                for i in range(n):
                    re, im = z[i], z[n + i]
                    z[i], z[n + i] = re * turn[i] - im * turn[n + i], re * turn[n + i] + im * turn[i]
        for i in range(n):
            power[step, i], state[8 * n + i] = state[8 * n + i] / np.float32(hop), 0


@njit(fastmath=True)
def _feed(sums: tuple, sample: np.float32, table: np.ndarray, at: int) -> tuple:
    """One sample through a band's four complex running sums; the ninth number gathers the output's power."""
    a, b = sums[0] + sample * table[at], sums[1] + sample * table[at + _LANES]
    c, d = sums[2] + a, sums[3] + b
    e, f = sums[4] + c, sums[5] + d
    g, h = sums[6] + e, sums[7] + f
    return a, b, c, d, e, f, g, h, sums[8] + (g * g + h * h) * table[at + 2 * _LANES]


@njit
def _load(s: np.ndarray, i: int) -> tuple:
    n = _LANES
    first = s[i], s[n + i], s[2 * n + i], s[3 * n + i], s[4 * n + i]
    return (*first, s[5 * n + i], s[6 * n + i], s[7 * n + i], s[8 * n + i])


@njit
def _store(s: np.ndarray, i: int, sums: tuple) -> None:
    for k in range(9):
        s[k * _LANES + i] = sums[k]
