"""The annotations that a result is scored against, and the recordings for which they speak."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.annotations import check_ends, read_annotations, was_analysed
from dolphinlab.files.columns import Columns, Table
from dolphinlab.files.examples import are_noise
from dolphinlab.files.tables import write_table
from dolphinlab.wording import listed

log = logging.getLogger("dolphinlab")


def _read(truth: Table, names: Iterable[str], clips: bool, columns: Columns) -> pd.DataFrame:
    with TemporaryDirectory() as scratch:
        if isinstance(truth, pd.DataFrame):
            write_table(truth, path := Path(scratch, "truth.csv"))
        else:
            path = Path(truth)
        return read_annotations(path, names, whole_clips=clips, columns=columns)


def _leave_out(files: Iterable[str], reason: str) -> None:
    if files := sorted(files):
        log.warning(f"Left out, since {reason} ({len(files)}): {listed(files, 5)}.")


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    """As numbers; all blank if there is no such column."""
    return pd.to_numeric(table.reindex(columns=[name])[name], errors="coerce").astype(float)


def read_truth(
    truth: Table, recordings: pd.DataFrame, run: Mapping[str, Any], noise: Iterable[str], columns: Columns
) -> tuple[pd.DataFrame, list[str]]:
    """The true calls with their `label`, and the recordings that count: those both analysed and annotated."""
    marks = _read(truth, recordings["file"], run["clips"], columns)
    covered, unread = set(marks.attrs["files"]), {*marks.attrs["unread"]}
    marks.attrs, labels = {}, set(marks["type"])
    taught = [label for label in run.get("examples_from", {}).get("noise", ()) if label in labels]
    marks = marks[~are_noise(marks["type"], [*noise, *taught])]
    analysed = recordings[was_analysed(recordings)].set_index("file")
    if not (files := covered & set(analysed.index)):
        raise InputError(
            f"None of the annotated recordings ({listed(sorted(covered), 3) or 'there are none'}) "
            f"is among those that were analysed ({listed(analysed.index, 3)})."
        )
    _leave_out(covered - files, "these annotated recordings were not analysed")
    _leave_out(set(analysed.index) - files, "no annotations were read for these recordings")
    _leave_out(files & unread, "the annotations of these recordings were read only in part")
    files -= unread
    marks = marks[marks["file"].isin(files)]

    elsewhere = (_column(marks, "channel") - marks["file"].map(_column(analysed, "channel"))).abs() > 0
    if elsewhere.any():
        log.warning(f"Annotations on another channel than the one analysed are left out: {elsewhere.sum()}.")
    only_elsewhere = set(marks["file"][elsewhere]) - set(marks["file"][~elsewhere])
    _leave_out(only_elsewhere, "these recordings are annotated on another channel only")
    if not (files := files - only_elsewhere):
        raise InputError("No recording is left to score: none is annotated whole on the channel analysed.")
    marks = marks[~elsewhere]

    durations_s, whole = _column(analysed, "duration_s"), marks["offset_s"] == np.inf
    marks = marks.assign(offset_s=marks["offset_s"].mask(whole, marks["file"].map(durations_s)))
    marks = check_ends(marks, durations_s)
    skipped = (marks["onset_s"] + marks["offset_s"]) / 2 < marks["file"].map(_column(analysed, "skipped_s"))
    if skipped.any():
        log.warning(f"Annotations in the first seconds, which were skipped, are left out: {skipped.sum()}.")
    return marks[~skipped].assign(label=marks["type"]), sorted(files)
