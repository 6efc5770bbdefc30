"""Tracing and measuring the calls that a person has boxed. Each box gives exactly one call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import grey_opening

from dolphinlab.discovery.calls.best_path import complete_line, is_pure, supported, tone_gains
from dolphinlab.discovery.calls.evidence import Evidence, weigh
from dolphinlab.discovery.calls.excerpts import Recording, batches
from dolphinlab.discovery.calls.measurements import CALL, erase_line, leading_line, measure
from dolphinlab.discovery.calls.survey import (
    BLOCK_CELLS,
    Progress,
    Survey,
    mark_overlaps,
    quietly,
)
from dolphinlab.discovery.calls.trains import Train, runs_together, train_calls, train_parts
from dolphinlab.discovery.calls.whistles import Whistle, trace
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spans import depth
from dolphinlab.discovery.sound.spectrogram import (
    TILE_FRAMES,
    Sound,
    background,
    background_tiles,
    clip_background,
    frame_count,
    power_ratio,
    read_spectrogram,
)
from dolphinlab.errors import InputError
from dolphinlab.threads import in_threads

_CONTEXT = 64  # frames to each side of a box, in which the map sees where a line comes from
_MOST_CELLS = 2_000_000  # a longer box is no whistle, and is measured on its first so many cells
_SLACK_BINS = 2  # by which a line may miss the band or a pin
_INSIDE = 0.7  # of a line's frames in a box, this share must lie in the band
_TRACED = 0.4  # a box is a whistle if lines cover this share of it
_FITS_OVER_PULSES, _FITS_OVER_CLICKS = 0.6, 0.35  # and over these sounds, only if one fits the box so well
_LINE_DB = 6.0  # what a path gains in a frame by keeping to any traced line
_PURE_ALONE, _PURE_IN_CHORUS = 0.7, 0.3  # of a box's power, what a path holds if it follows a tone
_FILLED = 4.0  # times the background, in a quarter of a box's band
_SOUNDING = 2.0  # times the background, in the mean of a box's band
_SURE_TONE_DB = 20.0
_MOST_TOGETHER = np.iinfo(CALL["rank"]).max


class Box(NamedTuple):
    """Without a band, a box spans all that is analysed."""

    onset_s: float
    offset_s: float
    low_hz: float = np.nan
    high_hz: float = np.nan

    def span(self, scales: Scales, frames: int) -> tuple[int, int]:
        """The start and stop among a recording's frames, at least one apart."""
        start = min(max(0, scales.frames(self.onset_s)), frames - 1)
        return start, min(max(start + 1, scales.frames(self.offset_s)), frames)

    def band(self, scales: Scales) -> slice:
        """The bins, at least one."""
        top = len(scales.bins) - 1
        low, high = scales.places(np.array([self.low_hz, self.high_hz], float))
        low, high = np.rint(np.clip([np.nan_to_num(low), np.nan_to_num(high, nan=top)], 0, top)).astype(int)
        return slice(min(low, high), max(low, high) + 1)


def outside_band(boxes: pd.DataFrame, scales: Scales) -> pd.Series:
    """Which rows of a table lie wholly above or below all that is analysed, as those in kilohertz do."""
    band = boxes.reindex(columns=["low_hz", "high_hz"]).astype(float)
    return (band["low_hz"] > scales.high_hz) | band["high_hz"].between(0, scales.low_hz, "neither")


class Boxed(NamedTuple):
    call: np.ndarray  # a record of measurements.CALL
    line_hz: np.ndarray  # empty unless the call is tonal
    ratio: np.ndarray  # the power over background in its frames, without other animals' whistles
    noise: np.ndarray  # the background where it starts

    def recording(self, sound: Sound, scales: Scales) -> Recording:
        """The recording as if this were its only call, which is what a repertoire describes."""
        frames, none = frame_count(sound, scales), np.empty(0, CALL)
        noise = np.broadcast_to(self.noise, (frames // TILE_FRAMES + 1, len(self.noise)))
        return Recording(
            sound, Survey(frames, self.call[None], self.line_hz, noise, none, np.empty((0, 2), int))
        )


@dataclass(frozen=True)
class _Stretch:
    """What is heard around some boxes. Its frames count from the recording's frame `first`."""

    sound: Sound
    scales: Scales
    first: int
    noise: np.ndarray  # from the tile of `first` on
    evidence: Evidence
    whistles: list[Whistle]
    pulsing: np.ndarray


def _background(sound: Sound, scales: Scales, start: int, stop: int) -> np.ndarray:
    """The background of the tiles that hold these frames, read from the audio near them alone."""
    low, high, margin = start // TILE_FRAMES, (stop - 1) // TILE_FRAMES + 1, background_tiles(scales)
    first = max(0, low - margin)
    power = read_spectrogram(sound, scales, first * TILE_FRAMES, (high + margin) * TILE_FRAMES)
    return background(power)[low - first : high - first]


def _heard(spans: np.ndarray, scales: Scales) -> np.ndarray:
    """The part of each span that is listened to."""
    return np.column_stack([spans[:, 0], spans[:, 1].clip(max=spans[:, 0] + _MOST_CELLS // len(scales.bins))])


def _around(spans: np.ndarray) -> tuple[int, int]:
    return max(0, spans[:, 0].min() // _CONTEXT - 1) * _CONTEXT, spans[:, 1].max() + _CONTEXT


def _listen(sound: Sound, scales: Scales, spans: np.ndarray, noise: np.ndarray) -> _Stretch:
    first, stop = _around(spans)
    evidence = weigh(power_ratio(read_spectrogram(sound, scales, first, stop), noise), scales)
    # A box is a sign of life, so the map looks there however faint it is.
    boxed = depth(spans - first, len(evidence.ratio)) > 0
    evidence = replace(evidence, tone_db=np.where(boxed, _SURE_TONE_DB, evidence.tone_db))
    return _Stretch(sound, scales, first, noise, evidence, *trace(evidence, scales, first))


def _in_frames(whistle: Whistle, span: slice) -> np.ndarray:
    """A whistle's place in each frame of a span, or NaN."""
    at = np.arange(span.start, span.stop) - whistle.start
    return np.interp(at, np.arange(len(whistle.bins)), whistle.bins, left=np.nan, right=np.nan)


def _fit(whistle: Whistle, span: slice, band: slice, scales: Scales) -> float:
    """From 0 to 1: how nearly this is the box that one would draw around the whistle."""
    bins = whistle.bins[max(0, span.start - whistle.start) : span.stop - whistle.start]
    if np.mean((bins > band.start - _SLACK_BINS) & (bins < band.stop + _SLACK_BINS)) < _INSIDE:
        return 0.0
    in_time = len(bins) / (max(span.stop, whistle.stop) - min(span.start, whistle.start))
    if (height := band.stop - band.start) == len(scales.bins):
        return in_time * whistle.score**0.5
    return in_time * min(1, (np.ptp(bins) + 2 * _SLACK_BINS) / height) ** 0.5


def _is_neighbour(whistle: Whistle, span: slice) -> bool:
    """Whether a whistle only reaches into a box."""
    return min(span.stop, whistle.stop) - max(span.start, whistle.start) < _INSIDE * len(whistle.bins)


def _traced(lines: Sequence[np.ndarray], pinned: np.ndarray, band: slice) -> np.ndarray:
    """The pins, then each of the lines that misses no pin and adds more than it repeats."""
    known = np.full(len(pinned), np.nan)
    for line in lines:
        line = np.where((line > band.start - _SLACK_BINS) & (line < band.stop + _SLACK_BINS), line, np.nan)
        adds = np.isnan(known) & ~np.isnan(line)
        if not (abs(line - pinned) > _SLACK_BINS).any() and 2 * adds.sum() > (~np.isnan(line)).sum():
            known[adds] = line[adds]
    return np.where(np.isnan(pinned), known, pinned)


def _sounding(ratio: np.ndarray, band: slice, scales: Scales) -> np.ndarray:
    """The frames in which a band is loud for longer than a click."""
    return (
        grey_opening(ratio[:, band].mean(axis=1), max(3, scales.frames(scales.min_call_s) // 4)) > _SOUNDING
    )


def _hull(frames: np.ndarray) -> slice:
    """From the first True to the last, or all if there is none."""
    return slice(frames.argmax(), len(frames) - frames[::-1].argmax())


def _line(
    heard: _Stretch, near: list[Whistle], span: slice, band: slice, pinned: np.ndarray, *, clicking: bool
) -> np.ndarray | None:
    """The line through a box, which is NaN before and after the whistle; or None if it holds no whistle."""
    scales, ratio = heard.scales, heard.evidence.ratio[span]
    fits = np.array([_fit(whistle, span, band, scales) for whistle in near])
    fitting = [near[i] for i in np.argsort(-fits, kind="stable") if fits[i]]
    fitting[1:] = [whistle for whistle in fitting[1:] if not _is_neighbour(whistle, span)]
    lines, gains = [_in_frames(whistle, span) for whistle in fitting], tone_gains(ratio)
    for line in lines:
        frames = np.flatnonzero(~np.isnan(line))
        gains[frames, np.rint(line[frames]).astype(int)] += _LINE_DB
    known = _traced(lines, pinned, band)
    path, line = complete_line(known, gains, ratio, band), np.full(len(ratio), np.nan, np.float32)
    for whistle in near:  # the path must not go on along a neighbour, or its overtones
        if _is_neighbour(whistle, span):
            erase_line(gains, whistle.start - span.start, whistle.bins, scales.bins.start)
    whistled = supported(path, known, gains, scales.frames(scales.min_call_s))
    line[whistled] = path[whistled]
    filled = _hull(~np.isnan(line) | _sounding(ratio, band, scales))
    if scales.voices == 1:  # a syllable's noisy parts belong to it too
        line[filled] = path[filled]
    if not np.isnan(pinned).all():
        return line
    if np.mean(~np.isnan(known[filled])) <= _TRACED:
        share = _PURE_ALONE if scales.voices == 1 else _PURE_IN_CHORUS
        return line if is_pure(path[filled], _within(ratio[filled], band), share) else None
    if scales.voices == 1:  # whatever sounds together is one call, so the line must hold its power
        sure = [whistle._replace(start=whistle.start - span.start) for whistle in fitting]
        return None if leading_line(_within(ratio, band), filled, sure, scales) is None else line
    needed = _FITS_OVER_PULSES if heard.pulsing[span].mean() > 0.5 else _FITS_OVER_CLICKS * clicking
    return line if fits.max() >= needed else None


def _within(ratio: np.ndarray, band: slice) -> np.ndarray:
    """With mere background outside the band."""
    masked = np.ones_like(ratio)
    masked[..., band] = ratio[..., band]
    return masked


def _train(heard: _Stretch, span: slice, band: slice, noise: np.ndarray) -> np.ndarray | None:
    """The record of the clicks in a box, if they run through most of it."""
    start, stop = max(0, span.start - _CONTEXT), span.stop + _CONTEXT
    evidence = Evidence(*(part[start:stop] for part in vars(heard.evidence).values()))
    parts = train_parts(evidence, range(span.start - start, span.stop - start), heard.first + start)
    if sum(np.ptp(part.times) for part in parts) < (span.stop - span.start) / 2:
        return None
    times = np.concatenate([part.times for part in parts])
    mean = _within(np.sum([part.ratio_sum for part in parts], axis=0) / len(times), band)
    tiles = np.broadcast_to(noise, ((heard.first + stop) // TILE_FRAMES + 1, len(noise)))
    calls, _ = train_calls(heard.sound, [Train(True, times, mean * len(times))], tiles, heard.scales)
    # A squawk may lie over a train. Between slow clicks it is quiet, while quick ones run together.
    is_filled = np.median(np.quantile(heard.evidence.ratio[span, band], 0.75, axis=1)) > _FILLED
    return (
        None
        if is_filled and not runs_together(calls["click_rate_hz"][0], heard.scales)
        else calls.reshape(())
    )


def _measure(
    heard: _Stretch, box: Box, pins: Sequence[Sequence[float]] = (), *, broad: bool = False
) -> Boxed:
    scales, band = heard.scales, box.band(heard.scales)
    start, stop = box.span(scales, frame_count(heard.sound, scales))
    span = slice(*_heard(np.array([[start, stop]]), scales)[0] - heard.first)
    ratio = heard.evidence.ratio[span].copy()
    noise = heard.noise[start // TILE_FRAMES - heard.first // TILE_FRAMES]
    pinned = np.full(len(ratio), np.nan)
    for time_s, frequency_hz in pins:
        place = np.clip(scales.places(np.array(frequency_hz)), 0, len(scales.bins) - 1)
        pinned[np.clip(int(time_s / scales.hop_s) - start, 0, len(ratio) - 1)] = place
        band = slice(min(band.start, int(place)), max(band.stop, int(np.ceil(place)) + 1))

    near = [whistle for whistle in heard.whistles if whistle.start < span.stop and whistle.stop > span.start]
    call, line = _train(heard, span, band, noise), None
    if len(ratio) == stop - start and not broad:
        line = _line(heard, near, span, band, pinned, clicking=call is not None)
    alone = ratio.copy()
    for whistle in near if scales.voices > 1 else ():
        is_own = line is not None and (abs(_in_frames(whistle, span) - line) < _SLACK_BINS).sum() > 2
        if whistle.score >= 0.5 and not is_own:
            erase_line(alone, whistle.start - span.start, whistle.bins, scales.bins.start)
    own, line_hz = slice(0, stop - start), np.empty(0, np.float32)
    if line is not None:
        own = _hull(~np.isnan(line))
        call = measure(ratio[own], line[own], noise, scales, start=start, score=1.0)
        line_hz = scales.hertz(line[own]).astype(np.float32)
    elif call is None:
        own = _hull(_sounding(alone, band, scales))
        call = measure(_within(alone[own], band), None, noise, scales, start=start, score=1.0)
    call["start"], call["stop"], call["score"] = start, stop, 1.0
    call["lead"], call["tail"] = own.start, stop - start - own.stop
    return Boxed(call, line_hz, alone, noise)


def measure_box(
    sound: Sound,
    scales: Scales,
    box: Box,
    pins: Sequence[Sequence[float]] = (),
    *,
    broad: bool = False,
    clip: bool = False,
) -> Boxed:
    """Trace and measure the call in one box, from the audio near it alone.

    pins: points (time_s, frequency_hz) that the contour must pass through. With any, the call is a whistle.
    broad: the call is known to be no whistle.
    clip: the recording is one call, whose background is found as in `survey_clip`.
    """
    frames = frame_count(sound, scales)
    spans = _heard(np.array([box.span(scales, frames)]), scales)
    first, stop = _around(spans)
    if clip:
        noise = clip_background(read_spectrogram(sound, scales))[first // TILE_FRAMES :]
    else:
        noise = _background(sound, scales, first, min(stop, frames))
    return _measure(_listen(sound, scales, spans, noise), box, pins, broad=broad)


def survey_boxes(
    sound: Sound, scales: Scales, boxes: pd.DataFrame, *, progress: Progress = quietly
) -> Survey:
    """One call for each row of (onset_s, offset_s, low_hz, high_hz), in a recording of any length.

    The calls are in order of start, with ties in the given order: boxes sorted by onset keep their places.
    """
    frames = frame_count(sound, scales)
    given = map(Box._make, boxes.reindex(columns=Box._fields).to_numpy(float))
    ordered = sorted(given, key=lambda box: box.span(scales, frames)[0])
    spans = np.array([box.span(scales, frames) for box in ordered], int).reshape(-1, 2)
    ranks = np.arange(len(spans)) - np.searchsorted(spans[:, 0], spans[:, 0])
    if ranks.max(initial=0) > _MOST_TOGETHER:
        onset_s = spans[ranks.argmax(), 0] * scales.hop_s
        raise InputError(f"more than {_MOST_TOGETHER + 1} boxes start at {onset_s:g} s")

    step = max(1, BLOCK_CELLS // (len(scales.bins) * TILE_FRAMES)) * TILE_FRAMES
    starts = range(0, frames, step)
    noises = in_threads(lambda start: _background(sound, scales, start, min(start + step, frames)), starts)
    noise = np.concatenate(list(progress(noises, "Listening", len(starts))))

    def work(part: tuple[np.ndarray, int]) -> list[tuple[np.ndarray, np.ndarray]]:
        batch, end = part
        heard = _listen(sound, scales, batch, noise[_around(batch)[0] // TILE_FRAMES :])
        return [_measure(heard, box)[:2] for box in ordered[end - len(batch) : end]]

    parts = list(batches(_heard(spans, scales), scales))
    done = in_threads(work, list(zip(parts, np.cumsum([len(batch) for batch in parts]))))
    found = list(chain(*progress(done, "Tracing", len(parts))))
    calls = np.array([call for call, _ in found], CALL)
    calls["rank"] = ranks
    dense = mark_overlaps(calls, frames, scales)
    lines_hz = np.concatenate([np.empty(0, np.float32), *(line_hz for _, line_hz in found)])
    return Survey(frames, calls, lines_hz, noise, np.empty(0, CALL), dense)
