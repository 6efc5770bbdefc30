"""What a review has in front of it: the calls as corrected, one gallery of them, and the chosen ones."""

from collections.abc import Callable
from math import ceil
from typing import Any

import numpy as np

from dolphinlab.discovery.calltypes.similarity import MAP_SHAPE, Similarity
from dolphinlab.errors import InputError
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.correction_log import Entry
from dolphinlab.files.folders import ResultFolder
from dolphinlab.files.repertoires import DESCRIPTIONS, read_descriptions
from dolphinlab.views.review.exporter import Exporter
from dolphinlab.views.review.pictures import REJECTED, label

COLUMNS, PAGE = 8, 16
MOST_ALIKE = 6 * PAGE


def _told(entry: Entry) -> str:
    count, into = len(entry["ids"]), label(entry["into"])
    what = ", ".join(entry["types"]) or f"{count:,} call{'s' * (count > 1)}"
    return {
        "rename": f"Renamed {what} to {into}.",
        "merge": f"Merged {what} into {into}.",
        "split": f"Split off {what} as {into}.",
        "move": f"Moved {what} to {into}.",
        "reject": f"Rejected {what}.",
    }[entry["action"]]


class Desk:
    """A call is known by its place in calls.csv. A group is a type, the untyped calls or the rejected."""

    group: str | None  # None while the gallery mixes groups

    def __init__(self, result: ResultFolder) -> None:
        self.corrections, self.exporter = result.corrections, Exporter(result.folder)
        calls, (ids, descriptions) = self.corrections.all_calls(), read_descriptions(result.folder)
        if calls.empty:
            raise InputError(f"{result.folder} holds no calls to review.")
        if (rows := ids.get_indexer(calls["id"])).min() < 0:
            raise InputError(
                f"calls.csv in {result.folder} was edited: it has calls that {DESCRIPTIONS} lacks."
            )
        self.similarity = Similarity(calls, descriptions[rows])
        self.similarity.distances(np.zeros(2, int))  # loads the kernel, which would delay the first answer
        self.version = 0  # counts the changes to the calls
        self.regroup()
        self.open(max(self.groups, key=lambda name: (name not in ("", REJECTED), len(self.groups[name]))))
        if (result.folder / CORRECTIONS).exists():  # the last sitting may have ended before its export
            self.exporter.request()

    def regroup(self) -> None:
        self.version += 1
        self.calls = calls = self.corrections.all_calls().reset_index(drop=True)
        calls["group"] = calls["type"].mask(calls["rejected"], REJECTED)
        order = np.lexsort((calls["corrected"], calls["confidence"]))
        found = calls.iloc[order].groupby("group").indices
        names = sorted(found, key=lambda name: (name == REJECTED, name == "", name.casefold()))
        self.groups = {name: order[found[name]] for name in names}
        self.map = self.similarity.islands([np.sort(members) for members in self.groups.values()])

    def open(self, group: str, call: int | None = None) -> None:
        """Show a group's gallery, from the start or at one call."""
        self.group, self.ticked = group, set[int]()
        self._lay_out(self.groups[group], "least certain first")
        if call is not None:
            self.shown, self.page = call, self.gallery.tolist().index(call) // PAGE

    def _lay_out(self, gallery: np.ndarray, order: str) -> None:
        self.gallery, self.order, self.page, self.shown = gallery, order, 0, int(gallery[0])

    @property
    def pages(self) -> int:
        return ceil(len(self.gallery) / PAGE)

    @property
    def on_page(self) -> list[int]:
        return self.gallery[self.page * PAGE :][:PAGE].tolist()

    @property
    def chosen(self) -> list[str]:
        """The ids of the ticked calls; with none ticked, that of the call shown."""
        return self.calls["id"].iloc[sorted(self.ticked) or [self.shown]].tolist()

    @property
    def type(self) -> str:
        if self.group is None:
            raise InputError("This gallery mixes types. Choose one in the menu above it.")
        if self.group in ("", REJECTED):
            raise InputError(
                f"{label(self.group)} is no type. Tick its calls, and move them or split them off."
            )
        return self.group

    def turn(self, page: int) -> None:
        self.page = page % self.pages
        self.shown = self.on_page[0]

    def pick(self, x: float, y: float) -> None:
        """Go to the call that is nearest to a place on the map, given from 0 to 1."""
        place = np.multiply((x, y), MAP_SHAPE)
        call = int(np.linalg.norm(self.map.points - place, axis=1).argmin())
        self.open(self.calls.at[call, "group"], call)

    def find_alike(self) -> None:
        self.group, self.ticked = None, set()
        found = self.similarity.most_like(self.shown, np.flatnonzero(~self.calls["rejected"]))
        self._lay_out(found[:MOST_ALIKE], "calls of any type, most like the first one")

    def suggest_split(self) -> str:
        """Tick one of the group's two halves, and lay the halves out in alternate rows."""
        members = np.sort(self.groups["" if self.group == "" else self.type])
        if len(members) < 2 or not len(half := self.similarity.smaller_half(members)):
            raise InputError("There are no two calls here that differ.")
        rest = np.setdiff1d(members, half)
        rows = np.r_[np.arange(len(half)), np.arange(len(rest))] // COLUMNS
        self._lay_out(np.r_[half, rest][np.argsort(rows, kind="stable")], "in two halves, one ticked")
        self.ticked = set(half.tolist())
        return "Nothing is changed yet. If the ticked calls differ from the others, press Split off."

    def correct(self, correction: Callable[..., Any], *arguments: Any) -> str:
        """Apply one of the methods of `corrections`, and say what it did."""
        correction(*arguments)
        entry = self.corrections.history[-1]
        self._settle(None if entry["action"] in ("move", "reject") else entry["into"])
        return _told(entry)

    def undo(self) -> str:
        entry = self.corrections.undo()
        self._settle(entry["types"][0] if entry and entry["types"] else None)
        return f"Undone: {_told(entry)}" if entry else "There is nothing to undo."

    def _settle(self, group: str | None) -> None:
        """After a correction, go to `group`; or keep the place, where the next call now stands."""
        position = self.gallery.tolist().index(self.shown)
        self.exporter.request()
        self.regroup()
        if group is None and self.group is None:
            self.ticked = set()
        elif group is None and self.group is not None and self.group in self.groups:
            members = self.groups[self.group]
            self.open(self.group, int(members[min(position, len(members) - 1)]))
        else:
            self.open(group if group and group in self.groups else self.calls.at[self.shown, "group"])
