"""A small learned map of where whistles' fundamentals are (lesson 3). `make whistle-map` trains it."""

from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from dolphinlab.discovery.sound.spans import join, runs

WEIGHTS = Path(__file__).parent / "weights"
STRIDE = 16  # the network halves its picture four times, so both sides are multiples of this
KIN = (1, 1 / 2, 1 / 3, 2)  # the network also sees these multiples of each cell's frequency
_AROUND = 24  # frames to each side of a sign of life, in which a whistle may go on faintly
_PART, _CONTEXT = 768, 32  # frames that are mapped at once, and that are added to each side
_BLANK = -9.0


class WhistleMap(NamedTuple):
    """What the network makes of each cell. All but the slope are log odds."""

    line: np.ndarray  # [frame, bin] a whistle's direct fundamental passes here
    slope: np.ndarray  # [frame, bin] the arcsinh of its bins per frame
    start: np.ndarray  # [frame / 2, bin / 2] a whistle starts here
    end: np.ndarray  # [frame / 2, bin / 2]
    pulsed: np.ndarray  # [frame / 2, bin / 2] a burst pulse sounds here


@cache
def network(name: str) -> Any:
    import onnxruntime  # slow to import, and not every command needs it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # our own threads fill the cores
    return onnxruntime.InferenceSession((WEIGHTS / f"{name}.onnx").read_bytes(), options)


@cache
def _kin_bins(first_bin: int, bins: int) -> np.ndarray:
    """[multiple, bin]: where each bin's kin lie, or `bins` where that is outside the band."""
    own = np.arange(bins + -bins % STRIDE)
    kin = np.rint(np.outer(KIN, own + first_bin)).astype(int) - first_bin
    return np.where((kin >= 0) & (kin < bins) & (own < bins), kin, bins)


def picture(ratio: np.ndarray, first_bin: int) -> np.ndarray:
    """The network's input as [multiple, frame, bin], from power over background.

    With the copies at other multiples, an overtone lies right on top of its fundamental.
    """
    frames, bins = ratio.shape
    level = np.zeros((frames + -frames % STRIDE, bins + 1), np.float32)
    level[:frames, :bins] = np.log(1 + ratio)
    return np.stack([level.take(kin, axis=1) for kin in _kin_bins(first_bin, bins)])


def whistle_map(ratio: np.ndarray, first_bin: int) -> WhistleMap:
    """The map of a spectrogram that is divided by its background, and whose frames overlap by half."""
    frames, bins = ratio.shape
    fine, coarse = network("map").run(None, {"picture": picture(ratio, first_bin)[None]})
    return WhistleMap(*fine[0, :, :frames, :bins], *coarse[0, :, : (frames + 1) // 2, : (bins + 1) // 2])


def map_where(wanted: np.ndarray, ratio: np.ndarray, first_bin: int, first_frame: int = 0) -> WhistleMap:
    """The map of a long stretch, computed only around the `wanted` frames and blank elsewhere.

    The parts are laid out by the recording's clock, on which `ratio` starts at `first_frame`.
    """
    frames, bins = ratio.shape
    fine = np.full((frames, bins), _BLANK, np.float32), np.zeros((frames, bins), np.float32)
    coarse = np.full((3, (frames + 1) // 2, (bins + 1) // 2), _BLANK, np.float32)
    near = np.logical_or.reduceat(maximum_filter1d(wanted, 2 * _AROUND + 1), np.arange(0, frames, STRIDE))
    for start, stop in (STRIDE * join(runs(near), gap=2)).clip(0, frames):
        clock = range(start + -(start + first_frame) % _PART, stop, _PART) if stop - start > _PART else ()
        for a, b in pairwise(sorted({start, *clock, stop})):
            first = max(start, a - _CONTEXT)
            part = whistle_map(ratio[first : min(stop, b + _CONTEXT)], first_bin)
            for whole, own in zip(fine, part[:2]):
                whole[a:b] = own[a - first : b - first]
            for whole, own in zip(coarse, part[2:]):
                whole[a // 2 : (b + 1) // 2] = own[(a - first) // 2 : (b - first + 1) // 2]
    return WhistleMap(*fine, *coarse)
