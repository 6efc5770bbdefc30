"""A cheap sign of a tone: how far a short line stands out from the bins around it (lesson 3)."""

import numpy as np
from numba import njit
from numba.extending import register_jitable

SLOPES = np.array([0, 0.3, 0.6, 1, 1.5, 2.2, 3.2, 4.5, 7])  # bins per frame, and their negatives
REACH = 3  # a line spans this many frames to each side
_OFFSETS = np.round(np.outer([*SLOPES, *-SLOPES[1:]], np.arange(-REACH, REACH + 1))).astype(np.int64)
_PAD = int(_OFFSETS.max())
_NEIGHBOURS = 10  # bins to each side that say how loud a frame is around a bin
LOG_BIAS_DB = 2.5  # the mean decibel of Gaussian noise lies this far below its mean power
_CEILING_DB = 20.0  # so that one loud cell cannot pass for a line


@njit(cache=True, nogil=True, fastmath=True)
def contrast(level_db: np.ndarray) -> np.ndarray:
    """Decibels above both the background and the neighbouring bins, which removes clicks and snaps."""
    frames, bins = level_db.shape
    out = np.empty(level_db.shape, np.float32)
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


@register_jitable(fastmath=True)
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
    out = np.zeros(contrast_db.shape, np.float32)
    for t in range(frames):
        for line in _OFFSETS:
            _along_line(padded[t * width :], width, line, out[t])
    return out
