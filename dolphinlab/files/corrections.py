"""An expert's corrections: a log that only grows, replayed over the untouched calls.csv on reading."""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError, plain_errors
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.ownership import lock
from dolphinlab.files.tables import composed, numbers, read_table

LOG_VERSION = 1
UNTYPED = "(untyped)"  # stands for the empty type in formats that need a label
Entry = dict[str, Any]

_ACTIONS = ("rename", "merge", "split", "move", "reject", "undo")
log = logging.getLogger("dolphinlab")


def _listed(values: Iterable[str] | str) -> list[str]:
    return [values] if isinstance(values, str) else list(dict.fromkeys(map(str, values)))


def _read_automatic(path: Path, required: Sequence[str]) -> pd.DataFrame:
    calls = read_table(path, required=("id", "file", "onset_s", "offset_s", "type", *required))
    if (repeated := calls["id"].duplicated()).any():
        raise InputError(f"{path}, row {repeated.idxmax()}: an earlier call has the same id.")
    measures = {}
    for name in calls:
        if name.endswith(("_s", "_hz")) or name == "confidence":
            measures[name] = numbers(calls, name, path)
        elif not name.endswith(("id", "file", "kind", "type")):
            with suppress(ValueError):
                measures[name] = pd.to_numeric(calls[name])
    return calls.assign(**measures)


def _read_log(path: Path) -> list[Entry]:
    """Every entry. They are numbered, so that a lost one is told from a line that was never finished."""
    entries: list[Entry] = []
    lines = [line for line in path.read_bytes().split(b"\n") if line.strip()] if path.exists() else []
    garbled = 0  # lines since the last entry
    for line in lines:
        try:
            entry, garbled = json.loads(line), 0
        except ValueError:
            garbled += 1
            continue
        match entry:
            case {"format_version": int(version)} if version > LOG_VERSION:
                raise InputError(f"{path} was written by a newer dolphinlab. Upgrade dolphinlab.")
            case {
                "number": number,
                "action": action,
                "types": list(types),
                "ids": list(ids),
                "into": into,
            } if (
                number == len(entries) + 1
                and action in _ACTIONS
                and all(isinstance(text, str) for text in (into, *types, *ids))
            ):
                entries.append(entry)
            case _:
                raise InputError(
                    f"{path} is damaged at correction {len(entries) + 1}. Restore it from a copy."
                )
    if garbled > 1:  # a crash tears only one line
        raise InputError(
            f"{path} is damaged at correction {len(entries) + 1}: its last {garbled} lines cannot be read. "
            "Restore it from a copy, or delete those lines to go on without them."
        )
    if garbled:
        log.warning(f"{path}: the last correction was not saved whole, and is left out.")
    return entries


class Corrections:
    """The calls of a result folder under review. Each method that corrects them saves before it returns.

    `history` lists the corrections in force, oldest first. `required` names the columns of calls.csv that
    the caller needs, beyond the id, the place and the type.
    """

    @plain_errors()
    def __init__(self, folder: str | os.PathLike[str], required: Sequence[str] = ()) -> None:
        self.folder = Path(folder).expanduser()
        self._path = self.folder / CORRECTIONS
        self._automatic = _read_automatic(self.folder / "calls.csv", required)
        self._opened = self._calls_stamp()
        self._places = {call: place for place, call in enumerate(self._automatic["id"].tolist())}
        self._automatic_slots, self._automatic_names = pd.factorize(self._automatic["type"])
        self._log_bytes = -1
        self.refresh()

    def _calls_stamp(self) -> tuple[int, int]:
        facts = (self.folder / "calls.csv").stat()
        return facts.st_size, facts.st_mtime_ns

    @contextmanager
    def _turn(self) -> Iterator[None]:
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
        entries = _read_log(self._path)
        self._log_bytes, self._entries = log_bytes, len(entries)
        self._follow(entries)
        if gone := {call for entry in self.history for call in entry["ids"]}.difference(self._places):
            log.warning(f"{self._path} corrects {len(gone)} calls that calls.csv lacks, such as {min(gone)}.")

    def _follow(self, entries: list[Entry]) -> None:
        self.history: list[Entry] = []
        for entry in entries:
            if entry["action"] == "undo":
                del self.history[-1:]
            else:
                self.history.append(entry)
        self._replay()

    def _replay(self) -> None:
        # A call points at a slot and a slot has a name, so renaming and merging touch no call.
        self._slots = self._automatic_slots.copy()
        self._names: list[str] = list(self._automatic_names)
        self._slot_of = {name: slot for slot, name in enumerate(self._names)}  # former names stay in here
        self._corrected = np.zeros(len(self._slots), bool)
        self._rejected = np.zeros(len(self._slots), bool)
        for entry in self.history:
            self._apply(entry)

    def _apply(self, entry: Entry) -> None:
        into, rejected = entry["into"], entry["action"] == "reject"
        self._names = [into if name in entry["types"] else name for name in self._names]
        if into not in self._names:
            self._names.append(into)
        self._slot_of[into] = self._names.index(into)
        places = [self._places[call] for call in entry["ids"] if call in self._places]
        self._corrected[places], self._rejected[places] = True, rejected
        if not rejected:
            self._slots[places] = self._slot_of[into]

    def _record(
        self, action: str, types: Iterable[str] = (), ids: Iterable[str] = (), into: str = ""
    ) -> None:
        entry: Entry = {"format_version": LOG_VERSION, "number": self._entries + 1, "action": action}
        entry |= {"types": list(types), "ids": list(ids), "into": into}
        entry["time"] = datetime.now(UTC).isoformat(timespec="seconds")
        try:
            with self._path.open("a+b") as stream:
                stream.seek(max(0, stream.tell() - 1))
                fresh_line = b"" if stream.read(1) in (b"", b"\n") else b"\n"
                stream.write(fresh_line + json.dumps(entry).encode() + b"\n")
                stream.flush()
                os.fsync(stream.fileno())
                self._log_bytes, self._entries = stream.tell(), self._entries + 1
        except OSError as error:
            raise InputError(
                f"The correction could not be saved in {self._path}: {error.strerror}."
            ) from error
        if action != "undo":
            self.history.append(entry)
            self._apply(entry)

    def _calls_named(self, ids: Iterable[str]) -> list[str]:
        ids = _listed(ids)
        if unknown := [call for call in ids if call not in self._places]:
            raise InputError(f"There is no call with the id {unknown[0]!r}.")
        if not ids:
            raise InputError("Choose at least one call.")
        return ids

    def _type_named(self, name: str) -> str:
        """What a type is called now, given this or a former name."""
        if not name or name not in self._slot_of:
            raise InputError(f"There is no type named {name!r}.")
        return self._names[self._slot_of[name]]

    def _new_name(self, name: str) -> str:
        name = composed(" ".join(name.split()))
        if name in ("", UNTYPED):
            raise InputError(f"A type needs a name, other than {UNTYPED}.")
        if name in self._names:
            raise InputError(f"There is already a type named {name!r}. Merge or move into it instead.")
        return name

    def rename(self, old: str, new: str) -> None:
        with self._turn():
            self._record("rename", types=[self._type_named(old)], into=self._new_name(new))

    def merge(self, types: Iterable[str], into: str) -> None:
        """Add all calls of `types` to the type `into`, which keeps its name."""
        with self._turn():
            into = self._type_named(into)
            others = [name for name in map(self._type_named, _listed(types)) if name != into]
            if not others:
                raise InputError(f"Choose another type to merge into {into!r}.")
            self._record("merge", types=others, into=into)

    def split(self, ids: Iterable[str], name: str | None = None) -> str:
        """Make these calls a new type, and return its name: by default, one that was never used."""
        with self._turn():
            ids = self._calls_named(ids)
            if name is None:
                parent = self._names[self._slots[self._places[ids[0]]]] or "new"
                name = next(f"{parent}-{n}" for n in count(2) if f"{parent}-{n}" not in self._slot_of)
            name = self._new_name(name)
            self._record("split", ids=ids, into=name)
            return name

    def move(self, ids: Iterable[str], into: str) -> None:
        """Give these calls an existing type, or none with "". This also takes back their rejection."""
        with self._turn():
            into = "" if into in ("", UNTYPED) else self._type_named(into)
            self._record("move", ids=self._calls_named(ids), into=into)

    def reject(self, ids: Iterable[str]) -> None:
        """Mark these as not being calls."""
        with self._turn():
            self._record("reject", ids=self._calls_named(ids))

    def undo(self) -> Entry | None:
        """Take back the latest correction in force, and return it; None if there is none."""
        with self._turn():
            if not self.history:
                return None
            self._record("undo")
            undone = self.history.pop()
            self._replay()
            return undone

    @property
    def type_map(self) -> dict[str, str]:
        """What each automatic type is called after renaming and merging."""
        return {old: new for old, new in zip(self._automatic_names, self._names) if old}

    def all_calls(self) -> pd.DataFrame:
        """Every automatic call, indexed by its row in calls.csv, with `rejected` besides what `calls` has."""
        calls = self._automatic.assign(
            type=pd.Series(self._names, dtype=str).array.take(self._slots),
            automatic_type=self._automatic["type"],
            corrected=self._corrected.copy(),
            rejected=self._rejected.copy(),
        )
        if "confidence" in calls:
            calls["confidence"] = calls["confidence"].mask(self._corrected, 1.0)
        return calls

    def calls(self) -> pd.DataFrame:
        """The calls that stand. `corrected` marks those that the expert placed one by one."""
        return self.all_calls()[~self._rejected].drop(columns="rejected").reset_index(drop=True)

    def stages(self) -> Iterator[pd.DataFrame]:
        """`calls` as they stand, and as they stood before each line of the log, newest first."""
        entries, past = _read_log(self._path), copy(self)
        for length in range(len(entries), -1, -1):
            past._follow(entries[:length])
            yield past.calls()


def read_calls(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """The calls of a result folder, with its corrections applied."""
    return Corrections(folder).calls()
