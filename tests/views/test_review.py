import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from reviewing import ask, exports_in_process, opened  # noqa: F401

import dolphinlab
from dolphinlab.datasets.simulated_study import study_folder
from dolphinlab.errors import InputError
from dolphinlab.files.annotations import read_annotations
from dolphinlab.files.corrections import Corrections, read_calls
from dolphinlab.files.repertoires import read_repertoire
from dolphinlab.views.review.markup import short_names
from dolphinlab.views.review.panel import Review
from dolphinlab.views.review.sitting import STALE
from dolphinlab.views.review.standing import REJECTED

LABEL = '<img src=x> "$5 or $6'
FIRST, SECOND, THIRD = "[!u]*_0[1-5].wav", "unlabelled_[0-2]?.wav", "unlabelled_[3-6]?.wav"


def audio(pattern):
    return sorted(study_folder().glob(pattern))


@pytest.fixture(scope="module")
def automatic(tmp_path_factory):
    out = tmp_path_factory.mktemp("review") / "results"
    dolphinlab.discover(audio(FIRST), out, report=False)
    return out


@pytest.fixture
def folder(automatic, tmp_path):
    return shutil.copytree(automatic, tmp_path / "results")


def labelled(calls):
    """With the simulator's label of the call that starts at the same time."""
    truth = pd.read_csv(study_folder() / "truth.csv")[["file", "onset_s", "label"]].sort_values("onset_s")
    calls = calls.sort_values("onset_s")
    return pd.merge_asof(calls, truth, on="onset_s", by="file", direction="nearest", tolerance=0.1)


def type_of(calls, label):
    return labelled(calls).query("label == @label")["type"].mode()[0]


def share(calls, label, name):
    return (labelled(calls).query("label == @label")["type"] == name).mean()


def test_corrections_reach_the_exports_compare_and_annotate(folder, tmp_path):
    before, automatic = read_calls(folder), (folder / "calls.csv").read_bytes()
    arch, fall, rise, buzz = (type_of(before, label) for label in ("arch", "fall", "rise", "buzz"))
    panel = opened(folder, arch)
    ask(panel, "rename", name=LABEL)
    assert "<img src=x" not in str(panel.get_state())
    for group, action, values in [
        ("clicks", "rename", {"name": "sonar"}),
        (fall, "merge", {"merge_into": rise}),
    ]:
        ask(panel, "group", group=group)
        ask(panel, action, **values)
    ask(panel, "suggest")
    assert "Split off" in ask(panel, "split")
    ask(panel, "group", group=buzz)
    ask(panel, "merge", merge_into=LABEL)
    ask(panel, "undo")
    (moved,) = panel.desk.chosen
    ask(panel, "move", move_to="(untyped)")
    (rejected,) = panel.desk.chosen
    ask(panel, "reject")

    calls = read_calls(folder)
    assert (folder / "calls.csv").read_bytes() == automatic
    assert (
        set(before["id"]) - set(calls["id"]) == {rejected} and calls.set_index("id").at[moved, "type"] == ""
    )
    assert {type_of(calls, "fall"), type_of(calls, "rise")} == {rise, f"{rise}-2"}
    assert panel.sitting.exporter.latest.result() == ""
    counts = calls["type"].value_counts().to_dict()
    for export in ("raven", "audacity", "all.selections.txt"):
        assert read_annotations(folder / export)["type"].value_counts().to_dict() == counts

    dolphinlab.compare(folder, study_folder() / "clips.csv", tmp_path / "compared", report=False)
    compared = set(pd.read_csv(tmp_path / "compared" / "types.csv")["type"])
    assert {LABEL, "sonar", f"{rise}-2"} <= compared <= set(counts)

    new = dolphinlab.annotate(folder, audio(SECOND), report=False)
    assert set(new["type"]) <= set(counts)
    for label in ("arch", "clicks", "fall", "rise", "buzz"):
        assert share(new, label, type_of(calls, label)) >= 0.75, label
    files = before.set_index("id")["file"][[moved, rejected]]
    again = dolphinlab.annotate(folder, [study_folder() / name for name in set(files)], report=False)
    assert again.set_index("id").at[moved, "type"] == "" and rejected not in set(again["id"])


def test_a_folder_made_by_annotate_is_reviewed_and_annotated_from(folder, tmp_path):
    calls, second = read_calls(folder), tmp_path / "second"
    arch, fall = type_of(calls, "arch"), type_of(calls, "fall")
    Corrections(folder).merge([fall], arch)
    assert share(dolphinlab.annotate(folder, audio(SECOND), second, report=False), "fall", arch) >= 0.75

    panel = opened(second, arch)
    ask(panel, "rename", name="both")
    ask(panel, "suggest")
    ask(panel, "split")
    calls, new = read_calls(second), dolphinlab.annotate(second, audio(THIRD), report=False)
    assert {type_of(calls, "arch"), type_of(calls, "fall")} == {"both", "both-2"}
    for label in ("arch", "fall"):
        assert share(new, label, type_of(calls, label)) >= 0.75, label


def test_only_a_corrected_recording_is_exported_again(folder):
    def stamps():
        return {path.relative_to(folder).as_posix(): path.stat().st_ino for path in folder.rglob("*.txt")}

    dolphinlab.export(folder)
    call, before = read_calls(folder).iloc[0], stamps()
    Corrections(folder).reject([call["id"]])
    panel = Review(folder)  # as after a sitting that ended before its export
    assert panel.sitting.exporter.latest.result() == ""
    changed = {name for name, stamp in stamps().items() if stamp != before[name]}
    assert changed == {"all.selections.txt", f"raven/{call.file}.selections.txt", f"audacity/{call.file}.txt"}


def test_opening_the_panel_keeps_an_edited_export_and_says_so(folder):
    call = read_calls(folder).iloc[0]
    (table := folder / f"raven/{call.file}.selections.txt").write_text("edited in Raven")
    Corrections(folder).rename("t01", "mine")
    assert table.name in Review(folder).sitting.exporter.latest.result()
    assert table.read_text() == "edited in Raven" and "mine" in (folder / "all.selections.txt").read_text()


def test_galleries_page_from_the_least_certain_and_rejected_calls_come_back(folder):
    panel = opened(folder, "t01")
    desk, seen = panel.desk, []
    for _ in range(desk.pages):
        seen += desk.on_page
        ask(panel, "turn", by=1)
    calls = desk.standing.calls
    assert desk.pages > 1 and sorted(seen) == np.flatnonzero(calls["type"] == "t01").tolist()
    assert calls["confidence"][seen].is_monotonic_increasing and "% sure" in panel.gallery

    ask(panel, "tick")
    assert ask(panel, "alike") == "" and desk.ticked == {seen[0]} == set(desk.on_page[:1])
    assert "% sure" not in panel.gallery and "mixes types" in ask(panel, "rename", name="x")
    ask(panel, "reject")
    ask(panel, "tick")
    assert "Unticked 1 call" in ask(panel, "group", group=REJECTED)
    assert "is no type" in ask(panel, "rename", name="x")
    assert "Choose a type" in ask(panel, "move", move_to="")
    ask(panel, "move", move_to="t01")
    assert desk.group == "t01" and REJECTED not in desk.standing.groups and desk.gallery[-1] == seen[0]


def test_the_queue_runs_through_all_types_and_its_count_survives_a_restart(folder):
    panel, calls = Review(folder), read_calls(folder)
    doubtful_first = calls["id"][calls[["confidence", "score"]].min(axis=1).argsort(kind="stable")].tolist()
    seen = []
    for action in ("confirm", "reject", "step", "confirm"):
        seen += panel.desk.chosen
        ask(panel, action, by=1)
    assert seen == doubtful_first[:4] and "3 done" in panel.top
    assert ask(panel, "undo") == "Undone: Confirmed 1 call." and panel.desk.chosen == seen[3:]
    assert ask(panel, "redo") == "Redone: Confirmed 1 call."

    later = Review(folder)
    assert "3 done" in later.top and later.desk.chosen == [seen[2]]
    ask(later, "undo")
    assert "earlier sitting" in later.offer and "3 done" in later.top
    assert ask(later, "accept") == "Undone: Confirmed 1 call." and "2 done" in later.top


def test_the_nearest_type_is_nearly_always_a_calls_own(folder):
    now = Review(folder).desk.standing
    places = np.flatnonzero((now.calls["kind"] != "clicks") & (now.calls["type"] != ""))[::5]
    nearest = [now.calls["type"][now.nearest(place, 5)].tolist() for place in places]
    assert all(len(set(types)) == 5 for types in nearest)
    assert np.mean([types[0] for types in nearest] == now.calls["type"][places]) > 0.9


def test_a_request_from_an_earlier_view_corrects_nothing(folder):
    panel = Review(folder)
    seen = panel.seen
    assert ask(panel, "reject", seen=seen) == "Rejected 1 call."
    assert "was ignored" in ask(panel, "reject", seen=seen) and len(Corrections(folder).history) == 1


def test_a_stale_panel_is_refused_only_where_it_matters(folder):
    one, other = opened(folder, "t01"), opened(folder, "t02")
    ask(other, "move", move_to="t01")
    assert ask(one, "merge", merge_into="t03") == STALE and one.saved == ""
    assert ask(one, "merge", merge_into="t03") == "Merged t01 into t03."
    assert ask(other, "move", move_to="t01") == STALE
    ask(one, "reject")
    assert ask(other, "confirm") == "Confirmed 1 call."
    assert ask(one, "undo") == "Undone: Rejected 1 call."
    assert [entry["action"] for entry in Corrections(folder).history] == ["move", "merge", "confirm"]


def test_a_failed_save_is_not_called_saved(folder, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    panel = Review(folder)
    ask(panel, "confirm")
    monkeypatch.setattr("os.fsync", full)
    assert "could not be saved" in ask(panel, "reject")
    panel.sitting.exporter.latest.result()
    assert panel.saved == ""


def test_retyping_follows_a_few_corrections_in_one_step(folder):
    calls = read_calls(folder)
    rise, fall, review = type_of(calls, "rise"), type_of(calls, "fall"), Corrections(folder)
    falls = calls["id"][calls["type"] == fall].tolist()
    review.merge([fall], rise)
    panel = Review(folder)
    assert "No unreviewed call" in ask(panel, "retype")
    review.split(falls[:3], "down")
    before = read_calls(folder)
    ask(panel, "retype")
    assert f"from {rise} to down" in panel.offer and read_calls(folder).equals(before)
    ask(panel, "accept")
    after = read_calls(folder)
    moved = set(after["id"][after["type"] != before["type"]])
    assert moved <= set(falls) and len(moved) >= 0.8 * len(falls[3:]) and after["corrected"].sum() == 3
    examples = read_repertoire(folder).catalogue
    assert set(examples.types[np.isin(examples.ids, list(moved))]) == {"down"}
    ask(panel, "undo")
    assert read_calls(folder).equals(before)


def test_long_names_are_told_apart():
    names = [
        "Signature whistle Nassau",
        "Signature whistle Brush",
        "Contact call Brush",
        "Contact call Io",
        "",
    ]
    labels = short_names(names, 14)
    assert len(set(labels.values())) == 5 and max(map(len, labels.values())) <= 14
    assert labels["Signature whistle Nassau"] == "…Nassau"


def test_wrong_folders_and_moved_audio_are_named(folder, tmp_path):
    with pytest.raises(InputError, match="not a dolphinlab result folder"):
        Review(study_folder())
    samples, rate_hz = soundfile.read(study_folder() / "play_01.wav")
    (tmp_path / "here").mkdir()
    soundfile.write(tmp_path / "here" / "a.wav", samples, rate_hz)
    dolphinlab.annotate(folder, tmp_path / "here", tmp_path / "one", report=False)
    (tmp_path / "here").rename(tmp_path / "there")
    panel = Review(tmp_path / "one")
    assert "a.wav is no longer" in panel.stage and "<polyline" in panel.stage
    assert panel._repr_mimebundle_()[0]["image/png"] and ask(panel, "reject") == "Rejected 1 call."
    assert "a.wav is no longer" in ask(panel, "add", box=[1, 2, 5_000, 9_000])
    assert "The spectrogram" in Review(tmp_path / "one", tmp_path / "there").stage
