"""Many calls at a glance: the map, and the cards of a gallery."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from PIL import Image

from dolphinlab.discovery.calltypes.similarity import MAP_SHAPE
from dolphinlab.views import gallery
from dolphinlab.views.review.desk import DOUBTFUL_FIRST, Desk
from dolphinlab.views.review.markup import colour, image, short_names, tag
from dolphinlab.views.review.mender import Mender
from dolphinlab.views.review.standing import Standing, label
from dolphinlab.views.style import figure, png

_NAMED_ISLANDS = 40
_LONE_DOT, _CROWDING, _DOT_RANGE = 30, 0.4, (1, 4)  # dots shrink as the map fills up; sizes in points
_ROOM = 1.15  # times the longest call is the width of a contour's picture


def draw_map(axes: Axes, now: Standing) -> None:
    """Each group's calls as dots, under its name."""
    layout, names = now.map, short_names(now.names, 14)
    size = np.clip(_LONE_DOT / len(layout.points) ** _CROWDING, *_DOT_RANGE)
    named = np.argsort(-layout.radii)[:_NAMED_ISLANDS]
    for k, ((name, members), (x, y), radius) in enumerate(
        zip(now.groups.items(), layout.centres, layout.radii)
    ):
        ink = colour(name, now.types)
        axes.add_artist(Circle((x, y), radius, fc=(ink, 0.1)))
        axes.plot(*layout.points[members].T, "o", color=ink, ms=size, mew=0, alpha=0.8)
        if k in named:
            axes.text(x, y + radius, names[name], ha="center", va="center", size=8, parse_math=False)
    axes.set(xlim=(0, MAP_SHAPE[0]), ylim=(0, MAP_SHAPE[1]), aspect=1)
    axes.set_axis_off()


def map_image(now: Standing) -> str:
    """The map from edge to edge, so that a place in the picture is a place among the points."""
    picture = Figure(figsize=(3.3, 2.2), dpi=180)
    draw_map(picture.add_axes((0, 0, 1, 1)), now)
    return image(png(picture), "A map of all calls")


def thumbnails(mender: Mender, places: Any) -> dict[int, Image.Image]:
    """Each call's spectrogram or, without audio, its contour."""
    now = mender.desk.standing
    calls: pd.DataFrame = now.calls.iloc[places]
    found = gallery.thumbnails(mender.result, calls, now.types)
    span_s = max(mender.scales.hop_s, _ROOM * (calls["offset_s"] - calls["onset_s"]).max())
    for call in calls.drop(list(found)).itertuples():
        times_s, points_hz = mender.contour(call.id).T
        start_s, ink = (call.onset_s + call.offset_s - span_s) / 2, colour(call.group, now.types)
        found[call.Index] = gallery.contour_thumbnail(
            (times_s, points_hz), mender.scales, start_s, span_s, ink
        )
    return found


def cards(desk: Desk, images: dict[int, str]) -> str:
    now, names = desk.standing, short_names(desk.standing.names, 14)

    def card(call: Any) -> str:
        # Beside a likeness, a percentage would be taken for one.
        sure = f"{call.confidence:.0%} sure" if desk.order == DOUBTFUL_FIRST and call.type else ""
        ticked = str(call.Index in desk.ticked).lower()
        parts = [
            images[call.Index],
            tag("span", role="checkbox", aria_checked=ticked, data_do="tick", data_call=call.id),
            tag("small", "reviewed" if call.corrected else sure),
            tag("footer", escape(names[call.group])),
        ]
        return tag(
            "div",
            parts,
            "card" + " shown" * (call.Index == desk.shown),
            title=f"{label(call.group)}: {call.file} at {call.onset_s:.2f} s",
            style=f"--ink: {colour(call.group, now.types)}",
            data_do="show",
            data_call=call.id,
        )

    return tag("div", map(card, now.calls.iloc[desk.on_page].itertuples()), "gallery")


def still(mender: Mender) -> bytes:
    """The map beside the start of a few galleries, for pages in which no widget runs."""
    now, (picture, (left, right)) = mender.desk.standing, figure(1, 2, width=10, height=3.4)
    draw_map(left, now)
    firsts = list(now.groups.items())[:4]
    rows = {label(name): list(thumbnails(mender, members[:4]).values()) for name, members in firsts}
    gallery.draw_gallery(right, rows, among=now.types)
    return png(picture)
