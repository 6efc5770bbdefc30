"""Other tools' tables and people's own logs, read as they were saved or refused with the cause."""

import datetime as dt
import logging

import numpy as np
import openpyxl
import pandas as pd
import pytest
from praatio import textgrid

from dolphinlab.errors import InputError
from dolphinlab.files.annotations import read_annotations
from dolphinlab.files.columns import choosing, read_columns
from dolphinlab.files.metadata import merge_ranges, read_metadata
from dolphinlab.files.tables import match_files

RAVEN = "Selection|View|Channel|Begin Time (s)|End Time (s)"
BORIS = "Observation id|Source|Media duration (s)|Subject|Behavior|Behavior type|"
BORIS += "Start (s)|Stop (s)|Media file name"
SQUEAK = "File,ID,Label,Accepted,Score,Begin Time (s),End Time (s),Low Freq (kHz),High Freq (kHz)"
APLOSE = "dataset,filename,start_time,end_time,start_frequency,end_frequency,annotation,annotator"
KNOWN = ["a.wav", "b.wav"]


@pytest.fixture
def save(tmp_path):
    def save(name, *lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines).replace("|", "\t"), "utf-8")
        return tmp_path / name

    return save


def rows(table, label="type"):
    return table[["file", "onset_s", "offset_s", label]].to_numpy().tolist()


# One call in each: a rise in a.wav from 65 to 66.5 s, from 5 to 12 kHz and on channel 2, where told.
TOOLS = {
    "warbler.csv": [
        '"","sound.files","channel","selec","start","end","bottom.freq","top.freq","call.type"',
        '"1","a.wav",2,1,65,66.5,5,12,"rise"',
    ],
    "a_annotations.csv": [",name,start_seconds,stop_seconds,channel", "0,rise,65,66.5,1", "1,unused,,,-1"],
    "aplose.csv": [
        f"{APLOSE},start_datetime,is_box",
        "sea,a.wav,65,66.5,5000,12000,rise,Ann,2022-01-01T00:01:05,1",
        "sea,a.wav,65,66.5,5000,12000,rise,Bo,2022-01-01T00:01:05,1",
        "sea,a.wav,0,120,0,24000,rise,Ann,2022-01-01T00:00:00,0",
    ],
    "aplose-3.csv": [
        "filename,start_time,end_time,min_frequency,max_frequency,label,annotator,type",
        "a.wav,65,66.5,5000,12000,rise,Ann,BOX",
        "a.wav,0,120,0,24000,rise,Ann,WEAK",
    ],
    "cluster.csv": [
        "INDIR,FOLDER,IN FILE*,CHANNEL,OFFSET,DURATION,Fmin,Fmax,TOP1MATCH*,MANUAL ID",
        "D:\\sea,,a.wav,1,65,1.5,5000,12000,Cluster.003,rise",
    ],
    "id.csv": [
        "INDIR,FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,AUTO ID*,Fc,Dur,Fmax,Fmin,MANUAL ID",
        "D:\\sea,night,a.wav,1,65,1.5,rise,8,4.2,12,5,",
    ],
    "merged_Stats.csv": [
        SQUEAK,
        "C:\\Detections\\a 2024-06-03 10_15 AM.mat,1,rise,1,0.9,65,66.5,5,12",
        "C:\\Detections\\b.mat,1,rise,0,0.9,5,6,5,12",
    ],
    "a Jun-03-2024  9_15 PM_Stats.csv": ["Label,Accepted,Begin Time (s),Call Length (s)", "rise,TRUE,65,1.5"],
    "a.BirdNET.results.txt": ["65.0|66.5|rise|0.5508"],
    "a.BirdNET.results.csv": [
        "Start (s),End (s),Scientific name,Common name,Confidence",
        "65,66.5,R r,rise,1",
    ],
    "BirdNET_RTable.csv": ["filepath,start,end,scientific_name,common_name", "/sea/a.wav,65,66.5,R r,rise"],
    "BirdNET_SelectionTable.txt": [
        f"{RAVEN}|Common Name|Species Code|Begin Path|File Offset (s)",
        "1|S|2|0|3|nocall|nocall|D:\\sea\\b.wav|0",
        "2|S|2|185|186.5|rise|ris1|D:\\sea\\a.wav|65",
    ],
    "crowsetta.csv": [
        "label,onset_s,offset_s,notated_path,annot_path,sequence,annotation",
        "rise,65,66.5,songs/a.wav,a.not.mat,0,0",
    ],
    "a.my whistles.v2.selections.txt": [f"{RAVEN}|Tags", "1|S|2|65|66.5|rise"],
    "clock.csv": ["Recording;Start;End;Call type", "a.MOV;1:05;0:01:06,5;rise"],
    "milliseconds.csv": [
        "file,Onset (ms),Duration (ms),Low (kHz),High (kHz),label",
        "a,65000,1500,5,12,rise",
    ],
}


@pytest.mark.parametrize("name", TOOLS)
def test_each_tools_table_gives_the_same_call(save, name):
    calls = read_annotations(save(name, *TOOLS[name]), KNOWN)
    assert rows(calls) == [["a.wav", 65, 66.5, "rise"]]
    header = TOOLS[name][0].lower()
    if any(word in header for word in ("freq", "fmin", "khz")):
        assert calls[["low_hz", "high_hz"]].to_numpy().tolist() == [[5000, 12000]]
    if "channel" in header:
        assert calls["channel"].tolist() == [2]
    assert ("b.wav" in calls.attrs["files"]) == (name in ("merged_Stats.csv", "BirdNET_SelectionTable.txt"))


def test_a_recording_with_an_empty_table_was_searched_but_one_with_weak_labels_is_not_silent(save, tmp_path):
    save("b_Stats.csv", SQUEAK)
    save("t.csv", f"{APLOSE},is_box", "s,a.wav,1,2,20,90,moan,Ann,1", "s,c.wav,0,60,0,99,moan,Ann,0")
    calls = read_annotations(tmp_path, [*KNOWN, "c.wav"])
    assert "b.wav" in calls.attrs["files"] and calls.attrs["unread"] == ["c.wav"]
    assert calls["high_hz"].tolist() == [90]


def test_a_band_in_an_unknown_unit_is_not_guessed(save, caplog):
    calls = read_annotations(save("a.csv", "start,end,low freq,high freq", "1,2,20,90"))
    assert calls["high_hz"].isna().all() and "Hz or kHz" in caplog.text


def test_it_is_said_once_which_column_gave_what(save, tmp_path, caplog):
    caplog.set_level(logging.INFO, "dolphinlab")
    for name in "ab":
        save(f"{name}.csv", "Start,Stop,Species", "1,2,x")
    read_annotations(tmp_path)
    assert caplog.text.count("'Start' as onset_s, 'Stop' as offset_s, 'Species' as type") == 1


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("t.csv", ["Take,start,end", "a.wav,1,2", "c.wav,1,2"], "--column file 'Take'"),
        ("t.csv", ["Take,start,end", "a,1,2"], "--column file 'Take'"),
        ("a.csv", ["Take,start,end", "a,1,2", "b,1,2"], "--column file 'Take'"),
        ("t.csv", ["name,start,end", "a.wav,1,2"], "--column file 'name'"),
        ("a.csv", ["start,begin,end", "1,2,3"], "'start' or 'begin'.* It has: start, begin, end"),
        ("a.csv", ["start,end", "08:30:01,08:30:02"], "could hold times of day"),
        ("a.csv", ["start,end", "2024-06-03 08:30,2024-06-03 08:31"], "no column 'onset_s'"),
        ("a.csv", ["start,end,type,label", "1,2,x,y"], "'type' or 'label'"),
        ("a.txt", [f"{RAVEN}|Class|Sound type", "1|S|1|1|2|dolphin|rise"], "'Class' or 'Sound type'"),
        ("a.txt", ["1|2|5000|9000|rise"], "numbers for labels"),
        ("t.csv", [f"{APLOSE},is_box", "s,a.wav,0,60,0,99,x,Ann,0"], "marks no calls"),
        (
            "t.txt",
            [f"{RAVEN}|Begin File|File Offset (s)", "1|S|1|1|2|a.wav|1", "2|S|1|61|62|b.wav|"],
            "row 3 has no time within",
        ),
        ("a.Table.1.selections.txt", [f"{RAVEN}|Begin File", "1|S|1|61|62|b.wav"], "File Offset"),
    ],
)
def test_doubt_stops_the_reading(save, name, lines, message):
    with pytest.raises(InputError, match=message):
        read_annotations(save(name, *lines), KNOWN)


def test_raven_offsets_come_from_another_view_or_row_and_a_selection_on_all_channels_has_none(save):
    lines = ["1|W|1|1|2|a.wav|", "1|S|2|1|2|a.wav|1", "2|S|1|61|62|b.wav|1", "3|S|2|70|71|b.wav|"]
    calls = read_annotations(save("t.txt", f"{RAVEN}|Begin File|File Offset (s)", *lines))
    assert rows(calls) == [["a.wav", 1, 2, ""], ["b.wav", 1, 2, ""], ["b.wav", 10, 11, ""]]
    np.testing.assert_array_equal(calls["channel"], [np.nan, 1, 2])


@pytest.mark.parametrize(
    ("name", "known", "sound"),
    [
        ("a.whistles.selections.txt", [], "a"),
        ("a.1.whistles.selections.txt", [], "a.1"),
        ("a.b.wav.whistles.selections.txt", [], "a.b.wav"),
        ("a.b.whistles.selections.txt", ["a.wav", "a.b.wav"], "a.b.wav"),
        ("a.2.Table.1.selections.txt", ["a.wav"], "a.2"),
    ],
)
def test_a_selection_table_of_any_name_finds_its_sound(save, name, known, sound):
    assert read_annotations(save(name, RAVEN, "1|S|1|1|2"), known)["file"].tolist() == [sound]


def test_a_video_means_its_sound_wherever_it_lay():
    typed = ["a.MP4", "D:\\video\\b.mts", "day2/c.mp4"]
    assert match_files(typed, ["a.wav", "day1/b.wav", "day1/c.wav"]) == dict(
        zip(typed, ["a.wav", "day1/b.wav"])
    )


def test_a_name_without_a_suffix_means_the_sound_rather_than_its_video():
    assert match_files(["a"], ["a.mp4", "a.wav", "a.sud"]) == {"a": "a.wav"}


def test_audacity_one_sided_and_negative_times_and_further_columns(save, caplog):
    path = save("a.txt", "-3|-2|gone", "-0.5|1|cut", "2|point", "3", "4|5|x|by Ann")
    assert [row[1:] for row in rows(read_annotations(path))] == [
        [0, 1, "cut"],
        [2, 2, "point"],
        [3, 3, ""],
        [4, 5, "x"],
    ]
    assert "rows 1, 2" in caplog.text and "column_4 is no part of the label" in caplog.text
    assert read_annotations(path, columns={"type": "column_4"})["type"].tolist() == ["", "", "", "by Ann"]


def test_an_unknown_label_column_is_named_and_can_be_chosen(save, tmp_path, caplog):
    path = save("a.txt", f"{RAVEN}|Whistle|Peak (Hz)", "1|S|1|1|2|rise|7")
    assert read_annotations(path)["type"].tolist() == [""] and "If 'Whistle' does" in caplog.text
    save("b.txt", f"{RAVEN}|Annotation", "1|S|1|1|2|fall")
    save("log.csv", "file,behaviour,start,end", "a,play,0,60")
    with pytest.raises(InputError, match="other tables have labels"):
        read_annotations(tmp_path)
    calls = read_annotations(tmp_path, columns={"label": "whistle"})
    assert calls[["type", "peak_hz"]].to_numpy().tolist() == [["rise", "7"], ["fall", ""]]


def test_one_mapping_serves_several_tables_and_none_of_it_is_lost(save):
    calls = save("t.csv", "Take,In,Out,type,Shape", "a,1,2,x,rise")
    log = pd.DataFrame({"Take": ["a"], "Doing": ["play"]})
    columns = {"file": "Take", "onset_s": "In", "offset_s": "Out", "type": "Shape", "context": "Doing"}
    with choosing(columns) as chosen:
        assert rows(read_annotations(calls, columns=chosen)) == [["a", 1, 2, "rise"]]
        assert rows(read_metadata(log, chosen), "context") == [["a", 0, np.inf, "play"]]
    for wrong, message in [
        (columns, "context: no table .* 'Doing'. The columns are: Take, In"),
        ({"colour": "Take"}, "no column 'colour'"),
        ({"type": "In", "label": "Out"}, "both 'In' and 'Out'"),
    ]:
        with pytest.raises(InputError, match=message):
            read_annotations(calls, columns=wrong)
    with pytest.raises(InputError, match="converted to seconds"):
        read_annotations(save("a.csv", "onset_sample,end", "1,2"), columns={"onset_s": "onset_sample"})


def test_contour_points_come_in_seconds_and_hertz(save):
    path = save("t.csv", "Whistle ID;Time (ms);Freq (kHz)", "w1;1500;7,125")
    assert read_columns(path, ["id", "time_s", "frequency_hz"]).to_numpy().tolist() == [["w1", 1.5, 7125]]


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
def test_textgrids(tmp_path, form):
    grid, path = textgrid.Textgrid(), tmp_path / "a.TextGrid"
    grid.addTier(textgrid.IntervalTier("calls", [(0.00001, 2, 'é "x"'), (2, 3, "silent"), (4, 5, "y")], 0, 9))
    grid.addTier(textgrid.PointTier("clicks", [(7, "c")], 0, 9))
    grid.save(path, form, includeBlankSpaces=True)
    path.write_text(text := path.read_text("utf-8"), "utf-16")  # as Praat saves anything beyond ASCII
    assert rows(read_annotations(tmp_path, KNOWN)) == [["a.wav", 0.00001, 2, 'é "x"'], ["a.wav", 4, 5, "y"]]
    assert rows(read_annotations(path, columns={"type": "Clicks"})) == [["a", 7, 7, "c"]]
    path.write_text(text[: text.index('"y"')], "utf-8")
    with pytest.raises(InputError, match="not a whole TextGrid"):
        read_annotations(path)
    grid.addTier(textgrid.IntervalTier("notes", [(1, 2, "boat")], 0, 9))
    grid.save(path, form, includeBlankSpaces=True)
    with pytest.raises(InputError, match="tiers 'calls', 'clicks', 'notes'"):
        read_annotations(tmp_path)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("start,end", "0,90"),
        ("Start time,End time", "00:00:00,00:01:30"),
        ("Start (sec),Stop (sec)", "0,90"),
        ("From,To", "0:00,1:30"),
        ("Start (min),Duration (min)", "0,1.5"),
        ("onset,offset,start_time", "0,90,08:30"),
        ("start,end,start_time,end_time", "0,90,08:30,08:45"),
        ("start,end,start_time", "0,90,13.06.2024 08:30:00"),
        ("Start (s),Duration (s),End time", "0,90,08:31"),
    ],
)
def test_a_logs_range_under_any_name(save, header, cells):
    path = save("log.csv", f"file,behaviour,{header}", f"a,play,{cells}")
    for source in (path, pd.read_csv(path)):
        assert rows(read_metadata(source), "context") == [["a", 0, 90, "play"]]


def test_time_cells_of_a_workbook_and_of_a_dataframe(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "log.xlsx"
    book.active.append(header := ["file", "context", "onset", "offset", "start_time"])
    book.active.append(
        row := ["a", "x", dt.time(0, 1), dt.timedelta(hours=25), dt.datetime(2024, 6, 3, 8, 30)]
    )
    book.save(path)
    for source in (path, pd.DataFrame([row], columns=header)):
        assert read_metadata(source).to_numpy().tolist() == [["a", "x", "", 60, 90000, "2024-06-03T08:30:00"]]
    book.active["C2"].number_format = "h:mm"  # what Excel makes of a typed 0:01
    book.save(path)
    with pytest.raises(InputError, match="0:01, which the spreadsheet took for hours and minutes"):
        read_metadata(path)


@pytest.mark.parametrize(
    ("header", "cells", "times"),
    [
        ("start_time", ["2024-06-03T08:30+02:00", "NA"], ["2024-06-03T08:30:00+02:00", ""]),
        ("Start", ["03/06/2024 8:30", "13/06/2024 9:00"], ["2024-06-03T08:30:00", "2024-06-13T09:00:00"]),
        (
            "start_time",
            ["6/3/2024 8:30 PM", "6/13/2024 0:00"],
            ["2024-06-03T20:30:00", "2024-06-13T00:00:00"],
        ),
        ("Date,Start time,duration_s", ["3 June 2024,,9"], [""]),
        ("Date,Start time", ["2024-06-03,08:30"], ["2024-06-03T08:30:00"]),
        ("Date,Start time", ["03/06/2024,08:30"], []),
        ("start,end", ["2024-06-03 08:30,2024-06-03 08:40"], ["2024-06-03T08:30:00"]),
    ],
)
def test_when_recordings_began(save, header, cells, times):
    table = read_metadata(
        save("log.csv", f"file,context,{header}", *(f"{n},x,{c}" for n, c in enumerate(cells)))
    )
    assert list(filter(None, table.get("start_time", []))) == list(filter(None, times))
    assert set(table["offset_s"]) == {np.inf}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["file,context,start_time", "a,x,03/06/2024 08:30"], "row 2: .* day or the month first"),
        (["file,context,Start time,End time", "a,x,08:30,08:45"], "could hold times of day"),
        (["file,context,onset_s,End time", "a,x,5,08:45"], "'End time' could hold times of day"),
        (
            ["file,context,Bout start,Bout end", "a,x,0,30"],
            "'Bout start', 'Bout end' seem to be a time range",
        ),
        (["file,context,start", "a,x,30"], "needs both"),
        (["file,context,start,end", "a,x,2024-06-03 8:30,", "a,y,2024-06-03 8:35,"], "cannot be placed"),
        (["Media file name,Behavior,Behavior type,Time", "a,x,START,1", "a,x,STOP,2"], "aggregated events"),
        ([BORIS, "o||||x|STATE|0|9|a.mp4", "o||||x|STATE|70|80|b.mp4"], "runs over several media files"),
        ([f"{BORIS}|Time offset (s)", "o||||x|STATE|0|9|a.mp4|5"], "Time offset"),
    ],
)
def test_a_log_in_doubt_is_refused(save, lines, message):
    with pytest.raises(InputError, match=message):
        read_metadata(save("log.txt", *lines))


def test_the_user_settles_what_a_time_means_and_unused_times_are_named(save, caplog):
    path = save("log.csv", "file,context,Date,Start,End", "a,x,2024-06-03,08:30,08:45")
    assert rows(read_metadata(path, {"onset_s": "Start"}), "context") == [["a", 510, 525, "x"]]
    clock = read_metadata(path, {"start_time": "Start"})
    assert clock.to_numpy().tolist() == [["a", "x", "", 0, np.inf, "2024-06-03T08:30:00"]]
    assert "whole files count, and 'End' is not used" in caplog.text


def test_boris_events_are_timed_within_each_media_file(save, caplog):
    series = "one|player #1:a.mp4;b.mp4|60.000;50.000|No focal subject"
    events = [f"{series}|play|STATE|10|70|a.mp4", f"{series}|rest|STATE|80|100|b.mp4"]
    events += [
        f"{series}|leap|POINT|65|NA|b.mp4",
        "two|player #1:c.mp4|30.000|No focal subject|play|STATE|0|30|c.mp4",
    ]
    path = save("events.tsv", BORIS, *events)
    expected = [
        ["a.mp4", 10, 60, "play"],
        ["b.mp4", 0, 10, "play"],
        ["b.mp4", 20, 40, "rest"],
        ["c.mp4", 0, 30, "play"],
    ]
    assert rows(merge_ranges(read_metadata(path)), "context") == expected
    assert len(caplog.messages) == 1 and "passed over: rows 4" in caplog.text
    calls = read_annotations(path, columns={"type": "Behavior"})
    assert rows(calls) == [*expected[:3], ["b.mp4", 5, 5, "leap"], expected[3]]


def test_beside_our_own_type_a_label_is_the_users(save):
    assert read_annotations(save("a.csv", "onset_s,offset_s,type,label", "1,2,x,y"))["type"].tolist() == ["x"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Time in,Time out", "0:10,0:40"),
        ("StartSec,EndSec", "10,40"),
        ("From,Until", "10,40"),
        ("Start,Length", "0:10,0:30"),
    ],
)
def test_more_names_for_a_logs_times(save, header, cells):
    log = read_metadata(save("log.csv", f"File,Behaviour,{header}", f"a.mp4,play,{cells}"))
    assert log[["onset_s", "offset_s"]].to_numpy().tolist() == [[10, 40]]


@pytest.mark.parametrize(
    ("header", "cells", "message"),
    [
        ("Time (s),Duration (s)", "10,30", "seem to be a time range"),
        ("In,Out", "0:10,0:40", "seem to be a time range"),
        ("t0,t1", "10,40", "seem to be a time range"),
        ("Start (mm.ss),End (mm.ss)", "0.10,1.30", "has no colon"),
    ],
)
def test_a_logs_doubtful_times_are_not_dropped(save, header, cells, message):
    with pytest.raises(InputError, match=message):
        read_metadata(save("log.csv", f"File,Behaviour,{header}", f"a.mp4,play,{cells}"))


def test_a_time_of_day_and_a_duration_are_no_range(save):
    log = read_metadata(save("log.csv", "file,context,time,duration", "a.wav,play,08:30,600"))
    assert log["offset_s"].tolist() == [np.inf]


def test_two_animals_at_play_together_are_one_stretch(save):
    lines = ["a.wav,Luna,play,5,50", "a.wav,Kai,play,8,60", "b.wav,Ona,rest,0,9"]
    log = merge_ranges(read_metadata(save("log.csv", "file,Subject,Behavior,Start (s),Stop (s)", *lines)))
    assert log[["onset_s", "offset_s"]].to_numpy().tolist() == [[5, 60], [0, 9]] and log["group"].is_unique


def test_what_das_and_crowsetta_write_for_nothing(save):
    das = save("a_annotations.csv", "name,start_seconds,stop_seconds", "rise,1,2", "buzz,,0.0", "click,,")
    assert rows(read_annotations(das, KNOWN)) == [["a.wav", 1, 2, "rise"]]
    header = "label,onset_s,offset_s,notated_path,annot_path"
    generic = save("g.csv", header, "x,1,2,None,a.TextGrid", "y,3,4,None,b.TextGrid")
    assert rows(read_annotations(generic, KNOWN)) == [["a.wav", 1, 2, "x"], ["b.wav", 3, 4, "y"]]


@pytest.mark.parametrize("header", ["Hydrophone type,Signal", "Species,Vocalisation"])
def test_a_column_with_a_rival_is_not_taken_for_the_label(save, header):
    with pytest.raises(InputError, match="type could be"):
        read_annotations(save("a.csv", f"Start,End,{header}", "1,2,x,whistle", "3,4,x,buzz"))


def test_a_workbook_with_a_sheet_for_each_day_is_not_read_in_part(tmp_path):
    book = openpyxl.Workbook()
    for sheet, file in [(book.active, "a.wav"), (book.create_sheet("Day 2"), "b.wav")]:
        sheet.append(["file", "context"])
        sheet.append([file, "play"])
    book.save(tmp_path / "log.xlsx")
    with pytest.raises(InputError, match=r"several sheets .* 'Sheet', 'Day 2'"):
        read_metadata(tmp_path / "log.xlsx")
    book.active.sheet_state, book.active = "hidden", 1
    book.save(tmp_path / "log.xlsx")
    assert read_metadata(tmp_path / "log.xlsx")["file"].tolist() == ["b.wav"]


def test_textgrids_are_all_read_from_one_tier(tmp_path):
    for name, calls, notes in [("a", [(1, 2, "x")], []), ("b", [], [(1, 8, "boat")])]:
        grid = textgrid.Textgrid()
        grid.addTier(textgrid.IntervalTier("calls", calls, 0, 9))
        grid.addTier(textgrid.IntervalTier("notes", notes, 0, 9))
        grid.save(tmp_path / f"{name}.TextGrid", "long_textgrid", includeBlankSpaces=True)
    with pytest.raises(InputError, match="tiers 'calls', 'notes'"):
        read_annotations(tmp_path)
    assert rows(read_annotations(tmp_path, KNOWN, columns={"type": "calls"})) == [["a.wav", 1, 2, "x"]]
    grid.removeTier("calls")
    grid.save(tmp_path / "b.TextGrid", "long_textgrid", includeBlankSpaces=True)
    with pytest.raises(InputError, match="tiers 'notes'"):
        read_annotations(tmp_path, columns={"type": "calls"})
