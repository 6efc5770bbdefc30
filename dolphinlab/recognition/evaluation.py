"""Cross-validation that keeps groups whole, and what to report from it. See lessons/11_leakage."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from dolphinlab.errors import InputError
from dolphinlab.recognition.classifier import SpeciesClassifier, as_rows
from dolphinlab.recognition.leakage import join_copies, safe_folds, warn_of_lone_groups

Z_95 = 1.96  # standard deviations on each side of a 95% interval


def predict_unseen(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike,
    *,
    folds: ArrayLike | None = None,
    classifier: SpeciesClassifier | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Label each clip by a model that heard nothing of its group, as `classify evaluate` does for files.

    Returns `group, fold, truth, label, confidence`, with the index of `y` if it has one.

    X: the rows that `ClipDescriber` gives.
    y: each clip's true label.
    groups: each clip's recording, individual or site. Groups with copies of one sound are joined.
    folds: your own fold for each clip. Folds that split a group are replaced, with a warning.
    classifier: one with other than the default parameters.
    seed: deals the folds, and is the default classifier's `random_state`.

    >>> from dolphinlab.recognition import ClipDescriber
    >>> rising = [np.sin(np.linspace(0, top, 8_000) ** 2) for top in (90, 95, 100)]
    >>> rows = ClipDescriber(16_000).fit_transform(rising + [sweep[::-1] for sweep in rising])
    >>> answers = predict_unseen(rows, ["up"] * 3 + ["down"] * 3, groups=["pond", "marsh", "river"] * 2)
    >>> answers["label"].tolist()
    ['up', 'up', 'up', 'down', 'down', 'down']
    """
    joined, labels = join_copies(X, groups), np.asarray(y)
    if len(labels) != len(joined):
        raise InputError(f"There are {len(joined)} clips, but {len(labels)} labels.")
    warn_of_lone_groups(labels, joined)
    index = y.index if isinstance(y, pd.Series) else None
    clips = pd.DataFrame({"group": joined, "label": labels}, index)
    clips["fold"] = "" if folds is None else np.asarray(folds)
    clips["fold"] = safe_folds(clips, seed)

    rows, said, confidence = as_rows(X), labels.copy(), np.zeros(len(labels))
    for fold in clips["fold"].unique():
        tested = (clips["fold"] == fold).to_numpy()
        model = clone(classifier or SpeciesClassifier(random_state=seed))
        model.fit(rows[~tested], labels[~tested], joined[~tested])
        said[tested], confidence[tested] = model.predict(rows[tested]), model.confidence(rows[tested])
    return clips[["group", "fold"]].assign(truth=labels, label=said, confidence=confidence)


def accuracy(predictions: pd.DataFrame) -> dict[str, float]:
    """The share of clips that are right, with a 95% Wilson interval.

    The interval assumes the worst, that a group's clips are all right or all wrong together, and so
    counts groups (fewer if their sizes differ) and not clips.
    """
    share = (predictions["label"] == predictions["truth"]).mean()
    sizes = predictions["group"].value_counts()
    independent = sizes.sum() ** 2 / (sizes**2).sum()  # the number of groups, if they are of one size
    pull = Z_95**2 / independent  # towards one half
    middle = (share + pull / 2) / (1 + pull)
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = middle - margin, middle + margin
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
