from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile as sf
from seas import SHAPES, add, hiss, pulses, scene, sweep
from typer.testing import CliRunner

import dolphinlab
from dolphinlab import InputError, Settings, Study
from dolphinlab.cli import app

RATE_HZ = 48_000
ORDER = ["rise", "arch", "fall"] * 2


def dive(shapes, seed):
    return add(scene(shapes, seed=seed), len(shapes) + 0.3, pulses(450, 0.3)), RATE_HZ


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study.discover({"dive": dive(ORDER, 1)}, out=tmp_path_factory.mktemp("found"), report=False)


@pytest.fixture(scope="module")
def other():
    """It holds the same first whistle and burst pulse, and otherwise only rises: its axes know no arch."""
    samples, _ = dive(ORDER, 1)
    samples[round(1.3 * RATE_HZ) : 6 * RATE_HZ] = scene(["rise"] * 6, seed=2)[
        round(1.3 * RATE_HZ) : 6 * RATE_HZ
    ]
    return Study.discover({"later": (samples, RATE_HZ)})


def shapes(calls):
    return [ORDER[int(onset_s)] for onset_s in calls["onset_s"]]


def test_a_call_a_box_and_a_clip_each_find_their_like(study):
    by_id = study.search(study.calls["id"][1], top=3).calls
    assert by_id["id"][0] == study.calls["id"][4] and by_id["distance"].is_monotonic_increasing
    by_box = study.search("dive", 2.45, 3.1, top=2).calls
    assert shapes(by_box) == ["fall"] * 2 and by_box["distance"][0] < 0.5 * by_box["distance"][1]
    clip = add(hiss(0.8, 96_000), 0.15, sweep(SHAPES["arch"], 0.5, 96_000), 96_000)
    assert shapes(study.search((clip, 96_000), top=2).calls) == ["arch"] * 2


def test_a_band_picks_one_of_two_whistles(study, tmp_path):
    both = add(add(hiss(3), 1, sweep((15_000, 11_000), 0.5)), 1, sweep((6_000, 10_000), 0.5))
    sf.write(path := tmp_path / "both.wav", both, RATE_HZ)
    assert shapes(study.search(path, 1, 1.5, 5_500, 10_400, top=1).calls) == ["rise"]
    assert shapes(study.search(path, 1, 1.5, 10_600, 15_500, top=1).calls) == ["fall"]


def test_distances_in_separate_studies_are_on_one_scale(study, other):
    calls = study.search(study.calls["id"][1], also=other, top=20).calls
    assert calls["id"][0] == study.calls["id"][4] and len(calls) == 13
    for twins in (calls[calls["onset_s"] < 1], calls[calls["kind"] == "pulsed"]):
        assert twins["study"].nunique() == 2 and np.ptp(twins["distance"]) < 0.02 * twins["distance"].max()


def test_without_audio_whistles_are_still_compared_by_their_contours(study, other, tmp_path, caplog):
    folder = other.save(tmp_path / "other", report=False)
    next((folder / "arrays").iterdir()).unlink()
    matches = study.search(study.calls["id"][0], also=folder, top=20)
    assert matches.calls.groupby("file").size().to_dict() == {"dive": 6, "later": 6}
    assert "needs their audio" in caplog.text and matches._repr_html_().count("<audio") == 6


def test_the_command_lists_them_and_writes_a_page(study, tmp_path):
    words = [study.folder, "--like", "dive", "--onset-s", 0.5, "--offset-s", 1, "--top", 2, "--out", tmp_path]
    done = CliRunner().invoke(app, ["search", *map(str, words)])
    assert done.exit_code == 0 and study.calls["id"][3] in done.output, done.exception
    assert shapes(pd.read_csv(tmp_path / "matches.csv")) == ["rise"] * 2
    assert (tmp_path / "report.html").read_text().count("<audio") == 2


@pytest.mark.parametrize(
    ("like", "options", "message"),
    [
        ("nothing", {}, "not the id of a call"),
        ("dive", {"onset_s": 1}, "needs onset_s and offset_s"),
        ("dive", {"onset_s": 70, "offset_s": 71}, "before the box begins"),
        ("dive", {"onset_s": 1, "offset_s": 2, "low_hz": 7, "high_hz": 13}, "outside the band"),
        ((hiss(13), RATE_HZ), {}, "too long for one call"),
        ("dive", {"top": 0}, "top must lie"),
    ],
)
def test_a_bad_example_is_named(study, like, options, message):
    with pytest.raises(InputError, match=message):
        dolphinlab.search(study.folder, like, **options)


def test_presets_are_not_mixed(study):
    with pytest.raises(InputError, match=r"different presets \(dolphin, orca\)"):
        study.search(study.calls["id"][0], also=replace(study, settings=Settings(preset="orca")))
