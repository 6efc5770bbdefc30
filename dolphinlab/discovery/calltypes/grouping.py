"""From distances between calls to types, without being told how many there are (lesson 6)."""

import numpy as np
import pandas as pd

from dolphinlab.discovery.calltypes.merging import LEAST_SHARE, Groups, Terms, merge
from dolphinlab.threads import in_threads

NO_GROUP = -1
TERMS = Terms(limit=4.1, discount=0.95, tightness=1.1, even_gap=0.53, wall=7.0, bridge=30.0, half_say=9.0)
CLEAN_REPEAT, _NOISY_REPEAT = 2.3, 3.1  # the bounds of `repeat_distance`
_CLOSEST, _SLACK = 0.25, 1.3  # repeats lie up to this many times further apart than this share of the calls
_LONELY = 1.13  # times the repeat distance: a call with no neighbour so near founds no type
_TWINS = 0.4  # closer than this, two calls are copies of one sound
_REACH_FACTOR, _REACH_POWER, _LEAST_REACH = 0.08, 0.7, 1.5  # the rank at which a link has faded to 1/e
_LINKED_REACHES = 5  # beyond so many, a link counts as none
_RESAMPLES, _KEPT, _WOBBLE = 8, 0.8, 0.1  # each keeps this share of the calls, and moves the limit so far
_MOST_RESAMPLED = 60  # calls of one type
_LEAST_STABILITY = 0.25  # a call with less is in its group by luck


def _nearest(distances: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` least distances, least first."""
    some = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return np.take_along_axis(some, np.take_along_axis(distances, some, axis=1).argsort(axis=1), axis=1)


def _to_others(distances: np.ndarray) -> np.ndarray:
    others = distances.copy()
    np.fill_diagonal(others, np.inf)
    return others


def neighbour_links(distances: np.ndarray) -> np.ndarray:
    """How strongly each pair are neighbours. Ranks, unlike distances, suit tight and loose types alike."""
    count = len(distances)
    reach = max(_LEAST_REACH, _REACH_FACTOR * count**_REACH_POWER)
    nearest = _nearest(_to_others(distances), min(count - 1, int(_LINKED_REACHES * reach)))
    links = np.zeros((count, count), np.float32)
    np.put_along_axis(links, nearest, np.exp(-np.arange(nearest.shape[1]) / reach), axis=1)
    return (links + links.T) / 2


def repeat_distance(distances: np.ndarray) -> float:
    """How far apart two repeats of one call may lie here. Noise and varied recorders make it larger."""
    nearest = np.where(distances < _TWINS, _NOISY_REPEAT, distances).min(axis=1)
    return float(np.clip(_SLACK * np.quantile(nearest, _CLOSEST), CLEAN_REPEAT, _NOISY_REPEAT))


def by_size(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered from the largest. A negative label becomes NO_GROUP."""
    groups, grouped = np.full(len(labels), NO_GROUP), labels >= 0
    _, numbers, sizes = np.unique(labels[grouped], return_inverse=True, return_counts=True)
    groups[grouped] = np.argsort(np.argsort(-sizes, kind="stable"))[numbers]
    return groups


def _merged(distances: np.ndarray, links: np.ndarray, terms: Terms) -> np.ndarray:
    """Each call's group, which has the number of its first call."""
    count, sums, links = len(links), distances.astype(float, "C"), links.astype(float, "C")
    degrees, walled = links.sum(axis=1) + LEAST_SHARE, np.zeros((count, count), bool)
    groups = Groups(np.arange(count), np.ones(count), degrees, np.zeros(count), sums, links, sums**2, walled)
    if count:
        merge(groups, Terms(*np.minimum(terms, np.finfo(np.float32).max)))  # infinity marks what cannot merge
    return groups.labels


def group(
    distances: np.ndarray, *, lumping: float = 1, repeat: float | None = None, **changes: float
) -> np.ndarray:
    """Each call's group, numbered from the largest, or NO_GROUP for a one-off.

    This is average linkage in which two groups count as further apart the fewer neighbours they have in
    each other, and the tighter each is. The limit decides between small groups. Larger ones show by
    themselves whether a gap lies between them, so a type that varies by degrees holds together, and two
    stereotyped ones stay apart.

    lumping: scales the limit and the repeat distance.
    repeat: by default, the `repeat_distance` of these calls.
    changes: other values for any of `TERMS`.
    """
    terms, repeat = TERMS._replace(**changes), repeat or repeat_distance(distances)
    terms = terms._replace(limit=lumping * terms.limit)
    # Copies would fill each other's lists of neighbours, so the first stands for all.
    firsts, copy_of = np.unique((distances < _TWINS).argmax(axis=1), return_inverse=True)
    distinct = distances[np.ix_(firsts, firsts)]
    able = np.flatnonzero(_to_others(distinct).min(axis=1) <= _LONELY * lumping * repeat)
    labels, among_able = np.arange(len(firsts)), np.ix_(able, able)
    labels[able] = able[_merged(distinct[among_able], neighbour_links(distinct)[among_able], terms)]
    labels = labels[copy_of]

    # One-offs may be each other's nearest without being alike, so half of a type's calls must be repeats.
    repeats = ((_to_others(distances) <= lumping * repeat) & (labels[:, None] == labels)).any(axis=1)
    is_type = 2 * np.bincount(labels, repeats) >= np.bincount(labels)
    return by_size(np.where(is_type[labels], labels, NO_GROUP))


def _found_again(groups: np.ndarray, again: np.ndarray) -> np.ndarray:
    """For each call, the Jaccard index of its group with the one that it is in `again`."""
    shared = np.zeros((groups.max() + 2, again.max() + 2))
    np.add.at(shared, (groups, again), 1)  # NO_GROUP takes the last row and column
    jaccard = shared / np.maximum(shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared, 1)
    return np.where(again == NO_GROUP, 0, jaccard[groups, again])


def stabilities(distances: np.ndarray, groups: np.ndarray, *, lumping: float, repeat: float) -> np.ndarray:
    """For each call, from 0 to 1: how well its group comes back around it, from resampled calls.

    The limit moves too, so calls that only just merged are unstable. A call in no group gets NaN.
    """
    members = [np.flatnonzero(groups == number) for number in np.unique(groups)]

    def resample(turn: int) -> np.ndarray:
        rng, found = np.random.default_rng(turn), np.full(len(groups), np.nan)
        sizes = (min(max(2, round(_KEPT * len(own))), _MOST_RESAMPLED) for own in members)
        kept = np.sort(np.concatenate([rng.permutation(own)[:size] for own, size in zip(members, sizes)]))
        wobble = np.linspace(1 - _WOBBLE, 1 + _WOBBLE / 2, _RESAMPLES)[turn]
        again = group(distances[np.ix_(kept, kept)], lumping=lumping * wobble, repeat=repeat)
        found[kept] = _found_again(groups[kept], again)
        return found

    each = pd.DataFrame(in_threads(resample, range(_RESAMPLES))).mean()
    each = each.fillna(each.groupby(groups).transform("mean"))  # some of a large group are never drawn
    return np.where(groups == NO_GROUP, np.nan, each)


def stable_groups(
    distances: np.ndarray, *, lumping: float, repeat: float, fewest: int = 2
) -> tuple[np.ndarray, np.ndarray]:
    """`group` and `stabilities`, without the calls that are in a group by luck and the groups of too few."""
    groups = group(distances, lumping=lumping, repeat=repeat)
    stability = stabilities(distances, groups, lumping=lumping, repeat=repeat)
    groups[stability < _LEAST_STABILITY] = NO_GROUP
    groups[np.bincount(groups + 1)[groups + 1] < fewest] = NO_GROUP
    return by_size(groups), np.where(groups == NO_GROUP, np.nan, stability)
