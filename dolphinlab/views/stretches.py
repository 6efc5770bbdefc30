"""A short stretch of a recording, decoded once for both its picture and its player."""

from dataclasses import dataclass

import numpy as np

from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spectrogram import above_background, clip_background, spectrogram
from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio
from dolphinlab.views.players import play_band

_CONTEXT_S, _CONTEXT_FRAMES = 0.25, (25, 150)  # to each side, from which the background is judged


@dataclass(frozen=True)
class Stretch:
    samples: np.ndarray
    rate_hz: int
    start_s: float  # of the samples in the recording
    scales: Scales

    @classmethod
    def read(cls, result: AnalysedAudio, file: str, onset_s: float, offset_s: float) -> "Stretch":
        scales = result.scales
        context_s = np.clip(scales.frames(_CONTEXT_S), *_CONTEXT_FRAMES) * scales.hop_s
        start_s = max(0, onset_s - context_s)
        samples, rate_hz = result.samples(file, start_s, offset_s + context_s)
        if not len(samples):
            raise InputError(f"{file} ends before {onset_s:g} s.")
        return cls(samples, rate_hz, start_s, scales)

    def decibels(self, onset_s: float, span_s: float) -> np.ndarray:
        """Above the background, as [frame, bin]; blank where the span overhangs the recording."""
        power = spectrogram(self.samples, self.rate_hz, self.scales)
        level_db = above_background(power, clip_background(power)).values
        first, frames = self.scales.frames(onset_s - self.start_s), self.scales.frames(span_s)
        before = max(0, -first)
        return np.pad(level_db, ((before, frames), (0, 0)))[first + before :][:frames]

    def player(self, onset_s: float, offset_s: float) -> str:
        first, last = (
            max(0, round((time_s - self.start_s) * self.rate_hz)) for time_s in (onset_s, offset_s)
        )
        return play_band(self.samples[first:last], self.rate_hz, self.scales)
