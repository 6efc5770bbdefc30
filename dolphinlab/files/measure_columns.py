"""Which columns of a table of calls measure the calls."""

import logging

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.tables import column_key, numbers

# Words in a column's name that make it something else: a name, a place in a table or a file, or a belief.
_OTHER = {
    *("id", "uid", "row", "index", "idx", "unnamed", "column", "selection", "view", "channel", "source"),
    *("file", "filename", "path", "recording", "contour", "fold", "group", "context", "behaviour"),
    *("behavior", "individual", "animal", "subject", "encounter", "site", "session", "sequence", "bout"),
    *("type", "label", "class", "category", "cluster", "annotation", "species", "kind", "code", "notes"),
    *("score", "confidence", "conf", "probability", "prob", "quality", "accepted", "overlap", "corrected"),
    *("date", "timestamp", "utc", "year", "month", "day", "hour", "lat", "latitude", "lon", "longitude"),
    *("sample", "sampling", "samplerate", "fps"),
}
_NUMBERING = {"number", "no", "nr", "num", "n", "call"}  # call_number, but not number_of_harmonics
_TIME = {"time", "onset", "offset", "begin", "beg", "start", "end", "stop"}
_NO_TIME = {"hz", "khz", "freq", "frequency", "f0", "slope", "delta", "duration", "rise", "db"}
_PROBED = 200  # cells
log = logging.getLogger("dolphinlab")


def names_a_measure(name: str) -> bool:
    words = column_key(name).split("_")
    is_time = not _TIME.isdisjoint(words) and _NO_TIME.isdisjoint(words)
    return _OTHER.isdisjoint(words) and not is_time and words[-1] not in ("", *_NUMBERING)


def _mostly_numbers(cells: pd.Series) -> bool:
    filled = cells[cells != ""].head(_PROBED)
    return (
        filled.str.fullmatch(r"[-+−]?[\d.,'’ ]*\d\.?(?:[eE][-+]?\d+)? ?(?i:hz|s)?|(?i:n/?a|nan)").mean() > 0.5
    )


def _as_numbers(calls: pd.DataFrame, name: str, source: str) -> pd.Series | None:
    column = calls[name].infer_objects()
    if pd.api.types.is_bool_dtype(column):
        return None
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float).replace([np.inf, -np.inf], np.nan)
    cells = column.astype(object).where(column.notna(), "").astype(str)
    if not _mostly_numbers(cells):
        return None
    rows = pd.Index(calls["row"])
    try:
        return numbers(cells.set_axis(rows).to_frame(name), name, source).set_axis(calls.index)
    except InputError as error:
        log.warning(f"The measure {name} is not tested. {error}")
        return None


def _counts_rows(values: pd.Series) -> bool:
    return len(values) > _PROBED // 10 and (values.diff() == 1).mean() > 0.9


def measures_of(calls: pd.DataFrame, source: str) -> pd.DataFrame:
    """The numeric columns, less times, ids, row numbers, labels, scores and those that are empty."""
    names = [name for name in calls.columns.drop_duplicates(keep=False) if isinstance(name, str)]
    found = {name: _as_numbers(calls, name, source) for name in names if names_a_measure(name)}
    filled = {name: values for name, values in found.items() if values is not None and values.notna().any()}
    return pd.DataFrame({name: v for name, v in filled.items() if not _counts_rows(v)}, calls.index)
