"""A permutation test between two contexts, for nested, crossed and mixed designs (lesson 8).

A *unit* is all that one group did in one context. A group recorded in both contexts is a stratum of its own,
and the other groups share one. Contexts are compared, and labels are permuted, only within a stratum. So a
group that spans the contexts is compared with itself, and no group is ever counted as two.
"""

from collections.abc import Iterator
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

ALPHA = 0.05
PERMUTATIONS = 9_999
HALF_WEIGHT = 10  # calls
BOOTSTRAPS, SHRINK_STEPS = 1_000, 30  # for the effect's interval
_ROUNDING = 1e-12  # as a share of the largest value: a smaller difference is no data
_TOLERANCE = 1e-9  # numbers this close count as equal
_TINY = 1e-300  # turns 0 / 0 into 0
_BATCH_CELLS, _SMALLEST_BATCH = 100_000, 100


class Test(NamedTuple):
    p_value: float
    p_smallest: float  # the least that any data could give in this design
    permutations: int
    exact: bool
    p_columns: np.ndarray  # for each column alone
    p_columns_adjusted: np.ndarray  # corrected for the number of columns (Westfall and Young's max-T)


def shares(counts: np.ndarray, totals: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's counts as shares of its total, and the weight that the unit deserves.

    Calls of one unit resemble each other, so that a thousand tell little more than a hundred.
    """
    totals = counts.sum(1) if totals is None else totals
    return counts / np.maximum(totals, 1)[:, None], totals / (totals + HALF_WEIGHT)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction for several tests. NaN stays NaN and does not count as a test."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    tests_left = np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(p_values[order] * tests_left).clip(max=1)
    return adjusted


class Contrast:
    """The difference in `values[unit, column]` between the units that are `in_a` and the others.

    It is the coefficient of context in a weighted regression with an intercept for each stratum.
    Units without weight are ignored. Without `groups`, each unit is its own group.
    """

    tolerance = _TOLERANCE  # statistics this close are tied

    def __init__(
        self, values: np.ndarray, weights: np.ndarray, in_a: np.ndarray, groups: np.ndarray | None = None
    ) -> None:
        groups = np.arange(len(values)) if groups is None else groups
        a, b = np.flatnonzero(in_a & (weights > 0)), np.flatnonzero(~in_a & (weights > 0))
        _, in_both_a, in_both_b = np.intersect1d(groups[a], groups[b], return_indices=True)
        self.units = len(a), len(b)
        self.spanning = len(in_both_a)
        only_a, only_b = np.delete(a, in_both_a), np.delete(b, in_both_b)
        a, b = a[in_both_a], b[in_both_b]
        if not (len(only_a) and len(only_b)):  # they have nothing to be compared with
            only_a, only_b = only_a[:0], only_b[:0]
        nested = np.r_[only_a, only_b]
        self.members = np.r_[a, b, nested]  # the units that enter
        self._nested_in_a, self._weights = len(only_a), weights[nested]
        self._pair_weights = weights[a] * weights[b] / (weights[a] + weights[b])
        centre = self._weights @ values[nested] / (self._weights.sum() or 1)
        # One row for each group. Relabelling changes only the coefficients of these rows.
        self._rows = np.vstack([values[a] - values[b], values[nested] - centre])
        self._rows[np.abs(self._rows) < _ROUNDING * np.abs(values).max(initial=0)] = 0
        self._squares = self._rows**2
        self._observed = np.r_[np.ones(len(a) + len(only_a), bool), np.zeros(len(only_b), bool)]
        # As in a chi-square, a change counts for more in a rarer type, but the rarest must not dominate.
        level = weights @ np.abs(values)
        mean_level = (level.sum() or 1) / (np.count_nonzero(level) or 1)
        self._scale = 1 / (level + mean_level)
        self.possible = len(self._rows) > 0
        # The nested groups count as one more pair, of their two weighted means.
        nested_weight = 1 / (1 / weights[only_a].sum() + 1 / weights[only_b].sum()) if len(nested) else 0

        def side_mean(paired: np.ndarray, only: np.ndarray) -> np.ndarray:
            if not self.possible:
                return np.full(values.shape[1], np.nan)
            from_pairs = self._pair_weights @ values[paired]
            from_nested = nested_weight * weights[only] @ values[only] / (weights[only].sum() or 1)
            return (from_pairs + from_nested) / (self._pair_weights.sum() + nested_weight)

        self.mean_a, self.mean_b = side_mean(a, only_a), side_mean(b, only_b)
        self.difference = self.mean_a - self.mean_b
        self.distance = float(np.abs(self.difference).sum() / 2) if self.possible else np.nan

    def _coefficients(self, labels: np.ndarray) -> np.ndarray:
        """For each labelling, the factors that turn the groups' rows into the difference."""
        kept, in_a = labels[:, : self.spanning], labels[:, self.spanning :]
        share_a = (in_a @ self._weights / (self._weights.sum() or 1))[:, None]
        total = self._pair_weights.sum() + self._weights.sum() * share_a * (1 - share_a)
        signs = np.where(kept, 1.0, -1.0)
        return np.hstack([signs * self._pair_weights, (in_a - share_a) * self._weights]) / total

    def _labellings(self, draws: int | None, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """All labellings, or `draws` random ones, in batches that fit the cache."""
        nested = self._observed[self.spanning :]
        batch = max(_SMALLEST_BATCH, _BATCH_CELLS // max(self._rows.shape))
        if draws is None:
            chosen = np.array(list(combinations(range(len(nested)), self._nested_in_a)), int)
            swaps = 2**self.spanning  # each group that spans the contexts is swapped or kept
            for start in range(0, len(chosen) * swaps, batch):
                numbers = np.arange(start, min(start + batch, len(chosen) * swaps))
                choice, swap = np.divmod(numbers, swaps)
                kept = (swap[:, None] >> np.arange(self.spanning)) % 2 == 1  # its binary digits
                in_a = np.zeros((len(numbers), len(nested)), bool)
                np.put_along_axis(in_a, chosen[choice], True, axis=1)
                yield np.hstack([kept, in_a])
            return
        yield self._observed[None]  # counting it keeps a sampled p-value valid, and above zero
        for start in range(0, draws, batch):
            size = min(batch, draws - start)
            kept = rng.integers(2, size=(size, self.spanning), dtype=bool)
            lots = rng.random((size, len(nested)))  # the lowest go to a, which is quicker than a shuffle
            last = self._nested_in_a - 1
            yield np.hstack([kept, lots <= np.partition(lots, last, axis=1)[:, last : last + 1]])

    def relabelled(self, draws: int | None, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
        """`statistics` for all labellings, or for the observed one and `draws` random ones."""
        return map(self.statistics, self._labellings(draws, rng))

    def statistics(self, labels: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """For each labelling: the statistic over all columns, and that of each column.

        Dividing by each labelling's own variance, as Welch's test does, keeps a context with fewer calls
        or more varied recordings from passing for a different one.
        """
        factors = self._coefficients(self._observed[None] if labels is None else labels)
        square = (factors @ self._rows) ** 2
        variance = factors**2 @ self._squares + _TINY
        overall = square @ self._scale / (variance @ self._scale + _TINY)
        return overall, square / variance

    def test(self, rng: np.random.Generator, permutations: int = PERMUTATIONS) -> Test:
        """Enumerate the labellings if there are no more than `permutations`, and sample them otherwise."""
        if not self.possible:
            return Test(np.nan, np.nan, 0, False, self.difference, self.difference)
        nested = len(self._weights)
        labellings = comb(nested, self._nested_in_a) * 2**self.spanning
        exact = labellings <= permutations + 1
        count = labellings if exact else permutations + 1
        overall, columns = (value[0] * (1 - self.tolerance) for value in self.statistics())  # ties count
        beyond, beyond_columns, beyond_any = 0, 0, 0
        for other, other_columns in self.relabelled(None if exact else permutations, rng):
            beyond += (other >= overall).sum()
            beyond_columns += (other_columns >= columns).sum(0)
            beyond_any += (other_columns.max(1, initial=0, keepdims=True) >= columns).sum(0)
        mirrored = exact and nested == 2 * self._nested_in_a  # swapping every label changes nothing
        return Test(
            p_value=beyond / count,
            p_smallest=(2 if mirrored else 1) / count,
            permutations=count,
            exact=exact,
            p_columns=np.divide(beyond_columns, count),
            p_columns_adjusted=np.divide(beyond_any, count),
        )

    def _errors(self) -> tuple[np.ndarray, float]:
        """Each group's part in the error of `difference` (the HC2 sandwich), and the t quantile to use."""
        unknown = np.zeros_like(self._rows), np.nan
        if not self.possible:
            return unknown
        factors = self._coefficients(self._observed[None])[0]
        intercept = np.r_[np.zeros(self.spanning), self._weights / (self._weights.sum() or 1)]
        share_a = intercept @ self._observed
        context = np.r_[np.ones(self.spanning), self._observed[self.spanning :] - share_a]
        parts = factors * context
        free = 1 - intercept - parts  # one minus the leverage
        if free.min() <= _TOLERANCE:  # a single group has no spread
            return unknown
        residuals = self._rows - np.outer(context, self.difference)
        errors = (factors / np.sqrt(free))[:, None] * residuals
        degrees = max(1, parts.sum() ** 2 / (parts**2 / free).sum())  # Satterthwaite
        return errors, float(stdtrit(degrees, 1 - ALPHA / 2))

    def margins(self) -> np.ndarray:
        """Half the width of the 95% interval of each column's difference."""
        errors, quantile = self._errors()
        return quantile * np.linalg.norm(errors, axis=0)

    def effect(self, rng: np.random.Generator) -> tuple[float, float, float]:
        """`distance` without the part that noise adds, and its 95% interval. For shares that sum to one.

        Two samples of one mix are never at distance zero, so a plain bootstrap would never reach zero.
        Instead the difference is shrunk step by step, to ask which truths would look like the data.
        """
        errors, quantile = self._errors()
        if np.isnan(quantile):
            return (self.distance, 0.0, 1.0) if self.possible else (np.nan, np.nan, np.nan)
        noise = rng.choice([-1.0, 1.0], (BOOTSTRAPS, len(errors))) @ errors  # a wild bootstrap over groups
        size, error = np.abs(self.difference), np.linalg.norm(errors, axis=0) + _TOLERANCE
        # In standard errors, so that the least certain differences vanish first. The last step leaves none.
        steps = np.linspace(0, 1, SHRINK_STEPS) ** 2 * np.max(size / error, initial=0)
        truths = np.sign(self.difference) * np.maximum(size - steps[:, None] * error, 0)
        scratch = np.empty_like(noise)

        def seen(truth: np.ndarray, noise: np.ndarray, level: float) -> float:
            distances = np.abs(np.add(truth, noise, scratch), scratch).sum(1) / 2
            return np.sort(distances)[int(level * len(distances))]

        wider = noise * quantile / ndtri(1 - ALPHA / 2)  # few groups leave the noise itself uncertain
        typical = [seen(truth, noise, 0.5) for truth in truths]
        high = [seen(truth, wider, 1 - ALPHA / 2) for truth in truths]
        true = (np.abs(truths).sum(1) / 2).round(12)

        def truth_behind(curve: list[float]) -> float:
            """The true distance at which a curve of seen distances reaches ours."""
            return float(np.interp(self.distance, np.maximum.accumulate(curve[::-1]), true[::-1]))

        above = quantile * np.linalg.norm(errors @ np.sign(self.difference)) / 2
        return truth_behind(typical), truth_behind(high), float(min(1, self.distance + above))
