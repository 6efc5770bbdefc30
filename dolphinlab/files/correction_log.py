"""corrections.jsonl: numbered entries that are only ever added to. docs/review.md gives the format."""

import json
import logging
import os
from bisect import insort
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dolphinlab.errors import InputError

LOG_VERSION = 2
Entry = dict[str, Any]

_ON_TYPES = ("rename", "merge", "split")
log = logging.getLogger("dolphinlab")


def step(
    action: str, *, types: Iterable[str] = (), ids: Iterable[str] = (), into: str = "", **more: Any
) -> Entry:
    """An entry that has no number yet."""
    return {"action": action, "types": list(types), "ids": list(ids), "into": into, **more}


def _all(kind: Any, values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)


def _is_call(call: Any) -> bool:
    match call:
        case {
            "row": {"id": str(), "file": str(), "onset_s": float(), "offset_s": float(), "type": str()},
            "contour": [list(times_s), list(points_hz)],
            "description": str(),
        }:
            return len(times_s) == len(points_hz) and _all(int | float, times_s + points_hz)
    return False


def _has_its_details(entry: Entry) -> bool:
    match entry:
        case {"action": "mend", "calls": list(calls)}:
            return all(map(_is_call, calls))
        case {"action": "retype", "labels": labels, "confidence": sure}:
            return _all(str, labels) and _all(float, sure) and len(labels) == len(sure) == len(entry["ids"])
        case {"action": "import", "steps": list(steps)}:
            return all(map(_is_step, steps))
    return entry["action"] in (*_ON_TYPES, "move", "confirm", "reject", "undo", "redo")


def _is_step(entry: Any) -> bool:
    match entry:
        case {"action": _, "types": types, "ids": ids, "into": str()}:
            return _all(str, types) and _all(str, ids) and _has_its_details(entry)
    return False


def _damaged(path: Path, number: int, cause: str = ". Restore it from a copy.") -> InputError:
    return InputError(f"{path} is damaged at correction {number}{cause}")


def read_log(path: Path) -> list[Entry]:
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
            case {"action": "redo"} if entry.get("target") not in range(1, len(entries) + 1):
                raise _damaged(path, len(entries) + 1)
            case {"number": number} if number == len(entries) + 1 and _is_step(entry):
                entries.append(entry)
            case _:
                raise _damaged(path, len(entries) + 1)
    if garbled > 1:  # a crash tears only one line
        remedy = "Restore it from a copy, or delete those lines to go on without them."
        raise _damaged(path, len(entries) + 1, f": its last {garbled} lines cannot be read. {remedy}")
    if garbled:
        log.warning(f"{path}: the last correction was not saved whole, and is left out.")
    return entries


def append(path: Path, number: int, entry: Entry) -> Entry:
    """Add an entry, which is on the disk when this returns."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    entry = {"format_version": LOG_VERSION, "number": number, **entry, "time": now}
    try:
        with path.open("a+b") as stream:
            stream.seek(max(0, stream.tell() - 1))
            fresh_line = b"" if stream.read(1) in (b"", b"\n") else b"\n"
            stream.write(fresh_line + json.dumps(entry).encode() + b"\n")
            stream.flush()
            os.fsync(stream.fileno())
    except OSError as error:
        raise InputError(f"The correction could not be saved in {path}: {error.strerror}.") from error
    return entry


def in_force(entries: list[Entry]) -> list[Entry]:
    """The corrections that stand, oldest first. An undo of format 1 has no target, and takes the latest."""
    history: list[Entry] = []
    for entry in entries:
        if entry["action"] == "redo":
            insort(history, entries[entry["target"] - 1], key=lambda done: done["number"])
        elif entry["action"] != "undo":
            history.append(entry)
        elif history and entry.get("target") in (None, history[-1]["number"]):
            history.pop()
        else:
            history = [done for done in history if done["number"] != entry.get("target")]
    return history


def steps_of(entries: Iterable[Entry]) -> list[Entry]:
    """With each import taken apart."""
    return [one for entry in entries for one in entry.get("steps", [entry])]


def calls_of(entry: Entry) -> list[str]:
    """The ids of the calls that an entry makes, changes or removes."""
    steps = steps_of([entry])
    made = [call["row"]["id"] for one in steps for call in one.get("calls", ())]
    return list(dict.fromkeys([*made, *(call for one in steps for call in one["ids"])]))


def _names_of(entry: Entry) -> set[str]:
    names = set()
    for one in steps_of([entry]):
        names |= {one["into"], *one["types"], *one.get("labels", ())}
        names |= {call["row"]["type"] for call in one.get("calls", ())}
    return names - {""}


def leans_on(entry: Entry, other: Entry) -> bool:
    """Whether an entry would mean something else without the other."""
    named = _names_of(other) if other["action"] in _ON_TYPES else set()
    return bool(named & _names_of(entry) or set(calls_of(entry)) & set(calls_of(other)))
