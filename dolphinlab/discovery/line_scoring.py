"""How well traced whistles agree with reference contours, measured along their length."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from dolphinlab.discovery.scoring import agreement

NEAR_S, NEAR_HZ = 0.015, 350.0  # within this, a point lies on a line
WHOLE = 0.7  # of each other's length, a call and its whistle share this much
_SHORTEST_S = 0.1
_SPACING = 0.25  # between the points that stand for a line, in units of nearness


def _beads(points: pd.DataFrame) -> np.ndarray:
    """Equally spaced points on a contour, so that a steep sweep counts by its length and not its duration."""
    x, y = points["time_s"].to_numpy() / NEAR_S, points["frequency_hz"].to_numpy() / NEAR_HZ
    travelled = np.cumsum(np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0])))
    marks = np.arange(int(travelled[-1] / _SPACING) + 1) * _SPACING
    return np.column_stack([np.interp(marks, travelled, x), np.interp(marks, travelled, y)])


def _lies_on(line: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    """[bead, other line]: whether the bead is near that line."""
    on = np.zeros((len(line), len(others)), bool)
    for k, other in enumerate(others):
        if other[0, 0] - 1 <= line[-1, 0] and line[0, 0] <= other[-1, 0] + 1:
            on[:, k] = KDTree(other).query(line)[0] <= 1
    return on


def _judged(points: pd.DataFrame, sure: list[np.ndarray], unsure: list[np.ndarray]) -> dict[str, np.ndarray]:
    """The found lines of one file, without what lies only on a reference that is marked unsure."""
    lines = {}
    for call, own in points.groupby("id"):
        line = _beads(own)
        counts = _lies_on(line, sure).any(axis=1) | ~_lies_on(line, unsure).any(axis=1)
        if np.ptp(own["time_s"].to_numpy()) >= _SHORTEST_S and counts.mean() >= 0.5:
            lines[call] = line[counts]
    return lines


def score_lines(truth: pd.DataFrame, calls: pd.DataFrame, contours: pd.DataFrame) -> dict[str, float]:
    """Score the files of a truth with file, id, time_s, frequency_hz and, optionally, sure and label.

    `whole_f1` counts whistles that got one call each, `line_f1` the length that was drawn, however it was
    cut up, and `ari` the agreement of types with labels.
    """
    truth = truth.reindex(columns=["file", "id", "time_s", "frequency_hz", "sure", "label"]).fillna(
        {"sure": 1}
    )
    contours, type_of = contours.merge(calls[["id", "file"]]), calls.set_index("id")["type"].fillna("")
    whole, drawn, right, labels, types = 0, [], [], [], []
    for file, marked in truth.groupby("file"):
        whistles = [own for _, own in marked[marked["sure"] == 1].groupby("id")]
        true = [_beads(own) for own in whistles]
        unsure = [_beads(own) for _, own in marked[marked["sure"] == 0].groupby("id")]
        found = _judged(contours[contours["file"] == file], true, unsure)
        fit = np.ones((len(true), len(found)))
        for row, line in zip(fit, true):
            on = _lies_on(line, list(found.values()))
            drawn.append(on.any(axis=1))
            row[:] = on.mean(axis=0)
        for column, line in zip(fit.T, found.values()):
            on = _lies_on(line, true)
            right.append(on.any(axis=1))
            np.minimum(column, on.mean(axis=0), out=column)
        for own, row in zip(whistles, fit):
            if pd.notna(label := own["label"].iloc[0]):
                labels.append(label)
                types.append(type_of[list(found)[row.argmax()]] if (row >= 0.5).any() else "")
        rows, columns = linear_sum_assignment(fit >= WHOLE, maximize=True)
        whole += int(np.sum(fit[rows, columns] >= WHOLE))
    recall, precision = (np.concatenate(part).mean() if part else 0.0 for part in (drawn, right))
    return {
        "whole_f1": 2 * whole / (len(drawn) + len(right)),
        "line_f1": 2 * precision * recall / max(precision + recall, 1e-9),
        "count_ratio": len(right) / len(drawn),
        "ari": agreement(np.array(labels, str), np.array(types, str))["ari"] if labels else np.nan,
    }
