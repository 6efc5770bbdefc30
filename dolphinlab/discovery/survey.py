"""One pass over a recording, block by block, that finds and measures its calls. It needs no learning."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
from scipy.ndimage import grey_opening, median_filter

from dolphinlab.discovery import clicks, detection
from dolphinlab.discovery.measurements import CALL, CLICKS, describe_band, fundamental, handovers, measure
from dolphinlab.discovery.scales import Scales
from dolphinlab.discovery.spectrogram import (
    TILE_FRAMES,
    Sound,
    Spectrogram,
    background,
    background_tiles,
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


@dataclass(frozen=True)
class Survey:
    calls: np.ndarray  # of measurements.CALL, in order of start
    contour_hz: np.ndarray  # for each frame of the recording; NaN outside whistles
    noise: np.ndarray  # [tile, bin], see spectrogram.background


@dataclass
class _Clicks:
    """A click train, or the part of one that lies in one block."""

    begins: bool
    first: float
    last: float
    count: int
    ratio_sum: np.ndarray


def _pulse_rate_hz(sound: Sound, start: float, stop: float, scales: Scales) -> float:
    blocks = sound.blocks(*(int(frame * scales.hop_s * sound.rate_hz) for frame in (start, stop)))
    return clicks.pulse_rate_hz(np.concatenate([np.zeros(1, np.float32), *blocks]), sound.rate_hz, scales)


def _click_trains(evidence: detection.Evidence, core: range, first: int) -> list[_Clicks]:
    times = clicks.find_clicks(evidence.broad_db)
    # The attacks of a run of loud calls are regular too, but they are no clicks.
    times = times[grey_opening(evidence.broad_db, 7)[np.rint(times).astype(int)] < detection.LOUD_DB]
    frames = np.rint(times).astype(int)
    members = np.flatnonzero(clicks.in_trains(times, evidence.broad_db[frames]))
    begins = clicks.train_starts(times[members])
    return [
        _Clicks(
            begins[part[0]],
            *(first + times[ours[[0, -1]]]),
            len(ours),
            evidence.ratio[frames[ours]].sum(0, float),
        )
        for train in np.split(np.arange(len(members)), np.flatnonzero(begins))
        if len(part := train[(frames[members[train]] >= core.start) & (frames[members[train]] < core.stop)])
        for ours in [members[part]]
    ]


def _train_calls(sound: Sound, parts: Iterable[_Clicks], noise: np.ndarray, scales: Scales) -> np.ndarray:
    trains: list[_Clicks] = []
    for part in parts:
        if part.begins or not trains:
            trains.append(part)
        else:
            train = trains[-1]
            train.last, train.count = part.last, train.count + part.count
            train.ratio_sum += part.ratio_sum
    trains = [train for train in trains if train.count >= clicks.FEWEST]
    calls = np.zeros(len(trains), CALL)
    for call, train in zip(calls, trains):
        call["start"], call["stop"], call["kind"] = round(train.first), round(train.last) + 1, CLICKS
        call["click_rate_hz"] = (train.count - 1) / ((train.last - train.first) * scales.hop_s)
        # A pace faster than the frames' shows in them as a slower one.
        middle = (train.first + train.last) / 2
        true_hz = _pulse_rate_hz(sound, max(train.first, middle - 100), min(train.last, middle + 100), scales)
        if true_hz > 0.5 / scales.hop_s:
            call["click_rate_hz"] = true_hz
        describe_band(call, train.ratio_sum / train.count - 1, noise[call["start"] // TILE_FRAMES], scales)
        call["sketch"][-1] = 2 * CLICKS
    return calls


def _is_call(sound: Sound, evidence: detection.Evidence, span: slice, first: int, scales: Scales) -> bool:
    rustle = detection.rustles(evidence, span, scales)
    return not rustle or _pulse_rate_hz(sound, first + span.start, first + span.stop, scales) > 0


def _voices(
    evidence: detection.Evidence, start: int, stop: int, noise: np.ndarray, scales: Scales
) -> list[tuple[np.ndarray, np.ndarray]]:
    """A span's record and contour; of overlapping whistles, one for each that leads in its turn."""

    def measured(a: int, b: int) -> tuple[np.ndarray, np.ndarray]:
        call, contour_hz = measure(evidence.ratio[a:b], evidence.ridge_db[a:b], noise, scales)
        call["start"], call["stop"] = a, b
        return call, contour_hz

    whole = measured(start, stop)
    cuts = (
        handovers(fundamental(evidence.ridge_db[start:stop], scales), scales) if whole[0]["overlap"] else []
    )
    voices = (
        [measured(start + a, start + b) for a, b in pairwise([0, *cuts, stop - start])] if cuts else [whole]
    )
    for call, _ in voices:
        call["overlap"] = whole[0]["overlap"]
    return voices


def _survey_block(sound: Sound, scales: Scales, start: int, stop: int) -> tuple[Survey, list[_Clicks]]:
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
    return part, _click_trains(evidence, core, first)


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
        [*(part.calls for part in parts), _train_calls(sound, chain(*trains), noise, scales)]
    )
    contour_hz = np.concatenate([part.contour_hz for part in parts])
    return Survey(calls[np.argsort(calls["start"], kind="stable")], contour_hz, noise)


def survey_clip(sound: Sound, scales: Scales) -> Survey:
    """Measure a recording that is known to be one call. Its span is the part that sounds."""
    if frame_count(sound, scales) > MAX_CLIP_FRAMES:
        raise InputError(f"longer than {MAX_CLIP_FRAMES * scales.hop_s:g} s, so not a clip of one call")
    power = read_spectrogram(sound, scales)
    # A steady tone can fill a clip and pass for background, but it cannot fill the bins around it.
    noise = background(power)
    noise = np.minimum(noise, 2 * median_filter(noise, (1, 15), mode="nearest"))
    evidence = detection.weigh(power_ratio(power, noise))
    span = detection.main_span(evidence, scales)
    contour_hz = np.full(len(power.values), np.nan, np.float32)
    call, contour_hz[span] = measure(evidence.ratio[span], evidence.ridge_db[span], noise[0], scales)
    call["start"], call["stop"], call["overlap"] = span.start, span.stop, False  # two voices, one animal
    return Survey(call[None], contour_hz, noise)
