"""Going back to the very recordings that were analysed, to show and to play them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spectrogram import (
    Sound,
    Spectrogram,
    above_background,
    clip_background,
    frame_count,
    read_spectrogram,
)
from dolphinlab.errors import InputError, plain_errors
from dolphinlab.files.audio import Audio, file_stamp, open_audio
from dolphinlab.files.ownership import digest

_CONTEXT_FRAMES = 150  # to each side of an excerpt, from which its background is judged


@dataclass
class Origin:
    """Where a recording lies, and how to know it again."""

    path: Path
    sha256: str | None  # None if it could not be read
    channel: int
    stamp: list[int] | None = None  # with which the file last had this content
    other_stamp: list[int] | None = None  # with which it last had another


class AnalysedAudio:
    """Recordings by the names that the tables use."""

    def __init__(self, origins: Mapping[str, Origin], scales: Scales) -> None:
        self.origins, self.scales = dict(origins), scales

    @property
    def paths(self) -> dict[str, Path]:
        return {file: origin.path for file, origin in self.origins.items()}

    def has_audio(self, file: str) -> bool:
        """Whether the very recording that was analysed can be read."""
        try:
            self.identify(file)
        except InputError:
            return False
        return True

    @plain_errors()
    def identify(self, file: str) -> Origin:
        """Find a recording, or refuse. Recorders use the same names again, so its content must agree."""
        origin = self.origins.get(file)
        if origin is None or not os.path.exists(origin.path):
            raise InputError(f"The recording {file} is no longer where it was analysed.")
        stamp = file_stamp(origin.path)
        if stamp != origin.stamp and (stamp == origin.other_stamp or digest(origin.path) != origin.sha256):
            origin.other_stamp = stamp
            raise InputError(
                f"{origin.path} is not the recording {file} that was analysed: its content differs."
            )
        origin.stamp = stamp
        return origin

    def _open(self, file: str) -> Audio:
        origin = self.identify(file)
        audio = open_audio(origin.path, origin.channel)
        return replace(audio, stamp=origin.stamp or [], sha256=origin.sha256 or "")

    def samples(self, file: str, onset_s: float, offset_s: float) -> tuple[np.ndarray, int]:
        """The samples between two times, and their rate."""
        audio = self._open(file)
        start, stop = (max(0, round(time_s * audio.rate_hz)) for time_s in (onset_s, offset_s))
        return audio.read(start, stop), audio.rate_hz

    def spectrogram(self, file: str, onset_s: float, offset_s: float) -> Spectrogram:
        """Decibels above the background between two times. Only their surroundings are read."""
        audio, scales = self._open(file), self.scales
        sound = Sound(audio.rate_hz, audio.frames, audio.blocks)
        start = min(max(0, scales.frames(onset_s)), frame_count(sound, scales) - 1)
        stop, first = max(start + 1, scales.frames(offset_s)), max(0, start - _CONTEXT_FRAMES)
        power = replace(read_spectrogram(sound, scales, first, stop + _CONTEXT_FRAMES), start=0)
        level = above_background(power, clip_background(power))
        return Spectrogram(level.values[start - first : stop - first], scales, start)
