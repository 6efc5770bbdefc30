"""Learned patch features: the shape of the sound in each frame, at whatever frequency (lesson 2)."""

import math

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter

from dolphinlab.discovery.patterns.kmeans import kmeans
from dolphinlab.discovery.patterns.matrix_product import COLUMNS, ROWS, multiply, panels
from dolphinlab.discovery.sound.spectrogram import decibels
from dolphinlab.threads import in_threads

PATCH_SIZE = 9  # in frames and in bins
FLOOR_DB = 6.0
SOFTNESS_DB = 1.0  # added to a patch's spread, so that a speck is not blown up to full contrast
_NEIGHBOURHOOD = 5  # frames and bins, in which an interest point is the loudest
_LEAST_WEIGHT_DB = 1e-3  # so that a patch can be drawn even from a silent trace
_PART = 1024  # frames per thread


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
    return np.argwhere((image == maximum_filter(image, _NEIGHBOURHOOD)) & (image > SOFTNESS_DB))


def _windows(image: np.ndarray, size: int) -> np.ndarray:
    return sliding_window_view(np.pad(image, size // 2), (size, size))


def _normalised(windows: np.ndarray) -> np.ndarray:
    patches = windows.reshape(*windows.shape[:-2], windows.shape[-1] ** 2)
    patches = patches - patches.mean(axis=-1, keepdims=True)
    return patches / np.sqrt(patches.var(axis=-1, keepdims=True) + np.float32(SOFTNESS_DB**2))


def cut_patches(image: np.ndarray, points: np.ndarray, size: int = PATCH_SIZE) -> np.ndarray:
    """The z-normalised patches centred on these (frame, bin) points."""
    return _normalised(_windows(image, size)[points[:, 0], points[:, 1]]).reshape(-1, size, size)


def sample_patches(
    image: np.ndarray, trace: np.ndarray | None, count: int, rng: np.random.Generator, size: int = PATCH_SIZE
) -> np.ndarray:
    """Patches along a whistle's trace (a bin per frame, or NaN), or else around interest points."""
    if trace is not None and len(frames := np.flatnonzero(~np.isnan(trace))):
        points = np.column_stack([frames, np.rint(trace[frames]).astype(int).clip(0, image.shape[1] - 1)])
    else:
        points = interest_points(image)
    if not len(points):
        return np.zeros((1, size, size), np.float32)
    weights = image[tuple(points.T)].astype(float) + _LEAST_WEIGHT_DB
    return cut_patches(image, points[rng.choice(len(points), count, p=weights / weights.sum())], size)


def learn_codebook(patches: np.ndarray, rng: np.random.Generator, size: int = 60) -> np.ndarray:
    """The k-means centres of the patches, as [code, frame, bin]."""
    centres, _ = kmeans(patches.reshape(len(patches), -1), size, rng)
    return centres.reshape(-1, *patches.shape[1:])


def influence_maps(image: np.ndarray, codebook: np.ndarray, frames: slice = slice(None)) -> np.ndarray:
    """Equations 3 and 4 before pooling, as [frame, bin, code]. `patch_features` is the fast way."""
    patches = _normalised(_windows(image, codebook.shape[1])[frames])
    codes = codebook.reshape(len(codebook), -1)
    squares = (patches**2).sum(axis=2, keepdims=True) - 2 * patches @ codes.T + (codes**2).sum(axis=1)
    distances = np.sqrt(np.maximum(squares, 0))
    return np.maximum(distances.mean(axis=2, keepdims=True) - distances, 0)


@register_jitable(fastmath=True)
def _scatter(rows: np.ndarray, sums: np.ndarray, squares: np.ndarray, out: np.ndarray) -> None:
    """The summed squared deviation of the patch at each bin of these rows, which are one patch high."""
    side = len(rows)
    for f in range(len(sums)):
        sums[f] = squares[f] = 0
    for r in range(side):
        for f in range(len(sums)):
            sums[f] += rows[r, f]
            squares[f] += rows[r, f] * rows[r, f]
    totals = np.zeros(len(out), np.float32)
    out[:] = 0
    for shift in range(side):
        shifted_sums, shifted_squares = sums[shift:], squares[shift:]
        for f in range(len(out)):
            totals[f] += shifted_sums[f]
            out[f] += shifted_squares[f]
    for f in range(len(out)):
        out[f] = max(out[f] - totals[f] * totals[f] * np.float32(1 / side**2), np.float32(0))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _features(
    padded: np.ndarray, side: int, codes: np.ndarray, norms: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """`norms` has each code's squared length, and `shares` its part in a mean: 0 for padding."""
    frames, width, size = len(padded) - side + 1, padded.shape[1], len(norms)
    flat, out = padded.reshape(-1), np.zeros((frames, size), np.float32)
    offsets, starts = np.empty(side * side, np.int64), np.zeros(width + ROWS, np.int64)
    for cell in range(side * side):  # where each cell of a patch lies in `flat`, counted from its corner
        offsets[cell] = cell // side * width + cell % side
    sums, squares = np.empty(width, np.float32), np.empty(width, np.float32)
    scatters, means = np.empty(width - side + 1, np.float32), np.empty(width, np.float32)
    powers, gains = np.empty(width, np.float32), np.empty(width, np.float32)
    dots = np.empty((width + ROWS, size), np.float32)
    for t in range(frames):
        _scatter(padded[t : t + side], sums, squares, scatters)
        count, flat_seen = 0, False
        for f in range(len(scatters)):  # flat patches are all alike, so one stands for the rest
            starts[count] = t * width + f
            count += scatters[f] > 0 or not flat_seen
            flat_seen |= scatters[f] == 0
        starts[count] = 0
        tiles = math.ceil(count / ROWS)
        multiply(flat, starts[: tiles * ROWS], offsets, codes, dots)
        # |patch - code|² = |patch|² + |code|² - 2 patch·code, for a patch that is divided by its spread.
        for f in range(len(scatters)):
            variance = scatters[f] * np.float32(1 / side**2) + np.float32(SOFTNESS_DB**2)
            scale = np.float32(1) / variance
            powers[f], gains[f] = scatters[f] * scale, np.float32(2) * np.sqrt(scale)
        for i in range(count):
            f = starts[i] - t * width
            power, gain, mean = powers[f], gains[f], np.float32(0)
            for k in range(size):
                dots[i, k] = np.sqrt(abs(power + norms[k] - gain * dots[i, k]))  # now the distance
                mean += dots[i, k] * shares[k]
            means[i] = mean
        for i in range(count):
            mean = means[i]
            for k in range(size):
                out[t, k] = abs(max(out[t, k], mean - dots[i, k]))  # abs avoids a slow masked store
    return out


def patch_features(image: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """Each code's greatest influence in each frame, as [frame, code]: equations 3 and 4, then max pooling."""
    side = codebook.shape[1]
    padded = np.zeros(
        np.add(image.shape, side // 2 * 2), np.float32
    )  # np.pad takes longer than a call's sums
    padded[side // 2 :, side // 2 :][: len(image), : image.shape[1]] = image
    codes = codebook.reshape(len(codebook), -1)
    # Against centred codes a patch's mean drops out, so patches need no centring of their own.
    centred = panels((codes - codes.mean(axis=1, keepdims=True)).T)
    norms, shares = np.zeros((2, len(centred) * COLUMNS), np.float32)
    norms[: len(codes)], shares[: len(codes)] = np.vecdot(codes, codes), 1 / len(codes)
    parts = [padded[i : i + _PART + side - 1] for i in range(0, max(1, len(image)), _PART)]
    features = in_threads(lambda part: _features(part, side, centred, norms, shares)[:, : len(codes)], parts)
    return np.concatenate(list(features))
