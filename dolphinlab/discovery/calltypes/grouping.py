"""From distances between calls to types, without being told how many there are (lesson 6)."""

import numpy as np
from numba import njit

NO_GROUP = -1
LIMIT = 3.95  # the highest cost at which two groups still merge
DISCOUNT = 0.6  # the cost of each tenfold drop in the share of neighbours that two groups have in each other
TIGHTNESS = 1.2  # the cost of each unit of distance beyond what the groups' own spread explains
_TWINS = 0.4  # closer than this, two calls are copies of one sound


def neighbour_links(distances: np.ndarray) -> np.ndarray:
    """How strongly each pair are neighbours. Ranks, unlike distances, suit tight and loose types alike."""
    count = len(distances)
    reach = max(1.5, 0.11 * count**0.7)
    others = distances + np.diag(np.full(count, np.inf, np.float32))
    # A call in a dense crowd is near everyone; discounting that stops it from being everyone's neighbour.
    crowding = np.sort(distances, axis=1)[:, : int(4 * reach)].mean(axis=1) + 1e-6
    nearest = np.argsort(others / np.sqrt(crowding), axis=1)[:, : min(count - 1, int(5 * reach))]
    links = np.zeros((count, count), np.float32)
    np.put_along_axis(links, nearest, np.exp(-np.arange(nearest.shape[1]) / reach), axis=1)
    return (links + links.T) / 2


@njit(cache=True, nogil=True)
def _cost(
    sums: np.ndarray, links: np.ndarray, groups: np.ndarray, i: int, j: int, prices: np.ndarray
) -> float:
    """What it costs to merge two groups. `groups` holds each one's size and its links in all."""
    sizes, degrees = groups[0], groups[1]
    apart = sums[i, j] / (sizes[i] * sizes[j])
    # Against the smaller group alone, common types would swallow rare ones.
    small, large = min(degrees[i], degrees[j]), max(degrees[i], degrees[j])
    shared = np.log10(links[i, j] / (small * (large / small) ** 0.25) + 1e-3) if links[i, j] else -3.0
    cost = apart - prices[0] * shared
    if min(sizes[i], sizes[j]) > 1:
        spread = (sums[i, i] / (sizes[i] * (sizes[i] - 1)) + sums[j, j] / (sizes[j] * (sizes[j] - 1))) / 2
        cost += prices[1] * max(0.0, apart - 1.3 * spread)
    return cost


@njit(cache=True, nogil=True)
def _merge(
    sums: np.ndarray, links: np.ndarray, groups: np.ndarray, limit: float, prices: np.ndarray
) -> np.ndarray:
    count, sizes = len(sums), groups[0]
    labels, cheapest, costs = np.arange(count), np.zeros(count, np.int64), np.empty((count, count))
    for i in range(count):
        for j in range(count):
            costs[i, j] = _cost(sums, links, groups, i, j, prices) if i != j else np.inf
        cheapest[i] = np.argmin(costs[i])
    while True:
        a = 0
        for i in range(count):
            if sizes[i] and (not sizes[a] or costs[i, cheapest[i]] < costs[a, cheapest[a]]):
                a = i
        b = cheapest[a]
        if costs[a, b] > limit:
            return labels
        within = sums[a, a] + 2 * sums[a, b] + sums[b, b]
        sizes[a], groups[1, a], sizes[b] = sizes[a] + sizes[b], groups[1, a] + groups[1, b], 0
        for i in range(count):
            if sizes[i]:
                sums[i, a] = sums[a, i] = sums[a, i] + sums[b, i] if i != a else within
                links[i, a] = links[a, i] = links[a, i] + links[b, i]
                costs[i, b] = np.inf
            labels[i] = a if labels[i] == b else labels[i]
        for i in range(count):
            if sizes[i] and i != a:
                costs[i, a] = costs[a, i] = _cost(sums, links, groups, a, i, prices)
        for i in range(count):
            if sizes[i] and (i == a or cheapest[i] == a or cheapest[i] == b):
                cheapest[i] = np.argmin(costs[i])
            elif sizes[i] and costs[i, a] < costs[i, cheapest[i]]:
                cheapest[i] = a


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
    groups = np.array([np.ones(len(links)), links.sum(axis=1) + 1e-3])
    prices = np.array([discount, tightness], float)
    labels = _merge(distances.astype(float, "C"), links, groups, float(limit), prices)[copy_of]
    sizes = np.bincount(labels)
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.where(sizes[labels] > 1, rank[labels], NO_GROUP)
