"""What `discover` learns, and how it is applied to a surveyed recording."""

import hashlib
from dataclasses import dataclass

import numpy as np

from dolphinlab.discovery.catalogue import Catalogue
from dolphinlab.discovery.decoding import JointModel, segments
from dolphinlab.discovery.description import STEPS, combine, cues, outline
from dolphinlab.discovery.detection import join
from dolphinlab.discovery.excerpts import Recording, batches
from dolphinlab.discovery.features import floored, patch_features
from dolphinlab.discovery.forest import Forest
from dolphinlab.discovery.measurements import CLICKS
from dolphinlab.discovery.scales import Scales
from dolphinlab.discovery.survey import Progress, quietly
from dolphinlab.threads import in_threads

CLICK_TYPE = "clicks"
_LONGEST_REGION = 20_000  # frames that are decoded in one piece
_LEAST_SIGNAL = 0.3  # of a call's sounding frames, the share that a forest taught with noise must accept


@dataclass(frozen=True)
class Repertoire:
    scales: Scales
    clips: bool  # each file is one call
    codebook: np.ndarray
    forest: Forest
    knows_noise: bool  # the user gave examples of noise, so the forest may turn calls down
    patterns: JointModel | None
    call_codebook: np.ndarray
    centre: np.ndarray
    axes: np.ndarray
    catalogue: Catalogue
    click_type: str = CLICK_TYPE

    def describe(self, ratio: np.ndarray) -> np.ndarray:
        """One call as [step, dimension], from its power over background."""
        whole = combine(cues(outline(ratio), self.call_codebook, self.scales))
        return ((whole - self.centre) @ self.axes).astype(np.float16)


@dataclass(frozen=True)
class Transcript:
    """For each call of a survey, and for the recording, what a repertoire makes of it."""

    accepted: np.ndarray  # false where the forest takes the call for noise
    types: np.ndarray
    confidence: np.ndarray
    descriptions: np.ndarray
    patterns: np.ndarray  # rows of (start, stop, pattern)


def call_ids(name: str, calls: np.ndarray, scales: Scales) -> np.ndarray:
    """Names that depend only on a call's file, start and kind, and that no spreadsheet takes for numbers."""
    keys = (f"{name}|{call['start'] * scales.hop_s:.6f}|{call['kind'] == CLICKS}" for call in calls)
    return np.array(["c" + hashlib.blake2b(key.encode(), digest_size=7).hexdigest() for key in keys], "U15")


def regions(recording: Recording, scales: Scales) -> np.ndarray:
    """The calls with a margin of noise, merged where they touch. Only there can a pattern lie."""
    spans = recording.spans(scales.frames(scales.pattern_s) // 2)
    spans[:, 1] = np.maximum.accumulate(spans[:, 1])
    merged = join(spans, spans[1:, 0] <= spans[:-1, 1])
    pieces = [
        (a, min(a + _LONGEST_REGION, stop))
        for start, stop in merged
        for a in range(start, stop, _LONGEST_REGION)
    ]
    return np.array(pieces, int).reshape(-1, 2)


def _decode(ratio: np.ndarray, calls: np.ndarray, repertoire: Repertoire) -> tuple[np.ndarray, np.ndarray]:
    """The patterns in a region, and which of its calls, as (start, stop) within it, the forest accepts."""
    image = floored(ratio)
    features = patch_features(image, repertoire.codebook)
    found = segments(repertoire.patterns.decode(features)) if repertoire.patterns else np.empty((0, 3), int)
    accepted = np.ones(len(calls), bool)
    if repertoire.knows_noise and not repertoire.clips:
        signal, sounding = repertoire.forest.signal_probability(features) > 0.5, image.max(axis=1) > 0
        accepted[:] = [
            (signal & sounding)[a:b].sum() >= _LEAST_SIGNAL * sounding[a:b].sum() for a, b in calls
        ]
    # A snap beside a call may fit a pattern too, but it is no part of one.
    inside = np.zeros(len(image) + 1, bool)
    for start, stop in calls[accepted]:
        inside[start:stop] = True
    return found[[inside[start:stop].any() for start, stop, _ in found]], accepted


def transcribe(recording: Recording, repertoire: Repertoire, *, progress: Progress = quietly) -> Transcript:
    """Decode a recording into patterns, and give each of its calls a type."""
    scales, calls, spans = repertoire.scales, recording.survey.calls, recording.spans()
    accepted, clicks = np.ones(len(calls), bool), calls["kind"] == CLICKS
    descriptions = np.zeros((len(calls), STEPS, repertoire.axes.shape[1]), np.float16)
    types = np.where(clicks, repertoire.click_type, "").astype(object)
    counts = np.nan_to_num(calls["click_rate_hz"]) * np.ptp(spans, axis=1) * scales.hop_s
    confidence = 1 - np.exp(-counts / 10)  # the longer a pace is kept, the less can it be chance

    starts, reached = spans[:, 0].copy(), np.maximum.accumulate(spans[:, 1])

    def work(batch: np.ndarray) -> np.ndarray:
        patterns, (first, last) = [], np.searchsorted(starts, [batch[0, 0], batch[-1, 1]])
        for (start, stop), ratio in zip(batch, recording.excerpts(batch, scales)):
            touching = np.arange(np.searchsorted(reached, start, "right"), np.searchsorted(starts, stop))
            touching = touching[spans[touching, 1] > start]
            found, verdicts = _decode(ratio, (spans[touching] - start).clip(0), repertoire)
            patterns.append(found + np.array([start, start, 0]))
            for i, verdict in zip(touching, verdicts):
                if spans[i, 0] >= start:
                    accepted[i] = verdict
                    descriptions[i] = 0 if clicks[i] else repertoire.describe(ratio[slice(*spans[i] - start)])
        voiced = first + np.flatnonzero(~clicks[first:last])
        types[voiced], confidence[voiced] = repertoire.catalogue.assign(descriptions[voiced])
        return np.concatenate(patterns)

    parts = list(batches(regions(recording, scales), scales))
    patterns = [np.empty((0, 3), int), *progress(in_threads(work, parts), "Decoding", len(parts))]
    confidence[calls["overlap"]] /= 2  # at best, the type is that of one of the whistles
    return Transcript(accepted, types.astype(str), confidence, descriptions, np.concatenate(patterns))
