"""How well found calls and types agree with marked ones."""

from typing import Literal

import numpy as np
import pandas as pd
from numba import njit

_FEWEST = 5  # calls that a true type needs to count in `type_f1`
_LEAST_SHARE = 0.5  # of their joint span, which a found call and a true one must share
_SPAN, _BAND = ["onset_s", "offset_s"], ["low_hz", "high_hz"]


def _starting_within(spans: np.ndarray, onsets_s: np.ndarray, side: Literal["left", "right"]) -> np.ndarray:
    """Rows of (span, onset) for each onset that lies in a span. Side "right" leaves its start out."""
    order = np.argsort(onsets_s)
    first = np.searchsorted(onsets_s[order], spans[:, 0], side)
    counts = np.searchsorted(onsets_s[order], spans[:, 1], "right") - first
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.column_stack(
        [np.repeat(np.arange(len(spans)), counts), order[np.repeat(first, counts) + within]]
    )


def _touching(truth: pd.DataFrame, calls: pd.DataFrame) -> np.ndarray:
    """Rows of (true call, found call) that share any time. Of two such, one starts within the other."""
    true_spans, found_spans = (table[_SPAN].to_numpy(float) for table in (truth, calls))
    pairs, found_in = [np.empty((0, 2), int)], calls.groupby("file").indices
    for file, true in truth.groupby("file").indices.items():
        if (found := found_in.get(file)) is not None:
            later = _starting_within(true_spans[true], found_spans[found, 0], "left")
            earlier = _starting_within(found_spans[found], true_spans[true, 0], "right")
            own = np.concatenate([later, earlier[:, ::-1]])
            pairs.append(np.column_stack([true[own[:, 0]], found[own[:, 1]]]))
    return np.concatenate(pairs)


def _shared_and_joint(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows of (low, high): the length that both cover, and the length that they span together."""
    lesser, greater = np.minimum(one, other), np.maximum(one, other)
    return lesser[:, 1] - greater[:, 0], greater[:, 1] - lesser[:, 0]


def candidates(
    truth: pd.DataFrame, calls: pd.DataFrame, *, by_band: bool = False, least_share: float = _LEAST_SHARE
) -> np.ndarray:
    """Rows of (true call, found call) that could be one sound, the best fit first.

    They share `least_share` of their joint span; a mark without a duration need only lie within the call.
    With `by_band`, where both have a band, half of the narrower band must also lie within the other.
    """
    pairs = _touching(truth, calls)

    def edges(columns: list[str]) -> list[np.ndarray]:
        return [
            table.reindex(columns=columns).to_numpy(float)[rows]
            for table, rows in zip((truth, calls), pairs.T)
        ]

    true, found = edges(_SPAN)
    shared_s, joint_s = _shared_and_joint(true, found)
    fit = np.divide(shared_s, joint_s, out=np.full(len(pairs), _LEAST_SHARE), where=true[:, 0] < true[:, 1])
    possible = fit >= least_share
    if by_band:
        true, found = edges(_BAND)
        banded = (true[:, 0] < true[:, 1]) & (found[:, 0] <= found[:, 1])
        shared_hz, joint_hz = _shared_and_joint(true, found)
        narrower_hz = np.minimum(np.ptp(true, axis=1), np.ptp(found, axis=1))
        possible &= ~banded | (shared_hz >= _LEAST_SHARE * narrower_hz)
        fit *= np.divide(shared_hz, joint_hz, out=np.ones(len(pairs)), where=banded)
    pairs, fit = pairs[possible], fit[possible]
    return pairs[np.lexsort((pairs[:, 1], pairs[:, 0], -fit))]


@njit(cache=True, nogil=True)
def one_to_one(pairs: np.ndarray, true_count: int, found_count: int) -> np.ndarray:
    """Take the `candidates` in turn while both are free. Gives each true call's found call, or -1."""
    partners, taken = np.full(true_count, -1), np.zeros(found_count, np.bool_)
    for true, found in pairs:
        if partners[true] < 0 and not taken[found]:
            partners[true], taken[found] = found, True
    return partners


def match(truth: pd.DataFrame, calls: pd.DataFrame) -> np.ndarray:
    """For each true call, the position of the found call that shares half their joint span or more, or -1."""
    return one_to_one(candidates(truth, calls), len(truth), len(calls))


def types_found(truth: pd.DataFrame, calls: pd.DataFrame) -> np.ndarray:
    """The type given to each true call; "" where it was missed or left untyped."""
    return np.append(calls["type"].to_numpy(str), "")[match(truth, calls)]


def agreement(labels: np.ndarray, types: np.ndarray) -> dict[str, float]:
    """The adjusted Rand index, in which each untyped call stands alone, and the mean F1 of the true types."""
    from scipy.optimize import linear_sum_assignment  # both are slow to import
    from sklearn.metrics import adjusted_rand_score

    alone, numbered = -1 - np.arange(len(types)), np.unique(types, return_inverse=True)[1]
    codes = np.where(types == "", alone, numbered)
    table = pd.crosstab(labels, types)
    true_sizes, found_sizes = table.sum(axis=1).to_numpy(), table.sum(axis=0).to_numpy()
    f1 = 2 * table.to_numpy() / (true_sizes[:, None] + found_sizes) * (table.columns != "")
    f1 = f1[true_sizes >= _FEWEST]
    paired = f1[linear_sum_assignment(-f1)].sum()
    return {
        "ari": adjusted_rand_score(labels, codes),
        "type_f1": float(paired / len(f1)) if len(f1) else np.nan,
    }


def score(truth: pd.DataFrame, calls: pd.DataFrame) -> dict[str, float]:
    """Detection F1 and `agreement`, for a truth of file, onset_s, offset_s and label."""
    detection = 2 * np.count_nonzero(match(truth, calls) >= 0) / (len(truth) + len(calls))
    return {"f1": detection, **agreement(truth["label"].to_numpy(str), types_found(truth, calls))}


def _names_at(table: pd.DataFrame, column: str, times_s: np.ndarray) -> np.ndarray:
    names = np.full(len(times_s), "", object)
    for onset_s, offset_s, name in zip(table["onset_s"], table["offset_s"], table[column]):
        names[slice(*np.searchsorted(times_s, [onset_s, offset_s]))] = name
    return names


def homogeneity(truth: pd.DataFrame, patterns: pd.DataFrame, step_s: float = 0.002) -> float:
    """How far a frame's pattern tells its true label, inside true calls. Noise counts as one more pattern."""
    from sklearn.metrics import homogeneity_score  # slow to import

    labels, found = [], []
    for file, rows in truth.groupby("file"):
        times_s = np.arange(step_s / 2, rows["offset_s"].max(), step_s)
        true = _names_at(rows, "label", times_s)
        labels += list(true[true != ""])
        found += list(_names_at(patterns[patterns["file"] == file], "type", times_s)[true != ""])
    return homogeneity_score(labels, found)
