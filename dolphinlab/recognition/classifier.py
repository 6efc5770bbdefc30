"""The default species classifier: kernel ridge regression on clip descriptions, with a confidence."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from dolphinlab.errors import InputError
from dolphinlab.recognition.description import BLOCKS, WIDTH

VARIANCE_FLOOR = 1e-2  # a block that hardly varies is not blown up
USUAL_DISTANCE_FLOOR = 0.25  # or a set of near copies would make every new recording look strange
SHARPNESS = 8  # of the softmax that turns scores into probabilities

# The confidence. Its weights part right answers from unlearned species on the public sets.
SCORE_WEIGHT, LEAD_WEIGHT, STRANGENESS_WEIGHT, DOUBT = 3, 5, 3, 2.2
CLOSEST_RATIO = 0.1  # of the usual distance: coming closer than this proves little more
NOISE_DB, CLEAR_DB = 6, 12  # prominences between which the confidence is let through


@dataclass(eq=False, repr=False)
class SpeciesClassifier(ClassifierMixin, BaseEstimator):
    """Name the class of each clip, from the rows that `ClipDescriber` gives.

    gamma: how quickly a training clip's say fades with its distance. More follows single clips closely.
    ridge: how much large weights are penalised. More forgives wrong labels, and blurs fine differences.
    max_exemplars: the most clips that the model keeps. It is still fitted to all of them.
    random_state: chooses the exemplars where there are more clips than that.

    >>> from sklearn.pipeline import make_pipeline
    >>> from dolphinlab.recognition import ClipDescriber
    >>> rising = [np.sin(np.linspace(0, top, 8_000) ** 2) for top in (90, 100, 95)]
    >>> falling = [sweep[::-1] for sweep in rising]
    >>> model = make_pipeline(ClipDescriber(rate_hz=16_000), SpeciesClassifier())
    >>> model = model.fit(rising[:2] + falling[:2], ["up", "up", "down", "down"])
    >>> model.predict([rising[2], falling[2]]).tolist()
    ['up', 'down']
    """

    gamma: float = 0.35
    ridge: float = 0.1
    max_exemplars: int = 2000
    random_state: int = 0

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Learn the labels `y`. `groups` name clips that are too alike to show how a species varies.

        They change the `confidence`, and no label. Without them, each clip is a group of its own.
        """
        features, _ = _split(X)
        check_consistent_length(features, y, groups)
        labels = column_or_1d(y)
        if pd.isna(labels).any():
            raise InputError("Some clips have no label. Leave them out.")
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if self.max_exemplars < len(self.classes_):
            raise InputError(f"max_exemplars must be at least the number of classes, {len(self.classes_)}.")
        self.centre_, self.scale_ = features.mean(axis=0), _block_scale(features)
        points = (features - self.centre_) * self.scale_

        chosen = _take_turns(classes, self.max_exemplars, np.random.default_rng(self.random_state))
        basis = Nystroem(gamma=self.gamma, n_components=len(chosen), random_state=0)
        basis.fit(points[chosen].astype(float))
        chosen = chosen[basis.component_indices_]
        self.exemplars_, self.exemplar_classes_ = points[chosen], classes[chosen]

        counts = np.bincount(classes)
        balance = (counts.mean() / counts)[classes]
        targets = np.eye(len(counts))[classes]
        ridge = Ridge(self.ridge, fit_intercept=False).fit(basis.transform(points), targets, balance)
        self.weights_ = basis.normalization_.T @ ridge.coef_.reshape(len(counts), -1).T

        exemplar_groups = chosen if groups is None else pd.factorize(np.asarray(groups))[0][chosen]
        self.usual_distance_ = _usual_distance(self.exemplars_, self.exemplar_classes_, exemplar_groups)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The closest of the learned classes, also for a sound that is none of them: see `confidence`."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """A rough probability for each of `classes_`, supposing that the clip holds one of them."""
        features, _ = _split(X)
        return softmax(SHARPNESS * self._scores(self._distances(features)), axis=1)

    def confidence(self, X: ArrayLike) -> np.ndarray:
        """From 0 to 1: high for a clear winner that resembles its class, and is not noise."""
        features, prominence_db = _split(X)
        distances = self._distances(features)
        scores = self._scores(distances)
        none_of_them = np.zeros((len(scores), 1))
        second, first = np.sort(np.hstack([scores, none_of_them]), axis=1)[:, -2:].T
        of_winner = self.exemplar_classes_ == scores.argmax(axis=1)[:, None]
        nearest = np.where(of_winner, distances, np.inf).min(axis=1)
        strangeness = np.log(nearest / self.usual_distance_ + CLOSEST_RATIO)
        evidence = SCORE_WEIGHT * first + LEAD_WEIGHT * (first - second) - STRANGENESS_WEIGHT * strangeness
        audible = np.interp(prominence_db, [NOISE_DB, CLEAR_DB], [0, 1])
        return (expit(evidence - DOUBT) * audible).round(3)

    def _distances(self, features: np.ndarray) -> np.ndarray:
        """Squared, from each clip to each exemplar."""
        check_is_fitted(self)
        return euclidean_distances((features - self.centre_) * self.scale_, self.exemplars_, squared=True)

    def _scores(self, distances: np.ndarray) -> np.ndarray:
        """For each clip and class: about 1 if the clip belongs to it, and about 0 if not."""
        return np.exp(-self.gamma * distances.astype(np.float64)) @ self.weights_


def as_rows(X: ArrayLike) -> np.ndarray:
    """`X` as an array, if it holds descriptions."""
    advice = "SpeciesClassifier takes the rows that ClipDescriber gives. Put that before it in a pipeline."
    try:
        rows = np.asarray(X, np.float32)
    except ValueError as error:  # clips of different lengths
        raise InputError(advice) from error
    if rows.ndim != 2 or rows.shape[1] != WIDTH:
        raise InputError(advice)
    return rows


def _split(X: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The features and the prominences in rows of descriptions."""
    rows = as_rows(X)
    return rows[:, :-1], rows[:, -1]


def _block_scale(features: np.ndarray) -> np.ndarray:
    """Factors that give every block the same share of the variance, however many numbers it has."""
    sizes = np.array(list(BLOCKS.values()))
    starts = sizes.cumsum() - sizes
    variances = np.add.reduceat(features.var(axis=0), starts)
    return np.repeat((len(sizes) * variances + VARIANCE_FLOOR) ** -0.5, sizes).astype(np.float32)


def _take_turns(classes: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Choose `count` clips. Classes take turns to name one, so that a rare class keeps all of its clips."""
    shuffled = pd.Series(classes).iloc[rng.permutation(len(classes))]
    turns = shuffled.groupby(shuffled).cumcount()
    return np.sort(turns.sort_values(kind="stable").index[:count])


def _usual_distance(points: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The median squared distance from a clip to the nearest one of its class in another group."""
    distances = euclidean_distances(points, squared=True)
    relatives = (classes[:, None] == classes) & (groups[:, None] != groups)
    nearest = np.where(relatives, distances, np.inf).min(axis=1)[relatives.any(axis=1)]
    return np.array(max(float(np.median(nearest)), USUAL_DISTANCE_FLOOR) if len(nearest) else 1.0)
