"""The standard parameters of a whistle, from its line alone."""

import numpy as np
import pandas as pd
from numba import njit

PARAMETERS = ("start_hz", "end_hz", "inflections", "steps", "loops")
_GRID_S = 0.005  # lines are measured at this spacing, however they were sampled
_MOST_POINTS = 20_000
_LEAST_TURN = np.log(1.03)  # a smaller rise or fall is jitter
_LEAST_STEP = np.log(1.10)  # as in ROCCA (Oswald et al. 2007)
_STEP_S = 0.02
_LEAST_LOOP = np.log(1.10)
_LOOP_SHARE = 0.6  # of the widest sweep


def _without_spikes(pitch: np.ndarray) -> np.ndarray:
    """A running median of three, which leaves slopes and steps as they are."""
    smooth, before, after = pitch.copy(), pitch[:-2], pitch[2:]
    smooth[1:-1] = np.minimum(np.maximum(pitch[1:-1], np.minimum(before, after)), np.maximum(before, after))
    return smooth


@njit(cache=True, nogil=True)
def _sweeps(pitch: np.ndarray, least: float) -> np.ndarray:
    """The size of each rise (positive) and fall in turn. One ends where the line goes back by `least`."""
    sizes, count = np.empty(len(pitch)), 0
    low = high = pitch[0]
    for value in pitch:
        low, high = min(low, value), max(high, value)
        direction = sizes[count - 1] if count else 0.0
        if direction >= 0 and high - value >= least:
            count, low, direction = count + 1, value, -1.0
        elif direction <= 0 and value - low >= least:
            count, high, direction = count + 1, value, 1.0
        if count:
            sizes[count - 1] = np.sign(direction) * (high - low)
    return sizes[:count]


@njit(cache=True, nogil=True)
def _steps(pitch: np.ndarray, span: int) -> int:
    """Jumps within `span` points. A steep sweep is none: the line must be much flatter on both sides."""
    count, t = 0, span
    while t + 2 * span < len(pitch):
        jump = abs(pitch[t + span] - pitch[t])
        beside = max(abs(pitch[t] - pitch[t - span]), abs(pitch[t + 2 * span] - pitch[t + span]))
        is_step = jump >= _LEAST_STEP and beside < jump / 3
        count += is_step
        t += span if is_step else 1
    return count


def _counts(times_s: np.ndarray, hz: np.ndarray) -> tuple[int, int, int]:
    length_s = times_s[-1] - times_s[0]
    if length_s <= 0:
        return 0, 0, 1
    grid_s = np.linspace(times_s[0], times_s[-1], min(round(length_s / _GRID_S) + 1, _MOST_POINTS))
    pitch = _without_spikes(np.interp(grid_s, times_s, np.log(hz)))
    sweeps = _sweeps(pitch, _LEAST_TURN)
    widest = np.abs(sweeps).max() if len(sweeps) else 0.0
    wide = _sweeps(pitch, max(_LEAST_LOOP, _LOOP_SHARE * widest))
    step_s = max(_STEP_S, length_s / (len(times_s) - 1))  # a coarse line shows nothing quicker
    return max(len(sweeps) - 1, 0), _steps(pitch, round(step_s / _GRID_S)), max((len(wide) + 1) // 2, 1)


def whistle_parameters(times_s: np.ndarray, hz: np.ndarray) -> tuple[float, ...]:
    """The PARAMETERS of one line, whose times rise at any spacing. All are NaN if it has no point.

    inflections: changes between rising and falling, each by 3% or more.
    steps: jumps of 10% or more within 20 ms, between flatter stretches.
    loops: how often the widest sweep, up or down, is made again to 60% of its size; at least 1.
    """
    times_s, hz = np.asarray(times_s, float), np.asarray(hz, float)
    traced = np.isfinite(times_s) & np.isfinite(hz) & (hz > 0)
    if not traced.any():
        return (np.nan,) * len(PARAMETERS)
    times_s, hz = times_s[traced], hz[traced]
    return (float(hz[0]), float(hz[-1]), *map(float, _counts(times_s, hz)))


def contour_parameters(contours: pd.DataFrame) -> pd.DataFrame:
    """The PARAMETERS of each line in a table of `id, time_s, frequency_hz`, indexed by `id`."""
    ordered = contours.sort_values("time_s", kind="stable")
    times_s, hz = ordered["time_s"].to_numpy(float), ordered["frequency_hz"].to_numpy(float)
    lines = ordered.groupby("id").indices
    rows = [whistle_parameters(times_s[points], hz[points]) for points in lines.values()]
    return pd.DataFrame(rows, pd.Index(list(lines), name="id"), PARAMETERS, dtype=float)
