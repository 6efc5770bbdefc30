"""Calls that were added or traced anew in a review. The log holds each whole, so reading needs no audio."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dolphinlab.files.correction_log import Entry, steps_of

Mended = dict[str, Any]  # its `row` of calls.csv, `contour`, `description`, and how it was drawn


def mended_call(
    row: pd.DataFrame, contour: tuple[np.ndarray, np.ndarray], description: np.ndarray, **drawn: Any
) -> Mended:
    """One call as the log holds it. `contour` is its times and frequencies."""
    times_s, points_hz = contour
    return {
        "row": json.loads(row.to_json(orient="records"))[0],
        "contour": [times_s.tolist(), np.rint(points_hz).astype(int).tolist()],
        "description": b64encode(description.astype("<f2").tobytes()).decode(),
        **drawn,
    }


def mended_in(history: Iterable[Entry]) -> dict[str, Mended | None]:
    """By id, the latest state of each mended call. None stands for one that was joined to another."""
    calls: dict[str, Mended | None] = {}
    for entry in steps_of(history):
        if entry["action"] == "mend":
            calls |= dict.fromkeys(entry["ids"]) | {call["row"]["id"]: call for call in entry["calls"]}
    return calls


def overlap_flags(whistles: pd.DataFrame) -> pd.Series:
    """Which whistles, in order of file and onset, share time with another."""
    by_file = whistles.groupby("file")
    reached_s = by_file["offset_s"].cummax().groupby(whistles["file"]).shift()
    return (whistles["onset_s"] < reached_s) | (whistles["offset_s"] > by_file["onset_s"].shift(-1))


def with_mended_rows(calls: pd.DataFrame, mended: Mapping[str, Mended | None]) -> pd.DataFrame:
    """calls.csv with the mended calls in their places. `type` stays automatic, so a new call has none."""
    if not mended:
        return calls
    rows = pd.DataFrame([call["row"] for call in mended.values() if call])
    touched = calls["id"].isin(list(mended))
    # A call that keeps its id keeps its row's number, and any column that the user has added.
    before = calls[touched].reset_index(names="_row").set_index("id").reindex(rows["id"]).reset_index()
    numbers = before.pop("_row").fillna(pd.Series(rows.index + 1 + calls.index.to_numpy().max(initial=1)))
    rows = before.assign(**rows[rows.columns.intersection(calls.columns).drop("type")])
    for name in calls:
        numeric = pd.api.types.is_numeric_dtype(calls[name]) and (len(calls) or name != "overlap")
        rows[name] = pd.to_numeric(rows[name]) if numeric else rows[name].fillna("").astype(str)
    parts = [calls[~touched], rows[calls.columns].set_axis(numbers.astype(int).to_numpy())]
    calls = pd.concat([part for part in parts if len(part)]).sort_values(["file", "onset_s"], kind="stable")
    if {"kind", "overlap"} <= set(calls):
        near = calls["file"].isin(rows["file"])
        overlapping = overlap_flags(calls[near & (calls["kind"] == "tonal")])
        calls.loc[near, "overlap"] = overlapping.reindex(calls.index[near], fill_value=False).astype(str)
    return calls


def with_mended_contours(points: pd.DataFrame, mended: Mapping[str, Mended | None]) -> pd.DataFrame:
    """Rows of contours.csv, with those of the mended calls in place of their old ones."""
    rows = [(name, *point) for name, call in mended.items() if call for point in zip(*call["contour"])]
    new = pd.DataFrame(rows, columns=["id", "time_s", "frequency_hz"])
    new = new.astype({"id": str, "time_s": float, "frequency_hz": float})
    return pd.concat([points[~points["id"].isin(list(mended))], new], ignore_index=True) if mended else points


def with_mended_descriptions(
    ids: pd.Index, descriptions: np.ndarray, mended: Mapping[str, Mended | None]
) -> tuple[pd.Index, np.ndarray]:
    """Likewise for descriptions, which are [call, step, dimension]."""
    if not mended:
        return ids, descriptions
    texts = {name: call["description"] for name, call in mended.items() if call}
    new = np.frombuffer(b"".join(map(b64decode, texts.values())), "<f2")
    kept = ~ids.isin(list(mended))
    described = np.concatenate([descriptions[kept], new.reshape(len(texts), *descriptions.shape[1:])])
    return ids[kept].append(pd.Index(list(texts))), described
