"""Cheap signs of a call in each frame. They spare the whistle map the empty sea (lesson 3)."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import grey_opening, uniform_filter1d

from dolphinlab.discovery.calls.ridges import LOG_BIAS_DB, REACH, contrast, ridges
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spectrogram import decibels

_TONE_DB = 4.8  # a ridge that stays this high may be a whistle
_TONE_FRAMES = 9
_BROAD_DB = 3.0  # and a level that stays this high may be a burst pulse
_SWELL_FRAMES, _SWELL_DB = 200, 4.0  # over the sea's own slow swell, which is this slow and no louder
_CHUNK = 256


@dataclass(frozen=True)
class Evidence:
    ratio: np.ndarray  # [frame, bin] power over background
    tone_db: np.ndarray  # the highest ridge
    level_db: np.ndarray  # the level of the loudest quarter of the band
    sustained_db: np.ndarray  # the same without clicks and snaps
    broad_db: np.ndarray  # the level of the typical bin, which one tone hardly lifts

    def stirring(self) -> np.ndarray:
        """The frames in which anything may be calling."""
        swell_db = grey_opening(self.sustained_db, _SWELL_FRAMES).clip(0, _SWELL_DB)
        tonal = uniform_filter1d(self.tone_db, _TONE_FRAMES) > _TONE_DB
        return tonal | (self.sustained_db > swell_db + _BROAD_DB)


def weigh(ratio: np.ndarray, scales: Scales) -> Evidence:
    """Gather the evidence from a spectrogram that is divided by its background."""
    tone_db, broad_db = np.empty((2, len(ratio)), np.float32)
    for start in range(0, len(ratio), _CHUNK):  # chunks stay in cache
        lead, part = min(start, REACH), slice(start, start + _CHUNK)
        cells_db = decibels(ratio[start - lead : part.stop + REACH])
        tone_db[part] = ridges(contrast(cells_db))[lead : lead + _CHUNK].max(axis=1)
        broad_db[part] = cells_db[lead : lead + _CHUNK].mean(axis=1) + LOG_BIAS_DB
    bins = np.arange(ratio.shape[1]) / ratio.shape[1]
    quarters = np.array([(low <= bins) & (bins < low + 1 / 4) for low in np.arange(7) / 8], np.float32)
    level_db = decibels((quarters / quarters.sum(axis=1, keepdims=True) @ ratio.T).max(axis=0))
    sustained_db = grey_opening(level_db, max(3, scales.frames(scales.min_call_s) // 2))
    return Evidence(ratio, tone_db, level_db, sustained_db, broad_db)
