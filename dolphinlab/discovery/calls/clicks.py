"""Click trains: brief broadband peaks at a steady pace, which snapping shrimp do not keep (lesson 3)."""

import numpy as np
import scipy.fft
from numba import njit
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d, uniform_filter1d

from dolphinlab.discovery.sound.scales import Scales

_CLICK_DB = 2.2  # a click stands this far above the frames to both sides
_ECHO_DB = 6.0  # a peak this much weaker than one just before is its echo
_ALIKE_DB = 2.0  # successive clicks differ by about this; unrelated peaks by twice as much
MAX_INTERVAL_FRAMES = 50
_JITTER, _TIMING_FRAMES = 0.06, 0.15  # an interval differs from the last by this share, plus this error
_MISS_COST = 2.0  # log odds against a click that went unseen
_TRAIN_COST = 14.0  # log odds that a train must earn; chance chains of snaps stay below
_PULSE_LINE = 25.0  # times the median of the envelope's spectrum
_LINKS = 12  # how many earlier peaks a click may follow


def find_clicks(broad_db: np.ndarray) -> np.ndarray:
    """The times, in frames and finer than one, at which the broadband level peaks briefly."""
    left, middle, right = broad_db[:-2], broad_db[1:-1], broad_db[2:]
    sides = np.maximum(minimum_filter1d(broad_db, 3, origin=1), minimum_filter1d(broad_db, 3, origin=-1))
    at = np.flatnonzero(
        (middle > left) & (middle >= right) & (middle > np.maximum(sides[1:-1], 0) + _CLICK_DB)
    )
    at = at[middle[at] > maximum_filter1d(broad_db, 5, origin=2)[at] - _ECHO_DB]
    return at + 1 + 0.5 * (left[at] - right[at]) / (left[at] - 2 * middle[at] + right[at])


@njit(cache=True, nogil=True)
def _chains(times: np.ndarray, heights_db: np.ndarray, density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # State (i, k): click i follows click i - k - 1. Scores are log odds of a steady pace against chance.
    score, back = np.full((len(times), _LINKS), -1.0), np.full((len(times), _LINKS), -1)
    pace = np.zeros((len(times), _LINKS))
    for i in range(len(times)):
        for k in range(min(i, _LINKS)):
            j = i - k - 1
            interval = times[i] - times[j]
            if interval > MAX_INTERVAL_FRAMES:
                break
            score[i, k], pace[i, k] = 0.0, interval
            alike = max(-1.0, np.log(2.0) - 0.375 * ((heights_db[i] - heights_db[j]) / _ALIKE_DB) ** 2)
            for m in range(_LINKS):
                if score[j, m] < 0:
                    break
                beats = min(3, max(1, round(interval / pace[j, m])))
                spread = (_JITTER * pace[j, m] + _TIMING_FRAMES) * np.sqrt(beats)
                misfit = 0.5 * ((interval - beats * pace[j, m]) / spread) ** 2 + _MISS_COST * (beats - 1)
                total = score[j, m] + alike - misfit - np.log(2.507 * spread * density[i])
                if total > score[i, k]:
                    score[i, k], back[i, k] = total, m
                    pace[i, k] = 0.4 * pace[j, m] + 0.6 * interval / beats
    return score, back


def in_trains(times: np.ndarray, heights_db: np.ndarray) -> np.ndarray:
    """Which of these peaks belong to a train."""
    reach = 3 * MAX_INTERVAL_FRAMES
    nearby = np.searchsorted(times, times + reach) - np.searchsorted(times, times - reach)
    score, back = _chains(times, heights_db.astype(float), nearby / (2 * reach))
    best = score.max(axis=1, initial=0)
    member = np.zeros(len(times), bool)
    for last in np.flatnonzero(best > _TRAIN_COST)[np.argsort(-best[best > _TRAIN_COST], kind="stable")]:
        chain, link = [last], score[last].argmax()
        while link >= 0 and not member[chain[-1]]:
            chain.append(chain[-1] - link - 1)
            link = back[chain[-2], link]
        # A chain that only prolongs a better one must earn its place by its own links.
        if link < 0 or best[last] - best[chain[-1]] > _TRAIN_COST / 2:
            member[chain] = True
    return member


def train_starts(times: np.ndarray) -> np.ndarray:
    """Which clicks follow a pause that is long for the pace around it, and so begin a new train."""
    intervals = np.diff(times, prepend=-np.inf)
    usual = median_filter(np.minimum(intervals, MAX_INTERVAL_FRAMES), 9, mode="mirror")
    return intervals > np.clip(4 * usual, MAX_INTERVAL_FRAMES / 2, 2 * MAX_INTERVAL_FRAMES)


def pulse_rate_hz(samples: np.ndarray, rate_hz: float, scales: Scales) -> float:
    """The pace of regular pulses too quick for the spectrogram's frames, or 0 if there are none."""
    size = scipy.fft.next_fast_len(len(samples), real=True)
    low, high = (round(hz * size / rate_hz) for hz in (scales.low_hz, scales.high_hz))
    band = scipy.fft.rfft(samples - samples.mean(), size)[low:high]
    whitened = band / (uniform_filter1d(np.abs(band), max(1, len(band) // 8)) + 1e-30)
    if len(band) < 32:
        return 0.0
    envelope = np.abs(scipy.fft.ifft(whitened, scipy.fft.next_fast_len(len(band))))
    # Pulses put a line into the spectrum of the envelope. Averaging short pieces lets their rate drift.
    envelope_hz = len(envelope) * rate_hz / size
    piece = min(len(envelope), round(10 * scales.window_s * envelope_hz))
    pieces = (envelope - envelope.mean())[: len(envelope) // piece * piece].reshape(-1, piece)
    spectra = np.abs(scipy.fft.rfft(pieces * np.hanning(piece))[:, 5:45]) ** 2
    peaks = spectra.max(axis=1, keepdims=True)
    if np.median(peaks[:, 0] / (np.median(spectra, axis=1) + 1e-30)) <= _PULSE_LINE:
        return 0.0
    return float(np.median(5 + (spectra > 0.35 * peaks).argmax(axis=1))) * envelope_hz / piece


def abruptness(around: np.ndarray, rate_hz: float, scales: Scales) -> float:
    """For the samples around each of some clicks, as rows: the typical peak of power over its mean.

    An animal's click is over in a fortieth of the row. A propeller's crackle is not, and gives about 2.
    """
    low, high = (round(hz * around.shape[1] / rate_hz) for hz in (scales.low_hz, scales.high_hz))
    band = scipy.fft.rfft(around * np.minimum(1, 3 * np.hanning(around.shape[1])))[:, low:high]
    colour = np.sqrt(uniform_filter1d(np.mean(np.abs(band) ** 2, axis=0), 15)) + 1e-30
    power = np.abs(scipy.fft.ifft(band / colour)) ** 2
    peaks = uniform_filter1d(power, max(1, power.shape[1] // 40)).max(axis=1)
    return float(np.median(peaks / (power.mean(axis=1) + 1e-30)))
