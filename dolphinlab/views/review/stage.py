"""The recording in view, with its calls drawn over it. Dragging on it is the job of dragging.js."""

from functools import lru_cache
from html import escape
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from PIL import Image

from dolphinlab.errors import InputError
from dolphinlab.files.folders import ResultFolder
from dolphinlab.views.gallery import had_sound
from dolphinlab.views.review.desk import Desk
from dolphinlab.views.review.markup import colour, image, short_names, tag, text
from dolphinlab.views.review.mender import Mender
from dolphinlab.views.sound_plots import INK, QUIET_DB, loud_db

_MOVED = "Set audio to the folder that holds the recordings now. Types can be corrected without them."
_WIDEST, _SHADES = 1200, 32  # of the picture
_NAMED_CALLS = 30  # more names would hide the sound
_STRIPES = 400  # of the overview
_GRIPS = [
    f"{time} {pitch}".strip() for time in ("onset_s", "", "offset_s") for pitch in ("low_hz", "", "high_hz")
]


@lru_cache(maxsize=4)
def _spectrogram(result: ResultFolder, file: str, start_s: float, stop_s: float) -> str:
    level = result.spectrogram(file, start_s, stop_s)
    picture = Image.fromarray(level.values.T[::-1].clip(0))
    values_db = np.asarray(
        picture.resize((min(_WIDEST, picture.width), picture.height), Image.Resampling.BOX)
    )
    shades = ((values_db - QUIET_DB) / (loud_db(values_db) - QUIET_DB)).clip(0, 1) * (_SHADES - 1)
    picture = Image.fromarray(shades.astype(np.uint8))
    picture.putpalette(INK(np.linspace(0, 1, _SHADES), bytes=True)[:, :3].tobytes())
    return image(picture, "The spectrogram")


class Stage:
    """Places on the stage are percentages, from its left and from its top."""

    def __init__(self, desk: Desk, mender: Mender) -> None:
        self.desk, self.mender, self.window, scales = desk, mender, desk.window, desk.result.scales
        self.low_hz, self.high_hz = scales.hertz(np.array([-0.5, len(scales.bins) - 0.5]))

    def x(self, time_s: Any) -> Any:
        return 100 * (time_s - self.window.start_s) / self.window.span_s

    def y(self, frequency_hz: Any) -> Any:
        return 100 * (self.high_hz - frequency_hz) / (self.high_hz - self.low_hz)

    def _sound(self) -> str:
        result, window = self.desk.result, self.window
        try:
            return _spectrogram(result, window.file, window.start_s, window.stop_s)
        except InputError as error:
            return text(f"{error} {_MOVED}", "absent problem") if had_sound(result, window.file) else ""

    def _axes(self) -> str:
        window, marks = self.window, []
        for time_s in MaxNLocator(8, steps=[1, 2, 5]).tick_values(window.start_s, window.stop_s):
            if 1 < self.x(time_s) < 97:
                marks.append(tag("i", f"{time_s:.10g} s", "time", style=f"left: {self.x(time_s):.2f}%"))
        for hz in MaxNLocator(5, steps=[1, 2, 5]).tick_values(self.low_hz, self.high_hz):
            if 2 < self.y(hz) < 97:
                marks.append(tag("i", f"{hz / 1000:g} kHz", "pitch", style=f"top: {self.y(hz):.2f}%"))
        return "".join(marks)

    def _box(self, call: Any, name: str, ink: str) -> str:
        left, right = np.clip([self.x(call.onset_s), self.x(call.offset_s)], -5, 105)
        top, bottom = np.nan_to_num(self.y(call.high_hz)), np.nan_to_num(self.y(call.low_hz), nan=100)
        shown, parts = call.Index == self.desk.shown, [tag("b", escape(name))] if name else []
        parts += [tag("u", data_edges=edges) for edges in _GRIPS if edges and shown]
        return tag(
            "div",
            parts,
            "box" + " shown" * shown + " rejected" * call.rejected + " high" * bool(top < 10),
            style=f"--ink: {ink}; inset: {top:.2f}% {100 - right:.2f}% {100 - bottom:.2f}% {left:.2f}%",
            data_call=call.id,
        )

    def _contour(self, call: Any, ink: str) -> str:
        points = (f"{self.x(time_s):.2f},{self.y(hz):.2f}" for time_s, hz in self.mender.contour(call.id))
        return tag(
            "polyline", look="shown" * (call.Index == self.desk.shown), points=" ".join(points), stroke=ink
        )

    def _pins(self) -> list[str]:
        call = self.desk.call
        return [
            tag(
                "s", look="pin", style=f"left: {self.x(time_s):.2f}%; top: {self.y(hz):.2f}%", data_pin=number
            )
            for number, (time_s, hz) in enumerate([] if call is None else self.mender.drawn(call.id, "pins"))
        ]

    def _overview(self, onsets_s: np.ndarray) -> str:
        """The whole recording as a strip, with a stripe where there are calls."""
        window, scale = self.window, _STRIPES / self.window.duration_s
        stripes = "".join(f"M{x} 0h1v1h-1z" for x in np.unique((onsets_s * scale).astype(int)))
        view = tag("rect", x=window.start_s * scale, width=max(1, window.span_s * scale), height=1)
        frame = {"viewBox": f"0 0 {_STRIPES} 1", "preserveAspectRatio": "none"}
        return tag("svg", [tag("path", d=stripes), view], "overview", data_do="jump", **frame)

    def html(self, tool: str, *, contours: bool) -> str:
        now, window = self.desk.standing, self.window
        own = now.calls.iloc[now.in_file(window.file)]
        calls = own[(own["offset_s"] > window.start_s) & (own["onset_s"] < window.stop_s)]
        # Small boxes come last, so that each can be clicked.
        calls = calls.iloc[
            np.argsort(
                ((calls["onset_s"] - calls["offset_s"]) * (calls["high_hz"] - calls["low_hz"])).to_numpy()
            )
        ]
        names = short_names(now.names, 20) if len(calls) <= _NAMED_CALLS else {}
        inks = {group: colour(group, now.types) for group in calls["group"].unique()}
        boxes, lines = [], []
        for call in calls.itertuples():
            boxes.append(self._box(call, names.get(call.group, ""), inks[call.group]))
            lines += [self._contour(call, inks[call.group])] if contours and not call.rejected else []
        drawing = tag("svg", lines, viewBox="0 0 100 100", preserveAspectRatio="none")
        field = tag(
            "div",
            [self._sound(), drawing, *boxes, *self._pins(), tag("hr", look="playhead")],
            "field",
            data_tool=tool,
            data_start_s=window.start_s,
            data_span_s=window.span_s,
            data_low_hz=self.low_hz,
            data_high_hz=self.high_hz,
        )
        return tag("div", [field, self._axes()], "axes") + self._overview(
            own["onset_s"][~own["rejected"]].to_numpy()
        )
