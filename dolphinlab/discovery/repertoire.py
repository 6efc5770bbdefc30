"""What `discover` learns, and how it is applied to a surveyed recording."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np

from dolphinlab.discovery.calls.excerpts import Recording, batches
from dolphinlab.discovery.calls.measurements import CLICKS
from dolphinlab.discovery.calls.survey import Progress, quietly
from dolphinlab.discovery.calltypes.catalogue import Catalogue
from dolphinlab.discovery.calltypes.cues import STEPS, Outline, combine, cues, drawn_line, outline
from dolphinlab.discovery.calltypes.founding import learn_catalogue
from dolphinlab.discovery.calltypes.naming import NONE_LABELLED, Labelled
from dolphinlab.discovery.calltypes.own_functions import Call, OwnFunction, own_description
from dolphinlab.discovery.patterns.decoding import JointModel, segments
from dolphinlab.discovery.patterns.features import floored, patch_features
from dolphinlab.discovery.patterns.forest import Forest
from dolphinlab.discovery.rejections import Rejections, features_of
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spans import join
from dolphinlab.discovery.sound.spectrogram import decibels
from dolphinlab.threads import in_threads

CLICK_TYPE = "clicks"
CROWDED_CONFIDENCE = 0.5  # what is left of it where a line may well pass from one voice to another
_SURE_CLICKS = 10  # the longer a pace is kept, the less can it be chance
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
    weights: dict  # of the cues, by name
    draws_whistles: bool  # a whistle is described by its traced line, and not by all that sounds in its box
    catalogue: Catalogue
    settings: dict  # with which it was learned; see Settings.record
    founders: np.ndarray = field(
        default_factory=lambda: np.empty(0, str)
    )  # ids of the calls that were grouped
    describer: OwnFunction | None = None  # in place of all cues
    click_type: str = CLICK_TYPE
    labelled: Labelled = NONE_LABELLED
    rejections: Rejections | None = None

    @property
    def dimensions(self) -> int:
        return self.axes.shape[1]

    def grouping(
        self, descriptions: np.ndarray, ids: np.ndarray, *, lumping: float, own_group: OwnFunction | None
    ) -> "Repertoire":
        """With the types that these calls fall into."""
        clean = self.draws_whistles and bool(len(self.call_codebook))  # a user's own function has no codebook
        catalogue = learn_catalogue(
            descriptions, ids, lumping=lumping, own_group=own_group, labelled=self.labelled, clean=clean
        )
        return replace(self, catalogue=catalogue, founders=ids)

    def describe(self, recording: Recording, call: int, ratio: np.ndarray) -> np.ndarray:
        """One call as [step, dimension]. `ratio` is its power over background."""
        if self.describer:
            whole = own_description(
                self.describer, as_call(recording, call, ratio, self.scales), len(self.centre)
            )
        else:
            seen = outline_of(recording, call, ratio, self.scales, drawn=self.draws_whistles)
            whole = combine(cues(seen, self.call_codebook, self.scales), self.weights)
        return ((whole - self.centre) @ self.axes).astype(np.float16)


def outline_of(recording: Recording, call: int, ratio: np.ndarray, scales: Scales, *, drawn: bool) -> Outline:
    """What the cues see: a whistle's own line if that is `drawn`, or else the call's box without others."""
    line = scales.places(recording.survey.line_hz(call))
    return outline(
        drawn_line(line, len(scales.bins)) if drawn and len(line) else recording.alone(call, ratio, scales)
    )


def as_call(recording: Recording, call: int, ratio: np.ndarray, scales: Scales) -> Call:
    """A call as a user's own function gets it."""
    return Call(decibels(recording.alone(call, ratio, scales)), recording.survey.line_hz(call).copy(), scales)


@dataclass(frozen=True)
class Transcript:
    """For each call of a survey, and for the recording, what a repertoire makes of it."""

    accepted: np.ndarray  # false where the forest takes the call for noise
    like_rejected: np.ndarray  # and true where it learned that from a review
    types: np.ndarray
    confidence: np.ndarray
    descriptions: np.ndarray
    patterns: np.ndarray  # rows of (start, stop, pattern)


def call_ids(name: str, calls: np.ndarray, scales: Scales) -> np.ndarray:
    """Names that depend only on a call's file, start and rank, and that no spreadsheet takes for numbers."""
    keys = (f"{name}|{call['start'] * scales.hop_s:.6f}|{call['rank']}" for call in calls)
    return np.array(["c" + hashlib.blake2b(key.encode(), digest_size=7).hexdigest() for key in keys], "U15")


def regions(recording: Recording, scales: Scales) -> np.ndarray:
    """The calls with a margin of noise, merged where they touch. Only there can a pattern lie."""
    spans = recording.spans(scales.frames(scales.pattern_s) // 2)
    spans[:, 1] = np.maximum.accumulate(spans[:, 1])
    merged = join(spans, gap=0)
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
    model = repertoire.patterns
    found = segments(model.decode(features), model.patterns.states) if model else np.empty((0, 3), int)
    accepted = np.ones(len(calls), bool)
    if repertoire.knows_noise and not repertoire.clips:
        signal, sounding = repertoire.forest.is_signal(features), image.max(axis=1) > 0
        accepted[:] = [
            (signal & sounding)[a:b].sum() >= _LEAST_SIGNAL * sounding[a:b].sum() for a, b in calls
        ]
    return found, accepted


def _within(patterns: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The patterns that touch these calls. A snap beside a call may fit one too, but is no part of it."""
    ended = np.searchsorted(np.sort(spans[:, 1]), patterns[:, 0], "right")
    return patterns[np.searchsorted(spans[:, 0], patterns[:, 1]) > ended]


def transcribe(recording: Recording, repertoire: Repertoire, *, progress: Progress = quietly) -> Transcript:
    """Decode a recording into patterns, and give each of its calls a type."""
    scales, calls, spans = repertoire.scales, recording.survey.calls, recording.spans()
    accepted, clicks = np.ones(len(calls), bool), calls["kind"] == CLICKS
    like_rejected = np.zeros(len(calls), bool)
    descriptions = np.zeros((len(calls), STEPS, repertoire.dimensions), np.float16)
    types = np.where(clicks, repertoire.click_type, "").astype(object)
    counts = np.nan_to_num(calls["click_rate_hz"]) * np.ptp(spans, axis=1) * scales.hop_s
    confidence = 1 - np.exp(-counts / _SURE_CLICKS)

    starts, reached = spans[:, 0].copy(), np.maximum.accumulate(spans[:, 1])

    def work(batch: np.ndarray) -> np.ndarray:
        patterns, (first, last) = [], np.searchsorted(starts, [batch[0, 0], batch[-1, 1]])
        for (start, stop), ratio in zip(batch, recording.excerpts(batch, scales)):
            touching = np.arange(np.searchsorted(reached, start, "right"), np.searchsorted(starts, stop))
            touching = touching[spans[touching, 1] > start]
            found, verdicts = _decode(ratio, (spans[touching] - start).clip(0), repertoire)
            patterns.append(found + np.array([start, start, 0]))
            for i, verdict in zip(touching, verdicts):
                if spans[i, 0] >= start:  # a call that began in an earlier region is done
                    accepted[i] = verdict
                    if not clicks[i]:
                        descriptions[i] = repertoire.describe(recording, i, ratio[slice(*spans[i] - start)])
        voiced = first + np.flatnonzero(~clicks[first:last])
        types[voiced], confidence[voiced] = repertoire.catalogue.assign(descriptions[voiced])
        if repertoire.rejections and not repertoire.clips:
            own = slice(first, last)
            like_rejected[own] = repertoire.rejections.refuses(features_of(calls[own], descriptions[own]))
        return np.concatenate(patterns)

    parts = list(batches(regions(recording, scales), scales))
    patterns = [np.empty((0, 3), int), *progress(in_threads(work, parts), "Decoding", len(parts))]
    confidence[calls["crowded"]] *= CROWDED_CONFIDENCE
    accepted &= ~like_rejected
    found = _within(np.concatenate(patterns), spans[accepted])
    return Transcript(accepted, like_rejected, types.astype(str), confidence, descriptions, found)
