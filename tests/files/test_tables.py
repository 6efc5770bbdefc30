import csv
import io
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest

from dolphinlab.errors import InputError
from dolphinlab.files.tables import match_files, numbers, read_table, write_table

ROWS = [
    ["file", "context"],
    ["a.wav", "01"],
    ["niño.wav", "NA"],
    ["c.wav", ""],
    ["d.wav", "mère, près; loin"],
]


def saved(tmp_path, content, required=(), encoding="utf-8"):
    (tmp_path / "table.csv").write_bytes(content.encode(encoding))
    return read_table(tmp_path / "table.csv", required)


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_way_of_saving_gives_the_cells_as_typed(tmp_path, separator, encoding, line_end):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(ROWS)
    table = saved(tmp_path, text.getvalue(), encoding=encoding)
    assert [list(table), *table.to_numpy().tolist()] == ROWS


def test_rows_keep_the_numbers_that_a_spreadsheet_shows(tmp_path):
    header = " FILE ;Call  Type;Notes, misc"
    text = f'Survey, 2024;;\n\n{header}\na;x;"two\nlines"\n;;\n{header}\nb; y \nTotal;2'
    table = saved(tmp_path, text, required=("file", "call type"))
    assert list(table) == ["file", "call type", "notes_misc"]
    assert table["call type"].to_dict() == {4: "x", 7: "y"}


def test_a_workbook_gives_the_sheet_with_the_columns_and_fills_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me", "first"])
    sheet = book.create_sheet()
    for row in [["Title"], ["File", "Context", "Onset (s)"], ["a", "play", 1.5], [7, None, 2], ["c", "01"]]:
        sheet.append(row)
    sheet.merge_cells("B3:B4")
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx", ("file", "context"))
    assert table.to_numpy().tolist() == [["a", "play", "1.5"], ["7", "play", "2"], ["c", "01", ""]]
    assert list(table.index) == [3, 4, 5]


def test_labels_that_look_alike_are_alike_but_file_names_stay(tmp_path):
    apart = unicodedata.normalize("NFD", "é")
    table = saved(tmp_path, f"file,context\n{apart}.wav,{apart}\xa0x\n")
    assert table.iloc[0].tolist() == [f"{apart}.wav", "é x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("name,context\na,b\n", "no column 'file'. It has: name, context"),
        ("file,onset_s\na,1\nb,1,5\n", "row 3 has more cells"),
        ('file,context\na,"play\nb,rest\n', "row 2: a quotation mark"),
        ("file,File\na,b\n", "two columns named 'file'"),
        ("RIFF\0\0\0\0WAVE", "not text"),
    ],
)
def test_a_bad_table_gets_its_cause_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        saved(tmp_path, text, required=["file"])


def test_damaged_and_missing_files_are_named(tmp_path):
    (tmp_path / "book.xlsx").write_bytes(b"PK\3\4 and no more")
    for name, message in {"book.xlsx": "workbook", "none.csv": "does not exist", "": "is a folder"}.items():
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("column", "cells", "values"),
    [
        ("t_s", ["1.250", "2", "1e-3", "−4", ".5", "", "NA"], [1.25, 2, 0.001, -4, 0.5, np.nan, np.nan]),
        ("t_s", ["1,250", "0,5"], [1.25, 0.5]),
        ("t_s", ["1,250.5", "1,300"], [1250.5, 1300]),
        ("t_s", ["1.250,5", "1.300"], [1250.5, 1300]),
        ("t_s", ["1\xa0301,125", "1'000.5", "1,234,567"], [1301.125, 1000.5, 1234567]),
        ("t_s", ["0.5 s", "１２"], [0.5, 12]),
        ("t_s", ["0:00", "1:30", "75:02,5", "1:02:03.25", "1 day, 0:00:01"], [0, 90, 4502.5, 3723.25, 86401]),
        ("f_hz", ["12,500", "800 Hz"], [12500, 800]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, column, cells, values):
    table = saved(tmp_path, f"file\t{column}\n" + "".join(f"a\t{cell}\n" for cell in cells))
    np.testing.assert_array_equal(numbers(table, column, "table"), values)


def test_a_doubtful_comma_is_settled_by_the_rest_of_the_table(tmp_path):
    for text in ["file;a_s\nx;1,250\n", "a_s\tb_s\n1,250\t2,5\n"]:
        assert numbers(saved(tmp_path, text), "a_s", "table").tolist() == [1.25]


@pytest.mark.parametrize(
    "cell", ["1,250", "soon", "inf", "1e999", "1:3", "1:75:00", "1:30 PM", "1.2.3", "5 ms", "s", "#DIV/0!"]
)
def test_what_is_no_sure_number_is_named_by_row_and_value(tmp_path, cell):
    with pytest.raises(InputError, match=f"row 3: t_s is '{cell}'"):
        numbers(saved(tmp_path, f"file\tt_s\na\t1.5\nb\t{cell}\n"), "t_s", "table")


def test_any_text_survives_writing_and_never_opens_as_a_formula(tmp_path):
    rng = np.random.default_rng(0)
    letters = list("=+-@'\",;|\t\n a1éÃ©Ω鯨🐬<\\")
    for _ in range(150):
        cells = ["".join(rng.choice(letters, rng.integers(1, 5))).strip() for _ in range(4)]
        write_table(pd.DataFrame({"value": -1.5, "text": cells}), tmp_path / "out.csv")
        table = read_table(tmp_path / "out.csv")
        assert table["text"].tolist() == cells
        assert numbers(table, "value", "out").tolist() == [-1.5] * 4
        raw = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)["text"]
        assert not (raw.str.match("[=+@-]") & ~raw.str.fullmatch(r"-\d+")).any()


def test_only_text_beyond_ascii_gets_the_mark_that_excel_needs(tmp_path):
    for text, start in {"e": b"a\n", "é": b"\xef\xbb\xbfa\n"}.items():
        write_table(pd.DataFrame({"a": [text]}), tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_bytes().startswith(start)


KNOWN = ["day1/a.wav", "day2/a.wav", "day1/B.WAV", "c.wav", "c.flac", "d.138.flac", "é.wav"]


@pytest.mark.parametrize(
    ("typed", "known"),
    [
        ("DAY1\\A.wav", "day1/a.wav"),
        ("./day2/a", "day2/a.wav"),
        ("D:\\field\\day2\\a.wav", "day2/a.wav"),
        ("b", "day1/B.WAV"),
        ("C.flac", "c.flac"),
        ("d.138", "d.138.flac"),
        ("d.138.wav", "d.138.flac"),
        ("e\u0301.wav", "é.wav"),
        ("day3/a.wav", None),
        ("d", None),
        ("", None),
    ],
)
def test_typed_names_find_their_recording(typed, known):
    assert match_files([typed], KNOWN).get(typed) == known


@pytest.mark.parametrize("typed", [["a.wav"], ["c"], ["x/é.wav", "y/é.wav"]])
def test_names_that_could_mean_two_things_are_refused(typed):
    with pytest.raises(InputError, match="could"):
        match_files(typed, KNOWN)


def test_a_namesake_elsewhere_does_not_join_the_recording():
    assert match_files(["a.wav", "A", "old/a.wav"], ["a.wav"]) == {"a.wav": "a.wav", "A": "a.wav"}
