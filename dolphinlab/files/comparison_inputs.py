"""The observations to compare, from the user's files: calls, what lies beside them, and metadata."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dolphinlab.comparison.expressions import elements
from dolphinlab.comparison.observations import Observations, listed, make_observations
from dolphinlab.comparison.selection import Emptied, among, emptied_recordings, patterns_without
from dolphinlab.errors import InputError, plain_errors
from dolphinlab.files.annotations import check_ends, read_annotations, was_analysed
from dolphinlab.files.audio import find_audio, open_audio
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.formats import read_file
from dolphinlab.files.metadata import Table, as_text, merge_ranges, read_metadata, require
from dolphinlab.files.tables import column_key, match_files, numbers, read_table
from dolphinlab.notes import kept_warnings

_SOUND = ["file", "onset_s", "offset_s", "type"]
log = logging.getLogger("dolphinlab")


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
        n: numbers(table, n, path) if n in table else np.nan
        for n in ("duration_s", "sample_rate_hz", "skipped_s")
    }
    left_out = was_analysed(table).map({True: "", False: "Not analysed"})
    recordings = table[["file"]].assign(**measures, left_out=left_out).drop_duplicates()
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
    return table.assign(left_out="")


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


def _stretches(metadata: Table, recordings: pd.DataFrame) -> pd.DataFrame:
    table = read_metadata(metadata)
    known = table["file"].map(match_files(table["file"], recordings.index))
    if known.isna().all():
        raise InputError(
            f"No file in the metadata ({listed(table['file'].unique(), 2) or 'it has no rows'}) is among the "
            f"recordings ({listed(recordings.index, 2) or 'there are none'})."
        )
    if (lost := known.isna()).any():
        names = (f"{file} (row {row})" for row, file in table["file"][lost].items())
        log.warning(
            f"Metadata rows that match no recording, and are left out ({lost.sum()}): {listed(names, 50)}. "
            "If one was searched and holds no calls, list it in a recordings.csv beside the calls."
        )
    for column in ("context", "group"):
        labels = table[column].drop_duplicates()
        if (alike := labels.map(column_key).duplicated(keep=False)).any():
            log.warning(f"These are spelt alike, but count as different {column}s: {listed(labels[alike])}.")
    table = merge_ranges(table.assign(file=known)[~lost & (table["context"] != "")])
    table = table.join(recordings, on="file")
    if "skipped_s" in table:  # the start of a file was not searched, and is no effort
        table["onset_s"] = np.fmax(table["onset_s"], table.pop("skipped_s"))
        table = table[table["onset_s"] < table["offset_s"]]
    for reason, files in table[table["left_out"] != ""].groupby("left_out")["file"]:
        log.warning(f"{reason}, and so left out: {listed(files.unique(), 50)}.")
    named, table = table["file"], table[table["left_out"] == ""]
    if (late := table["onset_s"] >= table["duration_s"]).any():
        log.warning(
            f"Metadata rows that start after their recording ends are left out: {listed(table['row'][late])}."
        )
    if len(unused := recordings.index[recordings["left_out"] == ""].difference(named)):
        log.warning(f"Recordings without a context are left out ({len(unused)}): {listed(unused, 5)}.")
    return table[~late].drop(columns=["left_out", "row"])


def folder_of(calls: Table) -> Path | None:
    """Where to look for what lies beside the calls. A DataFrame may name it in `attrs["folder"]`."""
    if isinstance(calls, pd.DataFrame):
        return Path(calls.attrs["folder"]) if "folder" in calls.attrs else None
    path = Path(calls).expanduser()
    return path if path.is_dir() else path.parent


def _calls_and_recordings(calls: Table, metadata: Table) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The calls, and each recording's duration, rate and reason to be `left_out`, if it has one."""
    folder, path = folder_of(calls), None if isinstance(calls, pd.DataFrame) else Path(calls).expanduser()
    listing = folder / "recordings.csv" if folder else None
    recordings = (
        _listed_recordings(listing) if listing and listing.is_file() else _measured_recordings([], None)
    )
    if path is None:
        table = _given_calls(calls)
        table["file"] = table["file"].replace(match_files(table["file"].unique(), recordings.index))
    else:
        ignore = [] if isinstance(metadata, pd.DataFrame) else [Path(metadata).expanduser()]
        table = read_annotations(path, recordings.index, ignore=ignore)
    covered = pd.Index([*table.attrs.get("files", []), *table["file"].unique()]).difference(recordings.index)
    recordings = pd.concat([recordings, _measured_recordings(covered, path if path == folder else None)])
    recordings.loc[recordings.index.isin(table.attrs.get("unread", [])), "left_out"] = "Annotations not read"
    return table, recordings


def _source_of(calls: Table, table: pd.DataFrame) -> Path | None:
    """The calls.csv from which the calls may be a selection: a DataFrame, or its rows in another file."""
    folder = folder_of(calls)
    if folder is None or not (source := folder / "calls.csv").is_file():
        return None
    if isinstance(calls, pd.DataFrame):
        return source
    return source if "id" in table and Path(calls).expanduser() not in (folder, source) else None


def _rejected(folder: Path | None) -> list[pd.DataFrame]:
    if folder is None or not (folder / CORRECTIONS).exists():
        return []
    calls = Corrections(folder).all_calls()
    return [calls[calls["rejected"]]]


def _explain_selection(emptied: Emptied, empty: pd.Series, source: Path) -> None:
    """Say how the `empty` recordings of the study are read, since a selection cannot name them itself."""
    if doubtful := empty[empty.isin(emptied.doubtful)].tolist():
        log.warning(
            f"Call rates are not tested. {listed(doubtful)} had calls in {source}, but none in your "
            "selection, which can mean dropped or silent. Remove dropped recordings from the metadata. List "
            "silent ones in the DataFrame's attrs['silent'] or, in a file, each in a row with only its name."
        )
    elif len(empty):
        log.warning(
            f"These recordings have no call in your selection, and count as silent: {listed(empty, 50)}. "
            "To leave one out, remove it from the metadata."
        )


def _read_observations(calls: Table, metadata: Table) -> Observations:
    table, recordings = _calls_and_recordings(calls, metadata)
    facts, table.attrs = table.attrs, {}
    folder, source = folder_of(calls), _source_of(calls, table)
    missing, emptied, selected = _rejected(folder), Emptied(dropped=[], doubtful=[]), False
    if source:
        found, _ = read_file(source)
        declared = facts.get("silent" if isinstance(calls, pd.DataFrame) else "files", [])
        silent = set(match_files(declared, recordings.index).values()) - set(table["file"])
        emptied = emptied_recordings(found, table, silent)
        recordings.loc[recordings.index.isin(emptied.dropped), "left_out"] = "Dropped from the table of calls"
        missing.append(found[~among(found, table)])
        selected = len(missing[-1]) > 0

    stretches = _stretches(metadata, recordings)
    empty = stretches["file"][~stretches["file"].isin(table["file"])].drop_duplicates()
    if source and selected:
        _explain_selection(emptied, empty, source)
    if unplaced := empty[empty.isin(facts.get("doubtful", []))].tolist():
        log.warning(
            f"Call rates are not tested. No table that was read covers {listed(unplaced)}, and what was "
            "skipped may hold their calls. Mend it, or move it out of the folder."
        )
    if len(table) and (table["type"] == "").all():
        log.warning("No call has a type: a column named type or label is missing or empty.")

    patterns, rules, gap_s = _patterns_and_rules(folder)
    for absent in missing:
        patterns = None if patterns is None else patterns_without(patterns, absent, table)
    table = check_ends(table, recordings["duration_s"])
    snr_db = pd.to_numeric(table["snr_db"], errors="coerce") if "snr_db" in table else np.nan
    study = make_observations(table[_SOUND].assign(snr_db=snr_db), stretches, patterns, rules, gap_s)
    return study.without_rates() if unplaced or empty.isin(emptied.doubtful).any() else study


@plain_errors()
def read_observations(calls: Table, metadata: Table) -> Observations:
    """Read calls and metadata, with `recordings.csv`, `patterns.csv` and `rules.csv` if they lie beside.

    Every warning is logged, and is among the study's `notes`.
    """
    with kept_warnings() as notes:
        study = _read_observations(calls, metadata)
        for note in study.notes:
            log.warning(note)
    return replace(study, notes=list(dict.fromkeys(notes)))
