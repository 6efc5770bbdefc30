"""Making a catalogue from calls, and adding types to it from the calls that it leaves untyped."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import count, islice

import numpy as np

from dolphinlab.discovery.calltypes.catalogue import Catalogue
from dolphinlab.discovery.calltypes.cues import principal_axes
from dolphinlab.discovery.calltypes.grouping import (
    CLEAN_REPEAT,
    NO_GROUP,
    by_size,
    repeat_distance,
    stable_groups,
)
from dolphinlab.discovery.calltypes.naming import NONE_LABELLED, Labelled, name_accuracy, name_calls
from dolphinlab.discovery.calltypes.own_functions import OwnFunction, own_groups
from dolphinlab.discovery.patterns.dtw import all_pairs

EXAMPLES_PER_TYPE = 60
FEWEST_LATE = 3  # calls that found a type in a second pass; among so many leftovers, pairs come by chance
_FURTHEST = 2.9  # no type reaches further, however loose it is
_AT_ONCE = 2000  # leftovers that are grouped together


def spread_out(distances: np.ndarray, count: int) -> np.ndarray:
    """Members that stand for all: each is the one that most shortens the others' way to a chosen one."""
    if len(distances) <= count:
        return np.arange(len(distances))
    chosen: list[int] = []
    way = np.full(len(distances), distances.max())
    for _ in range(count):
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


def _examples(distances: np.ndarray, types: np.ndarray) -> np.ndarray:
    """The calls that stand for their types."""
    chosen = [np.empty(0, int)]
    for name in np.unique(types[types != ""]):
        members = np.flatnonzero(types == name)
        chosen.append(members[spread_out(distances[np.ix_(members, members)], EXAMPLES_PER_TYPE)])
    return np.concatenate(chosen)


def _numbered(groups: np.ndarray, issued: int, taken: np.ndarray) -> tuple[np.ndarray, int]:
    """The names t01, t02, ... for these groups, commonest first, and the highest number that is now used."""
    groups, used = by_size(groups), set(taken.tolist())
    free = (number for number in count(issued + 1) if f"t{number:02}" not in used)
    numbers = list(islice(free, groups.max(initial=NO_GROUP) + 1))
    return np.array([*(f"t{number:02}" for number in numbers), ""])[groups], max(numbers, default=issued)


def with_labelled(
    descriptions: np.ndarray, ids: np.ndarray, labelled: Labelled
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """These calls, followed by the labelled ones that are not among them, and each one's label or ""."""
    extra, label_of = ~np.isin(labelled.ids, ids), dict(zip(labelled.ids, labelled.labels))
    if extra.any():
        descriptions, ids = np.r_[descriptions, labelled.descriptions[extra]], np.r_[ids, labelled.ids[extra]]
    return descriptions, ids, np.array([label_of.get(call, "") for call in ids], str)


def learn_catalogue(
    descriptions: np.ndarray,
    ids: np.ndarray,
    *,
    lumping: float = 1,
    own_group: OwnFunction | None = None,
    labelled: Labelled = NONE_LABELLED,
    clean: bool = False,
) -> Catalogue:
    """Group these calls into types, and keep examples of each.

    labelled: calls whose labels name the types that they fall into. Other types are t01, t02, ...
    clean: the descriptions are of drawn lines, so noise cannot explain a large distance.
    """
    descriptions, ids, labels = with_labelled(descriptions, ids, labelled)
    if not len(ids):
        return Catalogue.empty(descriptions)
    distances = distances_among(descriptions)
    repeat = CLEAN_REPEAT if clean else repeat_distance(distances)
    if own_group:
        groups, stability = own_groups(own_group, distances), np.full(len(ids), np.nan)
    else:
        groups, stability = stable_groups(distances, lumping=lumping, repeat=repeat)

    furthest = _FURTHEST * lumping
    names = name_calls(distances, groups, labels, furthest)
    numbered, issued = _numbered(np.where(names == "", groups, NO_GROUP), 0, names)
    types = np.where(names == "", numbered, names)
    # As an example, a call keeps the very type that the user or their function gave it.
    fixed = np.flatnonzero((labels != "") | bool(own_group))
    examples = np.union1d(_examples(distances, np.where(groups == NO_GROUP, "", types)), fixed)
    return Catalogue(
        descriptions=descriptions[examples],
        types=types[examples],
        ids=ids[examples],
        reach=np.empty(0),
        stability=np.where(names == "", stability, np.nan)[examples],
        repeat=repeat,
        furthest=furthest,
        issued=issued,
        name_accuracy=name_accuracy(distances, groups, labels, furthest),
    ).with_reach(distances[np.ix_(examples, examples)])


def _alike_parts(descriptions: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """These rows in parts of at most _AT_ONCE, by halving them across their widest direction."""
    if len(rows) <= _AT_ONCE:
        yield rows
        return
    sketches = descriptions[rows].mean(axis=1, dtype=np.float32)
    places = sketches @ principal_axes(sketches, 1)[1][:, 0]
    for half in np.array_split(np.argsort(places, kind="stable"), 2):
        yield from _alike_parts(descriptions, rows[np.sort(half)])


def grow_catalogue(
    catalogue: Catalogue, descriptions: np.ndarray, ids: np.ndarray, *, lumping: float = 1
) -> Catalogue:
    """With new types from these calls, which fit none so far. The new examples follow the old ones."""
    groups, stability, examples = np.full(len(ids), NO_GROUP), np.full(len(ids), np.nan), np.empty(0, int)
    for rows in _alike_parts(descriptions, np.arange(len(ids))) if len(ids) >= FEWEST_LATE else ():
        distances = all_pairs(descriptions[rows].astype(np.float32))
        found, stability[rows] = stable_groups(
            distances, lumping=lumping, repeat=catalogue.repeat, fewest=FEWEST_LATE
        )
        groups[rows] = np.where(found == NO_GROUP, NO_GROUP, found + groups.max() + 1)
        examples = np.r_[
            examples, rows[_examples(distances, np.where(found == NO_GROUP, "", found.astype(str)))]
        ]
    if not len(examples):
        return catalogue
    types, issued = _numbered(groups, catalogue.issued, catalogue.types)
    added = catalogue.of(descriptions[examples], types[examples], ids[examples], stability[examples])
    return replace(catalogue.joined(added.with_reach()), issued=issued)
