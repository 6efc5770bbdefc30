"""A catalogue of example calls for each type, and the typing of any call by its nearest examples."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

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

        names, members = np.unique(self.types, return_inverse=True)
        of_type = [distances[:, rows] for rows in self._members.values()]
        to_types = np.column_stack([near(part) for part in of_type])
        middling = np.partition(distances, rank := min(2 * NEAREST, len(members)) - 1, axis=1)[:, rank]
        votes = [_vote(part, own, middling) for part, own in zip(of_type, to_types.T)]
        best = np.where(is_example, members[closest], np.argmin(votes, axis=0))

        reach = np.array([self.reach[rows].max() for rows in self._members.values()])[best]
        to_best = to_types[calls, best]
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
    """Each row's mean over its NEAREST least finite distances."""
    nearest = np.sort(distances, axis=1)[:, :NEAREST]
    known = np.isfinite(nearest)
    totals, counts = np.where(known, nearest, 0).sum(axis=1), known.sum(axis=1)
    return np.where(counts > 0, totals / counts.clip(1), np.inf)


def _vote(to_examples: np.ndarray, to_type: np.ndarray, middling: np.ndarray) -> np.ndarray:
    """How near a type counts. Neighbours that it lacks are middling, or one example would outvote a crowd."""
    if to_examples.shape[1] >= NEAREST:
        return to_type
    return near(np.column_stack([to_examples, *[np.maximum(middling, to_type)] * NEAREST]))
