"""The kernels of `grouping.group`: the cheapest two groups merge, unless their calls speak against it."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

LEAST_SHARE = 1e-3  # of the smaller group's links, which any two groups count as sharing
_USUAL_SPREAD = 1.3  # two parts of one type lie up to this many times their own spread apart
_EDGE = 0.1  # the share of a group that may reach into a gap
_FURTHEST = 2.2  # times the limit: groups that cost more stay apart, whatever lies between them
_MUTUAL = 0.4  # of their outward links, the share that two groups need in each other for a bridge
_LASTING = 0.5  # two groups with so high a wall between them stay apart, whatever joins them later


class Terms(NamedTuple):
    """What a merge costs, and what it may cost."""

    limit: float
    discount: float  # for each tenfold drop in the share of neighbours that two groups have in each other
    tightness: float  # for each unit of distance beyond what the groups' own spread explains
    even_gap: float  # a wider gap speaks for two types, and a narrower one for one
    wall: float  # the cost of each unit of gap above that
    bridge: float  # and the gain for each unit below it, between groups that have no other neighbours
    half_say: float  # the size of the smaller group at which a gap counts half


class Groups(NamedTuple):
    """What merging needs to know. A group has the number of its first call, and size 0 once merged away."""

    labels: np.ndarray  # each call's group
    sizes: np.ndarray
    degrees: np.ndarray  # each group's links in all
    spreads: np.ndarray  # the mean distance within each
    sums: np.ndarray  # [group, group]: of the distances between their calls
    links: np.ndarray  # [group, group]
    squares: np.ndarray  # [group, call]: the sum of the squared distances from the call to the group's
    walled: np.ndarray  # [group, group]: known to be different types


@register_jitable
def _price(groups: Groups, i: int, terms: Terms, costs: np.ndarray) -> None:
    """Fill in what it costs to merge group i with each other group. Infinity marks what cannot merge."""
    _, sizes, degrees, spreads, sums, links, _, walled = groups
    costs[:] = np.inf
    for j in range(len(sizes)):
        if j == i or not sizes[j] or walled[i, j]:
            continue
        apart = sums[i, j] / (sizes[i] * sizes[j])
        shared = np.log10(LEAST_SHARE)
        if links[i, j]:
            shared = np.log10(links[i, j] / min(degrees[i], degrees[j]) + LEAST_SHARE)
        cost, highest = apart - terms.discount * shared, terms.limit
        if min(sizes[i], sizes[j]) > 1:
            cost += terms.tightness * max(0.0, apart - _USUAL_SPREAD * (spreads[i] + spreads[j]) / 2)
            highest *= _FURTHEST if links[i, j] else 1
        if cost <= highest:
            costs[j] = cost


@njit(cache=True, nogil=True)
def gap(to_first: np.ndarray, to_second: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """The empty share of the way from one group's middle to the other's: 0.2 if they are halves of one.

    `to_first` is each call's sum of squared distances to the calls `first`. The difference of two such means
    is a call's place on the line through both groups.
    """
    places, others = np.empty(len(first)), np.empty(len(second))
    for k in range(len(first)):
        places[k] = to_first[first[k]] / (len(first) - 1) - to_second[first[k]] / len(second)
    for k in range(len(second)):
        others[k] = to_first[second[k]] / len(first) - to_second[second[k]] / (len(second) - 1)
    _sort(places)
    _sort(others)
    empty = _quantile(others, _EDGE) - _quantile(places, 1 - _EDGE)
    return min(1.0, max(0.0, empty / max(_quantile(others, 0.5) - _quantile(places, 0.5), 1e-9)))


@register_jitable
def _sort(values: np.ndarray) -> None:
    """Shell's sort. np.sort and np.quantile each take seconds to compile."""
    step = len(values)
    while step > 1:
        step = step // 3 + 1 if step > 2 else 1
        for i in range(step, len(values)):
            while i >= step and values[i - step] > values[i]:
                values[i - step], values[i], i = values[i], values[i - step], i - step


@register_jitable
def _least(values: np.ndarray) -> int:
    """As np.argmin, which is slow to compile too."""
    at, least = 0, values[0]
    for i in range(len(values)):
        if values[i] < least:
            at, least = i, values[i]
    return at


@register_jitable
def _members(labels: np.ndarray, group: int) -> np.ndarray:
    calls, count = np.empty(len(labels), np.int64), 0
    for call in range(len(labels)):
        calls[count], count = call, count + (labels[call] == group)
    return calls[:count]


@register_jitable
def _quantile(ordered: np.ndarray, share: float) -> float:
    place = share * (len(ordered) - 1)
    below = int(place)
    return ordered[below] + (place - below) * (ordered[below + 1] - ordered[below])


@register_jitable
def _evidence(groups: Groups, a: int, b: int, terms: Terms) -> float:
    """What the calls between two groups add to the cost of merging them, or take off it."""
    labels, sizes, degrees, _, _, links, squares, _ = groups
    others = min(sizes[a], sizes[b]) - 1
    if not others:
        return 0.0
    say = others**2 / (others**2 + terms.half_say**2)
    wider = gap(squares[a], squares[b], _members(labels, a), _members(labels, b))
    wider -= terms.even_gap
    if wider > 0:
        return say * terms.wall * wider
    # Where calls vary by degrees in every way, all groups touch. Halves of a type touch only each other.
    mutual = links[a, b] / max(degrees[a] - links[a, a], degrees[b] - links[b, b])
    return say * terms.bridge * wider * max(0.0, mutual - _MUTUAL)


@register_jitable
def _absorb(groups: Groups, a: int, b: int) -> None:
    """Make group b a part of group a."""
    labels, sizes, degrees, spreads, sums, links, squares, walled = groups
    within = sums[a, a] + 2 * sums[a, b] + sums[b, b]
    linked_within = links[a, a] + 2 * links[a, b] + links[b, b]
    sizes[a], sizes[b] = sizes[a] + sizes[b], 0
    degrees[a] += degrees[b]
    for i in range(len(sizes)):
        squares[a, i] += squares[b, i]
        if labels[i] == b:
            labels[i] = a
        if sizes[i]:
            sums[i, a] = sums[a, i] = sums[a, i] + sums[b, i]
            links[i, a] = links[a, i] = links[a, i] + links[b, i]
            walled[i, a] = walled[a, i] = walled[a, i] or walled[b, i]
    sums[a, a], links[a, a], spreads[a] = within, linked_within, within / (sizes[a] * (sizes[a] - 1))


@njit(cache=True, nogil=True)
def merge(groups: Groups, terms: Terms) -> None:
    """Take pairs of groups from the cheapest on, and merge those whose cost and evidence allow it."""
    sizes, count = groups.sizes, len(groups.sizes)
    costs, partners = np.empty((count, count)), np.empty(count, np.int64)
    cheapest = np.empty(count)  # the cost of merging each group with its partner
    for i in range(count):
        _price(groups, i, terms, costs[i])
        partners[i] = _least(costs[i])
        cheapest[i] = costs[i, partners[i]]
    while True:
        a = _least(cheapest)
        if cheapest[a] == np.inf:
            return
        b = partners[a]
        evidence = _evidence(groups, a, b, terms)
        if cheapest[a] + evidence <= terms.limit:
            _absorb(groups, a, b)
            _price(groups, a, terms, costs[a])
            cheapest[b] = np.inf
            for i in range(count):
                if sizes[i]:
                    costs[i, a], costs[i, b] = costs[a, i], np.inf
        else:
            costs[a, b] = costs[b, a] = np.inf
            groups.walled[a, b] = groups.walled[b, a] = evidence > _LASTING
        for i in range(count):
            lost = (partners[i] == a or partners[i] == b) and costs[i, partners[i]] > cheapest[i]
            if sizes[i] and (i == a or lost):
                partners[i] = _least(costs[i])
                cheapest[i] = costs[i, partners[i]]
            elif sizes[i] and costs[i, a] < cheapest[i]:
                partners[i], cheapest[i] = a, costs[i, a]
