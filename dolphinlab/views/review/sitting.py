"""The corrections of one panel. Each applies to what the user saw, or is refused; each says what it did."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from dolphinlab.errors import InputError
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.correction_log import Entry, calls_of
from dolphinlab.files.mended import Mended
from dolphinlab.files.tables import UNTYPED
from dolphinlab.views.review.desk import TYPES, Desk, counted
from dolphinlab.views.review.exporter import Exporter
from dolphinlab.views.review.standing import label

STALE = "Nothing was changed: another window has corrected this meanwhile. This is how it stands now."
_MENDED = {
    "add": "Added a call.",
    "edges": "Moved a call's edges.",
    "cut": "Cut a call in two.",
    "join": "Joined two calls.",
    "pin": "Traced a call through its pins.",
}


class Offer(NamedTuple):
    """A correction that waits for the user's yes."""

    question: str
    details: Sequence[str]
    accept: Callable[[], str]


def told(entry: Entry) -> str:
    what, into = ", ".join(entry["types"]) or counted(len(entry["ids"])), label(entry["into"])
    return {
        "rename": f"Renamed {what} to {into}.",
        "merge": f"Merged {what} into {into}.",
        "split": f"Split off {what} as {into}.",
        "move": f"Moved {what} to {into}.",
        "confirm": f"Confirmed {what}.",
        "reject": f"Rejected {what}.",
        "retype": f"Retyped {what}.",
        "mend": _MENDED.get(entry.get("how", ""), "Mended calls."),
        "import": f"Took in the edits to {counted(len(calls_of(entry)))}.",
    }[entry["action"]]


class Sitting:
    """`own` and `undone` hold the numbers of this panel's corrections."""

    def __init__(self, desk: Desk) -> None:
        self.desk, self.corrections = desk, desk.result.corrections
        self.own, self.undone, self._inherited = list[int](), list[int](), len(self.corrections.entries)
        self.exporter = Exporter(desk.result.folder)
        if (desk.result.folder / CORRECTIONS).exists():  # the last sitting may have ended before its export
            self.exporter.request()

    def catch_up(self) -> bool:
        """Take in what other windows have done, and say whether there was anything."""
        self.corrections.refresh()
        if behind := len(self.corrections.entries) != self.desk.standing.version:
            self.desk.follow()
        return behind

    @contextmanager
    def as_seen(
        self, ids: Sequence[str] = (), groups: Sequence[str] = (), into: str = "", *, all_of_it: bool = False
    ) -> Iterator[None]:
        """A turn at the log, unless these calls or groups, or the type that they go `into`, have changed."""
        with self.corrections.turn():
            seen = self.desk.standing
            if self.catch_up():
                now, concerned = self.desk.standing, (list(ids), list(groups))
                renamed = into not in now.names or now.type_map != seen.type_map
                if all_of_it or (into and renamed) or now.facts(*concerned) != seen.facts(*concerned):
                    raise InputError(STALE)
            yield

    def settle(self, **going: Any) -> str:
        """After a correction, take it for our own and let the desk follow it."""
        entry = self.corrections.entries[-1]
        self.own, self.undone = [*self.own, entry["number"]], []
        self.desk.follow(**going)
        self.exporter.request()
        return told(entry)

    def _judge(self, verdict: Callable[[list[str]], Any], into: str = "") -> list[str]:
        with self.as_seen(ids := self.desk.chosen, into=into):
            verdict(ids)
        return ids

    def confirm(self) -> str:
        return self.settle(done=self._judge(self.corrections.confirm))

    def reject(self) -> str:
        return self.settle(done=self._judge(self.corrections.reject))

    def move(self, into: str) -> str:
        into = "" if _picked(into) == UNTYPED else into
        return self.settle(done=self._judge(lambda ids: self.corrections.move(ids, into), into))

    def split(self) -> str:
        ids = self._judge(self.corrections.split)
        name = self.corrections.entries[-1]["into"]
        return self.settle(done=ids, group=name if self.desk.tab == TYPES else None)

    def rename(self, new: str) -> str:
        with self.as_seen(groups=[old := self.desk.type]):
            self.corrections.rename(old, new)
        return self.settle(group=self.corrections.entries[-1]["into"])

    def merge(self, into: str) -> str:
        with self.as_seen(groups=[old := self.desk.type, _picked(into)]):
            self.corrections.merge([old], into)
        return self.settle(group=into)

    def mend(self, how: str, old: Sequence[str], measure: Callable[[], list[Mended]]) -> str:
        """Put the calls that `measure` gives in place of the `old` ones, and show the first."""
        with self.as_seen(old):
            calls = measure()
            ids = [call["row"]["id"] for call in calls]
            self.corrections.mend(how, calls, [call for call in old if call not in ids])
        said = self.settle()
        self.desk.show(self.desk.standing.ids.get_loc(ids[0]), in_place=True)
        return said

    def undoable(self) -> Entry | None:
        """Our own latest correction or, with none left, the latest from before this panel was opened."""
        history, own = self.corrections.history[::-1], set(self.own)
        ours = next((entry for entry in history if entry["number"] in own), None)
        return ours or next((entry for entry in history if entry["number"] <= self._inherited), None)

    def undo(self) -> str | Offer:
        self.catch_up()
        if not (entry := self.undoable()):
            return "This panel has nothing to undo."
        if entry["number"] in self.own:
            return self._undo(entry)
        question = "This correction is from an earlier sitting or another window. Undo it?"
        return Offer(question, [told(entry), f"Made at {entry.get('time')}."], lambda: self._undo(entry))

    def _undo(self, entry: Entry) -> str:
        if not self.corrections.undo(entry["number"]):
            raise InputError(STALE)
        self.undone.append(entry["number"])
        self._return_to(entry, next(iter(entry["types"]), None))
        return f"Undone: {told(entry)}"

    def redo(self) -> str:
        if not self.undone:
            return "This panel has nothing to redo."
        entry = self.corrections.redo(self.undone[-1])
        self.own.append(self.undone.pop())
        self._return_to(entry, entry["into"] if entry["types"] else None)
        return f"Redone: {told(entry)}"

    def _return_to(self, entry: Entry, group: str | None) -> None:
        self.desk.follow(group=group)
        self.exporter.request()
        places = self.desk.standing.ids.get_indexer(calls_of(entry))
        if (places >= 0).any():
            self.desk.go_to(int(places[places >= 0][0]))


def _picked(name: str) -> str:
    if not name:
        raise InputError("Choose a type in the menu beside the button first.")
    return name
