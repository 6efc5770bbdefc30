"""The random forest that labels frames as signal or noise, kept as plain arrays (lesson 3)."""

from dataclasses import dataclass

import numpy as np
from numba import njit

_DEEPEST, _SMALLEST_LEAF = 12, 3
_FEATURE, _LEFT, _RIGHT = range(3)  # the columns of `nodes`


@njit(cache=True, nogil=True)
def _vote(features: np.ndarray, roots: np.ndarray, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
    votes = np.zeros(len(features), np.float32)
    for t in range(len(features)):
        for root in roots:
            node = root
            while nodes[node, _FEATURE] >= 0:
                below = features[t, nodes[node, _FEATURE]] <= values[node]
                node = root + nodes[node, _LEFT if below else _RIGHT]
            votes[t] += values[node] / len(roots)
    return votes


@dataclass(frozen=True)
class Forest:
    roots: np.ndarray  # the first node of each tree
    nodes: np.ndarray  # children are counted from the root, and a leaf's feature is negative
    values: np.ndarray  # a threshold or, at a leaf, the share of signal

    def signal_probability(self, features: np.ndarray) -> np.ndarray:
        return _vote(features, self.roots, self.nodes, self.values)

    def is_signal(self, features: np.ndarray) -> np.ndarray:
        return self.signal_probability(features) > 0.5


def train_forest(signal: np.ndarray, noise: np.ndarray, rng: np.random.Generator, trees: int = 10) -> Forest:
    """Learn from the features of signal frames and of noise frames."""
    from sklearn.ensemble import RandomForestClassifier  # slow to import, and `annotate` never learns

    forest = RandomForestClassifier(
        trees,
        max_depth=_DEEPEST,
        min_samples_leaf=_SMALLEST_LEAF,
        class_weight="balanced",
        random_state=int(rng.integers(2**31)),
    ).fit(np.concatenate([signal, noise]), np.arange(len(signal) + len(noise)) < len(signal))
    grown = [estimator.tree_ for estimator in forest.estimators_]
    return Forest(
        np.cumsum([0, *(tree.node_count for tree in grown[:-1])]),
        np.concatenate([np.column_stack([t.feature, t.children_left, t.children_right]) for t in grown]),
        np.concatenate([np.where(t.feature >= 0, t.threshold, t.value[:, 0, 1]) for t in grown]),
    )
