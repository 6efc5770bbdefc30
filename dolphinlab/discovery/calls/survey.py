"""One pass over a recording, block by block, that finds and measures its calls."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from dolphinlab.discovery.calls import broad, machines
from dolphinlab.discovery.calls.envelope import envelope
from dolphinlab.discovery.calls.evidence import Evidence, weigh
from dolphinlab.discovery.calls.measurements import CALL, PULSED, TONAL, erase_line, leading_line, measure
from dolphinlab.discovery.calls.trains import Train, pulse_rate_hz, runs_together, train_calls, train_parts
from dolphinlab.discovery.calls.whistles import Whistle, trace
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spans import depth, join, runs
from dolphinlab.discovery.sound.spectrogram import (
    TILE_FRAMES,
    Sound,
    Spectrogram,
    background,
    background_tiles,
    clip_background,
    frame_count,
    power_ratio,
    read_spectrogram,
)
from dolphinlab.errors import InputError
from dolphinlab.threads import in_threads

BLOCK_CELLS = 6_000_000  # of the spectrogram in one block; memory follows this, and not the recording
MAX_CLIP_FRAMES = 20_000
Progress = Callable[[Iterable, str, int], Iterable]


def quietly(items: Iterable, label: str, total: int) -> Iterable:
    return items


def least_score(sensitivity: float) -> float:
    """The score that a call needs: one half by default, a quarter at a sensitivity of 2."""
    return 0.5**sensitivity


@dataclass(frozen=True)
class Survey:
    frames: int
    calls: np.ndarray  # of measurements.CALL, in order of start
    lines_hz: np.ndarray  # the fundamental in each frame of each tonal call, one call after another
    noise: np.ndarray  # [tile, bin], see spectrogram.background
    machines: np.ndarray  # records like `calls`, of sounds that an instrument made
    dense: np.ndarray  # (start, stop) of each stretch with more voices than can be told apart

    @cached_property
    def _edges(self) -> np.ndarray:
        frames = self.calls["stop"] - self.calls["tail"] - self.sound_starts
        return np.r_[0, np.cumsum(frames * (self.calls["kind"] == TONAL))]

    @cached_property
    def sound_starts(self) -> np.ndarray:
        """The frame in which each call's sound and line begin. A person's box may start earlier."""
        return self.calls["start"] + self.calls["lead"]

    def line_hz(self, call: int) -> np.ndarray:
        """A call's fundamental in each frame that it sounds in. It is empty unless the call is tonal."""
        return self.lines_hz[self._edges[call] : self._edges[call + 1]]


class Found(NamedTuple):
    call: np.ndarray
    line_hz: np.ndarray
    drift_bins: float


Candidate = tuple[int, np.ndarray, np.ndarray | None, float]  # start, power over background, line, score


def _side_by_side(
    evidence: Evidence, whistles: Sequence[Whistle], bursts: Sequence[broad.Span], scales: Scales
) -> Iterator[Candidate]:
    """Each whistle, and each burst pulse without the whistles that cross it."""
    for whistle in whistles:
        yield whistle.start, evidence.ratio[whistle.start : whistle.stop], whistle.bins, whistle.score
    for start, stop, score in bursts:
        ratio = evidence.ratio[start:stop].copy()
        for whistle in whistles:
            if whistle.start < stop and whistle.stop > start:
                erase_line(ratio, whistle.start - start, whistle.bins, scales.bins.start)
        yield start, ratio, None, score


def _in_turn(
    evidence: Evidence, envelope_db: np.ndarray, whistles: Sequence[Whistle], scales: Scales, first: int
) -> Iterator[Candidate]:
    """Each stretch of sound as one call."""
    for start, stop, score in broad.syllables(evidence, envelope_db, whistles, scales, first):
        own = [whistle for whistle in whistles if whistle.start < stop and whistle.stop > start]
        yield (
            start,
            evidence.ratio[start:stop],
            leading_line(evidence.ratio, slice(start, stop), own, scales),
            score,
        )


def _found(candidate: Candidate, noise: np.ndarray, scales: Scales, first: int) -> Found:
    start, ratio, bins, score = candidate
    call = measure(ratio, bins, noise[start // TILE_FRAMES], scales, start=first + start, score=score)
    if bins is None:
        return Found(call, np.empty(0, np.float32), np.inf)
    return Found(call, scales.hertz(bins).astype(np.float32), machines.drift_bins(ratio, bins))


def _survey_block(
    sound: Sound, scales: Scales, start: int, stop: int, needed: float, skip_s: float
) -> tuple[list[Found], list[Train], np.ndarray]:
    """The calls that start in these frames, the parts of click trains there, and their background.

    The margins hold any call that reaches in or out, and all that its background depends on, so a
    block's edges leave no mark on the result.
    """
    margin = background_tiles(scales) * TILE_FRAMES
    power = read_spectrogram(sound, scales, max(0, start - 2 * margin), stop + 2 * margin)
    if skip_s:  # heard as digital silence, so that times stay those of the file
        power.values[power.times_s < skip_s + scales.window_s / 2] = 0
    first = max(0, start - margin)
    noise = background(power)[(first - power.start) // TILE_FRAMES :]
    power = Spectrogram(power.values[first - power.start : stop + margin - power.start], scales, first)
    evidence = weigh(power_ratio(power, noise), scales)
    envelope_db = envelope(power.values, noise) if scales.voices == 1 else np.empty(0)
    del power  # the map needs the room

    whistles, pulsing = trace(evidence, scales, first)
    whistles = [whistle for whistle in whistles if whistle.score >= needed]
    if scales.voices > 1:
        candidates = _side_by_side(evidence, whistles, broad.bursts(pulsing, scales, first), scales)
    else:
        candidates = _in_turn(evidence, envelope_db, whistles, scales, first)

    def is_call(at: int, ratio: np.ndarray, bins: np.ndarray | None, score: float) -> bool:
        if score < needed or not start <= first + at < stop:
            return False
        voiced = bins is not None or not broad.rustles(ratio, scales)
        return voiced or pulse_rate_hz(sound, first + at, first + at + len(ratio), scales) > 0

    found = [_found(candidate, noise, scales, first) for candidate in candidates if is_call(*candidate)]
    core = range(start - first, stop - first)
    return (
        found,
        train_parts(evidence, core, first),
        noise[core.start // TILE_FRAMES : core.stop // TILE_FRAMES],
    )


def _buzzing(calls: np.ndarray, trains: np.ndarray, frames: int, scales: Scales) -> np.ndarray:
    """Which burst pulses are only a click train so quick that its clicks run together."""
    quick = trains[runs_together(trains["click_rate_hz"], scales)]
    if not len(quick):
        return np.zeros(len(calls), bool)
    inside = depth(np.column_stack([quick["start"], quick["stop"]]), frames) > 0
    return np.array(
        [call["kind"] == PULSED and inside[call["start"] : call["stop"]].mean() > 0.5 for call in calls], bool
    )


def mark_overlaps(calls: np.ndarray, frames: int, scales: Scales) -> np.ndarray:
    """Flag the whistles that share time with another. Returns the stretches that hold too many."""
    tonal = np.flatnonzero(calls["kind"] == TONAL)
    if len(tonal) < 2:
        return np.empty((0, 2), int)
    spans = np.column_stack([calls["start"] + calls["lead"], calls["stop"] - calls["tail"]])[tonal]
    voices = depth(spans, frames)
    calls["overlap"][tonal] = [voices[start:stop].max() > 1 for start, stop in spans]
    crowded = join(runs(voices > scales.voices), scales.frames(scales.bout_gap_s))
    crowded = crowded[crowded[:, 1] - crowded[:, 0] >= scales.frames(scales.min_call_s)]
    within = depth(crowded, frames)
    calls["crowded"] = [within[start:stop].mean() > 0.5 for start, stop in zip(calls["start"], calls["stop"])]
    return crowded


def survey(
    sound: Sound,
    scales: Scales,
    *,
    sensitivity: float = 1,
    skip_s: float = 0,
    block_cells: int = BLOCK_CELLS,
    progress: Progress = quietly,
) -> Survey:
    """Find and measure every call in a recording of any length.

    sensitivity: more lowers the score that a call needs; see `least_score`.
    skip_s: the seconds at the start that are not searched.
    block_cells: how much of the spectrogram is held at once, which does not change the result.
    progress: wraps the blocks, to show how far the work is.
    """
    frames, needed = frame_count(sound, scales), least_score(sensitivity)
    step = max(1, block_cells // (len(scales.bins) * TILE_FRAMES)) * TILE_FRAMES
    starts = range(0, frames, step)
    blocks = in_threads(
        lambda start: _survey_block(sound, scales, start, start + step, needed, skip_s), starts
    )
    found_by_block, train_pieces, noises = zip(*progress(blocks, "Listening", len(starts)))
    noise = np.concatenate(noises)

    found = sorted(chain(*found_by_block), key=lambda one: int(one.call["start"]))
    voiced = np.array([one.call for one in found], CALL)
    made = machines.instruments(voiced, np.array([one.drift_bins for one in found]), scales)
    lines_hz = [one.line_hz for one, by_machine in zip(found, made) if not by_machine]
    trains, pinged = train_calls(sound, chain(*train_pieces), noise, scales)
    heard = trains[~pinged & (trains["score"] >= needed)]
    calls = np.concatenate([voiced[~made & ~_buzzing(voiced, heard, frames, scales)], heard])
    calls = calls[np.argsort(calls["start"], kind="stable")]
    calls["rank"] = np.arange(len(calls)) - np.searchsorted(calls["start"], calls["start"])
    dense = mark_overlaps(calls, frames, scales)
    lines = np.concatenate([np.empty(0, np.float32), *lines_hz])
    return Survey(frames, calls, lines, noise, np.concatenate([voiced[made], trains[pinged]]), dense)


def survey_clip(sound: Sound, scales: Scales) -> Survey:
    """Measure a recording that is known to be one call. Its span is the part that sounds."""
    if (frames := frame_count(sound, scales)) > MAX_CLIP_FRAMES:
        raise InputError(f"longer than {MAX_CLIP_FRAMES * scales.hop_s:g} s, so not a clip of one call")
    power = read_spectrogram(sound, scales)
    noise = clip_background(power)
    evidence = weigh(power_ratio(power, noise), scales)
    whistles = [whistle for whistle in trace(evidence, scales)[0] if whistle.score >= least_score(1)]
    span = broad.main_span(evidence)
    bins = leading_line(evidence.ratio, span, whistles, scales)
    if bins is not None and scales.voices > 1:  # a whistle ends with its line, and not with its echoes
        inside = [whistle for whistle in whistles if whistle.start < span.stop and whistle.stop > span.start]
        span = slice(min(whistle.start for whistle in inside), max(whistle.stop for whistle in inside))
        bins = leading_line(evidence.ratio, span, inside, scales)
    found = _found((span.start, evidence.ratio[span], bins, 1.0), noise, scales, 0)
    return Survey(frames, found.call[None], found.line_hz, noise, np.empty(0, CALL), np.empty((0, 2), int))
