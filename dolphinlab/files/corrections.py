"""An expert's corrections, replayed from their log over the untouched calls.csv on reading."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError, plain_errors
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.columns import Choices
from dolphinlab.files.correction_log import Entry, append, in_force, leans_on, read_log, step, steps_of
from dolphinlab.files.mended import Mended, mended_in, with_mended_rows
from dolphinlab.files.ownership import lock
from dolphinlab.files.plain_tables import read_plain
from dolphinlab.files.tables import UNTYPED, composed, numbers, read_table

log = logging.getLogger("dolphinlab")


def _listed(values: Iterable[str] | str) -> list[str]:
    return [values] if isinstance(values, str) else list(dict.fromkeys(map(str, values)))


def _read_automatic(path: Path, required: Sequence[str]) -> pd.DataFrame:
    needed = ("id", "file", "onset_s", "offset_s", "type", *required)
    if (
        (plain := read_plain(path, Choices({}))) is not None
        and {*needed} <= {*plain}
        and plain["id"].is_unique
    ):
        return plain
    calls = read_table(path, required=needed)
    if (repeated := calls["id"].duplicated()).any():
        raise InputError(f"{path}, row {repeated.idxmax()}: an earlier call has the same id.")
    measures = {}
    for name in calls:
        if name.endswith(("_s", "_hz")) or name == "confidence":
            measures[name] = numbers(calls, name, path)
        elif not name.endswith(("id", "file", "kind", "type", "label")):
            with suppress(ValueError):
                measures[name] = pd.to_numeric(calls[name])
    return calls.assign(**measures)


class Corrections:
    """The calls of a result folder under review. Each method that corrects them saves before it returns.

    `history` lists the corrections in force, oldest first, and `entries` all lines of the log. `automatic` is
    calls.csv. `required` names its columns that the caller needs, beyond the id, the place and the type.
    """

    @plain_errors()
    def __init__(self, folder: str | os.PathLike[str], required: Sequence[str] = ()) -> None:
        self.folder = Path(folder).expanduser()
        self._path = self.folder / CORRECTIONS
        self.automatic = _read_automatic(self.folder / "calls.csv", required)
        self._opened = self._calls_stamp()
        self._automatic_names = pd.Index([*self.automatic["type"].unique(), ""]).unique()
        self._lay_out({})
        self._log_bytes = -1
        self.refresh()

    def _calls_stamp(self) -> tuple[int, int]:
        facts = (self.folder / "calls.csv").stat()
        return facts.st_size, facts.st_mtime_ns

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Shut out other windows and runs, from reading the log until a correction is added to it."""
        with plain_errors(), lock(self.folder, "corrections"):
            if self._calls_stamp() != self._opened:
                raise InputError(f"calls.csv in {self.folder} has changed meanwhile. Open the review again.")
            self.refresh()
            yield

    def refresh(self) -> None:
        """Take in what another window has corrected meanwhile."""
        log_bytes = self._path.stat().st_size if self._path.exists() else 0
        if log_bytes == self._log_bytes:
            return
        self._follow(read_log(self._path))
        self._log_bytes = log_bytes
        named = {call for entry in steps_of(self.history) for call in entry["ids"]}
        if gone := named.difference(self._places, self.mended):
            log.warning(f"{self._path} corrects {len(gone)} calls that calls.csv lacks, such as {min(gone)}.")

    def _lay_out(self, mended: dict[str, Mended | None]) -> None:
        self.mended, self._table = mended, with_mended_rows(self.automatic, mended)
        self._places = {call: place for place, call in enumerate(self._table["id"].tolist())}
        self._automatic_slots = self._automatic_names.get_indexer(self._table["type"])

    def _follow(self, entries: list[Entry]) -> None:
        self.entries, self.history = entries, in_force(entries)
        if (mended := mended_in(self.history)) != self.mended:
            self._lay_out(mended)
        # A call points at a slot and a slot has a name, so renaming and merging touch no call.
        self._slots = self._automatic_slots.copy()
        self._names: list[str] = list(self._automatic_names)
        self._slot_of = {name: slot for slot, name in enumerate(self._names)}  # former names stay in here
        self._corrected, self._rejected = np.zeros((2, len(self._slots)), bool)
        self._confidence = np.full(len(self._slots), np.nan)  # where it is no longer that of calls.csv
        for entry in steps_of(self.history):
            self._apply(entry)

    def _slot(self, name: str) -> int:
        if name not in self._names:
            self._names.append(name)
        self._slot_of[name] = self._names.index(name)
        return self._slot_of[name]

    def _apply(self, entry: Entry) -> None:
        action, into = entry["action"], entry["into"]
        if action in ("rename", "merge"):
            self._names = [into if name in entry["types"] else name for name in self._names]
            self._slot(into)
        elif action == "retype":
            self._guess(zip(entry["ids"], entry["labels"], entry["confidence"]))
        elif action == "mend":
            rows = [call["row"] for call in entry["calls"]]
            self._guess((row["id"], row["type"], row.get("confidence")) for row in rows)
        else:
            slot = self._slot(into)
            for place in (self._places[call] for call in entry["ids"] if call in self._places):
                self._corrected[place], self._rejected[place] = True, action == "reject"
                self._confidence[place] = 1
                if action in ("move", "split"):
                    self._slots[place] = slot

    def _guess(self, guesses: Iterable[tuple[str, str, float]]) -> None:
        """Give calls a type and a confidence, which the expert has yet to confirm."""
        for call, name, confidence in guesses:
            if (place := self._places.get(call)) is not None:
                self._slots[place], self._confidence[place] = self._slot(name), confidence
                self._rejected[place] = False

    def _record(self, entry: Entry) -> None:
        entry = append(self._path, len(self.entries) + 1, entry)
        self._log_bytes = self._path.stat().st_size
        if entry["action"] in ("undo", "redo", "mend", "import"):
            self._follow([*self.entries, entry])
        else:
            self.entries.append(entry)
            self.history.append(entry)
            self._apply(entry)

    def _calls_named(self, ids: Iterable[str]) -> list[str]:
        ids = _listed(ids)
        if unknown := [call for call in ids if call not in self._places]:
            raise InputError(f"There is no call with the id {unknown[0]!r}.")
        if not ids:
            raise InputError("Choose at least one call.")
        return ids

    def present_name(self, name: str) -> str:
        """What a type is called now, given this or a former name. Any other name is only tidied."""
        name = name if name in self._slot_of else composed(" ".join(name.split()))
        return self._names[self._slot_of[name]] if name in self._slot_of else name

    def _type_named(self, name: str) -> str:
        if not name or name not in self._slot_of:
            raise InputError(f"There is no type named {name!r}.")
        return self.present_name(name)

    def _new_name(self, name: str) -> str:
        name = composed(" ".join(name.split()))
        if name in ("", UNTYPED):
            raise InputError(f"A type needs a name, other than {UNTYPED}.")
        if name in {self._names[slot] for slot in np.unique(self._slots[~self._rejected])}:
            raise InputError(f"There is already a type named {name!r}. Merge or move into it instead.")
        return name

    def rename(self, old: str, new: str) -> None:
        with self.turn():
            self._record(step("rename", types=[self._type_named(old)], into=self._new_name(new)))

    def merge(self, types: Iterable[str], into: str) -> None:
        """Add all calls of `types` to the type `into`, which keeps its name."""
        with self.turn():
            into = self._type_named(into)
            others = [name for name in map(self._type_named, _listed(types)) if name != into]
            if not others:
                raise InputError(f"Choose another type to merge into {into!r}.")
            self._record(step("merge", types=others, into=into))

    def split(self, ids: Iterable[str], name: str | None = None) -> str:
        """Make these calls a new type, and return its name: by default, one that was never used."""
        with self.turn():
            ids = self._calls_named(ids)
            if name is None:
                parent = self._names[self._slots[self._places[ids[0]]]] or "new"
                name = next(f"{parent}-{n}" for n in count(2) if f"{parent}-{n}" not in self._slot_of)
            name = self._new_name(name)
            self._record(step("split", ids=ids, into=name))
            return name

    def move(self, ids: Iterable[str], into: str) -> None:
        """Give these calls an existing type, or none with "". This also takes back their rejection."""
        with self.turn():
            into = "" if into in ("", UNTYPED) else self._type_named(into)
            self._record(step("move", ids=self._calls_named(ids), into=into))

    def confirm(self, ids: Iterable[str]) -> None:
        """Mark these as calls of the types that they have. This also takes back their rejection."""
        with self.turn():
            self._record(step("confirm", ids=self._calls_named(ids)))

    def reject(self, ids: Iterable[str]) -> None:
        """Mark these as not being calls."""
        with self.turn():
            self._record(step("reject", ids=self._calls_named(ids)))

    def retype(self, guesses: pd.DataFrame) -> None:
        """Give calls, by their `id`, a new `type` and `confidence`. They still count as unreviewed."""
        with self.turn():
            labels, sure = guesses["type"].tolist(), guesses["confidence"].astype(float).round(4).tolist()
            self._record(step("retype", ids=self._calls_named(guesses["id"]), labels=labels, confidence=sure))

    def mend(self, how: str, calls: Sequence[Mended], gone: Iterable[str] = ()) -> None:
        """Add these calls, each in place of any with its id. The calls `gone` have become part of them."""
        with self.turn():
            self._record(step("mend", ids=gone, how=how, calls=list(calls)))

    def take_in(self, calls: Sequence[Mended], types: Mapping[str, str], rejected: Sequence[str]) -> None:
        """As one correction: mend calls, give calls these `types` by id, which may be new, and reject."""
        with self.turn():
            steps = [step("mend", how="import", calls=list(calls)), step("reject", ids=rejected)]
            for name in dict.fromkeys(types.values()):
                ids = [call for call in types if types[call] == name]
                steps.append(step("move", ids=ids, into=self.present_name(name)))
            self._record(step("import", steps=steps))

    def undo(self, number: int | None = None) -> Entry | None:
        """Take back the correction of this number, or else the latest in force, and return it or None."""
        with self.turn():
            if not (found := [entry for entry in self.history if number in (None, entry["number"])]):
                return None
            if any(leans_on(later, found[-1]) for later in self._since(found[-1])):
                raise InputError("That cannot be undone: a later correction in another window builds on it.")
            self._record(step("undo", target=found[-1]["number"]))
            return found[-1]

    def redo(self, number: int) -> Entry:
        """Put an undone correction in force again, and return it."""
        with self.turn():
            corrections = (entry for entry in self.entries if entry["action"] not in ("undo", "redo"))
            entry = next((entry for entry in corrections if entry["number"] == number), None)
            if entry is None or entry in self.history:
                raise InputError(f"Correction {number} is not one that was undone.")
            standing = {one["number"] for one in self.history}
            lost = [one for one in in_force(self.entries[: number - 1]) if one["number"] not in standing]
            if any(leans_on(one, entry) or leans_on(entry, one) for one in lost + self._since(entry)):
                raise InputError("That cannot be redone: its calls or types have been changed meanwhile.")
            self._record(step("redo", target=number))
            return entry

    def _since(self, entry: Entry) -> list[Entry]:
        return [later for later in self.history if later["number"] > entry["number"]]

    @property
    def type_map(self) -> dict[str, str]:
        """What each automatic type is called after renaming and merging."""
        return {old: new for old, new in zip(self._automatic_names, self._names) if old}

    def all_calls(self) -> pd.DataFrame:
        """With the rejected calls, and a column that marks them. The index is the row in calls.csv."""
        calls = self._table.assign(
            type=pd.Series(self._names, dtype=str).array.take(self._slots),
            automatic_type=self._table["type"],
            corrected=self._corrected.copy(),
            rejected=self._rejected.copy(),
        )
        if "confidence" in calls:
            calls["confidence"] = np.where(np.isnan(self._confidence), calls["confidence"], self._confidence)
        return calls

    def calls(self) -> pd.DataFrame:
        """The calls that stand. `corrected` marks those that the expert placed or confirmed one by one."""
        return self.all_calls()[~self._rejected].drop(columns="rejected").reset_index(drop=True)

    def stages(self) -> Iterator[pd.DataFrame]:
        """`calls` as they stand, and as they stood before each line of the log, newest first."""
        entries, past = read_log(self._path), copy(self)
        for length in range(len(entries), -1, -1):
            past._follow(entries[:length])
            yield past.calls()


def read_calls(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """The calls of a result folder, with its corrections applied."""
    return Corrections(folder).calls()
