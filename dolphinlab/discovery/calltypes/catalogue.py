"""A catalogue of example calls for each type, and the typing of any call by its nearest examples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from dolphinlab.discovery.calltypes.grouping import LIMIT, NO_GROUP, group
from dolphinlab.discovery.calltypes.own_functions import OwnFunction, own_groups
from dolphinlab.discovery.patterns.dtw import References, all_pairs

EXAMPLES_PER_TYPE = 60
NEAREST = 3  # a call's distance to a type is its mean distance to this many examples
_SAME = 0.05  # a call this near an example is that example
_LEAST_REACH, _MOST_REACH = 2.1, 3.1  # how far from a type a call of it may lie
_USUAL, _SLACK = 0.9, 1.35  # a type reaches this many times further than this share of its examples lie
_NO_RIVAL = 1.25  # times the reach; a rival that lies further off adds no confidence
_AT_ONCE = 2000  # calls, which bounds the table of distances
_STEEPNESS = 5  # of confidence, over the log of how much further off the rival lies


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
        if not len(descriptions) or not len(self.types):
            return np.full(len(descriptions), "", self.types.dtype), np.zeros(len(descriptions))
        parts = (
            descriptions[i : i + _AT_ONCE].astype(np.float32) for i in range(0, len(descriptions), _AT_ONCE)
        )
        types, confidence = zip(*(self.assign_by(self._references.distances(part)) for part in parts))
        return np.concatenate(types), np.concatenate(confidence)

    def assign_by(self, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`assign`, from the distances as [call, example]. These are overwritten."""
        calls, closest = np.arange(len(distances)), distances.argmin(axis=1)
        # An example keeps its type, but earns its confidence from the others like any call.
        is_example = distances[calls, closest] < _SAME
        distances[is_example, closest[is_example]] = np.inf

        names, members = np.unique(self.types, return_inverse=True)
        of_type = [distances[:, members == k] for k in range(len(names))]
        to_types = np.column_stack([_near(part) for part in of_type])
        middling = np.sort(distances, axis=1)[:, min(2 * NEAREST, len(members)) - 1]
        votes = [_vote(part, near, middling) for part, near in zip(of_type, to_types.T)]
        best = np.where(is_example, members[closest], np.argmin(votes, axis=0))

        reach = np.array([self.reach[members == k].max() for k in range(len(names))])[best]
        near = to_types[calls, best]
        types = np.where((near <= reach) | is_example, names[best], "")
        to_types[calls, best] = np.inf
        rival = np.minimum(to_types.min(axis=1), _NO_RIVAL * reach)
        lead = np.log(rival + _SAME) - np.log(np.minimum(near, 2 * reach) + _SAME)
        return types, np.where(types == "", 0, 1 / (1 + np.exp(-_STEEPNESS * lead)))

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
            np.concatenate([self.reach[kept], np.full(len(ids), _LEAST_REACH, np.float32)]),
        )
        return everything._with_reach()

    def _with_reach(self) -> "Catalogue":
        reach = np.zeros(len(self.types), np.float32)
        for name in np.unique(self.types):
            members = np.flatnonzero(self.types == name)
            distances = all_pairs(self.descriptions[members].astype(np.float32))
            np.fill_diagonal(distances, np.inf)
            usual = np.quantile(_near(distances), _USUAL) if len(members) > 1 else 0
            reach[members] = np.clip(_SLACK * usual, _LEAST_REACH, _MOST_REACH)
        return replace(self, reach=reach)


def _near(distances: np.ndarray) -> np.ndarray:
    """Each row's mean over its NEAREST least finite distances."""
    nearest = np.sort(distances, axis=1)[:, :NEAREST]
    known = np.isfinite(nearest)
    totals, counts = np.where(known, nearest, 0).sum(axis=1), known.sum(axis=1)
    return np.where(counts > 0, totals / counts.clip(1), np.inf)


def _vote(to_examples: np.ndarray, near: np.ndarray, middling: np.ndarray) -> np.ndarray:
    """How near a type counts. Neighbours that it lacks are middling, or one example would outvote a crowd."""
    if to_examples.shape[1] >= NEAREST:
        return near
    return _near(np.column_stack([to_examples, *[np.maximum(middling, near)] * NEAREST]))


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


@lru_cache(maxsize=1)
def _all_pairs(content: bytes, shape: tuple[int, ...]) -> np.ndarray:
    distances = all_pairs(np.frombuffer(content, np.float32).reshape(shape))
    distances.flags.writeable = False
    return distances


def distances_among(descriptions: np.ndarray) -> np.ndarray:
    """Between all pairs of calls. The latest answer is kept, since a slider asks for it again and again."""
    return _all_pairs(descriptions.astype(np.float32).tobytes(), descriptions.shape)


def learn_catalogue(
    descriptions: np.ndarray, ids: np.ndarray, *, lumping: float = 1, own_group: OwnFunction | None = None
) -> Catalogue:
    """Group these calls into types t01, t02, ..., commonest first, and keep examples of each."""
    labels, examples = np.empty(0, int), np.empty(0, int)
    if len(descriptions) and own_group:
        # As an example, each call keeps the very label that it was given, whatever its neighbours have.
        labels, examples = own_groups(own_group, distances_among(descriptions)), np.arange(len(ids))
    elif len(descriptions):
        distances = distances_among(descriptions)
        labels = group(distances, limit=lumping * LIMIT)
        for label in np.unique(labels[labels != NO_GROUP]):
            members = np.flatnonzero(labels == label)
            chosen = spread_out(distances[np.ix_(members, members)], EXAMPLES_PER_TYPE)
            examples = np.r_[examples, members[chosen]]
    types = np.array(["" if label == NO_GROUP else f"t{label + 1:02}" for label in labels[examples]], str)
    return Catalogue(descriptions[examples], types, ids[examples], np.empty(0))._with_reach()
