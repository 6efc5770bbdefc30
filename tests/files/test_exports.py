import shutil
from pathlib import Path

import crowsetta
import pandas as pd
import pytest

import dolphinlab
from dolphinlab.errors import InputError
from dolphinlab.files.annotations import read_annotations
from dolphinlab.files.atomic import write_text
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.exports import ALL_SELECTIONS, OUTPUTS, texts, with_paths

RECORDINGS = pd.DataFrame(
    {
        "file": ["a.flac", "a.wav", "bad.wav", "day 2/a.wav", "day 2/quiet.wav", "=é.wav"],
        "duration_s": [10, 20, None, 30, 5, 10],
        "sample_rate_hz": 48000,
        "channel": 2,
        "status": ["ok", "ok; cut short", "skipped: damaged", "ok", "ok", "ok"],
    }
)
CALLS = pd.DataFrame(
    [
        ["1", "a.flac", 1.0, 2.0, 100, 900, "T1"],
        ["2", "a.wav", 0.123456, 4.0, 100, 900, ""],
        ["3", "a.wav", 5.0, 6.0, 100, 900, "=1+1"],
        ["4", "day 2/a.wav", 7.0, 8.0, 100, 900, '"鯨" call'],
        ["5", "=é.wav", 1.0, 2.0, 100, 900, "01"],
    ],
    columns=["id", "file", "onset_s", "offset_s", "low_hz", "high_hz", "type"],
)


def export(calls, recordings, folder):
    """With no record of what was written, as in format 1."""
    for name, text in texts(calls, recordings).items():
        write_text(folder / name, text)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    export(CALLS[::-1], RECORDINGS, folder)
    return folder


@pytest.mark.parametrize("part", ["raven", "audacity", ALL_SELECTIONS])
def test_our_reader_gets_the_same_calls_back(folder, part):
    back, columns = read_annotations(folder / part), list(CALLS)[1:]
    assert sorted(back[columns].to_numpy().tolist()) == sorted(CALLS[columns].to_numpy().tolist())
    if part != ALL_SELECTIONS:
        assert set(back.attrs["files"]) == set(RECORDINGS["file"]) - {"bad.wav"}


@pytest.mark.parametrize(
    ("kind", "name"), [("raven", "raven/a.wav.selections.txt"), ("aud-bbox", "audacity/a.wav.txt")]
)
def test_crowsetta_reads_the_exports(folder, kind, name):
    boxes = crowsetta.formats.by_name(kind).from_file(folder / name).to_bbox()
    assert [(box.onset, box.offset, box.low_freq, box.high_freq, box.label) for box in boxes] == [
        (0.123456, 4, 100, 900, "(untyped)"),
        (5, 6, 100, 900, "'=1+1"),
    ]


def test_the_table_of_all_files_counts_time_as_raven_does(folder):
    table = crowsetta.formats.by_name("raven").from_file(folder / ALL_SELECTIONS).df
    assert table["Selection"].tolist() == [1, 2, 3, 4, 5]
    assert table["begin_time_s"].tolist() == [1, 10.123456, 15, 37, 66]
    assert table["File Offset (s)"].tolist() == CALLS["onset_s"].tolist()
    assert set(table["Channel"]) == {2}


def test_raven_is_told_where_each_sound_lies(tmp_path):
    paths = {name: tmp_path / "sea" / name for name in RECORDINGS["file"]}
    run = {"audio": {name: {"path": str(path), "sha256": "0"} for name, path in paths.items()}}
    for name, text in texts(CALLS, with_paths(RECORDINGS, tmp_path, run)).items():
        write_text(tmp_path / name, text)
    table = crowsetta.formats.by_name("raven").from_file(tmp_path / ALL_SELECTIONS).df
    assert table["Begin Path"].tolist() == [str(paths[name]) for name in CALLS["file"]]
    for part in ("raven", ALL_SELECTIONS):
        back, columns = read_annotations(tmp_path / part), list(CALLS)[1:]
        assert sorted(back[columns].to_numpy().tolist()) == sorted(CALLS[columns].to_numpy().tolist())


def test_the_declared_outputs_are_all_that_is_written(folder):
    declared = {path for pattern in OUTPUTS for path in folder.glob(pattern)}
    assert declared == {path for path in folder.rglob("*") if path.is_file()}


def test_a_call_without_a_band_spans_the_recording_and_a_label_stays_on_its_line(tmp_path):
    export(CALLS[:1].drop(columns=["low_hz", "high_hz"]).assign(type="a\tb\nc"), RECORDINGS, tmp_path)
    back = read_annotations(tmp_path / "audacity")
    assert back[["low_hz", "high_hz", "type"]].to_numpy().tolist() == [[0, 24000, "a b c"]]


def test_no_calls_give_empty_tables(tmp_path):
    export(CALLS[:0], RECORDINGS, tmp_path)
    back = read_annotations(tmp_path / "raven")
    assert (len(back), len(back.attrs["files"])) == (0, 5)


def test_nothing_is_dropped_or_written_elsewhere(tmp_path):
    with pytest.raises(InputError, match="not among the analysed"):
        export(CALLS, RECORDINGS[1:], tmp_path)
    with pytest.raises(InputError, match="outside"):
        export(CALLS[:0], RECORDINGS[:1].assign(file="../../a.wav"), tmp_path / "out")


@pytest.mark.parametrize("edited", ["audacity/a.wav.txt", ALL_SELECTIONS])
@pytest.mark.parametrize("stage", range(5))
def test_exports_of_format_1_follow_the_review_unless_they_were_edited(tmp_path, caplog, stage, edited):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/format-1", tmp_path / "old")
    review = Corrections(folder)
    export(list(review.stages())[stage], pd.read_csv(folder / "recordings.csv"), folder)
    (folder / edited).write_text(mine := (folder / edited).read_text().replace("0.485", "0.480"))
    for old, new in [("rise", "up"), ("up", "upsweep")]:
        review.rename(old, new)
        dolphinlab.export(folder)
        assert set(read_annotations(folder / "raven")["type"]) == {new, "arch", "fall"}
    assert (folder / edited).read_text() == mine and edited in caplog.text and "raven/" not in caplog.text
    (folder / edited).unlink()
    dolphinlab.export(folder)
    assert "upsweep" in (folder / edited).read_text()
    assert set(read_annotations(folder / "raven")["begin_path"]) == {str(folder / "a.wav")}
