import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from seas import add, hiss, pulses, scene, sweep

from dolphinlab.datasets import simulate, sounds
from dolphinlab.discovery.calls.survey import survey, survey_clip
from dolphinlab.discovery.result_tables import calls_table, contour_points
from dolphinlab.discovery.sound.scales import PRESETS
from dolphinlab.discovery.sound.spectrogram import Sound

DOLPHIN = PRESETS["dolphin"]


def find(samples, rate=48_000):
    return calls_table(survey(Sound.of(samples, rate), DOLPHIN).calls, DOLPHIN)


def spans(calls):
    return calls[["onset_s", "offset_s"]].to_numpy().ravel().tolist()


@pytest.mark.parametrize("rate", [32_000, 44_100, 192_000])
def test_a_whistle_is_measured_alike_at_any_rate(rate):
    samples = add(hiss(3, rate), 1, sweep([7_000, 12_000], 0.6, rate), rate)
    found = survey(Sound.of(samples, rate), DOLPHIN)
    (call,) = calls_table(found.calls, DOLPHIN).itertuples()
    assert (call.kind, call.overlap) == ("tonal", False)
    assert (call.onset_s, call.offset_s) == pytest.approx((1, 1.6), abs=0.02)
    assert (call.low_hz, call.high_hz) == pytest.approx((7_000, 12_000), abs=200)
    assert call.snr_db == pytest.approx(10 * np.log10(0.02**2 / 2 / (0.01**2 * 500 / 24_000)), abs=1.5)
    times_s, contour_hz = contour_points(found.calls["start"][0], found.line_hz(0), DOLPHIN)
    assert np.median(np.abs(contour_hz - np.interp(times_s, [1, 1.6], [7_000, 12_000]))) < 20


def test_the_trace_keeps_to_the_fundamental_under_a_louder_harmonic():
    whistle = sweep([6_000, 9_000], 0.6, amplitude=0.008) + sweep([12_000, 18_000], 0.6, amplitude=0.03)
    (call,) = find(add(hiss(3), 1, whistle)).itertuples()
    assert (call.high_hz, call.overlap) == (pytest.approx(9_000, abs=200), False)


def test_peak_frequency_is_where_the_whistle_is_loudest():
    whistle = sweep([7_000, 13_000], 0.6) * np.interp(np.arange(28_800), [0, 19_200, 28_800], [0.5, 3, 0.5])
    assert find(add(hiss(3), 1, whistle))["peak_hz"].tolist() == pytest.approx([11_000], abs=300)


@pytest.mark.parametrize(
    ("per_s", "kind"),
    [
        (8, "clicks"),
        (20, "clicks"),
        (55, "clicks"),
        (75, None),
        (90, None),
        (130, "clicks"),
        (200, "pulsed"),
        (330, "pulsed"),
        (900, "pulsed"),
    ],
)
def test_pulses_at_any_pace_are_one_call(per_s, kind):
    (call,) = find(add(hiss(8), 2, pulses(per_s, 2))).itertuples()
    assert call.kind == kind or (kind is None and call.kind != "tonal")
    assert (call.onset_s, call.offset_s) == pytest.approx((2, 4), abs=0.05 + 1 / per_s)
    if kind == "clicks":
        assert call.click_rate_hz == pytest.approx(per_s, rel=0.08)


def test_a_whistle_stays_whole_under_a_click_train():
    calls = find(add(add(hiss(5), 1, pulses(25, 2.5, amplitude=2)), 2, sweep([8_000, 14_000, 9_000], 0.9)))
    assert calls["kind"].tolist() == ["clicks", "tonal"]
    assert spans(calls) == pytest.approx([1, 3.5, 2, 2.9], abs=0.05)


@pytest.mark.parametrize("silent_s", [0.0, 0.05, 0.12])
def test_a_whistle_stays_whole_through_a_fade(silent_s):
    knots_s = [0, 0.35, 0.5, 0.5 + silent_s, 0.65 + silent_s, 1.2]
    whistle = sweep([7_000, 15_000], 1.2) * 10 ** (
        np.interp(np.arange(57_600) / 48_000, knots_s, [0, 0, -30, -30, 0, 0]) / 20
    )
    assert spans(find(add(hiss(4), 1, whistle))) == pytest.approx([1, 2.2], abs=0.03)


def test_whistles_that_break_off_stay_apart():
    samples = add(add(hiss(4), 1, sweep([7_000, 12_000], 0.5)), 1.7, sweep([7_000, 12_000], 0.5))
    assert spans(find(samples)) == pytest.approx([1, 1.5, 1.7, 2.2], abs=0.03)


def test_crossing_whistles_are_two_calls_and_an_echo_is_none():
    rise = sweep([7_000, 14_000], 0.6)
    samples = add(add(hiss(5), 1, rise), 1.1, sweep([16_000, 8_000], 0.6))
    assert find(add(add(samples, 3, rise), 3.04, rise / 2))["overlap"].tolist() == [True, True, False]


def nuisances():
    time_s, rng = np.arange(20 * 48_000) / 48_000, np.random.default_rng(1)
    snaps, splashes = np.zeros_like(time_s), np.zeros_like(time_s)
    for onset_s in rng.uniform(0, 19.9, 300):
        add(snaps, onset_s, sounds.snap(rng) * rng.lognormal(-1, 0.7))
    for onset_s in (2.4, 9, 15):
        add(splashes, onset_s, 8 * hiss(0.4, seed=2) * np.hanning(19_200))
    tone = 0.1 * np.sin(2 * np.pi * 5_030 * time_s)
    passing = np.exp(-(((time_s - 10) / 3) ** 2))
    engine = sum(np.sin(2 * np.pi * n * (730 * time_s + 2 * np.sin(time_s))) for n in range(1, 9))
    yield from {
        "offset": 0.4,
        "tone": tone,
        "tone that starts": tone * (time_s > 7.3),
        "tone that stops": tone * (time_s < 12.1),
        "hum": sum(0.1 / n * np.sin(2 * np.pi * 50 * n * time_s) for n in range(1, 120)),
        "snaps": snaps,
        "splashes": splashes,
        "boat": passing * (6 * hiss(20, seed=3) + 0.01 * engine),
    }.items()


@pytest.mark.parametrize("nuisance", [pytest.param(sound, id=name) for name, sound in nuisances()])
def test_a_nuisance_gives_no_call_and_hides_none(nuisance):
    assert spans(find(add(hiss(20) + nuisance, 4, sweep([8_000, 14_000], 0.6)))) == pytest.approx(
        [4, 4.6], abs=0.03
    )


def test_digital_silence_gives_no_call_and_hides_none():
    samples = np.r_[np.zeros(9 * 48_000), scene(["rise"]), np.zeros(48_000), hiss(0.7), np.zeros(9 * 48_000)]
    assert spans(find(samples)) == pytest.approx([9.5, 10], abs=0.07)
    assert find(np.zeros(48_000)).empty


def test_a_whistle_in_digital_silence_is_found():
    (call,) = find(add(np.zeros(3 * 48_000), 1, sweep([8_000, 14_000], 0.6))).itertuples()
    assert (call.kind, call.onset_s, call.offset_s) == (
        "tonal",
        pytest.approx(1, abs=0.02),
        pytest.approx(1.6, abs=0.02),
    )


@pytest.mark.parametrize("count", [1, 200, 481, 2_000])
def test_tiny_recordings_are_no_trouble(count):
    assert find(hiss(1)[:count]).empty
    calls = calls_table(survey_clip(Sound.of(hiss(1)[:count], 48_000), DOLPHIN).calls, DOLPHIN)
    assert np.isfinite(calls[["low_hz", "high_hz", "peak_hz", "snr_db"]].to_numpy()).all()


def test_the_result_does_not_depend_on_the_block_size():
    samples = np.concatenate([simulate.recording(None, 12, seed=seed)[0] for seed in range(4)])
    add(samples, 14, pulses(15, 20, amplitude=20 * samples.std()))
    add(samples, 36, sweep([8_000, 12_000] * 15, 11, amplitude=samples.std()))  # longer than any call
    whole, *others = (
        survey(Sound.of(samples, 48_000), DOLPHIN, block_cells=cells) for cells in (10**8, 150_000, 700_000)
    )
    assert len(whole.calls) > 15
    for other in others:
        assert_frame_equal(
            calls_table(other.calls, DOLPHIN), calls_table(whole.calls, DOLPHIN), check_exact=True
        )
        np.testing.assert_array_equal(other.lines_hz, whole.lines_hz)
        np.testing.assert_array_equal(other.noise, whole.noise)
