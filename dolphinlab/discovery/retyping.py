"""Carrying a review over to the calls that it has not reached yet."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from dolphinlab.discovery.patterns.dtw import References

_SEEDS = 20  # reviewed calls that speak for one type
_NEAREST, _FEWEST = 3, 2  # a call's distance to a type is its mean distance to the nearest of its seeds
_FAR_SHARE = 0.25  # of a type's calls, those least like the ones that left surely stay
_MARGIN = 0.85  # a call moves if its new type lies this much nearer than its old one
_AT_ONCE = 2000


def _thinned(places: np.ndarray) -> np.ndarray:
    return places[np.linspace(0, len(places), min(len(places), _SEEDS), endpoint=False, dtype=int)]


def _distances(descriptions: np.ndarray, calls: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """From each of these calls to a type. No call counts as its own neighbour."""
    references, near = References(descriptions[seeds].astype(np.float32)), []
    for part in np.split(calls, range(_AT_ONCE, len(calls), _AT_ONCE)):
        distances = references.distances(descriptions[part].astype(np.float32))
        distances[part[:, None] == seeds] = np.inf
        near.append(np.sort(distances, axis=1)[:, : min(_NEAREST, max(1, len(seeds) - 1))].mean(axis=1))
    return np.concatenate(near)


def _guesses(
    calls: pd.DataFrame, descriptions: np.ndarray, name: str, reach: Mapping[str, float]
) -> Iterator[tuple[str, str, float]]:
    """The id, new type and confidence of the unreviewed calls that should leave the type `name`."""
    reviewed = calls[calls["corrected"]]
    seeds = {own: _thinned(rows.index.to_numpy()) for own, rows in reviewed.groupby("type")}
    gone_to = reviewed["type"][reviewed["origin"] == name] if name else reviewed["type"]
    targets = [target for target in gone_to.unique() if target != name and len(seeds[target]) >= _FEWEST]
    pool = calls.index[(calls["type"] == name) & ~calls["corrected"]].to_numpy()
    if not targets:
        return
    to_targets = np.column_stack([_distances(descriptions, pool, seeds[target]) for target in targets])
    new, best = to_targets.min(axis=1), np.array(targets)[to_targets.argmin(axis=1)]
    limits = np.array([reach.get(target, 0) for target in best.tolist()])
    old = limits / _MARGIN
    if name:
        # The type's other calls cannot all speak for it: those that should move would keep each other.
        staying = _thinned(pool[new >= np.quantile(new, 1 - _FAR_SHARE)])
        old = np.minimum(old, _distances(descriptions, pool, np.r_[seeds.get(name, pool[:0]), staying]))
    for i in np.flatnonzero(new < _MARGIN * old):
        yield calls.at[pool[i], "id"], str(best[i]), float(old[i] / (old[i] + new[i])) * bool(best[i])


def retype(
    calls: pd.DataFrame, descriptions: np.ndarray, names: Mapping[str, str], reach: Mapping[str, float]
) -> pd.DataFrame:
    """The `id`, new `type` and `confidence` of each unreviewed call that should follow the reviewed ones.

    A call goes only where others of its type were moved, and an untyped one to any reviewed type. Calls like
    the rejected ones lose their type. `descriptions` has a row for each call, `names` gives each automatic
    type's present name, and `reach` says how far from each type a call may lie.
    """
    calls = calls.reset_index(drop=True).assign(
        type=lambda calls: calls["type"].mask(calls["rejected"], ""),
        origin=lambda calls: calls["automatic_type"].map(names).fillna(""),
    )
    calls = calls[calls["kind"] != "clicks"]
    unreviewed = calls["type"][~calls["corrected"]].unique()
    rows = [row for name in unreviewed for row in _guesses(calls, descriptions, name, reach)]
    return pd.DataFrame(rows, columns=["id", "type", "confidence"])
