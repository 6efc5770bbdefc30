"""Calls that are no single line: burst pulses, and the syllables of an animal with one voice (lesson 3)."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.special import expit

from dolphinlab.discovery.calls.envelope import GAP_SHARE, gaps
from dolphinlab.discovery.calls.evidence import Evidence
from dolphinlab.discovery.calls.ridges import REACH, contrast, ridges
from dolphinlab.discovery.calls.whistles import Whistle
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spans import cut, join, runs
from dolphinlab.discovery.sound.spectrogram import decibels

LOUD_DB = 6.0  # a frame this far above the background may be part of a call
SURE_DB = 7.5  # a call that stays this loud for min_call_s has a score of one half
TAIL_DB = 20.0  # this far below the level that a call holds, its end is only its reverberation
_SMEAR_DB = 15.0  # a sound this loud leaks into the silence beside it
_BESIDE_DB = 9.0  # so there, only this level counts
_PULSING = 0.4  # the map's chance from which a frame may be part of a burst pulse
_DOUBT = 3  # the map is quick to take a surge for a burst pulse, so a score of one half needs 79%
_LASTING = 0.33  # the correlation between a call's successive spectra
_FAINT_DB, _LASTING_IF_FAINT = 12.0, 0.5
_TONE_SHARE = 0.2  # of a frame's power in one bin, which no noise has
_RIDGE_DB = 7.2  # above this, a ridge is surely part of a clip's call

Span = tuple[int, int, float]  # start, stop and score


def _calls(sounding: np.ndarray, strength: np.ndarray, scales: Scales, first: int) -> Iterator[slice]:
    for start, stop in join(runs(sounding), scales.frames(scales.gap_s)):
        for a, b in cut(strength[start:stop], scales, first + start):
            if b - a >= max(2, scales.frames(scales.min_call_s)):
                yield slice(start + a, start + b)


def bursts(pulsing: np.ndarray, scales: Scales, first: int) -> list[Span]:
    """The burst pulses, from each frame's chance of one on the map."""
    chance = uniform_filter1d(pulsing, 3)
    return [
        (at.start, at.stop, chance[at].mean() ** _DOUBT)
        for at in _calls(chance > _PULSING, chance, scales, first)
    ]


def syllables(
    evidence: Evidence,
    envelope_db: np.ndarray,
    whistles: Sequence[Whistle],
    scales: Scales,
    first: int,
    *,
    gap_share: float = GAP_SHARE,
) -> list[Span]:
    """The stretches that are loud or whistled, parted at their gaps, for an animal with one voice."""
    shortest, sustained_db = max(2, scales.frames(scales.min_call_s)), evidence.sustained_db
    whistled = np.zeros(len(sustained_db))
    for whistle in whistles:
        own = whistled[whistle.start : whistle.stop]
        np.maximum(own, whistle.score, out=own)
    smeared = maximum_filter1d(sustained_db, 4 * REACH + 1) > _SMEAR_DB
    sounding = np.where(smeared, sustained_db > _BESIDE_DB, (sustained_db > LOUD_DB) | (whistled > 0))
    for start, stop in gaps(envelope_db, scales, gap_share):
        sounding[start:stop] = False
    chance = np.maximum(whistled * sounding, expit(sustained_db - SURE_DB))
    spans = []
    for at in _calls(sounding, sustained_db, scales, first):
        direct = at.start + np.flatnonzero(envelope_db[at] > np.sort(envelope_db[at])[-shortest] - TAIL_DB)
        if direct[-1] + 1 - direct[0] >= shortest:
            spans.append((direct[0], direct[-1] + 1, np.sort(chance[at])[-shortest]))
    return spans


def rustles(ratio: np.ndarray, scales: Scales) -> bool:
    """Whether a sound has no lasting spectrum, like a splash or a wing beat."""
    if np.median(ratio.max(axis=1) / ratio.sum(axis=1)) > _TONE_SHARE:  # a quick sweep does not last either
        return False
    shape = decibels(np.maximum(ratio, 1))
    shape -= shape.mean(axis=1, keepdims=True)
    shape /= np.linalg.norm(shape, axis=1, keepdims=True) + 1e-6
    apart = min(scales.frames(scales.window_s), len(shape) - 1)  # frames that share no samples
    # Loudness alone speaks for a syllable, so a faint one needs a firmer spectrum than a mapped burst does.
    faint = scales.voices == 1 and 10 * np.log10(ratio.mean()) < _FAINT_DB
    return np.median(np.vecdot(shape[apart:], shape[:-apart])) < (_LASTING_IF_FAINT if faint else _LASTING)


def main_span(evidence: Evidence) -> slice:
    """The frames of a clip that hold its call: those with all but the faint ends of its ridges."""
    weight = np.maximum(ridges(contrast(decibels(evidence.ratio))) - _RIDGE_DB, 0).sum(axis=1)
    weight += np.maximum(evidence.broad_db - LOUD_DB, 0)
    total = np.cumsum(weight + 1e-6, dtype=float)
    start, stop = np.searchsorted(total, np.array([0.01, 0.99]) * total[-1])
    return slice(start, stop + 1)
