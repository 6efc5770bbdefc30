"""A catalogue of example calls for each type, and the typing of any call by its nearest examples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dolphinlab.discovery.calltypes.grouping import NO_GROUP, group
from dolphinlab.discovery.patterns.dtw import References, all_pairs

EXAMPLES_PER_TYPE = 60
NEAREST = 3  # a call's distance to a type is its mean distance to this many examples
_SAME = 0.05  # a call this near an example is that example
_REACH = (2.1, 3.1)  # the least and the most that a type accepts
_SLACK = 1.35  # times the distance within which nine in ten of its own examples lie


@dataclass(frozen=True)
class Catalogue:
    descriptions: np.ndarray  # [example, step, dimension]
    types: np.ndarray  # text; empty for an example of what is no type
    ids: np.ndarray  # of the calls, so that corrections can reach them
    reach: np.ndarray  # how far from the example's type a call may lie

    @cached_property
    def _references(self) -> References:
        return References(self.descriptions.astype(np.float32))

    def assign(self, descriptions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each call's type, or "", and a confidence from 0 to 1 that grows as other types fall behind."""
        types, confidence = np.full(len(descriptions), "", self.types.dtype), np.zeros(len(descriptions))
        if not len(descriptions) or not len(self.types):
            return types, confidence
        distances = self._references.distances(descriptions.astype(np.float32))
        # An example keeps its type, but earns its confidence from the others like any call.
        itself = np.where(distances.min(axis=1) < _SAME, distances.argmin(axis=1), -1)
        distances[np.flatnonzero(itself >= 0), itself[itself >= 0]] = np.inf
        names, members = np.unique(self.types, return_inverse=True)
        of_type = [distances[:, members == k] for k in range(len(names))]
        to_types = np.column_stack([_near(part) for part in of_type])
        # The neighbours that a small type lacks count as middling, or one example would outvote a crowd.
        middling = np.sort(distances, axis=1)[:, [min(2 * NEAREST, len(members)) - 1] * NEAREST]
        votes = [
            _near(
                np.hstack([part, np.maximum(middling, _near(part)[:, None])])
                if part.shape[1] < NEAREST
                else part
            )
            for part in of_type
        ]
        best, rows = np.where(itself >= 0, members[itself], np.argmin(votes, axis=0)), np.arange(len(types))
        reach = np.array([self.reach[members == k].max() for k in range(len(names))])[best]
        near = to_types[rows, best]
        to_types[rows, best] = np.inf
        rival = np.minimum(to_types.min(axis=1), 1.25 * reach)
        types = np.where((near <= reach) | (itself >= 0), names[best], "")
        lead = np.log(rival + _SAME) - np.log(np.minimum(near, 2 * reach) + _SAME)
        return types, np.where(types == "", 0, 1 / (1 + np.exp(-5 * lead)))

    def corrected(
        self, names: Mapping[str, str], ids: np.ndarray, types: np.ndarray, descriptions: np.ndarray
    ) -> "Catalogue":
        """With types renamed or merged, and with the calls that an expert placed as examples."""
        kept = ~np.isin(self.ids, ids)
        renamed = np.array([names.get(name, name) for name in self.types[kept]], str)
        everything = Catalogue(
            np.concatenate([self.descriptions[kept], descriptions]),
            np.concatenate([renamed, types.astype(str)]),
            np.concatenate([self.ids[kept], ids.astype(str)]),
            np.concatenate([self.reach[kept], np.full(len(ids), _REACH[0], np.float32)]),
        )
        return everything._with_reach()

    def _with_reach(self) -> "Catalogue":
        reach = np.zeros(len(self.types), np.float32)
        for name in np.unique(self.types):
            members = np.flatnonzero(self.types == name)
            distances = all_pairs(self.descriptions[members].astype(np.float32))
            np.fill_diagonal(distances, np.inf)
            usual = np.quantile(_near(distances), 0.9) if len(members) > 1 else 0
            reach[members] = np.clip(_SLACK * usual, *_REACH)
        return replace(self, reach=reach)


def _near(distances: np.ndarray) -> np.ndarray:
    """Each row's mean over its NEAREST least finite distances."""
    nearest = np.sort(distances, axis=1)[:, :NEAREST]
    known = np.isfinite(nearest)
    return np.where(known[:, 0], np.where(known, nearest, 0).sum(axis=1) / known.sum(axis=1).clip(1), np.inf)


def spread_out(distances: np.ndarray, count: int) -> np.ndarray:
    """Members that stand for all: each is the one that most shortens the others' way to a chosen one."""
    chosen: list[int] = []
    way = np.full(len(distances), distances.max())
    for _ in range(min(count, len(distances))):
        totals = np.minimum(distances, way).sum(axis=1)
        totals[chosen] = np.inf
        chosen.append(totals.argmin())
        way = np.minimum(way, distances[chosen[-1]])
    return np.sort(chosen)


def learn_catalogue(descriptions: np.ndarray, ids: np.ndarray) -> Catalogue:
    """Group these calls into types t01, t02, ..., commonest first, and keep examples of each."""
    labels, chosen = np.empty(0, int), [np.empty(0, int)]
    if len(descriptions):
        distances = all_pairs(descriptions.astype(np.float32))
        labels = group(distances)
        for label in np.unique(labels[labels != NO_GROUP]):
            members = np.flatnonzero(labels == label)
            chosen.append(members[spread_out(distances[np.ix_(members, members)], EXAMPLES_PER_TYPE)])
    examples = np.concatenate(chosen)
    types = np.array([f"t{label + 1:02}" for label in labels[examples]], str)
    return Catalogue(descriptions[examples], types, ids[examples], np.empty(0))._with_reach()
