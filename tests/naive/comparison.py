"""Slow, obvious versions of the alignment, the rule matcher and the permutation test."""

import re
from functools import cache
from itertools import product

import numpy as np


def alignment_score(a, b):
    @cache
    def best(i, j):
        if i == 0 or j == 0:
            return -(i + j)
        return max(
            best(i - 1, j - 1) + (2 if a[i - 1] == b[j - 1] else -1), best(i - 1, j) - 1, best(i, j - 1) - 1
        )

    return best(len(a), len(b))


def rule_matches(rule, letters):
    """With one letter a sound, a rule is a Python regular expression."""
    return re.search(rule.replace(" ", ""), "".join(letters)) is not None


def strata(in_a, groups):
    """A group in both contexts is its own stratum; the others are stratum -1."""
    return np.array([group if len(set(in_a[groups == group])) == 2 else -1 for group in groups])


def regression(values, weights, in_a, groups):
    """The coefficient of context in a weighted regression with an intercept for each stratum."""
    stratum = strata(in_a, groups)
    design = np.column_stack([in_a, stratum[:, None] == np.unique(stratum)]) * np.sqrt(weights)[:, None]
    return np.linalg.lstsq(design, values * np.sqrt(weights)[:, None])[0][0]


def statistic(values, weights, in_a, groups):
    stratum, parts = strata(in_a, groups), {}
    for unit, group in enumerate(groups):
        same = stratum == stratum[unit]
        label = in_a[unit] - np.average(in_a[same], weights=weights[same])
        residual = values[unit] - np.average(values[same], 0, weights[same])
        parts[group] = parts.get(group, 0) + weights[unit] * label * residual
    parts, share = np.array(list(parts.values())), np.average(values, 0, weights)
    scale = 1 / (share + 1 / np.count_nonzero(share))
    return (parts.sum(0) ** 2 @ scale) / ((parts**2).sum(0) @ scale)


def exact_p_value(values, weights, in_a, groups):
    stratum, observed, beyond = strata(in_a, groups), statistic(values, weights, in_a, groups), []
    for labels in map(np.array, product([False, True], repeat=len(in_a))):
        if all(labels[stratum == one].sum() == in_a[stratum == one].sum() for one in set(stratum)):
            beyond.append(statistic(values, weights, labels, groups) >= observed - 1e-9)
    return np.mean(beyond), len(beyond)
