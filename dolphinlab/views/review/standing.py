"""The calls as they stand after so many lines of the log. A call is known by its place in the table."""

from functools import cached_property

import numpy as np
import pandas as pd

from dolphinlab.discovery.calltypes.similarity import Map, Similarity
from dolphinlab.errors import InputError
from dolphinlab.files.folders import ResultFolder
from dolphinlab.files.repertoires import DESCRIPTIONS, read_descriptions
from dolphinlab.files.tables import UNTYPED

REJECTED = " (rejected)"  # no type's name starts with a space
SURE = 0.8  # a call is doubtful if its confidence or its score is lower
_STRAY_DOTS = 1 / 2000


def label(group: str) -> str:
    return group.strip() or UNTYPED


def is_type(group: str | None) -> bool:
    return group not in (None, "", REJECTED)


def _similarity(result: ResultFolder, calls: pd.DataFrame) -> Similarity:
    ids, descriptions = read_descriptions(result.folder, result.corrections.history)
    if ((rows := ids.get_indexer(calls["id"])) < 0).any():
        raise InputError(f"calls.csv in {result.folder} was edited: it has calls that {DESCRIPTIONS} lacks.")
    return Similarity(calls, descriptions[rows])


class Standing:
    """A group is a type, the untyped calls or the rejected. What only one view needs is made on demand."""

    ids: pd.Index
    similarity: Similarity
    _mapped: tuple[pd.Series, Map] | None = None  # with each call's group at the time

    def __init__(self, result: ResultFolder, earlier: "Standing | None" = None) -> None:
        corrections = result.corrections
        self.version, self.mended = len(corrections.entries), corrections.mended
        self.type_map = corrections.type_map
        self.calls = calls = corrections.all_calls().reset_index(drop=True)
        calls["group"] = calls["type"].mask(calls["rejected"], REJECTED)
        if earlier and earlier.mended is self.mended:
            self.ids, self.similarity, self._mapped = earlier.ids, earlier.similarity, earlier._mapped
        else:
            self.ids, self.similarity = pd.Index(calls["id"].tolist(), object), _similarity(result, calls)
        self.codes, names = pd.factorize(calls["group"])
        self.names = names.tolist()
        self.types = sorted(filter(is_type, self.names), key=str.casefold)
        self.reviewed = calls["corrected"].to_numpy()
        self.sureness = calls.filter(["confidence", "score"]).astype(float).fillna(1).to_numpy().min(axis=1)

    @cached_property
    def queue(self) -> np.ndarray:
        """The unreviewed calls of all types, the most doubtful first."""
        left = np.flatnonzero(~self.reviewed)
        return left[np.argsort(self.sureness[left], kind="stable")]

    @cached_property
    def groups(self) -> dict[str, np.ndarray]:
        """The calls of each, least certain first."""
        order = np.lexsort((self.reviewed, self.calls["confidence"]))
        found = pd.Series(order).groupby(self.codes[order]).indices
        names = [*self.types, *(name for name in ("", REJECTED) if name in self.names)]
        return {name: order[found[self.names.index(name)]] for name in names}

    @property
    def map(self) -> Map:
        """A new map of a large study is slow, so the old one serves while few dots are out of place."""
        groups = self.calls["group"]
        if self._mapped:
            then, layout = self._mapped
            if set(then.unique()) == set(self.names) and (then != groups).sum() <= len(groups) * _STRAY_DOTS:
                return layout
        self._mapped = groups, self.similarity.islands([np.sort(members) for members in self.groups.values()])
        return self._mapped[1]

    def in_file(self, file: str) -> np.ndarray:
        places = np.flatnonzero(self.calls["file"] == file)
        return places[np.argsort(self.calls["onset_s"].to_numpy()[places], kind="stable")]

    def nearest(self, call: int, count: int) -> list[int]:
        """The most similar call of each of the types that are nearest to this one."""
        typed = np.array([is_type(name) for name in self.names])[self.codes]
        return self.similarity.nearest_types(call, np.where(typed, self.codes, -1), count)

    def facts(self, ids: list[str], groups: list[str]) -> list:
        """What a person sees of these calls and groups, to be held against another standing."""
        places = self.ids.get_indexer(ids)
        seen = self.calls[["id", "group", "corrected"]].iloc[places[places >= 0]].to_numpy().tolist()
        members = [set(self.ids[self.groups.get(name, [])]) for name in groups]
        return [seen, [self.mended.get(call) for call in ids], members]
