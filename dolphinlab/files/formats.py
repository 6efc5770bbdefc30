"""One annotation file: a table of calls, a Raven selection table or an Audacity label track."""

import logging
import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.corrections import UNTYPED, Corrections
from dolphinlab.files.tables import (
    WrongTable,
    as_typed,
    composed,
    is_workbook,
    numbers,
    read_table,
    read_text,
    tabbed_rows,
)

_SYNONYMS = {
    "file": ("file", "filename", "file_name", "begin_file", "recording"),
    "onset_s": ("onset_s", "begin_time_s", "start_s", "start_time_s"),
    "offset_s": ("offset_s", "end_time_s", "end_s"),
    "low_hz": ("low_hz", "low_freq_hz"),
    "high_hz": ("high_hz", "high_freq_hz"),
}
_LABELS = ("annotation", "type", "call_type", "label", "call", "class", "category", "species", "common_name")
_AUDACITY = re.compile(r'\s*"?-?\d[\d.,eE+-]*"? *\t')  # a time where other tables have a header
_START = re.compile("onset|start|begin")
log = logging.getLogger("dolphinlab")


def _label_column(table: pd.DataFrame, path: Path) -> str | None:
    if "begin_time_s" not in table and ("type" in table or "label" in table):
        return "type" if "type" in table else "label"
    # In Raven, users name the columns, and often leave some of them empty.
    named = [name for name in _LABELS if name in table]
    named += [name for name in table if name.endswith(("type", "label")) and name not in named]
    filled = [name for name in named if any(table[name].tolist())]
    if len(filled) > 1:
        log.warning(f"{path}: types are taken from the column {filled[0]!r}, not from {filled[1]!r}.")
    return filled[0] if filled else None


def _audacity_table(text: str, path: Path) -> pd.DataFrame:
    labels: dict[int, list[str]] = {}
    for row, cells in enumerate(tabbed_rows(composed(text)), 1):
        first, second, rest = map(as_typed, [*[*cells, ""][:2], " ".join(cells[2:])])
        if first == "\\" and labels:  # the band of the label above; -1 stands for none
            labels[next(reversed(labels))][3:] = ["" if hz.startswith("-") else hz for hz in (second, rest)]
        elif first and second:
            labels[row] = [first, second, "" if rest == UNTYPED else rest, "", ""]
        elif first or second or rest:
            raise InputError(
                f"{path}, row {row}: an Audacity label needs a start and an end, with a tab between."
            )
    columns = ["onset_s", "offset_s", "type", "low_hz", "high_hz"]
    return pd.DataFrame(list(labels.values()), list(labels), columns, dtype=str)


def _read_cells(path: Path, whole_clips: bool) -> pd.DataFrame:
    if not is_workbook(path):
        text = read_text(path)
        if _AUDACITY.match(text) or (not text.strip() and path.suffix.lower() == ".txt"):
            return _audacity_table(text, path)
    try:
        return read_table(path, [_SYNONYMS["onset_s"], _SYNONYMS["offset_s"]])
    except WrongTable:
        # Any hint of a start time means that the rows are not whole clips.
        if not whole_clips or any(map(_START.match, read_table(path, [_SYNONYMS["file"]]))):
            raise
    return read_table(path, [_SYNONYMS["file"], _LABELS])


def _raven_selections(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """One row for each selection, timed from the start of its own sound file."""
    sounds = [name for name in ("begin_path", "file") if name in table]
    if "selection" in table:  # Raven repeats a selection for every open view, at times without its measures
        timed = table["onset_s"].notna()
        table = table[timed | ~table["selection"].isin(table["selection"][timed])]
        table = table.drop_duplicates(["selection", "onset_s", "offset_s", *sounds])
    if "file_offset_s" in table:
        # File Offset has fewer decimals than Begin Time, so it counts only where the two really differ.
        earlier_s = table["onset_s"] - numbers(table, "file_offset_s", path)
        earlier_s = earlier_s.where(earlier_s.abs() > 0.001, 0.0)
        if earlier_s.any() and not sounds:
            raise InputError(f"{path} spans several sound files. In Raven, add the measurement Begin File.")
        table = table.assign(**{name: (table[name] - earlier_s).round(9) for name in ("onset_s", "offset_s")})
    elif sounds and table[sounds[0]].nunique() > 1:
        raise InputError(f"{path} spans several sound files. In Raven, add the measurement File Offset (s).")
    return table.assign(type=table["type"].replace(UNTYPED, ""))


def _check_times(table: pd.DataFrame, path: Path) -> None:
    onset_s, offset_s = table["onset_s"].to_numpy(), table["offset_s"].to_numpy()
    if (wrong := ~((onset_s >= 0) & (onset_s <= offset_s))).any():
        row = wrong.argmax()
        span = f"from {onset_s[row]:g} to {offset_s[row]:g} s".replace("nan", "(blank)")
        raise InputError(f"{path}, row {table.index[row]}: a call cannot run {span}.")


def read_file(path: Path, whole_clips: bool = False) -> tuple[pd.DataFrame, list[str]]:
    """The calls in one file, indexed by row, and the recordings that it lists as holding none.

    There is a `file` column only if the table has one. With `whole_clips`, a table may lack times;
    its calls then end at infinity.
    """
    if path.name == "calls.csv" and (path.parent / CORRECTIONS).exists():
        calls = Corrections(path.parent).all_calls()
        _check_times(calls, path)
        return calls[~calls["rejected"]].drop(columns="rejected"), list(calls["file"][calls["rejected"]])
    table = _read_cells(path, whole_clips)
    raven, label = "begin_time_s" in table, _label_column(table, path)
    if "context" in table and not label and not raven:
        raise WrongTable(f"{path} looks like metadata, not calls: it has a column 'context' but no 'type'.")
    renamed = {next((n for n in names if n in table), ours): ours for ours, names in _SYNONYMS.items()}
    table = table.rename(columns=renamed).assign(type=table[label] if label else "")
    if "file" in table and (nameless := table["file"] == "").any() and not raven:
        raise InputError(f"{path}, row {nameless.idxmax()} names no file.")
    if "onset_s" not in table:
        return table.assign(onset_s=0.0, offset_s=float("inf")), []
    measures = {name: numbers(table, name, path) for name in _SYNONYMS if name != "file" and name in table}
    if "confidence" in table:
        with suppress(InputError):  # people also write "high" or "unsure"
            measures["confidence"] = numbers(table, "confidence", path)
    table, silent = table.assign(**measures), []
    if raven:
        table = _raven_selections(table, path)
    elif "file" in table:
        no_call = table["onset_s"].isna() & table["offset_s"].isna() & (table["type"] == "")
        table, silent = table[~no_call], list(table["file"][no_call])
    _check_times(table, path)
    return table, silent
