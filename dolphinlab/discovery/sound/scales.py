"""The physical scales of an animal's calls: all that a preset sets."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from dolphinlab.errors import InputError

MIN_BINS, MAX_BINS = 16, 2048


@dataclass(frozen=True)
class Scales:
    low_hz: float
    high_hz: float
    window_s: float  # of the spectrogram; its bins are 1 / window_s hertz apart
    hop_s: float
    min_call_s: float
    max_call_s: float
    gap_s: float  # a shorter silence does not end a call
    pattern_s: float  # the sliding window from which patterns are learned
    bout_gap_s: float  # a longer silence ends a sequence
    voices: int  # how many calls at once can be told apart; with 1, whatever sounds together is one call

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not math.isfinite(value) or value < 0 or (value == 0 and name not in ("low_hz", "gap_s")):
                raise InputError(f"{name} must be a positive number, not {value}.")
        problems = {
            "low_hz must be below high_hz.": self.low_hz >= self.high_hz,
            f"The band and window_s give {len(self.bins)} frequency bins; {MIN_BINS} to {MAX_BINS} work. "
            "The band is in hertz and window_s in seconds.": not MIN_BINS <= len(self.bins) <= MAX_BINS,
            "hop_s must lie between a sixteenth of window_s and window_s.": not (
                self.window_s / 16 <= self.hop_s <= self.window_s
            ),
            "min_call_s must be below max_call_s.": self.min_call_s >= self.max_call_s,
            "max_call_s is too long for this hop and band: a call may span a million cells.": (
                self.frames(self.max_call_s) * len(self.bins) > 1_000_000
            ),
            "gap_s must be below max_call_s.": self.gap_s >= self.max_call_s,
            "pattern_s must span 4 to 200 hops.": not 4 <= self.frames(self.pattern_s) <= 200,
            "voices must be a whole number.": self.voices % 1 != 0,
        }
        for message, found in problems.items():
            if found:
                raise InputError(message)
        object.__setattr__(self, "voices", int(self.voices))  # the others are floats, and it may come as one

    @property
    def bins(self) -> range:
        """The Fourier bins inside the band. Bin k lies at k / window_s hertz; 0 and 1 hold any DC offset."""
        return range(max(2, round(self.low_hz * self.window_s)), round(self.high_hz * self.window_s) + 1)

    def hertz(self, places: np.ndarray) -> np.ndarray:
        """The frequencies of places in the band, which are counted in bins from its lowest."""
        return (places + self.bins.start) / self.window_s

    def places(self, frequencies_hz: np.ndarray) -> np.ndarray:
        return frequencies_hz * self.window_s - self.bins.start

    def frames(self, seconds: float) -> int:
        return round(seconds / self.hop_s)


PRESETS = {
    "dolphin": Scales(2_000, 22_000, 0.010, 0.005, 0.10, 4.0, 0.10, 0.12, 0.75, 4),
    "orca": Scales(300, 10_000, 0.020, 0.010, 0.15, 6.0, 0.15, 0.20, 3.0, 1),
    "songbird": Scales(500, 10_000, 0.008, 0.002, 0.02, 1.0, 0.002, 0.03, 0.3, 1),
}


def choose_scales(preset: str = "dolphin", **changes: float | None) -> Scales:
    """A preset, with any of its scales changed. The hop follows a changed window unless it is given too."""
    if preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    base = PRESETS[preset]
    if unknown := changes.keys() - asdict(base).keys():
        raise InputError(f"Unknown setting {min(unknown)!r}. The scales are {', '.join(asdict(base))}.")
    given: dict[str, Any] = {name: float(value) for name, value in changes.items() if value is not None}
    if "window_s" in given:
        given.setdefault("hop_s", base.hop_s * given["window_s"] / base.window_s)
    if "hop_s" in given:
        given.setdefault("pattern_s", base.pattern_s * given["hop_s"] / base.hop_s)
    return replace(base, **given)


def nearest_preset(scales: Mapping[str, Any]) -> str:
    """The preset that shares the most values with these scales."""
    return max(PRESETS, key=lambda name: len(asdict(PRESETS[name]).items() & scales.items()))


def stored_scales(stored: Mapping[str, Any]) -> Scales:
    """Scales as a result holds them. Format 1 has no `voices`, so the preset most like them gives it."""
    return Scales(**{"voices": PRESETS[nearest_preset(stored)].voices, **stored})
