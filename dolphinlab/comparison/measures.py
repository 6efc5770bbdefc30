"""Do the calls themselves differ? Each numeric measure, over all calls and within each type."""

from typing import NamedTuple

import numpy as np

from dolphinlab.comparison.permutation import Contrast

LEAST_GROUPS, LEAST_CALLS = 2, 10  # in each context, for a test within a type
_HALF_WEIGHTS = 0.1, 1_000  # calls: the range of the number that gives a unit half the full weight
_LEAST_VARIANCE = 1e-5  # of a column's own, and well above the rounding of single precision
_ROUNDING = 1e-9  # as a share of a column's largest value: a smaller difference is no data


class Means(NamedTuple):
    """Each is [unit, column]. The columns are the measures of all calls, and then those of each type."""

    values: np.ndarray
    weights: np.ndarray
    calls: np.ndarray

    def enough(self, in_a: np.ndarray, measures: int) -> np.ndarray:
        """Which columns can be tested."""
        sides = self.calls[in_a], self.calls[~in_a]
        groups, calls = np.minimum(*((n > 0).sum(0) for n in sides)), np.minimum(*(n.sum(0) for n in sides))
        of_all_calls = np.arange(len(groups)) < measures
        return np.where(of_all_calls, groups > 0, (groups >= LEAST_GROUPS) & (calls >= LEAST_CALLS))


def _half_weight(means: np.ndarray, squares: np.ndarray, calls: np.ndarray) -> np.ndarray:
    """The variance within units over that between them, by an analysis of variance that sees no context."""
    units, total = (calls > 0).sum(0), np.maximum(calls.sum(0), 1)
    within = (squares - calls * means**2).sum(0) / np.maximum(total - units, 1)
    spread = (calls * (means - (calls * means).sum(0) / total) ** 2).sum(0)
    between = (spread - (units - 1) * within) / np.maximum(total - (calls**2).sum(0) / total, 1)
    ratio = np.divide(within, between, out=np.full(len(within), np.inf), where=between > 0)
    return ratio.clip(*_HALF_WEIGHTS).astype(np.float32)  # no trace of rounding may reach the seed


def unit_means(
    values: np.ndarray, unit: np.ndarray, type_codes: np.ndarray, *, units: int, types: int
) -> Means:
    """Each unit's mean of `values[call, measure]`, weighted by the inverse of its variance.

    NaN is missing. A call of type code -1 counts among all calls, but in no type.
    """
    totals = np.zeros((3, units, types + 1, values.shape[1]))
    cell = unit * (types + 1) + type_codes + 1
    for measure, column in enumerate(values.T):
        known = ~np.isnan(column)
        for power, total in enumerate(totals):
            amounts = np.where(known, column**power, 0)
            by_type = np.bincount(cell, amounts, units * (types + 1)).reshape(units, types + 1)
            total[:, 1:, measure], total[:, 0, measure] = by_type[:, 1:], by_type.sum(1)
    calls, sums, squares = totals.reshape(3, units, -1)
    means = sums / np.maximum(calls, 1)
    return Means(means, calls / (calls + _half_weight(means, squares, calls)), calls)


class Contrasts(Contrast):
    """A `Contrast` for each column, with its own `weights[unit, column]`, since a unit may lack a type.

    All columns get the same labellings. So the largest statistic of each corrects for their number, and
    costs little where measures go together. It is also the statistic over all columns.

    The variance is pooled, since the weights already allow for the units' sizes. Taken from each side's own
    spread, it raises false alarms where a few large units carry one side.
    """

    tolerance = 1e-4  # single precision halves the time

    def __init__(
        self, values: np.ndarray, weights: np.ndarray, in_a: np.ndarray, groups: np.ndarray | None = None
    ) -> None:
        super().__init__(values, weights.max(1, initial=0), in_a, groups)
        self._groups, self._in_a = groups, in_a
        self._values, self._all_weights = values, np.zeros_like(weights)
        self._all_weights[self.members] = weights[self.members]
        values, weights = values[self.members], weights[self.members]
        a, b = slice(self.spanning), slice(self.spanning, 2 * self.spanning)
        pair_weights = weights[a] * weights[b] / np.maximum(weights[a] + weights[b], _ROUNDING)
        # A group that has a column in only one of its contexts joins the nested ones there.
        loose = weights.copy()
        loose[a][pair_weights > 0] = loose[b][pair_weights > 0] = 0
        loose_shares = loose / np.maximum(loose.sum(0), _ROUNDING)
        pairs, rows = values[a] - values[b], values - (loose_shares * values).sum(0)
        for part in (pairs, rows):
            part[np.abs(part) < _ROUNDING * np.abs(values).max(0, initial=0)] = 0
        loose_variance = loose.sum(0) * (loose * rows**2).sum(0) / np.maximum((loose > 0).sum(0), 1)
        pair_variance = ((pairs * pair_weights) ** 2).sum(0)
        scale = np.where(loose_variance + pair_variance > 0, loose_variance + pair_variance, 1)
        terms = rows * loose  # what each unit adds to the difference when it is in a
        terms[a] += pairs * pair_weights
        terms[b] -= pairs * pair_weights
        self._terms, self._loose_shares = np.float32(terms / np.sqrt(scale)), np.float32(loose_shares)
        self._loose_variance = np.float32(loose_variance / scale)
        self._pair_variance = np.float32(pair_variance / scale + _LEAST_VARIANCE)

    def statistics(self, labels: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        labels = self._observed[None] if labels is None else labels
        kept = labels[:, : self.spanning]
        in_a = np.hstack([kept, ~kept, labels[:, self.spanning :]]).astype(np.float32)
        share_a = in_a @ self._loose_shares
        variance = share_a * (1 - share_a) * self._loose_variance + self._pair_variance
        columns = (in_a @ self._terms) ** 2 / variance + _LEAST_VARIANCE  # so that all zeros tie
        return columns.max(1, initial=0), columns

    def estimates(self) -> np.ndarray:
        """[3, column]: the means of a and of b, and half the width of their difference's 95% interval."""
        plain = (
            Contrast(values[:, None], weights, self._in_a, self._groups)
            for values, weights in zip(self._values.T, self._all_weights.T)
        )
        return np.hstack([[one.mean_a, one.mean_b, one.margins()] for one in plain])
