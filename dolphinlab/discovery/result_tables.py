"""Surveys and transcripts as the tables that users read."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dolphinlab.discovery.calls.measurements import KINDS, TONAL
from dolphinlab.discovery.calls.parameters import PARAMETERS
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.discovery.sound.scales import Scales


def pattern_name(number: int) -> str:
    return f"p{number + 1:02}"


def _times(frames: np.ndarray, scales: Scales) -> np.ndarray:
    return np.round(frames * scales.hop_s, 6)


def calls_table(
    calls: np.ndarray,
    scales: Scales,
    *,
    files: Sequence[str] | str = "",
    ids: Sequence[str] | str = "",
    types: Sequence[str] | str = "",
    confidence: Sequence[float] | float = 0.0,
) -> pd.DataFrame:
    """calls.csv, from records of measurements.CALL."""
    measures = {
        name: calls[name].astype(float).round(1)
        for name in ("low_hz", "high_hz", "peak_hz", "snr_db", "click_rate_hz")
    }
    whistled = calls["kind"] == TONAL
    parameters = {name: np.where(whistled, calls[name].astype(float).round(1), np.nan) for name in PARAMETERS}
    return pd.DataFrame(
        {
            "id": pd.Series(ids, range(len(calls)), str),
            "file": pd.Series(files, range(len(calls)), str),
            "onset_s": _times(calls["start"], scales),
            "offset_s": _times(calls["stop"], scales),
            "low_hz": measures.pop("low_hz"),
            "high_hz": measures.pop("high_hz"),
            "kind": pd.Series(np.array(KINDS)[calls["kind"]], dtype=str),
            "type": pd.Series(types, range(len(calls)), str),
            "confidence": np.round(np.asarray(confidence, float), 4),
            "duration_s": _times(calls["stop"] - calls["start"], scales),
            **measures,
            "overlap": calls["overlap"],
            "score": calls["score"].astype(float).round(3),
            **parameters,
        }
    )


def patterns_table(rows: np.ndarray, scales: Scales, files: Sequence[str] | str = "") -> pd.DataFrame:
    """patterns.csv, from rows of (start, stop, pattern)."""
    return pd.DataFrame(
        {
            "file": pd.Series(files, range(len(rows)), str),
            "onset_s": _times(rows[:, 0], scales),
            "offset_s": _times(rows[:, 1], scales),
            "type": pd.Series([pattern_name(number) for number in rows[:, 2]], dtype=str),
        }
    )


def dense_table(stretches: Mapping[str, np.ndarray], scales: Scales) -> pd.DataFrame:
    """dense.csv, from each recording's rows of (start, stop)."""
    rows = [(file, *_times(span, scales)) for file in sorted(stretches) for span in stretches[file]]
    return pd.DataFrame(rows, columns=["file", "onset_s", "offset_s"])


def contour_points(start: int, line_hz: np.ndarray, scales: Scales) -> tuple[np.ndarray, np.ndarray]:
    """The times and frequencies of a whistle's line: a point per window, and its last."""
    frames = np.arange(len(line_hz))
    frames = frames[(frames % scales.frames(scales.window_s) == 0) | (frames == len(line_hz) - 1)]
    return _times(start + frames + 0.5, scales), line_hz[frames]


def types_table(calls: pd.DataFrame, repertoire: Repertoire | None) -> pd.DataFrame:
    """types.csv: each type's calls, its stability, and how well the user's examples of it are named."""
    counts = calls["type"][calls["type"] != ""].value_counts()
    known = repertoire.catalogue if repertoire else None
    examples = pd.Series(repertoire.labelled.labels if repertoire else [], dtype=str).value_counts()
    table = pd.DataFrame(
        {
            "calls": counts,
            "stability": pd.Series(known.stabilities if known else {}, dtype=float).round(2),
            "examples": examples,
            "name_accuracy": pd.Series(known.name_accuracy if known else {}, dtype=float).round(3),
        }
    ).loc[counts.index.union(examples.index)]
    table = table.fillna({"calls": 0, "examples": 0}).astype({"calls": int, "examples": int})
    return table.sort_values("calls", ascending=False, kind="stable").reset_index(names="type")
