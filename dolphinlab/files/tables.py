"""Tables as spreadsheets save them: read as text, and written so that no cell runs as a formula."""

import csv
import io
import math
import os
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import time, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from dolphinlab.errors import InputError
from dolphinlab.files.atomic import write_text
from dolphinlab.files.names import FileNames
from dolphinlab.wording import listed

UNTYPED = "(untyped)"  # stands for the empty type in formats that need a label
TITLE_ROWS = 50  # how far down a header is looked for
Required = Sequence[str | tuple[str, ...]]

# Leading apostrophes are part of the pattern, so that a typed one also survives writing and reading.
_FORMULA = re.compile(r"'*(?:\s*[=+@-]|[\t\r])")
_NEGATIVE = re.compile(r"-\d+(?:\.\d+)?")
_QUOTED = re.compile(r'(?<![^\t\n])"((?:[^"\t\n]|"")*)"(?![^\t\n])')
MISSING = {"", "na", "nan", "n/a", "#n/a"}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,250: a fraction in Paris, not in Boston
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}([{other}'’ ])\d{{3}}(?:\1\d{{3}})*)"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):(?=[0-5]\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)")
_HOURS_ONLY = re.compile(r"\d+h\d\d")
_PLAIN = {".": str.maketrans("", "", ",'’ "), ",": str.maketrans(",", ".", ".'’ ")}


class WrongTable(InputError):
    """A file that lacks the columns asked for: it may be sound, but is about something else."""


class _Shared(dict[str, str]):
    """pandas copies `attrs` deeply at every step, which would outweigh the step."""

    def __deepcopy__(self, memo: dict) -> "_Shared":
        return self


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """The name under which `read_table` returns a column: 'Begin Time (s)' becomes 'begin_time_s'."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def protect(text: str) -> str:
    """Text that a spreadsheet shows and does not run."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text


def as_typed(cell: str) -> str:
    """Undo `protect`, and drop the spaces around a cell, which nobody sees."""
    cell = cell.strip()
    return cell[1:].strip() if cell.startswith("'") and _FORMULA.match(cell) else cell


def composed(text: str) -> str:
    """One spelling for text that looks the same: macOS keeps accents apart, web pages use other spaces."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def read_text(path: Path) -> str:
    """A text file with plain line ends."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    # Tables hold too little prose to judge an encoding by: left free, the library garbles even UTF-8.
    text = from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], steps=1, chunk_size=1
    ).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{path} is not text that can be read. Save it as 'CSV UTF-8' or as .xlsx.")
    return re.sub(r"\r*\n|\r", "\n", str(text))


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _shown(cell: Any) -> str:
    """A workbook's cell as text. Excel takes a typed 1:30 for hours, which 1h30 keeps apart from 1:30:00."""
    value = cell.value
    if isinstance(value, time) and "s" not in cell.number_format.lower() and not value.second:
        return f"{value.hour}h{value.minute:02}"
    if isinstance(value, timedelta) and "s" not in cell.number_format.lower() and not value.seconds % 60:
        return "{}h{:02}".format(*divmod(value // timedelta(minutes=1), 60))
    return "" if value is None else str(value)


def _sheets(path: Path) -> Iterator[tuple[list[list[str]], str]]:
    """The rows of each sheet, and its title unless it is hidden."""
    import openpyxl  # slow to import, and seldom needed

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and other things that we do not read
            book = openpyxl.load_workbook(path, data_only=True)
    except (OSError, KeyError, ValueError, SyntaxError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as a workbook. Save it again as .xlsx or CSV.") from error
    for sheet in sorted(book.worksheets, key=lambda sheet: sheet.sheet_state != "visible"):
        rows = [list(map(_shown, row)) for row in sheet.iter_rows()]
        for merged in sheet.merged_cells.ranges:  # a cell merged downwards speaks for each of its rows
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        yield rows, sheet.title if sheet.sheet_state == "visible" else ""


@lru_cache(maxsize=256)
def _keys(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(column_key, names))


def _lacking(cells: Iterable[str], required: Required) -> list[tuple[str, ...]]:
    keys = set(map(column_key, cells))
    choices = [(names,) if isinstance(names, str) else names for names in required]
    return [names for names in choices if keys.isdisjoint(_keys(names))]


def _header_row(rows: list[list[str]], required: Required) -> int:
    """The first row that has most of the required columns, and more than a title's one cell."""
    ranks = [(len(_lacking(row, required)), -min(2, sum(map(bool, row)))) for row in rows[:TITLE_ROWS]]
    return ranks.index(min(ranks))


def tabbed_rows(text: str) -> list[list[str]]:
    """Rows as Raven and Audacity write them. Quotes are text, except a pair around a whole cell."""
    unquoted = _QUOTED.sub(lambda cell: cell[1].replace('""', '"'), text)
    return [line.split("\t") for line in unquoted.split("\n")]


def _text_rows(path: Path, required: Required) -> tuple[list[list[str]], str]:
    text = read_text(path)
    lines = text.split("\n", TITLE_ROWS)[:TITLE_ROWS]
    header = lines[_header_row([re.split(r"[\t;|,]", line) for line in lines], required)]
    sniffer = csv.Sniffer()
    sniffer.preferred = list("\t;|,")
    separator = sniffer.sniff(re.sub(r'"[^"]*"', "x", header) + ",", "\t;|,").delimiter
    if header.lower().startswith("selection\t"):
        return tabbed_rows(text), separator
    rows: list[list[str]] = []
    try:
        rows.extend(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(
            f'{path}, row {len(rows) + 1}: a quotation mark (") is unpaired ({error}).'
        ) from error
    return rows, separator


def _sheet_rows(path: Path, required: Required) -> list[list[str]]:
    """The sheet that has most of the required columns. Several that have all would be read only in part."""
    sheets = [
        (rows, title, _header_row(rows, required)) for rows, title in _sheets(path) if any(map(any, rows))
    ]
    fitting = [
        title
        for rows, title, top in sheets
        if title and required and not _lacking(rows[top], required) and any(map(any, rows[top + 1 :]))
    ]
    if len(fitting) > 1:
        raise InputError(
            f"{path} has several sheets with these columns: {listed(map(repr, fitting))}. "
            "Paste them into one, or save the one that you mean as a file of its own."
        )

    def rank(sheet: tuple[list[list[str]], str, int]) -> tuple[bool, int]:
        rows, title, top = sheet
        return title not in fitting, len(_lacking(rows[top], required))

    return min(sheets, key=rank)[0] if sheets else []


def _body(rows: list[list[str]], top: int, path: Path) -> dict[int, list[str]]:
    """The rows of data below the header by their numbers, each as long as the header."""
    header, body = list(map(as_typed, rows[top])), {}
    for number, row in enumerate(rows[top + 1 :], top + 2):
        cells = list(map(as_typed, row)) + [""] * (len(header) - len(row))
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, row {number} has more cells than the header. "
                "Name every column, and put quotes around cells that contain the separator."
            )
        if any(cells) and cells[: len(header)] != header:  # tables pasted together repeat their header
            body[number] = cells[: len(header)]
    if body and column_key(body[max(body)][0]) in ("total", "totals", "grand_total"):
        del body[max(body)]
    return body


def read_table(path: str | os.PathLike[str], required: Required = (), likely: Required = ()) -> pd.DataFrame:
    """Read CSV, Unicode text or xlsx as text cells, indexed by the row numbers that a spreadsheet shows.

    Columns are named by `column_key`, except that `required` ones are spelt as given there. A tuple
    within `required` asks for any one of its names. `likely` ones only help to find the header.
    `attrs["header"]` gives each column's name as typed.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a table." if path.is_dir() else f"{path} does not exist.")
    sought = [*required, *likely]
    rows, separator = (_sheet_rows(path, sought), "") if is_workbook(path) else _text_rows(path, sought)
    if not any(map(any, rows)):
        raise InputError(f"{path} is empty.")
    top = _header_row(rows, sought)
    header = list(map(as_typed, rows[top]))
    if lacking := _lacking(header, required):
        wanted = " and no column ".join(" or ".join(map(repr, names)) for names in lacking)
        raise WrongTable(f"{path} has no column {wanted}. It has: {', '.join(filter(None, header))[:300]}.")
    body = _body(rows, top, path)
    columns = list(zip(*body.values())) or [()] * len(header)
    spelling = {column_key(name): name for names in _lacking((), required) for name in names}
    kept: dict[str, list[str]] = {}
    typed = {}
    for place, (key, column) in enumerate(zip(map(column_key, header), columns), 1):
        name = spelling.get(key, key) or f"column_{place}"
        # A file's name must stay just as it is on disk.
        cells = list(column if "file" in key or "path" in key else map(composed, column))
        if kept.get(name, cells) != cells and len(_lacking([key], sought)) < len(sought):
            raise InputError(f"{path} has two columns named {name!r}. Rename or remove one.")
        if key or any(cells):
            name = f"{name}_{place}" if name in kept else name
            kept[name], typed[name] = cells, header[place - 1] or name
    table = pd.DataFrame(kept, index=pd.Index(list(body), dtype=int), dtype=str)
    table.attrs = {"separator": separator, "header": _Shared(typed)}
    return table


def as_text(column: pd.Series) -> pd.Series:
    """A DataFrame's column as labels. One blank makes pandas turn 1 into 1.0, which is undone."""
    codes, values = pd.factorize(column)
    texts = [str(int(v) if isinstance(v, float) and v.is_integer() else v).strip() for v in values]
    return pd.Series(np.array([*texts, ""], object)[codes], column.index, str)


def as_cells(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """A DataFrame as `read_table` would give it, with its rows counted from 0."""
    cells: dict[str, pd.Series] = {}
    typed = {}
    for place, (title, column) in enumerate(frame.reset_index(drop=True).items(), 1):
        key, text = column_key(str(title)) or f"column_{place}", as_text(column)
        if not cells.setdefault(key, text).equals(text):
            raise InputError(f"{name} has two columns named {key!r}. Rename or remove one.")
        typed[key] = str(title)
    table = pd.DataFrame(cells)
    table.attrs = {"separator": ",", "header": _Shared(typed)}
    return table


def _decimal_marks(cells: Sequence[str]) -> set[str]:
    """The decimal marks that these cells leave no doubt about."""
    return {
        mark
        for mark, number in _NUMBER.items()
        if any(mark in cell and not _EITHER_WAY.fullmatch(cell) and number.fullmatch(cell) for cell in cells)
    }


def numbers(table: pd.DataFrame, column: str, path: str | os.PathLike[str]) -> pd.Series:
    """A column of `read_table` as floats, written with a decimal point or comma. Blank and NA give NaN.

    Seconds may also be written as m:ss or h:mm:ss.
    """
    unit = "hz" if column.endswith("_hz") else "s" if column.endswith("_s") else ""
    typed = table[column].tolist()
    cells = [unicodedata.normalize("NFKC", cell).lower().removesuffix(unit).strip() for cell in typed]
    measures = (cell for name in table if name.endswith(("_s", "_hz")) for cell in table[name].tolist())
    marks = _decimal_marks(cells) or _decimal_marks([cell for cell in measures if isinstance(cell, str)])
    marks = marks or set(".," if table.attrs.get("separator") == ";" else ".")
    # Thousands of hertz are usual. Thousands of anything else need a cell such as 1,250.5 to show it.
    grouped = unit == "hz" or any("," in cell and "." in cell for cell in cells)
    values = []
    for row, cell, shown in zip(table.index, cells, typed):
        cell = cell.replace("−", "-")
        if unit == "s" and (clock := _CLOCK.fullmatch("0:00" if shown == "0h00" else shown)):
            parts = [float(part.replace(",", ".")) for part in clock.groups("0")]
            values.append(round(float(np.dot(parts, [86400, 3600, 60, 1])), 9))
            continue
        if unit == "s" and _HOURS_ONLY.fullmatch(cell):
            raise InputError(
                f"{path}, row {row}: {column} is {cell.replace('h', ':')}, which the spreadsheet took for "
                "hours and minutes. Type times as h:mm:ss, such as 0:01:30, and show the cells' seconds."
            )
        if doubt := _EITHER_WAY.fullmatch(cell):
            mark = doubt[1] if doubt[1] in marks else min(marks)
            if mark != doubt[1] and not grouped:
                raise InputError(
                    f"{path}, row {row}: {column} is {shown!r}, which could be a fraction or thousands. "
                    f"Write {cell.replace(',', '.')}0 or {cell.replace(doubt[1], '')}."
                )
        else:
            mark = "." if _NUMBER["."].fullmatch(cell) else "," if _NUMBER[","].fullmatch(cell) else ""
        value = float(cell.translate(_PLAIN[mark])) if mark else math.nan
        if not math.isfinite(value) and shown.lower() not in MISSING:
            raise InputError(f"{path}, row {row}: {column} is {shown[:60]!r}, which is not a number.")
        values.append(value)
    return pd.Series(values, table.index, float, column)


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a CSV file, whole or not at all."""
    safe = frame.rename(columns=lambda name: protect(str(name)))
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(lambda cell: protect(cell) if isinstance(cell, str) else cell)
    text = safe.to_csv(index=False, lineterminator="\n")
    # Excel reads UTF-8 only after a byte-order mark, which plain ASCII is better off without.
    write_text(Path(path), text if text.isascii() else f"\ufeff{text}")


def match_files(typed_names: Iterable[str], known_names: Iterable[str]) -> dict[str, str]:
    """The known recording that each typed name means, whatever its slashes, case, folders or suffix.

    A name that means none is absent from the result; one that could mean several is an error.
    """
    return FileNames(known_names).match(typed_names)
