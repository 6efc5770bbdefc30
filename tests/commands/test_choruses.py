"""What the commands make of choruses, machines and skipped seconds."""

import numpy as np
import pandas as pd
import pytest
import soundfile
from seas import add, hiss, pulses, scene, sweep

import dolphinlab
from dolphinlab.datasets.choruses import chorus
from dolphinlab.discovery.line_scoring import score_lines


def test_calls_that_start_together_have_their_own_ids_and_lines(tmp_path):
    samples = add(add(hiss(3), 1, sweep([6_000, 9_000], 0.6)), 1, sweep([17_000, 13_000], 0.6))
    soundfile.write(tmp_path / "a.wav", add(samples, 1, pulses(25, 1, amplitude=0.9)), 48_000)
    calls = dolphinlab.discover(tmp_path / "a.wav", tmp_path / "out", report=False)
    assert sorted(calls["kind"]) == ["clicks", "tonal", "tonal"] and calls["id"].is_unique
    lines = pd.read_csv(tmp_path / "out/contours.csv").groupby("id")["frequency_hz"]
    assert sorted(lines.median()) == pytest.approx([7_500, 15_000], abs=100)


def test_machines_and_dense_stretches_are_listed(tmp_path):
    rng, samples = np.random.default_rng(0), add(hiss(8), 0.3, sweep([10_000] * 2, 0.4, amplitude=0.2))
    for _ in range(7):
        add(samples, rng.uniform(3, 3.3), sweep(rng.uniform(4_000, 20_000, 4), 2))
    soundfile.write(tmp_path / "a.wav", samples, 48_000)
    calls = dolphinlab.discover(tmp_path / "a.wav", tmp_path / "out", report=False)
    removed, dense, recordings = (
        pd.read_csv(tmp_path / f"out/{n}.csv") for n in ("removed", "dense", "recordings")
    )
    assert (
        removed["peak_hz"].tolist() == pytest.approx([10_000], abs=30) and "machine" in removed["reason"][0]
    )
    assert dense[["onset_s", "offset_s"]].to_numpy().ravel() == pytest.approx([3.2, 5.1], abs=0.3)
    assert "too many whistles" in recordings["status"][0] and (calls["type"] == "").all()


def test_skipped_seconds_hold_no_calls_and_are_no_effort(tmp_path):
    for seed in range(4):
        soundfile.write(tmp_path / f"{seed}.wav", scene(["rise"] * 7, seed=seed), 48_000)
    calls = dolphinlab.discover(tmp_path, tmp_path / "out", skip_s=2.2, report=False)
    assert len(calls) == 4 * 5 and calls["onset_s"].min() == pytest.approx(2.5, abs=0.02)
    metadata = pd.DataFrame({"file": [f"{seed}.wav" for seed in range(4)], "context": list("aabb")})
    dolphinlab.compare(tmp_path / "out/calls.csv", metadata, tmp_path / "compared", report=False)
    minutes = pd.read_csv(tmp_path / "compared/contexts.csv")["minutes"]
    assert minutes.tolist() == pytest.approx([2 * (8 - 2.2) / 60] * 2)


def test_a_simulated_chorus_is_seeded_and_its_truth_lies_on_its_whistles(tmp_path):
    scenes = [
        chorus(6, np.random.default_rng(seed), whistles_per_s=0.7, level_db=25) for seed in (0, 0, 1, 2, 3)
    ]
    np.testing.assert_array_equal(scenes[0].samples, scenes[1].samples)
    for number, one in enumerate(scenes[1:]):
        soundfile.write(tmp_path / f"{number}.wav", one.samples, 48_000)
    truth = pd.concat(one.contours.assign(file=f"{number}.wav") for number, one in enumerate(scenes[1:]))
    calls = dolphinlab.discover(tmp_path, tmp_path / "out", report=False)
    assert score_lines(truth, calls, pd.read_csv(tmp_path / "out/contours.csv"))["line_f1"] > 0.8


def test_a_whistle_in_two_halves_is_drawn_but_not_whole():
    times_s = np.arange(0, 1, 0.01)
    truth = pd.DataFrame({"file": "a", "id": 1, "time_s": times_s, "frequency_hz": 8_000 + 4_000 * times_s})
    calls = pd.DataFrame({"id": ["x", "y"], "file": "a", "type": ""})
    halves = truth.drop(columns="file").assign(id=np.where(times_s < 0.5, "x", "y"))
    assert list(score_lines(truth, calls, halves).values())[:3] == [0, 1, 2]
    assert list(score_lines(truth, calls, halves.assign(id="x")).values())[:3] == [1, 1, 1]
