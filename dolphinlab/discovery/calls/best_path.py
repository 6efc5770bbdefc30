"""The plain best path through a spectrogram, for where the whistle map has no line."""

import numpy as np
from numba import njit

from dolphinlab.discovery.calls.measurements import beneath
from dolphinlab.discovery.calls.ridges import contrast
from dolphinlab.discovery.sound.spectrogram import decibels

_NOISE_DB, _CEILING_DB = 4.0, 20.0  # only the contrast between these draws a path
_STEP_DB, _LEAP_DB = 1.5, 0.05  # the price of each bin that a path moves in a frame, and of their square
_STANDS_OUT = 4.0  # times the background
_WORTH_DB = 2.5  # the gain that a frame needs to pay its way; a path through mere noise gets less
_OWN_BINS = 3  # to each side of a path


@njit(cache=True, nogil=True)
def best_path(gains: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """A bin for each frame of `gains`, by Viterbi. Moving k bins costs `prices[k]`, and -inf bars a cell."""
    frames, bins = gains.shape
    total, back = gains[0].astype(np.float64), np.zeros((frames, bins), np.int16)
    for t in range(1, frames):
        sources = np.flatnonzero(total > -np.inf)
        reached = np.full(bins, -np.inf)
        for f in np.flatnonzero(gains[t] > -np.inf):
            for source in sources:
                value = total[source] - prices[abs(f - source)]
                if value > reached[f]:
                    reached[f], back[t, f] = value, source
        total[:] = reached + gains[t]
    path = np.full(frames, total.argmax())
    for t in range(frames - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return path


def tone_gains(ratio: np.ndarray) -> np.ndarray:
    """How much each cell looks like part of a tone, in decibels."""
    return contrast(decibels(ratio)).clip(_NOISE_DB, _CEILING_DB) - _NOISE_DB


def complete_line(known: np.ndarray, gains: np.ndarray, ratio: np.ndarray, band: slice) -> np.ndarray:
    """A line with its unknown frames, which are NaN, filled by the best path within the bins `band`."""
    fixed = np.flatnonzero(~np.isnan(known))
    gains = gains[:, band].copy()
    gains[fixed] = -np.inf
    gains[fixed, np.rint(known[fixed]).astype(int).clip(band.start, band.stop - 1) - band.start] = 0
    moves = np.arange(gains.shape[1])
    path = band.start + best_path(gains, _STEP_DB * moves + _LEAP_DB * moves**2).astype(np.float32)
    on_tone = gains[np.arange(len(path)), path.astype(int) - band.start] > 0
    finer = np.where(on_tone, beneath(ratio, path)[1], path)
    return np.where(np.isnan(known), finer, known).clip(band.start, band.stop - 1).astype(np.float32)


def supported(line: np.ndarray, known: np.ndarray, gains: np.ndarray, shortest: int) -> slice:
    """The frames of a line from its first known one to its last, and beyond them while a tone goes on.

    If none is known, it is the best run of tone, or all if that is under `shortest` frames.
    """
    worth = np.cumsum([0, *(gains[np.arange(len(line)), np.rint(line).astype(int)] - _WORTH_DB)])
    if len(sure := np.flatnonzero(~np.isnan(known))):
        return slice(worth[: sure[0] + 1].argmin(), sure[-1] + 1 + worth[sure[-1] + 1 :].argmax())
    stop = np.argmax(worth - np.minimum.accumulate(worth))
    start = worth[: stop + 1].argmin()
    return slice(start, stop) if stop - start >= max(2, shortest) else slice(0, len(line))


def is_pure(line: np.ndarray, ratio: np.ndarray, share: float) -> bool:
    """Whether, in most frames, a path holds this share of the power that stands out. Noise has none."""
    loud = np.maximum(ratio - _STANDS_OUT, 0)
    own = abs(np.arange(ratio.shape[1]) - line[:, None]) <= _OWN_BINS
    return np.mean((loud * own).sum(axis=1) > share * loud.sum(axis=1)) > 0.5
