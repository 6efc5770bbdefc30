"""Grouping the calls of a finished study anew, or only its untyped ones, from their descriptions alone."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dolphinlab.discovery.calltypes.founding import distances_among, grow_catalogue, with_labelled
from dolphinlab.discovery.patterns import at_most
from dolphinlab.discovery.repertoire import CROWDED_CONFIDENCE, Repertoire
from dolphinlab.discovery.sampling import MAX_CALLS, rare_first
from dolphinlab.settings import Settings

_MOST_LEFT = 10_000  # untyped calls that a second pass groups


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
    learned_with = repertoire.settings | {name: settings.record()[name] for name in ("lumping", "group")}
    repertoire = replace(repertoire, settings=learned_with).grouping(
        descriptions[founders], ids[founders], lumping=settings.lumping, own_group=settings.own("group")
    )
    catalogue = repertoire.catalogue

    types = np.where(voiced, "", repertoire.click_type).astype(object)
    confidence = np.zeros(len(calls))
    if len(catalogue.ids):  # the founders' distances to the examples are known already
        grouped, grouped_ids, _ = with_labelled(descriptions[founders], ids[founders], repertoire.labelled)
        distances = distances_among(grouped)[
            : len(founders), pd.Index(grouped_ids).get_indexer(catalogue.ids)
        ]
        types[founders], confidence[founders] = catalogue.assign_by(distances)
    others = np.setdiff1d(np.flatnonzero(voiced), founders)
    types[others], confidence[others] = catalogue.assign(descriptions[others])
    calls = _retyped(calls, np.arange(len(calls)), types, confidence, crowded)
    return (calls, repertoire) if settings.group else grow(calls, descriptions, dense, repertoire)


def _retyped(
    calls: pd.DataFrame, rows: np.ndarray, types: np.ndarray, confidence: np.ndarray, crowded: np.ndarray
) -> pd.DataFrame:
    """With these rows typed anew. A click train keeps its confidence, and a labelled call its name."""
    confidence = np.where(crowded[rows], CROWDED_CONFIDENCE * confidence, confidence).round(4)
    all_types, all_confidence = (
        calls["type"].to_numpy(object, copy=True),
        calls["confidence"].to_numpy(float, copy=True),
    )
    free = ((calls["type"] == "") | (calls["type"] != calls.get("label", ""))).to_numpy()[rows]
    voiced = free & (calls["kind"] != "clicks").to_numpy()[rows]
    all_types[rows[free]], all_confidence[rows[voiced]] = types[free], confidence[voiced]
    return calls.assign(type=pd.Series(all_types, calls.index, str), confidence=all_confidence)


def grow(
    calls: pd.DataFrame, descriptions: np.ndarray, dense: pd.DataFrame, repertoire: Repertoire
) -> tuple[pd.DataFrame, Repertoire]:
    """A second pass: new types from the untyped calls. Every old type keeps its name."""
    ids, voiced, crowded = (
        calls["id"].to_numpy(str),
        (calls["kind"] != "clicks").to_numpy(),
        _crowded(calls, dense),
    )
    left = np.flatnonzero(voiced & ~crowded & (calls["type"] == "").to_numpy())
    if np.isin(ids[left], repertoire.founders).all():  # they have had their chance
        return calls, repertoire
    left, old = at_most(left, _MOST_LEFT, np.random.default_rng(0)), repertoire.catalogue
    catalogue = grow_catalogue(
        old, descriptions[left], ids[left], lumping=repertoire.settings.get("lumping", 1)
    )
    if len(catalogue.ids) == len(old.ids):
        return calls, repertoire
    rows = np.flatnonzero(voiced & catalogue[len(old.ids) :].could_sway(descriptions))
    calls = _retyped(calls, rows, *catalogue.assign(descriptions[rows]), crowded)
    return calls, replace(repertoire, catalogue=catalogue)
