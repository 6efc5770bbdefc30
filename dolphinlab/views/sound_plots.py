"""Spectrograms with calls, contours and patterns drawn on; codebooks; influence maps."""

from collections.abc import Iterable, Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox

from dolphinlab.discovery.patterns.features import influence_maps
from dolphinlab.discovery.sound.spectrogram import Spectrogram
from dolphinlab.views.labels import GREY, colour_of, label_width, short_labels
from dolphinlab.views.style import figure

INK = LinearSegmentedColormap.from_list("ink", ["#ffffff", "#9db4c4", "#2c4a63", "#050d18"])
QUIET_DB = 3.0  # above the background; weaker cells stay white
LOUD_DB, LOUD_QUANTILE = 16.0, 0.997
_TAG_LETTERS, _LETTER_INCHES = 16, np.array([0.07, 0.15])
NAMED_SHARE = 0.017  # of the picture's width: the name of a shorter pattern does not fit


def loud_db(values_db: np.ndarray) -> float:
    """The level that is drawn darkest: faint calls show, and loud ones keep their detail."""
    return max(LOUD_DB, float(np.quantile(values_db, LOUD_QUANTILE)))


def draw_spectrogram(
    axes: Axes, level: Spectrogram, *, range_db: tuple[float, float] | None = None, title: str = ""
) -> None:
    """Decibels, by default those above the background, over seconds and kilohertz."""
    low_db, high_db = range_db or (QUIET_DB, loud_db(level.values))
    times_s = level.times_s[[0, -1]] + np.array([-0.5, 0.5]) * level.scales.hop_s
    band_khz = (level.frequencies_hz[[0, -1]] + np.array([-0.5, 0.5]) / level.scales.window_s) / 1000
    axes.imshow(
        level.values.T,
        INK,
        vmin=low_db,
        vmax=high_db,
        origin="lower",
        aspect="auto",
        extent=(*times_s, *band_khz),
        interpolation_stage="data",
    )
    axes.set(xlim=times_s, ylim=band_khz, xlabel="time (s)", ylabel="frequency (kHz)", title=title)
    axes.ticklabel_format(useOffset=False)


def _in_view(axes: Axes, table: pd.DataFrame) -> pd.DataFrame:
    start_s, stop_s = axes.get_xlim()
    table = table[(table["offset_s"] > start_s) & (table["onset_s"] < stop_s)]
    return table.assign(onset_s=table["onset_s"].clip(start_s), offset_s=table["offset_s"].clip(upper=stop_s))


def _free_corner(wanted: Bbox, taken: list[Bbox], top: float) -> Bbox:
    """The place for a tag, moved up or down by whole lines until it covers no other."""
    tries = (wanted.translated(0, lines * wanted.height) for lines in (0, 1, -1, 2, -2, -3, -4))
    return next((box for box in tries if box.y1 <= top and not box.count_overlaps(taken)), wanted)


def draw_calls(
    axes: Axes, calls: pd.DataFrame, contours: pd.DataFrame | None = None, among: Iterable[str] = ()
) -> None:
    """A named box around each of one recording's calls, dashed if it has no type, and its traced contour.

    among: all the types of the study, as for `colour_of`.
    """
    (bottom, top), shown = axes.get_ylim(), _in_view(axes, calls)
    taken: list[Bbox] = []
    pad, among = 0.03 * (top - bottom), frozenset(among)
    types = sorted(among.union(shown["type"]))
    labels = dict(zip(types, short_labels(types, _TAG_LETTERS)))
    inches = np.array(axes.bbox.size) / axes.figure.dpi
    letter = _LETTER_INCHES / inches * (np.ptp(axes.get_xlim()), top - bottom)
    for call in shown.itertuples():
        colour, line = colour_of(call.type, among), "-" if call.type else "--"
        low, high = max(call.low_hz / 1000 - pad, bottom), min(call.high_hz / 1000 + pad, top - 3 * pad)
        size = call.offset_s - call.onset_s, high - low
        box = Rectangle((call.onset_s, low), *size, fc=(colour, 0.06), ec=colour, ls=line, lw=1.2)
        axes.add_patch(box)
        if name := labels[call.type] + (" +" if getattr(call, "overlap", False) in (True, "True") else ""):
            wanted = Bbox.from_bounds(call.onset_s, high, letter[0] * label_width(name), letter[1])
            taken.append(_free_corner(wanted, taken, top))
            tag = {"facecolor": colour, "linewidth": 0, "pad": 1.2}
            axes.text(
                taken[-1].x0, taken[-1].y0, name, color="w", size=8, va="bottom", bbox=tag, clip_on=True
            )
        if contours is not None:
            points = contours[contours["id"] == call.id]
            axes.plot(points["time_s"], points["frequency_hz"] / 1000, color=colour, lw=1.1)


def draw_patterns(axes: Axes, patterns: pd.DataFrame) -> None:
    """One recording's patterns, as a ribbon under its spectrogram. Names are written where they fit."""
    (bottom, top), shown = axes.get_ylim(), _in_view(axes, patterns)
    height, lengths_s = 0.09 * (top - bottom), shown["offset_s"] - shown["onset_s"]
    axes.set_yticks([tick for tick in axes.get_yticks() if bottom <= tick <= top])
    axes.set_ylim(bottom - 1.2 * height, top)
    spans, colours = list(zip(shown["onset_s"], lengths_s)), [colour_of(name) for name in shown["type"]]
    axes.broken_barh(spans, (bottom - 1.1 * height, height), facecolors=colours, edgecolor="w", lw=0.6)
    for (onset_s, length_s), name in zip(spans, shown["type"]):
        if length_s > NAMED_SHARE * np.ptp(axes.get_xlim()):
            place = onset_s + length_s / 2, bottom - 0.65 * height
            axes.text(
                *place, name.removeprefix("p"), color="w", size=7, ha="center", va="center", clip_on=True
            )


def annotated(
    level: Spectrogram,
    calls: pd.DataFrame | None = None,
    patterns: pd.DataFrame | None = None,
    contours: pd.DataFrame | None = None,
    *,
    title: str = "",
    among: Iterable[str] = (),
) -> Figure:
    """A stretch of one recording with whatever was found in it."""
    picture, axes = figure(height=2.9)
    draw_spectrogram(axes, level, title=title)
    if calls is not None:
        draw_calls(axes, calls, contours, among)
    if patterns is not None:
        draw_patterns(axes, patterns)
    return picture


def draw_codebook(codebook: np.ndarray, title: str = "", columns: int = 15) -> Figure:
    """Each code as a small spectrogram, with time to the right and frequency upwards."""
    rows, side = ceil(len(codebook) / columns), codebook.shape[1] + 2
    sheet = np.full((rows * side, columns * side), np.nan)
    picture, axes = figure(height=0.4 + 8.8 * rows / columns)
    for number, code in enumerate(codebook):
        y, x = side * np.array(divmod(number, columns)) + 2
        sheet[y : y + side - 2, x : x + side - 2] = code.T[::-1]
        axes.text(x - 0.5, y - 0.7, str(number), size=6, color=GREY)
    axes.imshow(sheet, interpolation="nearest")
    axes.set_title(title)
    axes.set_axis_off()
    return picture


def draw_influence(image: np.ndarray, codebook: np.ndarray, codes: Sequence[int]) -> Figure:
    """For a few codes: the patch, its influence on each cell of the image, and the maximum in each frame."""
    maps = influence_maps(image, codebook)
    picture, axes = figure(3, len(codes) + 1, height=4.4, height_ratios=[1, 3, 1.2])
    axes[1, 0].imshow(image.T, INK, origin="lower", aspect="auto")
    axes[1, 0].set(title="the sound", xlabel="frame", ylabel="frequency bin")
    for (patch, influence, pooled), code in zip(axes.T[1:], codes):
        patch.imshow(codebook[code].T, origin="lower")
        patch.set(title=f"code {code}", xticks=[], yticks=[])
        influence.imshow(maps[:, :, code].T, origin="lower", aspect="auto", vmin=0, vmax=maps.max())
        influence.set(xticks=[], yticks=[])
        pooled.fill_between(np.arange(len(maps)), maps[:, :, code].max(axis=1))
        pooled.set(xlim=(0, len(maps)), ylim=(0, maps.max()), xticks=[], yticks=[], xlabel="its maximum")
    for unused in axes[::2, 0]:
        unused.set_axis_off()
    return picture
