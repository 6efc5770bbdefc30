"""The review panel's controls: each does one thing at the desk, after which the panel is drawn again."""

import os
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from ipywidgets import HTML, Box, Button, Dropdown, HBox, Label, Text, VBox

from dolphinlab.discovery.calltypes.similarity import MAP_SHAPE
from dolphinlab.errors import InputError
from dolphinlab.files.folders import ResultFolder
from dolphinlab.views.review import pictures
from dolphinlab.views.review.desk import Desk
from dolphinlab.views.review.pictures import REJECTED, Clickable, label
from dolphinlab.views.widgets import paragraph, player

_RED = "color: var(--jp-error-color1, #c0392b)"
_MOVED = "Set audio to the folder that holds the recordings now. Corrections work without them."
_SPEEDS = {"audible speed": 0, "true speed": 1} | {f"{n} times slower": n for n in (2, 4, 8, 16)}


class Review(VBox):
    """A panel over a result folder. `audio` names the folder of its recordings, if these have moved."""

    def __init__(self, folder: str | os.PathLike[str], audio: str | os.PathLike[str] | None = None) -> None:
        self.result = ResultFolder(folder, audio)
        self.desk = desk = Desk(self.result)
        self._busy, self._drawn = False, dict[str, tuple]()
        self.map, self.gallery, self.heading, self.chosen = Clickable(), Clickable(), Label(), Label()
        self.detail, self.message, self.saved = HTML(), HTML(), HTML()
        self.type, self.merge_into, self.move_to = Dropdown(), Dropdown(), Dropdown()
        self.name, self.speed = Text(placeholder="new name"), Dropdown(options=_SPEEDS)
        self.margin = Dropdown(options={f"{s:g} s around it": s for s in (0.25, 1, 3, 10)}, value=1)
        fix = desk.corrections
        actions: dict[str, Callable[[], str | None]] = {
            "Find similar": desk.find_alike,
            "‹ Previous": lambda: desk.turn(desk.page - 1),
            "Next ›": lambda: desk.turn(desk.page + 1),
            "Tick page": lambda: desk.ticked.update(desk.on_page),
            "Clear ticks": lambda: desk.ticked.clear(),
            "Suggest a split": desk.suggest_split,
            "Rename": lambda: desk.correct(fix.rename, desk.type, self.name.value),
            "Merge into": lambda: desk.correct(fix.merge, [desk.type], _picked(self.merge_into)),
            "Move to": lambda: desk.correct(fix.move, desk.chosen, _picked(self.move_to)),
            "Split off": lambda: desk.correct(fix.split, desk.chosen),
            "Reject": lambda: desk.correct(fix.reject, desk.chosen),
            "Undo": desk.undo,
        }
        self.buttons = {name: Button(description=name) for name in actions}
        for name, action in actions.items():
            self.buttons[name].on_click(partial(self._act, action))
        self.type.observe(partial(self._act, lambda: desk.open(self.type.value)), "value")
        for menu in (self.margin, self.speed):
            menu.observe(partial(self._act, lambda: None), "value")
        for part in (self.map, self.gallery):
            part.on_msg(lambda _, click, __: self._act(partial(self._clicked, click)))

        def row(*parts: Any) -> HBox:
            return HBox([self.buttons.get(part, part) for part in parts])

        call = VBox([self.detail, row("Find similar", self.margin, self.speed)])
        rows = [
            Box([self.map, call], _dom_classes=["top"]),
            row(self.type, "‹ Previous", "Next ›", "Tick page", "Clear ticks", self.heading),
            self.gallery,
            row(self.chosen, "Move to", self.move_to, "Split off", "Reject"),
            row(Label("This type"), "Merge into", self.merge_into, "Suggest a split", self.name, "Rename"),
            row("Undo", self.message, self.saved),
        ]
        super().__init__(rows, _dom_classes=["review"])
        self._draw()

    def _clicked(self, click: dict[str, Any]) -> None:
        if click["click"] == "map":
            self.desk.pick(click["x"], click["y"])
        elif (call := int(click["call"])) not in self.desk.on_page:
            return  # the page has turned meanwhile
        elif click["click"] == "tick":
            self.desk.ticked ^= {call}
        else:
            self.desk.shown = call

    def _act(self, action: Callable[[], str | None], _sender: Any = None) -> None:
        if self._busy:  # drawing sets the menus, which then report a change
            return
        self._busy = True
        try:
            self.message.value = paragraph(action() or "")
            self._draw()
        except Exception as error:  # JupyterLab would bury it in the log console
            self.message.value = paragraph(str(error) if isinstance(error, InputError) else repr(error), _RED)
        finally:
            self._busy = False

    def _kept(self, part: str, key: Any, draw: Callable[[], Any]) -> Any:
        """A part's last drawing, unless what it depends on has changed."""
        if part not in self._drawn or self._drawn[part][0] != key:
            self._drawn[part] = key, draw()
        return self._drawn[part][1]

    def _draw(self) -> None:
        desk, self._busy = self.desk, True
        picture = self._kept("map", desk.version, lambda: pictures.map_image(desk.map, desk.groups))
        x, y = desk.map.points[desk.shown] / MAP_SHAPE
        ring = f'<span class="ring" style="left: {x:.2%}; bottom: {y:.2%}"></span>'
        self.map.html = f'<div class="map" data-click="map">{picture}{ring}</div>'
        rows = desk.calls.iloc[desk.on_page]
        key: tuple = desk.on_page, desk.version
        images = self._kept("gallery", key, lambda: pictures.thumbnails(self.result, rows))
        cards = (pictures.card(call, images, desk.shown, desk.ticked) for call in rows.itertuples())
        self.gallery.html = f'<div class="gallery">{"".join(cards)}</div>'
        key = desk.shown, desk.version, self.margin.value, self.speed.value
        self.detail.value = self._kept("detail", key, self._detail)
        self.heading.value = f"Page {desk.page + 1} of {desk.pages}: {desk.order}"
        self.chosen.value = f"{len(desk.ticked):,} ticked" if desk.ticked else "This call"
        self.buttons["Undo"].disabled = not desk.corrections.history
        self._kept("menus", desk.version, self._fill_menus)
        self.type.value, self._busy = desk.group, False

    def _fill_menus(self) -> None:
        groups, target = self.desk.groups, self.move_to.value
        types = [(name, name) for name in groups if name not in ("", REJECTED)]
        self.type.options = [(f"{label(name)} · {len(members):,}", name) for name, members in groups.items()]
        self.merge_into.options, self.move_to.options = types, [*types, (label(""), "")]
        self.merge_into.value, self.move_to.value = None, target if target in dict(types) else None
        self.name.value = ""
        if (export := self.desk.exporter.latest) is not None:
            self.saved.value = paragraph("Saved. Exporting…")
            export.add_done_callback(self._exported)

    def _exported(self, export: Future[str]) -> None:
        if export is self.desk.exporter.latest and not export.cancelled():
            failed = export.result() and paragraph(f"Saved, but not all exported. {export.result()}", _RED)
            self.saved.value = failed or paragraph("Saved and exported.")

    def _detail(self) -> str:
        call = next(self.desk.calls.iloc[[self.desk.shown]].itertuples())
        facts = paragraph(f"{label(call.group)} · {call.file} · {call.onset_s:.2f} to {call.offset_s:.2f} s")
        try:
            picture = pictures.in_recording(self.result, call, self.desk.calls, self.margin.value)
            sound = self.result.samples(call.file, call.onset_s - 0.1, pictures.stop_s(call) + 0.1)
        except InputError as error:
            return facts + paragraph(f"{error} {_MOVED}", _RED)
        return facts + picture + player(*sound, high_hz=call.high_hz, slower=self.speed.value)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        desk = self.desk
        still = b64encode(pictures.still(self.result, desk.calls, desk.map, desk.groups)).decode()
        caption = "All calls, and the least certain of a few types"
        return super()._repr_mimebundle_(**options) | {"image/png": still, "text/plain": caption}


def _picked(menu: Dropdown) -> str:
    if menu.value is None:
        raise InputError("Choose a type in the menu beside the button first.")
    return menu.value
