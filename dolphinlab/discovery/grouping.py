"""From distances between calls to types, without being told how many there are (lesson 6)."""

import numpy as np
from numba import njit

NO_GROUP = -1
LIMIT = 3.25  # the highest cost at which two groups still merge
DISCOUNT = 0.6  # the cost of each tenfold drop in the share of neighbours that two groups have in each other
_TWINS = 0.35  # closer than this, two calls are copies of one sound


def neighbour_links(distances: np.ndarray) -> np.ndarray:
    """How strongly each pair are neighbours. Ranks, unlike distances, suit tight and loose types alike."""
    count = len(distances)
    reach = max(1.5, 0.27 * np.sqrt(count))
    nearest = np.argsort(distances + np.diag(np.full(count, np.inf, np.float32)), axis=1, kind="stable")
    nearest = nearest[:, : min(count - 1, int(5 * reach))]
    links = np.zeros((count, count), np.float32)
    np.put_along_axis(links, nearest, np.exp(-np.arange(nearest.shape[1]) / reach), axis=1)
    return (links + links.T) / 2


@njit(cache=True, nogil=True)
def _merge(
    sums: np.ndarray, links: np.ndarray, degrees: np.ndarray, limit: float, discount: float
) -> np.ndarray:
    count = len(sums)
    labels, sizes = np.arange(count), np.ones(count)
    costs, cheapest = np.full((count, count), np.inf), np.zeros(count, np.int64)

    def price(i: int) -> None:
        for j in range(count):
            if sizes[j] and j != i:
                # Against the smaller group alone, common types would swallow rare ones.
                small, large = min(degrees[i], degrees[j]), max(degrees[i], degrees[j])
                shared = links[i, j] / (small * (large / small) ** 0.25) if links[i, j] else 0.0
                costs[i, j] = costs[j, i] = sums[i, j] / (sizes[i] * sizes[j]) - discount * np.log10(
                    shared + 1e-3
                )

    def look(i: int) -> None:
        for j in range(count):
            if costs[i, j] < costs[i, cheapest[i]]:
                cheapest[i] = j

    for i in range(count):
        price(i)
        look(i)
    while True:
        a = 0
        for i in range(count):
            if costs[i, cheapest[i]] < costs[a, cheapest[a]]:
                a = i
        b = cheapest[a]
        if costs[a, b] > limit:
            return labels
        sizes[a], degrees[a], sizes[b] = sizes[a] + sizes[b], degrees[a] + degrees[b], 0
        for i in range(count):
            sums[i, a] = sums[a, i] = sums[a, i] + sums[b, i]
            links[i, a] = links[a, i] = links[a, i] + links[b, i]
            costs[i, b] = costs[b, i] = np.inf
            labels[i] = a if labels[i] == b else labels[i]
        price(a)
        for i in range(count):
            if sizes[i] and (i == a or cheapest[i] == a or cheapest[i] == b):
                look(i)
            elif costs[i, a] < costs[i, cheapest[i]]:
                cheapest[i] = a


def group(distances: np.ndarray, *, limit: float = LIMIT, discount: float = DISCOUNT) -> np.ndarray:
    """Each call's group, numbered from the largest, or NO_GROUP for a call that stays alone.

    This is average linkage in which two groups count as further apart the fewer neighbours they have in
    each other. A type that varies by degrees holds together, and two tight types stay apart.
    """
    # Copies would fill each other's lists of neighbours, so the first stands for all.
    firsts, copy_of = np.unique((distances < _TWINS).argmax(axis=1), return_inverse=True)
    distances = distances[np.ix_(firsts, firsts)]
    links = neighbour_links(distances)
    labels = _merge(
        distances.astype(float), links.astype(float), links.sum(axis=1, dtype=float) + 1e-3, limit, discount
    )[copy_of]
    sizes = np.bincount(labels)
    rank = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.where(sizes[labels] > 1, rank[labels], NO_GROUP)
