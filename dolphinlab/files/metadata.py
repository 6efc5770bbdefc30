"""The metadata table: which context and group each recording, or each stretch of one, belongs to."""

import os
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.columns import Columns
from dolphinlab.files.groups import read_groups
from dolphinlab.files.tables import column_key, composed, numbers, read_table

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame
CONTEXT_COLUMNS = ("context", "behaviour", "behavior")
_SYNONYMS = {
    "file": ("file", "filename", "file_name"),
    "context": CONTEXT_COLUMNS,
    # Not a bare "start": that is as often the time of day at which the recording began.
    "onset_s": ("onset_s", "onset", "start_s", "start_time_s", "begin_time_s"),
    "offset_s": ("offset_s", "offset", "end_s", "end_time_s", "stop_s"),
}


def as_text(column: pd.Series) -> pd.Series:
    """A DataFrame's column as labels. One blank makes pandas turn 1 into 1.0, which is undone."""
    codes, values = pd.factorize(column)
    texts = [str(int(v) if isinstance(v, float) and v.is_integer() else v).strip() for v in values]
    return pd.Series(np.array([*texts, ""], object)[codes], column.index, str)


def require(frame: pd.DataFrame, columns: Sequence[str], name: str) -> None:
    if lacking := [column for column in columns if list(frame.columns).count(column) != 1]:
        raise InputError(
            f"{name} needs one column {lacking[0]!r}. It has: {', '.join(map(str, frame))[:300]}."
        )


def _spelling(table: pd.DataFrame, column: str) -> str:
    return next((name for name in _SYNONYMS[column] if name in table), column)


def read_metadata(source: Table, columns: Columns = None) -> pd.DataFrame:
    """`file, context, group, onset_s, offset_s`, indexed by row. A blank time is the file's start or end."""
    if isinstance(source, pd.DataFrame):
        name, table = "The metadata", source.reset_index(drop=True)
        table.columns = pd.Index([column_key(str(key)) for key in table])
        needed = [_spelling(table, "file"), _spelling(table, "context")]
        require(table, [*needed, *table.columns.intersection(["group", "onset_s", "offset_s"])], name)
        table = pd.DataFrame({key: as_text(cells) for key, cells in table.items()})
        table.attrs["separator"] = ","
    else:
        name, table = str(source), read_table(source, [_SYNONYMS["file"], _SYNONYMS["context"]])
    table = table.rename(columns={_spelling(table, key): key for key in _SYNONYMS})
    if ("onset_s" in table) != ("offset_s" in table):
        raise InputError(f"{name} has only one of the columns onset_s and offset_s. A time range needs both.")
    table = table.assign(**{key: "" for key in ("onset_s", "offset_s") if key not in table})
    if (nameless := (table["file"] == "") & (table["context"] != "")).any():
        raise InputError(f"{name}, row {nameless.idxmax()} has a context but names no file.")
    table = table[table["file"] != ""]
    onset_s, offset_s = (
        numbers(table, "onset_s", name).fillna(0),
        numbers(table, "offset_s", name).fillna(np.inf),
    )
    if (wrong := (onset_s < 0) | (offset_s <= onset_s)).any():
        row = wrong.idxmax()
        raise InputError(
            f"{name}, row {row}: a context cannot last from {onset_s[row]:g} to {offset_s[row]:g} s."
        )
    labels = table.map(lambda cell: " ".join(composed(cell).split())).astype(str)
    same_sound = table["file"] + " " + onset_s.astype(str)
    # Rows without a context are left out, and must not tie others together.
    groups = read_groups(labels[labels["context"] != ""], same_sound[labels["context"] != ""])
    table = table[["file"]].assign(context=labels["context"], group=groups).fillna("").astype(str)
    return table.assign(onset_s=onset_s, offset_s=offset_s)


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
