"""A whole call as a short sequence that DTW can compare: its shape, pitch, place and length (lesson 6)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from dolphinlab.discovery.calls.ridges import LOG_BIAS_DB, contrast
from dolphinlab.discovery.patterns.features import FLOOR_DB, patch_features, smoothed
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spectrogram import decibels

STEPS = 24  # every call is stretched to this many
# Each cue has a fixed scale, so a distance means the same in every study.
WEIGHTS = {"shape": 1.0, "texture": 0.8, "pitch": 0.28, "place": 0.4, "lines": 0.27, "length": 0.25}
_DRAWN_RATIO = 100  # a drawn line's power over background
_DRAWN_BINS, _SMEAR = 0.7, 0.4  # its width, and what each bin per frame of slope adds to that
_LINE_DB = 3.0  # contrast below this is noise
_CLICK_FRAMES = 5  # a broad sound that is briefer is a click or a snap
_PITCHES, _LOWEST_PITCH_BINS = 300, 2.5  # that the combs try
_PITCH_CLASSES, _CLASS_WIDTH = 32, 0.07  # the width is in log frequency
_TREND_BINS = 21  # a comb's mean over this many bins is taken out, so that a broad sound fits none
_FAINT = 0.1  # of the call's mean power; a weaker frame says little about pitch
_PLACE_BANDS, _PLACE_WIDTH = 24, 1.0  # the width is in spacings between bands
_LINE_BANDS, _LINE_WIDTH = 64, 0.6
_TINY = 1e-6  # keeps silence from dividing by zero


@dataclass(frozen=True)
class Outline:
    """Two images of a call, as [frame, bin] at half the frame rate."""

    level: np.ndarray  # decibels above the floor
    lines: np.ndarray  # decibels above the neighbouring bins

    @property
    def image(self) -> np.ndarray:
        """What the call's patches are cut from. At half the resolution, a patch sees twice as far."""
        both = (self.level + self.lines) / 2
        return np.maximum(both[:, :-1:2], both[:, 1::2])


def drawn_line(line: np.ndarray, bins: int) -> np.ndarray:
    """Power over background as it would be for a whistle that sounds alone, pure and evenly loud.

    Where calls overlap, a whistle's box holds other sounds too, so this is described in its place.
    """
    slopes = np.gradient(line) if len(line) > 1 else np.zeros(1)
    widths = np.hypot(_DRAWN_BINS, _SMEAR * slopes).astype(np.float32)[:, None]
    away = (np.arange(bins, dtype=np.float32) - line.astype(np.float32)[:, None]) / widths
    return 1 + _DRAWN_RATIO * _DRAWN_BINS / widths * np.exp(-0.5 * np.minimum(away**2, 50))


def outline(ratio: np.ndarray) -> Outline:
    """Take the clicks and snaps out of a call's power over background, and draw what is left."""
    broad_db = np.maximum(decibels(ratio).mean(axis=1) + LOG_BIAS_DB, 0)
    brief_db = broad_db - maximum_filter1d(minimum_filter1d(broad_db, _CLICK_FRAMES), _CLICK_FRAMES)
    cells_db = decibels(smoothed(ratio * 10 ** (-brief_db[:, None] / 10)))
    level, lines = np.maximum(cells_db - FLOOR_DB, 0), np.maximum(contrast(cells_db) - _LINE_DB, 0)
    return Outline(_half_rate(level), _half_rate(lines))


def _half_rate(image: np.ndarray) -> np.ndarray:
    """The mean of each pair of frames."""
    return (image[:-1:2] + image[1::2]) / 2 if len(image) > 1 else image


@cache
def _stretcher(frames: int) -> np.ndarray:
    """[step, frame]: each frame's share in each step."""
    edges = np.linspace(0, frames, STEPS + 1)
    overlap = np.diff((edges[:, None] - np.arange(frames)).clip(0, 1), axis=0)
    return (overlap * STEPS / frames).astype(np.float32)


def stretch(sequence: np.ndarray) -> np.ndarray:
    """Average a sequence of any length into STEPS equal parts."""
    return _stretcher(len(sequence)) @ sequence


def _bumps(positions: np.ndarray, centres: np.ndarray, width: float) -> np.ndarray:
    # Rounding leaves no subnormal numbers, which would slow every product.
    return np.exp(-0.5 * ((positions[:, None] - centres) / width) ** 2).round(4).astype(np.float32)


@cache
def _bands(bins: int, count: int, width: float) -> np.ndarray:
    return _bumps(np.arange(bins), np.linspace(0, bins - 1, count), width * bins / count)


@cache
def _combs(scales: Scales) -> tuple[np.ndarray, np.ndarray]:
    """A comb with teeth on the harmonics of each of many pitches, and their pooling into classes."""
    bins = np.array(scales.bins)[:, None]
    pitches = np.geomspace(_LOWEST_PITCH_BINS, len(bins) / 2, _PITCHES)
    combs = np.cos(2 * np.pi * bins / pitches) * (bins > pitches / 2)
    combs -= uniform_filter1d(combs, _TREND_BINS, axis=0)
    classes = np.geomspace(pitches[0], pitches[-1], _PITCH_CLASSES)
    pooling = _bumps(np.log(pitches), np.log(classes), _CLASS_WIDTH)
    return combs.astype(np.float32), pooling / pooling.sum(axis=0)


def _norms(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(rows, rows))[:, None] + np.float32(_TINY)


def cues(call: Outline, codebook: np.ndarray, scales: Scales) -> dict[str, np.ndarray]:
    """Each cue as [step, dimension]."""
    shape = stretch(patch_features(call.image, codebook))
    shape /= _norms(shape)
    combs, pooling = _combs(scales)
    power = np.vecdot(call.lines, call.lines)[:, None]
    fit = np.maximum(call.lines @ combs, 0) ** 2 / (power + _FAINT * power.mean() + _TINY)
    bands = _bands(len(combs), _PLACE_BANDS, _PLACE_WIDTH)
    place, level = stretch(call.lines**2) @ bands, stretch(call.level**2) @ bands
    lines = stretch(call.lines) @ _bands(len(combs), _LINE_BANDS, _LINE_WIDTH)
    return {
        "shape": shape,
        # Warping forgets how long each shape lasts; the mean over the call remembers.
        "texture": shape.mean(axis=0, keepdims=True).repeat(STEPS, axis=0),
        "pitch": np.sqrt(stretch(fit) @ pooling),
        # Against the whole level, so that a noisy call, whose colour varies with effort, says little here.
        "place": place / (np.maximum(_norms(place), _norms(level)) + 1),
        "lines": lines / _norms(lines),
        "length": np.full((STEPS, 1), np.log(len(call.level)), np.float32),
    }


def combine(parts: Mapping[str, np.ndarray], weights: Mapping[str, float] = WEIGHTS) -> np.ndarray:
    """The weighted cues side by side."""
    return np.concatenate([np.float32(weight) * parts[name] for name, weight in weights.items()], axis=-1)


def principal_axes(points: np.ndarray, count: int = 30) -> tuple[np.ndarray, np.ndarray]:
    """A centre, and the directions in which these [..., dimension] differ most, widest first."""
    rows = points.reshape(-1, points.shape[-1]).astype(float)
    centre = rows.mean(axis=0)
    axes = np.linalg.eigh((rows - centre).T @ (rows - centre)).eigenvectors[:, ::-1][:, :count]
    largest = axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]
    axes *= np.sign(largest)  # so that a small change in the points flips no axis
    return centre.astype(np.float32), axes.astype(np.float32)
