"""A quick way into long tables of sounds that need none of the care that `read_table` takes."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from dolphinlab.files.columns import Choices, name_columns
from dolphinlab.files.tables import UNTYPED, as_text, as_typed, column_key, composed

LONG_BYTES = 200_000
SOUND = ["file", "onset_s", "offset_s", "type"]
_TEXT = {
    "id": str,
    "file": "category",
    "type": "category",
    "kind": "category",
    "contour_id": str,
    "label": "category",
}
_OF_OTHER_TOOLS = {"selection", "accepted", "is_box", "annotator", "manual_id"}
_NO_TYPES = {UNTYPED, "noid", "nocall"}


def _has_our_names(path: Path, choices: Choices) -> bool:
    top = pd.read_csv(path, nrows=5, dtype=str, na_filter=False)
    names = set(top)
    if not names >= {*SOUND} or names & _OF_OTHER_TOOLS or names != set(map(column_key, names)):
        return False
    theirs = name_columns(top, path, [*SOUND, "low_hz", "high_hz"], choices).theirs
    return all(ours == name for ours, name in theirs.items())


def _is_clean(table: pd.DataFrame) -> bool:
    numeric = table.drop(columns=list(_TEXT), errors="ignore").dtypes.map(pd.api.types.is_numeric_dtype)
    if not (isinstance(table.index, pd.RangeIndex) and numeric.all() and table["file"].notna().all()):
        return False
    files, types = (table[name].cat.categories.tolist() for name in ("file", "type"))
    return bool(
        table["onset_s"].between(0, table["offset_s"]).all()
        and np.isfinite(table["offset_s"]).all()
        and all(name == as_typed(name) and "\\" not in name for name in files)
        and all(name == as_typed(composed(name)) and name.lower() not in _NO_TYPES for name in types)
        and len(set(map(str.casefold, types))) == len(types)  # or the reader is warned of them
    )


def read_plain(path: Path, choices: Choices) -> pd.DataFrame | None:
    """A long CSV table as dolphinlab writes them, indexed by row and with its numbers. None for any other."""
    try:
        if path.suffix != ".csv" or path.stat().st_size < LONG_BYTES or not _has_our_names(path, choices):
            return None
        options = {"keep_default_na": False, "na_values": [""], "skip_blank_lines": False}
        with warnings.catch_warnings(action="ignore"):  # of mixed columns, which are not clean
            table = pd.read_csv(path, dtype=_TEXT, **options)
    except (OSError, ValueError):  # the careful reader says what is wrong
        return None
    if not _is_clean(table):
        return None
    texts = {
        name: table[name].fillna("") if _TEXT[name] is str else as_text(table[name])
        for name in _TEXT
        if name in table
    }
    return table.assign(**texts).astype({"onset_s": float, "offset_s": float}).set_axis(table.index + 2)
