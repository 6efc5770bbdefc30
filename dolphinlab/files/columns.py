"""Which column of a user's table holds what: one table of synonyms, and the user's own word for the rest."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.tables import Required, WrongTable, as_cells, column_key, numbers, read_table
from dolphinlab.wording import listed

Table: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Columns: TypeAlias = Mapping[str, str] | None

# Our columns, and their names elsewhere as `column_key` spells them. Commas part the ranks: an earlier rank
# wins, and two columns of one rank that differ are in doubt. Times and frequencies may add one of _UNITS.
SYNONYMS = {
    "file": "file, filename file_name, begin_file, in_file sound_files sound_file soundfile audio_file "
    "audiofile audio_filename audio_file_name wav_file wavfile source_file notated_path, media_file_name "
    "media_file, recording, recording_name, filepath file_path audio_path media_file_path, begin_path, "
    "path, video_file video_filename",
    "onset_s": "onset, begin_time, start start_time starttime begin onset_time time_start t_start from "
    "startsec time_in",
    "offset_s": "offset, end_time, end endtime stop stop_time offset_time time_end t_end finish to "
    "endsec stopsec time_out until",
    "duration_s": "duration, delta_time call_length call_duration, dur, length",
    "low_hz": "low_freq low, low_frequency min_freq min_frequency bottom_freq freq_min freq_low fmin f_min",
    "high_hz": "high_freq high, high_frequency max_freq max_frequency top_freq freq_max freq_high fmax f_max",
    "type": "manual_id, type label annotation call_type calltype, call class category tags tag labels "
    "syllable species vocalisation vocalization, common_name, scientific_name, species_code, auto_id, "
    "top1match, name",
    "channel": "channel, chan",
    "confidence": "confidence",
    "context": "context, behaviour behavior, behavioural_state behavioral_state behaviour_state "
    "behavior_state behavioural_context behavioral_context, activity",
    "group": "group",
    "fold": "fold",
    "start_time": "start_time, start_datetime start_date_time recording_start, datetime date_time, start",
    "id": "id, contour_id whistle_id call_id, contour whistle, uid, selection",
    "time_s": "time, times t",
    "frequency_hz": "frequency freq, f0 f pitch",
}
_ALIASES = {"label": "type", "behaviour": "context", "behavior": "context"}
_SECONDS = ("s", "sec", "secs", "second", "seconds", "in_seconds")
_CLOCKS = ("m_ss", "mm_ss", "h_mm_ss", "hh_mm_ss", "min_sec", "min_s", "hms")
_UNITS = {
    "s": dict.fromkeys([*_CLOCKS, *_SECONDS], 1.0)
    | dict.fromkeys(["ms", "msec", "milliseconds"], 0.001)
    | dict.fromkeys(["min", "mins", "minutes"], 60.0),
    "hz": {"khz": 1000.0, "k_hz": 1000.0, "hz": 1.0},
}
_UNKNOWN_UNIT = re.compile(r"(?:.*_)?(?:samples?|frames?|h|hours?|hh?_mm)")
_HIGHEST_KHZ = 300  # no animal calls higher, so a larger number is in hertz
_TIME = re.compile(r"(?i)(?:\d+ days?,? )?[-+−]?(?:\d+[:h])*[\d\s.,'’]*\d(?:e[-+]?\d+)?(?: ?s| ?[ap]m)?")
_BOX_TYPES = {"BOX", "WEAK", "POINT"}  # what APLOSE calls a type
_NO_LABELS = {"box_type", "automatic_type", "behavior_type", "observation_type"}
log = logging.getLogger("dolphinlab")


class InDoubt(InputError):
    """A table that could be read in several ways. It stops the reading of a whole folder."""


class Choices(dict[str, str]):
    """The user's OURS -> THEIRS, with what has been found and said while one command reads its tables."""

    def __init__(self, columns: Mapping[str, str]) -> None:
        super().__init__()
        self.found: set[str] = set()
        self.seen: dict[str, None] = {}
        self.said: set[str] = set()
        self.tier = ""  # of a TextGrid that had several
        for typed, theirs in columns.items():
            ours = _ALIASES.get(key := column_key(str(typed)), key)
            if ours not in SYNONYMS:
                raise InputError(f"--column: we have no column {typed!r}. Ours are: {', '.join(SYNONYMS)}.")
            if self.setdefault(ours, str(theirs)) != str(theirs):
                raise InputError(f"--column names both {self[ours]!r} and {theirs!r} for {ours}.")

    def among(self, header: Mapping[str, str], wanted: Iterable[str]) -> dict[str, str]:
        """The key of each chosen column that is in this header, which maps keys to names as typed."""
        self.seen |= dict.fromkeys(header.values())
        keys = {ours: column_key(self[ours]) for ours in wanted if ours in self}
        here = {ours: key for ours, key in keys.items() if key in header}
        self.found |= set(here)
        return here

    def say(self, source: object, text: str, level: int = logging.WARNING) -> None:
        """Log a remark once, though it may hold for each table of a folder."""
        if text not in self.said:
            self.said.add(text)
            log.log(level, f"{source}: {text}")


@contextmanager
def choosing(columns: Columns) -> Iterator[Choices]:
    """Surround all the reading of one command. Refuses an unknown OURS, and a THEIRS that no table had."""
    if isinstance(columns, Choices):  # the caller checks
        yield columns
        return
    yield (choices := Choices(columns or {}))
    for ours in sorted(choices.keys() - choices.found):
        there = f"The columns are: {listed(choices.seen, 60)}." if choices.seen else "No table was read."
        raise InputError(
            f"--column {ours}: no table that needs {ours} has a column {choices[ours]!r}. {there}"
        )


def _units(ours: str) -> dict[str, float]:
    return _UNITS.get(ours.rpartition("_")[2], {})


@cache
def _ranks(ours: str) -> dict[str, tuple[int, int]]:
    """Every name of one of our columns, with its rank. Our own comes first, and a stated unit before none."""
    endings = {f"_{unit}": 0 if factor == 1 else 1 for unit, factor in _units(ours).items()} | {"": 2}
    ranks = {
        name + ending: (vagueness, min(rank, 1) if ours.endswith("_s") and not ending else rank)
        for rank, names in enumerate(SYNONYMS[ours].split(","))
        for name in names.split()
        for ending, vagueness in endings.items()
    }
    if ours.endswith(("low_hz", "high_hz")):  # a bare "low" may be the tide
        del ranks[ours.removesuffix("_hz")]
    return ranks | ({ours: (0, -1)} if _units(ours) else {})


def _stated_unit(key: str, ours: str) -> float | None:
    return next((factor for unit, factor in _units(ours).items() if f"_{key}".endswith(f"_{unit}")), None)


@dataclass
class Sheet:
    """A table's text under our column names. Its other columns keep their `column_key`."""

    cells: pd.DataFrame
    source: str
    header: dict[str, str]  # each column's name as typed, by its key
    theirs: dict[str, str]  # the key of the column that gave each of ours
    choices: Choices

    def typed(self, ours: str) -> str:
        return repr(self.header[self.theirs[ours]])

    def chosen(self, ours: str) -> bool:
        return ours in self.choices and column_key(self.choices[ours]) == self.theirs.get(ours)

    def is_vague(self, ours: str) -> bool:
        """Whether a time's name, such as 'Start', leaves open that it is the time of day."""
        key = self.theirs[ours]
        return not (self.chosen(ours) or _stated_unit(key, ours) or key in ("onset", "offset"))

    def listing(self) -> str:
        return f"It has: {listed(self.header.values(), 60)}."

    def doubt(self, text: str) -> InDoubt:
        return InDoubt(f"{self.source}: {text} {self.listing()}")

    def say(self, text: str) -> None:
        self.choices.say(self.source, text)

    def release(self, ours: str) -> None:
        """Leave a column unused after all."""
        if key := self.theirs.pop(ours, None):
            self.cells = self.cells.rename(columns={ours: key})

    def tell(self) -> None:
        """Say which column was used for what, unless the names are our own."""
        if uses := [f"{self.typed(ours)} as {ours}" for ours, key in self.theirs.items() if key != ours]:
            self.choices.say(self.source, f"read {', '.join(uses)}.", logging.INFO)

    def seconds(self, ours: str) -> pd.Series:
        values, key = numbers(self.cells, ours, self.source), self.theirs[ours]
        if _UNKNOWN_UNIT.fullmatch(key):
            raise self.doubt(f"{self.typed(ours)} must be converted to seconds.")
        if key.endswith(_CLOCKS) and (bare := (values > 0) & ~self.cells[ours].str.contains(":")).any():
            raise self.doubt(f"row {bare.idxmax()} of {self.typed(ours)} has no colon. Write times as 1:30.")
        if (unit := _stated_unit(key, ours) or 1) == 1:
            return values
        return values.where(self.cells[ours].str.contains(":"), (values * unit).round(9))

    def hertz(self, names: Sequence[str]) -> dict[str, pd.Series]:
        """Columns of frequencies. Those without a stated unit share one, which their size may show."""
        found, bare = {}, {}
        for ours in names:
            unit = _stated_unit(self.theirs[ours], ours)
            name = (
                ours if unit != 1000 else ours.replace("_hz", "_khz")
            )  # only in hertz can 12,500 mean thousands
            values = numbers(self.cells.assign(**{name: self.cells[ours]}), name, self.source)
            if unit:
                found[ours] = (values * unit).round(6)
            else:
                bare[ours] = values
        keys = {self.theirs[ours] for ours in bare}
        highest = np.nan_to_num([values.max() for values in bare.values()]).max(initial=0)
        if highest == 0 or highest > _HIGHEST_KHZ or "annotator" in self.header:  # APLOSE counts in hertz
            return found | bare
        if keys <= {"bottom_freq", "top_freq"} or "fc" in self.header:  # warbleR, and Kaleidoscope on bats
            self.choices.say(self.source, "its frequencies are in kHz.", logging.INFO)
            return found | {ours: (values * 1000).round(6) for ours, values in bare.items()}
        raise self.doubt(f"{listed(map(self.typed, bare))} could be in Hz or kHz. Add the unit to the name.")


def _could_hold(cells: pd.DataFrame, key: str, ours: str) -> bool:
    """Whether a column's content fits its name."""
    if ours == "type":
        return key not in _NO_LABELS and (key != "annotation" or "annot_path" not in cells)  # crowsetta
    if ours.endswith("_s") and not _stated_unit(key, ours) and key not in ("onset", "offset"):
        filled = list(filter(None, cells[key].tolist()))
        return not filled or any(map(_TIME.fullmatch, filled))  # not dates, and not places
    return True


def _candidates(cells: pd.DataFrame, ours: str, taken: Iterable[str]) -> list[list[str]]:
    """The columns that may be ours, best rank first. Empty ones count only if there are no others."""
    ranks = _ranks(ours)
    if ours == "type":  # in Raven, users name the columns
        ranks = {key: ranks["class"] for key in cells if key.endswith(("type", "label"))} | ranks
        if {"onset_s", "type"} <= set(cells):  # a table in our own words, whose `label` may be the user's
            ranks = {"type": ranks["type"]}
    keys = [key for key in cells if key in ranks and key not in taken and _could_hold(cells, key, ours)]
    if len(keys) > 1:
        keys = [key for key in keys if any(cells[key].tolist())] or [min(keys, key=ranks.__getitem__)]
    return [[key for key in keys if ranks[key] == rank] for rank in sorted({ranks[key] for key in keys})]


def name_columns(cells: pd.DataFrame, source: object, wanted: Sequence[str], choices: Choices) -> Sheet:
    """Find those of our columns that are `wanted` among text cells. An earlier one has first pick."""
    header = cells.attrs.pop("header", None) or {key: key for key in cells}
    theirs = choices.among(header, wanted)
    if "type" in cells and theirs.get("type") != "type" and set() < set(cells["type"].tolist()) <= _BOX_TYPES:
        cells = cells.rename(columns={"type": "box_type"})
    sheet = Sheet(cells, str(source), header, theirs, choices)
    for ours in (ours for ours in wanted if ours not in sheet.theirs):
        if not (ranks := _candidates(cells, ours, () if ours == "file" else set(sheet.theirs.values()))):
            continue
        first, *lesser = ranks
        if ours.endswith("_s") and len(first) > 1:  # beside plain seconds, 08:30 is the time of day
            first = [key for key in first if not cells[key].str.contains(":").any()] or first
        best, *equals = first
        if rivals := [key for key in equals if not cells[key].equals(cells[best])]:
            raise sheet.doubt(
                f"{ours} could be {header[best]!r} or {header[rivals[0]]!r}. "
                f"Choose with --column {ours} NAME."
            )
        sheet.theirs[ours] = best
        expected = best in ("common_name", "manual_id") or (
            best in ("type", "label") and "selection" not in cells
        )
        if ours == "type" and lesser and not expected:
            sheet.say(
                f"types are taken from the column {header[best]!r}, not from {header[lesser[0][0]]!r}. "
                "Choose with --column type NAME."
            )
    if "onset_s" not in theirs and theirs.get("offset_s") == "offset" and "duration_s" in theirs:
        theirs["onset_s"] = theirs.pop("offset_s")  # Kaleidoscope's offset is from the start of the file
    named = {ours: cells[key] for ours, key in theirs.items()}
    others = {key: cells[key] for key in cells if key not in theirs.values() and key not in theirs}
    sheet.cells = pd.DataFrame(named | others, cells.index)
    sheet.cells.attrs = cells.attrs
    return sheet


def read_sheet(
    source: Table, required: Required, optional: Sequence[str], choices: Choices, name: str = "The table"
) -> Sheet:
    """A file or a DataFrame (called `name`) under our column names. A tuple asks for any one of its names."""
    needs = [(need,) if isinstance(need, str) else need for need in required]
    if isinstance(source, pd.DataFrame):
        cells = as_cells(source, name)
    else:
        spellings = [
            tuple(key for ours in need for key in (*_ranks(ours), choices.get(ours, ours))) for need in needs
        ]
        name, cells = str(source), read_table(source, likely=spellings)
    sheet = name_columns(cells, name, [*(ours for need in needs for ours in need), *optional], choices)
    if lacking := [need[0] for need in needs if sheet.theirs.keys().isdisjoint(need)]:
        raise WrongTable(
            f"{name} has no column {' and no column '.join(map(repr, lacking))}. {sheet.listing()} "
            f"Name yours with --column {lacking[0]} NAME (in Python, columns={{...}})."
        )
    return sheet


def read_columns(
    source: Table, required: Sequence[str], optional: Sequence[str] = (), columns: Columns = None
) -> pd.DataFrame:
    """Any table under our column names, with those in `_s` and `_hz` as true seconds and hertz."""
    with choosing(columns) as choices:
        sheet = read_sheet(source, required, optional, choices)
    sheet.tell()
    times = {ours: sheet.seconds(ours) for ours in sheet.theirs if ours.endswith("_s")}
    return sheet.cells.assign(**times, **sheet.hertz([ours for ours in sheet.theirs if ours.endswith("_hz")]))
