import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile as sf

from dolphinlab.errors import InputError
from dolphinlab.files.annotations import check_ends, read_annotations
from dolphinlab.files.audio import find_audio
from dolphinlab.files.examples import read_examples

RAVEN = "Selection|View|Begin Time (s)|End Time (s)"


@pytest.fixture
def save(tmp_path):
    def save(name, *lines):
        """Write lines with tabs for bars, or two seconds of audio."""
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".wav" and not lines:
            sf.write(path, np.zeros(16000), 8000)
        else:
            path.write_text("".join(f"{line}\n" for line in lines).replace("|", "\t"), encoding="utf-8")
        return path

    return save


def rows(calls, *more):
    return calls[["file", "onset_s", "offset_s", "type", *more]].to_numpy().tolist()


@pytest.mark.parametrize("label", ["type", "Label"])
def test_a_calls_table_keeps_labels_and_lists_silent_recordings(save, label):
    path = save("t.csv", f"file;onset_s;offset_s;{label}", "a;0,5;1;01", "a;2;3;NA", "b;4;4;", "quiet;;;")
    calls = read_annotations(path)
    assert rows(calls, "row") == [["a", 0.5, 1, "01", 2], ["a", 2, 3, "NA", 3], ["b", 4, 4, "", 4]]
    assert sorted(calls.attrs["files"]) == ["a", "b", "quiet"]


def test_a_result_folder_is_read_once_and_covers_what_was_analysed(save, tmp_path):
    save("run/calls.csv", "id,file,onset_s,offset_s,type", "007,a.wav,1,2,x")
    save("run/patterns.csv", "file,onset_s,offset_s,type", "a.wav,1,1.5,p")
    save("run/recordings.csv", "file,status", "a.wav,ok", "b.wav,ok; cut short", "c.wav,skipped: damaged")
    for path in (tmp_path / "run", tmp_path / "run/calls.csv"):
        calls = read_annotations(path)
        assert rows(calls, "id") == [["a.wav", 1, 2, "x", "007"]]
        assert calls.attrs["files"] == ["a.wav", "b.wav"]


def test_raven_views_short_rows_and_ditto_marks(save):
    path = save(
        "rec.1.Table.1.selections.txt",
        f"{RAVEN}|High Freq (Hz)|Low Freq (Hz)|Species|type|",
        "1|Selection Spectrum 1||||",
        "1|Waveform 1|1|2|900|100|01",
        "1|Spectrogram 1|1|2|900|100|01",
        '2|Spectrogram 1|3|4|900|100|"',
        '3|Spectrogram 1|5|6|900|100|"',
        "4|Spectrogram 1|7|7|900|100",
    )
    calls = read_annotations(path, ["rec.wav", "rec.1.wav"])
    assert calls["type"].tolist() == ["01", '"', '"', ""]
    assert rows(calls, "low_hz", "high_hz")[0] == ["rec.1.wav", 1, 2, "01", 100, 900]


def test_raven_times_over_several_files_count_from_each_file(save):
    path = save(
        "all.txt",
        f"{RAVEN}|Begin File|File Offset (s)|Begin Path|Annotation",
        "1|S|1.123456|2|a.wav|1.1235|D:\\sea\\day1\\a.wav|x",
        "2|S|63|64.5|a.wav|3|D:\\sea\\day2\\a.wav|y",
    )
    expected = [["day1/a.wav", 1.123456, 2, "x"], ["day2/a.wav", 3, 4.5, "y"]]
    assert (
        rows(read_annotations(path)) == rows(read_annotations(path, ["day2/a.wav", "day1/a.wav"])) == expected
    )


def test_audacity_labels_with_and_without_bands(save):
    calls = read_annotations(
        save("a_labels.txt", "0,5|1|up down", "\\|100|900", "2|2", "3|4|NA", "\\|-1|500")
    )
    assert rows(calls, "row") == [["a", 0.5, 1, "up down", 1], ["a", 2, 2, "", 3], ["a", 3, 4, "NA", 4]]
    np.testing.assert_array_equal(calls[["low_hz", "high_hz"]], [[100, 900], [np.nan] * 2, [np.nan, 500]])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([f"{RAVEN}|Begin File", "1|S|1|2|a.wav", "2|S|61|62|b.wav"], "add the measurement File Offset"),
        ([f"{RAVEN}|File Offset (s)", "1|S|61|62|1"], "add the measurement Begin File"),
        (["file,onset_s,offset_s", "a,1,2", "a,3,2"], "row 3: a call cannot run from 3 to 2 s"),
        (["file,onset_s,offset_s", "a,,2"], "row 2: a call cannot run from .blank."),
        (["file,onset_s,offset_s", ",1,2"], "row 2 names no file"),
        (["file,t1,t2", "a,1,2"], "no column 'onset_s'"),
        (["file,onset_s,offset_s,context", "a,0,60,play"], "looks like metadata"),
        (["1|2|a", "3 4 b"], "row 2: an Audacity label needs"),
    ],
)
def test_what_cannot_be_placed_is_refused_with_its_cause(save, lines, message):
    with pytest.raises(InputError, match=message):
        read_annotations(save("t.txt", *lines))


def test_a_folder_counts_empty_tables_and_names_bad_ones(save, tmp_path, caplog):
    save("day1/a.txt", "1|2|x")
    save("day1/a.Table.1.selections.txt", f"{RAVEN}|Annotation", "1|S|1|2|x")
    save("day2/a.Table.1.selections.txt", RAVEN)
    save("tracks/b.txt")
    save("bad.txt", "2|1|x")
    save("._a.txt", "\0")
    calls = read_annotations(tmp_path, ["day1/a.wav", "day2/a.wav", "audio/b.wav", "bad.wav"])
    assert rows(calls) == [["day1/a.wav", 1, 2, "x"]]
    assert calls.attrs["files"] == ["day1/a.wav", "day2/a.wav", "audio/b.wav"]
    assert "bad.txt, row 1" in caplog.text and "identical ones count once" in caplog.text
    assert "._a" not in caplog.text


@pytest.mark.parametrize(
    ("name", "lines", "unread", "doubtful"),
    [
        ("b.Table.1.selections.txt", [RAVEN, "1|S|1|"], ["b.wav"], []),
        ("a_labels.txt", ["2|1|x"], ["a.wav"], []),  # only a part of its calls was read
        ("b.TextGrid", ["xmin = 0"], ["b.wav"], []),
        ("b.csv", ["t1,t2", "1,2"], ["b.wav"], []),
        ("day2.csv", ["file,onset_s,offset_s", "b,2,1"], ["b.wav"], []),
        ("day2.csv", ["file,start_frame,stop_frame", "b,1,2"], ["b.wav"], []),
        ("day2.csv", ["\0"], [], ["b.wav", "c.wav"]),
        ("a.eaf", ["<xml>"], [], []),
        ("b.eaf", ["<xml>"], ["b.wav"], []),
        ("b.png", ["a picture"], [], []),
        ("README.txt", ["Calls of 2024"], [], []),
        ("log.csv", ["file,behaviour,start", "b,play,1"], [], []),
    ],
)
def test_recordings_whose_annotations_were_not_read(save, tmp_path, name, lines, unread, doubtful):
    save("a.txt", "1|2|x")
    save(name, *lines)
    facts = read_annotations(tmp_path, ["a.wav", "b.wav", "c.wav"]).attrs
    assert (facts["unread"], facts["doubtful"]) == (unread, doubtful)


def test_one_recordings_table_does_not_make_the_others_silent(save):
    recordings = ["a.wav", "b.wav"]
    assert read_annotations(save("a.txt", "1|2|x"), recordings).attrs["unread"] == ["b.wav"]
    assert read_annotations(save("t.csv", "file,onset_s,offset_s", "a,1,2"), recordings).attrs["unread"] == []


def test_a_subfolder_that_cannot_be_opened_is_named(save, tmp_path, monkeypatch, caplog):
    save("day1/a.txt", "1|2|x")
    closed, scandir = save("day2/b.txt", "1|2|x").parent, os.scandir

    def refuse(folder):
        if Path(folder) == closed:
            raise PermissionError(13, "Permission denied", folder)
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse)
    assert read_annotations(tmp_path, ["a.wav", "b.wav"]).attrs["doubtful"] == ["b.wav"]
    assert "day2 cannot be read: Permission denied" in caplog.text


def test_a_table_of_an_unknown_recording_is_not_given_to_its_namesake(save, tmp_path):
    save("day1/a.txt", "1|2|x")
    save("day2/a.txt", "3|4|y")
    assert read_annotations(tmp_path, ["day1/a.wav"])["file"].tolist() == ["day1/a.wav", "day2/a"]
    assert read_annotations(tmp_path / "day2/a.txt", ["day1/a.wav", "day2/a.wav"])["file"][0] == "day2/a.wav"


def test_annotations_past_the_end_are_named_by_row(save, caplog):
    calls = read_annotations(save("a.txt", "0|2.001|fits", "1|3|cut", "4|5|gone"))
    assert check_ends(calls, {"a": 2.0})["offset_s"].tolist() == [2, 2]
    assert [message.split("a.txt, ")[1][:5] for message in caplog.messages] == ["row 2", "row 3"]
    pd.testing.assert_frame_equal(check_ends(calls, {}), calls)


def test_examples_as_whole_clips_in_a_table_or_in_subfolders(save, tmp_path, caplog):
    clips = [save("set/noise/a.wav"), save("set/whistle/a.wav")]
    save("set/whistle/broken.wav", "not audio")
    save("set/README.txt", "Clips from the bay")
    table = save("t.csv", "File,Label", "set\\noise\\a.wav,noise", "whistle/A,whistle", "lost.wav,whistle")
    for source in (table, tmp_path / "set"):
        examples = read_examples(source)
        assert [row[1:] for row in rows(examples, "path")] == [[0, 2, c.parent.name, c] for c in clips]
    assert "lost.wav" in caplog.text and "broken.wav" in caplog.text


def test_examples_find_their_audio_beside_them_or_among_the_recordings(save, tmp_path):
    near, far = save("labels/a.wav"), save("audio/day1/b.wav")
    save("audio/a.wav")
    save("labels/a.txt", "0|1|x")
    save("labels/b.Table.1.selections.txt", f"{RAVEN}|Annotation", "1|S|1|2|y")
    assert read_examples(tmp_path / "labels", find_audio(tmp_path / "audio"))["path"].tolist() == [near, far]
    with pytest.raises(InputError, match="the audio for b"):
        read_examples(tmp_path / "labels/b.Table.1.selections.txt")


def test_marked_calls_outrank_clip_labels_and_subfolders(save, tmp_path):
    save("day1/a.wav")
    save("day1/a.txt", "1|0|x")
    with pytest.raises(InputError, match="row 1"):
        read_examples(tmp_path)
    save("day1/a.txt", "0|1|x")
    save("clips.csv", "file,species", "day1/a.wav,orca")
    assert rows(read_examples(tmp_path)) == [["day1/a.wav", 0, 1, "x"]]


def test_labels_that_may_be_slips_are_kept_and_mentioned(save, caplog):
    labels = ["a", "A", "rise", "Rise."]
    assert read_annotations(save("a.txt", *(f"0|1|{label}" for label in labels)))["type"].tolist() == labels
    assert len(caplog.messages) == 1 and "'rise' and 'Rise.'" in caplog.text


def test_rows_with_times_in_unknown_units_are_not_taken_for_whole_clips(save):
    save("a.wav")
    with pytest.raises(InputError, match="no column 'onset_s'"):
        read_examples(save("t.csv", "file,start_sample,end_sample,label", "a.wav,0,1,x"))


@pytest.mark.parametrize(
    ("name", "count", "labelled"),
    [
        ("raven/Empty*", 0, 0),
        ("raven/MSD*", 10, 9),
        ("raven/raven_with*", 1, 1),
        ("raven/Recording_1*", 6, 6),
        ("raven/lemur2*", 1, 0),
        ("raven/lemur3*", 3, 0),
        ("raven/lemur5*", 4, 0),
        ("audacity/spinetail*", 18, 18),
        ("audacity/100*", 77, 77),
    ],
)
def test_files_saved_by_the_real_programs(real_data, name, count, labelled):
    path = next((real_data.parent / "field-files").glob(name), None)
    if path is None:
        pytest.skip("there is no field-files folder beside DOLPHINLAB_DATA")
    calls = read_annotations(path)
    assert (len(calls), (calls["type"] != "").sum(), len(calls.attrs["files"])) == (count, labelled, 1)
    assert calls["high_hz"].notna().sum() == (0 if "100" in name else count)
