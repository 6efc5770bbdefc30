"""Going back to a surveyed recording for the stretches that matter."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dolphinlab.discovery.calls.measurements import TONAL, erase_line
from dolphinlab.discovery.calls.survey import Survey
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spectrogram import TILE_FRAMES, Sound, power_ratio, read_spectrogram

_NEAR_FRAMES = 400  # reading through a shorter gap is quicker than seeking
_BATCH_CELLS = 1_500_000


@dataclass(frozen=True)
class Recording:
    sound: Sound
    survey: Survey

    def excerpts(self, spans: np.ndarray, scales: Scales) -> Iterator[np.ndarray]:
        """The power over background in each (start, stop) of frames. Spans in order are read together."""
        for batch in batches(spans, scales):
            start = batch[:, 0].min()
            power = read_spectrogram(self.sound, scales, start, batch[:, 1].max())
            ratio = power_ratio(power, self.survey.noise[start // TILE_FRAMES :])
            yield from (ratio[a - start : b - start] for a, b in batch)

    def spans(self, margin: int = 0) -> np.ndarray:
        """The (start, stop) of each call, widened by `margin` frames."""
        calls = self.survey.calls
        return np.column_stack([calls["start"] - margin, calls["stop"] + margin]).clip(0, self.survey.frames)

    def whistles(self, start: int, stop: int) -> np.ndarray:
        """Which calls are whistles that sound between these frames."""
        calls = self.survey.calls
        return np.flatnonzero((calls["start"] < stop) & (calls["stop"] > start) & (calls["kind"] == TONAL))

    def alone(self, call: int, ratio: np.ndarray, scales: Scales) -> np.ndarray:
        """A call's excerpt without a box's silent ends, and with other animals' whistles painted over."""
        start, stop, lead, tail = self.survey.calls[call][["start", "stop", "lead", "tail"]].item()
        ratio = ratio[min(lead, len(ratio) - 1) : stop - start - tail]
        if scales.voices == 1:
            return ratio
        ratio, starts = ratio.copy(), self.survey.sound_starts
        for other in self.whistles(starts[call], starts[call] + len(ratio)):
            if other != call:
                line = scales.places(self.survey.line_hz(other))
                erase_line(ratio, starts[other] - starts[call], line, scales.bins.start)
        return ratio


def batches(spans: np.ndarray, scales: Scales) -> Iterator[np.ndarray]:
    """Runs of spans that lie close together and fit in a little memory."""
    first, longest = 0, _BATCH_CELLS // len(scales.bins)
    for i in range(1, len(spans) + 1):
        if (
            i == len(spans)
            or spans[i, 0] - spans[i - 1, 1] > _NEAR_FRAMES
            or spans[i, 1] - spans[first, 0] > longest
        ):
            yield spans[first:i]
            first = i
