"""Going back to the audio for a call that is drawn anew: its contour, measures, description and type."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dolphinlab.discovery.calls.boxes import Box, Boxed, measure_box
from dolphinlab.discovery.calls.measurements import CLICKS
from dolphinlab.discovery.calltypes.catalogue import Catalogue
from dolphinlab.discovery.calltypes.own_functions import OwnFunction
from dolphinlab.discovery.repertoire import CLICK_TYPE, Repertoire
from dolphinlab.discovery.result_tables import calls_table, contour_points
from dolphinlab.discovery.teaching import corrected_catalogue
from dolphinlab.errors import InputError
from dolphinlab.files.mended import Mended, mended_call
from dolphinlab.files.repertoires import REPERTOIRE, read_repertoire
from dolphinlab.views.gallery import had_sound, lines_of
from dolphinlab.views.review.desk import Desk

Points = Sequence[Sequence[float]]  # (time_s, frequency_hz)
_PIN_ROOM = 0.1  # of the analysed band, by which a pinned contour may leave its box
_FEWEST_FRAMES = 2
_SNAP_BINS, _SNAP_DB = 3.5, 9.0


def _new_id() -> str:
    return f"c{secrets.token_hex(7)}"


class Mender:
    """Each method gives calls for `Corrections.mend`, and changes nothing. A `call` is a row of the desk."""

    def __init__(self, desk: Desk, describe: Callable[..., Any] | None = None) -> None:
        self.desk, self.result, self.scales, self._describe = desk, desk.result, desk.result.scales, describe
        self._traced = lines_of(self.result.traced, self.result.corrections.automatic["id"].tolist())
        self._taught: tuple[int, Catalogue] | None = None

    @cached_property
    def repertoire(self) -> Repertoire | None:
        if not (self.result.folder / REPERTOIRE).exists():
            return None
        found = read_repertoire(self.result.folder, review=False)
        return replace(found, describer=OwnFunction.of(self._describe)) if self._describe else found

    def catalogue(self) -> Catalogue:
        """The examples of each type, as the corrections so far have left them."""
        if not self.repertoire:
            raise InputError("This folder has no repertoire, so its calls cannot be compared.")
        now = self.desk.standing
        if not self._taught or self._taught[0] != now.version:
            facts = now.calls, now.type_map, now.ids, now.similarity.descriptions
            self._taught = now.version, corrected_catalogue(self.repertoire.catalogue, *facts)
        return self._taught[1]

    def contour(self, call_id: str) -> np.ndarray:
        """A call's points as rows of (time_s, frequency_hz)."""
        mended = self.desk.standing.mended.get(call_id)
        return np.transpose(mended["contour"] if mended else self._traced.get(call_id, ([], [])))

    def drawn(self, call_id: str, what: str) -> list:
        """The `pins` or the `band` that the user has given a call."""
        return (self.desk.standing.mended.get(call_id) or {}).get(what, [])

    def _typed(self, file: str, boxed: Boxed) -> tuple[np.ndarray, str, float]:
        """A call's description, and the type that it fits."""
        repertoire, now = self.repertoire, self.desk.standing
        blank = np.zeros(now.similarity.descriptions.shape[1:], np.float16)
        if boxed.call["kind"] == CLICKS:
            name = repertoire.click_type if repertoire else CLICK_TYPE
            return blank, now.type_map.get(name, name), 1.0
        if not repertoire:
            return blank, "", 0.0
        if repertoire.describer and not repertoire.describer.function:
            raise InputError(
                f"Mending needs your function {repertoire.describer}: Review(..., describe=...)."
            )
        description = repertoire.describe(
            boxed.recording(self.result.sound(file), self.scales), 0, boxed.ratio
        )
        (name,), (confidence,) = self.catalogue().assign(description[None])
        return description, str(name), float(confidence)

    def _measured(
        self, file: str, box: Box, was: Any = None, *, kept: Points = (), pins: Points = (), band: Any = ()
    ) -> Mended:
        """The call in a box, in place of the call `was`. Its contour passes the `kept` points and pins."""
        if self.scales.frames(box.offset_s) - self.scales.frames(box.onset_s) < _FEWEST_FRAMES:
            raise InputError(f"A call must last at least {_FEWEST_FRAMES * self.scales.hop_s:g} s.")
        if not had_sound(self.result, file):
            raise InputError("This study has no audio, so its calls cannot be traced anew.")
        if box.onset_s >= self.desk.window.durations_s[file]:
            raise InputError(f"{file} ends before {box.onset_s:g} s, where a call is to start.")
        kept, pins = (
            [[*point] for point in own if box.onset_s <= point[0] <= box.offset_s] for own in (kept, pins)
        )
        broad = was is not None and was.kind != "tonal" and not pins and not kept
        sound, clip = self.result.sound(file), bool(self.result.run["clips"])
        boxed = measure_box(sound, self.scales, box, kept + pins, broad=broad, clip=clip)
        description, name, confidence = self._typed(file, boxed)
        if was is not None and (was.corrected or not name):
            name, confidence = was.type, was.confidence
        call_id = _new_id() if was is None else was.id
        row = calls_table(
            boxed.call[None], self.scales, files=file, ids=call_id, types=name, confidence=confidence
        )
        return mended_call(row, self._points(boxed, pins), description, pins=pins, band=list(band))

    def _points(self, boxed: Boxed, pins: Points) -> tuple[np.ndarray, np.ndarray]:
        """The contour's times and frequencies. It skips frames, so the pins are put among them."""
        start = int(boxed.call["start"] + boxed.call["lead"])
        points = dict(zip(*contour_points(start, boxed.line_hz, self.scales)))
        points |= {time_s: frequency_hz for time_s, frequency_hz in pins}
        times_s, points_hz = np.reshape(sorted(points.items()), (-1, 2)).T
        return times_s, points_hz

    def pin_at(self, file: str, time_s: float, frequency_hz: float) -> list[float]:
        """The pin for a click: on the loudest cell close by if that is a tone, since no hand is so exact."""
        level = self.result.spectrogram(file, time_s - self.scales.hop_s / 2, time_s)
        close_db = level.values[0] * (
            abs(level.frequencies_hz - frequency_hz) * self.scales.window_s < _SNAP_BINS
        )
        if close_db.max() > _SNAP_DB:
            frequency_hz = level.frequencies_hz[close_db.argmax()]
        frequency_hz = np.clip(frequency_hz, *level.frequencies_hz[[0, -1]])
        return [round(float(level.times_s[0]), 6), round(float(frequency_hz))]

    def added(self, file: str, box: Box) -> Mended:
        return self._measured(file, box, band=() if np.isnan(box[2:]).any() else box[2:])

    def _timed(self, call: Any, onset_s: float, offset_s: float, *others: Any) -> Mended:
        """A call over other times. What was traced of it, and of `others` that it takes in, is kept."""
        kept, pins = self.contour(call.id).tolist(), self.drawn(call.id, "pins")
        for other in others:
            theirs = self.contour(other.id).tolist()
            kept = kept + [point for point in theirs if not call.onset_s < point[0] < call.offset_s]
            pins = pins + self.drawn(other.id, "pins")
        band = [] if kept or others else self.drawn(call.id, "band")
        return self._measured(call.file, Box(onset_s, offset_s, *band), call, kept=kept, pins=pins, band=band)

    def moved(self, call: Any, edges: Mapping[str, float]) -> Mended:
        """With some of its edges moved. A new band traces it anew, within that band."""
        box = Box(call.onset_s, call.offset_s, call.low_hz, call.high_hz)._replace(**edges)
        if box.low_hz > box.high_hz:
            raise InputError("The top of a call must lie above its bottom.")
        if not edges.keys() & {"low_hz", "high_hz"}:
            return self._timed(call, box.onset_s, box.offset_s)
        pins = [pin for pin in self.drawn(call.id, "pins") if box.low_hz <= pin[1] <= box.high_hz]
        return self._measured(call.file, box, call, pins=pins, band=box[2:])

    def cut(self, call: Any, time_s: float) -> list[Mended]:
        if not call.onset_s < time_s < call.offset_s:
            raise InputError("Click within the call, where it is to be cut in two.")
        first, second = self._timed(call, call.onset_s, time_s), self._timed(call, time_s, call.offset_s)
        second["row"]["id"] = _new_id()
        return [first, second]

    def joined(self, call: Any, other: Any) -> Mended:
        return self._timed(call, min(call.onset_s, other.onset_s), max(call.offset_s, other.offset_s), other)

    def pinned(self, call: Any, pins: Points) -> Mended:
        """Traced anew through these points."""
        if not all(call.onset_s <= time_s <= call.offset_s for time_s, _ in pins):
            raise InputError("A pin must lie between the call's start and end. Move its edge first.")
        room_hz = _PIN_ROOM * (self.scales.high_hz - self.scales.low_hz)
        pitches_hz = [call.low_hz, call.high_hz, *(frequency_hz for _, frequency_hz in pins)]
        box = Box(call.onset_s, call.offset_s, min(pitches_hz) - room_hz, max(pitches_hz) + room_hz)
        return self._measured(call.file, box, call, pins=pins)
