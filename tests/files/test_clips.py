import pandas as pd
import pytest

from dolphinlab.errors import InputError
from dolphinlab.files.clips import read_clips


@pytest.fixture
def read(tmp_path):
    (tmp_path / "pond").mkdir()
    for name in ("a.wav", "b.WAV", "ç.flac"):
        (tmp_path / "pond" / name).touch()

    def read(text, encoding="utf-8", label="species"):
        (tmp_path / "clips.csv").write_text(text, encoding=encoding)
        return read_clips(tmp_path / "clips.csv", label)

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("file,species\npond/a.wav,01\npond/b.WAV,NA\npond/ç.flac,=1\n", "utf-8"),
        ("Frogs 2024\n\nSpecies ;File\r\n01;pond\\a.wav\r\n;\r\nNA ;b.wav\r\n'=1;ç\r\n", "cp1252"),
        ("file\tspecies\nC:\\data\\pond\\a.wav\t01\n./pond/b.WAV\tNA\nPOND/ç.flac\t=1", "utf-16"),
    ],
)
def test_tables_as_people_save_them(read, text, encoding):
    clips = read(text, encoding)
    assert [path.name for path in clips["path"]] == ["a.wav", "b.WAV", "ç.flac"]
    assert clips["label"].tolist() == ["01", "NA", "=1"]
    assert set(clips["status"]) == {"ok"} and set(clips["group"]) == {""}


def test_a_workbook(read, tmp_path):
    pd.DataFrame({"File": ["a"], "Call type": [3], "Group": ["x"], "Fold": [1]}).to_excel(tmp_path / "t.xlsx")
    clips = read_clips(tmp_path / "t.xlsx", "call type")
    assert clips[["label", "group", "fold"]].to_numpy().tolist() == [["3", "x", "1"]]


def test_an_individual_is_a_group_unless_it_is_the_label(read):
    text = "file,species,Individual\na.wav,x,Ann\nb.wav,x,Ann\nç.flac,y,Bo"
    assert read(text)["group"].tolist() == ["Ann", "Ann", "Bo"]
    assert read(text, label="individual")["group"].tolist() == ["", "", ""]


def test_other_names_for_the_columns(read, tmp_path):
    assert read("sound.files,species\na.mp4,x")["path"].tolist() == [tmp_path / "pond/a.wav"]
    (path := tmp_path / "t.csv").write_text("Take,Art,Pond,Part\na.wav,x,north,2")
    columns = {"file": "Take", "group": "pond", "fold": "Part"}
    for label, more in [("Art", {}), ("label", {"label": "Art"})]:
        clips = read_clips(path, label, columns | more)
        assert clips[["label", "group", "fold", "status"]].to_numpy().tolist() == [["x", "north", "2", "ok"]]
    with pytest.raises(InputError, match="both in 'Art' and in 'Pond'"):
        read_clips(path, "Art", columns | {"type": "Pond"})
    with pytest.raises(InputError, match="has a column 'Site'"):
        read_clips(path, "Art", columns | {"group": "Site"})


def test_unusable_rows_say_why(read):
    status = read("file,species\na.wav,x\nlost.wav,x\nb.wav,\n,x\npond/a.wav,x\nmarsh/ç.flac,x")["status"]
    expected = ["ok", "no such file", "species is empty", "names no file", "already listed", "no such file"]
    assert list(status.index) == [2, 3, 4, 5, 6, 7]
    assert all(part in text for part, text in zip(expected, status))


@pytest.mark.parametrize(
    ("text", "label", "message"),
    [
        (
            "file,species\na.wav,x\npond/a.wav,y",
            "species",
            "rows 2, 3: a.wav is listed with different labels",
        ),
        ("file,animal\na.wav,x", "species", "no column 'species'. It has: file, animal"),
        ("file,species\n", "species", "lists no clips"),
        ("file,species\na.wav,x", "File", "cannot be 'File'"),
    ],
)
def test_clear_errors(read, text, label, message):
    with pytest.raises(InputError, match=message):
        read(text, label=label)


def test_labels_that_differ_only_in_case_are_mentioned(read, caplog):
    assert read("file,species\na.wav,Wood frog\nb.wav,wood  frog")["label"].nunique() == 2
    assert "'Wood frog', 'wood  frog' count as different labels" in caplog.text
