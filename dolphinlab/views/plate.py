"""The plate of a repertoire: a panel for each type, laid out for the page of a journal."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio
from dolphinlab.views.gallery import ContoursOf, examples, examples_at_hand, lines_of
from dolphinlab.views.labels import colour_of, short_labels, two_lines
from dolphinlab.views.sound_plots import QUIET_DB, loud_db
from dolphinlab.views.stretches import Stretch
from dolphinlab.views.style import figure, our_look

MOST_PANELS = 120
OVERLAID = 12  # contours in one panel
_GREYS = LinearSegmentedColormap.from_list("greys", ["white", "#303030"])  # black would hide the contours
_LOUD_QUANTILE = 0.8  # of the panels: the louder ones are darker than the scale goes
_LONGEST_FRAMES = 1200
_MARGIN = 0.07  # of a panel's longest call, to each side
_POINTS = 7  # the size of lettering that journals ask for
# In inches. The width is that of two columns, 180 mm.
_WIDTH, _LEFT, _RIGHT, _BOTTOM, _ACROSS, _TITLE, _TICKS = 7.09, 0.45, 0.6, 0.2, 0.12, 0.22, 0.24
_SCREEN_DPI = 140
_LINE = 0.11
_SHAPE = 0.78  # a panel's height over its width
_LETTERS_PER_INCH = 16
_PLACE = ("id", "file", "onset_s", "offset_s")


def _style(axes: Axes, span_s: tuple[float, float], band_khz: tuple[float, float], first: bool) -> None:
    """Ticks are slow to make, so only those that show are made."""
    ticks_s = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, span_s[1])
    ticks_khz = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(*band_khz) if first else np.empty(0)
    axes.tick_params(labelsize=_POINTS, length=2, width=0.5, pad=1.5)
    for axis, ticks, (low, high) in ((axes.xaxis, ticks_s, span_s), (axes.yaxis, ticks_khz, band_khz)):
        axis.set_ticks([tick for tick in ticks if low <= tick <= high])
        axis.set_major_formatter("{x:g}")
        axis.set_label_coords(0, 0)  # or a place is sought for a label that it does not have
    axes.set(xlim=span_s, ylim=band_khz)
    axes.spines[:].set(visible=True, linewidth=0.5, color="k")


def _columns(panels: int) -> tuple[int, float]:
    """How many panels stand side by side, and the width of each."""
    columns = min(panels, 4 if panels <= 16 else 5)
    return columns, (_WIDTH - _LEFT - _RIGHT + _ACROSS) / max(3, columns) - _ACROSS


def _titles(names: list[str], count: str) -> list[str]:
    """On one line beside the count or, if a name is too long for that, on two."""
    letters = int(_LETTERS_PER_INCH * _columns(len(names))[1])
    beside = letters - len(count)
    return [two_lines(label, letters, beside) for label in short_labels(names, letters + beside - 1)]


def _grid(titles: list[str]) -> tuple[Figure, list[Axes], int]:
    """Placed by hand, since a layout engine takes seconds over so many axes."""
    (columns, width), panels = _columns(len(titles)), len(titles)
    title = _TITLE + _LINE * any("\n" in title for title in titles)
    step, rows = title + _SHAPE * width + _TICKS, ceil(panels / columns)
    size = np.array([_LEFT + columns * (width + _ACROSS) - _ACROSS + _RIGHT, _BOTTOM + rows * step])
    picture, unused = figure(width=size[0], height=size[1])
    unused.remove()
    picture.set_dpi(_SCREEN_DPI)
    picture.set_layout_engine("none")
    places = []
    for row, column in (divmod(number, columns) for number in range(panels)):
        corner = _LEFT + column * (width + _ACROSS), _BOTTOM + _TICKS + (rows - 1 - row) * step
        places.append((*corner / size, *(width, _SHAPE * width) / size))
    return picture, [picture.add_axes(place) for place in places], columns


def _colour_scale(picture: Figure, beside: Axes, shades: Normalize) -> None:
    box, width = beside.get_position(), picture.get_figwidth()
    axes = picture.add_axes((box.x1 + _ACROSS / width, box.y0, 0.08 / width, box.height))
    scale = picture.colorbar(
        ScalarMappable(shades, _GREYS), axes, ticks=MaxNLocator(4, steps=[1, 2, 5, 10], integer=True)
    )
    scale.set_label("dB above background", size=_POINTS)
    axes.tick_params(labelsize=_POINTS, length=2, width=0.5, pad=1.5)
    axes.spines[:].set_linewidth(0.5)


def _draw_panel(
    axes: Axes,
    result: AnalysedAudio,
    example: pd.Series,
    lines: list[np.ndarray],
    colour: str,
    shades: Normalize,
) -> tuple[float, float]:
    """Contours, in seconds from their onsets and kilohertz, over an example. Returns the seconds shown."""
    scales = result.scales
    longest_s = max([example["offset_s"] - example["onset_s"], *(line[-1, 0] for line in lines)])
    longest_s = np.clip(longest_s, scales.pattern_s, _LONGEST_FRAMES * scales.hop_s)
    span_s = -_MARGIN * longest_s, (1 + _MARGIN) * longest_s
    start_s, stop_s = example["onset_s"] + np.array(span_s)
    with suppress(InputError, OSError):  # then the contours stand alone
        level_db = Stretch.read(result, example["file"], start_s, stop_s).decibels(start_s, stop_s - start_s)
        band_khz = scales.hertz(np.array([-0.5, len(scales.bins) - 0.5])) / 1000
        axes.imshow(level_db.T, _GREYS, shades, origin="lower", aspect="auto", extent=(*span_s, *band_khz))
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.55, alpha=0.8), autolim=False)
    return span_s


def _chosen(counts: pd.Series, types: int | Sequence[str]) -> list[str]:
    if isinstance(types, int):
        names = list(counts.sort_values(ascending=False, kind="stable").index[: max(0, types)])
    else:
        names = [types] if isinstance(types, str) else list(types)
    if unknown := [name for name in names if name not in counts]:
        raise InputError(f"There is no type named {unknown[0]!r}.")
    if not 0 < len(names) <= MOST_PANELS:
        raise InputError(f"A plate holds 1 to {MOST_PANELS} types, and this one would have {len(names)}.")
    return names


@our_look()
def draw_plate(
    result: AnalysedAudio, calls: pd.DataFrame, contours_of: ContoursOf, types: int | Sequence[str] = 30
) -> tuple[Figure, pd.DataFrame]:
    """The plate of the commonest `types`, or of those named, and a table of what each panel shows.

    A panel's example is the first of its row in the gallery, where it can be heard.
    """
    calls = calls.filter([*_PLACE, "type", "kind", "confidence", "snr_db", "overlap"])
    counts = calls["type"].value_counts().drop("", errors="ignore").sort_index()
    names = _chosen(counts, types)
    groups = list(map(calls.groupby("type").get_group, names))
    whistles = [examples(rows[rows["kind"] == "tonal"], OVERLAID) for rows in groups]
    contours = lines_of(contours_of, [call for rows in whistles for call in rows["id"]])
    reach_hz = np.concatenate(
        [[result.scales.low_hz, result.scales.high_hz], *(hz for _, hz in contours.values())]
    )

    labels = _titles(names, f"n = {counts[names].max():,}")
    picture, grid, columns = _grid(labels)
    shades, table = Normalize(QUIET_DB, 2 * QUIET_DB), []
    for number, (axes, name) in enumerate(zip(grid, names)):
        example, colour = examples_at_hand(result, groups[number], 1).iloc[0], colour_of(name, counts.index)
        lines = [
            np.column_stack([contours[call][0] - onset_s, contours[call][1] / 1000])
            for call, onset_s in zip(whistles[number]["id"], whistles[number]["onset_s"])
            if call in contours
        ]
        span_s = _draw_panel(axes, result, example, lines, colour, shades)
        _style(axes, span_s, (reach_hz.min() / 1000, reach_hz.max() / 1000), first=number % columns == 0)
        axes.set_title(labels[number], size=_POINTS, weight="bold", color=colour, y=1, pad=3)
        axes.set_title(f"n = {counts[name]:,}", loc="right", size=_POINTS, y=1, pad=3)
        shown = {column: example[column] for column in _PLACE if axes.images}
        table.append({"type": name, "calls": counts[name], "contours": len(lines), **shown})
    if loud := [loud_db(np.asarray(image.get_array())) for axes in grid for image in axes.images]:
        shades.vmax = float(np.quantile(loud, _LOUD_QUANTILE))
        _colour_scale(picture, grid[columns - 1], shades)
    picture.supxlabel("Time from the call's start (s)", size=_POINTS + 1, y=0.05 / picture.get_figheight())
    picture.supylabel("Frequency (kHz)", size=_POINTS + 1, x=0.04 / picture.get_figwidth())
    return picture, pd.DataFrame(table)
