"""Annotations from a file or a folder, each tied to its recording."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Self

import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.audio import SUFFIXES
from dolphinlab.files.formats import read_file
from dolphinlab.files.names import FileNames
from dolphinlab.files.tables import WrongTable, column_key, read_table
from dolphinlab.progress import progress

COLUMNS = ["file", "onset_s", "offset_s", "type", "source", "row"]
_TABLE_SUFFIXES = {".txt", ".csv", ".tsv", ".xlsx", ".xlsm"}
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


def annotation_files(path: Path) -> list[Path]:
    """The files to read for `path`. In a result folder, the other tables only repeat calls.csv."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if not path.is_dir():
        return [path]
    results = {
        calls.parent for calls in path.rglob("calls.csv") if (calls.parent / "recordings.csv").exists()
    }
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _TABLE_SUFFIXES
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        and (file.name == "calls.csv" or results.isdisjoint(file.parents))
    )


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
    return table.assign(file=files, source=str(path), row=table.index), spellings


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


def read_annotations(
    path: str | os.PathLike[str], recordings: Iterable[str] | None = None, *, whole_clips: bool = False
) -> pd.DataFrame:
    """Read a calls table, a Raven table, an Audacity label track, or a folder of them.

    `source` and `row` tell where each call stands. `file` is spelt as in `recordings` where it is among
    them. `attrs["files"]` lists every recording covered, also those without calls.
    """
    path = Path(os.path.abspath(Path(path).expanduser()))
    root = path if path.is_dir() else path.parent

    @cache
    def beside(folder: Path) -> FileNames:
        return FileNames(name for name in os.listdir(folder) if Path(name).suffix.lower() in SUFFIXES)

    tables, errors = [], []
    spellings: dict[str, list[str]] = {}
    for file in progress(annotation_files(path), "Reading annotations"):
        try:
            table, covered = _read_named(file, root, beside(file.parent), whole_clips)
        except InputError as error:
            errors.append(error)
        else:
            tables.append(table)
            spellings |= covered
    if not tables:
        nothing = WrongTable(f"{path} holds no calls table, Raven table or Audacity labels.")
        raise min([*errors, nothing], key=lambda error: isinstance(error, WrongTable))
    for problem in errors:
        log.warning(f"Skipped: {problem}")
    names = _identify(spellings, FileNames(() if recordings is None else recordings))
    calls = pd.concat([table for table in tables if len(table)] or tables[:1])
    calls["file"] = calls["file"].map(names).astype(str)
    text = calls.select_dtypes(exclude=["number", "bool"]).columns
    calls = _drop_copies(calls.fillna(dict.fromkeys(text, "")))
    _note_lookalikes(calls["type"].unique(), path)
    calls = calls[[*COLUMNS, *calls.columns.drop(COLUMNS)]]
    calls.attrs = {"files": _Names(dict.fromkeys(names.values()))}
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
