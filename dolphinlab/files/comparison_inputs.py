"""The observations to compare, from the user's files: calls, what lies beside them, and metadata."""

import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dolphinlab.comparison.expressions import elements
from dolphinlab.comparison.observations import Observations, listed, make_observations
from dolphinlab.comparison.selection import among, emptied_recordings, patterns_without
from dolphinlab.errors import InputError, plain_errors
from dolphinlab.files.annotations import annotation_files, check_ends, read_annotations, was_analysed
from dolphinlab.files.audio import find_audio, open_audio
from dolphinlab.files.claims import CORRECTIONS, RUN, read_run
from dolphinlab.files.columns import Choices, Columns, Table, choosing
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.formats import read_file
from dolphinlab.files.measure_columns import measures_of
from dolphinlab.files.metadata import merge_ranges, read_metadata, require
from dolphinlab.files.plain_tables import SOUND, read_plain
from dolphinlab.files.pooling import Part, pooled, refuse_overlap
from dolphinlab.files.tables import as_text, column_key, match_files, numbers, read_table
from dolphinlab.notes import kept_warnings

Calls: TypeAlias = Table | Iterable[str | os.PathLike[str]]
log = logging.getLogger("dolphinlab")


def _given_calls(frame: pd.DataFrame, columns: Choices) -> pd.DataFrame:
    header = {column_key(str(name)): name for name in frame}
    chosen = columns.among({key: str(name) for key, name in header.items()}, SOUND)
    frame = frame.assign(**{ours: frame[header[key]] for ours, key in chosen.items()})
    require(frame, SOUND, "The table of calls")
    calls = frame.reset_index(drop=True)
    times = {name: pd.to_numeric(calls[name], errors="coerce").astype(float) for name in SOUND[1:3]}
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
    if "status" in table:  # so that a.mp4 in a log means a.wav, if it was skipped as a copy of that
        original = table["status"].str.extract("^skipped: it is a copy of (.*)")[0].fillna("")
        table = table.loc[[Path(one).stem != Path(other).stem for one, other in zip(original, table["file"])]]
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


def _patterns(folder: Path | None) -> pd.DataFrame | None:
    if folder is None or not (path := folder / "patterns.csv").is_file():
        return None
    if (plain := read_plain(path, Choices({}))) is not None:
        return plain[SOUND]
    table = read_table(path, SOUND)
    patterns = table[SOUND].assign(**{name: numbers(table, name, path) for name in SOUND[1:3]})
    if (untimed := patterns.isna().any(axis=1)).any():
        raise InputError(f"{path}, row {untimed.idxmax()} lacks a time.")
    return patterns if len(patterns) or run_in(folder) == {} else None


def _rules(folder: Path | None) -> pd.DataFrame:
    """`rule, over, gap_s`. In format 1 all rules are over patterns."""
    beside = folder is not None and all((folder / name).is_file() for name in ("rules.csv", "patterns.csv"))
    if folder is None or not beside or (rules := read_table(path := folder / "rules.csv", ["rule"])).empty:
        return pd.DataFrame({"rule": "", "over": "", "gap_s": np.empty(0)})
    if "gap_s" not in rules or not (gap_s := numbers(rules, "gap_s", path).iloc[0]) >= 0:
        raise InputError(f"{path} needs a column gap_s: the silence, in seconds, that ends a sequence.")
    for row, rule in rules["rule"].items():
        try:
            elements(rule)
        except InputError as error:
            raise InputError(f"{path}, row {row}: {error}") from error
    return rules[["rule"]].assign(over=rules.get("over", "patterns"), gap_s=gap_s)


def _stretches(metadata: Table, recordings: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    table = read_metadata(metadata, columns=columns)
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


def sources_of(calls: Calls) -> list[Table]:
    if isinstance(calls, str | os.PathLike | pd.DataFrame):
        return [calls]
    if not (paths := [Path(path).expanduser() for path in calls]):
        raise InputError("Give at least one table or folder of calls.")
    refuse_overlap(paths)
    return [*paths]


def run_in(folder: Path | None) -> dict[str, Any]:
    """What run.json says, if dolphinlab found the calls of this folder."""
    run = read_run(folder) if folder and (folder / RUN).is_file() else {}
    return run if "scales" in run else {}


def folder_of(calls: Table) -> Path | None:
    """Where to look for what lies beside the calls. A DataFrame may name it in `attrs["folder"]`."""
    if isinstance(calls, pd.DataFrame):
        return Path(calls.attrs["folder"]) if "folder" in calls.attrs else None
    path = Path(calls).expanduser()
    return path if path.is_dir() else path.parent


def _plain_calls(path: Path, columns: Choices) -> pd.DataFrame | None:
    """The calls, if they are all in one long table that needs no mending."""
    files = annotation_files(path)
    if (
        len(files) != 1
        or files[0] not in (path, path / "calls.csv")
        or files[0].with_name(CORRECTIONS).exists()
    ):
        return None
    table = read_plain(files[0], columns)
    return (
        None if table is None else table.assign(source=str(files[0]), row=table.index).reset_index(drop=True)
    )


def _calls_and_recordings(
    calls: Table, metadata: Table, columns: Choices
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The calls, and each recording's duration, rate and reason to be `left_out`, if it has one."""
    folder, path = folder_of(calls), None if isinstance(calls, pd.DataFrame) else Path(calls).expanduser()
    listing = folder / "recordings.csv" if folder else None
    recordings = (
        _listed_recordings(listing) if listing and listing.is_file() else _measured_recordings([], None)
    )
    table = _given_calls(calls, columns) if path is None else _plain_calls(path, columns)
    if table is not None:
        typed = table["file"].unique()
        table["file"] = (
            table["file"].map(dict(zip(typed, typed)) | match_files(typed, recordings.index)).astype(str)
        )
    else:
        ignore = [] if isinstance(metadata, pd.DataFrame) else [Path(metadata).expanduser()]
        table = read_annotations(calls, recordings.index, ignore=ignore, columns=columns)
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


def _read_part(calls: Table, metadata: Table, columns: Choices) -> Part:
    """Its `recordings` say why no calls may be no silence: `selected_from`, `unsettled`, `unplaced`."""
    table, recordings = _calls_and_recordings(calls, metadata, columns)
    facts, table.attrs = table.attrs, {}
    folder, source = folder_of(calls), _source_of(calls, table)
    missing, names = _rejected(folder), recordings.index
    recordings = recordings.assign(
        selected_from="", unsettled=False, unplaced=names.isin(facts.get("doubtful", []))
    )
    if source:
        found = _plain_calls(source, Choices({}))
        found = read_file(source)[0] if found is None else found
        declared = facts.get("silent" if isinstance(calls, pd.DataFrame) else "files", [])
        silent = set(match_files(declared, names).values()) - set(table["file"])
        emptied = emptied_recordings(found, table, silent)
        recordings.loc[names.isin(emptied.dropped), "left_out"] = "Dropped from the table of calls"
        missing.append(found[~among(found, table)])
        recordings["selected_from"] = str(source) if len(missing[-1]) else ""
        recordings["unsettled"] = names.isin(emptied.doubtful)
    if len(table) and (table["type"] == "").all():
        log.warning(
            "No call has a type: a column named type or label is missing or empty. See --column type NAME."
        )
    patterns = _patterns(folder)
    for absent in missing:
        patterns = None if patterns is None else patterns_without(patterns, absent, table)
    table = check_ends(table, recordings["duration_s"])
    measures = measures_of(table, "The table of calls" if isinstance(calls, pd.DataFrame) else str(calls))
    place = folder and Path(os.path.realpath(folder))
    return Part(place, run_in(folder), table[SOUND], measures, recordings, patterns, _rules(folder))


def _silence_is_sure(empty: pd.DataFrame) -> bool:
    """Say how the recordings without calls are read, since a selection cannot name them itself."""
    for source, own in empty[empty["selected_from"] != ""].groupby("selected_from"):
        if doubtful := own["file"][own["unsettled"]].tolist():
            log.warning(
                f"Call rates are not tested. {listed(doubtful)} had calls in {source}, but none in your "
                "selection, which can mean dropped or silent. Remove dropped recordings from the metadata. "
                "List silent ones in the DataFrame's attrs['silent'] or, in a file, each in a row with only "
                "its name."
            )
        else:
            log.warning(
                "These recordings have no call in your selection, and count as silent: "
                f"{listed(own['file'], 50)}. To leave one out, remove it from the metadata."
            )
    if unplaced := empty["file"][empty["unplaced"]].tolist():
        log.warning(
            f"Call rates are not tested. No table that was read covers {listed(unplaced)}, and what was "
            "skipped may hold their calls. Mend it, or move it out of the folder."
        )
    return not (unplaced or empty["unsettled"].any())


def _observations(whole: Part, stretches: pd.DataFrame) -> Observations:
    calls, rules = whole.calls, whole.rules.drop_duplicates(["rule", "over"])
    sure = _silence_is_sure(
        stretches[~stretches["file"].isin(calls["file"].unique())].drop_duplicates("file")
    )
    over_calls = rules["over"] == "calls"
    study = make_observations(
        calls.assign(snr_db=whole.measures.get("snr_db", np.nan)),
        stretches.drop(columns=["selected_from", "unsettled", "unplaced"]),
        whole.patterns,
        [] if whole.patterns is None else rules["rule"][~over_calls].tolist(),
        float(rules["gap_s"].max()),
        measures=whole.measures,
        call_rules=rules["rule"][over_calls].tolist(),
    )
    return study if sure else study.without_rates()


@plain_errors()
def read_observations(
    calls: Calls, metadata: Table, columns: Columns = None, *, one_repertoire: bool = False
) -> Observations:
    """Read calls and metadata, with `recordings.csv`, `patterns.csv` and `rules.csv` if they lie beside.

    The types of several runs are compared only if these have `one_repertoire`.
    Every warning is logged, and is among the study's `notes`.
    """
    with kept_warnings() as notes:
        with choosing(columns) as chosen:
            parts = [_read_part(source, metadata, chosen) for source in sources_of(calls)]
            whole = pooled(parts, one_repertoire=one_repertoire)
            stretches = _stretches(metadata, whole.recordings, chosen)
        study = _observations(whole, stretches)
        for note in study.notes:
            log.warning(note)
    return replace(study, notes=list(dict.fromkeys(notes)))
