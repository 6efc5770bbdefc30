"""The plate of a repertoire: a panel for each type, laid out for the page of a journal."""

from collections.abc import Sequence
from contextlib import suppress
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dolphinlab.discovery.sound.spectrogram import Spectrogram
from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio
from dolphinlab.views.gallery import ContoursOf, examples, excerpt, lines_of
from dolphinlab.views.labels import colour_of, short_labels
from dolphinlab.views.sound_plots import QUIET_DB, loud_db
from dolphinlab.views.style import figure, our_look

MOST_PANELS = 120
OVERLAID = 12  # contours in one panel
_TRIES = 20  # calls among which an example with sound is sought
_CLEAR_SHARE = 0.5  # an example is the loudest of this most confident share of its type
_LONGEST_FRAMES = 1200
_MARGIN = 0.07  # of a panel's longest call, to each side
_POINTS = 7  # the size of lettering that journals ask for
# In inches. The width is that of two columns, 180 mm.
_WIDTH, _LEFT, _RIGHT, _BOTTOM, _ACROSS, _TITLE, _TICKS = 7.09, 0.45, 0.6, 0.2, 0.12, 0.22, 0.24
_SHAPE = 0.78  # a panel's height over its width
_LETTERS_PER_INCH = 15


def _example(result: AnalysedAudio, calls: pd.DataFrame) -> pd.Series:
    """A call that stands for its type: typical, clear of other calls, and loud."""
    calls = calls.sort_values("confidence", ascending=False, kind="stable")
    typical = calls.head(ceil(_CLEAR_SHARE * len(calls)))
    loudness_db = pd.to_numeric(typical.get("snr_db", 0 * typical["confidence"]), errors="coerce")
    ranks = np.lexsort([-loudness_db.fillna(0), typical["overlap"].astype(str).str.lower() == "true"])
    best = [typical.iloc[rank] for rank in ranks[:_TRIES]]
    return next((call for call in best if result.has_audio(call["file"])), best[0])


def _style(axes: Axes, span_s: tuple[float, float], band_khz: tuple[float, float], first: bool) -> None:
    """Ticks are slow to make, so only those that show are made."""
    ticks_s = MaxNLocator(3, steps=[1, 2, 5, 10]).tick_values(0, span_s[1])
    ticks_khz = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(*band_khz) if first else np.empty(0)
    axes.tick_params(labelsize=_POINTS, length=2, width=0.5, pad=1.5)
    for axis, ticks, (low, high) in ((axes.xaxis, ticks_s, span_s), (axes.yaxis, ticks_khz, band_khz)):
        axis.set_ticks(ticks[(low <= ticks) & (ticks <= high)])
        axis.set_major_formatter("{x:g}")
        axis.set_label_coords(0, 0)  # or a place is sought for a label that it does not have
    axes.set(xlim=span_s, ylim=band_khz)
    axes.spines[:].set(visible=True, linewidth=0.5, color="k")


def _grid(panels: int) -> tuple[Figure, list[Axes], int]:
    """Placed by hand, since a layout engine takes seconds over so many axes."""
    columns = min(panels, 4 if panels <= 16 else 5)
    width = (_WIDTH - _LEFT - _RIGHT + _ACROSS) / max(3, columns) - _ACROSS
    step, rows = _TITLE + _SHAPE * width + _TICKS, ceil(panels / columns)
    size = np.array([_LEFT + columns * (width + _ACROSS) - _ACROSS + _RIGHT, _BOTTOM + rows * step])
    picture, unused = figure(width=size[0], height=size[1])
    unused.remove()
    picture.set_layout_engine("none")
    places = []
    for row, column in (divmod(number, columns) for number in range(panels)):
        corner = _LEFT + column * (width + _ACROSS), _BOTTOM + _TICKS + (rows - 1 - row) * step
        places.append((*corner / size, *(width, _SHAPE * width) / size))
    return picture, [picture.add_axes(place) for place in places], columns


def _colour_scale(picture: Figure, beside: Axes, shades: Normalize) -> None:
    box, width = beside.get_position(), picture.get_figwidth()
    axes = picture.add_axes((box.x1 + _ACROSS / width, box.y0, 0.08 / width, box.height))
    scale = picture.colorbar(ScalarMappable(shades, "Greys"), axes, ticks=MaxNLocator(4, integer=True))
    scale.set_label("dB above background", size=_POINTS)
    axes.tick_params(labelsize=_POINTS, length=2, width=0.5, pad=1.5)
    axes.spines[:].set_linewidth(0.5)


@our_look()
def draw_plate(
    result: AnalysedAudio, calls: pd.DataFrame, contours_of: ContoursOf, types: int | Sequence[str] = 30
) -> tuple[Figure, pd.DataFrame]:
    """The plate of the commonest `types`, or of those named, and a table of what each panel shows."""
    counts = calls["type"].value_counts().drop("", errors="ignore").sort_index()
    if isinstance(types, int):
        names = list(counts.sort_values(ascending=False, kind="stable").index[: max(0, types)])
    else:
        names = [types] if isinstance(types, str) else list(types)
    if unknown := [name for name in names if name not in counts]:
        raise InputError(f"There is no type named {unknown[0]!r}.")
    if not 0 < len(names) <= MOST_PANELS:
        raise InputError(f"A plate holds 1 to {MOST_PANELS} types, and this one would have {len(names)}.")
    scales, by_type = result.scales, calls.groupby("type")
    panels = []
    for rows in map(by_type.get_group, names):
        example = _example(result, rows)
        whistles = examples(rows[rows["kind"] == "tonal"], OVERLAID)
        panels.append((example, dict(zip(whistles["id"], whistles["onset_s"]))))
    lines = lines_of(contours_of, [call for _, onsets_s in panels for call in onsets_s])
    top_hz = max([scales.high_hz, *(points_hz.max() for _, points_hz in lines.values())])
    low_hz = min([scales.low_hz, *(points_hz.min() for _, points_hz in lines.values())])

    picture, grid, columns = _grid(len(names))
    letters = int(_LETTERS_PER_INCH * grid[0].get_position().width * picture.get_figwidth())
    labels = short_labels(names, letters - len(f"n = {counts[names].max():,}"))
    shades, loud, table = Normalize(QUIET_DB, 2 * QUIET_DB), [], []
    for number, (axes, name, (example, onsets_s)) in enumerate(zip(grid, names, panels)):
        own = [
            np.column_stack([lines[call][0] - onset_s, lines[call][1] / 1000])
            for call, onset_s in onsets_s.items()
            if call in lines
        ]
        longest_s = max([example["offset_s"] - example["onset_s"], *(line[-1, 0] for line in own)])
        longest_s = np.clip(longest_s, scales.pattern_s, _LONGEST_FRAMES * scales.hop_s)
        span_s = -_MARGIN * longest_s, (1 + _MARGIN) * longest_s
        level: Spectrogram | None = None
        with suppress(InputError, OSError):
            level = excerpt(result, example["file"], example["onset_s"] + span_s[0], np.ptp(span_s))
        if level is not None:
            band_khz = (level.frequencies_hz[[0, -1]] + np.array([-0.5, 0.5]) / scales.window_s) / 1000
            extent = (*span_s, *band_khz)
            axes.imshow(level.values.T, "Greys", shades, origin="lower", aspect="auto", extent=extent)
            loud.append(loud_db(level.values))
        colour = colour_of(name, counts.index)
        axes.add_collection(LineCollection(own, colors=colour, linewidths=0.55, alpha=0.8), autolim=False)
        _style(axes, span_s, (low_hz / 1000, top_hz / 1000), first=number % columns == 0)
        axes.set_title(labels[number], size=_POINTS + 1, weight="bold", color=colour, y=1, pad=3)
        axes.set_title(f"n = {counts[name]:,}", loc="right", size=_POINTS, y=1, pad=3)
        shown = example[["id", "file", "onset_s", "offset_s"]].to_dict() if level is not None else {}
        table.append({"type": name, "calls": counts[name], "contours": len(own), **shown})
    if loud:
        shades.vmax = float(np.median(loud))
        _colour_scale(picture, grid[columns - 1], shades)
    picture.supxlabel("Time from the call's start (s)", size=_POINTS + 1, y=0.05 / picture.get_figheight())
    picture.supylabel("Frequency (kHz)", size=_POINTS + 1, x=0.04 / picture.get_figwidth())
    return picture, pd.DataFrame(table)
