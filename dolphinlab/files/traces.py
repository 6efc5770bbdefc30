"""Contours that were traced elsewhere: tables of points, and the files of ARTwarp and ROCCA."""

import logging
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.audio import Paths, find_audio
from dolphinlab.files.claims import RUN
from dolphinlab.files.columns import Choices, Columns, choosing, read_columns
from dolphinlab.files.tables import WrongTable, as_typed, is_workbook, read_text
from dolphinlab.progress import progress
from dolphinlab.wording import listed

log = logging.getLogger("dolphinlab")
POINT = ["time_s", "frequency_hz"]
_SUFFIXES = (".ctr", ".csv", ".csv.gz", ".tsv", ".txt", ".xlsx")
_ROCCA = {"frequency_hz": "Peak Frequency [Hz]"}
_PLAIN_NAMES = {
    "contour": "id", "freq_hz": "frequency_hz", "Time [ms]": "time_ms", "Peak Frequency [Hz]": "frequency_hz",
}  # fmt: skip
_PLAIN_KINDS = dict.fromkeys([*POINT, *_PLAIN_NAMES], "float") | dict.fromkeys(
    ["id", "contour", "file", "label", "type", "sure", "Duty Cycle", "Energy", "WindowRMS"], "str"
)
_USUAL_STEP_S = 0.01  # between the points of a list that gives no times, as in ARTwarp
_LEAP, _LEAP_S, _TANGLED = 0.1, 0.006, 0.2  # no whistle changes by this share so quickly, and this often
_NO_PITCH = 2  # a last number this many times above or below the one before is a duration


class Traces(NamedTuple):
    points: pd.DataFrame  # file, contour_id, time_s, frequency_hz; in this order
    clips: bool  # no recordings were named, so each contour stands for one of its own
    unread: dict[str, str]  # why, for each file that gave no contour


def _roots(given: Paths) -> list[Path]:
    return [Path(path).expanduser() for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def _tables_below(folder: Path) -> list[Path]:
    """Without earlier results, and without the table from which a .ctr file beside it was made."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and not Path(parent, name, RUN).exists()]
        converted = {name[:-4] for name in names if name.lower().endswith(".ctr")}
        found += [
            Path(parent, name)
            for name in names
            if name.lower().endswith(".ctr" if name[:-4] in converted else _SUFFIXES) and name[0] not in ".~"
        ]
    return sorted(found)


def _holds_contours(root: Path) -> bool:
    if not root.is_dir():
        return root.name.lower().endswith(_SUFFIXES)
    with suppress(InputError):
        return not find_audio(root)
    return bool(_tables_below(root))


def are_contours(given: Any) -> bool:
    """Whether these are contours in place of audio: a table, files of tables, or folders with only such."""
    if isinstance(given, pd.DataFrame):
        return True
    paths = given if isinstance(given, list | tuple | set) else [given]
    named = len(paths) > 0 and all(isinstance(path, str | os.PathLike) for path in paths)
    return named and all(map(_holds_contours, _roots(paths)))


def _evenly(frequencies_hz: np.ndarray, step_s: float) -> pd.DataFrame:
    return pd.DataFrame({"time_s": np.arange(len(frequencies_hz)) * step_s, "frequency_hz": frequencies_hz})


def _ending_in_duration(values: np.ndarray) -> pd.DataFrame:
    """As Beluga writes a contour: its frequencies, then its duration in milliseconds."""
    return _evenly(values[:-1], values[-1] / 1000 / max(1, len(values) - 2))


def _read_ctr(path: Path) -> pd.DataFrame:
    from scipy.io import loadmat

    try:
        held = loadmat(path, appendmat=False)
        values = held["freqContour" if "freqContour" in held else "fcontour"].astype(float).ravel()
        length_s, step_s = (
            float(held[name].item()) if name in held else 0 for name in ("ctrlength", "tempres")
        )
        if length_s:
            return _evenly(values, step_s or length_s / len(values))
        return _evenly(values[:-1], step_s) if step_s else _ending_in_duration(values)
    except Exception as error:  # the library's errors share no base class
        raise InputError(
            f"{path} is no ARTwarp contour: a MATLAB file, up to version 7, with freqContour or fcontour."
        ) from error


def _read_list(path: Path) -> pd.DataFrame:
    """One column of frequencies, under any heading or none, or one row. Raises ValueError for all else."""
    lines = [line.strip(' \t,;"') for line in read_text(path).split("\n") if line.strip(' \t,;"')]
    cells = re.split(r"[,;\s]+", lines[0]) if len(lines) == 1 else lines
    values = np.array(cells if cells and cells[0][0].isdigit() else cells[1:], float)
    if len(values) < 3 or np.isinf(values).any():
        raise ValueError
    if not values[-2] / _NO_PITCH < values[-1] < values[-2] * _NO_PITCH and values[-1] > 0 < values[-2]:
        return _ending_in_duration(values)
    return _evenly(values, _USUAL_STEP_S).assign(untimed=True)


def _mapped(cells: pd.Series, function: Callable[[str], str]) -> pd.Series:
    return cells.map({cell: function(cell) for cell in cells.unique()})


def _read_plain(path: Path) -> pd.DataFrame:
    """A clean table under names that we know, quickly. Raises ValueError if it needs a thorough reading."""
    table = pd.read_csv(path, dtype=_PLAIN_KINDS, na_filter=False, skipinitialspace=True)
    known = set(table) <= set(_PLAIN_KINDS)
    table = table.rename(columns=_PLAIN_NAMES)
    if "time_ms" in table:
        table = table.rename(columns={"time_ms": "time_s"}).assign(time_s=lambda own: own["time_s"] / 1000)
    no_surplus = isinstance(table.index, pd.RangeIndex)  # pandas makes an index of surplus cells
    if not (known and no_surplus and table.columns.is_unique and set(POINT) <= set(table)):
        raise ValueError
    names = {name: _mapped(table[name], as_typed) for name in ("id", "file") if name in table}
    if any((cells == "").any() for cells in names.values()):  # perhaps a row of totals
        raise ValueError
    return table.assign(**names).set_axis(table.index + 2)


def _read_table(source: Path | pd.DataFrame, columns: Choices) -> pd.DataFrame:
    if isinstance(source, Path) and columns == _ROCCA:  # the user has named no column
        with suppress(ValueError, OSError, EOFError):
            return _read_plain(source)
    try:
        return read_columns(source, POINT, optional=["id", "file"], columns=columns)
    except WrongTable as error:
        if isinstance(source, Path) and not is_workbook(source):
            with suppress(ValueError):
                return _read_list(source)
        raise InputError(f"{error} A contour without times must be one column of plain numbers.") from error


def _relative(name: str) -> str:
    """A name under which a recording's exports stay within the result folder."""
    parts = re.split(r"[/\\]", re.sub(r"^\w:(?=[/\\])", "", name))
    return "/".join(part for part in parts if part not in ("", ".", "..")) or "unnamed"


def _read_points(source: Path | pd.DataFrame, name: str, columns: Choices) -> pd.DataFrame:
    """Points with their `contour_id`, which is `name` if the source holds only one, and any `file`."""
    is_ctr = isinstance(source, Path) and source.suffix.lower() == ".ctr"
    table = _read_ctr(Path(source)) if is_ctr else _read_table(source, columns)
    where = source if isinstance(source, Path) else "The table of contours"
    table = table[~(table["frequency_hz"] <= 0) & table["frequency_hz"].notna()]  # a tracer's gaps
    faults = {f"has no {column}": table[column] == "" for column in ("id", "file") if column in table}
    faults["needs a time and a frequency"] = ~np.isfinite(table[POINT]).all(axis=1)
    faults["lies before the start of its recording"] = (table["time_s"] < 0) & ("file" in table)
    for fault, rows in faults.items():
        if rows.any():
            raise InputError(f"{where}, row {rows.idxmax()} {fault}.")
    if table.empty:
        raise InputError(f"{where} holds no points.")
    kept = table[table.columns.intersection(["file", "untimed", *POINT])]
    if "id" not in table:
        table = table.assign(id=table.get("file", name))
        if (back := table.groupby("id")["time_s"].diff() < 0).any():
            raise InputError(
                f"{where}, row {back.idxmax()}: time runs backwards. If there are several contours, "
                "name the column that tells them apart with --column id NAME."
            )
    elif "file" not in table and isinstance(source, Path) and source.name == "contours.csv":
        with suppress(InputError):  # ours, whose recordings the calls beside it name
            calls = read_columns(source.with_name("calls.csv"), ["id", "file"]).drop_duplicates("id")
            if (files := table["id"].map(calls.set_index("id")["file"])).notna().all():
                kept = kept.assign(file=files)
    return kept.assign(contour_id=table["id"], source=name)


def _named(given: Paths) -> dict[str, Path]:
    """Each file once, by its path from the folder that holds them all."""
    roots = [Path(os.path.abspath(root)) for root in _roots(given)]
    paths = [path for root in roots for path in (_tables_below(root) if root.is_dir() else [root])]
    if not paths:
        raise InputError(f"No contours (.ctr files or tables) were found in {listed(roots)}.")
    base = os.path.commonpath([root if root.is_dir() else root.parent for root in roots])
    return {path.relative_to(base).as_posix(): path for path in paths}


def _refuse_tangled(points: pd.DataFrame) -> None:
    """Several contours under one id show as a line that leaps to and fro."""
    same = points["contour_id"] == points["contour_id"].shift()
    leaps = (
        same & (points["time_s"].diff().abs() < _LEAP_S) & (points["frequency_hz"].pct_change().abs() > _LEAP)
    )
    if leaps.mean() > _TANGLED:
        raise InputError(
            f"Several contours seem to share an id, such as {points['contour_id'][leaps].iloc[0]!r}. "
            "Give each its own, or name the right column with --column id NAME or --column file NAME."
        )


def _joined(tables: Iterable[pd.DataFrame], unread: dict[str, str]) -> Traces:
    points = pd.concat(tables, ignore_index=True)
    if "untimed" in points:
        log.warning(
            f"Some files give no times, so their points are taken to lie {_USUAL_STEP_S:g} s apart: "
            f"{listed(points['source'][points['untimed'].notna()].unique(), 3)}. If not, add a column time_s."
        )
    if points["source"].nunique() > 1:  # each table may count its contours from 1
        own = points["contour_id"] == points["source"]
        points["contour_id"] = points["contour_id"].where(own, points["source"] + "/" + points["contour_id"])
    if clips := "file" not in points:
        points["time_s"] -= points.groupby("contour_id")["time_s"].transform("min")
        points["file"] = points["contour_id"]
    elif (nameless := points["file"].isna()).any():
        raise InputError(f"{points['source'][nameless].iloc[0]} has no column 'file', unlike other tables.")
    points["file"] = _mapped(points["file"], _relative)
    ordered = points[["file", "contour_id", *POINT]].sort_values(
        ["file", "contour_id", "time_s"], ignore_index=True
    )
    _refuse_tangled(ordered)
    return Traces(ordered, clips, unread)


def read_traces(given: Paths | pd.DataFrame, columns: Columns = None) -> Traces:
    """Read a table of points, or files and folders of such. A bad file among good ones is skipped."""
    sources = {"contour": given} if isinstance(given, pd.DataFrame) else _named(given)
    tables, unread = [], {}
    with choosing(columns) as chosen:
        if "frequency_hz" not in chosen:  # a table without this column is read by the usual names
            chosen |= _ROCCA
            chosen.found |= set(_ROCCA)
        for name, source in progress(sources.items(), "Reading contours", len(sources)):
            try:
                tables.append(_read_points(source, name, chosen))
            except InputError as error:
                unread[name] = str(error)
        if not tables:
            searched = any(root.is_dir() for root in _roots([] if isinstance(given, pd.DataFrame) else given))
            raise InputError(
                "No audio files or contours were found. " * searched + next(iter(unread.values()))
            )
    if unread:
        log.warning(f"Files that are skipped ({len(unread)}): {listed(unread.values(), 5)}")
    return _joined(tables, unread)
