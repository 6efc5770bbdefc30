import shutil

import jupytext
import numpy as np
import pandas as pd
import pytest
import soundfile
from browser import lab  # noqa: F401

import dolphinlab
from dolphinlab.bundled import NOTEBOOKS
from dolphinlab.datasets.simulated_study import study_folder
from dolphinlab.errors import InputError
from dolphinlab.files.annotations import read_annotations
from dolphinlab.files.corrections import Corrections, read_calls
from dolphinlab.views.review.panel import Review
from dolphinlab.views.review.pictures import REJECTED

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


def press(panel, button, **values):
    for control, value in values.items():
        getattr(panel, control).value = value
    panel.buttons[button].click()
    return panel.message.value


def click(panel, what, **facts):
    panel.gallery._handle_custom_msg({"click": what, **facts}, [])


def test_corrections_reach_the_exports_compare_and_annotate(folder, tmp_path):
    before, automatic = read_calls(folder), (folder / "calls.csv").read_bytes()
    arch, fall, rise, buzz = (type_of(before, label) for label in ("arch", "fall", "rise", "buzz"))
    panel = Review(folder)
    press(panel, "Rename", type=arch, name=LABEL)
    assert "<img src=x" not in panel.gallery.html + panel.detail.value + panel.message.value
    press(panel, "Rename", type="clicks", name="sonar")
    press(panel, "Merge into", type=fall, merge_into=rise)
    press(panel, "Suggest a split")
    assert "Split off" in press(panel, "Split off")
    press(panel, "Merge into", type=buzz, merge_into=LABEL)
    press(panel, "Undo")
    (moved,) = panel.desk.chosen
    press(panel, "Move to", move_to="")
    (rejected,) = panel.desk.chosen
    press(panel, "Reject")

    calls = read_calls(folder)
    assert (folder / "calls.csv").read_bytes() == automatic
    assert (
        set(before["id"]) - set(calls["id"]) == {rejected} and calls.set_index("id").at[moved, "type"] == ""
    )
    assert {type_of(calls, "fall"), type_of(calls, "rise")} == {rise, f"{rise}-2"}
    assert panel.desk.exporter.latest.result() == ""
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
    assert again.set_index("id")["type"][[moved, rejected]].tolist() == ["", ""]


def test_a_folder_made_by_annotate_is_reviewed_and_annotated_from(folder, tmp_path):
    calls, second = read_calls(folder), tmp_path / "second"
    arch, fall = type_of(calls, "arch"), type_of(calls, "fall")
    Corrections(folder).merge([fall], arch)
    assert share(dolphinlab.annotate(folder, audio(SECOND), second, report=False), "fall", arch) >= 0.75

    panel = Review(second)
    press(panel, "Rename", type=arch, name="both")
    press(panel, "Suggest a split")
    press(panel, "Split off")
    calls, new = read_calls(second), dolphinlab.annotate(second, audio(THIRD), report=False)
    assert {type_of(calls, "arch"), type_of(calls, "fall")} == {"both", "both-2"}
    for label in ("arch", "fall"):
        assert share(new, label, type_of(calls, label)) >= 0.75, label


def test_only_a_corrected_recording_is_exported_again(folder):
    def stamps():
        return {path.relative_to(folder).as_posix(): path.stat().st_ino for path in folder.rglob("*.txt")}

    call, before = read_calls(folder).iloc[0], stamps()
    Corrections(folder).reject([call["id"]])
    panel = Review(folder)  # as after a sitting that ended before its export
    assert panel.desk.exporter.latest.result() == ""
    changed = {name for name, stamp in stamps().items() if stamp != before[name]}
    assert changed == {"all.selections.txt", f"raven/{call.file}.selections.txt", f"audacity/{call.file}.txt"}


def test_opening_the_panel_keeps_an_edited_export_and_says_so(folder):
    call = read_calls(folder).iloc[0]
    (table := folder / f"raven/{call.file}.selections.txt").write_text("edited in Raven")
    Corrections(folder).rename("t01", "mine")
    assert table.name in Review(folder).desk.exporter.latest.result()
    assert table.read_text() == "edited in Raven" and "mine" in (folder / "all.selections.txt").read_text()


def test_galleries_page_from_the_least_certain_and_rejected_calls_come_back(folder):
    panel = Review(folder)
    desk, seen, name = panel.desk, [], panel.type.value
    for _ in range(desk.pages):
        seen += desk.on_page
        press(panel, "Next ›")
    assert desk.pages > 1 and sorted(seen) == np.flatnonzero(desk.calls["type"] == name).tolist()
    assert desk.calls["confidence"][seen].is_monotonic_increasing

    press(panel, "Find similar")
    assert desk.on_page[0] == seen[0] and "mixes types" in press(panel, "Rename", name="x")
    click(panel, "tick", call=seen[0])
    press(panel, "Reject")
    assert "is no type" in press(panel, "Rename", type=REJECTED, name="x")
    assert "Choose a type" in press(panel, "Move to")
    press(panel, "Move to", move_to=name)
    assert panel.type.value == name and REJECTED not in desk.groups and desk.gallery[-1] == seen[0]


def test_wrong_folders_and_moved_audio_are_named(folder, tmp_path):
    with pytest.raises(InputError, match="not a dolphinlab result folder"):
        Review(study_folder())
    samples, rate_hz = soundfile.read(study_folder() / "play_01.wav")
    (tmp_path / "here").mkdir()
    soundfile.write(tmp_path / "here" / "a.wav", samples, rate_hz)
    dolphinlab.annotate(folder, tmp_path / "here", tmp_path / "one", report=False)
    (tmp_path / "here").rename(tmp_path / "there")
    panel = Review(tmp_path / "one")
    assert "a.wav is no longer" in panel.detail.value and "no recording" in panel.gallery.html
    assert panel._repr_mimebundle_()["image/png"] and "Rejected 1 call." in press(panel, "Reject")
    assert "<audio" in Review(tmp_path / "one", tmp_path / "there").detail.value


def test_a_review_with_real_clicks(lab, folder):  # noqa: F811
    from playwright.sync_api import expect

    notebook = jupytext.read(NOTEBOOKS / "work" / "review.py")
    for cell in notebook.cells:
        cell.source = cell.source.replace('folder = ""', f"folder = {str(folder)!r}")
    desk, page = Review(folder).desk, lab.run(notebook)
    panel, cards = page.locator(".review"), page.locator(".card")

    def press(name, answer):
        panel.get_by_role("button", name=name).click()
        expect(panel.get_by_text(answer)).to_be_visible()

    call = int(desk.groups["t02"][3])
    (x, y), box = desk.map.points[call], page.locator(".map").bounding_box()
    page.locator(".map").click(position={"x": x * box["height"], "y": (1 - y) * box["height"]})
    expect(page.locator(".card.shown b")).to_have_text("t02")
    page.wait_for_function("() => document.querySelector('audio')?.duration > 0.3")

    panel.get_by_placeholder("new name").fill(LABEL)
    press("Rename", f"Renamed t02 to {LABEL}.")
    expect(cards.first.locator("b")).to_have_text(LABEL)
    for count in (1, 2):
        cards.nth(count).get_by_role("checkbox").click()
        expect(panel.get_by_text(f"{count} ticked")).to_be_visible()
    panel.locator(".widget-hbox", has_text="Move to").locator("select").select_option(label="t01")
    press("Move to", "Moved 2 calls to t01.")
    press("Reject", "Rejected 1 call.")
    press("Undo", "Undone: Rejected 1 call.")
    press("Find similar", "most like the first one")
    expect(panel.get_by_text("Saved and exported.")).to_be_visible()
    panel.screenshot(path=lab.root / "review.png")

    calls = read_calls(folder)
    assert len(calls) == len(desk.calls) and (calls["type"] == LABEL).sum() == len(desk.groups["t02"]) - 2
    assert (read_annotations(folder / "raven")["type"] == "t01").sum() == len(desk.groups["t01"]) + 2
