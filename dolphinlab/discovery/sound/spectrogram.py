"""Spectrograms in hertz and seconds, and their level above the background (lesson 1)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.fft
from numba import njit
from scipy.ndimage import median_filter, uniform_filter1d

from dolphinlab.discovery.sound.scales import MIN_BINS, Scales
from dolphinlab.discovery.sound.whines import find_whines, whine_level
from dolphinlab.errors import InputError

CELL_FRAMES = 8  # power is averaged over cells before its quantile is taken
TILE_FRAMES = 32 * CELL_FRAMES  # the background is estimated anew for each tile
_QUANTILE = 0.2
_QUANTILE_OF_NOISE = 0.69  # that quantile of a cell of Gaussian noise, over its mean
_EVEN = 1.55  # and its ratio to the quantile at a quarter of the height is below this
_FEW_CELLS = 60  # fewer cannot tell patchy noise from chance
_SONG_S = 6.0
_DEAD_BAND = 10 ** (-12 / 10)  # this far below the typical band, a band has been filtered away
_DYNAMIC_RANGE = 10 ** (-60 / 10)  # further below a frame's power, a cell is only the window's leakage
_UNHEARD = 0.56  # digital silence, and bins above half the sample rate, read as a typical cell of noise
_PAUSE_CELLS = 4  # a line that is off for this many cells has pauses, as an animal does
_ON_OFF = 6.0  # and is this many times louder between them
_FLARE = 10.0  # a steady line can swell this much; anything louder there is a call
_SHORTEST_WHINE_CELLS = 60  # a line that fills a shorter recording may well be a call
_CLIPPED_SHARE = 0.1  # of a frame's samples lie at its two extremes
_TONE_SHARE = 0.05  # of a frame's power lies in one bin
_DISTORTION = 0.15  # of a clipped tone's power: no overtone that clipping makes is louder
_TINY = 1e-30


@dataclass(frozen=True)
class Sound:
    """One channel of audio that can be read from anywhere: `blocks(start, stop)` yields those samples."""

    rate_hz: int
    frames: int
    blocks: Callable[[int, int], Iterator[np.ndarray]]

    @classmethod
    def of(cls, samples: np.ndarray, rate_hz: int) -> "Sound":
        """A sound in memory."""
        return cls(
            rate_hz,
            len(samples),
            lambda start, stop: (samples[i : min(i + 65536, stop)] for i in range(start, stop, 65536)),
        )


@dataclass(frozen=True)
class Spectrogram:
    """`values[t, f]` with its axes. Frame t is centred on (start + t + 1/2) hops."""

    values: np.ndarray
    scales: Scales
    start: int = 0

    @property
    def times_s(self) -> np.ndarray:
        return (self.start + np.arange(len(self.values)) + 0.5) * self.scales.hop_s

    @property
    def frequencies_hz(self) -> np.ndarray:
        return np.array(self.scales.bins) / self.scales.window_s


def bins_heard(scales: Scales, rate_hz: float) -> int:
    """How many of the band's bins lie below half the sample rate."""
    count = min(len(scales.bins), round(rate_hz * scales.window_s) // 2 + 1 - scales.bins.start)
    if count < max(MIN_BINS, len(scales.bins) / 4):
        raise InputError(
            f"a sample rate of {rate_hz:g} Hz is too low "
            f"for the band {scales.low_hz:g} to {scales.high_hz:g} Hz"
        )
    return count


@njit(cache=True, nogil=True, fastmath=True)
def _windowed(samples: np.ndarray, starts: np.ndarray, window: np.ndarray) -> np.ndarray:
    frames = np.empty((len(starts), len(window)), np.float32)
    for t, start in enumerate(starts):
        part, frame = samples[start : start + len(window)], frames[t]
        for i in range(len(window)):
            frame[i] = part[i] * window[i]
    return frames


@njit(cache=True, nogil=True, fastmath=True)
def _power(spectra: np.ndarray, first_bin: int, bins: int, out: np.ndarray) -> None:
    for t in range(len(spectra)):
        pairs, row = spectra[t, 2 * first_bin :], out[t]
        for f in range(bins):
            row[f] = pairs[2 * f] ** 2 + pairs[2 * f + 1] ** 2


@njit(cache=True, nogil=True, fastmath=True)
def _drop_distortion(samples: np.ndarray, starts: np.ndarray, size: int, power: np.ndarray) -> None:
    """Where a tone is clipped, keep it alone: its overtones fold back into the band as false whistles."""
    for t, start in enumerate(starts):
        part, row = samples[start : start + size], power[t]
        total = np.float32(0)
        for f in range(len(row)):
            total += row[f]
        tonal = 0
        for f in range(len(row)):
            tonal += row[f] > np.float32(_TONE_SHARE) * total
        if not tonal:
            continue
        low = high = part[0]
        for i in range(size):
            low, high = min(low, part[i]), max(high, part[i])
        at_extremes = 0
        for i in range(size):
            at_extremes += (part[i] == low) | (part[i] == high)
        if at_extremes > _CLIPPED_SHARE * size:
            loudest, first, last = row[0], 0, len(row) - 1
            for f in range(len(row)):
                loudest = max(loudest, row[f])
            while first < last and row[first] <= _DISTORTION * loudest:
                first += 1
            while first < last and row[last] <= _DISTORTION * loudest:
                last -= 1
            for f in range(len(row)):
                row[f] *= first - 2 <= f <= last + 2


def frame_count(sound: Sound, scales: Scales) -> int:
    return max(1, int(sound.frames / (sound.rate_hz * scales.hop_s) + 1e-6))


def read_spectrogram(sound: Sound, scales: Scales, start: int = 0, stop: int | None = None) -> Spectrogram:
    """The power in frames `start` to `stop`, holding only a block of samples at a time.

    The window lasts `window_s` at any sample rate, so bins fall on the same hertz without resampling.
    """
    size, heard = round(sound.rate_hz * scales.window_s), bins_heard(scales, sound.rate_hz)
    window = (np.hanning(size + 1)[:-1] / size).astype(np.float32)
    total = frame_count(sound, scales)
    frames = np.arange(start, total if stop is None else min(stop, total))
    firsts = np.round((frames + 0.5) * (sound.rate_hz * scales.hop_s)).astype(np.int64) - size // 2
    # At the ends the window slides inwards: padding would make a click of a DC offset or a hum.
    firsts = firsts.clip(0, max(0, sound.frames - size))
    power = np.zeros((len(frames), len(scales.bins)), np.float32)
    held, done = np.empty(0, np.float32), 0  # `held` starts where frame `done` does
    for block in sound.blocks(firsts[0], firsts[-1] + size) if len(frames) else ():
        held = np.concatenate([held, block], dtype=np.float32)
        starts = (
            firsts[done : np.searchsorted(firsts, firsts[done] + len(held) - size, "right")] - firsts[done]
        )
        if len(starts):
            spectrum = scipy.fft.rfft(_windowed(held, starts, window)).view(np.float32)
            _power(spectrum, scales.bins.start, heard, power[done:])
            _drop_distortion(held, starts, size, power[done:])
            held = held[firsts[min(done + len(starts), len(firsts) - 1)] - firsts[done] :]
            done += len(starts)
    return Spectrogram(power, scales, start)


def spectrogram(samples: np.ndarray, rate_hz: int, scales: Scales) -> Spectrogram:
    """The power spectrogram of a sound in memory."""
    return read_spectrogram(Sound.of(samples, rate_hz), scales)


def background_tiles(scales: Scales) -> int:
    """The background is judged over this many tiles: at least five, outlasting any call or song."""
    for_song, for_calls = (
        -(-scales.frames(seconds) // TILE_FRAMES) for seconds in (_SONG_S, 1.5 * scales.max_call_s)
    )
    return max(5, min(for_song, 12), for_calls)


def _quiet_level(cells: np.ndarray) -> np.ndarray:
    """Each band's noise power, from [bin, cell]: a low quantile, which calls do not lift."""
    ordered, count = np.sort(cells), cells.shape[1]
    least, low = ordered[:, int(_QUANTILE / 4 * count)], ordered[:, int(_QUANTILE * count)]
    floor = _DEAD_BAND * np.median(low[: max(1, np.count_nonzero(low))]) / _QUANTILE_OF_NOISE
    if count < _FEW_CELLS:
        return np.maximum(low / _QUANTILE_OF_NOISE, floor)
    # A bout of flat calls can fill its bins nearly all the time, but unlike a machine it has pauses.
    around = median_filter(low, 15, mode="nearest")
    usual, pause = ordered[:, count // 2], ordered[:, _PAUSE_CELLS - 1]
    pausing = (pause < 2 * around) & (usual > _ON_OFF * pause)
    pausing &= low > around
    least, low = np.where(pausing, around, least), np.where(pausing, around, low)
    # A codec leaves noise with holes, which drag the quantile down while the rest looks like tones.
    # In dense song the few silences would pass for holes, but they span the whole band.
    overall = np.sort(np.sqrt(np.sqrt(cells)).sum(axis=0)) ** 4
    patchy = uniform_filter1d(np.minimum(low / (_EVEN * least + _TINY), 6), 7, mode="nearest")
    patchy *= overall[count // 2] < 2 * overall[count // 20]
    noise = low / _QUANTILE_OF_NOISE * np.maximum(patchy, 1)
    # Towards and above its cut-off, the last sound band is a better guide than the band's own level.
    ordinary = (patchy < 1.2) & (noise > floor)
    below = np.maximum.accumulate(np.where(ordinary, np.arange(len(noise)), -1))
    guide = median_filter(noise, 9, mode="nearest")[np.where(below < 0, ordinary.argmax(), below - 4).clip(0)]
    return np.where(ordinary, noise, np.maximum(noise, guide))


def background(power: Spectrogram, *, whines: bool = True) -> np.ndarray:
    """Each band's noise power in each tile.

    It is taken once looking back and once looking ahead, and the louder counts, so that an engine
    that starts or stops is background from its first second to its last. `whines` adds the lines
    that wander too much for any one band to hold them.
    """
    values, bins = power.values, power.values.shape[1]
    size = min(CELL_FRAMES, len(values))
    cells = values[: len(values) // size * size].reshape(-1, size, bins)
    live = cells[:, :, 0].min(axis=1) > 0  # digital silence says nothing about the noise
    by_time = np.einsum("ctf->cf", cells) / size
    cells = by_time.T.copy()
    per_tile, span = TILE_FRAMES // CELL_FRAMES, background_tiles(power.scales)
    tiles = -(-len(values) // TILE_FRAMES)
    levels = np.zeros((max(1, tiles - span + 1), bins), np.float32)
    for tile in range(len(levels)):
        part = slice(tile * per_tile, (tile + span) * per_tile)
        if live[part].any():
            levels[tile] = _quiet_level(cells[:, part] if live[part].all() else cells[:, part][:, live[part]])
    ahead, last = np.arange(tiles), len(levels) - 1
    noise = np.maximum(levels[ahead.clip(0, last)], levels[(ahead - span + 1).clip(0, last)]) + _TINY
    # A steady line wavers more than noise does, so it counts for more than its quantile.
    prominence = noise / (1.5 * median_filter(noise, (1, 9), mode="nearest"))
    noise *= prominence.clip(1, 3)
    if not whines:
        return noise
    steady = by_time < (_FLARE * noise * (prominence > 1)).repeat(per_tile, axis=0)[: len(by_time)]
    whining = find_whines(by_time, steady, min(span * per_tile, max(_SHORTEST_WHINE_CELLS, len(by_time))))
    for tile in np.unique(np.flatnonzero(whining.any(axis=1)) // per_tile):
        part = slice(tile * per_tile, (tile + 1) * per_tile)
        noise[tile] = np.maximum(noise[tile], whine_level(by_time[part], whining[part]))
    return noise


def clip_background(power: Spectrogram) -> np.ndarray:
    """The background of a stretch so short that a steady call can fill it, if not the bins around."""
    noise = background(power, whines=False)
    return np.minimum(noise, 2 * median_filter(noise, (1, 15), mode="nearest"))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _ratio(power: np.ndarray, noise: np.ndarray, skip: int) -> np.ndarray:
    ratio = np.empty(power.shape, np.float32)
    for t in range(len(power)):
        frame, tile, out = power[t], noise[min((skip + t) // TILE_FRAMES, len(noise) - 1)], ratio[t]
        leakage = np.float32(0)
        for f in range(len(frame)):
            leakage += frame[f] * np.float32(_DYNAMIC_RANGE)
        for f in range(len(frame)):
            heard = max(frame[f] / max(tile[f], leakage), np.float32(0.01))
            out[f] = heard if frame[f] > 0 else np.float32(_UNHEARD)
    return ratio


def power_ratio(power: Spectrogram, noise: np.ndarray) -> np.ndarray:
    """Power over background. `noise` begins with the tile in which `power` starts."""
    return _ratio(power.values, noise, power.start % TILE_FRAMES)


def decibels(ratio: np.ndarray) -> np.ndarray:
    result = np.log(ratio)
    result *= np.float32(10 / np.log(10))
    return result


def above_background(power: Spectrogram, noise: np.ndarray | None = None) -> Spectrogram:
    """Decibels above each band's background: the same whatever the gain and the colour of the noise."""
    return replace(power, values=decibels(power_ratio(power, background(power) if noise is None else noise)))
