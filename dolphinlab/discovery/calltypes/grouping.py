"""From distances between calls to types, without being told how many there are (lesson 6)."""

from typing import NamedTuple

import numpy as np
from numba import njit

NO_GROUP = -1
LIMIT = 3.95  # the highest cost at which two groups still merge
DISCOUNT = 0.6  # the cost of each tenfold drop in the share of neighbours that two groups have in each other
TIGHTNESS = 1.2  # the cost of each unit of distance beyond what the groups' own spread explains
_TWINS = 0.4  # closer than this, two calls are copies of one sound
_REACH_FACTOR, _REACH_POWER, _LEAST_REACH = 0.11, 0.7, 1.5  # the rank at which a link has faded to 1/e
_CROWD_REACHES, _LINKED_REACHES = 4, 5  # how many neighbours measure a crowd, and how many are linked
_LEAST_SHARE = 1e-3  # of neighbours, which two groups count as having in each other
_LARGER_SAY = 0.25  # against the smaller group's links alone, common types would swallow rare ones
_USUAL_SPREAD = 1.3  # two parts of one type lie up to this many times their own spread apart


def neighbour_links(distances: np.ndarray) -> np.ndarray:
    """How strongly each pair are neighbours. Ranks, unlike distances, suit tight and loose types alike."""
    count = len(distances)
    reach = max(_LEAST_REACH, _REACH_FACTOR * count**_REACH_POWER)
    others = distances + np.diag(np.full(count, np.inf, np.float32))
    # A call in a dense crowd is near everyone; discounting that stops it from being everyone's neighbour.
    crowding = np.sort(distances, axis=1)[:, : int(_CROWD_REACHES * reach)].mean(axis=1) + 1e-6
    nearest = np.argsort(others / np.sqrt(crowding), axis=1)[
        :, : min(count - 1, int(_LINKED_REACHES * reach))
    ]
    links = np.zeros((count, count), np.float32)
    np.put_along_axis(links, nearest, np.exp(-np.arange(nearest.shape[1]) / reach), axis=1)
    return (links + links.T) / 2


class _Groups(NamedTuple):
    """What merging needs to know. A group has the number of its first call, and size 0 once merged away."""

    sizes: np.ndarray
    degrees: np.ndarray  # each group's links in all
    sums: np.ndarray  # [group, group]: of the distances between their calls
    links: np.ndarray  # [group, group]
    spreads: np.ndarray  # the mean distance within each


@njit(cache=True, nogil=True)
def _price(groups: _Groups, i: int, discount: float, tightness: float, costs: np.ndarray) -> None:
    """Fill in what it costs to merge group i with each other group."""
    sizes, degrees, sums, links, spreads = groups
    for j in range(len(sizes)):
        if j == i or not sizes[j]:
            costs[j] = np.inf
            continue
        apart = sums[i, j] / (sizes[i] * sizes[j])
        shared = np.log10(_LEAST_SHARE)
        if links[i, j]:
            small, large = min(degrees[i], degrees[j]), max(degrees[i], degrees[j])
            shared = np.log10(links[i, j] / (small * (large / small) ** _LARGER_SAY) + _LEAST_SHARE)
        costs[j] = apart - discount * shared
        if min(sizes[i], sizes[j]) > 1:
            costs[j] += tightness * max(0.0, apart - _USUAL_SPREAD * (spreads[i] + spreads[j]) / 2)


@njit(cache=True, nogil=True)
def _absorb(groups: _Groups, a: int, b: int) -> None:
    """Make group b a part of group a."""
    sizes, degrees, sums, links, spreads = groups
    within = sums[a, a] + 2 * sums[a, b] + sums[b, b]
    sizes[a], sizes[b] = sizes[a] + sizes[b], 0
    degrees[a] += degrees[b]
    for i in range(len(sizes)):
        if sizes[i]:
            sums[i, a] = sums[a, i] = sums[a, i] + sums[b, i]
            links[i, a] = links[a, i] = links[a, i] + links[b, i]
    sums[a, a], spreads[a] = within, within / (sizes[a] * (sizes[a] - 1))


@njit(cache=True, nogil=True)
def _merge(groups: _Groups, limit: float, discount: float, tightness: float) -> np.ndarray:
    """Merge the cheapest two groups until that costs more than `limit`. Returns each call's group."""
    sizes, count = groups.sizes, len(groups.sizes)
    labels, partners, costs = np.arange(count), np.zeros(count, np.int64), np.empty((count, count))
    cheapest = np.empty(count)  # the cost of merging each group with its partner
    for i in range(count):
        _price(groups, i, discount, tightness, costs[i])
        partners[i] = np.argmin(costs[i])
        cheapest[i] = costs[i, partners[i]]
    while cheapest.min() <= limit:
        a = int(np.argmin(cheapest))
        b = partners[a]
        _absorb(groups, a, b)
        labels[labels == b] = a
        cheapest[b] = np.inf
        _price(groups, a, discount, tightness, costs[a])
        for i in range(count):
            if sizes[i]:
                costs[i, a], costs[i, b] = costs[a, i], np.inf
        for i in range(count):
            if sizes[i] and (i == a or partners[i] == a or partners[i] == b):
                partners[i] = np.argmin(costs[i])
                cheapest[i] = costs[i, partners[i]]
            elif sizes[i] and costs[i, a] < cheapest[i]:
                partners[i], cheapest[i] = a, costs[i, a]
    return labels


def by_size(labels: np.ndarray) -> np.ndarray:
    """The same groups, numbered from the largest."""
    largest_first = np.argsort(-np.bincount(labels), kind="stable")
    return np.argsort(largest_first)[labels]


def group(
    distances: np.ndarray, *, limit: float = LIMIT, discount: float = DISCOUNT, tightness: float = TIGHTNESS
) -> np.ndarray:
    """Each call's group, numbered from the largest, or NO_GROUP for a call that stays alone.

    This is average linkage in which two groups count as further apart the fewer neighbours they have in
    each other, and the tighter each is. A type that varies by degrees holds together, and two stereotyped
    ones stay apart.
    """
    # Copies would fill each other's lists of neighbours, so the first stands for all.
    firsts, copy_of = np.unique((distances < _TWINS).argmax(axis=1), return_inverse=True)
    distances = distances[np.ix_(firsts, firsts)]
    links = neighbour_links(distances).astype(float)
    degrees = links.sum(axis=1) + _LEAST_SHARE
    alone = _Groups(np.ones(len(links)), degrees, distances.astype(float, "C"), links, np.zeros(len(links)))
    highest = min(float(limit), np.finfo(float).max)  # an infinite cost marks what cannot be merged
    labels = _merge(alone, highest, float(discount), float(tightness))[copy_of]
    return np.where(np.bincount(labels)[labels] > 1, by_size(labels), NO_GROUP)
