"""The paper's pattern discovery: windows, DTW, average linkage and a model per cluster (lessons 4, 5)."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from dolphinlab.discovery.patterns.decoding import JointModel, fit_noise, greedy_mixture
from dolphinlab.discovery.patterns.dtw import all_pairs
from dolphinlab.discovery.patterns.forest import Forest
from dolphinlab.discovery.patterns.hmm import baum_welch
from dolphinlab.discovery.sound.spans import runs

MAX_WINDOWS = 1500
MIN_CLUSTER = 5  # windows
MAX_CANDIDATES = 150
_QUANTILES = (0.02, 0.04, 0.08, 0.16, 0.32)
_VARIANCE_FLOOR = 0.1  # of each feature's variance over the signal
_GREEDY_FRAMES = 16_000


def sliding_windows(signal: np.ndarray, length: int) -> np.ndarray:
    """The first frame of each half-overlapping window that lies within a run of signal frames."""
    starts = [np.arange(start, stop - length + 1, length // 2) for start, stop in runs(signal)]
    return np.concatenate([np.empty(0, int), *starts])


def cluster_windows(distances: np.ndarray) -> list[np.ndarray]:
    """The members of each average-linkage cluster that is large enough to model, largest first.

    The tree is cut at a low quantile of the distances: the lowest that puts most windows into such clusters.
    """
    pairs = distances[np.triu_indices(len(distances), 1)]
    tree = linkage(pairs, "average")
    for threshold in (*np.quantile(pairs, _QUANTILES), np.inf):
        labels = fcluster(tree, threshold, "distance")
        sizes = np.bincount(labels)
        if sizes[sizes >= MIN_CLUSTER].sum() >= 0.6 * len(labels):
            break
    largest = np.argsort(-sizes, kind="stable")[:MAX_CANDIDATES]
    return [np.flatnonzero(labels == label) for label in largest if sizes[label] >= MIN_CLUSTER]


def variance_floor(frames: np.ndarray) -> np.ndarray:
    """Short windows would otherwise give a state no variance at all, and an endless likelihood."""
    return _VARIANCE_FLOOR * frames.var(axis=0, dtype=float) + 1e-3


def at_most(items: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """A random choice of rows, in their order."""
    return items if len(items) <= limit else items[np.sort(rng.choice(len(items), limit, replace=False))]


def learn_patterns(
    sequences: Sequence[np.ndarray], noise: np.ndarray, forest: Forest, length: int, rng: np.random.Generator
) -> JointModel | None:
    """Figure 3 of the paper, from features of [frame, code]. None where there is too little signal."""
    frames = np.concatenate(list(sequences))
    signal = forest.signal_probability(frames) > 0.5
    quiet = np.concatenate([noise, frames[~signal]])
    signal[np.cumsum([len(sequence) for sequence in sequences]) - 1] = False  # no window spans two
    starts = at_most(sliding_windows(signal, length), MAX_WINDOWS, rng)
    if len(starts) < MIN_CLUSTER:
        return None
    windows = frames[starts[:, None] + np.arange(length)]
    floor = variance_floor(frames[signal])
    candidates = baum_welch([windows[members] for members in cluster_windows(all_pairs(windows))], floor)
    share = min(len(sequences), -(-len(sequences) * _GREEDY_FRAMES // len(frames)))
    scored = np.concatenate([sequences[i] for i in at_most(np.arange(len(sequences)), share, rng)])
    return greedy_mixture(fit_noise(at_most(quiet, 4000, rng), floor, rng), candidates, scored)[0]
