from itertools import product

import numpy as np
import pandas as pd
import pytest
from seas import add, hiss, pulses, scene, sweep

from dolphinlab.datasets import sounds
from dolphinlab.discovery.calls import boxes
from dolphinlab.discovery.calls.best_path import best_path
from dolphinlab.discovery.calls.boxes import Box, measure_box, survey_boxes
from dolphinlab.discovery.calls.measurements import CLICKS, PULSED, TONAL
from dolphinlab.discovery.calls.survey import survey
from dolphinlab.discovery.sound.scales import PRESETS
from dolphinlab.discovery.sound.spectrogram import Sound

DOLPHIN = PRESETS["dolphin"]


def surveyed(samples, *rows):
    return survey_boxes(Sound.of(samples, 48_000), DOLPHIN, pd.DataFrame([Box(*row) for row in rows]))


def error_hz(line_hz, knots_hz):
    truth = np.interp(np.linspace(0, 1, len(line_hz)), np.linspace(0, 1, len(knots_hz)), knots_hz)
    return np.quantile(abs(line_hz - truth), 0.9)


@pytest.mark.parametrize("seed", range(3))
def test_the_best_path_is_the_best_of_all(seed):
    gains, prices = np.random.default_rng(seed).normal(0, 2, (5, 4)).astype("f"), np.arange(4.0) ** 2
    gains[2, :3] = -np.inf

    def worth(path):
        return gains[np.arange(5), path].sum() - prices[abs(np.diff(path))].sum()

    assert tuple(best_path(gains, prices)) == max(product(range(4), repeat=5), key=worth)


def test_each_box_is_one_call_of_its_kind():
    samples = add(hiss(7), 1, sweep([7_000, 12_000], 0.6))
    add(add(samples, 3, 0.03 * sounds.burst("squawk").samples), 5, pulses(25, 1))
    found = surveyed(samples, (5, 6), (1, 1.6), (3, 3.45, 6_000, 9_000))
    assert found.calls[["start", "stop", "kind"]].tolist() == [
        (200, 320, TONAL), (600, 690, PULSED), (1000, 1200, CLICKS),
    ]  # fmt: skip
    assert error_hz(found.line_hz(0), [7_000, 12_000]) < 100
    assert 5_900 < found.calls["low_hz"][1] < found.calls["high_hz"][1] < 9_100
    assert found.calls["click_rate_hz"][2] == pytest.approx(25, abs=1)


@pytest.mark.parametrize("amplitude", [0.005, 0.05])
@pytest.mark.parametrize("harmonic", [1, 2])  # the map leaves an overtone out
def test_a_loose_box_keeps_its_times_and_its_line_ends_with_the_whistle(amplitude, harmonic):
    knots_hz = np.array([6_000, 9_000])
    sound = sweep(knots_hz, 0.5, amplitude=amplitude) + sweep(2 * knots_hz, 0.5, amplitude=amplitude)
    found = surveyed(add(hiss(4), 1.5, sound), (1, 2.6, harmonic * 5_500, harmonic * 9_500))
    (call,) = found.calls
    assert call[["start", "stop", "kind"]].tolist() == (200, 520, TONAL)
    assert call[["lead", "tail"]].tolist() == pytest.approx((100, 120), abs=6)
    assert (call["start_hz"], call["end_hz"]) == pytest.approx(harmonic * knots_hz, abs=400)


def test_the_line_in_a_loose_box_does_not_go_on_along_the_next_whistle():
    samples = add(add(hiss(4), 1, sweep([7_000, 12_000], 0.5)), 1.6, sweep([8_000, 11_000], 0.9))
    assert error_hz(surveyed(samples, (0.9, 1.8, 6_500, 12_500)).line_hz(0), [7_000, 12_000]) < 150


def test_a_birds_whistled_syllable_keeps_its_noisy_end():
    samples = add(hiss(3), 1, np.r_[sweep([3_000, 5_000], 0.15, amplitude=0.3), 4 * hiss(0.04, seed=1)])
    box = pd.DataFrame([Box(0.95, 1.25)])
    (call,) = survey_boxes(Sound.of(samples, 48_000), PRESETS["songbird"], box).calls
    assert call["kind"] == TONAL and call[["lead", "tail"]].tolist() == pytest.approx((25, 30), abs=5)


def test_a_burst_is_as_loud_in_a_loose_box_as_in_a_tight_one():
    samples = add(hiss(4), 1.5, 0.03 * sounds.burst("squawk").samples)
    loose, tight = surveyed(samples, (1, 2.6), (1.5, 1.95)).calls
    assert loose["kind"] == PULSED and loose["snr_db"] == pytest.approx(tight["snr_db"], abs=0.5)


def test_a_burst_over_a_click_train_is_pulsed():
    samples = add(add(hiss(3), 0.5, pulses(25, 2, amplitude=1.5)), 1, 0.01 * sounds.burst("squawk").samples)
    assert surveyed(samples, (1, 1.45, 6_000, 12_000), (1.6, 2.4)).calls["kind"].tolist() == [PULSED, CLICKS]


def test_the_band_chooses_among_whistles_that_start_together():
    samples = add(hiss(3), 1, sweep([6_000, 8_000], 0.6) + sweep([15_000, 11_000], 0.6))
    found = surveyed(samples, (1, 1.6, 10_000, 16_000), (1, 1.6, 5_000, 9_000))
    assert found.calls[["rank", "overlap"]].tolist() == [(0, True), (1, True)]
    assert error_hz(found.line_hz(0), [15_000, 11_000]) < 100
    assert error_hz(found.line_hz(1), [6_000, 8_000]) < 100


def test_a_boxed_overtone_is_traced_though_the_map_leaves_it_out():
    samples = add(hiss(3), 1, sweep([6_000, 8_000], 0.6) + sweep([12_000, 16_000], 0.6))
    assert error_hz(surveyed(samples, (1, 1.6, 11_000, 17_000)).line_hz(0), [12_000, 16_000]) < 100


def test_pins_choose_the_branch_at_a_crossing():
    sound = Sound.of(add(hiss(3), 1, sweep([7_000, 13_000], 0.6) + sweep([13_000, 7_000], 0.6)), 48_000)
    found = measure_box(sound, DOLPHIN, Box(1, 1.6), [(1.1, 8_000), (1.5, 8_000)])
    assert error_hz(found.line_hz, [7_000, 10_000, 7_000]) < 200
    assert found.line_hz[[20, 100]] == pytest.approx(8_000)


def test_odd_boxes_and_none_at_all():
    found = surveyed(hiss(2), (-1, 0.2), (1, 1), (1.9, 9, 30_000, 40_000), (8, 9), (0.5, 0.7, 9e3, 9e3))
    spans = [(0, 40), (100, 140), (200, 201), (380, 400), (399, 400)]
    assert found.calls[["start", "stop"]].tolist() == spans
    assert np.isfinite(found.calls["snr_db"]).all() and len(surveyed(hiss(2)).calls) == 0


def test_a_box_too_long_to_hold_keeps_its_span(monkeypatch):
    monkeypatch.setattr(boxes, "_MOST_CELLS", 40_000)
    found = surveyed(add(hiss(5), 1, pulses(25, 3)), (1, 4))
    assert found.calls[["start", "stop", "kind"]].tolist() == [(200, 800, CLICKS)]


def test_one_box_reads_only_nearby_and_agrees_with_the_survey(monkeypatch):
    monkeypatch.setattr(boxes, "BLOCK_CELLS", 500_000)
    samples, read = np.r_[hiss(30, seed=1), scene(["arch"])], []
    whole = Sound.of(samples, 48_000)
    watched = Sound(48_000, len(samples), lambda start, stop: read.append(start) or whole.blocks(start, stop))
    one, found = measure_box(watched, DOLPHIN, Box(30.5, 31)), surveyed(samples, (30.5, 31))
    assert min(read) > 20 * 48_000
    assert one.line_hz == pytest.approx(found.line_hz(0), abs=1)
    assert found.noise == pytest.approx(survey(whole, DOLPHIN).noise, rel=1e-4)
