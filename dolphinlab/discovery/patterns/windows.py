"""The paper's windows of signal, and their clusters by average linkage (lesson 4)."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from dolphinlab.discovery.sound.spans import runs

MAX_WINDOWS = 1500
MIN_CLUSTER = 5  # windows
MAX_CANDIDATES = 150
_QUANTILES = (0.02, 0.04, 0.08, 0.16, 0.32)
_CLUSTERED = 0.6  # the share of windows that a threshold should put into clusters
_VARIANCE_FLOOR = 0.1  # of each feature's variance over the signal
_LEAST_VARIANCE = 1e-3
_GREEDY_FRAMES = 16_000


def sliding_windows(signal: np.ndarray, length: int) -> np.ndarray:
    """The first frame of each half-overlapping window that lies within a run of signal frames."""
    starts = [np.arange(start, stop - length + 1, length // 2) for start, stop in runs(signal)]
    return np.concatenate([np.empty(0, int), *starts])


def cluster_windows(distances: np.ndarray, quantile: float | None = None) -> list[np.ndarray]:
    """The members of each average-linkage cluster that is large enough to model, largest first.

    The tree is cut at this quantile of the distances, or else at the lowest of a few that puts most windows
    into such clusters.
    """
    pairs = distances[np.triu_indices(len(distances), 1)]
    tree = linkage(pairs, "average")
    thresholds = (
        [*np.quantile(pairs, _QUANTILES), np.inf] if quantile is None else np.quantile(pairs, [quantile])
    )
    for threshold in thresholds:
        labels = fcluster(tree, threshold, "distance")
        sizes = np.bincount(labels)
        if sizes[sizes >= MIN_CLUSTER].sum() >= _CLUSTERED * len(labels):
            break
    largest = np.argsort(-sizes, kind="stable")[:MAX_CANDIDATES]
    return [np.flatnonzero(labels == label) for label in largest if sizes[label] >= MIN_CLUSTER]


def variance_floor(frames: np.ndarray) -> np.ndarray:
    """Short windows would otherwise give a state no variance at all, and an endless likelihood."""
    return _VARIANCE_FLOOR * frames.var(axis=0, dtype=float) + _LEAST_VARIANCE


def at_most(items: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """A random choice of rows, in their order."""
    return items if len(items) <= limit else items[np.sort(rng.choice(len(items), limit, replace=False))]


def signal_windows(
    sequences: Sequence[np.ndarray], signal: np.ndarray, length: int, rng: np.random.Generator
) -> np.ndarray:
    """A sample of [window, frame, code]. `signal` marks the frames of the sequences, laid end to end."""
    starts = at_most(sliding_windows(signal, length), MAX_WINDOWS, rng)
    return np.concatenate(list(sequences))[starts[:, None] + np.arange(length)]


def frames_to_score(sequences: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Some whole sequences, end to end: enough for the greedy mixture to choose by."""
    count = math.ceil(len(sequences) * _GREEDY_FRAMES / sum(map(len, sequences)))
    return np.concatenate([sequences[i] for i in at_most(np.arange(len(sequences)), count, rng)])
