"""What it means when some of a run's calls are missing: rejected, filtered out, or dropped by recording."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

FILTERED_BY_NAME = ("type", "kind")
FILTERED_BY_SIZE = ("confidence", "score", "snr_db", "duration_s")


class Emptied(NamedTuple):
    """Recordings in which calls were found, but none was chosen. Those in neither list are silent."""

    dropped: list[str]
    doubtful: list[str]


def among(calls: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Which `calls` are also in `others`, going by file and times."""
    ours, theirs = (
        pd.MultiIndex.from_frame(table[["file", "onset_s", "offset_s"]].round(4)) for table in (calls, others)
    )
    return ours.isin(theirs)


def _could_be_filtered(kept: pd.DataFrame, missing: pd.DataFrame) -> bool:
    """Whether each missing call differs from all kept ones in something that people filter by."""
    alike = pd.Series(True, missing.index)
    for name in kept.columns.intersection(FILTERED_BY_NAME):
        alike &= missing[name].isin(kept[name])
    for name in kept.columns.intersection(FILTERED_BY_SIZE):
        ours, theirs = (pd.to_numeric(table[name], errors="coerce") for table in (kept, missing))
        alike &= ~((theirs < ours.min()) | (theirs > ours.max()))
    return len(kept) > 0 and not alike.any()


def emptied_recordings(found: pd.DataFrame, chosen: pd.DataFrame, silent: Iterable[str] = ()) -> Emptied:
    """Why have some recordings no call in `chosen`, which is a selection from the calls `found`?

    Someone who drops recordings leaves the others whole. Someone who filters calls thins the others too,
    and misses only calls unlike the kept ones. If the signs disagree, we cannot tell. Recordings that are
    declared `silent` are not in question.
    """
    before = found["file"].value_counts().drop(list(silent), errors="ignore")
    after = chosen["file"].value_counts().reindex(before.index, fill_value=0)
    emptied = sorted(before.index[after == 0])
    kept = among(found, chosen)
    thinned = ((after > 0) & (after < before)).any()
    filtered = _could_be_filtered(found[kept], found[~kept & found["file"].isin(before.index)])
    if thinned != filtered:
        return Emptied(dropped=[], doubtful=emptied)
    return Emptied(dropped=[] if filtered else emptied, doubtful=[])


def _meets(files: pd.Series, onset_s: pd.Series, offset_s: pd.Series, calls: pd.DataFrame) -> np.ndarray:
    """Whether each span of time overlaps one of the calls."""
    meets, rows_of = np.zeros(len(files), bool), files.groupby(files.to_numpy()).indices
    onsets_s, offsets_s = onset_s.to_numpy(), offset_s.to_numpy()
    for file, own in calls[calls["file"].isin(list(rows_of))].sort_values("onset_s").groupby("file"):
        rows = rows_of[file]
        begun = np.searchsorted(own["onset_s"], offsets_s[rows])
        latest_end_s = np.r_[-np.inf, own["offset_s"].cummax()]
        meets[rows] = latest_end_s[begun] > onsets_s[rows]
    return meets


def patterns_without(patterns: pd.DataFrame, missing: pd.DataFrame, chosen: pd.DataFrame) -> pd.DataFrame:
    """The patterns, less those of the `missing` calls. One in the midst of a `chosen` call always stays."""
    patterns = patterns.reset_index(drop=True)
    touched = patterns[_meets(patterns["file"], patterns["onset_s"], patterns["offset_s"], missing)]
    middle_s = (touched["onset_s"] + touched["offset_s"]) / 2
    return patterns.drop(touched.index[~_meets(touched["file"], middle_s, middle_s, chosen)])
