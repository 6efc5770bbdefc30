"""The paper's experiment: frames, a front end, perhaps the pooler, and the nearest neighbour."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.neighbors import NearestNeighbors

from dolphinlab.recognition.frontends import cut_frames


def frame_features(clips: pd.DataFrame, front_end: Any, length: int) -> tuple[np.ndarray, pd.DataFrame]:
    """The features of each frame of the clips' `samples`, and a table that repeats each frame's clip."""
    frames = [cut_frames(samples, length) for samples in clips["samples"]]
    owners = np.repeat(np.arange(len(clips)), [len(own) for own in frames])
    table = clips.drop(columns="samples").iloc[owners].reset_index(drop=True)
    return front_end.fit_transform(np.vstack(frames)), table


def shuffled_folds(frames: int, seed: int = 0, folds: int = 10) -> np.ndarray:
    """Folds that ignore which recording a frame comes from."""
    return np.random.default_rng(seed).permutation(frames) % folds


def nearest_frames(
    features: np.ndarray, folds: np.ndarray, stage: Any = None, *, max_scored: int = 3500, seed: int = 0
) -> pd.Series:
    """For each scored frame (the index), the nearest of all frames in the other folds.

    `stage`, such as the pooler, is fitted afresh on those other folds. Scoring a random sample of the
    frames keeps the search linear in their number.
    """
    scored = np.sort(np.random.default_rng(seed).permutation(len(features))[:max_scored])
    nearest = np.empty_like(scored)
    for fold in np.unique(folds[scored]):
        train, tested = np.flatnonzero(folds != fold), folds[scored] == fold
        codes = features if stage is None else clone(stage).fit(features[train]).transform(features)
        search = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(codes[train])
        nearest[tested] = train[search.kneighbors(codes[scored[tested]], return_distance=False)[:, 0]]
    return pd.Series(nearest, scored)


def frame_scores(
    features: np.ndarray, frames: pd.DataFrame, stage: Any, labels: Sequence[str], seed: int = 0
) -> pd.DataFrame:
    """Accuracy for each label column: of shuffled frames, and of frames and clips in the fixed folds."""
    shuffled = nearest_frames(features, shuffled_folds(len(frames), seed), stage, seed=seed)
    unseen = nearest_frames(features, frames["fold"].to_numpy(), stage, seed=seed)
    rows = []
    for label in labels:
        truth = frames[label].to_numpy()
        votes = pd.DataFrame(
            {
                "file": frames["file"].to_numpy()[unseen.index],
                "true": truth[unseen.index],
                "said": truth[unseen],
            }
        )
        winners = votes.value_counts().reset_index().drop_duplicates("file")
        rows.append(
            {
                "label": label,
                "shuffled_frames": np.mean(truth[shuffled] == truth[shuffled.index]),
                "unseen_frames": np.mean(votes["true"] == votes["said"]),
                "unseen_clips": np.mean(winners["true"] == winners["said"]),
            }
        )
    return pd.DataFrame(rows)
