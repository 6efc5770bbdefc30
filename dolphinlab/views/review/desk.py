"""What a review has in front of it: a gallery of calls, the one shown in its recording, and the ticked."""

from math import ceil
from typing import Any

import numpy as np

from dolphinlab.discovery.calltypes.similarity import MAP_SHAPE
from dolphinlab.errors import InputError
from dolphinlab.files.annotations import was_analysed
from dolphinlab.files.folders import ResultFolder
from dolphinlab.views.review.standing import Standing, is_type, label
from dolphinlab.views.review.window import Window
from dolphinlab.wording import listed

QUEUE, TYPES, RECORDINGS = TABS = ("Queue", "Types", "Recordings")
COLUMNS, PAGE = 6, 12
MOST_ALIKE = 8 * PAGE
DOUBTFUL_FIRST = "least certain first"


def counted(count: int, noun: str = "call") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class Desk:
    """Each tab has a gallery: the queue, a group, or a recording's calls. `position` is a place in it."""

    def __init__(self, result: ResultFolder) -> None:
        self.result, self.standing = result, Standing(result)
        analysed = result.recordings[was_analysed(result.recordings)]
        last_s = self.standing.calls.groupby("file")["offset_s"].max()  # contours may come without a duration
        lengths_s = analysed["duration_s"].fillna(analysed["file"].map(last_s)).fillna(0)
        durations_s = dict(zip(analysed["file"], lengths_s))
        if strays := set(last_s.index) - durations_s.keys():
            raise InputError(f"There are calls in {listed(sorted(strays))}, which was not analysed.")
        self.window = Window(durations_s, result.scales)
        self.group: str | None = None  # None while the gallery mixes groups
        self.shown: int | None = None
        self.ticked, self.notices = set[int](), list[str]()
        self.open_tab(QUEUE if len(self.standing.queue) else RECORDINGS)

    def row(self, place: int) -> Any:
        return self.standing.calls.iloc[place]

    @property
    def pages(self) -> int:
        return ceil(len(self.gallery) / PAGE)

    @property
    def on_page(self) -> list[int]:
        return self.gallery[self.position // PAGE * PAGE :][:PAGE].tolist()

    @property
    def call(self) -> Any:
        """The call shown, unless it has been scrolled out of view."""
        return None if self.shown is None or not self.window.holds(row := self.row(self.shown)) else row

    @property
    def chosen(self) -> list[str]:
        """The ids of the ticked calls; with none ticked, that of the call shown."""
        if self.ticked:
            return self.standing.ids[sorted(self.ticked)].tolist()
        return [] if (call := self.call) is None else [call.id]

    @property
    def type(self) -> str:
        if self.group is None:
            raise InputError("This gallery mixes types. Choose one in the menu above it.")
        if not is_type(self.group):
            raise InputError(f"{label(self.group)} is no type. Tick its calls, and move or split them off.")
        return self.group

    def show(self, place: int | None, *, in_place: bool = False) -> None:
        """Bring a call into view. `in_place` says that it is there already."""
        self.shown = place
        if place is not None:
            if len(at := np.flatnonzero(self.gallery == place)):
                self.position = int(at[0])
            call = self.row(place)
            if not (in_place or (self.tab == RECORDINGS and self.window.holds(call, whole=True))):
                self.window.show(call)

    def _lay_out(self, gallery: np.ndarray, order: str = DOUBTFUL_FIRST) -> None:
        self.gallery, self.order, self.position = gallery, order, 0
        kept = self.ticked.intersection(gallery.tolist()) if self.ticked and self.tab == TYPES else set()
        if dropped := len(self.ticked - kept):
            self.notices.append(f"Unticked {counted(dropped)} that this view does not hold.")
        self.ticked = kept

    def _fill(self) -> None:
        """Lay out the tab's usual gallery."""
        groups = self.standing.groups if self.tab == TYPES else {}
        if self.tab == TYPES and self.group not in groups:
            self.group = max(groups, key=lambda name: (is_type(name), len(groups[name])), default=None)
        if self.tab == RECORDINGS:
            self._lay_out(self.standing.in_file(self.window.file))
        elif self.tab == QUEUE:
            self._lay_out(self.standing.queue)
        else:
            self._lay_out(np.arange(0) if self.group is None else groups[self.group])

    def _start(self) -> None:
        self.show(int(self.gallery[0]) if len(self.gallery) else None)

    def open_tab(self, tab: str) -> None:
        """The queue starts at its head. The other tabs keep to the call shown."""
        self.tab = tab
        if tab != QUEUE and self.call is not None:
            self.go_to(self.shown)
            return
        self._fill()
        if tab != RECORDINGS:
            self._start()

    def open_group(self, group: str) -> None:
        self.group = group
        self._fill()
        self._start()

    def open_recording(self, file: str) -> None:
        self.window.open(file)
        self.shown = None
        self._fill()

    def go_to(self, place: Any) -> None:
        """Show a call within its own group or recording."""
        call = self.row(place)
        if self.tab == TYPES:
            self.group = call.group
        if not self.window.holds(call):
            self.window.show(call)
        self._fill()
        self.show(place)

    def step(self, by: int) -> None:
        if not len(self.gallery):
            return
        at = self.position + by
        if self.tab == RECORDINGS and self.call is None:  # go on from what is in view
            onsets_s = self.standing.calls["onset_s"].to_numpy()[self.gallery]
            at = int(np.searchsorted(onsets_s, self.window.start_s)) + min(by, 0)
        elif self.gallery[self.position] != self.shown and by > 0:
            at = self.position
        self.show(int(self.gallery[at % len(self.gallery)]))

    def turn(self, by: int) -> None:
        self.show(int(self.gallery[(self.position // PAGE + by) % self.pages * PAGE]))

    def pick(self, x: float, y: float) -> None:
        """Go to the call that is nearest to a place on the map, given from 0 to 1."""
        ways = self.standing.map.points - np.multiply((x, y), MAP_SHAPE)
        self.go_to(int(np.linalg.norm(ways, axis=1).argmin()))

    def find_alike(self) -> None:
        self.tab, self.group, standing = TYPES, None, self.standing
        found = standing.similarity.most_like(self.shown or 0, np.flatnonzero(~standing.calls["rejected"]))
        self._lay_out(found[:MOST_ALIKE], "any type, most like the first")
        self._start()

    def suggest_split(self) -> str:
        """Tick one of the group's two halves, and lay the halves out in alternate rows."""
        members = np.sort(self.standing.groups["" if self.group == "" else self.type])
        if len(members) < 2 or not len(half := self.standing.similarity.smaller_half(members)):
            raise InputError("There are no two calls here that differ.")
        rest = np.setdiff1d(members, half)
        rows = np.r_[np.arange(len(half)), np.arange(len(rest))] // COLUMNS
        if self.ticked:
            self.notices.append(f"The suggestion replaces your {counted(len(self.ticked), 'tick')}.")
        self._lay_out(np.r_[half, rest][np.argsort(rows, kind="stable")], "in two halves, one ticked")
        self.ticked = set(half.tolist())
        self._start()
        return "Nothing is changed yet. If the ticked calls differ from the others, press Split off."

    def follow(self, *, done: list[str] | None = None, group: str | None = None) -> None:
        """Take in the log's new lines. Go on past the calls that are `done`, or over to `group`."""
        before, self.standing = self.standing, Standing(self.result, self.standing)

        def now(places: Any) -> np.ndarray:
            places = np.asarray(places, int)
            if before.ids is not self.standing.ids:
                places = self.standing.ids.get_indexer(before.ids[places])
            return places[places >= 0]

        finished = self.standing.ids.get_indexer(done or [])
        ahead, shown = now(self.gallery[self.position :]), now([] if self.shown is None else [self.shown])
        self.ticked = set(now(list(self.ticked)).tolist()).difference(finished.tolist())
        if self.tab == TYPES and self.group is None and group is None and len(kept := now(self.gallery)):
            self._lay_out(kept, self.order)
        else:
            if group is not None or (self.group not in self.standing.names and len(shown)):
                self.group = (
                    group if group in self.standing.names or not len(shown) else self.row(shown[0]).group
                )
            self._fill()
        ahead = ahead[np.isin(ahead, self.gallery) & ~np.isin(ahead, finished)]
        self.position = int(np.argmax(self.gallery == ahead[0])) if len(ahead) else 0
        stays = len(shown) and (self.tab != TYPES or shown[0] in self.gallery)
        if (stays and not done) or (self.tab == RECORDINGS and not (done and len(ahead))):
            self.show(int(shown[0]) if len(shown) else None, in_place=True)
        else:
            self.show(int(self.gallery[self.position]) if len(self.gallery) else None)
