"""One pass over a recording, block by block, that finds and measures its calls. It needs no learning."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from dolphinlab.discovery import detection
from dolphinlab.discovery.measurements import CALL, fundamental, handovers, measure
from dolphinlab.discovery.scales import Scales
from dolphinlab.discovery.spectrogram import (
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
from dolphinlab.discovery.trains import Train, pulse_rate_hz, train_calls, train_parts
from dolphinlab.errors import InputError
from dolphinlab.threads import in_threads

BLOCK_CELLS = 6_000_000  # of the spectrogram in one block; memory follows this, and not the recording
MAX_CLIP_FRAMES = 20_000
Progress = Callable[[Iterable, str, int], Iterable]


def quietly(items: Iterable, label: str, total: int) -> Iterable:
    return items


@dataclass(frozen=True)
class Survey:
    calls: np.ndarray  # of measurements.CALL, in order of start
    contour_hz: np.ndarray  # for each frame of the recording; NaN outside whistles
    noise: np.ndarray  # [tile, bin], see spectrogram.background


def _is_call(sound: Sound, evidence: detection.Evidence, span: slice, first: int, scales: Scales) -> bool:
    rustle = detection.rustles(evidence, span, scales)
    return not rustle or pulse_rate_hz(sound, first + span.start, first + span.stop, scales) > 0


def _voices(
    evidence: detection.Evidence, start: int, stop: int, noise: np.ndarray, scales: Scales
) -> list[tuple[np.ndarray, np.ndarray]]:
    """A span's record and contour; of overlapping whistles, one for each that leads in its turn."""

    def measured(a: int, b: int) -> tuple[np.ndarray, np.ndarray]:
        call, contour_hz = measure(evidence.ratio[a:b], evidence.ridge_db[a:b], noise, scales)
        call["start"], call["stop"] = a, b
        return call, contour_hz

    whole = measured(start, stop)
    if not whole[0]["overlap"]:
        return [whole]
    cuts = handovers(fundamental(evidence.ridge_db[start:stop], scales), scales)
    if not cuts:
        return [whole]
    voices = [measured(start + a, start + b) for a, b in pairwise([0, *cuts, stop - start])]
    for call, _ in voices:
        call["overlap"] = True
    return voices


def _survey_block(sound: Sound, scales: Scales, start: int, stop: int) -> tuple[Survey, list[Train]]:
    """The calls that start in these frames.

    The margins hold any call that reaches in or out, and all that its background depends on, so a
    block's edges leave no mark on the result.
    """
    margin = background_tiles(scales) * TILE_FRAMES
    power = read_spectrogram(sound, scales, max(0, start - 2 * margin), stop + 2 * margin)
    first = max(0, start - margin)
    noise = background(power)[(first - power.start) // TILE_FRAMES :]
    power = Spectrogram(power.values[first - power.start : stop + margin - power.start], scales, first)
    core = range(start - first, stop - first)
    evidence = detection.weigh(power_ratio(power, noise))
    calls, contour_hz = [], np.full(len(power.values), np.nan, np.float32)
    for a, b in detection.find_spans(evidence, scales, first):
        if b > core.start and a < core.stop and _is_call(sound, evidence, slice(a, b), first, scales):
            for call, contour in _voices(evidence, a, b, noise[a // TILE_FRAMES], scales):
                contour_hz[call["start"] : call["stop"]] = contour
                if int(call["start"]) in core:
                    call["start"] += first
                    call["stop"] += first
                    calls.append(call)
    tiles = slice(core.start // TILE_FRAMES, core.stop // TILE_FRAMES)
    part = Survey(np.array(calls, CALL), contour_hz[core.start : core.stop].copy(), noise[tiles])
    return part, train_parts(evidence, core, first)


def survey(
    sound: Sound, scales: Scales, *, block_cells: int = BLOCK_CELLS, progress: Progress = quietly
) -> Survey:
    """Find and measure every call in a recording of any length."""
    step = max(1, block_cells // (len(scales.bins) * TILE_FRAMES)) * TILE_FRAMES
    starts = range(0, frame_count(sound, scales), step)
    blocks = in_threads(lambda start: _survey_block(sound, scales, start, start + step), starts)
    parts, trains = zip(*progress(blocks, "Listening", len(starts)))
    noise = np.concatenate([part.noise for part in parts])
    calls = np.concatenate(
        [*(part.calls for part in parts), train_calls(sound, chain(*trains), noise, scales)]
    )
    contour_hz = np.concatenate([part.contour_hz for part in parts])
    return Survey(calls[np.argsort(calls["start"], kind="stable")], contour_hz, noise)


def survey_clip(sound: Sound, scales: Scales) -> Survey:
    """Measure a recording that is known to be one call. Its span is the part that sounds."""
    if frame_count(sound, scales) > MAX_CLIP_FRAMES:
        raise InputError(f"longer than {MAX_CLIP_FRAMES * scales.hop_s:g} s, so not a clip of one call")
    power = read_spectrogram(sound, scales)
    noise = clip_background(power)
    evidence = detection.weigh(power_ratio(power, noise))
    span = detection.main_span(evidence, scales)
    contour_hz = np.full(len(power.values), np.nan, np.float32)
    call, contour_hz[span] = measure(evidence.ratio[span], evidence.ridge_db[span], noise[0], scales)
    call["start"], call["stop"], call["overlap"] = span.start, span.stop, False  # two voices, one animal
    return Survey(call[None], contour_hz, noise)
