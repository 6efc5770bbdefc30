"""What a review rejected, and the paper's forest that learns from it to turn such sounds down."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dolphinlab.discovery.patterns.dtw import References
from dolphinlab.discovery.patterns.forest import Forest, train_forest

MOST_REJECTED, MOST_KEPT = 400, 1200  # calls from which the forest learns
_LIKE = 2.8  # a sound that lies further from every rejected one is something else
_TREES = 30
_TRAIN_MEASURES = ("click_rate_hz", "low_hz", "high_hz", "peak_hz")


def features_of(calls: pd.DataFrame | np.ndarray, descriptions: np.ndarray) -> np.ndarray:
    """The descriptions, beside the measures of click trains, which have none. As [call, step, feature]."""
    measures = np.column_stack([np.asarray(calls[name], np.float32) for name in _TRAIN_MEASURES])
    logs = np.where(np.isnan(measures[:, :1]), 0, np.log(np.nan_to_num(measures).clip(1)))
    steps = np.repeat(logs[:, None], descriptions.shape[1], axis=1)
    return np.concatenate([descriptions, steps], axis=2, dtype=np.float16)


def _frames(features: np.ndarray) -> np.ndarray:
    """Each step, with its call's mean: one step alone may be the same in a call and in noise."""
    means = np.broadcast_to(features.mean(axis=1, keepdims=True), features.shape)
    return np.concatenate([features, means], axis=2, dtype=np.float32).reshape(-1, 2 * features.shape[2])


@dataclass(frozen=True)
class Rejections:
    rejected: np.ndarray  # see `features_of`
    kept: np.ndarray

    def adding(self, rejected: np.ndarray, kept: np.ndarray) -> "Rejections":
        """With those of a later review, which come first."""
        return Rejections(np.r_[rejected, self.rejected][:MOST_REJECTED], np.r_[kept, self.kept][:MOST_KEPT])

    @cached_property
    def _forest(self) -> Forest:
        return train_forest(_frames(self.kept), _frames(self.rejected), np.random.default_rng(0), _TREES)

    @cached_property
    def _references(self) -> References:
        return References(np.r_[self.rejected, self.kept].astype(np.float32))

    def refuses(self, features: np.ndarray) -> np.ndarray:
        """Which calls the forest takes for noise. It judges only those that lie nearest a rejected one.

        A forest gives a verdict on anything, and a new kind of call must not be lost to that.
        """
        refused = np.zeros(len(features), bool)
        if len(features):
            distances = self._references.distances(features.astype(np.float32))
            refused = (distances.argmin(axis=1) < len(self.rejected)) & (distances.min(axis=1) <= _LIKE)
        if refused.any() and len(self.kept):
            signal = self._forest.signal_probability(_frames(features[refused]))
            refused[refused] = signal.reshape(-1, features.shape[1]).mean(axis=1) < 0.5
        return refused


def with_rejections(
    earlier: Rejections | None, calls: pd.DataFrame, ids: pd.Index, descriptions: np.ndarray
) -> Rejections | None:
    """What is known after a review of these calls, of which some may be marked `rejected`."""
    calls = calls[calls["id"].isin(ids)].reindex(columns=["id", "type", "rejected", *_TRAIN_MEASURES])
    if not calls["rejected"].any():
        return earlier

    def sample(part: pd.DataFrame, most: int) -> np.ndarray:
        """The types take turns, so that a rare one is not left out."""
        turns = part.sort_values("id").groupby("type").cumcount().sort_values(kind="stable")
        part = part.loc[turns.index[:most]]
        return features_of(part, descriptions[ids.get_indexer(part["id"])])

    parts = sample(calls[calls["rejected"]], MOST_REJECTED), sample(calls[~calls["rejected"]], MOST_KEPT)
    return earlier.adding(*parts) if earlier else Rejections(*parts)
