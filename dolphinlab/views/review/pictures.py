"""The parts of the review panel that are drawn: the map, a gallery's cards, and a call in its recording."""

from base64 import b64encode
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import pandas as pd
import traitlets
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from dolphinlab.discovery.calltypes.similarity import MAP_SHAPE, Map
from dolphinlab.files.corrections import UNTYPED
from dolphinlab.files.folders import ResultFolder
from dolphinlab.views import gallery, sound_plots
from dolphinlab.views.style import figure, png

REJECTED = " (rejected)"  # no type's name starts with a space
_NAMED_ISLANDS = 40
_LONE_DOT, _CROWDING, _DOT_RANGE = 45, 0.4, (1, 5)  # dots shrink as the map fills up; sizes in points
_LONGEST_S = 10  # of a call that is shown and played; a click train can last for minutes


class Clickable(anywidget.AnyWidget):
    """HTML that reports each click within an element that has `data-click`, and where in it, from 0 to 1."""

    html = traitlets.Unicode().tag(sync=True)
    _css = Path(__file__).with_name("panel.css").read_text(encoding="utf-8")
    _esm = """export default { render({ model, el }) {
        const draw = () => { el.innerHTML = model.get("html") };
        model.on("change:html", draw);
        draw();
        // Not "click", which is lost if the HTML is replaced while the button is down.
        el.addEventListener("mousedown", (event) => {
            const hit = event.target.closest("[data-click]"), box = hit?.getBoundingClientRect();
            if (hit && !event.button) model.send({ ...hit.dataset,
                x: (event.clientX - box.left) / box.width, y: (box.bottom - event.clientY) / box.height });
        });
    } }"""


def image(data: bytes, alt: str) -> str:
    return f'<img alt="{alt}" draggable="false" src="data:image/png;base64,{b64encode(data).decode()}">'


def label(group: str) -> str:
    return group.strip() or UNTYPED


def colour(group: str) -> str:
    return "#c3cad1" if group == REJECTED else sound_plots.colour_of(group)


def draw_map(axes: Axes, layout: Map, groups: dict[str, np.ndarray]) -> None:
    """Each group's calls as dots, under its name."""
    size = np.clip(_LONE_DOT / len(layout.points) ** _CROWDING, *_DOT_RANGE)
    named = np.argsort(-layout.radii)[:_NAMED_ISLANDS]
    for k, ((name, members), (x, y), radius) in enumerate(zip(groups.items(), layout.centres, layout.radii)):
        axes.add_artist(Circle((x, y), radius, fc=(colour(name), 0.1)))
        axes.plot(*layout.points[members].T, "o", color=colour(name), ms=size, mew=0, alpha=0.8)
        if k in named:
            axes.text(x, y + radius, label(name)[:18], ha="center", va="center", size=8.5, parse_math=False)
    axes.set(xlim=(0, MAP_SHAPE[0]), ylim=(0, MAP_SHAPE[1]), aspect=1)
    axes.set_axis_off()


def map_image(layout: Map, groups: dict[str, np.ndarray]) -> str:
    """The map from edge to edge, so that a place in the picture is a place among the points."""
    picture = Figure(figsize=(5.25, 3.5), dpi=150)
    draw_map(picture.add_axes((0, 0, 1, 1)), layout, groups)
    return image(png(picture), "A map of all calls")


def thumbnails(result: ResultFolder, calls: pd.DataFrame) -> dict[int, str]:
    found = {}
    for place, picture in gallery.thumbnails(result, calls).items():
        picture.save(stream := BytesIO(), "png")
        found[place] = image(stream.getvalue(), "A call")
    return found


def card(call: Any, images: dict[int, str], shown: int, ticked: set[int]) -> str:
    place, picture = call.Index, images.get(call.Index, '<div class="silent">no recording</div>')
    hint = escape(f"{label(call.group)}: {call.file} at {call.onset_s:.2f} s")
    certainty = "✓" if call.corrected else f"{call.confidence:.0%}" if call.type else ""
    return (
        f'<div class="card{" shown" * (place == shown)}" data-click="show" data-call="{place}" '
        f'title="{hint}" style="border-top-color: {colour(call.group)}">{picture}<span role="checkbox" '
        f'aria-checked="{str(place in ticked).lower()}" data-click="tick" data-call="{place}"></span>'
        f"<footer><b>{escape(label(call.group))}</b>{certainty}</footer></div>"
    )


def stop_s(call: Any) -> float:
    return min(call.offset_s, call.onset_s + _LONGEST_S)


def in_recording(result: ResultFolder, call: Any, calls: pd.DataFrame, margin_s: float) -> str:
    """A call, underlined, among the calls around it."""
    picture, axes = figure(width=5.25, height=2.5)
    picture.set_dpi(150)
    sound_plots.draw_spectrogram(
        axes, result.spectrogram(call.file, call.onset_s - margin_s, stop_s(call) + margin_s)
    )
    sound_plots.draw_calls(axes, calls[(calls["file"] == call.file) & ~calls["rejected"]])
    axes.axvspan(call.onset_s, call.offset_s, 0, 0.025, color="#111")
    return image(png(picture), "The call in its recording")


def still(result: ResultFolder, calls: pd.DataFrame, layout: Map, groups: dict[str, np.ndarray]) -> bytes:
    """The map beside the start of a few galleries, for pages in which no widget runs."""
    picture, (left, right) = figure(1, 2, width=10, height=3.4)
    draw_map(left, layout, groups)
    rows = {label(name)[:18]: calls.iloc[members[:4]] for name, members in list(groups.items())[:4]}
    found = {name: list(gallery.thumbnails(result, firsts).values()) for name, firsts in rows.items()}
    if any(found.values()):
        gallery.draw_gallery(right, found)
    return png(picture)
