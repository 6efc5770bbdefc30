"""Click trains as calls. A train can outlast any block, so each block reports its part."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import grey_opening

from dolphinlab.discovery.calls import clicks
from dolphinlab.discovery.calls.broad import LOUD_DB
from dolphinlab.discovery.calls.evidence import Evidence
from dolphinlab.discovery.calls.machines import is_sounder
from dolphinlab.discovery.calls.measurements import CALL, CLICKS, describe_band
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spectrogram import TILE_FRAMES, Sound

_HEARD_CLICKS, _ABRUPT = 12, 3.5  # see clicks.abruptness
_EVEN_CLICKS = 5  # a train of this many has a score of one half


@dataclass
class Train:
    """A click train, or the part of one that lies in one block."""

    begins: bool
    times: np.ndarray  # in frames, finer than one
    ratio_sum: np.ndarray


def pulse_rate_hz(sound: Sound, start: float, stop: float, scales: Scales) -> float:
    """`clicks.pulse_rate_hz` between two frames."""
    blocks = sound.blocks(*(int(frame * scales.hop_s * sound.rate_hz) for frame in (start, stop)))
    return clicks.pulse_rate_hz(np.concatenate([np.zeros(1, np.float32), *blocks]), sound.rate_hz, scales)


def train_parts(evidence: Evidence, core: range, first: int) -> list[Train]:
    """The trains within the frames `core` of evidence that starts at the recording's frame `first`."""
    times = clicks.find_clicks(evidence.broad_db)
    # The attacks of a run of loud calls are regular too, but they are no clicks.
    times = times[grey_opening(evidence.broad_db, 7)[np.rint(times).astype(int)] < LOUD_DB]
    if len(times) < 2:
        return []
    times = times[clicks.in_trains(times, evidence.broad_db[np.rint(times).astype(int)])]
    if not len(times):
        return []
    frames, begins, parts = np.rint(times).astype(int), clicks.train_starts(times), []
    for train in np.split(np.arange(len(times)), np.flatnonzero(begins)):
        if len(own := train[(frames[train] >= core.start) & (frames[train] < core.stop)]):
            ratio_sum = evidence.ratio[frames[own]].sum(axis=0, dtype=float)
            parts.append(Train(begins[own[0]], first + times[own], ratio_sum))
    return parts


def _record(sound: Sound, train: Train, noise: np.ndarray, scales: Scales) -> np.ndarray:
    call, count, (first, last) = np.zeros((), CALL), len(train.times), train.times[[0, -1]]
    call["start"], call["stop"], call["kind"] = round(first), round(last) + 1, CLICKS
    # A pace faster than the frames' shows in them as a slower one.
    middle = (first + last) / 2
    fast_hz = pulse_rate_hz(sound, max(first, middle - 100), min(last, middle + 100), scales)
    counted_hz = (count - 1) / ((last - first) * scales.hop_s)
    call["click_rate_hz"] = fast_hz if fast_hz > 0.5 / scales.hop_s else counted_hz
    describe_band(call, train.ratio_sum / count - 1, noise[call["start"] // TILE_FRAMES], scales)
    call["score"] = 1 - 0.5 ** (count / _EVEN_CLICKS)
    call["sketch"][-1] = 2 * CLICKS
    return call


def runs_together(click_rate_hz: np.ndarray, scales: Scales) -> np.ndarray:
    """Whether clicks come so quickly that the spectrogram cannot show them singly."""
    return click_rate_hz * 2 * scales.window_s > 1


def _crackles(sound: Sound, call: np.ndarray, train: Train, scales: Scales) -> bool:
    """Whether a train's beats are bursts of noise and no clicks. Quick ones cannot be heard singly."""
    if runs_together(call["click_rate_hz"], scales):
        return False
    size, some = (
        round(2 * scales.window_s * sound.rate_hz),
        train.times[len(train.times) // 4 :][:_HEARD_CLICKS],
    )
    firsts = (np.rint((some + 0.5) * scales.hop_s * sound.rate_hz).astype(int) - size // 2).clip(0)
    samples = np.concatenate([*sound.blocks(firsts[0], min(firsts[-1] + size, sound.frames)), np.zeros(size)])
    around = samples[(firsts - firsts[0])[:, None] + np.arange(size)]
    return clicks.abruptness(around, sound.rate_hz, scales) < _ABRUPT


def train_calls(
    sound: Sound, parts: Iterable[Train], noise: np.ndarray, scales: Scales
) -> tuple[np.ndarray, np.ndarray]:
    """The record of each whole train, and whether an echosounder or a propeller made it."""
    trains: list[Train] = []
    for part in parts:
        if part.begins or not trains:
            trains.append(part)
        else:
            trains[-1].times = np.r_[trains[-1].times, part.times]
            trains[-1].ratio_sum += part.ratio_sum
    trains = [train for train in trains if len(train.times) > 1]
    calls = np.array([_record(sound, train, noise, scales) for train in trains], CALL)
    made = [
        is_sounder(train.ratio_sum / len(train.times) - 1, train.times)
        or _crackles(sound, call, train, scales)
        for call, train in zip(calls, trains)
    ]
    return calls, np.array(made, bool)
