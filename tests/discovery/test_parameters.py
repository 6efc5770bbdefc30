import numpy as np
import pandas as pd
import pytest

from dolphinlab.discovery.calls.measurements import CALL, CLICKS, PULSED, measure
from dolphinlab.discovery.calls.parameters import PARAMETERS, contour_parameters, whistle_parameters
from dolphinlab.discovery.result_tables import calls_table
from dolphinlab.discovery.sound.scales import PRESETS

SHAPES = {  # over one second: the line, and its inflections, steps and loops
    "flat": (lambda t: 9000 + 0 * t, (0, 0, 1)),
    "rise": (lambda t: 6000 + 9000 * t, (0, 0, 1)),
    "arch": (lambda t: 7000 + 6000 * np.sin(np.pi * t), (1, 0, 1)),
    "three arches": (lambda t: 11000 - 4000 * np.cos(6 * np.pi * t), (5, 0, 3)),
    "two waves": (lambda t: 11000 + 3000 * np.sin(4 * np.pi * t), (4, 0, 2)),
    "stairs": (lambda t: 8000 + 2000 * (t > 0.31) + 2500 * (t > 0.66), (0, 2, 1)),
    "steep sweep": (lambda t: np.interp(t, [0.4, 0.55], [5000, 18000]), (0, 0, 1)),
}


@pytest.mark.parametrize("spacing_s", [0.001, 0.005, 0.01, 0.04])
@pytest.mark.parametrize("shape", SHAPES)
def test_known_shapes_at_any_sampling_and_with_jitter(shape, spacing_s):
    line, counts = SHAPES[shape]
    times_s = np.linspace(0, 1, round(1 / spacing_s) + 1)
    assert whistle_parameters(times_s + 60, line(times_s)) == (line(times_s)[0], line(times_s)[-1], *counts)
    jitter_hz = np.random.default_rng(0).uniform(-70, 70, len(times_s))
    assert whistle_parameters(times_s, line(times_s) + jitter_hz)[2:] == counts


def test_a_stray_point_and_missing_points_change_no_count():
    times_s = np.arange(101) * 0.005
    hz = 8000 + 4000 * times_s
    hz[40], hz[60], hz[0] = 12_000, np.nan, 0
    assert whistle_parameters(times_s, hz) == (8020, 10_000, 0, 0, 1)
    assert whistle_parameters([1.0], [5000]) == (5000, 5000, 0, 0, 1)
    assert whistle_parameters([1.0, 1.001], [5000, 5001]) == (5000, 5001, 0, 0, 1)
    assert np.isnan(whistle_parameters([], [])).all()


def test_a_table_of_lines_in_any_order():
    times_s = np.linspace(0, 1, 101)
    lines = [
        pd.DataFrame({"id": n, "time_s": times_s, "frequency_hz": f(times_s)}) for n, (f, _) in SHAPES.items()
    ]
    table = contour_parameters(pd.concat(lines).sample(frac=1, random_state=0))
    assert {name: tuple(table.loc[name])[2:] for name in SHAPES} == {n: c for n, (_, c) in SHAPES.items()}
    assert tuple(contour_parameters(lines[0][:0])) == PARAMETERS


def test_only_whistles_have_parameters_in_the_table_of_calls():
    scales = PRESETS["dolphin"]
    ratio, noise = np.full((201, len(scales.bins)), 5, np.float32), np.ones(len(scales.bins))
    bins = scales.places(SHAPES["three arches"][0](np.linspace(0, 1, 201)))
    calls = np.zeros(3, CALL)
    calls[0], calls["kind"][1:] = measure(ratio, bins, noise, scales, start=0, score=1), [PULSED, CLICKS]
    table = calls_table(calls, scales)[list(PARAMETERS)]
    assert table.iloc[0].tolist() == [7000, 7000, 5, 0, 3] and table[1:].isna().all(axis=None)
