import numpy as np
import pandas as pd
import pytest

from dolphinlab.errors import InputError
from dolphinlab.files.metadata import merge_ranges, read_metadata


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "metadata.csv").write_text(text, encoding=encoding)
    return read_metadata(tmp_path / "metadata.csv")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("file,context,group,onset_s,offset_s\na.wav,NA,01,,1.5\na.wav,jeu é,01,1.5,\n", "utf-8"),
        (
            "Field notes\n\nFile;Behaviour;Group;Start (s);End (s)\n"
            "a.wav;NA ;01;0;1,5\n;;;;\na.wav;jeu  é;01;1,5;\n",
            "cp1252",
        ),
        (
            "Filename\tContext\tGroup\tOnset\tOffset\na.wav\tNA\t01\t\t1.5\na.wav\tjeu e\u0301\t01\t1.5\t\n",
            "utf-16",
        ),
    ],
)
def test_saved_forms_read_alike(tmp_path, text, encoding):
    rows = [["a.wav", "NA", "01", 0, 1.5], ["a.wav", "jeu é", "01", 1.5, np.inf]]
    assert read(tmp_path, text, encoding).to_numpy().tolist() == rows


def test_a_dataframe_reads_like_its_workbook(tmp_path):
    frame = pd.DataFrame(
        {"file": ["a", "b"], "context": [1, np.nan], "onset_s": [1.125, None], "offset_s": [2, None]}
    )
    frame.to_excel(tmp_path / "metadata.xlsx", index=False)
    rows = [["a", "1", "", 1.125, 2], ["b", "", "", 0, np.inf]]
    assert read_metadata(frame).to_numpy().tolist() == rows
    assert read_metadata(tmp_path / "metadata.xlsx").to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,what\na,b\n", "no column 'context'"),
        ("file,context\na,x\n,y\n", "row 3 has a context but names no file"),
        ("file,context,onset_s\na,x,1\n", "needs both"),
        ("file,context,onset_s,offset_s\na,x,5,2\n", "row 2: a context cannot last from 5 to 2 s"),
        ("file,context,onset_s,offset_s\na,x,1:70,200\n", "row 2: onset_s is '1:70'"),
        ("file,context\na,x\nb,x\na,y\n", "Rows 2 and 4 of the metadata give a two contexts"),
        ("file,context,group\na,x,1\na,x,2\n", "two groups"),
        ("file,context,onset_s,offset_s\na,x,0,10\na,x,1,2\na,y,9,12\n", "Rows 2 and 4"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        merge_ranges(read(tmp_path, text))


def test_repeated_rows_do_not_double_the_effort(tmp_path):
    merged = merge_ranges(
        read(tmp_path, "file,context,onset_s,offset_s\na,x,5,20\na,x,0,10\na,y,20,30\na,y,20,30\n")
    )
    assert merged[["context", "onset_s", "offset_s"]].to_numpy().tolist() == [["x", 0, 20], ["y", 20, 30]]


def test_a_time_of_day_is_no_range_and_an_unused_grouping_is_mentioned(tmp_path, caplog):
    table = read(tmp_path, "file,context,Start time,Session\na,x,08:30,7\n")
    assert table.to_numpy().tolist() == [["a", "x", "", 0, np.inf]]
    assert "'session'" in caplog.text


@pytest.mark.parametrize(
    ("columns", "groups", "warning"),
    [
        ({"Individual": "AABC"}, "AABC", "share their 'individual'"),
        ({"Encounter ID": "11 2"}, "11 2", "share their 'encounter_id'"),
        ({"group": "    ", "subject": "AABB"}, "AABB", "share their 'subject'"),
        ({"animal": "ABBC", "encounter": "1123"}, "AAAC", "'animal' or 'encounter'"),
        ({"animal": "AA B", "encounter": "1223"}, "AAAB", "'animal' or 'encounter'"),
        ({"Group": "1234", "individual": "AABB"}, "1234", "some groups share their 'individual'"),
        ({"group": "1122", "individual": "ABCD"}, "1122", ""),
        ({"animal": "AAAA"}, "    ", "holds for that one alone"),
        ({"animals": "3355"}, "    ", ""),
    ],
)
def test_what_ties_recordings_together(tmp_path, caplog, columns, groups, warning):
    frame = pd.DataFrame({"file": list("abcd"), "context": "x"} | {k: list(v) for k, v in columns.items()})
    for table in (read_metadata(frame), read(tmp_path, frame.to_csv(index=False))):
        assert table["group"].tolist() == [group.strip() for group in groups]
    assert warning in caplog.text and bool(warning) == bool(caplog.text)


def test_a_row_for_each_animal_in_a_recording_ties_them(tmp_path):
    table = read(tmp_path, "file,context,individual\na,x,A\na,x,B\nb,y,B\nc,y,C\n")
    assert merge_ranges(table)["group"].tolist() == ["A", "A", "C"]


def test_a_date_alone_is_not_midnight(tmp_path):
    table = read(tmp_path, "file,context,start_time\na,play,2024-06-03\nb,play,2024-06-03 00:00\n")
    assert table["start_time"].tolist() == ["", "2024-06-03T00:00:00"]
