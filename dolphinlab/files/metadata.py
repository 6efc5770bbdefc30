"""The metadata table: which context and group each recording, or each stretch of one, belongs to."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.columns import Columns, Sheet, Table, choosing, read_sheet
from dolphinlab.files.groups import read_groups
from dolphinlab.files.tables import MISSING, as_text, composed
from dolphinlab.files.timing import is_time_of_day, iso_times, read_spans
from dolphinlab.wording import listed

__all__ = ["Table", "as_text", "merge_ranges", "read_metadata", "require"]
_RANGE = ("onset_s", "offset_s", "duration_s")
_LIKE_A_TIME = re.compile(r"(?:^|_)(?:onset|offset|start|begin|end|stop)")
_OF_AN_EVENT = re.compile(r"behav|context|bout|event|state|video|time|frame|sample|_(?:m?s|sec|min)$")
_BARE_TIME = re.compile(r"(?:t[012]|in|out|time|duration)(?:_(?:m?s|sec|seconds|min))?")
_ELAPSED = re.compile(r"\d+(?:[.,]\d+)?|0+:.*")


def require(frame: pd.DataFrame, columns: Sequence[str], name: str) -> None:
    if lacking := [column for column in columns if list(frame.columns).count(column) != 1]:
        raise InputError(
            f"{name} needs one column {lacking[0]!r}. It has: {', '.join(map(str, frame))[:300]}."
        )


def _has_ranges(sheet: Sheet) -> bool:
    """Whether the rows are stretches of their files. Columns that turn out to be no range are released."""
    cells, theirs = sheet.cells, sheet.theirs
    for name in {"behavior_type", "status"}.intersection(cells):
        if {"START", "STOP"} <= set(cells[name]):
            raise sheet.doubt(
                "starts and stops have rows of their own. In BORIS, export 'aggregated events'."
            )
    if "onset_s" in theirs and ("offset_s" in theirs or "duration_s" in theirs):
        return True
    for ours in {"onset_s", "offset_s"}.intersection(theirs):
        if not (sheet.is_vague(ours) and all(map(is_time_of_day, filter(None, cells[ours])))):
            raise sheet.doubt(
                f"{sheet.typed(ours)} is only one of onset_s and offset_s. A time range needs both. Name the "
                "other with --column, or rename this one."
            )
    if "onset_s" in theirs and "start_time" not in theirs:
        theirs["start_time"], cells["start_time"] = theirs["onset_s"], cells["onset_s"]
    bare = [key for key in sheet.header if _BARE_TIME.fullmatch(key)]
    given = cells.rename(columns={key: ours for key, ours in theirs.items() if key in _RANGE})
    bare = [key for key in bare if key in given and any(map(_ELAPSED.fullmatch, given[key]))]
    for ours in _RANGE:
        theirs.pop(ours, None)
    unused = [key for key in sheet.header if _LIKE_A_TIME.search(key) and key not in theirs.values()]
    advice = "For times within the files, give --column onset_s NAME --column offset_s NAME."
    timed = [key for key in unused if key in cells and any(map(_ELAPSED.fullmatch, cells[key]))]
    for keys in (list(filter(_OF_AN_EVENT.search, timed)), bare):  # but not start_depth and end_depth
        if len(keys) > 1:
            names = listed(repr(sheet.header[key]) for key in keys)
            raise sheet.doubt(f"{names} seem to be a time range. {advice} If whole files count, remove them.")
    if unused:
        names = listed(repr(sheet.header[key]) for key in unused)
        sheet.say(f"whole files count, and {names} {'are' if unused[1:] else 'is'} not used. {advice}")
    return False


def _start_times(sheet: Sheet, table: pd.DataFrame, has_ranges: bool) -> pd.Series | None:
    """When each row's recording began, if the table says so."""
    if "start_time" not in sheet.theirs:
        return None
    cells, name = table["start_time"], sheet.typed("start_time")
    cells = cells.mask(cells.str.lower().isin(MISSING), "")
    given = cells[cells != ""]
    if (given.groupby(table["file"]).nunique() > 1).any():
        if has_ranges:
            sheet.say(f"{name} differs within a recording, and so is not taken for its start.")
            return None
        raise sheet.doubt(
            f"{name} differs within a recording. Times of day cannot be placed: give each row's start and "
            "end from the start of its file, as onset_s and offset_s."
        )
    undated = all(map(is_time_of_day, given))
    if undated and "date" in table:
        cells = (table["date"].str.removesuffix(" 00:00:00") + " " + cells).where(cells != "", "")
    try:
        return iso_times(cells)
    except InputError as error:
        if not undated and (sheet.chosen("start_time") or sheet.theirs["start_time"] == "start_time"):
            raise InputError(f"{sheet.source}, {error}") from error
        sheet.say(f"{name} is not used. In {error}")
        return None


def _stretches(table: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """The rows that last, from 0 to infinity where a time is blank."""
    points = (table["onset_s"] == table["offset_s"]).to_numpy()
    if points.any():
        sheet.say(f"point events have no duration, and are passed over: rows {listed(table.index[points])}.")
    table = table[~points].fillna({"onset_s": 0.0, "offset_s": np.inf})
    for row in table[(table["onset_s"] < 0) | (table["offset_s"] <= table["onset_s"])].itertuples():
        raise InputError(
            f"{sheet.source}, row {row.Index}: a context cannot last "
            f"from {row.onset_s:g} to {row.offset_s:g} s."
        )
    return table


def _overlapping(table: pd.DataFrame) -> pd.Series:
    """A name that rows share if their stretches overlap, as those of two animals at play do."""
    ordered = table.sort_values(["file", "onset_s"], kind="stable")
    reached_s = ordered.groupby("file")["offset_s"].cummax().groupby(ordered["file"]).shift()
    return (~(ordered["onset_s"] < reached_s)).cumsum().astype(str).reindex(table.index)


def read_metadata(source: Table, columns: Columns = None) -> pd.DataFrame:
    """`file, context, group, onset_s, offset_s`, indexed by row. A blank time is the file's start or end.

    If the table says when its recordings began, `start_time` follows, as ISO 8601 or blank.
    """
    with choosing(columns) as choices:
        sheet = read_sheet(
            source, ["file", "context"], [*_RANGE, "group", "start_time"], choices, "The metadata"
        )
    if (nameless := (sheet.cells["file"] == "") & (sheet.cells["context"] != "")).any():
        raise InputError(f"{sheet.source}, row {nameless.idxmax()} has a context but names no file.")
    sheet.cells = sheet.cells[sheet.cells["file"] != ""].copy()
    if has_ranges := _has_ranges(sheet):
        table = _stretches(read_spans(sheet, long_rows=True), sheet)
    else:
        table = sheet.cells.assign(onset_s=0.0, offset_s=np.inf)
    rows = table.index
    if not rows.is_unique:  # an event that runs on into the next file
        table = table.reset_index(drop=True)
    start_times = _start_times(sheet, table, has_ranges)
    if start_times is None:
        sheet.theirs.pop("start_time", None)
    sheet.tell()
    labels = (
        table.select_dtypes(exclude="number").map(lambda cell: " ".join(composed(cell).split())).astype(str)
    )
    if "subject" in labels:
        labels["subject"] = labels["subject"].replace("No focal subject", "")  # BORIS's word for a blank
    same_sound = _overlapping(table[labels["context"] != ""])
    # Rows without a context are left out, and must not tie others together.
    groups = read_groups(labels[labels["context"] != ""], same_sound)
    found = table[["file"]].assign(context=labels["context"], group=groups).fillna("").astype(str)
    found = found.assign(onset_s=table["onset_s"], offset_s=table["offset_s"])
    return (found if start_times is None else found.assign(start_time=start_times)).set_axis(rows)


def merge_ranges(metadata: pd.DataFrame) -> pd.DataFrame:
    """Join rows that say the same of the same time, and refuse rows that contradict each other."""
    kept: list[list] = []
    for row in metadata.sort_values(["file", "onset_s"], kind="stable").itertuples():
        if not kept or kept[-1][1] != row.file or row.onset_s >= kept[-1][-1]:
            kept.append([row.Index, row.file, row.context, row.group, row.onset_s, row.offset_s])
        elif kept[-1][2:4] == [row.context, row.group]:
            kept[-1][-1] = max(kept[-1][-1], row.offset_s)
        else:
            what = "contexts" if kept[-1][2] != row.context else "groups"
            raise InputError(
                f"Rows {kept[-1][0]} and {row.Index} of the metadata give {row.file} two {what} at once. "
                "Keep one, or give each its own time range in columns onset_s and offset_s."
            )
    columns = ["row", "file", "context", "group", "onset_s", "offset_s"]
    return pd.DataFrame(kept, columns=columns).astype({"onset_s": float, "offset_s": float})
