from base64 import b64decode
from io import BytesIO

import ipywidgets
import numba
import numpy as np
import pytest
import soundfile

from dolphinlab.views import widgets
from dolphinlab.views.explorer import Explorer
from dolphinlab.views.style import figure, png


def titled(size=4, name="b", grid=True, share=0.0):
    picture, axes = figure(width=2, height=1)
    axes.set_title(f"{1 / size} {name} {grid} {share}")
    return picture


def test_labels_are_never_formulas_and_log_axes_stay_readable():
    picture, axes = figure()
    axes.loglog([1, 1000], [0.02, 0.05], label=r"$\nonsense{$")
    axes.set_title(r"$\nonsense{$")
    axes.legend()
    assert picture._repr_png_().startswith(b"\x89PNG")
    assert {"1", "10", "1000"} <= {label.get_text() for label in axes.get_xticklabels()}
    assert "0.03" in {label.get_text() for label in axes.get_yticklabels(minor=True)}


def test_one_output_holds_both_the_widget_and_its_picture():
    slider = ipywidgets.FloatSlider(0.5, description="Share")
    view = Explorer(titled, {"size": (0, 9), "name": ["a", "b"], "grid": True, "share": slider})
    bundle = view._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in bundle
    assert b64decode(bundle["image/png"]) == png(titled(share=0.5))
    assert bundle["text/plain"] == "size: 4, name: b, grid: True, Share: 0.5"
    view.controls["name"].value = "a"
    assert view.image.value == png(titled(name="a", share=0.5))


def test_an_error_fails_the_first_drawing_and_is_shown_later():
    with pytest.raises(ZeroDivisionError):
        widgets.explore(titled, size=[0])
    view = Explorer(titled, {"size": (0, 9)})
    view.controls["size"].value = 0
    assert "ZeroDivisionError" in view.problem.value
    view.controls["size"].value = 1
    assert view.problem.value == ""


@pytest.mark.parametrize(
    ("rate_hz", "tone_hz", "high_hz", "slower"),
    [
        (2_000, 300, None, 1),
        (44_100, 16_000, None, 1),
        (48_000, 18_000, None, 1),
        (96_000, 40_000, None, 4),
        (192_000, 9_000, 15_000, 1),
        (500_000, 130_000, 140_000, 16),
    ],
)
def test_a_clip_is_small_audible_and_keeps_its_tone(rate_hz, tone_hz, high_hz, slower):
    assert widgets.slowdown(rate_hz, high_hz) == slower
    faint = 0.3 + 1e-4 * np.sin(2 * np.pi * tone_hz * np.arange(rate_hz // 4) / rate_hz)
    clip = widgets.clip_bytes(faint, rate_hz, slower=slower)
    sound, out_hz = soundfile.read(BytesIO(clip))
    assert 16_000 <= out_hz <= 48_000 and len(clip) < len(sound)
    assert len(sound) / out_hz == pytest.approx(slower / 4, abs=0.12)
    assert np.abs(np.fft.rfft(sound)).argmax() * out_hz / len(sound) == pytest.approx(
        tone_hz / slower, abs=10
    )
    assert 0.3 < sound.std() < 0.6


@pytest.mark.parametrize("samples", [[], [0.0] * 100, [np.nan, np.inf, 1.0]])
def test_odd_sounds_still_play(samples):
    assert np.isfinite(soundfile.read(BytesIO(widgets.clip_bytes(np.array(samples), 48_000)))[0]).all()


def test_a_player_says_what_was_done_to_the_sound(monkeypatch):
    monkeypatch.setattr(widgets, "LONGEST_CLIP_S", 2)
    assert "4 times slower, the first 0.5 s" in widgets.player(np.zeros(96_000), 96_000)


def test_source_and_text_are_shown_as_they_are(monkeypatch):
    shown = []
    monkeypatch.setattr("IPython.display.display", lambda bundle, raw: shown.append(bundle))

    @numba.njit
    def kernel(x):
        return x + 1

    widgets.show_source(kernel)
    widgets.say("<i>a</i> & *b*")
    assert "return x + 1" in shown[0]["text/markdown"]
    assert "&lt;i&gt;a&lt;/i&gt; &amp; *b*" in shown[1]["text/html"]
