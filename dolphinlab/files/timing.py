"""When a table's rows start and end within their recordings, and when by the clock a recording began."""

import re
from itertools import accumulate

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.columns import Sheet
from dolphinlab.files.tables import numbers

_ROUNDING_S = 0.001  # File Offset has fewer decimals than Begin Time
_HOUR = re.compile(r"(\d\d?)[:h]\d\d(:\d\d(?:[.,]\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(\d\d?)[/.-] ?(\d\d?)[/.-] ?(\d{4})\b,?")
_TIMED = re.compile(r"\d:\d\d|\d{8}[ T]?\d{4}|\d ?[ap]m", re.IGNORECASE)  # a date alone is not midnight
_SURE_DATE = re.compile(r"\d{4}[/.-]\d\d?[/.-]\d|(?:19|20)\d{6}|(?=.*\b\d{4}\b).*[a-z]{3}", re.IGNORECASE)


def is_time_of_day(cell: str) -> bool:
    """Whether a cell could be one."""
    return bool((match := _HOUR.fullmatch(cell)) and int(match[1]) < 24)


def _refuse_times_of_day(sheet: Sheet, long_rows: bool) -> None:
    """Under a vague name, 08:30:00 is as likely the time of day. So is 8:30, where rows may last minutes."""
    starts = sheet.cells["onset_s"][sheet.cells["onset_s"] != ""]
    if not (sheet.is_vague("onset_s") and len(starts) and all(map(is_time_of_day, starts))):
        return
    hours = starts.str.extract(r"(\d+)")[0].astype(int)
    if starts.str.count(":").max() == 2:  # few recordings have nothing in their first hour
        doubtful = hours.groupby(sheet.cells.get("file", np.zeros(len(hours)))).min().median() > 0
    else:
        doubtful = long_rows and hours.min() > 0
    if doubtful:
        name = sheet.typed("onset_s")
        otherwise = f" If it is when each recording began, give --column start_time {name}." * long_rows
        raise sheet.doubt(
            f"{name} could hold times of day, such as {starts.iloc[hours.argmax()]}. If it counts from the "
            f"start of each file, give --column onset_s {name}.{otherwise}"
        )


def is_raven(sheet: Sheet) -> bool:
    """Whether times run on from one sound file to the next, as in a selection table."""
    own = {"selection", "begin_file", "begin_path", "file_offset_s"}
    return "begin_time_s" in sheet.header and not own.isdisjoint(sheet.header)


def _raven_times(table: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """One row for each selection, timed from the start of its own sound file."""
    sounds = [name for name in ("begin_path", "file") if name in table]
    if sheet.theirs["onset_s"] == "file_offset_s":
        raise sheet.doubt("File Offset is applied to both times as it is. Leave out --column onset_s.")
    earlier_s = table["onset_s"] * np.nan
    if "file_offset_s" in table:
        earlier_s = table["onset_s"] - numbers(table, "file_offset_s", sheet.source)
    if "selection" in table and not table["selection"].is_unique:
        # Raven repeats a selection for every open view and channel, at times without its measures.
        timed = table["onset_s"].notna()
        table = table[timed | ~table["selection"].isin(table["selection"][timed])]
        same = ["selection", "onset_s", "offset_s", *sounds]
        if "channel" in table:
            channels = table.groupby(same, dropna=False)["channel"].transform("nunique")
            table = table.assign(channel=table["channel"].where(channels == 1, ""))
        table = table.drop_duplicates(same)
        earlier_s = (
            earlier_s.groupby(sheet.cells["selection"])
            .transform("first")
            .where(earlier_s.isna(), earlier_s)[table.index]
        )
    if earlier_s.isna().any() and sounds:
        earlier_s = earlier_s.fillna(earlier_s.groupby(table[sounds[0]]).transform("median"))
        if table[sounds[0]].nunique() > 1 and (blank := earlier_s.isna() & table["onset_s"].notna()).any():
            raise InputError(
                f"{sheet.source} spans several sound files, and row {blank.idxmax()} has no time within its "
                "own. In Raven, add the measurement File Offset (s)."
            )
    earlier_s = earlier_s.where(earlier_s.abs() > _ROUNDING_S, 0.0)
    if not earlier_s.any():
        return table
    if not sounds:
        raise InputError(
            f"{sheet.source} spans several sound files. In Raven, add the measurement Begin File."
        )
    return table.assign(**{name: (table[name] - earlier_s).round(9) for name in ("onset_s", "offset_s")})


def _playlist(source: str, durations: str) -> list[tuple[str, float, float]]:
    """Each file of BORIS's first player, with its start and end in the observation. Empty if not told."""
    files = re.sub(r"(?i)^player #\d+: ?", "", source.partition("|")[0]).split(";")
    lengths = re.findall(r"\d+(?:\.\d+)?", durations.partition("|")[0])
    ends_s = list(accumulate(map(float, lengths)))
    return list(zip(files, [0.0, *ends_s], ends_s)) if len(files) == len(ends_s) else []


def _boris_times(table: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    """BORIS counts from the start of an observation. An event gets a row in each media file that it lasts."""
    if "time_offset_s" in table and numbers(table, "time_offset_s", sheet.source).fillna(0).any():
        raise sheet.doubt(
            "its times may include a 'Time offset (s)'. Set that to 0 in BORIS, and export again."
        )
    if not sheet.theirs.get("file", "").startswith(("media_file", "file")):
        return table
    facts = table.reindex(
        columns=["file", "onset_s", "offset_s", "source", "media_duration_s"], fill_value=""
    )
    in_series = table.groupby("observation_id")["file"].transform("nunique") > 1
    rows = []
    for row, file, onset_s, offset_s, source, durations in facts.itertuples():
        if not (in_series[row] or ";" in source.partition("|")[0]):
            rows.append((row, file, onset_s, offset_s))
            continue
        if len(playlist := _playlist(source, durations)) < 2:
            raise sheet.doubt(
                f"the observation in row {row} runs over several media files, whose lengths it does not "
                "give. Export it from BORIS 8 or later, with the columns 'Source' and 'Media duration (s)'."
            )
        for name, start_s, end_s in playlist:
            if start_s <= onset_s < end_s or onset_s < start_s < offset_s:
                rows.append((row, name, max(onset_s, start_s) - start_s, min(offset_s, end_s) - start_s))
    parts = pd.DataFrame(rows, columns=["row", "file", "onset_s", "offset_s"]).round(6)
    return table.loc[parts.pop("row").tolist()].assign(**{name: parts[name].to_numpy() for name in parts})


def read_spans(sheet: Sheet, long_rows: bool = False) -> pd.DataFrame:
    """The cells, with `onset_s` and `offset_s` as seconds from the start of each row's own file."""
    _refuse_times_of_day(sheet, long_rows)
    onset_s = sheet.seconds("onset_s")
    if "duration_s" in sheet.theirs and "offset_s" in sheet.theirs:
        unlike = sheet.is_vague("offset_s") and not sheet.is_vague("onset_s")
        by_duration = (unlike or sheet.chosen("duration_s")) and not sheet.chosen("offset_s")
        sheet.release(
            "offset_s" if by_duration or not any(sheet.cells["offset_s"].tolist()) else "duration_s"
        )
    if "offset_s" in sheet.theirs:
        by_clock = [
            any(":" in cell for cell in sheet.cells[name].tolist()) for name in ("onset_s", "offset_s")
        ]
        if by_clock == [False, True] and sheet.is_vague("offset_s") and onset_s.any():
            raise sheet.doubt(
                f"{sheet.typed('offset_s')} could hold times of day. Choose with --column offset_s NAME."
            )
        table = sheet.cells.assign(onset_s=onset_s, offset_s=sheet.seconds("offset_s"))
    else:
        duration_s = sheet.seconds("duration_s")
        table = sheet.cells.assign(onset_s=onset_s, offset_s=(onset_s + duration_s).round(9))
        table["duration_s"] = duration_s
    if "behavior_type" in table:
        table["offset_s"] = table["offset_s"].mask(table["behavior_type"].str.upper() == "POINT", onset_s)
        if "observation_id" in table and len(table):
            return _boris_times(table, sheet)
    return _raven_times(table, sheet) if is_raven(sheet) else table


def iso_times(cells: pd.Series) -> pd.Series:
    """Dates with times as ISO 8601, or blank. 03/06/2024 is read only if another cell shows the order."""
    pairs = {(int(match[1]), int(match[2])) for cell in cells if (match := _YEAR_LAST.match(cell))}
    day_first, month_first = (any(pair[place] > 12 for pair in pairs) for place in (0, 1))
    if day_first == month_first and any(first != second for first, second in pairs):
        row = cells.str.match(_YEAR_LAST.pattern).idxmax()
        raise InputError(
            f"row {row}: {cells[row]!r} could have the day or the month first. "
            "Write it like 2024-06-03 08:30."
        )
    written = {"": ""}
    for row, cell in cells.drop_duplicates().items():
        text = _YEAR_LAST.sub(r"\3-\2-\1" if day_first else r"\3-\1-\2", cell)
        text = re.sub(r"(?<=\d)h(?=\d\d$)", ":", text).replace("_", " ")
        time = pd.to_datetime(text, errors="coerce") if _SURE_DATE.match(text) else pd.NaT
        if cell and pd.isna(time):
            raise InputError(f"row {row}: {cell!r} is no date and time like 2024-06-03 08:30.")
        written[cell] = time.isoformat() if _TIMED.search(text) else ""
    return cells.map(written).astype(str)
