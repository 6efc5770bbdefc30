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
from dolphinlab.files.columns import Choices, Columns, InDoubt, choosing, read_sheet
from dolphinlab.files.formats import Marks, read_marks
from dolphinlab.files.names import FileNames, is_sound_name, sound_named, sounds_of_table
from dolphinlab.files.tables import WrongTable, column_key, read_table
from dolphinlab.files.timing import is_raven
from dolphinlab.progress import progress
from dolphinlab.wording import listed

COLUMNS = ["file", "onset_s", "offset_s", "type", "source", "row"]
_TABLE_SUFFIXES = {".txt", ".csv", ".tsv", ".xlsx", ".xlsm", ".textgrid"}
# Annotations that we do not read. A recording that has only such a file is not a silent one.
_OTHER_SUFFIXES = {".eaf", ".svl", ".lab", ".xls", ".ods", ".numbers", ".mat", ".json", ".xml"}
_TIME_COLUMN = re.compile("onset|start|begin")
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


def _folder_of(file: Path, root: Path) -> str:
    return "".join(f"{part}/" for part in file.parent.relative_to(root).parts)


def _refuse_unknown_file_column(marks: Marks, own: str, is_recording: bool, known: FileNames) -> None:
    """A table without a file column describes one recording, unless another column names recordings."""
    if marks.sheet is None:
        return
    columns = {key: key for key in marks.sheet.header if key in marks.calls and key not in marks.sheet.theirs}
    if marks.sheet.theirs.get("type") == "name" and not marks.sheet.chosen("type"):
        columns["name"] = "type"
    for key, column in columns.items():
        cells = {cell for cell in marks.calls[column].tolist() if isinstance(cell, str) and cell}
        sounds = set(filter(is_sound_name, cells))
        if known.suffixes:
            named = {cell for cell in cells if not cell.isdigit() and known.fits(cell)}
            sounds |= named if len(named) > 1 or not is_recording else set()
        if len(sounds) > 1 or (sounds and not FileNames([own]).fits(min(sounds))):
            name = repr(marks.sheet.header[key])
            raise marks.sheet.doubt(
                f"{name} seems to name sound files. Give --column file {name}, or remove that column."
            )
    if known.suffixes and not is_recording and len(marks.calls):
        log.warning(
            f"{marks.sheet.source} has no column 'file', and no recording has its name. "
            f"{marks.sheet.listing()} Name the column with --column file NAME."
        )


def _refuse_sequence_time(marks: Marks, named: Iterable[str], own: str | None) -> None:
    """Raven names a table after the first of its files. If all calls are in another, it came later."""
    if own and marks.sheet and is_raven(marks.sheet) and not any(marks.sheet.cells.get("file_offset_s", ())):
        for name in (name for name in named if name and not FileNames([own]).fits(Path(name).name)):
            raise InputError(
                f"{marks.sheet.source} is named after {own}, but its calls are in {name}, so it may span "
                "several sound files. In Raven, add the measurement File Offset (s)."
            )


def _place(marks: Marks, path: Path, root: Path, beside: FileNames, known: FileNames) -> dict[str, list[str]]:
    """Name each call's recording. Returns those covered, with the spellings to look for, surest first."""
    folder = _folder_of(path, root)
    raven = "selection" in marks.calls or bool(marks.sheet and is_raven(marks.sheet))
    names = marks.calls["file"].tolist() if "file" in marks.calls else [""] * len(marks.calls)
    covered = dict.fromkeys(_analysed(path), "") | marks.named
    guess, stems = sounds_of_table(path.stem)
    own = next((stem for stem in stems if beside.fits(stem) or known.fits(stem)), None)
    if "file" not in marks.calls or (not covered and (raven or own or guess != path.stem)):
        covered[""] = ""
    if "" in names and len(covered) > 1:
        raise InputError(f"{path}, row {marks.calls.index[names.index('')]} names no sound file.")
    _refuse_sequence_time(marks, covered, own)
    places, spellings = {}, {}
    for name, full_path in covered.items():
        typed = sound_named(name) or beside.find(own or guess) or own or guess
        places[name] = typed if ("/" in typed and raven) or re.match(r"/|\w:/", typed) else folder + typed
        located = [full_path, f"{path.parent.as_posix()}/{typed}"] if raven or not name else []
        spellings[places[name]] = [*filter(None, located), places[name], typed]
    if "" in covered:
        _refuse_unknown_file_column(marks, own or guess, bool(own), known)
    files = pd.Series([places[name] for name in names], marks.calls.index, str)
    marks.calls = marks.calls.assign(file=files, source=str(path), row=marks.calls.index)
    marks.unmarked, marks.one_recording = [places[name] for name in marks.unmarked], "" in covered
    return spellings


def _identify(spellings: Mapping[str, list[str]], known: FileNames) -> dict[str, str]:
    """The known name of each recording. A namesake in another folder never displaces the one in place."""
    found = {name: next(filter(None, map(known.find, ways)), name) for name, ways in spellings.items()}
    in_place = {name for name in found if PurePosixPath(name).parent == PurePosixPath(found[name]).parent}
    taken = {found[name] for name in in_place}
    return {name: name if name not in in_place and match in taken else match for name, match in found.items()}


def _drop_copies(calls: pd.DataFrame) -> pd.DataFrame:
    """Count a call once where two files or two annotators give it, as a Raven table and its twin do."""
    sources = calls["source"]
    if "annotator" in calls:
        sources = sources + " (" + calls["annotator"] + ")"
    if (shared := sources.groupby(calls["file"]).nunique() > 1).any():
        first, second, *_ = sources[calls["file"] == shared.idxmax()].unique()
        log.warning(
            f"{shared.sum()} recordings are annotated several times, such as {shared.idxmax()} in "
            f"{first} and {second}. Their calls are pooled; identical ones count once."
        )
        keys = [calls["file"], calls["onset_s"].round(4), calls["offset_s"].round(4), calls["type"]]
        calls = calls[sources == sources.groupby(keys).transform("first")]
    return calls.reset_index(drop=True)


def _note_lookalikes(types: Iterable[str], path: Path) -> None:
    """Labels stay as typed, since song syllables use both a and A; but Rise beside rise may be a slip."""
    first: dict[str, str] = {}
    for name in types:
        if len(key := column_key(name)) > 2 and first.setdefault(key, name) != name:
            log.warning(f"{path}: {first[key]!r} and {name!r} count as different types.")


def _check_labels(files: Mapping[Path, Marks]) -> None:
    """Calls may lack labels, but not because we overlooked the column that holds them."""
    for marks in files.values():
        if marks.unknown_labels and marks.sheet:
            text = (
                f"no column is known to hold the calls' types. If {listed(map(repr, marks.unknown_labels))} "
                "does, give --column type NAME."
            )
            if "type" not in marks.sheet.theirs and any(any(other.calls["type"]) for other in files.values()):
                raise marks.sheet.doubt(f"other tables have labels, but here {text}")
            marks.sheet.say(f"{text} {marks.sheet.listing()}")


def _recordings_of(file: Path, root: Path, known: FileNames, choices: Choices) -> set[str]:
    """The recordings that a file is about although it gave no calls: by its rows, or else by its name."""
    folder, names = _folder_of(file, root), sounds_of_table(file.stem)[1]
    with suppress(InputError):
        sheet = read_sheet(file, ["file"], ["context"], Choices(choices)) if _is_table(file) else None
        if sheet and any(map(_TIME_COLUMN.match, sheet.header)) and "context" not in sheet.theirs:
            names = list(map(sound_named, sheet.cells["file"].unique()))
    found = set()
    for name in filter(None, names):
        with suppress(InputError):  # it could mean several
            found.add(known.find(folder + name) or known.find(name) or "")
    return found - {""}


def _unread(
    path: Path, errors: Mapping[Path, InputError], covered: set[str], recordings: list[str], choices: Choices
) -> tuple[set[str], set[str]]:
    """The recordings whose annotations in a folder were not all read, and those of which we cannot tell."""
    files, closed = _files_below(path)
    known, uncovered = FileNames([*recordings, *covered]), set(recordings) - covered
    unread, unplaced = set(), bool(closed)
    for folder in closed:
        log.warning(f"Skipped: {folder.filename} cannot be read: {folder.strerror}.")
    for file, error in errors.items():
        log.warning(f"Skipped: {error}")
        about = _recordings_of(file, path, known, choices)
        if isinstance(error, WrongTable):  # beside a table that was read, it is likely to hold something else
            unread |= about & uncovered
        else:
            unread |= about
            unplaced |= not about
    for file in files:
        if file.suffix.lower() in _OTHER_SUFFIXES and (
            about := _recordings_of(file, path, known, choices) & uncovered
        ):
            log.warning(f"Skipped: {file} is not a table, an Audacity label track or a TextGrid.")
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
    """Read a table of calls, an Audacity label track, a TextGrid, or a folder of them, less `ignore`.

    `source` and `row` tell where each call stands. `file` is spelt as in `recordings` where it is among
    them. `attrs["files"]` lists every recording covered, also those without calls. `attrs["unread"]` lists
    those whose annotations were not read, and `attrs["doubtful"]` those that a skipped file may be about.
    Where given, `low_hz`, `high_hz` and `channel` (from 1) are numbers. `columns` maps our names to theirs.
    """
    path = Path(os.path.abspath(Path(path).expanduser()))
    root = path if path.is_dir() else path.parent

    @cache
    def beside(folder: Path) -> FileNames:
        return FileNames(name for name in os.listdir(folder) if Path(name).suffix.lower() in SUFFIXES)

    ignored = {os.path.realpath(file) for file in ignore} if path.is_dir() else set()
    files = [file for file in annotation_files(path) if os.path.realpath(file) not in ignored]
    given = [] if recordings is None else list(recordings)
    known, read, errors = FileNames(given), {}, {}
    spellings: dict[str, list[str]] = {}
    with choosing(columns) as choices:
        for file in progress(files, "Reading annotations"):
            try:
                marks = read_marks(file, choices, whole_clips, in_folder=path.is_dir())
                spellings |= _place(marks, file, root, beside(file.parent), known)
                read[file] = marks
            except InDoubt:
                raise
            except InputError as error:
                errors[file] = error
        if not read:
            nothing = WrongTable(f"{path} holds no table of calls, Audacity labels or TextGrid.")
            raise min([*errors.values(), nothing], key=lambda error: isinstance(error, WrongTable))
    _check_labels(read)
    names = _identify(spellings, known)
    unread, doubtful = set[str](), set[str]()
    if path.is_dir():
        unread, doubtful = _unread(path, errors, set(names.values()), given, choices)
    elif read[path].one_recording:  # a table that is named after one recording says nothing of the others
        unread = set(given) - set(names.values())
    unread |= {names[name] for marks in read.values() for name in marks.unmarked}
    tables = [marks.calls for marks in read.values()]
    calls = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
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
            + " If the table spans several sound files, add Begin File and File Offset (s) in Raven."
            * (call.onset_s >= call.end_s and "selection" in late)
        )
    if len(late) > 20:
        log.warning(f"{len(late) - 20} more annotations end after their audio.")
    within = annotations.assign(offset_s=annotations["offset_s"].clip(upper=ends_s))
    return within.drop(late.index[late["onset_s"] >= late["end_s"]])
