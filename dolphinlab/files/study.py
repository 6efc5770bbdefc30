"""A study from the user's files: calls, what lies beside them, and metadata."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from dolphinlab.comparison.expressions import elements
from dolphinlab.comparison.study import Study, listed, make_study
from dolphinlab.errors import InputError
from dolphinlab.files.annotations import check_ends, read_annotations, was_analysed
from dolphinlab.files.audio import find_audio, open_audio
from dolphinlab.files.metadata import Table, as_text, merge_ranges, read_metadata, require
from dolphinlab.files.tables import column_key, match_files, numbers, read_table

_SOUND = ["file", "onset_s", "offset_s", "type"]


def _given_calls(frame: pd.DataFrame) -> pd.DataFrame:
    require(frame, _SOUND, "The table of calls")
    calls = frame.reset_index(drop=True)
    times = {name: pd.to_numeric(calls[name], errors="coerce").astype(float) for name in _SOUND[1:3]}
    calls = calls.assign(file=as_text(calls["file"]), type=as_text(calls["type"]), **times)
    good = (
        calls["onset_s"].between(0, calls["offset_s"])
        & np.isfinite(calls["offset_s"])
        & (calls["file"] != "")
    )
    if not good.all():
        raise InputError(
            f"The table of calls, row {good.idxmin()}, needs a file and 0 <= onset_s <= offset_s."
        )
    return (
        calls
        if {"source", "row"} <= set(calls)
        else calls.assign(source="The table of calls", row=calls.index)
    )


def _listed_recordings(path: Path) -> pd.DataFrame:
    table = read_table(path, ["file"])
    measures = {
        n: numbers(table, n, path) if n in table else np.nan for n in ("duration_s", "sample_rate_hz")
    }
    recordings = table[["file"]].assign(**measures, skipped=~was_analysed(table)).drop_duplicates()
    if (wrong := recordings["file"].duplicated() | (recordings["duration_s"] < 0)).any():
        raise InputError(
            f"{path}, row {wrong.idxmax()}: each file needs one row, with a duration of 0 or more."
        )
    return recordings.set_index("file")


def _measured_recordings(files: Iterable[str], folder: Path | None) -> pd.DataFrame:
    """Durations and rates from the audio, where it lies in the folder of annotations."""
    facts = dict.fromkeys(files, (np.nan, np.nan))
    with suppress(InputError):  # no audio
        paths = find_audio(folder) if folder else {}
        for name, known in match_files(facts, paths).items():
            with suppress(InputError):
                audio = open_audio(paths[known])
                facts[name] = audio.duration_s, audio.rate_hz
    table = pd.DataFrame(list(facts.values()), list(facts), ["duration_s", "sample_rate_hz"], float)
    return table.assign(skipped=False)


def _patterns_and_rules(folder: Path | None) -> tuple[pd.DataFrame | None, list[str], float]:
    if folder is None or not (path := folder / "patterns.csv").is_file():
        return None, [], np.nan
    table = read_table(path, _SOUND)
    patterns = table[_SOUND].assign(**{name: numbers(table, name, path) for name in _SOUND[1:3]})
    if (untimed := patterns.isna().any(axis=1)).any():
        raise InputError(f"{path}, row {untimed.idxmax()} lacks a time.")
    if not (path := folder / "rules.csv").is_file() or (rules := read_table(path, ["rule"])).empty:
        return patterns, [], np.nan
    if "gap_s" not in rules or not (gap_s := numbers(rules, "gap_s", path).iloc[0]) >= 0:
        raise InputError(f"{path} needs a column gap_s: the silence, in seconds, that ends a sequence.")
    for row, rule in rules["rule"].items():
        try:
            elements(rule)
        except InputError as error:
            raise InputError(f"{path}, row {row}: {error}") from error
    return patterns, list(dict.fromkeys(rules["rule"])), float(gap_s)


def _stretches(metadata: Table, recordings: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    table, notes = read_metadata(metadata), []
    known = table["file"].map(match_files(table["file"], recordings.index))
    if known.isna().all():
        raise InputError(
            f"No file in the metadata ({listed(table['file'].unique(), 2) or 'it has no rows'}) is among the "
            f"recordings ({listed(recordings.index, 2) or 'there are none'})."
        )
    if (lost := known.isna()).any():
        names = (f"{file} (row {row})" for row, file in table["file"][lost].items())
        notes.append(
            f"Metadata rows that match no recording, and are left out ({lost.sum()}): {listed(names, 50)}. "
            "If one was searched and holds no calls, list it in a recordings.csv beside the calls."
        )
    for column in ("context", "group"):
        labels = table[column].drop_duplicates()
        if (alike := labels.map(column_key).duplicated(keep=False)).any():
            notes.append(f"These are spelt alike, but count as different {column}s: {listed(labels[alike])}.")
    table = merge_ranges(table.assign(file=known)[~lost & (table["context"] != "")])
    table = table.join(recordings, on="file")
    if (skipped := table["skipped"].astype(bool)).any():
        notes.append(f"Not analysed, and so left out: {listed(table['file'][skipped].unique())}.")
    table = table[~skipped]
    if (late := table["onset_s"] >= table["duration_s"]).any():
        notes.append(
            f"Metadata rows that start after their recording ends are left out: {listed(table['row'][late])}."
        )
    table = table[~late].drop(columns=["skipped", "row"])
    if len(unused := recordings.index[~recordings["skipped"]].difference(table["file"])):
        notes.append(f"Recordings without a context are left out ({len(unused)}): {listed(unused, 5)}.")
    return table, notes


def folder_of(calls: Table) -> Path | None:
    """Where to look for what lies beside the calls. A DataFrame may name it in `attrs["folder"]`."""
    if isinstance(calls, pd.DataFrame):
        return Path(calls.attrs["folder"]) if "folder" in calls.attrs else None
    path = Path(calls).expanduser()
    return path if path.is_dir() else path.parent


def read_study(calls: Table, metadata: Table) -> Study:
    """Read calls and metadata, with `recordings.csv`, `patterns.csv` and `rules.csv` if they lie beside."""
    folder, path = folder_of(calls), None if isinstance(calls, pd.DataFrame) else Path(calls).expanduser()
    listing = folder / "recordings.csv" if folder else None
    recordings = (
        _listed_recordings(listing) if listing and listing.is_file() else _measured_recordings([], None)
    )
    if path is None:
        table = _given_calls(calls)
        table["file"] = table["file"].replace(match_files(table["file"].unique(), recordings.index))
    else:
        table = read_annotations(path, recordings.index)
    covered = pd.Index([*table.attrs.get("files", []), *table["file"].unique()]).difference(recordings.index)
    recordings = pd.concat([recordings, _measured_recordings(covered, path if path == folder else None)])
    table = check_ends(table, recordings["duration_s"])
    snr_db = pd.to_numeric(table["snr_db"], errors="coerce") if "snr_db" in table else np.nan
    table = table[_SOUND].assign(snr_db=snr_db)
    table.attrs = {}
    stretches, notes = _stretches(metadata, recordings.astype({"skipped": bool}))
    return make_study(table, stretches, *_patterns_and_rules(folder), notes=notes)
