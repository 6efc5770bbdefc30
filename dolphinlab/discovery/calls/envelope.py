"""Where one syllable ends and the next begins, also if the sound never dies away between them (lesson 3).

How deep a gap is depends on the animal and on the room, so each dip is judged by the others around it.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spectrogram import TILE_FRAMES, background_tiles, decibels

GAP_SHARE = 0.47  # of the size of the usual gap nearby, which a dip needs to be a gap itself
_SILENT_DB = 3.0  # below this, the envelope is the noise's own
_LEAST_DEPTH_DB = 4.0
# Widths are counted in shortest calls, and a dip's size is its depth in decibels times its width.
_PAUSE, _SHOULDERS = 3, 10  # a wider dip is a pause between songs; a dip's depth is taken within this
_LEAST_SIZE, _PLAIN_SIZE = 3.0, 30.0
_PLAIN_GAPS = 3  # are assumed everywhere, so that a lone call is not cut at its own deepest dip


def envelope(power: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Each frame's mean power over background in decibels. `noise` has a row for each tile."""
    tiles = (power[start : start + TILE_FRAMES] for start in range(0, len(power), TILE_FRAMES))
    ratio = np.concatenate([(tile / own).mean(axis=1) for tile, own in zip(tiles, noise)])
    return np.maximum(uniform_filter1d(decibels(np.maximum(ratio, 1)), 3), _SILENT_DB)


def _usual_size(sizes: np.ndarray) -> float:
    """The median in which each dip counts by its size, so that the many ripples count for little."""
    ordered = np.sort(np.r_[sizes, [_PLAIN_SIZE] * _PLAIN_GAPS])
    return ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]


def gaps(envelope_db: np.ndarray, scales: Scales, share: float = GAP_SHARE) -> np.ndarray:
    """The (start, stop) of the bottom of each dip that parts two calls."""
    from scipy.signal import find_peaks, peak_prominences, peak_widths  # slow to import

    shortest, bridged = max(2, scales.frames(scales.min_call_s)), scales.frames(scales.gap_s)
    places = find_peaks(-envelope_db, plateau_size=(1, _PAUSE * shortest))[0]
    shape = peak_prominences(-envelope_db, places, wlen=_SHOULDERS * shortest)
    depths_db, widths = shape[0], peak_widths(-envelope_db, places, prominence_data=shape)[0]
    sizes, in_song = depths_db * widths / shortest, widths < _PAUSE * shortest

    around = background_tiles(scales) * TILE_FRAMES // 3  # a block's margin holds all that a call depends on
    found = []
    for dip in np.flatnonzero((depths_db >= _LEAST_DEPTH_DB) & (sizes >= _LEAST_SIZE) & (widths > bridged)):
        near = slice(*np.searchsorted(places, [places[dip] - around, places[dip] + around]))
        if sizes[dip] >= min(share * _usual_size(sizes[near][in_song[near]]), _PLAIN_SIZE):
            start = max(0, places[dip] - bridged // 2)
            found.append((start, start + bridged + 1))
    return np.array(found, int).reshape(-1, 2)
