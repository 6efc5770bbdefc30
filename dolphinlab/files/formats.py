"""One annotation file: a table of calls from any tool, an Audacity label track or a Praat TextGrid."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.columns import Choices, InDoubt, Sheet, name_columns, read_sheet
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.names import sounds_of_table
from dolphinlab.files.tables import (
    UNTYPED,
    WrongTable,
    as_text,
    as_typed,
    column_key,
    composed,
    is_workbook,
    numbers,
    read_text,
    tabbed_rows,
)
from dolphinlab.files.timing import is_raven, read_spans
from dolphinlab.wording import listed

_OPTIONAL = ("file", "type", "low_hz", "high_hz", "channel", "confidence")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,:eE+-]*")
_AUDACITY = re.compile(rf'\s*"?{_NUMBER.pattern}"? *\t')  # a time where other tables have a header
_TIER_SIZE = re.compile(r'"(?:Interval|Text)Tier"\s*\n(?:.*\n){3}\D*(\d+)')
_START = re.compile(r"(?:^|_)(?:onset|start|begin)")
_OF_A_SOUND = re.compile(r"type|label|call|sound|signal|whistle|song|syllable|vocal|note")
# Text beside the calls that is no label.
_REMARKS = re.compile(r"view|kind|dataset|indir|folder|annotator|.*(?:note|comment|file|path|date|time).*")


@dataclass
class Marks:
    """What one file says."""

    calls: pd.DataFrame  # indexed by row, with a column `file` only if the table has one
    named: dict[str, str] = field(default_factory=dict)  # every recording in its rows, with any full path
    unmarked: list[str] = field(default_factory=list)  # those that it says hold calls, but not when
    one_recording: bool = False  # whether only the file's own name says which
    sheet: Sheet | None = None
    unknown_labels: list[str] = field(default_factory=list)  # columns of text, if none is the label


def _audacity_sheet(text: str, path: Path, choices: Choices) -> Sheet:
    labels: dict[int, dict[str, str]] = {}
    for row, cells in enumerate(tabbed_rows(composed(text)), 1):
        first, second, *rest = map(as_typed, [*cells, "", ""])
        if first == "\\" and labels:  # the band of the label above; -1 stands for none
            band = ["" if hz.startswith("-") else hz for hz in (second, rest[0])]
            labels[next(reversed(labels))] |= dict(zip(["low_hz", "high_hz"], band))
        elif _NUMBER.fullmatch(first) and (second or not any(rest)):
            if not _NUMBER.fullmatch(second):  # a point may have one time only
                second, rest = first, [second, *rest]
            extra = {f"column_{place}": cell for place, cell in enumerate(rest, 3) if cell}
            labels[row] = {"onset_s": first, "offset_s": second, **extra}
        elif first or second or any(rest):
            raise InputError(
                f"{path}, row {row}: an Audacity label needs a start and an end, or one time, with tabs."
            )
    names = ["onset_s", "offset_s", "column_3", "low_hz", "high_hz"]
    names += sorted({name for label in labels.values() for name in label}.difference(names))
    cells_by_row = [[label.get(name, "") for name in names] for label in labels.values()]
    table = pd.DataFrame(cells_by_row, list(labels), names, dtype=str)
    sheet = name_columns(table, path, ["onset_s", "offset_s", *_OPTIONAL], choices)
    further = [name for name in sheet.cells if name.startswith("column_") and name != "column_3"]
    if "type" not in sheet.theirs:
        if further and len(table) and all(map(_NUMBER.fullmatch, table["column_3"])):
            raise sheet.doubt("it has no header, and numbers for labels. Choose with --column type column_N.")
        sheet.cells = sheet.cells.rename(columns={"column_3": "type"})
    if further == ["column_4"] and table["column_4"].str.fullmatch(r"[01][.,]\d+").all():  # from BirdNET
        sheet.cells = sheet.cells.rename(columns={"column_4": "confidence"})
        sheet.theirs["confidence"] = "column_4"
    elif further:
        sheet.say(f"it has no header, and {listed(further)} is no part of the label.")
    return sheet


def _textgrid_calls(text: str, path: Path, choices: Choices) -> pd.DataFrame:
    """The labelled entries of one tier, indexed by their numbers in Praat."""
    from praatio.utilities.errors import PraatioException  # slow to import, and seldom needed
    from praatio.utilities.textgrid_io import parseTextgridStr

    if re.search(r"(?m)^\s*(?:xmin|number) ?= ?-[0.]*[1-9]", text):  # praatio would drop the sign
        raise InputError(f"{path} has times before 0. In Praat, shift its times to start at 0.")
    text = re.sub(r"(?m)(?<== )\d[\d.]*e-\d+(?= *$)", lambda tiny: f"{float(tiny[0]):.12f}", text)
    try:
        tiers = parseTextgridStr(text + "\n", includeEmptyIntervals=True)["tiers"]
        if [len(tier["entries"]) for tier in tiers] != list(map(int, _TIER_SIZE.findall(text))):
            raise ValueError("entries are missing")
        for tier in tiers:
            tier["calls"] = {
                number: (float(entry[0]), float(entry[-2]), label)
                for number, entry in enumerate(tier["entries"], 1)
                if (label := composed(entry[-1])) not in ("", "silent")  # Praat's word for the gaps
            }
    except (PraatioException, ValueError, IndexError) as error:
        raise InputError(f"{path} is not a whole TextGrid. In Praat, save it as a text file.") from error
    chosen = choices.among({column_key(tier["name"]): tier["name"] for tier in tiers}, ["type"])
    filled = [tier for tier in tiers if tier["calls"]]
    if chosen:
        filled = [tier for tier in filled if column_key(tier["name"]) == chosen["type"]]
    elif len(filled) > 1:
        filled = [tier for tier in filled if tier["class"] == "IntervalTier"] or filled
    names = listed(repr(tier["name"]) for tier in tiers)
    if filled and len(tiers) > 1:  # where the usual tier is empty, another must not pass for it
        choices.tier = choices.tier or filled[0]["name"]
    strays = len(tiers) > 1 and not chosen and any(tier["name"] != choices.tier for tier in filled)
    if len(filled) > 1 or strays or (filled and "type" in choices and not chosen):
        raise InDoubt(f"{path} has the tiers {names}. Choose the one of calls with --column type NAME.")
    for tier in filled:
        level = logging.WARNING if len(tiers) > 1 and not chosen else logging.INFO
        choices.say(path, f"read the tier {tier['name']!r} as the calls. It has: {names}.", level)
    calls = filled[0]["calls"] if filled else {}
    table = pd.DataFrame(list(calls.values()), list(calls), ["onset_s", "offset_s", "type"])
    return table.astype({"onset_s": float, "offset_s": float, "type": str})


def _table_sheet(path: Path, whole_clips: bool, choices: Choices) -> Sheet:
    try:
        return read_sheet(path, ["onset_s", ("offset_s", "duration_s")], _OPTIONAL, choices)
    except WrongTable as untimed:
        if not whole_clips:
            raise
        sheet = read_sheet(path, ["file", "type"], _OPTIONAL[2:], choices)
        if "onset_s" in choices or any(map(_START.search, sheet.header)):  # then the rows are not whole clips
            raise InDoubt(*untimed.args) from None
        return sheet


def _channels(table: pd.DataFrame, sheet: Sheet) -> pd.Series:
    """Counted from 1. DAS and Kaleidoscope count from 0, and DAS writes -1 for none."""
    channels = pd.to_numeric(table["channel"], errors="coerce").astype(float)
    if (channels.isna() & (table["channel"] != "")).any():
        sheet.say(f"only numbers in {sheet.typed('channel')} are taken for channels.")
    if (channels == 0).any() or not {"in_file", "start_seconds"}.isdisjoint(sheet.header):
        sheet.choices.say(sheet.source, "its channels count from 0.", logging.INFO)
        channels += 1
    return channels.where((channels >= 1) & (channels % 1 == 0))


def _measures(table: pd.DataFrame, sheet: Sheet) -> dict[str, pd.Series]:
    """The band, channel and confidence as numbers, for the rows of `table`."""
    if "annotator" in table and "low_hz" not in table and {"start_frequency", "end_frequency"} <= set(table):
        band = {"low_hz": "start_frequency", "high_hz": "end_frequency"}  # elsewhere, the ends of a contour
        sheet.cells, sheet.theirs = (
            sheet.cells.rename(columns=dict(zip(band.values(), band))),
            sheet.theirs | band,
        )
    names = [name for name in ("low_hz", "high_hz") if name in sheet.theirs]
    try:
        measures = {name: values.reindex(table.index) for name, values in sheet.hertz(names).items()}
    except InDoubt as doubt:
        sheet.say(f"its bands are not used.{str(doubt).removeprefix(f'{sheet.source}:')}")
        measures = dict.fromkeys(names, table["onset_s"] * np.nan)
    if "channel" in table:
        measures["channel"] = _channels(table, sheet)
    if "confidence" in table:
        with suppress(InputError):  # people also write "high" or "unsure"
            measures["confidence"] = numbers(table, "confidence", sheet.source)
    return measures


def _labels(table: pd.DataFrame, sheet: Sheet) -> pd.Series:
    labels = table["type"] if "type" in table else pd.Series("", table.index, str)
    machine = [name for name in ("auto_id", "top1match", "common_name") if name in table]
    if sheet.theirs.get("type") == "manual_id" and machine and not sheet.chosen("type") and not all(labels):
        sheet.say(f"{sheet.header[machine[0]]!r} gives the type where {sheet.typed('type')} is blank.")
        labels = labels.mask(labels == "", table[machine[0]])
    return labels.mask(labels.isin([UNTYPED, "NoID"]), "")


def _other_labels(table: pd.DataFrame, sheet: Sheet) -> list[str]:
    """The unused columns of words that could be labels."""
    others = [key for key in sheet.header if key in table and key not in (*sheet.theirs, "id", "overlap")]
    worded = [key for key in others if any(re.match(r"[^\W\d]", cell) for cell in map(str, table[key]))]
    return [key for key in worded if not _REMARKS.fullmatch(key)]


def _unknown_labels(table: pd.DataFrame, sheet: Sheet) -> list[str]:
    """Columns that may be the labels, in a table where we found none."""
    if any(table["type"].tolist()) or sheet.chosen("type"):
        return []
    return [sheet.header[key] for key in _other_labels(table, sheet)]


def _refuse_doubtful_label(table: pd.DataFrame, sheet: Sheet) -> None:
    """A name such as 'Hydrophone type' only looks like a label's: it is constant, and another varies."""
    key = sheet.theirs.get("type", "")
    if sheet.chosen("type") or not key.endswith(("type", "label")) or _OF_A_SOUND.match(key):
        return
    if table["type"].nunique() == 1 and any(table["type"].tolist()):
        for other in _other_labels(table, sheet):
            if table[other].nunique() > 1:
                rivals = f"{sheet.typed('type')} or {sheet.header[other]!r}"
                raise sheet.doubt(f"type could be {rivals}. Choose with --column type NAME.")


def _no_calls(table: pd.DataFrame, sheet: Sheet) -> np.ndarray:
    """The rows that only show that their recording was searched."""
    untimed = (table["onset_s"].isna() & table["offset_s"].isna()).to_numpy()
    named_only = "file" in table and not is_raven(sheet) and (table["type"] == "").to_numpy()
    unused = "start_seconds" in sheet.header and table["onset_s"].isna() & ~(table["offset_s"] > 0)  # of DAS
    none = (untimed & named_only) | np.asarray(unused)
    reasons = {"are labelled nocall": table["type"].str.lower() == "nocall"}
    if "accepted" in table:
        reasons["were not accepted"] = table["accepted"].str.lower().isin(["0", "0.0", "false", "no"])
    for reason, rows in reasons.items():
        if rows.any():
            sheet.say(f"rows that {reason} are no calls, here and in tables like it.")
            none = none | rows.to_numpy()
    return none


def _presence_only(table: pd.DataFrame, sheet: Sheet) -> np.ndarray:
    """APLOSE's weak annotations, which say that a sound occurs somewhere in a file."""
    if "box_type" in table:
        weak = (table["box_type"] == "WEAK").to_numpy()
    elif "is_box" in table:
        weak = table["is_box"].str.lower().isin(["0", "false"]).to_numpy()
    else:
        weak = np.zeros(len(table), bool)
    if weak.any():
        sheet.say("weak annotations mark no single call, and are passed over.")
    return weak


def _check_times(table: pd.DataFrame, path: Path) -> None:
    onset_s, offset_s = table["onset_s"].to_numpy(), table["offset_s"].to_numpy()
    if (wrong := ~((onset_s >= 0) & (onset_s <= offset_s))).any():
        row = wrong.argmax()
        span = f"from {onset_s[row]:g} to {offset_s[row]:g} s".replace("nan", "(blank)")
        raise InputError(f"{path}, row {table.index[row]}: a call cannot run {span}.")


def _from_zero(table: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """Audacity lets labels slide to before the start of the sound."""
    early = (table["onset_s"] < 0) & (table["onset_s"] <= table["offset_s"])
    if early.any():
        sheet.say(f"labels before 0 s are cut there or left out, in rows {listed(table.index[early])}.")
    kept = table.assign(onset_s=table["onset_s"].mask(early, 0.0))
    return kept[~(early & (table["offset_s"] <= 0))]


def _short_names(table: pd.DataFrame, whole_paths: bool) -> list[str]:
    """The names of Raven's sound files, with as much of their paths as tells them apart."""
    paths = [path.replace("\\", "/") for path in table["begin_path"].tolist()]
    names = [path.rpartition("/")[2] for path in paths] if whole_paths else table["file"].tolist()
    if len(set(names)) < len(set(paths)) and all(paths):
        shared = [len(set(level)) > 1 for level in zip(*(path.split("/") for path in paths))].index(True)
        return ["/".join(path.split("/")[shared:]) for path in paths]
    return names


def _marks(sheet: Sheet, path: Path, audacity: bool) -> Marks:
    table = (
        read_spans(sheet) if "onset_s" in sheet.theirs else sheet.cells.assign(onset_s=0.0, offset_s=np.inf)
    )
    table = table.assign(**_measures(table, sheet), type=_labels(table, sheet))
    if sheet.theirs.get("file") == "notated_path" and "annot_path" in table:
        # crowsetta may not know the sound, and then its annotation file's name tells.
        guesses = [sounds_of_table(PureWindowsPath(name).stem)[0] for name in table["annot_path"]]
        table["file"] = table["file"].mask(table["file"].isin(["", "None"]), np.array(guesses, object))
    if "file" in table and not is_raven(sheet) and (nameless := table["file"] == "").any():
        raise InputError(f"{path}, row {nameless.idxmax()} names no file.")
    if sheet.theirs.get("file") == "in_file" and "folder" in table:
        table["file"] = (table["folder"] + "/" + table["file"]).str.lstrip("/\\")
    if sheet.theirs.get("file") == "begin_path":
        table["begin_path"] = table["file"]
    if "begin_path" in table:
        table["file"] = _short_names(table, whole_paths=sheet.theirs["file"] == "begin_path")
    if "box_type" in table:
        table["offset_s"] = table["offset_s"].mask(table["box_type"] == "POINT", table["onset_s"])
    if audacity:
        table = _from_zero(table, sheet)
    weak, none = _presence_only(table, sheet), _no_calls(table, sheet)
    if len(table) and weak.all():
        raise InputError(f"{path} only says which sounds occur in each file, and marks no calls.")
    calls, files = table[~(weak | none)], table["file"].to_numpy() if "file" in table else None
    _check_times(calls, path)
    _refuse_doubtful_label(calls, sheet)
    marks = Marks(calls, sheet=sheet, unknown_labels=_unknown_labels(calls, sheet))
    if files is not None:
        marks.named = dict(zip(files, table.get("begin_path", [""] * len(table))))
        marks.unmarked = sorted(set(files[weak]) - set(calls["file"]))
    return marks


def read_marks(path: Path, choices: Choices, whole_clips: bool = False, in_folder: bool = False) -> Marks:
    """Read one file. With `whole_clips`, a table may lack times; its calls then end at infinity."""
    if path.name == "calls.csv" and (path.parent / CORRECTIONS).exists():
        calls = Corrections(path.parent).all_calls()
        _check_times(calls, path)
        for key in choices.among({key: key for key in calls}, ["type"]).values():
            calls["type"] = as_text(calls[key])
        return Marks(calls[~calls["rejected"]].drop(columns="rejected"), dict.fromkeys(calls["file"], ""))
    text = "" if is_workbook(path) else read_text(path)
    if path.suffix.lower() == ".textgrid" or "ooTextFile" in text[:40]:
        calls = _textgrid_calls(text, path, choices)
        _check_times(calls, path)
        return Marks(calls)
    audacity = bool(_AUDACITY.match(text)) or (not text.strip() and path.suffix.lower() == ".txt")
    sheet = _audacity_sheet(text, path, choices) if audacity else _table_sheet(path, whole_clips, choices)
    contexts = {"context", "behaviour", "behavior", column_key(choices.get("context", "context"))}
    if "type" not in sheet.theirs and not is_raven(sheet):
        for key in (contexts if in_folder else {"context"}).intersection(sheet.header):
            raise WrongTable(f"{path} looks like metadata, not calls: it has a column {key!r} but no 'type'.")
    marks = _marks(sheet, path, audacity)
    sheet.tell()
    return marks


def read_file(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """The calls in one file, and the recordings that it lists as holding none."""
    marks = read_marks(path, Choices({}))
    return marks.calls, sorted(marks.named.keys() - set(marks.calls.get("file", ())))
