"""Cross-validation that keeps groups whole, and what to report from it. See lessons/11_leakage."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dolphinlab.recognition.classifier import fit_classifier
from dolphinlab.recognition.description import Description

FOLDS = 5


def group_folds(clips: pd.DataFrame, seed: int = 0) -> pd.Series:
    """Deal the `group`s out like cards, one `label` after another, so that each label is spread widely."""
    shuffled = clips.iloc[np.random.default_rng(seed).permutation(len(clips))]
    order = shuffled.drop_duplicates("group").sort_values("label", kind="stable")["group"]
    return clips["group"].map({group: turn % FOLDS + 1 for turn, group in enumerate(order)})


def cross_validate(descriptions: Sequence[Description], clips: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Predict each of the `clips` (file, label, group, fold) from the other folds alone."""
    clips = clips.reset_index(drop=True)
    parts = []
    for _, tested in clips.groupby("fold"):
        rest = clips.drop(tested.index)
        model = fit_classifier([descriptions[i] for i in rest.index], rest["label"], rest["group"], seed)
        parts.append(model.predict([descriptions[i] for i in tested.index]).set_axis(tested.index))
    return clips[["file", "group", "fold"]].assign(truth=clips["label"]).join(pd.concat(parts))


def accuracy(predictions: pd.DataFrame) -> dict[str, float]:
    """The share of clips that are right, with a 95% Wilson interval.

    The interval assumes the worst, that a group's clips are all right or all wrong together, and so
    counts groups (fewer if their sizes differ) and not clips.
    """
    share, sizes = (predictions["label"] == predictions["truth"]).mean(), predictions["group"].value_counts()
    pull = 1.96**2 * (sizes**2).sum() / sizes.sum() ** 2
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (share + pull / 2 + np.array([-half, half])) / (1 + pull)
    return {"clips": len(predictions), "groups": len(sizes), "accuracy": share, "low": low, "high": high}


def class_scores(predictions: pd.DataFrame) -> pd.DataFrame:
    """For each true label: its clips and groups, its recall with an interval, and its precision."""
    table = pd.DataFrame([{"label": label, **accuracy(own)} for label, own in predictions.groupby("truth")])
    precision = (predictions["label"] == predictions["truth"]).groupby(predictions["label"]).mean()
    return table.rename(columns={"accuracy": "recall"}).assign(precision=table["label"].map(precision))


def summary(predictions: pd.DataFrame) -> pd.DataFrame:
    """One row: the accuracy, the mean recall, and what always naming the commonest label would score."""
    recall, shares = class_scores(predictions)["recall"], predictions["truth"].value_counts(normalize=True)
    more = {"classes": len(shares), "mean_recall": recall.mean(), "commonest_share": shares.max()}
    return pd.DataFrame([accuracy(predictions) | more])


def confusion(predictions: pd.DataFrame) -> pd.DataFrame:
    """Clips counted by their true label (rows) and the predicted one (columns)."""
    names = sorted(set(predictions["truth"]))
    return pd.crosstab(predictions["truth"], predictions["label"]).reindex(names, columns=names, fill_value=0)
