"""Grouping the calls of a finished study anew, from their descriptions alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dolphinlab.discovery.calltypes.founding import distances_among, learn_catalogue
from dolphinlab.discovery.repertoire import CROWDED_CONFIDENCE, Repertoire
from dolphinlab.discovery.sampling import MAX_CALLS, rare_first
from dolphinlab.settings import Settings


def _crowded(calls: pd.DataFrame, dense: pd.DataFrame) -> np.ndarray:
    """Which calls lie mostly within stretches that are too dense to resolve."""
    onsets_s, offsets_s = calls["onset_s"].to_numpy(float), calls["offset_s"].to_numpy(float)
    within_s, rows_of = np.zeros(len(calls)), calls.groupby("file").indices
    for stretch in dense[dense["file"].isin(list(rows_of))].itertuples():
        rows = rows_of[stretch.file]
        shared_s = np.minimum(offsets_s[rows], stretch.offset_s) - np.maximum(onsets_s[rows], stretch.onset_s)
        within_s[rows] += shared_s.clip(0)
    return np.round(2 * within_s, 6) > np.round(offsets_s - onsets_s, 6)


def _founders(descriptions: np.ndarray, founded: np.ndarray, seed: int) -> np.ndarray:
    """The rows to group: all if they are few, else those that `founded` the types, or a new sample."""
    if len(descriptions) <= MAX_CALLS:
        return np.arange(len(descriptions))
    if founded.sum() == MAX_CALLS:
        return np.flatnonzero(founded)
    sketches = descriptions.mean(axis=1, dtype=np.float32)
    return np.sort(rare_first(sketches, np.random.default_rng(seed))[:MAX_CALLS])


def regroup(
    calls: pd.DataFrame,
    descriptions: np.ndarray,
    dense: pd.DataFrame,
    repertoire: Repertoire,
    settings: Settings,
    *,
    resample: bool = False,
) -> tuple[pd.DataFrame, Repertoire]:
    """The calls with new types, and the repertoire that gives these.

    `descriptions` has a row for each call. With `resample`, a large study gets a new sample to group.
    """
    ids, voiced, crowded = (
        calls["id"].to_numpy(str),
        (calls["kind"] != "clicks").to_numpy(),
        _crowded(calls, dense),
    )
    able = np.flatnonzero(voiced & ~crowded)
    founded = np.isin(ids[able], repertoire.founders) & (not resample)
    founders = able[_founders(descriptions[able], founded, settings.seed)]
    catalogue = learn_catalogue(
        descriptions[founders], ids[founders], lumping=settings.lumping, own_group=settings.own("group")
    )

    types = np.where(voiced, "", repertoire.click_type).astype(object)
    confidence = np.zeros(len(calls))
    if len(catalogue.ids):  # the founders' distances to the examples are known already
        examples = pd.Index(ids[founders]).get_indexer(catalogue.ids)
        distances = distances_among(descriptions[founders])[:, examples]
        types[founders], confidence[founders] = catalogue.assign_by(distances)
    others = np.setdiff1d(np.flatnonzero(voiced), founders)
    types[others], confidence[others] = catalogue.assign(descriptions[others])
    confidence[crowded] *= CROWDED_CONFIDENCE

    calls = calls.assign(
        type=pd.Series(types, calls.index, str),
        confidence=np.where(voiced, confidence.round(4), calls["confidence"]),
    )
    learned_with = repertoire.settings | {name: settings.record()[name] for name in ("lumping", "group")}
    return calls, replace(repertoire, catalogue=catalogue, founders=ids[founders], settings=learned_with)
