"""Calls as Raven selection tables and Audacity label tracks."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.claims import read_run
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.ownership import adopt, lock, unrecorded, update
from dolphinlab.files.tables import UNTYPED, numbers, protect, read_table
from dolphinlab.progress import progress

ALL_SELECTIONS = "all.selections.txt"  # outside raven/, where it would hold every call a second time
OUTPUTS = ("raven/**/*.selections.txt", "audacity/**/*.txt", ALL_SELECTIONS)

_RAVEN_HEADER = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
    "Begin File\tFile Offset (s)\tAnnotation\tKind\tConfidence\tID"
)


def _cell(value: object) -> str:
    return "" if pd.isna(value) else protect(re.sub(r"[\t\r\n]", " ", str(value)))


def _raven_cell(value: object) -> str:
    cell = _cell(value)
    # Spreadsheets would take the opening quote for their own.
    return '"' + cell.replace('"', '""') + '"' if cell.startswith('"') else cell


def _raven_row(number: int, call: Any, channel: int, ending: str, earlier_s: float = 0.0) -> str:
    times = f"{earlier_s + call.onset_s:.6f}\t{earlier_s + call.offset_s:.6f}"
    place = f"{call.low_hz:.1f}\t{call.high_hz:.1f}\t{_raven_cell(call.file)}\t{call.onset_s:.6f}"
    facts = "\t".join(map(_raven_cell, (call.type, call.kind, call.confidence, call.id)))
    return f"{number}\tSpectrogram 1\t{channel}\t{times}\t{place}\t{facts}{ending}"


def _audacity_label(call: Any) -> str:
    band = f"\\\t{call.low_hz:.6f}\t{call.high_hz:.6f}\n"
    return f"{call.onset_s:.6f}\t{call.offset_s:.6f}\t{_cell(call.type)}\n{band}"


def export_names(file: str) -> tuple[str, str]:
    """A recording's Raven table and Audacity track. The suffix is kept, so a.wav and a.flac stay apart."""
    return f"raven/{file}.selections.txt", f"audacity/{file}.txt"


def texts(calls: pd.DataFrame, recordings: pd.DataFrame) -> dict[str, str]:
    """By file name: a Raven table and an Audacity track for each analysed recording, and one table of all.

    Raven can open the sound only if `recordings` has a `path`, from `with_paths`. Format 1 had none.
    """
    analysed = recordings[recordings["status"].str.startswith("ok")]
    if strays := set(calls["file"].tolist()).difference(analysed["file"].tolist()):
        raise InputError(f"There are calls in {min(strays)}, which is not among the analysed recordings.")
    if outside := [name for name in analysed["file"] if Path(name).anchor or ".." in Path(name).parts]:
        raise InputError(f"The recording {outside[0]} would be exported outside its folder.")
    columns = ["file", "onset_s", "offset_s", "low_hz", "high_hz", "type", "kind", "confidence", "id"]
    calls = calls.reindex(columns=columns).sort_values("onset_s", kind="stable")
    # Both programs need a band, and most readers a label.
    nyquist_hz = calls["file"].map(analysed.set_index("file")["sample_rate_hz"].astype(float) / 2)
    calls["low_hz"] = calls["low_hz"].fillna(0.0)
    calls["high_hz"] = calls["high_hz"].fillna(nyquist_hz).clip(lower=calls["low_hz"] + 0.1)
    calls["type"] = [UNTYPED if pd.isna(name) or name == "" else name for name in calls["type"].tolist()]
    by_file = defaultdict(list)
    for call in calls.itertuples():
        by_file[call.file].append(call)
    located = "path" in analysed
    header = _RAVEN_HEADER + ("\tBegin Path\n" if located else "\n")
    files, all_rows, earlier_s = {}, [header], 0.0
    for recording in progress(analysed.itertuples(), "Exporting", len(analysed)):
        own, channel = by_file[recording.file], int(float(recording.channel))
        ending = f"\t{_raven_cell(recording.path)}\n" if located else "\n"
        rows = [_raven_row(number, call, channel, ending) for number, call in enumerate(own, 1)]
        if pd.notna(recording.sample_rate_hz) or pd.isna(recording.duration_s):  # a lone contour has no sound
            raven, audacity = export_names(recording.file)
            files[raven], files[audacity] = "".join([header, *rows]), "".join(map(_audacity_label, own))
        all_rows += [
            _raven_row(n, call, channel, ending, earlier_s) for n, call in enumerate(own, len(all_rows))
        ]
        known = pd.notna(recording.duration_s)  # it is not, in a study of contours
        earlier_s += float(recording.duration_s) if known else max([0, *(call.offset_s for call in own)])
    return files | {ALL_SELECTIONS: "".join(all_rows)}


def with_paths(recordings: pd.DataFrame, folder: Path, run: Mapping[str, Any]) -> pd.DataFrame:
    """Add the `path` of each recording that a run has read. Only that of an array is relative to `folder`."""
    paths = {
        name.strip(): os.fsencode(os.path.abspath(folder / facts["path"])).decode(errors="replace")
        for name, facts in run.get("audio", {}).items()
        if facts["sha256"]
    }
    return recordings.assign(path=recordings["file"].str.strip().map(paths)) if paths else recordings


def read_recordings(folder: Path) -> pd.DataFrame:
    path, measures = folder / "recordings.csv", ("duration_s", "sample_rate_hz", "channel")
    recordings = read_table(path, required=("file", "status", *measures))
    recordings = recordings.assign(**{name: numbers(recordings, name, path) for name in measures})
    with suppress(InputError, KeyError, TypeError, AttributeError):  # a damaged run.json costs only the paths
        return with_paths(recordings, folder, read_run(folder))
    return recordings


def recognise(folder: Path) -> None:
    """Find our own exports in a folder that has no record of them, such as one of format 1.

    They are those that equal what we would have written, at any stage of the review.
    """
    recordings = read_recordings(folder)
    names = [name for file in recordings["file"] for name in export_names(file)]
    unknown = unrecorded(folder, [ALL_SELECTIONS, *names])
    for calls in Corrections(folder).stages() if unknown else ():
        if ALL_SELECTIONS not in unknown:  # then only a few recordings are left to look at
            recordings = recordings[
                [not unknown.isdisjoint(export_names(file)) for file in recordings["file"]]
            ]
            calls = calls[calls["file"].isin(recordings["file"])]
        for table in (recordings.drop(columns="path", errors="ignore"), recordings):
            written = texts(calls, table) if unknown else {}
            unknown -= adopt(folder, {name: text for name, text in written.items() if name in unknown})
        if not unknown:
            break


def refresh(folder: Path) -> tuple[pd.DataFrame, set[str]]:
    """Bring a result folder's exports up to date. Returns the calls, and the edited files that were kept."""
    if not (folder / "calls.csv").exists():
        raise InputError(f"{folder} is not a result folder of discover or annotate: it has no calls.csv.")
    with lock(folder, "files"):  # from reading to writing, so that an older export never follows a newer one
        recognise(folder)
        calls = Corrections(folder).calls()
        return calls, update(folder, texts(calls, read_recordings(folder)))
