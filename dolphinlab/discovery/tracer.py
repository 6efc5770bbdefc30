"""A probabilistic whistle tracer: the most likely path of one tone through a spectrogram (lesson 2)."""

import numpy as np
from numba import njit

SLOPES = np.array([0, 0.3, 0.6, 1, 1.5, 2.2, 3.2, 4.5, 7])  # bins per frame, and their negatives
REACH = 3  # a line spans this many frames to each side
_OFFSETS = np.round(np.outer([*SLOPES, *-SLOPES[1:]], np.arange(-REACH, REACH + 1))).astype(np.int64)
_PAD = int(_OFFSETS.max())
_NEIGHBOURS = 10  # bins to each side that say how loud a frame is around a bin
LOG_BIAS_DB = 2.5  # the mean decibel of Gaussian noise lies this far below its mean power
_CEILING_DB = 20.0  # so that one loud cell cannot pass for a line
_ECHO_FRAMES = 16
_STEP = 9  # the largest move between frames, in bins

# The tracer's log odds, in the units of `ridges`.
TONE_DB = 3.6  # above this, a cell speaks for a tone
_MOVE_COSTS = (0.35 * np.abs(np.arange(-_STEP, _STEP + 1)) ** 0.8).astype(np.float32)
_SWITCH_COST = 9.0  # to start or to end a tone


@njit(cache=True, nogil=True, fastmath=True)
def contrast(level_db: np.ndarray) -> np.ndarray:
    """Decibels above both the background and the neighbouring bins, which removes clicks and snaps."""
    frames, bins = level_db.shape
    out = np.empty_like(level_db)
    padded = np.empty(bins + 2 * _NEIGHBOURS, np.float32)
    for t in range(frames):
        row, result = level_db[t], out[t]
        for i in range(_NEIGHBOURS):
            padded[i], padded[-1 - i] = row[_NEIGHBOURS - i], row[bins - 1 - _NEIGHBOURS + i]
        for f in range(bins):
            padded[f + _NEIGHBOURS] = row[f]
        for f in range(bins):
            below, above = np.float32(0), np.float32(0)
            for i in range(_NEIGHBOURS - 1):
                below += padded[f + i]
                above += padded[f + _NEIGHBOURS + 2 + i]
            around = (below + above) * np.float32(0.5 / (_NEIGHBOURS - 1)) + np.float32(LOG_BIAS_DB)
            result[f] = max(row[f] - max(around, np.float32(0)), np.float32(0))
    return out


@njit(cache=True, nogil=True, fastmath=True)
def _along_line(rows: np.ndarray, width: int, line: np.ndarray, best: np.ndarray) -> None:
    # Seven named rows let the loop over bins run on whole vectors.
    a, b, c = rows[_PAD + line[0] :], rows[_PAD + width + line[1] :], rows[_PAD + 2 * width + line[2] :]
    d, e = rows[_PAD + 3 * width + line[3] :], rows[_PAD + 4 * width + line[4] :]
    g, h = rows[_PAD + 5 * width + line[5] :], rows[_PAD + 6 * width + line[6] :]
    for f in range(len(best)):
        mean = (a[f] + b[f] + c[f] + d[f] + e[f] + g[f] + h[f]) * np.float32(1 / 7)
        best[f] = abs(max(best[f], mean))  # a bare max becomes a masked store, which is ten times slower


@njit(cache=True, nogil=True, fastmath=True)
def ridges(contrast_db: np.ndarray) -> np.ndarray:
    """The mean contrast along the best short line through each cell. Tones add up; noise does not."""
    frames, bins = contrast_db.shape
    width = bins + 2 * _PAD
    padded = np.zeros((frames + 2 * REACH) * width, np.float32)
    for t in range(frames):
        row, source = padded[(t + REACH) * width + _PAD :], contrast_db[t]
        for f in range(bins):
            row[f] = min(source[f], np.float32(_CEILING_DB))
    out = np.zeros_like(contrast_db)
    for t in range(frames):
        for line in _OFFSETS:
            _along_line(padded[t * width :], width, line, out[t])
    return out


@njit(cache=True, nogil=True, fastmath=True)
def trace(ridge_db: np.ndarray) -> np.ndarray:
    """Viterbi over the states "a tone in bin f" and "no tone". Returns each frame's bin, or -1."""
    frames, bins = ridge_db.shape
    # Each row holds the log odds of the best path into each bin, against the best path into "no tone".
    odds = np.full((frames + 1, bins + 2 * _STEP), np.float32(-1e6))
    gains = np.zeros(frames + 1, np.float32)
    for t in range(frames):
        before, now, evidence = odds[t], odds[t + 1, _STEP:], ridge_db[t]
        ending = np.float32(0)
        for f in range(bins):
            ending = max(ending, before[f + _STEP] - np.float32(_SWITCH_COST))
        gains[t] = ending
        for f in range(bins):
            best = np.float32(-_SWITCH_COST)
            for step in range(2 * _STEP + 1):
                best = max(best, before[f + step] - _MOVE_COSTS[step])
            now[f] = best - ending + evidence[f] - np.float32(TONE_DB)
    path = np.full(frames, -1, np.int64)
    state = np.argmax(odds[frames]) - _STEP if odds[frames].max() > _SWITCH_COST else -1
    for t in range(frames - 1, -1, -1):
        path[t] = state
        if state < 0:
            state = np.argmax(odds[t]) - _STEP if gains[t] > 0 else -1
            continue
        best, here, state = np.float32(-_SWITCH_COST), state, -1
        for step in range(2 * _STEP + 1):
            score = odds[t, here + step] - _MOVE_COSTS[step]
            if score > best:
                best, state = score, here + step - _STEP
    return path


def trail_db(ridge_db: np.ndarray, first_bin: int, last_bin: int) -> float:
    """How far the best path between two cells stands above the other ridges, away from its two ends."""
    lifted = ridge_db - ridge_db.mean(axis=1, keepdims=True) + np.float32(2 * TONE_DB)
    lifted[0, first_bin] = lifted[-1, last_bin] = 1000
    inner = np.arange(2 * REACH, len(lifted) - 2 * REACH)
    return float(np.mean(lifted[inner, trace(lifted)[inner]])) - 2 * TONE_DB if len(inner) else 0.0


@njit(cache=True, nogil=True)
def without_overtones(ridge_db: np.ndarray, first_bin: int) -> np.ndarray:
    """Weaken each ridge that has another at half its frequency, to keep the trace on the fundamental."""
    out = ridge_db.copy()
    for t in range(len(out)):
        for f in range(first_bin, out.shape[1]):
            lower = ridge_db[t, (f - first_bin) // 2]
            if lower > TONE_DB + 1:
                out[t, f] = min(out[t, f], lower - 1)
    return out


@njit(cache=True, nogil=True)
def without_trace(ridge_db: np.ndarray, path: np.ndarray, first_bin: int) -> np.ndarray:
    """Blank a traced tone with its harmonics and echoes, so that a second trace finds another animal."""
    out = ridge_db.copy()
    for t in range(len(out)):
        for harmonic in range(1, 9 if path[t] >= 0 else 0):
            centre, width = harmonic * (path[t] + first_bin) - first_bin, 5 + 3 * harmonic
            out[max(0, t - _ECHO_FRAMES) : t + _ECHO_FRAMES, max(0, centre - width) : centre + width + 1] = 0
    return out
