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
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


class Contrast:
    """The difference in `values[unit, column]` between the units that are `in_a` and the others.

    It is the coefficient of context in a weighted regression with an intercept for each stratum.
    Units without weight are ignored. Without `groups`, each unit is its own group.
    """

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
        self._nested_in_a, self._weights = len(only_a), weights[nested]
        self._pair_weights = weights[a] * weights[b] / (weights[a] + weights[b])
        centre = self._weights @ values[nested] / (self._weights.sum() or 1)
        # One row for each group. Relabelling changes only the coefficients of these rows.
        self._rows = np.vstack([values[a] - values[b], values[nested] - centre])
        self._rows[np.abs(self._rows) < 1e-12 * np.abs(values).max(initial=0)] = 0  # rounding, not data
        self._squares = self._rows**2
        self._observed = np.r_[np.ones(len(a) + len(only_a), bool), np.zeros(len(only_b), bool)]
        # As in a chi-square, a change counts for more in a rarer type, but the rarest must not dominate.
        level = weights @ np.abs(values)
        self._scale = 1 / (level + (level.sum() or 1) / (np.count_nonzero(level) or 1))
        self.possible = len(self._rows) > 0
        self.mean_a = self.mean_b = np.full(values.shape[1], np.nan)
        if self.possible:
            nested_weight = (
                1 / sum(1 / weights[side].sum() for side in (only_a, only_b)) if len(nested) else 0
            )
            total = self._pair_weights.sum() + nested_weight
            self.mean_a, self.mean_b = (
                (
                    self._pair_weights @ values[both]
                    + nested_weight * weights[only] @ values[only] / (weights[only].sum() or 1)
                )
                / total
                for both, only in ((a, only_a), (b, only_b))
            )
        self.difference = self.mean_a - self.mean_b
        self.distance = float(np.abs(self.difference).sum() / 2) if self.possible else np.nan

    def _coefficients(self, labels: np.ndarray) -> np.ndarray:
        """For each labelling, the factors that turn the groups' rows into the difference."""
        kept, in_a = labels[:, : self.spanning], labels[:, self.spanning :]
        share_a = (in_a @ self._weights / (self._weights.sum() or 1))[:, None]
        total = self._pair_weights.sum() + self._weights.sum() * share_a * (1 - share_a)
        return np.hstack([(2.0 * kept - 1) * self._pair_weights, (in_a - share_a) * self._weights]) / total

    def _labellings(self, draws: int | None, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """All labellings, or `draws` random ones, in batches that fit the cache."""
        nested = self._observed[self.spanning :]
        batch = max(100, 100_000 // max(self._rows.shape))
        if draws is None:
            chosen = np.array(list(combinations(range(len(nested)), self._nested_in_a)), int)
            for start in range(0, len(chosen) << self.spanning, batch):
                number = np.arange(start, min(start + batch, len(chosen) << self.spanning))[:, None]
                in_a = np.zeros((len(number), len(nested)), bool)
                np.put_along_axis(in_a, chosen[number[:, 0] >> self.spanning], True, axis=1)
                yield np.hstack([(number >> np.arange(self.spanning)) & 1 == 1, in_a])
            return
        yield self._observed[None]  # counting it keeps a sampled p-value valid, and above zero
        for start in range(0, draws, batch):
            size = min(batch, draws - start)
            kept = rng.integers(2, size=(size, self.spanning), dtype=bool)
            yield np.hstack([kept, rng.permuted(np.tile(nested, (size, 1)), axis=1)])

    def relabelled(self, draws: int | None, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, ...]]:
        """`statistics` for all labellings, or for the observed one and `draws` random ones."""
        return map(self.statistics, self._labellings(draws, rng))

    def statistics(self, labels: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """For each labelling: the statistic over all columns, and that of each column.

        Dividing by each labelling's own variance, as Welch's test does, keeps a context with fewer calls
        or more varied recordings from passing for a different one.
        """
        factors = self._coefficients(self._observed[None] if labels is None else labels)
        difference, variance = factors @ self._rows, factors**2 @ self._squares + 1e-300
        square = difference**2
        return square @ self._scale / (variance @ self._scale + 1e-300), square / variance

    def test(self, rng: np.random.Generator, permutations: int = PERMUTATIONS) -> Test:
        """Enumerate the labellings if there are no more than `permutations`, and sample them otherwise."""
        if not self.possible:
            return Test(np.nan, np.nan, 0, False, self.difference, self.difference)
        nested = len(self._weights)
        labellings = comb(nested, self._nested_in_a) << self.spanning
        exact = labellings <= permutations + 1
        count = labellings if exact else permutations + 1
        overall, columns = (value[0] * (1 - 1e-9) for value in self.statistics())  # ties count
        beyond, beyond_columns, largest = 0, 0, []
        for other, other_columns in self.relabelled(None if exact else permutations, rng):
            beyond += (other >= overall).sum()
            beyond_columns += (other_columns >= columns).sum(0)
            largest.append(other_columns.max(1, initial=0))
        beyond_any = count - np.searchsorted(np.sort(np.concatenate(largest)), columns)
        mirrored = exact and nested == 2 * self._nested_in_a  # swapping every label changes nothing
        return Test(
            beyond / count,
            (1 + mirrored) / count,
            count,
            exact,
            np.divide(beyond_columns, count),
            beyond_any / count,
        )

    def _errors(self) -> tuple[np.ndarray, float]:
        """Each group's part in the error of `difference` (the HC2 sandwich), and the t quantile to use."""
        if self.possible:
            factors = self._coefficients(self._observed[None])[0]
            intercept = np.r_[np.zeros(self.spanning), self._weights / (self._weights.sum() or 1)]
            context = np.r_[
                np.ones(self.spanning), self._observed[self.spanning :] - intercept @ self._observed
            ]
            free = 1 - intercept - factors * context  # one minus the leverage
            if free.min() > 1e-9:
                errors = (factors / np.sqrt(free))[:, None] * (
                    self._rows - np.outer(context, self.difference)
                )
                parts = factors * context
                degrees = max(1, parts.sum() ** 2 / (parts**2 / free).sum())  # Satterthwaite
                return errors, float(stdtrit(degrees, 1 - ALPHA / 2))
        return np.zeros_like(self._rows), np.nan  # a single group has no spread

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
        noise = rng.choice([-1.0, 1.0], (1_000, len(errors))) @ errors  # a wild bootstrap over groups
        size, error = np.abs(self.difference), np.linalg.norm(errors, axis=0)
        # In standard errors, so that the least certain differences vanish first. The last step leaves none.
        steps = np.linspace(0, 1, 30) ** 2 * np.max(size / (error + 1e-9), initial=0)
        truths = np.sign(self.difference) * np.maximum(size - steps[:, None] * (error + 1e-9), 0)
        scratch = np.empty_like(noise)

        def seen(truth: np.ndarray, noise: np.ndarray, level: float) -> float:
            distances = np.abs(np.add(truth, noise, scratch), scratch).sum(1) / 2
            return np.sort(distances)[int(level * len(distances))]

        wider = noise * quantile / ndtri(1 - ALPHA / 2)  # few groups leave the noise itself uncertain
        typical = [seen(truth, noise, 0.5) for truth in truths]
        high = [seen(truth, wider, 1 - ALPHA / 2) for truth in truths]
        true = (np.abs(truths).sum(1) / 2).round(12)
        estimate, low = (
            np.interp(self.distance, np.maximum.accumulate(curve[::-1]), true[::-1])
            for curve in (typical, high)
        )
        above = quantile * np.linalg.norm(errors @ np.sign(self.difference)) / 2
        return float(estimate), float(low), float(min(1, self.distance + above))
