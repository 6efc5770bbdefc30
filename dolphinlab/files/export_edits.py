"""What a user has changed in the Raven and Audacity files that we exported."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.errors import InputError
from dolphinlab.files import exports
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.formats import read_file
from dolphinlab.files.ownership import digest, drafting, lock, owned, publish, read_ledger, text_digest
from dolphinlab.files.tables import match_files

EDGES = ["onset_s", "offset_s", "low_hz", "high_hz"]
_SAME_CALL = 0.3  # without an id, a box is a call's if they share this much of their time
_HZ_PER_S = 1e6  # so that the band only settles ties in time


class Edit(NamedTuple):
    """One call that was added (it has no `id`), deleted (it has no `box`), or changed."""

    id: str
    file: str
    box: tuple[float, ...] | None  # its EDGES
    moved: tuple[str, ...] = ()  # those of them that have changed
    type: str | None = None  # None if it is unchanged


def _pairs(old: pd.DataFrame, new: pd.DataFrame) -> dict[int, int]:
    """For each row of `new` that is a call of `old`, that call's place. Both are of one recording."""
    ours, theirs, scored = old[EDGES].to_numpy(float), new[EDGES].to_numpy(float), []
    ids = old["id"].to_numpy(str)
    for row, (box, call) in enumerate(zip(theirs, new["id"].tolist())):
        shared_s = np.minimum(ours[:, 1], box[1]) - np.maximum(ours[:, 0], box[0])
        both_s = np.maximum(ours[:, 1], box[1]) - np.minimum(ours[:, 0], box[0])
        likeness = (shared_s + 1e-6) / (both_s + 1e-6) + 2 * (ids == call)
        likeness -= np.nansum(abs(ours[:, 2:] - box[2:]), axis=1) / _HZ_PER_S
        scored += [(likeness[place], row, place) for place in np.flatnonzero(likeness > _SAME_CALL).tolist()]
    pairs: dict[int, int] = {}
    taken = set()
    for _, row, place in sorted(scored, reverse=True):
        if row not in pairs and place not in taken:
            pairs[row] = place
            taken.add(place)
    return pairs


def _edits(file: str, old: pd.DataFrame, new: pd.DataFrame, scales: Scales) -> Iterator[Edit]:
    """The differences within one recording. Both programs round, so less than half a cell is none."""
    slack = np.array([scales.hop_s, scales.hop_s, 1 / scales.window_s, 1 / scales.window_s]) / 2
    pairs, ours = _pairs(old, new), old[EDGES].to_numpy(float)
    ids, types = old["id"].tolist(), old["type"].tolist()
    for row, (box, name) in enumerate(zip(new[EDGES].to_numpy(float), new["type"].tolist())):
        if (place := pairs.get(row)) is None:
            yield Edit("", file, tuple(box.tolist()), type=name or None)
            continue
        moved = tuple(edge for edge, differs in zip(EDGES, abs(box - ours[place]) > slack) if differs)
        if moved or name != types[place]:
            yield Edit(ids[place], file, tuple(box.tolist()), moved, None if name == types[place] else name)
    yield from (Edit(ids[place], file, None) for place in sorted(set(range(len(old))) - set(pairs.values())))


def _read_export(path: Path, files: list[str]) -> pd.DataFrame:
    table, _ = read_file(path)
    if len(files) == 1 or table.empty:
        table = table.assign(file=files[0])
    else:
        named = table["file"] if "file" in table else pd.Series("", table.index)
        table = table.assign(file=named.map(match_files(named.unique(), files)))
        if table["file"].isna().any():
            raise InputError(f"{path}, row {table['file'].isna().idxmax()} names no analysed recording.")
    return table.reindex(columns=["id", "file", "type", *EDGES])


def _edits_in(name: str, corrections: Corrections, recordings: pd.DataFrame, scales: Scales) -> list[Edit]:
    """A file is held against the calls as we last exported them there, since the review may have gone on."""
    files = recordings["file"].tolist()
    new = _read_export(corrections.folder / name, files)
    written = read_ledger(corrections.folder).get(name, [])

    def against(old: pd.DataFrame) -> list[Edit]:
        ours, theirs = dict(list(old.groupby("file"))), dict(list(new.groupby("file")))
        parts = (_edits(file, ours.get(file, old[:0]), theirs.get(file, new[:0]), scales) for file in files)
        return [edit for part in parts for edit in part]

    def stages() -> Iterator[pd.DataFrame]:
        last = None
        for calls in corrections.stages():
            if not (own := calls[calls["file"].isin(files)].reset_index(drop=True)).equals(last):
                yield (last := own)

    for old in stages() if written else ():
        with_and_without_paths = (recordings, recordings.drop(columns="path", errors="ignore"))
        if any(text_digest(exports.texts(old, table)[name]) in written for table in with_and_without_paths):
            return against(old)
    return min(map(against, stages()), key=len)  # a folder of format 1 has no record of its exports


def find_edits(corrections: Corrections, scales: Scales) -> tuple[list[Edit], dict[str, str]]:
    """The edits in all exports, and a digest of each file that holds some or is no longer ours."""
    folder = corrections.folder
    recordings = exports.read_recordings(folder)
    recordings = recordings[recordings["status"].str.startswith("ok")]
    rows_of = {
        name: [row] for row, file in enumerate(recordings["file"]) for name in exports.export_names(file)[:2]
    }
    rows_of[exports.ALL_SELECTIONS] = list(range(len(recordings)))
    with lock(folder, "files"):
        exports.recognise(folder)
        theirs = {name for name in rows_of if (folder / name).is_file()} - owned(folder, rows_of)
        digests = {name: digest(folder / name) for name in sorted(theirs)}
    found: dict[object, tuple[str, Edit]] = {}
    for name in digests:
        for edit in _edits_in(name, corrections, recordings.iloc[rows_of[name]], scales):
            key = edit.id or (edit.file, *np.nan_to_num(edit.box or ()).round(2))
            source, first = found.setdefault(key, (name, edit))
            if first.moved != edit.moved or first.type != edit.type or not _same_box(first, edit):
                raise InputError(
                    f"{source} and {name} change the same call of {edit.file} in different ways. "
                    "Make them agree, or move one of them away."
                )
    return [edit for _, edit in found.values()], digests


def _same_box(one: Edit, other: Edit) -> bool:
    if one.box is None or other.box is None:
        return one.box == other.box
    return np.allclose(one.box, other.box, rtol=1e-3, atol=1e-3, equal_nan=True)


@contextmanager
def setting_aside(folder: Path, digests: Mapping[str, str]) -> Iterator[None]:
    """After the block, move these files to a subfolder kept-1, kept-2, ..., so that fresh ones can follow."""
    with lock(folder, "files"), drafting(folder) as nothing:
        for name, found in digests.items():
            if not (folder / name).is_file() or digest(folder / name) != found:
                raise InputError(f"{name} has changed meanwhile, so nothing was taken in. Try again.")
        yield
        publish(nothing, folder, outdated=digests, movable=digests)
