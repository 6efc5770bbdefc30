"""Joining pieces of line into whole whistles, across crossings and fades (lesson 3).

A small network judges each possible join. The surest joins are made first, and the rest are then judged
again with the longer lines to go by.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from dolphinlab.discovery.calls.joins import LONGEST_GAP, joined, possible_joins
from dolphinlab.discovery.calls.pieces import Lines
from dolphinlab.discovery.calls.whistle_map import WhistleMap, network

ROUNDS = (0.85, 0.65, 0.45, 0.3, 0.2)  # the chance that a join needs, in each round
_GAP_PRICE = 0.008  # a wrong bridge draws a false line, so each of its frames asks for this much more
_HOPELESS = 0.12  # a join with a lower chance does not even compete


def best_joins(joins: np.ndarray, chances: np.ndarray, needed: float) -> np.ndarray:
    """The likeliest set of joins in which no end is used twice, less those whose chance is not `needed`.

    The rows of `joins` begin with a line and its continuation.
    """
    joins, chances = joins[chances > _HOPELESS], chances[chances > _HOPELESS]
    if all(len(set(ends)) == len(joins) for ends in joins.T[:2].tolist()):  # none compete, as is usual
        return joins[chances > needed]
    tails, heads = (np.unique(lines, return_inverse=True)[1] for lines in joins.T[:2])
    # Each tail can also go to a place of its own, which stands for the whistle's end.
    each = np.arange(tails.max() + 1)
    places = np.array([np.r_[tails, each], np.r_[heads, heads.max() + 1 + each]], np.int32)
    costs = csr_array((2 - np.r_[chances, np.full(len(each), _HOPELESS)], tuple(places)))
    _, chosen = min_weight_full_bipartite_matching(costs)
    return joins[(chosen[tails] == heads) & (chances > needed)]


def one_round(lines: Lines, joins: np.ndarray, chances: np.ndarray, needed: float) -> Lines:
    gaps = np.maximum(joins[:, 2] - lines.stops[joins[:, 0]], 0)
    made = best_joins(joins, chances - _GAP_PRICE * gaps, needed)
    return joined(*lines, made)


def link(
    lines: Lines, seen: WhistleMap, ratio: np.ndarray, first_bin: int, longest_gap: int = LONGEST_GAP
) -> Lines:
    """Join pieces, round by round, into one line for each whistle."""
    for needed in ROUNDS:
        joins, cues = possible_joins(lines, seen, ratio, first_bin, longest_gap)
        if not len(joins):
            break
        chances = network("joins").run(None, {"cues": cues})[0][:, 0]
        lines = one_round(lines, joins, chances, needed)
    return lines
