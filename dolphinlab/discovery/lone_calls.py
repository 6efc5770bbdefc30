"""Calls outside any survey, such as bare contours, dressed up so that a repertoire can describe them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dolphinlab.discovery.calls.excerpts import Recording
from dolphinlab.discovery.calls.measurements import CALL, PULSED, TONAL
from dolphinlab.discovery.calls.survey import Survey
from dolphinlab.discovery.calltypes.cues import drawn_line
from dolphinlab.discovery.learning import PatternModels, without_types
from dolphinlab.discovery.patterns.forest import Forest
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.discovery.sampling import Drawn, Sample
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spectrogram import Sound
from dolphinlab.settings import Settings

_FEWEST_TEACHERS = 100  # of the way to describe a line; clean lines need fewer than sounds do
_SILENCE = Sound.of(np.empty(0, np.float32), 1)
_ALL_IS_SIGNAL = Forest(np.zeros(1, int), np.full((1, 3), -1), np.ones(1))  # one leaf


def line_in_frames(times_s: np.ndarray, frequencies_hz: np.ndarray, scales: Scales) -> np.ndarray:
    """A contour's frequency in each frame, from its first point to its last."""
    frames = max(2, scales.frames(times_s[-1] - times_s[0]) + 1)
    return np.interp(np.linspace(times_s[0], times_s[-1], frames), times_s, frequencies_hz).astype(np.float32)


@dataclass(frozen=True)
class Lone(Recording):
    """A recording that is all one call: a drawn line, unless its power over background is known."""

    ratio: np.ndarray | None = None

    @classmethod
    def of(cls, line_hz: np.ndarray, ratio: np.ndarray | None = None) -> "Lone":
        call, frames = np.zeros(1, CALL), len(line_hz if ratio is None else ratio)
        call["stop"], call["kind"] = frames, TONAL if len(line_hz) else PULSED
        return cls(
            _SILENCE, Survey(frames, call, line_hz, np.empty(0), call[:0], np.empty((0, 2), int)), ratio
        )

    def excerpts(self, spans: np.ndarray, scales: Scales) -> Iterator[np.ndarray]:
        line = scales.places(self.survey.lines_hz)
        whole = drawn_line(line, len(scales.bins)) if self.ratio is None else self.ratio
        return (whole[start:stop] for start, stop in spans)

    def described_by(self, repertoire: Repertoire) -> np.ndarray:
        draws_it_itself = repertoire.draws_whistles and len(self.survey.lines_hz) and not repertoire.describer
        ratio = np.empty((0, 0)) if draws_it_itself else next(self.excerpts(self.spans(), repertoire.scales))
        return repertoire.describe(self, 0, ratio)


def repertoire_for(lines: Sequence[Lone], settings: Settings) -> Repertoire:
    """A repertoire that describes such lines, and has no types yet. Patterns need sound, so it has none."""
    names = np.arange(len(lines)).astype(str)
    sample = Sample(names, np.concatenate([line.spans() for line in lines]), np.zeros(len(lines), int))
    rng = np.random.default_rng(settings.seed)
    order = rng.permutation(len(lines))
    drawn = Drawn(dict(zip(names, lines)), sample, np.concatenate([one.survey.calls for one in lines]), order)
    codebook = np.zeros((2, settings.patch_size, settings.patch_size), np.float32)
    models = PatternModels(codebook, _ALL_IS_SIGNAL, knows_noise=False, patterns=None)
    teachers = order[: max(_FEWEST_TEACHERS, len(lines) // 4)]
    return replace(without_types(drawn, teachers, models, settings, rng), draws_whistles=True)
