"""The stretch of a recording that is in view."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dolphinlab.discovery.sound.scales import Scales

_USUAL_FRAMES, _FEWEST_FRAMES, _MOST_FRAMES = 500, 30, 8000
_ROOM = 1.3  # times a call's length is shown at least


class Window:
    def __init__(self, durations_s: Mapping[str, float], scales: Scales) -> None:
        self.durations_s, self._hop_s = durations_s, scales.hop_s
        self.file, self.start_s = next(iter(durations_s), ""), 0.0
        self.span_s = self._wanted_s = _USUAL_FRAMES * scales.hop_s  # a long call widens only its own view
        self.open(self.file)

    @property
    def duration_s(self) -> float:
        return max(self._hop_s, self.durations_s.get(self.file, 0.0))

    @property
    def stop_s(self) -> float:
        return self.start_s + self.span_s

    def centre(self, time_s: float, span_s: float | None = None) -> None:
        span_s = np.clip(span_s or self.span_s, _FEWEST_FRAMES * self._hop_s, _MOST_FRAMES * self._hop_s)
        self.span_s = float(min(span_s, self.duration_s))
        self.start_s = float(np.clip(time_s - self.span_s / 2, 0, self.duration_s - self.span_s))

    def open(self, file: str) -> None:
        self.file = file
        self.centre(0, self._wanted_s)

    def scroll(self, spans: float) -> None:
        self.centre(self.start_s + (0.5 + spans) * self.span_s)

    def zoom(self, factor: float) -> None:
        self.centre(self.start_s + self.span_s / 2, self.span_s / factor)
        self._wanted_s = self.span_s

    def show(self, call: Any) -> None:
        self.file, span_s = call.file, max(self._wanted_s, _ROOM * (call.offset_s - call.onset_s))
        self.centre((call.onset_s + call.offset_s) / 2, span_s)

    def holds(self, call: Any, *, whole: bool = False) -> bool:
        first_s, last_s = (call.onset_s, call.offset_s) if whole else (call.offset_s, call.onset_s)
        return call.file == self.file and self.start_s <= first_s and last_s <= self.stop_s
