"""Telling an instrument's tones from calls: no animal holds a pitch, or keeps time, so exactly."""

import numpy as np

from dolphinlab.discovery.calls.measurements import beneath
from dolphinlab.discovery.sound.scales import Scales

_EXACT = 0.001  # of its pitch, an electronic tone drifts by less than this
_HELD_S = 0.1  # a bird can hold a briefer note as exactly
_FLAT_BINS = 0.3  # and a ping by less than this
_FLAT_LINE_BINS = 2.0  # a line with a wider range needs no closer look
_ERRORS = 4.0  # standard errors that chance may put between two quarters
_EDGE = 2  # frames at each end, in which a tone's onset spreads over the band
_BEATS = 4  # pings at equal intervals that give a clock away
_JITTER_FRAMES = 3
_NARROW = 0.15  # of the band; an animal's clicks are broader
_TICK_FRAMES = 0.2  # the error with which a click is timed
_FEWEST_FRAMES = 12  # fewer cannot show that a pitch is held


def drift_bins(ratio: np.ndarray, bins: np.ndarray) -> float:
    """How far the pitch beneath a line moves between its quarters, beyond what noise explains."""
    ordered, tenth = np.sort(bins), len(bins) // 10
    if len(bins) < _FEWEST_FRAMES or ordered[-1 - tenth] - ordered[tenth] > _FLAT_LINE_BINS:
        return np.inf
    centres = beneath(ratio, bins)[1][_EDGE:-_EDGE]
    scatter = np.median(np.abs(centres[2:] - centres[:-2]))  # of frames that share no samples
    pitches = [np.median(part) for part in np.array_split(centres, 4)]
    return float(np.ptp(pitches) - _ERRORS * scatter / np.sqrt(len(centres) / 4))


def _on_the_clock(starts: np.ndarray) -> np.ndarray:
    """Which of these onsets are in a run of _BEATS at equal intervals."""
    timed = np.zeros(len(starts), bool)
    for i in range(len(starts) - _BEATS + 1):
        timed[i : i + _BEATS] |= np.ptp(np.diff(starts[i : i + _BEATS])) <= _JITTER_FRAMES
    return timed


def instruments(calls: np.ndarray, drifts_bins: np.ndarray, scales: Scales) -> np.ndarray:
    """Which of a recording's calls are calibration tones or a pinger's pings."""
    pitches = calls["peak_hz"] * scales.window_s
    held = (calls["stop"] - calls["start"]) * scales.hop_s >= _HELD_S
    made = held & (drifts_bins < np.minimum(_EXACT * pitches, _FLAT_BINS))
    flat = np.flatnonzero(drifts_bins < _FLAT_BINS)
    for pitch in np.unique(np.rint(pitches[flat])):
        alike = flat[np.abs(pitches[flat] - pitch) < 1]
        made[alike] |= _on_the_clock(calls["start"][alike])
    return made


def is_sounder(excess: np.ndarray, times: np.ndarray) -> bool:
    """Whether clicks with this mean spectrum, at these frames, have one pitch and a clock's rhythm."""
    narrow = np.mean(excess > excess.max() / 10) < _NARROW
    intervals = np.diff(times)
    return bool(narrow) and np.median(np.abs(intervals - np.median(intervals))) < _TICK_FRAMES
