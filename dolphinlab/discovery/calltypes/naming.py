"""Giving groups of calls the names of a user's examples."""

from dataclasses import dataclass

import numpy as np

from dolphinlab.discovery.calltypes.catalogue import near
from dolphinlab.discovery.calltypes.grouping import NO_GROUP

_FOLDS = 5


@dataclass(frozen=True)
class Labelled:
    """Calls that the user has named."""

    descriptions: np.ndarray  # [example, step, dimension]
    labels: np.ndarray
    ids: np.ndarray


NONE_LABELLED = Labelled(np.empty((0, 0, 0), np.float16), np.empty(0, str), np.empty(0, str))


def name_calls(distances: np.ndarray, groups: np.ndarray, labels: np.ndarray, reach: float) -> np.ndarray:
    """Each call's name, or "" if it is unlike every example. `labels` is empty but for the examples.

    A group takes the name of the examples in it. With several names, each call takes the nearest.
    """
    names = np.unique(labels[labels != ""])
    if not len(names):
        return labels.copy()
    to_names = np.column_stack([near(distances[:, labels == name]) for name in names])
    totals = (labels[:, None] == names).sum(axis=0)
    given = np.where(to_names.min(axis=1) <= reach, names[to_names.argmin(axis=1)], "")
    for number in np.unique(groups[groups != NO_GROUP]):
        members = groups == number
        counts = (labels[members, None] == names).sum(axis=0)
        # One stray example must not name a whole other type, so it needs that type to lie nearest its kin.
        nearest = np.arange(len(names)) == np.median(to_names[members], axis=0).argmin()
        claims = (counts > 1) | (2 * counts >= totals) | ((counts == 1) & nearest)
        given[members] = names[claims][to_names[members][:, claims].argmin(axis=1)] if claims.any() else ""
    return np.where(labels != "", labels, given)


def name_accuracy(
    distances: np.ndarray, groups: np.ndarray, labels: np.ndarray, reach: float
) -> dict[str, float]:
    """For each name of two examples or more: the share that get it back while a fifth of all are hidden."""
    names, counts = np.unique(labels[labels != ""], return_counts=True)
    folds, tested = np.full(len(labels), -1), names[counts > 1]
    for name in tested:
        folds[labels == name] = np.arange((labels == name).sum()) % _FOLDS
    right = np.zeros(len(labels), bool)
    for fold in np.unique(folds[folds >= 0]):
        hidden = folds == fold
        right |= hidden & (name_calls(distances, groups, np.where(hidden, "", labels), reach) == labels)
    return {str(name): float(right[labels == name].mean()) for name in tested}
