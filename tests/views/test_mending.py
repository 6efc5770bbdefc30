import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from reviewing import ask, exports_in_process  # noqa: F401
from seas import add, hiss, pulses, scene, sweep

import dolphinlab
from dolphinlab import Study
from dolphinlab.files.annotations import read_annotations
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.corrections import Corrections, read_calls
from dolphinlab.files.folders import ResultFolder
from dolphinlab.files.ownership import digest
from dolphinlab.files.repertoires import read_repertoire
from dolphinlab.views.review.panel import Review


@pytest.fixture(scope="module")
def automatic(tmp_path_factory):
    root = tmp_path_factory.mktemp("mending")
    (root / "audio").mkdir()
    soundfile.write(root / "audio/a.wav", np.r_[hiss(1, seed=5), scene(["rise", "arch", "fall"] * 2)], 48_000)
    soundfile.write(root / "audio/b.wav", scene(["rise", "arch", "fall"] * 2, seed=1), 48_000)
    quiet = add(add(hiss(3), 0.2, sweep([4_500, 6_500], 0.5)), 0.3, sweep([16_000, 12_000], 0.3))
    soundfile.write(root / "audio/quiet.wav", quiet, 48_000)
    dolphinlab.discover(root / "audio", root / "results", skip_s=1, report=False)
    return root / "results"


@pytest.fixture
def folder(automatic, tmp_path):
    return shutil.copytree(automatic, tmp_path / "results")


def browsing(folder, file):
    panel = Review(folder)
    ask(panel, "tab", tab="Recordings")
    ask(panel, "recording", recording=file)
    return panel


def contour(folder, call):
    return ResultFolder(folder).contours([call])[["time_s", "frequency_hz"]].to_numpy().T


def test_an_added_call_reaches_every_reader_without_its_audio(folder, tmp_path):
    panel, before = browsing(folder, "quiet.wav"), read_calls(folder)
    assert ask(panel, "add", box=[0.2, 0.7, 4_000, 7_000]) == "Added a call."
    (new,) = panel.desk.chosen
    ask(panel, "split")
    ask(panel, "add", box=[0.3, 0.6, 11_000, 17_000])
    ask(panel, "recording", recording="b.wav")
    ask(panel, "add", box=[1.4, 1.8, 4_000, 6_000])
    assert ask(panel, "move", into="new-2") == "Moved 1 call to new-2."
    assert panel.sitting.exporter.latest.result() == ""
    found = dolphinlab.annotate(folder, ResultFolder(folder).paths["quiet.wav"], report=False)
    name = read_calls(folder).set_index("id").at[new, "type"]
    assert found["type"][0] == name and name not in set(before["type"])

    run = folder / "run.json"
    run.write_text(run.read_text().replace("/audio/", "/gone/"))
    study = Study.open(folder)
    study.save(tmp_path / "saved", report=False)
    for one in (study, Study.open(tmp_path / "saved")):
        call = one.calls.set_index("id").loc[new]
        assert (call.onset_s, call.offset_s, call.kind, call.overlap) == (0.2, 0.7, "tonal", True)
        assert (call.start_hz, call.end_hz) == pytest.approx((4_500, 6_500), abs=150) and call.steps == 0
        assert one.calls["loops"].dtype == "Int64" and len(one.calls) == len(before) + 3
        assert one.descriptions.any(axis=(1, 2)).all() and new in set(one.contours["id"])
    assert (read_annotations(folder / "raven")["file"] == "quiet.wav").sum() == 2
    metadata = pd.DataFrame({"file": ["a.wav", "b.wav", "quiet.wav"], "context": ["x", "y", "y"]})
    dolphinlab.compare(folder, metadata, tmp_path / "compared", report=False)
    assert name in set(pd.read_csv(tmp_path / "compared/types.csv")["type"])


def test_cutting_joining_and_moving_edges_keep_the_contour_and_can_be_undone(folder):
    panel, before = browsing(folder, "a.wav"), read_calls(folder)
    ask(panel, "step", by=1)
    call = panel.desk.call
    times_s, points_hz = contour(folder, call.id)
    assert "Click within" in ask(panel, "cut", time_s=0.1)
    ask(panel, "cut", time_s=1.75)
    first, second = read_calls(folder).iloc[:2].itertuples()
    assert (first.id, first.offset_s, second.onset_s, second.offset_s) == (call.id, 1.75, 1.75, call.offset_s)
    assert first.high_hz == pytest.approx(second.low_hz, abs=250) and first.overlap == "False"

    assert ask(panel, "join", call=second.id) == "Joined two calls."
    assert read_calls(folder)[["id", "offset_s", "type"]].equals(before[["id", "offset_s", "type"]])
    assert not Corrections(folder).all_calls()["rejected"].any()
    ask(panel, "edges", by={"offset_s": -0.25})
    assert panel.desk.call.high_hz < call.high_hz - 2_000
    ask(panel, "edges", by={"offset_s": 0.25})
    assert np.median(abs(np.interp(times_s, *contour(folder, call.id)) - points_hz)) < 30
    assert panel.desk.call.high_hz == pytest.approx(call.high_hz, abs=200)
    assert "must last" in ask(panel, "edges", by={"offset_s": -3})
    for _ in range(4):
        ask(panel, "undo")
    assert read_calls(folder).equals(before) and (contour(folder, call.id)[1] == points_hz).all()


def test_a_contour_passes_through_its_pins_and_teaches_its_new_shape(folder):
    panel = browsing(folder, "a.wav")
    ask(panel, "step", by=1)
    call, old = panel.desk.call, read_repertoire(folder).catalogue
    ask(panel, "pin", time_s=1.7, frequency_hz=4_000)
    assert np.interp(1.7025, *contour(folder, call.id)) == panel.desk.call.low_hz == 4_000
    new = read_repertoire(folder).catalogue
    assert (new.descriptions[new.ids == call.id] != old.descriptions[old.ids == call.id]).any()
    ask(panel, "pin", pin="0")
    assert panel.desk.call.low_hz == pytest.approx(call.low_hz, abs=200)
    on_line_hz = np.interp(1.8, *contour(folder, call.id))
    ask(panel, "pin", time_s=1.8, frequency_hz=on_line_hz + 250)
    assert np.interp(1.8, *contour(folder, call.id)) == pytest.approx(on_line_hz, abs=100)


def test_calls_are_added_where_nothing_was_found(tmp_path):
    samples = add(add(hiss(4), 0.2, sweep([6_000, 9_000], 0.5)), 1, pulses(25, 0.8))
    soundfile.write(tmp_path / "a.wav", samples, 48_000)
    dolphinlab.discover(tmp_path / "a.wav", tmp_path / "out", skip_s=2, report=False)
    panel = Review(tmp_path / "out")
    assert "image/png" not in panel._repr_mimebundle_()[0] and ask(panel, "tab", tab="Types") == ""
    ask(panel, "add", box=[1, 1.8, 2_000, 22_000])
    ask(panel, "add", box=[0.2, 0.7, 5_000, 10_000])
    assert ask(panel, "split") == "Split off 1 call as new-2." and "no repertoire" in ask(panel, "retype")
    Study.open(tmp_path / "out").save(tmp_path / "saved", report=False)
    study = Study.open(tmp_path / "saved")
    assert study.calls[["kind", "type"]].to_numpy().tolist() == [["tonal", "new-2"], ["clicks", "clicks"]]
    assert study.calls["snr_db"].dtype == float and not study.calls["overlap"].any() and not study.repertoire


def test_a_call_is_added_to_a_folder_of_format_1(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored/format-1", tmp_path / "old")
    soundfile.write(folder / "a.wav", add(hiss(12), 11, sweep([7_000, 13_000], 0.5)), 48_000)
    run, before = folder / "run.json", read_calls(folder)
    run.write_text(
        run.read_text().replace(ResultFolder(folder).origins["a.wav"].sha256, digest(folder / "a.wav"))
    )
    pd.read_csv(folder / "recordings.csv").assign(duration_s=12).to_csv(
        folder / "recordings.csv", index=False
    )
    assert ask(browsing(folder, "a.wav"), "add", box=[11, 11.5, 6_000, 14_000]) == "Added a call."
    calls = read_calls(folder)
    assert calls[:-1].equals(before) and calls["type"].iloc[-1] == "rise"
    assert calls["id"].iloc[-1] in Study.open(folder).repertoire.catalogue.ids


def edit_raven(path, change):
    table = change(pd.read_csv(path, sep="\t", dtype={"ID": str}))
    table.to_csv(path, sep="\t", index=False, lineterminator="\r\n", float_format="%.4f")


def test_edits_to_the_exports_are_shown_then_taken_in_as_one_step(folder):
    def in_raven(table):
        table.loc[0, "Annotation"] = "mine"
        table.loc[1, "End Time (s)"] -= 0.2
        return table.drop(2).assign(Notes="keep me")

    before = read_calls(folder)
    a, b = (before["id"][before["file"] == file].tolist() for file in ("a.wav", "b.wav"))
    edit_raven(folder / "raven/a.wav.selections.txt", in_raven)
    (folder / "audacity/quiet.wav.txt").write_text("0.2\t0.7\tmine\n\\\t4000\t7000\n")
    track = folder / "audacity/b.wav.txt"
    track.write_text("".join(track.read_text().splitlines(keepends=True)[2:]))
    Corrections(folder).split([a[3]], "later")  # the edited file knows nothing of this, and must not undo it
    panel, reviewed = Review(folder), read_calls(folder)
    assert "Take in the edits" in panel.sitting.exporter.latest.result()

    ask(panel, "take_in")
    assert "Take in 5 edits" in panel.offer and read_calls(folder).equals(reviewed)
    assert "Took in the edits to 5 calls." in ask(panel, "accept")
    calls = read_calls(folder).set_index("id")
    assert set(before["id"]) - set(calls.index) == {a[2], b[0]} and calls.at[a[3], "type"] == "later"
    assert calls["file"][calls["type"] == "mine"].tolist() == ["a.wav", "quiet.wav"]
    assert calls.at[a[1], "offset_s"] == pytest.approx(before["offset_s"][1] - 0.2)
    assert panel.sitting.exporter.latest.result() == ""
    assert "keep me" in (folder / "kept-1/raven/a.wav.selections.txt").read_text()
    assert "later" in (folder / "raven/a.wav.selections.txt").read_text()
    assert "No Raven or Audacity file" in ask(panel, "take_in")
    ask(panel, "undo")
    assert read_calls(folder).equals(reviewed)


def test_edits_that_disagree_or_change_after_the_preview_are_refused(folder):
    def named(name):
        return lambda table: table.assign(Annotation=[name, *table["Annotation"][1:]])

    panel = Review(folder)
    edit_raven(folder / "all.selections.txt", named("one"))
    edit_raven(table := folder / "raven/a.wav.selections.txt", named("other"))
    assert "in different ways" in ask(panel, "take_in")
    edit_raven(table, named("one"))
    ask(panel, "take_in")
    assert "Take in 1 edit " in panel.offer
    edit_raven(table, named("third"))
    assert "has changed meanwhile" in ask(panel, "accept") and not (folder / CORRECTIONS).exists()


def test_a_study_of_contours_alone_is_typed_by_its_contours(tmp_path):
    steps, rng = np.linspace(0, 1, 50), np.random.default_rng(0)
    lines = [
        pd.DataFrame(
            {"file": "dive", "id": i, "time_s": i + steps / 2, "frequency_hz": 9e3 + sweep_hz * steps}
        )
        for i, sweep_hz in enumerate(np.tile([4_000, -4_000], 6) + rng.uniform(-200, 200, 12))
    ]
    Study.discover(pd.concat(lines)).save(tmp_path / "out", report=False)
    panel = Review(tmp_path / "out")
    assert "<polyline" in panel.stage and "problem" not in panel.stage and panel.nearest.count("<img") == 2
    assert ask(panel, "play") == "" and ask(panel, "move", into="t02") == "Moved 1 call to t02."
    assert "no audio" in ask(panel, "add", box=[1, 2, 5_000, 9_000])
    assert ask(panel, "tab", tab="Types") == "" and panel.gallery.count("<img") >= 5
    assert panel.sitting.exporter.latest.result() == ""


def test_random_work_in_two_panels_fails_only_with_a_message_and_is_on_disk(folder, monkeypatch):
    monkeypatch.setattr("dolphinlab.views.review.exporter.Exporter.request", lambda _: None)
    monkeypatch.setattr("dolphinlab.views.review.pictures.map_image", lambda _: "")
    rng, panels, before = np.random.default_rng(0), [Review(folder), Review(folder)], read_calls(folder)
    for _ in range(60):
        panel = panels[int(rng.random() < 0.2)]
        now, window = panel.desk.standing, panel.desk.window
        time_s, name = window.start_s + rng.random() * window.span_s, str(rng.choice([*now.types, "x"]))
        on_page = re.findall('(?<!disabled="" )data-do="(\\w+)"', str(panel.get_state()))
        do = str(rng.choice([*sorted(set(on_page)), "add", "edges", "cut", "join", "pin", "select", "tab"]))
        values = {
            "tab": str(rng.choice(["Queue", "Types", "Types", "Recordings"])),
            "by": {"onset_s": rng.normal(0, 0.2)} if do == "edges" else 1,
            "call": str(rng.choice(now.ids[now.in_file(window.file)].tolist() or [""])),
            "group": str(rng.choice(now.names)),
            "recording": str(rng.choice(list(window.durations_s))),
            "box": [time_s, time_s + 0.3, 5_000, 12_000],
        }
        values |= dict.fromkeys(["move_to", "merge_into", "name"], name) | {"x": rng.random(), "y": 0.5}
        said = ask(panel, do, time_s=time_s, frequency_hz=9_000, tool="pin", speed=2, **values)
        assert "Error(" not in said, do
    ask(panels[0], "cancel")
    assert panels[0].desk.result.calls.equals(read_calls(folder)) and not read_calls(folder).equals(before)
    review = Corrections(folder)
    while review.undo():
        pass
    assert review.calls().equals(before)
