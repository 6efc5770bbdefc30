"""A catalogue of example calls for each type, and the typing of any call by its nearest examples."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numba import njit

from dolphinlab.discovery.calltypes.grouping import CLEAN_REPEAT
from dolphinlab.discovery.patterns.dtw import References, all_pairs

NEAREST = 3  # a call's distance to a type is its mean distance to this many examples
_SAME = 0.05  # a call this near an example is that example
_LEAST_REACH = 2.1  # a call this near a type is of it, however tight the type
_USUAL, _SLACK = 0.9, 1.35  # a type reaches this many times further than this share of its examples lie
_NO_RIVAL = 1.25  # times the reach; a rival that lies further off adds no confidence
_AT_ONCE = 2000  # calls, which bounds the table of distances
_STEEPNESS = 5  # of confidence, over the log of how much further off the rival lies
_PER_EXAMPLE = ("descriptions", "types", "ids", "reach", "stability")


@dataclass(frozen=True)
class Catalogue:
    descriptions: np.ndarray  # [example, step, dimension]
    types: np.ndarray  # text; empty for an example of what is no type
    ids: np.ndarray  # of the calls, so that corrections can reach them
    reach: np.ndarray  # how far from the example's type a call may lie
    stability: np.ndarray  # of the example in its type, under resampling; NaN where a person stands for it
    repeat: float = CLEAN_REPEAT  # the `repeat_distance` of the calls that were grouped
    furthest: float = 3.1  # that any type reaches
    issued: int = 0  # the highest number that a type has had, so that no name is used twice
    name_accuracy: dict = field(default_factory=dict)  # see `naming.name_accuracy`

    @classmethod
    def empty(cls, like: np.ndarray) -> "Catalogue":
        """One without types, for descriptions like these."""
        return cls(like[:0], np.empty(0, str), np.empty(0, str), np.empty(0, np.float32), np.empty(0))

    def of(
        self, descriptions: np.ndarray, types: np.ndarray, ids: np.ndarray, stability: np.ndarray
    ) -> "Catalogue":
        """One of other examples, on the same terms."""
        reach = np.full(len(ids), _LEAST_REACH, np.float32)
        return replace(
            self, descriptions=descriptions, types=types, ids=ids, reach=reach, stability=stability
        )

    def __getitem__(self, rows: np.ndarray | slice) -> "Catalogue":
        return replace(self, **{name: getattr(self, name)[rows] for name in _PER_EXAMPLE})

    def joined(self, other: "Catalogue") -> "Catalogue":
        parts: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in _PER_EXAMPLE
        }
        return replace(self, **parts) if len(self.ids) else other

    @cached_property
    def _members(self) -> dict[str, np.ndarray]:
        return {name: np.flatnonzero(self.types == name) for name in np.unique(self.types).tolist()}

    @cached_property
    def _by_type(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The types' names, the number of each example's type, and each type's reach."""
        names, members = np.unique(self.types, return_inverse=True)
        return names, members, np.array([self.reach[rows].max() for rows in self._members.values()])

    @cached_property
    def stabilities(self) -> dict[str, float]:
        """Of each type that has one: the mean of its examples'."""
        known = {
            name: self.stability[rows][~np.isnan(self.stability[rows])]
            for name, rows in self._members.items()
        }
        return {name: float(values.mean()) for name, values in known.items() if len(values)}

    @cached_property
    def _references(self) -> References:
        return References(self.descriptions.astype(np.float32))

    def assign(self, descriptions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each call's type, or "", and a confidence: its nearest example's stability, if no rival is near."""
        if not len(descriptions) or not len(self.types):
            return np.full(len(descriptions), "", self.types.dtype), np.zeros(len(descriptions))
        parts = (
            descriptions[i : i + _AT_ONCE].astype(np.float32) for i in range(0, len(descriptions), _AT_ONCE)
        )
        types, confidence = zip(*(self.assign_by(self._references.distances(part)) for part in parts))
        return np.concatenate(types), np.concatenate(confidence)

    def could_sway(self, descriptions: np.ndarray) -> np.ndarray:
        """Which calls lie near enough to an example that it could change their type or its confidence."""
        parts = (
            descriptions[i : i + _AT_ONCE].astype(np.float32) for i in range(0, len(descriptions), _AT_ONCE)
        )
        nearest = np.concatenate([self._references.distances(part).min(axis=1) for part in parts])
        return nearest <= _NO_RIVAL * self.furthest

    def assign_by(self, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`assign`, from the distances as [call, example]. These are overwritten."""
        calls, closest = np.arange(len(distances)), distances.argmin(axis=1)
        # An example keeps its type, but earns its confidence from the others like any call.
        is_example = distances[calls, closest] < _SAME
        distances[is_example, closest[is_example]] = np.inf

        names, members, reaches = self._by_type
        nearest = np.full((len(calls), len(names), NEAREST), np.inf)
        _keep_nearest(np.ascontiguousarray(distances, np.float32), members, nearest)
        to_types = near(nearest)
        # Neighbours that a type lacks count as middling, or one example would outvote a crowd.
        middling = np.partition(distances, rank := min(2 * NEAREST, len(members)) - 1, axis=1)[:, rank]
        stand_ins = np.maximum(middling[:, None], to_types)[..., None].repeat(NEAREST, axis=2)
        votes = near(np.concatenate([nearest, stand_ins], axis=2))
        votes = np.where(np.bincount(members) < NEAREST, votes, to_types)
        best = np.where(is_example, members[closest], votes.argmin(axis=1))

        reach, to_best = reaches[best], to_types[calls, best]
        types = np.where((to_best <= reach) | is_example, names[best], "")
        to_types[calls, best] = np.inf
        rival = np.minimum(to_types.min(axis=1), _NO_RIVAL * reach)
        lead = np.log(rival + _SAME) - np.log(np.minimum(to_best, 2 * reach) + _SAME)
        kin = np.where(members == best[:, None], distances, np.inf).argmin(axis=1)
        stability = np.nan_to_num(self.stability, nan=1)[np.where(is_example, closest, kin)]
        return types, np.where(types == "", 0, stability / (1 + np.exp(-_STEEPNESS * lead)))

    def corrected(
        self, names: Mapping[str, str], ids: np.ndarray, types: np.ndarray, descriptions: np.ndarray
    ) -> "Catalogue":
        """With types renamed or merged, and with the calls that an expert placed as examples."""
        kept = self[~np.isin(self.ids, ids)]
        kept = replace(kept, types=np.array([names.get(name, name) for name in kept.types], str))
        placed = self.of(descriptions, types.astype(str), ids.astype(str), np.full(len(ids), np.nan))
        accuracy = {names.get(name, name): share for name, share in self.name_accuracy.items()}
        return replace(kept.joined(placed).with_reach(), name_accuracy=accuracy)

    def with_reach(self, distances: np.ndarray | None = None) -> "Catalogue":
        """With each type's reach set by how far its examples lie apart. Their `distances` may be known."""
        reach = np.zeros(len(self.types), np.float32)
        for rows in self._members.values():
            own = (
                all_pairs(self.descriptions[rows].astype("f"))
                if distances is None
                else distances[np.ix_(rows, rows)]
            )
            np.fill_diagonal(own, np.inf)
            usual = np.quantile(near(own), _USUAL) if len(rows) > 1 else 0
            reach[rows] = min(max(_SLACK * usual, _LEAST_REACH), self.furthest)
        return replace(self, reach=reach)


def near(distances: np.ndarray) -> np.ndarray:
    """The mean over the NEAREST least finite distances along the last axis."""
    nearest = np.sort(distances)[..., :NEAREST]
    known = np.isfinite(nearest)
    totals, counts = np.where(known, nearest, 0).sum(axis=-1), known.sum(axis=-1)
    return np.where(counts > 0, totals / np.maximum(counts, 1), np.inf)


@njit(cache=True, nogil=True)
def _keep_nearest(distances: np.ndarray, members: np.ndarray, nearest: np.ndarray) -> None:
    """Fill in [call, type, rank], which starts infinite: the least distances to each type's examples."""
    for call in range(len(distances)):
        for example in range(len(members)):
            distance, own = distances[call, example], members[example]
            for rank in range(NEAREST):
                if distance < nearest[call, own, rank]:
                    distance, nearest[call, own, rank] = nearest[call, own, rank], distance
