"""Annotations from a file or a folder, each tied to its recording."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Self

import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.audio import SUFFIXES
from dolphinlab.files.claims import RUN
from dolphinlab.files.columns import Columns
from dolphinlab.files.formats import read_file
from dolphinlab.files.metadata import CONTEXT_COLUMNS
from dolphinlab.files.names import FileNames
from dolphinlab.files.tables import WrongTable, column_key, read_table
from dolphinlab.progress import progress

COLUMNS = ["file", "onset_s", "offset_s", "type", "source", "row"]
_TABLE_SUFFIXES = {".txt", ".csv", ".tsv", ".xlsx", ".xlsm"}
# Annotations that we do not read. A recording that has only such a file is not a silent one.
_OTHER_SUFFIXES = {".textgrid", ".eaf", ".svl", ".lab", ".xls", ".ods", ".numbers", ".mat", ".json", ".xml"}
_FILE_COLUMNS = ("file", "filename", "file_name", "begin_file", "begin_path", "recording")
_TIME_COLUMN = re.compile("onset|start|begin")
_NAME_ENDING = re.compile(
    r"(?:\.Table\.\d+|\.Band\.Limited\.Energy\.Detector|\.BirdNET\.\w+(?:\.table)?)?"
    r"(?:[._ -](?:selections?|labels?|annotations?|audacity|raven))*$",
    re.IGNORECASE,
)
_ROUNDING_S = 0.01  # a time may pass the end of its audio by this much unremarked
log = logging.getLogger("dolphinlab")


class _Names(list[str]):
    """pandas copies `attrs` deeply at every step, which for thousands of names would outweigh the step."""

    def __deepcopy__(self, memo: dict) -> Self:
        return self


def _files_below(folder: Path) -> tuple[list[Path], list[OSError]]:
    """The visible files, and the subfolders that cannot be opened. Results only repeat their calls.csv."""
    files: list[Path] = []
    errors: list[OSError] = []
    results: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        if {"calls.csv", "recordings.csv"} <= set(names) or (RUN in names and Path(parent) != folder):
            results.add(Path(parent))
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(parent, name) for name in names if not name.startswith((".", "~$"))]
    return sorted(f for f in files if f.name == "calls.csv" or results.isdisjoint(f.parents)), errors


def _is_table(file: Path) -> bool:
    return file.suffix.lower() in _TABLE_SUFFIXES and file.name != "recordings.csv"


def annotation_files(path: Path) -> list[Path]:
    """The files to read for `path`."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    return list(filter(_is_table, _files_below(path)[0])) if path.is_dir() else [path]


def was_analysed(recordings: pd.DataFrame) -> pd.Series:
    """Which rows of a recordings.csv were searched for calls. A user's own table need not give a status."""
    return recordings.get("status", pd.Series("", recordings.index, str)).str.lower().str.match("ok|$")


def _analysed(path: Path) -> list[str]:
    """The recordings that a run searched for the calls in this table."""
    listed = path.with_name("recordings.csv")
    if path.name != "calls.csv" or not listed.is_file():
        return []
    recordings = read_table(listed, required=("file",))
    return list(recordings["file"][was_analysed(recordings)])


def _raven_sounds(table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The name and the full path of each selection's sound file, as far as the table gives them."""
    paths = [path.replace("\\", "/") for path in table["begin_path"].tolist()]
    names = table["file"].tolist() if "file" in table else [path.rpartition("/")[2] for path in paths]
    if len(set(names)) < len(set(paths)) and all(paths):
        shared = [len(set(level)) > 1 for level in zip(*(path.split("/") for path in paths))].index(True)
        names = ["/".join(path.split("/")[shared:]) for path in paths]
    return names, paths


def _read_named(
    path: Path, root: Path, beside: FileNames, whole: bool
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """One file's calls, and each recording that it covers with the spellings to look for, surest first."""
    table, silent = read_file(path, whole)
    folder = "".join(f"{part}/" for part in path.parent.relative_to(root).parts)
    raven = "selection" in table or "begin_path" in table
    stem = _NAME_ENDING.sub("", path.stem) or path.stem
    names = table["file"].tolist() if "file" in table else [""] * len(table)
    names, paths = _raven_sounds(table) if "begin_path" in table else (names, [""] * len(names))
    covered = dict.fromkeys([*_analysed(path), *silent], "") | dict(zip(names, paths))
    if not covered and (raven or "file" not in table):
        covered[""] = ""
    if "" in covered and len(covered) > 1:
        raise InputError(f"{path}, row {table.index[names.index('')]} names no sound file.")
    places, spellings = {}, {}
    for name, full_path in covered.items():
        typed = name.replace("\\", "/") or beside.find(path.stem) or beside.find(stem) or stem
        places[name] = typed if ("/" in typed and raven) or re.match(r"/|\w:/", typed) else folder + typed
        located = [full_path, f"{path.parent.as_posix()}/{typed}"] if raven or not name else []
        spellings[places[name]] = [*filter(None, located), places[name], typed, name or path.stem]
    files = pd.Series([places[name] for name in names], table.index, str)
    table = table.assign(file=files, source=str(path), row=table.index)
    table.attrs["one_recording"] = "" in covered
    return table, spellings


def _identify(spellings: Mapping[str, list[str]], known: FileNames) -> dict[str, str]:
    """The known name of each recording. A namesake in another folder never displaces the one in place."""
    found = {name: next(filter(None, map(known.find, ways)), name) for name, ways in spellings.items()}
    in_place = {name for name in found if PurePosixPath(name).parent == PurePosixPath(found[name]).parent}
    taken = {found[name] for name in in_place}
    return {name: name if name not in in_place and match in taken else match for name, match in found.items()}


def _drop_copies(calls: pd.DataFrame) -> pd.DataFrame:
    """Count a call once where two files hold it, as a Raven table and its Audacity twin do."""
    if (shared := calls.groupby("file")["source"].nunique() > 1).any():
        sources = calls["source"][calls["file"] == shared.idxmax()].unique()
        log.warning(
            f"{shared.sum()} recordings are annotated in several files, such as {shared.idxmax()} in "
            f"{sources[0]} and {sources[1]}. Their calls are pooled; identical ones count once."
        )
        keys = [calls["file"], calls["onset_s"].round(4), calls["offset_s"].round(4), calls["type"]]
        calls = calls[calls["source"] == calls.groupby(keys)["source"].transform("first")]
    return calls.reset_index(drop=True)


def _note_lookalikes(types: Iterable[str], path: Path) -> None:
    """Labels stay as typed, since song syllables use both a and A; but Rise beside rise may be a slip."""
    first: dict[str, str] = {}
    for name in types:
        if len(key := column_key(name)) > 2 and first.setdefault(key, name) != name:
            log.warning(f"{path}: {first[key]!r} and {name!r} count as different types.")


def _recordings_of(file: Path, root: Path, known: FileNames) -> set[str]:
    """The recordings that a file is about although it gave no calls: by its rows, or else by its name."""
    folder = "".join(f"{part}/" for part in file.parent.relative_to(root).parts)
    names = [file.stem, _NAME_ENDING.sub("", file.stem)]
    with suppress(InputError):
        table = read_table(file, [_FILE_COLUMNS]) if _is_table(file) else pd.DataFrame()
        if any(map(_TIME_COLUMN.match, table)) and table.columns.intersection(CONTEXT_COLUMNS).empty:
            names = list(table[table.columns.intersection(_FILE_COLUMNS)[0]].unique())
    found = set()
    for name in filter(None, names):
        with suppress(InputError):  # it could mean several
            found.add(known.find(folder + name) or known.find(name) or "")
    return found - {""}


def _unread(
    path: Path, errors: Mapping[Path, InputError], covered: set[str], recordings: list[str]
) -> tuple[set[str], set[str]]:
    """The recordings whose annotations in a folder were not all read, and those of which we cannot tell."""
    files, closed = _files_below(path)
    known, uncovered = FileNames([*recordings, *covered]), set(recordings) - covered
    unread, unplaced = set(), bool(closed)
    for folder in closed:
        log.warning(f"Skipped: {folder.filename} cannot be read: {folder.strerror}.")
    for file, error in errors.items():
        log.warning(f"Skipped: {error}")
        about = _recordings_of(file, path, known)
        if isinstance(error, WrongTable):  # beside a table that was read, it is likely to hold something else
            unread |= about & uncovered
        else:
            unread |= about
            unplaced |= not about
    for file in files:
        if file.suffix.lower() in _OTHER_SUFFIXES and (
            about := _recordings_of(file, path, known) & uncovered
        ):
            log.warning(f"Skipped: {file} is not a calls table, a Raven table or an Audacity label track.")
            unread |= about
    return unread, uncovered - unread if unplaced else set()


def read_annotations(
    path: str | os.PathLike[str],
    recordings: Iterable[str] | None = None,
    *,
    whole_clips: bool = False,
    ignore: Iterable[Path] = (),
    columns: Columns = None,
) -> pd.DataFrame:
    """Read a calls table, a Raven table, an Audacity label track, or a folder of them, less `ignore`.

    `source` and `row` tell where each call stands. `file` is spelt as in `recordings` where it is among
    them. `attrs["files"]` lists every recording covered, also those without calls. `attrs["unread"]` lists
    those whose annotations were not read, and `attrs["doubtful"]` those that a skipped file may be about.
    """
    path = Path(os.path.abspath(Path(path).expanduser()))
    root = path if path.is_dir() else path.parent

    @cache
    def beside(folder: Path) -> FileNames:
        return FileNames(name for name in os.listdir(folder) if Path(name).suffix.lower() in SUFFIXES)

    ignored = {os.path.realpath(file) for file in ignore} if path.is_dir() else set()
    files = [file for file in annotation_files(path) if os.path.realpath(file) not in ignored]
    tables, errors = [], {}
    spellings: dict[str, list[str]] = {}
    for file in progress(files, "Reading annotations"):
        try:
            table, covered = _read_named(file, root, beside(file.parent), whole_clips)
        except InputError as error:
            errors[file] = error
        else:
            tables.append(table)
            spellings |= covered
    if not tables:
        nothing = WrongTable(f"{path} holds no calls table, Raven table or Audacity labels.")
        raise min([*errors.values(), nothing], key=lambda error: isinstance(error, WrongTable))
    listed = [] if recordings is None else list(recordings)
    names = _identify(spellings, FileNames(listed))
    if path.is_dir():
        unread, doubtful = _unread(path, errors, set(names.values()), listed)
    else:  # a table that is named after one recording says nothing of the others
        unread, doubtful = (
            set(listed) - set(names.values()) if tables[0].attrs["one_recording"] else set(),
            set(),
        )
    calls = pd.concat([table for table in tables if len(table)] or tables[:1])
    calls["file"] = calls["file"].map(names).astype(str)
    text = calls.select_dtypes(exclude=["number", "bool"]).columns
    calls = _drop_copies(calls.fillna(dict.fromkeys(text, "")))
    _note_lookalikes(calls["type"].unique(), path)
    calls = calls[[*COLUMNS, *calls.columns.drop(COLUMNS)]]
    calls.attrs = {
        "files": _Names(dict.fromkeys(names.values())),
        "unread": _Names(sorted(unread)),
        "doubtful": _Names(sorted(doubtful)),
    }
    return calls


def check_ends(annotations: pd.DataFrame, durations_s: Mapping[str, float] | pd.Series) -> pd.DataFrame:
    """Name by row the annotations that outlast their audio, and return only what lies within it."""
    ends_s = annotations["file"].map(durations_s).astype(float)
    late = annotations.assign(end_s=ends_s)[annotations["offset_s"] > ends_s + _ROUNDING_S]
    for call in late.head(20).itertuples():
        log.warning(
            f"{call.source}, row {call.row} ends at {call.offset_s:g} s, but {call.file} ends at "
            f"{call.end_s:g} s. It is {'left out' if call.onset_s >= call.end_s else 'cut there'}."
        )
    if len(late) > 20:
        log.warning(f"{len(late) - 20} more annotations end after their audio.")
    within = annotations.assign(offset_s=annotations["offset_s"].clip(upper=ends_s))
    return within.drop(late.index[late["onset_s"] >= late["end_s"]])
