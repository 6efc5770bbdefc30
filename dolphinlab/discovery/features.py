"""Learned patch features: the shape of the sound in each frame, at whatever frequency (lesson 2)."""

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter

from dolphinlab.discovery.kmeans import kmeans
from dolphinlab.discovery.spectrogram import decibels
from dolphinlab.threads import in_threads

SIDE = 9  # of a patch, in frames and in bins
HALF = SIDE // 2
FLOOR_DB = 6.0
SOFTNESS_DB = 1.0  # added to a patch's spread, so that a speck is not blown up to full contrast
_CHUNK = 16  # frames that share one list of busy bins


def smoothed(ratio: np.ndarray) -> np.ndarray:
    """The mean power of each frame and its two neighbours, which calms the noise."""
    padded = np.concatenate([ratio[:1], ratio, ratio[-1:]])
    mean = padded[:-2] + padded[2:]
    mean += ratio
    mean *= np.float32(1 / 3)
    return mean


def floored(ratio: np.ndarray) -> np.ndarray:
    """The image that patches are cut from: decibels above a floor that noise seldom reaches, else 0."""
    image = decibels(smoothed(ratio))
    image -= np.float32(FLOOR_DB)
    return np.maximum(image, 0, out=image)


def interest_points(image: np.ndarray) -> np.ndarray:
    """The (frame, bin) of each cell that is the loudest in its neighbourhood."""
    return np.argwhere((image == maximum_filter(image, HALF + 1)) & (image > SOFTNESS_DB))


def cut_patches(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The z-normalised patches centred on these (frame, bin) points."""
    patches = sliding_window_view(np.pad(image, HALF), (SIDE, SIDE))[points[:, 0], points[:, 1]]
    patches = patches - patches.mean(axis=(1, 2), keepdims=True)
    return patches / np.sqrt(patches.var(axis=(1, 2), keepdims=True) + np.float32(SOFTNESS_DB**2))


def sample_patches(
    image: np.ndarray, trace: np.ndarray | None, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Patches along a whistle's trace (a bin per frame, or NaN), or else around interest points."""
    if trace is not None and len(frames := np.flatnonzero(~np.isnan(trace))):
        points = np.column_stack([frames, np.rint(trace[frames]).astype(int).clip(0, image.shape[1] - 1)])
    else:
        points = interest_points(image)
    if not len(points):
        return np.zeros((1, SIDE, SIDE), np.float32)
    weights = image[tuple(points.T)].astype(float) + 1e-3
    return cut_patches(image, points[rng.choice(len(points), count, p=weights / weights.sum())])


def learn_codebook(patches: np.ndarray, rng: np.random.Generator, size: int = 60) -> np.ndarray:
    """The k-means centres of the patches, as [code, frame, bin]."""
    centres, _ = kmeans(patches.reshape(len(patches), -1), size, rng)
    return centres.reshape(-1, SIDE, SIDE)


def influence_maps(image: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """Equations 3 and 4 before pooling, as [frame, bin, code]. `patch_features` is the fast way."""
    patches = cut_patches(image, np.argwhere(np.ones_like(image))).reshape(*image.shape, -1)
    codes = codebook.reshape(len(codebook), -1)
    squares = (patches**2).sum(axis=2, keepdims=True) - 2 * patches @ codes.T + (codes**2).sum(axis=1)
    distances = np.sqrt(np.maximum(squares, 0))
    return np.maximum(distances.mean(axis=2, keepdims=True) - distances, 0)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _pool(dots: np.ndarray, gain: np.ndarray, power: np.ndarray, norms: np.ndarray, out: np.ndarray) -> None:
    codes, count = dots.shape
    mean = np.zeros(count, np.float32)
    for k in range(codes):
        row, norm = dots[k], norms[k]
        for i in range(count):
            row[i] = np.sqrt(abs(power[i] + norm - gain[i] * row[i]))
            mean[i] += row[i]
    share = np.float32(1 / codes)
    bits = dots.view(np.int32)
    for k in range(codes):
        row, row_bits = dots[k], bits[k]
        for i in range(count):
            row[i] = mean[i] * share - row[i]
        # Positive floats order as their bits do, and a maximum of integers runs on whole vectors.
        best = np.int32(0)
        for i in range(count):
            best = max(best, row_bits[i])
        out[k] = np.int32(best).view(np.float32)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _features(padded: np.ndarray, codes: np.ndarray, norms: np.ndarray) -> np.ndarray:
    frames, bins = len(padded) - 2 * HALF, padded.shape[1] - 2 * HALF
    out = np.empty((frames, len(codes)), np.float32)
    busy = np.empty(bins + 8, np.uint64)
    for first in range(0, frames, _CHUNK):
        rows = padded[first : first + _CHUNK + 2 * HALF]
        used = np.zeros(rows.shape[1], np.float32)
        for r in range(len(rows)):
            for f in range(len(used)):
                used[f] += abs(rows[r, f])
        # Empty patches are all alike, so one stands for the rest. Repeats fill the last vector.
        count, empty_seen = 0, False
        for f in range(bins):
            empty = used[f : f + SIDE].sum() == 0
            if not (empty and empty_seen):
                busy[count] = f
                count += 1
            empty_seen |= empty
        while count % 8:
            busy[count] = busy[0]
            count += 1
        # Each row is laid out at nine shifts, so that a frame's patches are 81 consecutive rows.
        shifted = np.empty((len(rows) * SIDE, count), np.float32)
        sums, squares = np.zeros((len(rows), count), np.float32), np.zeros((len(rows), count), np.float32)
        for r in range(len(rows)):
            for shift in range(SIDE):
                source, target = rows[r, shift:], shifted[r * SIDE + shift]
                for i in range(count):
                    target[i] = source[busy[i]]
                for i in range(count):
                    sums[r, i] += target[i]
                    squares[r, i] += target[i] * target[i]
        dots = np.empty((len(codes), count), np.float32)
        gain, power = np.empty(count, np.float32), np.empty(count, np.float32)
        for t in range(len(rows) - 2 * HALF):
            for i in range(count):
                total, square = np.float32(0), np.float32(0)
                for r in range(SIDE):
                    total += sums[t + r, i]
                    square += squares[t + r, i]
                scatter = max(square - total * total * np.float32(1 / SIDE**2), np.float32(0))
                spread = scatter * np.float32(1 / SIDE**2) + np.float32(SOFTNESS_DB**2)
                gain[i], power[i] = np.float32(2) / np.sqrt(spread), scatter / spread
            np.dot(codes, shifted[t * SIDE : (t + SIDE) * SIDE], dots)
            _pool(dots, gain, power, norms, out[first + t])
    return out


def patch_features(image: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """Each code's greatest influence in each frame, as [frame, code]: equations 3 and 4, then max pooling."""
    padded = np.zeros((len(image) + 2 * HALF, image.shape[1] + 2 * HALF), np.float32)
    padded[HALF:-HALF, HALF:-HALF] = image
    codes = codebook.reshape(len(codebook), -1).astype(np.float32)
    # Against centred codes a patch's mean drops out, so patches need no centring of their own.
    centred, norms = codes - codes.mean(axis=1, keepdims=True), (codes**2).sum(axis=1)
    parts = [padded[i : i + 1024 + 2 * HALF] for i in range(0, max(1, len(image)), 1024)]
    if len(parts) == 1:
        return _features(padded, centred, norms)
    return np.concatenate(list(in_threads(lambda part: _features(part, centred, norms), parts)))
