"""Click trains as calls. A train can outlast any block, so each block reports its part."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import grey_opening

from dolphinlab.discovery import clicks
from dolphinlab.discovery.detection import LOUD_DB, Evidence
from dolphinlab.discovery.measurements import CALL, CLICKS, describe_band
from dolphinlab.discovery.scales import Scales
from dolphinlab.discovery.spectrogram import TILE_FRAMES, Sound

_FEWEST = 5  # clicks in a train


@dataclass
class Train:
    """A click train, or the part of one that lies in one block."""

    begins: bool
    first: float  # frames
    last: float
    count: int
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
    times = times[clicks.in_trains(times, evidence.broad_db[np.rint(times).astype(int)])]
    frames, begins, parts = np.rint(times).astype(int), clicks.train_starts(times), []
    for train in np.split(np.arange(len(times)), np.flatnonzero(begins)):
        if len(own := train[(frames[train] >= core.start) & (frames[train] < core.stop)]):
            ratio_sum = evidence.ratio[frames[own]].sum(axis=0, dtype=float)
            parts.append(
                Train(begins[own[0]], first + times[own[0]], first + times[own[-1]], len(own), ratio_sum)
            )
    return parts


def _record(sound: Sound, train: Train, noise: np.ndarray, scales: Scales) -> np.ndarray:
    call, middle = np.zeros((), CALL), (train.first + train.last) / 2
    call["start"], call["stop"], call["kind"] = round(train.first), round(train.last) + 1, CLICKS
    # A pace faster than the frames' shows in them as a slower one.
    fast_hz = pulse_rate_hz(sound, max(train.first, middle - 100), min(train.last, middle + 100), scales)
    counted_hz = (train.count - 1) / ((train.last - train.first) * scales.hop_s)
    call["click_rate_hz"] = fast_hz if fast_hz > 0.5 / scales.hop_s else counted_hz
    describe_band(call, train.ratio_sum / train.count - 1, noise[call["start"] // TILE_FRAMES], scales)
    call["sketch"][-1] = 2 * CLICKS
    return call


def train_calls(sound: Sound, parts: Iterable[Train], noise: np.ndarray, scales: Scales) -> np.ndarray:
    """The record of each whole train."""
    trains: list[Train] = []
    for part in parts:
        if part.begins or not trains:
            trains.append(part)
        else:
            train = trains[-1]
            train.last, train.count = part.last, train.count + part.count
            train.ratio_sum += part.ratio_sum
    return np.array(
        [_record(sound, train, noise, scales) for train in trains if train.count >= _FEWEST], CALL
    )
