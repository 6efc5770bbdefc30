"""The views of sounds, the gallery, and the report that is made of them."""

import re
import shutil
from base64 import b64decode
from html import escape
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import soundfile
from small_run import ODD_NAME, discovered, recorded  # noqa: F401

import dolphinlab
from dolphinlab.discovery.sound.scales import PRESETS
from dolphinlab.discovery.sound.spectrogram import Spectrogram
from dolphinlab.files import contour_lookup
from dolphinlab.files.folders import ResultFolder
from dolphinlab.views import study_views
from dolphinlab.views.gallery import examples, gallery, thumbnail
from dolphinlab.views.pages import render_report
from dolphinlab.views.sound_plots import annotated
from dolphinlab.views.style import png

# ruff: noqa: F811
LABEL = "<i>$\\frac$</i>"


def test_calls_are_drawn_in_seconds_and_kilohertz_and_only_those_in_view():
    level = Spectrogram(np.zeros((200, 201), np.float32), PRESETS["dolphin"], start=2000)
    calls = pd.DataFrame(
        {"onset_s": [10.2, 30], "offset_s": [10.6, 31], "low_hz": 8000, "high_hz": 12000, "type": LABEL}
    )
    picture = annotated(level, calls)
    (axes,) = picture.axes
    assert axes.get_xlim() == pytest.approx((10, 11)) and axes.get_ylim() == pytest.approx((1.95, 22.05))
    (box,) = axes.patches
    assert box.get_bbox().intervalx == pytest.approx([10.2, 10.6])
    assert box.get_bbox().intervaly == pytest.approx([8, 12], abs=0.7)
    assert [text.get_text() for text in axes.texts] == [LABEL] and png(picture)


def test_a_thumbnail_has_high_frequencies_on_top_and_colours_only_its_own_frames():
    values_db = np.zeros((100, 50), np.float32)
    values_db[:, 45:] = 10
    pixels = np.asarray(thumbnail(values_db, "#ff0000", slice(50, 100)).convert("RGB")).astype(int)
    assert (pixels[50:] == 255).all()
    assert pixels[2, -1, 0] - pixels[2, -1, 2] > 100 and np.ptp(pixels[2, 0]) < 30


def test_examples_span_the_range_of_confidence():
    chosen = examples(pd.DataFrame({"confidence": np.arange(60)}))
    assert list(chosen["confidence"]) == [59, 49, 39, 29, 19, 9]


def test_a_gallery_stays_small_however_many_types_there_are(discovered):
    result = ResultFolder(discovered)
    calls = result.calls.sample(20_000, replace=True, random_state=0, ignore_index=True)
    html = gallery(result, calls.assign(type=(calls.index % 500).astype(str)))
    assert html.count("<audio") == html.count("<img") <= 240 and "460 rarer" in html and len(html) < 7e6


def test_the_report_shows_and_plays_everything_and_keeps_text_as_text(discovered, recorded, tmp_path):
    folder = shutil.copytree(discovered, tmp_path / "copy")
    ResultFolder(folder).corrections.rename("t01", LABEL)
    (folder / "types.csv").write_text(
        "type,calls,stability,examples,name_accuracy\nt01,9,0.25,0,\nup,5,,2,1\ndown,8,,8,0.5\n"
    )
    html = render_report("discover", folder).read_text()
    for text in (LABEL, ODD_NAME):
        assert escape(text) in html and text not in html
    assert "after your review (corrections in force: 1)" in html and "Check the grouping" not in html
    assert html.count("<audio") == html.count("image/png") + html.count('alt="recording ')
    assert "Most doubtful" in html and "start (kHz)" in html and "inflections" in html
    for name in ("repertoire", "calls_by_type", "recording_1"):
        assert f"figures/{name}.svg" in html and len(pd.read_csv(folder / f"figures/{name}.csv"))
        assert LABEL in ElementTree.parse(folder / f"figures/{name}.svg").getroot().itertext()
    assert all(call in html for call in pd.read_csv(folder / "figures/repertoire.csv")["id"])
    assert "Stability" in html and "names: 60% of your 10 examples" in html and "<td>0.25</td>" in html
    assert "broken.wav" in html and "it is damaged" in html
    assert str(recorded.parent) not in html and not re.search(r'(src|href)="(?!data:|#)', html)
    for name in set(ResultFolder(folder).calls["type"]) - {""}:
        assert f"<b>{escape(name)}</b>" in html
    clips = re.findall(r'src="data:audio/mpeg;base64,([^"]+)"', html)
    assert len(clips) > 6 and all(np.ptp(soundfile.read(BytesIO(b64decode(clip)))[0]) > 0.5 for clip in clips)


def test_the_report_tells_of_replaced_audio_edited_and_removed_calls(discovered, recorded, tmp_path):
    folder = shutil.copytree(discovered, tmp_path / "copy")
    run = (folder / "run.json").read_text().replace(recorded.name, tmp_path.name)
    (folder / "run.json").write_text(run)
    soundfile.write(tmp_path / "second.wav", np.ones(480_000), 48_000)
    calls = pd.read_csv(folder / "calls.csv")
    calls[1:].to_csv(folder / "calls.csv", index=False)
    (folder / "removed.csv").write_bytes(
        calls[:1].drop(columns=["id", "type", "confidence"]).assign(reason="a pinger").to_csv().encode()
    )
    html = render_report("discover", folder).read_text()
    assert "cannot be shown: 3" in html and "<b>t01</b>" in html and "<audio" not in html
    assert "calls.csv was changed" in html and "after your review" not in html
    assert "rejected calls: 1." in html and "<b>a pinger</b>" in html


@pytest.mark.parametrize("calls", [0, 1])
def test_the_report_explains_an_empty_result(calls, tmp_path):
    samples = np.random.default_rng(0).normal(0, 0.01, 96_000)
    time_s = np.arange(7_200) / 48_000
    samples[40_000:47_200] += calls * 0.05 * np.sin(2 * np.pi * (8_000 + 10_000 * time_s) * time_s)
    soundfile.write(tmp_path / "sea.wav", samples, 48_000)
    assert len(dolphinlab.discover(tmp_path / "sea.wav", tmp_path / "out")) == calls
    html = (tmp_path / "out" / "report.html").read_text()
    assert "There are no types" in html and "There are no patterns" in html
    assert ("No calls were found" in html) == (calls == 0)


def test_the_plate_has_axes_a_scale_and_the_contours_of_each_type(discovered, tmp_path):
    study = dolphinlab.Study.open(discovered)
    name = study.calls.query("kind == 'tonal' and type != ''")["type"].mode()[0]
    plate = study_views.plate(study, [name])
    panel, scale = plate.axes
    own = study.calls[(study.calls["type"] == name) & (study.calls["kind"] == "tonal")]
    lines = panel.collections[0].get_segments()
    assert panel.get_title("left") == name and "dB" in scale.get_ylabel() and len(panel.images) == 1
    assert len(lines) == min(len(own), 12) and all(0 <= line[0, 0] < 0.05 for line in lines)
    true_khz = study.contours["frequency_hz"][study.contours["id"].isin(own["id"])] / 1000
    assert set(np.concatenate(lines)[:, 1]) <= set(true_khz)
    plate.savefig(tmp_path / "plate.pdf")
    assert b"/Type3" not in (tmp_path / "plate.pdf").read_bytes()
    for wrong in (["no such"], 0):
        with pytest.raises(dolphinlab.InputError):
            study_views.plate(study, wrong)


def test_a_study_of_contours_alone_draws_and_whistles_them(tmp_path):
    times_s = np.linspace(0, 0.5, 30)
    shapes = [8_000 + slope * times_s + 20 * number for slope in (9_000, -7_000) for number in range(8)]
    points = [
        {"id": f"w{n}", "time_s": t, "frequency_hz": f}
        for n, hz in enumerate(shapes)
        for t, f in zip(times_s, hz)
    ]
    dolphinlab.discover(pd.DataFrame(points), tmp_path)
    html = (tmp_path / "report.html").read_text()
    assert "cannot be shown" not in html and 'id="Patterns"' not in html and "Grey is" not in html
    assert html.count("<audio") == html.count("image/png") >= 12
    sound, rate_hz = soundfile.read(BytesIO(b64decode(re.search(r'audio/mpeg;base64,([^"]+)', html)[1])))
    assert 4_400 < np.abs(np.fft.rfft(sound)).argmax() * rate_hz / len(sound) < 12_800 and sound.std() > 0.3


@pytest.mark.parametrize("shuffled", [False, True])
def test_contours_are_looked_up_as_they_would_be_read(discovered, tmp_path, monkeypatch, shuffled):
    monkeypatch.setattr(contour_lookup, "_SMALL_BYTES", 0)
    result = ResultFolder(shutil.copytree(discovered, tmp_path / "copy"))
    ids, whistles = pd.Index(result.calls["id"]), result.calls.query("kind == 'tonal'")["id"]
    if shuffled:
        points = pd.read_csv(path := result.folder / "contours.csv")
        points.sort_values("frequency_hz").to_csv(path, index=False)
    expected = result.contours(whistles)
    if not shuffled:
        monkeypatch.setattr(result, "contours", None)
    pd.testing.assert_frame_equal(contour_lookup.look_up_contours(result, ids, whistles), expected)
