"""Going back to a surveyed recording for the stretches that matter."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dolphinlab.discovery.scales import Scales
from dolphinlab.discovery.spectrogram import TILE_FRAMES, Sound, power_ratio, read_spectrogram
from dolphinlab.discovery.survey import Survey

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
        return np.column_stack([calls["start"] - margin, calls["stop"] + margin]).clip(
            0, len(self.survey.contour_hz)
        )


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
