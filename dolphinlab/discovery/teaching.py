"""Teaching a repertoire what a person has corrected."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd

from dolphinlab.discovery.calltypes.catalogue import Catalogue
from dolphinlab.discovery.patterns.dtw import References
from dolphinlab.discovery.rejections import with_rejections
from dolphinlab.discovery.repertoire import Repertoire

_CORRECTED_PER_TYPE = 200  # calls placed by the expert that become examples
_VOTERS = 3


def _follow(
    catalogue: Catalogue,
    calls: pd.DataFrame,
    names: Mapping[str, str],
    ids: pd.Index,
    descriptions: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The examples from other recordings that go with calls which left their type, and their new types.

    After `annotate`, no example is among the calls under review. Left in the old type, those that are like
    a split-off part would keep claiming its calls. Each follows two of its three nearest calls.
    """
    types = np.array([names.get(name, name) for name in catalogue.types], object)
    now, foreign = types.copy(), ~pd.Index(catalogue.ids).isin(calls["id"])
    calls = calls[~calls["rejected"] & (calls["kind"] != "clicks") & calls["id"].isin(ids)]
    for name, kin in calls.groupby(calls["automatic_type"].map(names)):
        own, stayed = np.flatnonzero(foreign & (types == name)), (kin["type"] == name).sum()
        if len(own) and 2 <= stayed <= len(kin) - 2:  # with no calls on one side, the vote says nothing
            kin = kin.iloc[:: len(kin) // _CORRECTED_PER_TYPE + 1]
            voters = References(descriptions[ids.get_indexer(kin["id"])].astype(np.float32))
            distances = voters.distances(catalogue.descriptions[own].astype(np.float32))
            votes = np.sort(kin["type"].to_numpy(str)[distances.argsort(axis=1)[:, :_VOTERS]], axis=1)
            first, middle, last = votes.T  # once sorted, any majority holds the middle
            agreed, near = (first == middle) | (middle == last), distances.min(axis=1) <= catalogue.reach[own]
            now[own] = np.where(agreed & near, middle, name)
    return np.flatnonzero(now != types), now[now != types].astype(str)


def corrected_catalogue(
    old: Catalogue, calls: pd.DataFrame, names: Mapping[str, str], ids: pd.Index, descriptions: np.ndarray
) -> Catalogue:
    """With its types given these `names`, and with the calls that are marked `corrected` as examples."""
    retyped = calls["id"].isin(old.ids) & (calls["type"] != calls["automatic_type"].map(names).fillna(""))
    placed = calls[(calls["corrected"] | retyped) & (calls["kind"] != "clicks")]
    # A rejected call becomes an example of no type, so that sounds like it stay untyped.
    placed = placed.assign(type=placed["type"].mask(placed["rejected"], ""))
    was_example = placed["id"].isin(old.ids)
    turn_in_type = placed.sort_values("id").groupby("type").cumcount().reindex(placed.index)
    placed = placed[was_example | (turn_in_type < _CORRECTED_PER_TYPE)]
    placed = placed[placed["id"].isin(ids)]
    followers, their_types = _follow(old, calls, names, ids, descriptions)
    return old.corrected(
        names,
        np.r_[placed["id"].to_numpy(str), old.ids[followers]],
        np.r_[placed["type"].to_numpy(str), their_types],
        np.r_[descriptions[ids.get_indexer(placed["id"])], old.descriptions[followers]],
    )


def with_corrections(
    repertoire: Repertoire,
    calls: pd.DataFrame,
    names: Mapping[str, str],
    ids: pd.Index,
    descriptions: np.ndarray,
) -> Repertoire:
    """A repertoire that has learned from a review. `names` gives each automatic type's present name."""
    catalogue = corrected_catalogue(repertoire.catalogue, calls, names, ids, descriptions)
    click_type = names.get(repertoire.click_type, repertoire.click_type)
    labels = np.array([names.get(label, label) for label in repertoire.labelled.labels], str)
    return dataclasses.replace(
        repertoire,
        catalogue=catalogue,
        click_type=click_type,
        labelled=dataclasses.replace(repertoire.labelled, labels=labels),
        rejections=with_rejections(repertoire.rejections, calls, ids, descriptions),
    )


def with_hand_edits(
    repertoire: Repertoire, calls: pd.DataFrame, ids: pd.Index, descriptions: np.ndarray
) -> Repertoire:
    """Follow the types that were changed in calls.csv itself, which we find by typing its calls again.

    A type that none of its calls kept is renamed. Any other changed call counts as moved.
    """
    calls = calls[calls["id"].isin(ids)]
    typed = calls["automatic_type"]  # as in calls.csv, before any review
    given = pd.Series(repertoire.click_type, calls.index, object)
    voiced = np.flatnonzero(calls["kind"] != "clicks")
    given.iloc[voiced], _ = repertoire.catalogue.assign(
        descriptions[ids.get_indexer(calls["id"].iloc[voiced])]
    )
    if (given == typed).all():
        return repertoire
    names = {old: old if (now == old).any() else now.mode()[0] for old, now in typed.groupby(given) if old}
    moved = typed != given.map(names).fillna("")
    calls = calls.assign(type=typed, automatic_type=given, corrected=moved, rejected=False)
    return with_corrections(repertoire, calls, names, ids, descriptions)
