"""One call for each whistle, whatever else sounds, and none for a machine."""

from itertools import permutations

import numpy as np
import pytest
from encoded import encode
from seas import add, hiss, pulses, scene, sweep

from dolphinlab.datasets import ships, voices
from dolphinlab.datasets.choruses import chorus
from dolphinlab.discovery.calls.joins import bridge, joined
from dolphinlab.discovery.calls.linking import best_joins
from dolphinlab.discovery.calls.pieces import peaks
from dolphinlab.discovery.calls.survey import survey
from dolphinlab.discovery.result_tables import calls_table
from dolphinlab.discovery.sound.scales import PRESETS, choose_scales
from dolphinlab.discovery.sound.spans import cut, depth, runs
from dolphinlab.discovery.sound.spectrogram import Sound
from dolphinlab.files.audio import read_audio

DOLPHIN = PRESETS["dolphin"]
RISE, ARCH = (6_000, 13_000), 7_000 + 6_000 * np.sin(np.linspace(0, np.pi, 50))


def surveyed(samples, rate=48_000, scales=DOLPHIN, **options):
    found = survey(Sound.of(samples.astype("f"), rate), scales, **options)
    return found, calls_table(found.calls, scales)


def error_hz(found, call, onset_s, duration_s, knots_hz):
    line_hz = found.line_hz(call)
    times_s = (found.calls["start"][call] + np.arange(len(line_hz)) + 0.5) * DOLPHIN.hop_s
    return np.abs(line_hz - np.interp(times_s, onset_s + np.linspace(0, duration_s, len(knots_hz)), knots_hz))


@pytest.mark.parametrize("seed", range(4))
def test_three_crossing_whistles_each_keep_their_own_line(seed):
    rng, samples = np.random.default_rng(seed), hiss(4, seed=seed)
    shapes = [np.array(knots) + rng.uniform(-500, 500) for knots in ((6e3, 17e3), (18e3, 7e3), (11e3, 13e3))]
    for number, knots_hz in enumerate(shapes):
        add(samples, 1 + 0.1 * number, sweep(knots_hz, 1, amplitude=rng.uniform(0.015, 0.05)))
    found, calls = surveyed(samples)
    assert calls["overlap"].tolist() == [True] * 3
    assert calls["duration_s"].tolist() == pytest.approx([1] * 3, abs=0.03)
    assert all(error_hz(found, k, 1 + 0.1 * k, 1, knots).max() < 350 for k, knots in enumerate(shapes))


@pytest.mark.parametrize("bits_per_s", [48_000, 64_000])
def test_what_opus_copies_or_mirrors_is_no_whistle(tmp_path, bits_per_s):
    samples = hiss(8)
    for number, knots_hz in enumerate([RISE, ARCH, RISE[::-1]] * 2):
        add(samples, 1 + number, sweep(knots_hz, 0.6, amplitude=0.1))
    _, calls = surveyed(*read_audio(encode(tmp_path / "a.opus", samples, "libopus", bits_per_s=bits_per_s)))
    assert calls["onset_s"].tolist() == pytest.approx([1, 2, 3, 4, 5, 6], abs=0.02)


def test_a_faint_whistle_above_a_loud_one_stays_if_it_goes_its_own_way():
    samples = add(hiss(3), 1, sweep([6e3, 9e3], 0.8, amplitude=0.2) + sweep([14e3, 20e3], 0.8))
    assert len(surveyed(samples)[1]) == 2


def test_steep_loops_in_reverberation_over_a_burst_pulse():
    rng, knots_hz = np.random.default_rng(0), 7_000 + 13_000 * np.sin(np.linspace(0, 4 * np.pi, 500)) ** 6
    burst = voices.filtered(pulses(280, 0.6, amplitude=4), [0, 4e3, 6e3, 7e3], [-40, 0, 0, -40])
    sound = add(sweep(knots_hz, 1, amplitude=0.15), 0.1, burst)
    water = voices.Water(echoes=1, echo_s=0.01, tail_s=0.3, tail_db=-12)
    _, calls = surveyed(add(hiss(4), 1, voices.heard_through(water, sound, rng)))
    assert calls["kind"].tolist() == ["tonal", "pulsed"]
    assert calls["onset_s"].tolist() == pytest.approx([1, 1.1], abs=0.03)
    assert calls["offset_s"].tolist() == pytest.approx([2, 1.7], abs=0.06)
    assert calls.loc[0, ["low_hz", "high_hz"]].tolist() == pytest.approx([7_000, 20_000], abs=500)
    assert calls.loc[1, "high_hz"] < 7_000


@pytest.mark.parametrize("amplitude", [0.03, 0.5])
def test_a_long_lone_whistle_overlaps_nothing(amplitude):
    samples = add(
        add(hiss(9), 1, sweep(RISE, 2, amplitude=amplitude)), 5, sweep(ARCH, 2, amplitude=amplitude)
    )
    _, calls = surveyed(samples)
    assert calls["duration_s"].tolist() == pytest.approx([2, 2], abs=0.03) and not calls["overlap"].any()


@pytest.mark.parametrize("amplitude", [1.1, 2, 5])
def test_clipping_changes_no_whistle(amplitude):
    samples = add(
        add(hiss(6), 1, sweep(RISE, 0.6, amplitude=amplitude)), 3, sweep(ARCH, 0.6, amplitude=amplitude)
    )
    _, calls = surveyed(samples.clip(-1, 1))
    assert calls["kind"].tolist() == ["tonal"] * 2
    assert calls[["low_hz", "high_hz"]].to_numpy().ravel() == pytest.approx([6e3, 13e3, 7e3, 13e3], abs=500)


def test_a_bout_of_flat_calls_is_no_background():
    rng, samples = np.random.default_rng(0), hiss(24, 96_000)
    for k in range(8):
        add(samples, 3 + 2.2 * k, sweep(rng.normal(25_000, 60) - np.array([0, 200]), 2, 96_000, 0.1), 96_000)
    _, calls = surveyed(samples, 96_000, choose_scales(low_hz=18_000, high_hz=35_000, window_s=0.005))
    assert calls["duration_s"].tolist() == pytest.approx([2] * 8, abs=0.03)


@pytest.mark.parametrize(("wander_hz", "level_db"), [(30, 12), (150, 8), (150, 25), (400, 18)])
def test_a_wandering_whine_makes_no_call_and_breaks_none(wander_hz, level_db):
    whine = ships.whine(13, np.random.default_rng(0), pitch_hz=9_500, wander_hz=wander_hz, level_db=level_db)
    _, calls = surveyed(scene(["rise", "arch", "fall"] * 4) + 0.01 * whine)
    assert calls["onset_s"].tolist() == pytest.approx(0.5 + np.arange(12), abs=0.03)
    assert calls["duration_s"].min() > 0.36


@pytest.mark.parametrize(
    ("pitch_hz", "length_s", "every_s", "amplitude"),
    [(12_000, 0.004, 0.2, 1), (17_300, 0.001, 0.2, 3), (10_040, 0.3, 2.5, 0.3), (4_230, 0.3, 2.5, 0.008)],
)
def test_pings_are_no_calls(pitch_hz, length_s, every_s, amplitude):
    samples = add(hiss(14), 5.2, sweep(RISE, 0.6, amplitude=0.05))
    for onset_s in np.arange(0.4, 13.5, every_s):
        add(samples, onset_s, sweep([pitch_hz] * 2, length_s, amplitude=amplitude))
    found, calls = surveyed(samples)
    assert calls[["onset_s", "offset_s"]].to_numpy().ravel() == pytest.approx([5.2, 5.8], abs=0.03)
    assert len(found.machines) and np.abs(found.machines["peak_hz"] - pitch_hz).max() < 200


def test_calibration_tones_are_no_calls_and_the_start_can_be_skipped():
    samples = np.r_[hiss(3, seed=1), scene(["rise", "arch"])]
    for k, pitch_hz in enumerate([3_000, 5_070, 10_000, 15_333, 20_000]):
        add(samples, 0.2 + 0.45 * k, sweep([pitch_hz] * 2, 0.3, amplitude=0.3))
    found, calls = surveyed(samples)
    assert len(found.machines) == 5 and calls["onset_s"].tolist() == pytest.approx([3.5, 4.5], abs=0.02)
    found, calls = surveyed(samples, skip_s=4.2)
    assert len(found.machines) == 0 and calls["onset_s"].tolist() == pytest.approx([4.5], abs=0.02)


def test_seven_voices_are_reported_as_dense_and_are_no_burst_pulse():
    rng, samples = np.random.default_rng(0), hiss(8)
    for _ in range(7):
        add(samples, rng.uniform(2, 2.3), sweep(rng.uniform(4_000, 20_000, 4), 2))
    found, calls = surveyed(add(samples, 6, sweep(RISE, 0.6)))
    assert set(calls["kind"]) == {"tonal"}
    assert (found.dense * DOLPHIN.hop_s).ravel() == pytest.approx([2.2, 4.1], abs=0.25)
    assert found.calls["crowded"][:7].all() and not found.calls["crowded"][-1]


def test_sensitivity_only_moves_the_threshold_on_the_score():
    samples = chorus(20, np.random.default_rng(0), whistles_per_s=3, level_db=8).samples
    strict, usual, eager = (surveyed(samples, sensitivity=value)[1] for value in (0.5, 1, 3))
    assert 0 < len(strict) < len(usual) < len(eager)
    assert usual["onset_s"].tolist() == eager["onset_s"][eager["score"] >= 0.5].tolist()


def test_peaks_lie_between_the_bins():
    line = 3 - (np.arange(30, dtype="f") - np.array([[7.3], [20.8]], "f")) ** 2
    np.testing.assert_allclose(
        peaks(line, np.zeros_like(line))[:, :3], [[0, 7.3, 0], [1, 20.8, 0]], atol=1e-3
    )


def test_a_bridge_continues_a_straight_line_and_a_join_fills_its_gap():
    line = np.arange(30, dtype="f") / 2
    np.testing.assert_allclose(bridge(line[:10], line[15:], 5), line[10:15], atol=0.05)
    pieces = np.array([0, 15]), np.array([0, 10, 25]), np.r_[line[:10], line[15:]]
    starts, _, bins = joined(*pieces, np.array([[0, 1, 15]]))
    assert starts.tolist() == [0] and bins == pytest.approx(line, abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_the_assignment_is_the_best_of_all(seed):
    chances = np.random.default_rng(seed).uniform(0.5, 1, (4, 4))
    pairs = np.argwhere(chances) + np.array([0, 4])
    best = max(permutations(range(4)), key=lambda order: chances[range(4), order].sum())
    assert (best_joins(pairs, chances.ravel(), needed=0)[:, 1] - 4).tolist() == list(best)


@pytest.mark.parametrize("seed", range(5))
def test_spans(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(200) < 0.5
    np.testing.assert_array_equal(depth(runs(mask), 200), mask)
    parts = np.array(cut(rng.random(5_000), DOLPHIN, int(rng.integers(999))))
    assert (depth(parts, 5_000) == 1).all() and np.diff(parts).max() <= DOLPHIN.frames(DOLPHIN.max_call_s)
