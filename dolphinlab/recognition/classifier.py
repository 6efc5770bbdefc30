"""The default species classifier: kernel ridge regression on clip descriptions, with a confidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import euclidean_distances

from dolphinlab.recognition.description import BLOCKS, Description

GAMMA, RIDGE = 0.35, 0.1
MAX_EXEMPLARS = 2000  # bounds the model's size, and keeps training linear in the number of clips
NOISE_DB, CLEAR_DB = 6, 12  # prominences between which the confidence is let through


@dataclass(frozen=True)
class Classifier:
    """Plain arrays, so that it can be saved without pickle."""

    labels: np.ndarray  # (classes,)
    centre: np.ndarray  # (features,)
    scale: np.ndarray  # (features,)
    exemplars: np.ndarray  # (exemplars, features): training clips, centred and scaled
    exemplar_classes: np.ndarray  # (exemplars,)
    weights: np.ndarray  # (exemplars, classes)
    usual_distance: np.ndarray  # (): squared, from a recording to the nearest other one of its class

    def predict(self, descriptions: Sequence[Description]) -> pd.DataFrame:
        """Each clip's label and confidence: a clear winner, that resembles its class, and is not noise."""
        points = (np.stack([clip.features for clip in descriptions]) - self.centre) * self.scale
        distances = euclidean_distances(points, self.exemplars, squared=True)
        scores = np.exp(-GAMMA * distances.astype(np.float64)) @ self.weights
        best = scores.argmax(axis=1)
        nearest = np.where(self.exemplar_classes == best[:, None], distances, np.inf).min(axis=1)
        second, first = np.sort(np.pad(scores, ((0, 0), (0, 1))), axis=1)[:, -2:].T
        strangeness = np.log(nearest / self.usual_distance + 0.1)
        # Weights that part right answers from unlearned species on the public sets, with 2 to 26 learned.
        belief = expit(3 * first + 5 * (first - second) - 3 * strangeness - 2.2)
        audible = np.interp([clip.prominence_db for clip in descriptions], [NOISE_DB, CLEAR_DB], [0, 1])
        return pd.DataFrame({"label": self.labels[best], "confidence": (belief * audible).round(3)})

    def is_whole(self) -> bool:
        """Whether the arrays fit together, as those from a damaged file may not."""
        count, width = self.exemplar_classes.size, sum(BLOCKS.values())
        numbers = self.centre, self.scale, self.exemplars, self.weights, self.usual_distance
        shapes = (width,), (width,), (count, width), (count, self.labels.size), ()
        return all(a.shape == shape and np.isfinite(a).all() for a, shape in zip(numbers, shapes))


def fit_classifier(
    descriptions: Sequence[Description], labels: Sequence[str], groups: Sequence[str], seed: int = 0
) -> Classifier:
    """Learn from labelled clips. `groups` tell which clips are too alike to show how a species varies."""
    names, classes = np.unique(np.asarray(labels, str), return_inverse=True)
    points = np.stack([clip.features for clip in descriptions])
    centre = points.mean(axis=0)
    # Every block gets the same share of the variance, however many numbers it has.
    sizes = np.array(list(BLOCKS.values()))
    variances = np.add.reduceat(points.var(axis=0), sizes.cumsum() - sizes)
    scale = np.repeat((len(sizes) * variances + 1e-2) ** -0.5, sizes).astype(np.float32)
    points = (points - centre) * scale

    # Classes take turns to name an exemplar, so that a rare one keeps all of its clips.
    shuffled = pd.Series(classes).iloc[np.random.default_rng(seed).permutation(len(classes))]
    turns = shuffled.groupby(shuffled).cumcount()
    chosen = np.sort(turns.sort_values(kind="stable").index[:MAX_EXEMPLARS])
    basis = Nystroem(gamma=GAMMA, n_components=len(chosen), random_state=0).fit(points[chosen].astype(float))
    chosen = chosen[basis.component_indices_]
    counts = np.bincount(classes)
    ridge = Ridge(RIDGE, fit_intercept=False).fit(
        basis.transform(points), np.eye(len(names))[classes], sample_weight=(counts.mean() / counts)[classes]
    )
    weights = basis.normalization_.T @ ridge.coef_.reshape(len(names), -1).T
    usual = _usual_distance(points[chosen], classes[chosen], pd.factorize(np.asarray(groups))[0][chosen])
    return Classifier(names, centre, scale, points[chosen], classes[chosen], weights, np.array(usual))


def _usual_distance(points: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> float:
    distances = euclidean_distances(points, squared=True)
    relatives = (classes[:, None] == classes) & (groups[:, None] != groups)
    nearest = np.where(relatives, distances, np.inf).min(axis=1)[relatives.any(axis=1)]
    # The floor keeps a set of near copies from making every new recording look strange.
    return max(float(np.median(nearest)), 0.25) if len(nearest) else 1.0
