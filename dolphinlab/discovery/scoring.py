"""How well found calls and types agree with marked ones."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, homogeneity_score

_FEWEST = 5  # calls that a true type needs to count in `type_f1`
_LEAST_SHARE = 0.5  # of their joint span, which a found call and a true one must share


def match(truth: pd.DataFrame, calls: pd.DataFrame) -> np.ndarray:
    """For each true call, the position of the found call that shares half their joint span or more, or -1."""
    left, right = (
        table[["file", "onset_s", "offset_s"]].reset_index(drop=True).reset_index()
        for table in (truth, calls)
    )
    pairs = left.merge(right, on="file")
    starts, ends = (pairs[[f"{edge}_s_x", f"{edge}_s_y"]].to_numpy() for edge in ("onset", "offset"))
    shared_s, joint_s = ends.min(axis=1) - starts.max(axis=1), ends.max(axis=1) - starts.min(axis=1)
    pairs["share"] = shared_s / joint_s
    found, taken = np.full(len(truth), -1), set()
    for pair in (
        pairs[pairs["share"] >= _LEAST_SHARE]
        .sort_values("share", ascending=False, kind="stable")
        .itertuples()
    ):
        if found[pair.index_x] < 0 and pair.index_y not in taken:
            found[pair.index_x] = pair.index_y
            taken.add(pair.index_y)
    return found


def types_found(truth: pd.DataFrame, calls: pd.DataFrame) -> np.ndarray:
    """The type given to each true call; "" where it was missed or left untyped."""
    return np.append(calls["type"].to_numpy(str), "")[match(truth, calls)]


def agreement(labels: np.ndarray, types: np.ndarray) -> dict[str, float]:
    """The adjusted Rand index, in which each untyped call stands alone, and the mean F1 of the true types."""
    alone, numbered = -1 - np.arange(len(types)), np.unique(types, return_inverse=True)[1]
    codes = np.where(types == "", alone, numbered)
    table = pd.crosstab(labels, types)
    true_sizes, found_sizes = table.sum(axis=1).to_numpy(), table.sum(axis=0).to_numpy()
    f1 = 2 * table.to_numpy() / (true_sizes[:, None] + found_sizes) * (table.columns != "")
    f1 = f1[true_sizes >= _FEWEST]
    paired = f1[linear_sum_assignment(-f1)].sum()
    return {"ari": adjusted_rand_score(labels, codes), "type_f1": float(paired / max(1, len(f1)))}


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
    labels, found = [], []
    for file, rows in truth.groupby("file"):
        times_s = np.arange(step_s / 2, rows["offset_s"].max(), step_s)
        true = _names_at(rows, "label", times_s)
        labels += list(true[true != ""])
        found += list(_names_at(patterns[patterns["file"] == file], "type", times_s)[true != ""])
    return homogeneity_score(labels, found)
