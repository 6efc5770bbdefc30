"""What a user brings: a catalogue of names, boxes of their own, and rejections."""

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from seas import add, hiss, pulses, scene
from typer.testing import CliRunner

import dolphinlab
from dolphinlab import InputError, Settings, Study
from dolphinlab.cli import app
from dolphinlab.files.corrections import Corrections

RATE_HZ = 48_000
SHAPES = ["rise", "arch", "fall"] * 4
ZIGZAG = (6_000, 11_000, 6_000, 11_000, 6_000)


def boxes(file, labels, **more):
    """Around the first whistles of a `scene`."""
    onsets_s = np.arange(len(labels)) + 0.4871
    return pd.DataFrame(
        {"file": file, "onset_s": onsets_s, "offset_s": onsets_s + 0.55, "label": labels, **more}
    )


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audio")
    sf.write(folder / "a.wav", scene(SHAPES, seed=1), RATE_HZ)
    return folder


@pytest.fixture
def found(audio, tmp_path):
    dolphinlab.discover(audio, tmp_path / "found", report=False)
    return tmp_path / "found"


def test_examples_name_types_which_a_regrouping_and_a_new_season_keep(audio, tmp_path):
    examples = boxes("a.wav", ["Nassau", "Brush", "", "Nassau", "Brush"]).query("label != ''")
    study = Study.discover(audio, examples=examples, out=tmp_path / "out", report=False)
    assert study.calls["type"].tolist() == ["Nassau", "Brush", "t01"] * 4
    assert study.calls["label"].tolist() == ["Nassau", "Brush", ""] * 2 + [""] * 6
    types = pd.read_csv(tmp_path / "out/types.csv").set_index("type")
    assert types.loc["Brush", ["calls", "examples", "name_accuracy"]].tolist() == [4, 2, 1]
    assert types.loc["t01", "stability"] == 1
    assert study.regroup(1.1).calls["type"].tolist() == study.calls["type"].tolist()
    later = study.annotate((scene(["fall", "arch", "rise"], seed=2), RATE_HZ))
    assert later.calls["type"].tolist() == ["t01", "Brush", "Nassau"]


def test_a_study_is_redone_although_only_its_boxes_needed_a_column_and_a_noise(audio, tmp_path):
    boxes("a.wav", ["up", "over"]).to_csv(tmp_path / "marks.csv", index=False)
    own = boxes("a.wav", ["", "", "boat", "", ""]).rename(columns={"label": "What"})
    study = Study.discover(
        audio, examples=tmp_path / "marks.csv", calls=own, noise="boat", columns={"type": "What"}
    )
    assert study.redo(states=4).calls["type"].tolist() == ["up", "over", "up", "over"]


def test_labels_that_tell_only_the_kind_name_nothing(audio):
    calls = dolphinlab.discover(audio, examples=boxes("a.wav", ["Whistle"] * 6))
    assert sorted(set(calls["type"])) == ["t01", "t02", "t03"]


def test_each_example_comes_from_its_own_channel(audio, tmp_path):
    sf.write(tmp_path / "two.wav", np.c_[hiss(4), scene(SHAPES[:3], seed=3)], RATE_HZ)
    boxes("two.wav", ["up", "over", "down"], channel=2).to_csv(tmp_path / "marks.csv", index=False)
    calls = dolphinlab.discover(audio, examples=tmp_path / "marks.csv")
    assert calls["type"].tolist() == ["up", "over", "down"] * 4 and set(calls["label"]) == {""}


def test_an_example_that_detection_misses_is_traced_in_its_box(audio):
    calls = dolphinlab.discover(audio, examples=boxes("a.wav", ["up", "over"]).assign(offset_s=[1.8, 2.04]))
    assert calls["type"][1::3].tolist() == ["over"] * 4 and calls["label"][:2].tolist() == ["", "over"]


def test_a_reviewed_folder_serves_as_examples_with_its_corrections(found, tmp_path):
    corrections = Corrections(found)
    corrections.rename(corrections.calls()["type"][0], "Nassau")
    calls = dolphinlab.discover((scene(["arch", "rise", "rise"], seed=4), RATE_HZ), examples=found)
    assert calls["type"].tolist() == [corrections.calls()["type"][1], "Nassau", "Nassau"]


def test_given_calls_keep_their_times_bands_and_labels_and_are_traced_and_typed(audio, tmp_path):
    given = boxes("a.wav", ["007", *[""] * 7, "noise"], low_hz=5432.1, high_hz=[17_000] * 7 + [np.nan] * 2)
    given[::-1].rename(columns={"label": "who"}).to_csv(tmp_path / "boxes.csv", index=False)
    options = ["--calls", str(tmp_path / "boxes.csv"), "--column", "label", "who", "--no-report"]
    run = CliRunner().invoke(app, ["discover", str(audio), "--out", str(tmp_path / "out"), *options])
    assert run.exit_code == 0, run.exception
    study = Study.open(tmp_path / "out")
    for calls in (study.calls, study.redo(seed=1).calls):
        np.testing.assert_allclose(calls[["onset_s", "offset_s"]], given[["onset_s", "offset_s"]][:8])
        assert set(calls["low_hz"]) == {5432.1} and set(calls["high_hz"][:7]) == {17_000}
        assert calls["type"].tolist() == ["007", "t01", "t02"] * 2 + ["007", "t01"]
        assert calls["label"].tolist() == ["007", *[""] * 7]
    assert set(study.contours["id"]) == set(study.calls["id"])
    assert study.calls["end_hz"][0] == pytest.approx(13_000, abs=600)


def test_one_label_for_every_box_stays_a_label(audio):
    calls = dolphinlab.discover(audio, calls=boxes("a.wav", ["Stenella"] * 9))
    assert set(calls["label"]) == {"Stenella"} and calls["type"].nunique() == 3


@pytest.mark.parametrize(
    ("given", "settings", "message"),
    [
        (boxes("other.wav", ["x"]), {}, "recordings that were not given"),
        (boxes("a.wav", ["x"], channel=2), {}, "another channel than 1"),
        (boxes("a.wav", ["x"]), {"sensitivity": 2}, "nothing is detected"),
    ],
)
def test_calls_that_cannot_apply_are_refused(audio, given, settings, message):
    with pytest.raises(InputError, match=message):
        dolphinlab.discover(audio, calls=given, **settings)


def test_a_recording_that_the_calls_do_not_cover_is_no_effort(audio, tmp_path):
    (tmp_path / "a.txt").write_text("0.5\t1.0\tup\n")
    sounds = {"a.wav": audio / "a.wav", "b.wav": (scene(["rise"]), RATE_HZ)}
    study = Study.discover(sounds, calls=tmp_path / "a.txt")
    assert study.recordings["status"].tolist() == ["ok", "skipped: your calls do not cover it"]
    assert study.redo(seed=1).recordings["file"].tolist() == ["a.wav"]
    with pytest.raises(InputError, match="marked by you"):
        Study.discover({"c": (scene(SHAPES[:6], seed=7), RATE_HZ)}).join(study)


def test_a_recording_is_silent_only_if_the_boxes_name_it(audio):
    sounds = {"a.wav": audio / "a.wav"} | {name: (hiss(2, seed=ord(name)), RATE_HZ) for name in "bc"}
    study = Study.discover(sounds, calls=pd.concat([boxes("a.wav", ["up"]), pd.DataFrame({"file": ["b"]})]))
    assert study.recordings["status"].tolist() == ["ok", "ok", "skipped: your calls do not cover it"]
    assert study.redo(seed=1).recordings["status"].tolist() == ["ok", "ok"]


@pytest.mark.parametrize(
    ("edges", "message"),
    [({"offset_s": 0.4871}, "at one instant"), ({"low_hz": 7, "high_hz": 15}, "outside the band of 2000")],
)
def test_points_and_boxes_in_kilohertz_are_no_calls(audio, edges, message):
    with pytest.raises(InputError, match=message):
        Study.discover(audio, calls=boxes("a.wav", ["up"]).assign(**edges))


def test_annotations_in_kilohertz_are_not_scored_as_misses(found):
    with pytest.raises(InputError, match="If they are in kHz"):
        dolphinlab.evaluate(found, boxes("a.wav", ["up"], low_hz=7, high_hz=15))


def test_whistles_in_loose_boxes_do_not_overlap(audio):
    own = boxes("a.wav", ["", "", ""]).eval("onset_s = onset_s - 0.3 \n offset_s = offset_s + 0.3")
    assert Study.discover(audio, calls=own).calls["overlap"].tolist() == [False] * 3


def test_types_that_two_seasons_grew_apart_are_not_one_even_after_a_review(found, tmp_path):
    for name, shape in [("may", ZIGZAG), ("june", (16_000, 5_000, 16_000))]:
        season = {name: (scene([shape] * 4, seed=len(name)), RATE_HZ)}
        grown = dolphinlab.annotate(found, season, tmp_path / name, grow=True, report=False)
        assert set(grown["type"]) == {"t04"}
    Corrections(tmp_path / "june").confirm(grown["id"][:1])
    metadata = pd.DataFrame({"file": ["may", "june"], "context": ["a", "b"]})
    assert dolphinlab.Findings([tmp_path / "may", tmp_path / "june"], metadata).types.empty


def test_growing_adds_types_and_keeps_every_old_name(found, tmp_path):
    corrections = Corrections(found)
    rise, arch, fall = corrections.calls()["type"][:3]
    corrections.rename(rise, "Nassau")
    corrections.merge([fall], arch)
    season = (scene(["rise", ZIGZAG, "fall", ZIGZAG, ZIGZAG, ZIGZAG], seed=5), RATE_HZ)
    assert dolphinlab.annotate(found, season)["type"].tolist() == ["Nassau", "", arch, "", "", ""]
    grown = dolphinlab.annotate(found, season, tmp_path / "grown", grow=True, report=False)
    assert grown["type"].tolist() == ["Nassau", "t04", arch, "t04", "t04", "t04"]
    later = dolphinlab.annotate(tmp_path / "grown", (scene([ZIGZAG, "arch"], seed=6), RATE_HZ))
    assert later["type"].tolist() == ["t04", arch]


def test_sounds_like_the_rejected_ones_are_dropped_and_listed_but_new_ones_stay(tmp_path):
    def sea(shapes, seed):
        samples = np.r_[scene(shapes, seed=seed), hiss(3, seed=seed + 9)]
        return add(
            samples, len(shapes) + 1, pulses(40, 1.5) * np.random.default_rng(seed).uniform(0.5, 1, 72_000)
        )

    first = Study.discover((sea(SHAPES, 1), RATE_HZ), Settings(), out=tmp_path / "first", report=False)
    assert first.calls["kind"].tolist()[-1] == "clicks"
    Corrections(first.folder).reject([*first.calls["id"][2::3], first.calls["id"].iloc[-1]])
    season = (sea(["fall", "rise", ZIGZAG, "fall"], 2), RATE_HZ)
    Study.open(first.folder).save(tmp_path / "copy", report=False)
    for folder in ("first", "copy"):
        dolphinlab.annotate(tmp_path / folder, season, out := tmp_path / f"after {folder}", report=False)
        later = Study.open(out)
        assert later.calls["onset_s"].round(1).tolist() == [1.5, 2.5]
        assert later.removed["reason"].tolist() == ["like calls rejected in review"] * 3
        assert later.patterns["onset_s"].between(1.3, 3.1).all()
