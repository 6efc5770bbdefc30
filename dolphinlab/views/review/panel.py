"""The review panel. The browser sends a request, one action answers it, and the parts are drawn again."""

import os
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import anywidget
from traitlets import Unicode

from dolphinlab.discovery.calltypes.similarity import MAP_SHAPE
from dolphinlab.errors import InputError
from dolphinlab.files.folders import ResultFolder
from dolphinlab.views.review import actions, controls, pictures, speaker
from dolphinlab.views.review.actions import Action, Request
from dolphinlab.views.review.desk import QUEUE, TYPES, Desk
from dolphinlab.views.review.markup import image, tag, text
from dolphinlab.views.review.mender import Mender
from dolphinlab.views.review.sitting import Offer, Sitting
from dolphinlab.views.review.stage import Stage

_TOO_SOON = "A key or click came before this view had shown, and was ignored."
_KEEPING_THE_TOOL = ("tool", "pin", "scroll", "zoom", "jump", "contours", "play", "undo", "redo")
_NEWS = "Another window has made corrections, which now show here."


def _source(*names: str) -> str:
    return "\n".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in names)


class Review(anywidget.AnyWidget):
    """A panel over a result folder.

    audio: the folder of its recordings, if these have moved.
    describe: your own function, if the study was made with one. Only mending calls needs it.
    """

    _esm, _css = _source("keys.js", "dragging.js", "playing.js", "wiring.js"), _source("panel.css")
    # The HTML of each part, so that only those that change are sent.
    top, side, heading, stage, tools, gallery, verdicts, nearest, offer, message, saved = (
        Unicode().tag(sync=True) for _ in range(11)
    )
    seen = Unicode().tag(sync=True)  # names what is in view; each request brings it back

    def __init__(
        self,
        folder: str | os.PathLike[str],
        audio: str | os.PathLike[str] | None = None,
        *,
        describe: Callable[..., Any] | None = None,
    ) -> None:
        self.desk = desk = Desk(ResultFolder(folder, audio))
        self.mender, self.sitting = Mender(desk, describe), Sitting(desk)
        super().__init__()
        self.tool, self.autoplay, self.speed, self.contours = "", False, 0, True
        self._offer: Offer | None = None
        self._export: Future[str] | None = None  # whose end the status waits for
        self._drawn: dict[str, tuple] = {}
        self._looking, self._reviewing = actions.looking(desk), actions.reviewing(self.sitting, self.mender)
        self._correcting = actions.correcting(self.sitting, self.mender)
        self._settings: dict[str, Action] = {
            "tool": self._take_up,
            "speed": lambda request: setattr(self, "speed", int(request["speed"])),
            "autoplay": lambda _: setattr(self, "autoplay", not self.autoplay),
            "contours": lambda _: setattr(self, "contours", not self.contours),
            "play": lambda request: self._play(whole="whole" in request),
            "cancel": lambda _: setattr(self, "tool", ""),
        }
        self._draw()
        self._watch_export()
        self.on_msg(lambda _, request, __: self.answer(request))

    def answer(self, request: Request) -> None:
        """Do what the browser asks, and say what came of it."""
        desk, do = self.desk, request["do"]
        before, said, look = desk.chosen if self.autoplay else None, "", ""
        with self.hold_sync():
            try:
                try:
                    said = self._act(do, request)
                finally:
                    self._draw()
            except Exception as error:  # JupyterLab would bury it in the log console
                said, look = str(error) if isinstance(error, InputError) else repr(error), "problem"
                if do not in self._looking and do not in self._settings:
                    self.saved = ""  # beside a refusal, it would be taken to speak of that
            else:
                self._watch_export()
            self.message = text(" ".join([said, *desk.notices]).strip(), look)
            desk.notices.clear()
        self.send({"answered": True})
        if self.autoplay and desk.call is not None and not desk.ticked and desk.chosen != before:
            with suppress(InputError):  # the stage says already that the recording is missing
                self._play()

    def _act(self, do: str, request: Request) -> str:
        offer, self._offer = self._offer, None
        if do in self._correcting or do == "accept":
            if request["seen"] != self.seen:
                self._offer = offer
                raise InputError(_TOO_SOON)
            said = offer.accept() if offer and do == "accept" else self._correcting[do](request)
        else:
            said = (self._looking | self._reviewing | self._settings)[do](request)
            if not isinstance(said, Offer) and self.sitting.catch_up():
                self.desk.notices.append(_NEWS)
        if do not in _KEEPING_THE_TOOL:
            self.tool = ""
        if isinstance(said, Offer):
            self._offer, said = said, ""
        return said or ""

    def _take_up(self, request: Request) -> str:
        self.tool = "" if request["tool"] == self.tool else request["tool"]
        return controls.TOOLS[self.tool][2] if self.tool else ""

    def _play(self, *, whole: bool = False) -> None:
        self.send(speaker.sound(self.mender, whole=whole, slower=self.speed))

    def _kept(self, part: str, key: Any, draw: Callable[[], Any]) -> Any:
        """A part's last drawing, unless what it depends on has changed."""
        if part not in self._drawn or self._drawn[part][0] != key:
            self._drawn[part] = key, draw()
        return self._drawn[part][1]

    def _images(self, part: str, places: list[int]) -> dict[int, str]:
        def draw() -> dict[int, str]:
            found = pictures.thumbnails(self.mender, places) if places else {}
            return {place: image(picture, "A call") for place, picture in found.items()}

        return self._kept(part, (places, self.desk.standing.version), draw)

    def _draw(self) -> None:
        desk, now = self.desk, self.desk.standing
        view = now.version, desk.tab, desk.group, desk.window.file, desk.shown, *desk.chosen, id(self._offer)
        self.seen = str(hash(view))
        self.top, self.heading = controls.top(self.sitting), controls.heading(desk, contours=self.contours)
        self.stage = Stage(desk, self.mender).html(self.tool, contours=self.contours)
        self.tools = controls.tools(desk, self.tool, self.autoplay, self.speed)
        self.verdicts = controls.verdicts(desk)
        self.offer = controls.offered(self._offer) if self._offer else ""
        shown = None if desk.call is None else desk.shown
        near = self._kept(
            "near",
            (shown, now.version),
            lambda: [] if shown is None else now.nearest(shown, controls.NEAREST),
        )
        self.nearest = controls.nearest(
            desk, near, self._images("nearest", near) if desk.tab == QUEUE else {}
        )
        if desk.tab != TYPES or desk.shown is None:
            self.side = self.gallery = ""
            return
        layout = now.map
        x, y = layout.points[desk.shown] / MAP_SHAPE
        ring = tag("span", look="ring", style=f"left: {x:.2%}; bottom: {y:.2%}")
        chart = self._kept("map", (layout.points.tobytes(), now.types), lambda: pictures.map_image(now))
        self.side = tag("div", [chart, ring], "map", data_do="map") + controls.whole_type(desk)
        self.gallery = controls.paging(desk) + pictures.cards(desk, self._images("cards", desk.on_page))

    def _watch_export(self) -> None:
        if (export := self.sitting.exporter.latest) and export is not self._export:
            self._export = export
            self.saved = text("Saved. Exporting…")
            export.add_done_callback(self._exported)

    def _exported(self, export: Future[str]) -> None:
        if export is self._export and self.saved and not export.cancelled():
            failed = export.result() and text(f"Saved, but not all exported. {export.result()}", "problem")
            self.saved = failed or text("Saved and exported.")

    def _repr_mimebundle_(self, **options: Any) -> Any:
        bundle, about = super()._repr_mimebundle_(**options) or ({}, {})
        bundle["text/plain"] = "The review panel, which needs a running notebook"
        if len(self.desk.standing.calls):
            bundle["image/png"] = b64encode(pictures.still(self.mender)).decode()
        return bundle, about
