"""What counts as searched, and which patterns count, when calls are dropped, rejected or unread."""

import pandas as pd
import pytest

import dolphinlab
from dolphinlab.files.comparison_inputs import read_observations
from dolphinlab.files.corrections import Corrections, read_calls
from dolphinlab.files.tables import write_table

TYPES = {"a": "xxy", "b": "xy", "c": "yy", "d": "xyy", "e": "xy", "quiet": ""}
METADATA = pd.DataFrame({"file": list(TYPES), "context": ["play"] * 3 + ["rest"] * 3})
RECORDINGS = METADATA[["file"]].assign(duration_s=60)


@pytest.fixture
def calls(tmp_path):
    """As `discover` returns them. Each call is two patterns, and those of type y are less sure."""
    rows = [(f"{file}{t}", file, t, t + 0.5, c) for file, text in TYPES.items() for t, c in enumerate(text)]
    calls = pd.DataFrame(rows, columns=["id", "file", "onset_s", "offset_s", "type"])
    calls["confidence"] = calls["type"].map({"x": 0.9, "y": 0.4})
    starts = calls.assign(offset_s=calls["onset_s"] + 0.2, type="start")
    ends = calls.assign(onset_s=calls["onset_s"] + 0.2, offset_s=calls["offset_s"] + 0.05)
    write_table(calls, tmp_path / "calls.csv")
    write_table(pd.concat([starts, ends]), tmp_path / "patterns.csv")
    write_table(pd.DataFrame({"rule": ["start y"], "gap_s": 0.1}), tmp_path / "rules.csv")
    write_table(RECORDINGS, tmp_path / "recordings.csv")
    calls.attrs["folder"] = str(tmp_path)
    return calls


def effort(study):
    return set(study.stretches.dropna(subset="minutes")["file"])


def test_all_calls_leave_a_silent_recording_as_effort(calls):
    study = read_observations(calls, METADATA)
    assert (effort(study), study.notes) == (set(TYPES), [])


@pytest.mark.parametrize("saved", [False, True])
def test_dropped_recordings_are_as_if_the_metadata_lacked_them(calls, tmp_path, saved):
    chosen = calls[~calls["file"].isin(["a", "c"])]
    write_table(chosen, tmp_path / "chosen.csv")
    pairs = dolphinlab.compare(tmp_path / "chosen.csv" if saved else chosen, METADATA)
    pd.testing.assert_frame_equal(pairs, dolphinlab.compare(calls, METADATA.drop([0, 2])))
    assert pairs["rate_difference"][0] == pytest.approx(2 - 5 / 3)
    assert "Dropped from the table of calls, and so left out: a, c." in pairs.attrs["notes"]
    assert any("count as silent: quiet" in note for note in pairs.attrs["notes"])


@pytest.mark.parametrize("wanted", ["type == 'x'", "confidence > 0.5"])
def test_a_filter_on_calls_keeps_the_effort_and_takes_their_patterns(calls, wanted):
    study = read_observations(calls.query(wanted).assign(type="renamed"), METADATA)
    assert effort(study) == set(TYPES)
    assert study.patterns["type"].value_counts().to_dict() == {"start": 5, "x": 5}


def test_where_dropped_cannot_be_told_from_silent_there_are_no_rates_until_we_are_told(calls):
    chosen = calls.query("type == 'x' and file != 'a'")
    pairs = dolphinlab.compare(chosen, METADATA)
    assert pairs["rate_p_value"].isna().all() and pairs["p_value"].notna().all()
    assert "Call rates are not tested. a, c had calls" in pairs.attrs["notes"][0]
    chosen.attrs["silent"] = ["c"]
    assert effort(read_observations(chosen, METADATA.drop(0))) == set(TYPES) - {"a"}


@pytest.mark.parametrize("as_frame", [False, True])
def test_rejected_calls_leave_the_patterns_and_rules_but_not_the_effort(calls, tmp_path, as_frame):
    Corrections(tmp_path).reject(calls["id"][calls["type"] == "y"])
    standing = read_calls(tmp_path)
    standing.attrs["folder"] = str(tmp_path)
    study = read_observations(standing if as_frame else tmp_path, METADATA)
    assert study.patterns["type"].value_counts().to_dict() == {"start": 5, "x": 5}
    assert study.rule_matches()["start y"].tolist() == [False] * 5
    assert effort(study) == set(TYPES)


def test_a_rejected_train_leaves_the_patterns_of_a_whistle_within_it(calls, tmp_path):
    train = calls[:1].assign(id="train", onset_s=0.0, offset_s=9.0, type="clicks")
    write_table(pd.concat([calls, train]), tmp_path / "calls.csv")
    Corrections(tmp_path).reject(["train"])
    assert len(read_observations(tmp_path, METADATA).patterns) == 2 * len(calls)


@pytest.fixture
def tracks(tmp_path):
    """Two labels for each recording but the quiet one, with the metadata among them."""
    for name in "abcde":
        (tmp_path / f"{name}.txt").write_text("1\t2\tx\n3\t4\ty\n")
    write_table(RECORDINGS, tmp_path / "recordings.csv")
    write_table(METADATA, tmp_path / "metadata.csv")
    return tmp_path


def test_a_folder_that_was_read_whole_raises_no_note_also_the_second_time(tracks):
    for _ in range(2):
        pairs = dolphinlab.compare(tracks, tracks / "metadata.csv", tracks / "out", report=False)
        assert pairs["rate_difference"][0] == pytest.approx(2 - 4 / 3)
        assert "Skipped" not in (tracks / "out/notes.txt").read_text()


@pytest.mark.parametrize("name", ["e.txt", "e.TextGrid"])
def test_unread_annotations_are_no_effort(tracks, name):
    (tracks / "e.txt").unlink()
    (tracks / name).write_text("1\t2\tx\n3\t\ty\n")
    study = read_observations(tracks, tracks / "metadata.csv")
    assert effort(study) == set(TYPES) - {"e"}
    assert name in study.notes[0] and study.notes[1] == "Annotations not read, and so left out: e."


def test_an_unreadable_table_of_unknown_recordings_stops_the_rates(tracks):
    (tracks / "day2.xlsx").write_text("not a workbook")
    study = read_observations(tracks, tracks / "metadata.csv")
    assert effort(study) == set() and "No table that was read covers quiet" in study.notes[1]
