"""Rows of examples to see and to hear, one row for each type or pattern, painted straight from arrays."""

from base64 import b64encode
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from html import escape
from io import BytesIO
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from PIL import Image, ImageDraw

from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio
from dolphinlab.threads import in_threads
from dolphinlab.views.labels import GREY, colour_of, short_labels
from dolphinlab.views.players import play_contour
from dolphinlab.views.sound_plots import QUIET_DB, loud_db
from dolphinlab.views.stretches import Stretch

ContoursOf = Callable[[Sequence[str]], pd.DataFrame]  # from ids to their id, time_s and frequency_hz
Line = tuple[np.ndarray, np.ndarray]  # a contour's times and frequencies
Row = dict[str, Any]  # of a table of calls or patterns

EXAMPLES, _FOLDED_EXAMPLES, _FEWEST_EXAMPLES = 6, 3, 2
DOUBTFUL = 12
_SIZE = (140, 100)  # pixels
_FINER = 3  # a line is drawn this much larger and shrunk, which smooths it
_SHADES = 16
_LONGEST_FRAMES = 600  # of an example; a click train can last for minutes
_MARGIN_FRAMES = 4  # played before and after an example
_SOUND_S = 240  # in all the players of one gallery; beyond it, each row has fewer examples
_DARKEST_SHARE = 0.9  # of the loud level, since shrinking a picture dims its lines
_SPAN_OF_LONGEST, _SPAN_OF_MEDIAN, _SPAN_IN_PATTERNS = 1.15, 2, 3
_COLUMNS = ("id", "file", "onset_s", "offset_s", "type", "kind", "confidence")
_STYLE = """<style>
.kind { margin: .9rem 0; padding-left: .7rem; border-left: 4px solid; break-inside: avoid; }
.kind header { display: flex; flex-wrap: wrap; align-items: center; gap: 0 .7rem; min-height: 1.8rem; }
.kind section { display: grid; grid-template-columns: repeat(auto-fill, minmax(135px, 1fr)); gap: 4px; }
.kind figure { margin: 0; min-width: 0; }
.kind img { display: block; width: 100%; outline: 1px solid #dde3e8; }
.kind audio { display: block; width: 100%; height: 1.5rem; margin-top: 3px; }
.kind figcaption, .kind figure small { font-size: .68rem; white-space: nowrap; }
.kinds { display: grid; grid-template-columns: repeat(auto-fill, minmax(430px, 1fr)); gap: 0 1rem; }
.kind figcaption { overflow: hidden; text-overflow: ellipsis; }
</style>"""


@cache
def _palette(colour: str) -> np.ndarray:
    """Shades of the colour, then shades of grey for the surroundings."""
    dark = 0.25 * np.array(to_rgb(colour))
    ramps = (LinearSegmentedColormap.from_list("", stops) for stops in (["w", colour, dark], ["w", "#aab"]))
    return np.concatenate([ramp(np.linspace(0, 1, _SHADES), bytes=True)[:, :3] for ramp in ramps])


def thumbnail(values_db: np.ndarray, colour: str, own: slice = slice(None)) -> Image.Image:
    """Decibels above the background as a small picture, in which only the frames `own` are coloured."""
    small = np.asarray(Image.fromarray(values_db.T[::-1].clip(0)).resize(_SIZE, Image.Resampling.HAMMING))
    darkest_db = _DARKEST_SHARE * loud_db(small)
    shades = ((small - QUIET_DB) / (darkest_db - QUIET_DB)).clip(0, 1) * (_SHADES - 1)
    outside = np.ones(len(values_db), bool)
    outside[own] = False
    width, _ = _SIZE
    frame_of_column = np.arange(width) * len(values_db) // width
    outside = outside[frame_of_column]
    picture = Image.fromarray((shades + _SHADES * outside).astype(np.uint8))
    picture.putpalette(_palette(colour).tobytes())
    return picture


def contour_thumbnail(line: Line, scales: Scales, start_s: float, span_s: float, colour: str) -> Image.Image:
    """A contour as a small picture of the same band as `thumbnail`, for a call that has no sound."""
    (times_s, points_hz), (width, height) = line, (_FINER * side for side in _SIZE)
    x = width * (times_s - start_s) / span_s
    y = height * (scales.high_hz - points_hz) / (scales.high_hz - scales.low_hz)
    ink = Image.new("L", (width, height))
    ImageDraw.Draw(ink).line(list(zip(x, y)), fill=_SHADES // 2, width=2 * _FINER, joint="curve")
    picture = ink.reduce(_FINER)
    picture.putpalette(_palette(colour).tobytes())
    return picture


def lines_of(contours_of: ContoursOf | None, ids: Sequence[str]) -> dict[str, Line]:
    """The contours of those of these calls that have one."""
    if not (contours_of and ids):
        return {}
    points = contours_of(ids).sort_values("time_s", kind="stable")
    times_s, points_hz = points["time_s"].to_numpy(float), points["frequency_hz"].to_numpy(float)
    return {call: (times_s[rows], points_hz[rows]) for call, rows in points.groupby("id").indices.items()}


def had_sound(result: AnalysedAudio, file: str) -> bool:
    """Whether a recording was ever audio. Those of a study of contours alone were not."""
    return file not in result.origins or result.origins[file].sha256 is not None


def _lengths_s(rows: pd.DataFrame) -> np.ndarray:
    return rows["offset_s"].to_numpy(float) - rows["onset_s"].to_numpy(float)


def _typical(calls: pd.DataFrame, order: np.ndarray) -> int:
    """Of the more confident half of the calls, the loudest that overlaps no other whistle."""
    surer = order[: ceil(len(order) / 2)]
    loudness_db = pd.to_numeric(calls["snr_db"].to_numpy()[surer], errors="coerce")
    overlap = np.char.lower(calls["overlap"].to_numpy()[surer].astype(str)) == "true"
    return surer[np.lexsort([-np.nan_to_num(loudness_db), overlap])[0]]


def examples(rows: pd.DataFrame, count: int = EXAMPLES) -> pd.DataFrame:
    """A typical call, then others from confident to doubtful. Patterns come from their longer half."""
    if rows.empty:
        return rows
    if "confidence" in rows:
        order = np.argsort(-rows["confidence"].to_numpy(float), kind="stable")
        if "snr_db" in rows and "overlap" in rows:
            first = _typical(rows, order)
            order = np.append(first, order[order != first])
    else:
        order = np.flatnonzero(_lengths_s(rows) >= np.median(_lengths_s(rows)))
    return rows.iloc[order[np.linspace(0, len(order), min(count, len(order)), endpoint=False, dtype=int)]]


def examples_at_hand(result: AnalysedAudio, rows: pd.DataFrame, count: int = EXAMPLES) -> pd.DataFrame:
    """`examples` that can be heard, if any can. The contours of others may still be drawn."""
    shown = examples(rows, count)
    if all(result.has_audio(file) or not had_sound(result, file) for file in set(shown["file"])):
        return shown
    heard = rows[rows["file"].isin([file for file in rows["file"].unique() if result.has_audio(file)])]
    return examples(heard, count) if len(heard) else shown


def _span_s(scales: Scales, rows: Iterable[Row]) -> float:
    """The seconds that a row's pictures show: all of its longest sound, unless that dwarfs the others."""
    lengths_s = [row["offset_s"] - row["onset_s"] for row in rows] or [0]
    span_s = min(_SPAN_OF_LONGEST * max(lengths_s), _SPAN_OF_MEDIAN * np.median(lengths_s))
    return np.clip(span_s, _SPAN_IN_PATTERNS * scales.pattern_s, _LONGEST_FRAMES * scales.hop_s)


def _rows(table: pd.DataFrame) -> list[Row]:
    names = [name for name in _COLUMNS if name in table]
    return [dict(zip(names, cells)) for cells in zip(*(table[name].tolist() for name in names))]


def _start_s(row: Row, span_s: float) -> float:
    return min(row["onset_s"], (row["onset_s"] + row["offset_s"] - span_s) / 2)


def _picture(stretch: Stretch, row: Row, span_s: float, colour: str) -> Image.Image:
    start_s, frames = _start_s(row, span_s), stretch.scales.frames
    own = slice(frames(row["onset_s"] - start_s), frames(row["offset_s"] - start_s))
    return thumbnail(stretch.decibels(start_s, span_s), colour, own)


def thumbnails(
    result: AnalysedAudio, rows: pd.DataFrame, among: Iterable[str] = ()
) -> dict[int, Image.Image]:
    """A picture for each of these calls or patterns that can still be read, all on one time scale.

    among: all the types of the study, as for `colour_of`.
    """
    pictures, records, among = {}, _rows(rows), frozenset(among)
    span_s = _span_s(result.scales, records)
    for index, row in zip(rows.index, records):
        with suppress(InputError, OSError):
            start_s = _start_s(row, span_s)
            stretch = Stretch.read(result, row["file"], start_s, start_s + span_s)
            pictures[index] = _picture(stretch, row, span_s, colour_of(row["type"], among))
    return pictures


def _facts(rows: pd.DataFrame) -> str:
    files = rows["file"].nunique()
    facts = [f"{len(rows):,} in {files:,} recording{'s' * (files != 1)}"]
    facts.append(f"{np.median(_lengths_s(rows)):.2f} s")
    if "kind" in rows:
        band = f"{rows['low_hz'].median() / 1000:.1f} to {rows['high_hz'].median() / 1000:.1f} kHz"
        facts = [rows["kind"].mode()[0], *facts, band]
    return " · ".join(facts)


def _card(result: AnalysedAudio, row: Row, line: Line | None, span_s: float, colour: str, label: str) -> str:
    """One example with its player, or "" if neither its sound nor its contour is at hand."""
    scales, file = result.scales, row["file"]
    if line:
        picture = contour_thumbnail(line, scales, _start_s(row, span_s), span_s, colour)
        sound = "" if had_sound(result, file) else play_contour(*line, scales)
    else:
        start_s, margin_s = _start_s(row, span_s), _MARGIN_FRAMES * scales.hop_s
        stop_s = min(row["offset_s"], row["onset_s"] + max(span_s, scales.max_call_s))
        try:
            stretch = Stretch.read(result, file, start_s, max(stop_s, start_s + span_s))
            picture = _picture(stretch, row, span_s, colour)
        except (InputError, OSError):
            return ""
        sound = stretch.player(row["onset_s"] - margin_s, stop_s + margin_s)
    sound = sound.replace('preload="metadata"', 'preload="none"', 1)  # a browser refuses to load hundreds
    stream = BytesIO()
    picture.save(stream, "PNG", compress_level=3)
    place = escape(f"{row['onset_s']:.2f} s, {file.rpartition('/')[2]}")
    hint = escape(file) + (f", confidence {row['confidence']:.2f}" if row.get("confidence") else "")
    hint += escape(f", id {row['id']}") if "id" in row else ""
    source = "data:image/png;base64," + b64encode(stream.getvalue()).decode()
    caption = f"<figcaption>{label}{place}</figcaption>"
    return f'<figure title="{hint}"><img alt="{place}" src="{source}">{sound}{caption}</figure>'


def _blocks(
    result: AnalysedAudio,
    groups: Sequence[tuple[str, str, list[Row]]],
    contours_of: ContoursOf | None,
    among: Collection[str],
) -> list[str]:
    """HTML for each (title, facts, examples). In a group of mixed types, each example is named."""
    silent = (row for *_, rows in groups for row in rows if not result.has_audio(row["file"]))
    lines = lines_of(contours_of, [row["id"] for row in silent if row.get("kind") == "tonal" and "id" in row])

    def block(group: tuple[str, str, list[Row]]) -> str:
        title, facts, rows = group
        span_s, cards, types = _span_s(result.scales, rows), "", [row["type"] for row in rows]
        mixed = set(types) - {title, ""}
        for row, name in zip(rows, short_labels([*types, *(among if mixed else ())], 16)):
            label = f"<b>{escape(name)}</b> ({row['confidence']:.2f})<br>" if mixed else ""
            colour = colour_of(row["type"], among)
            cards += _card(result, row, lines.get(row.get("id", "")), span_s, colour, label)
        facts += f" · pictures {span_s:.2f} s wide" if cards else ""
        return (
            f'<div class="kind" style="border-color: {GREY if mixed else colour_of(title, among)}">'
            f"<header><b>{escape(title or 'untyped')}</b><small>{escape(facts)}</small></header>"
            f"<section>{cards}</section></div>"
        )

    return list(in_threads(block, groups))


def _whole(html: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore">{_STYLE}{html}</div>'


def gallery(
    result: AnalysedAudio,
    table: pd.DataFrame,
    *,
    top: int = 40,
    unfolded: int = 20,
    contours_of: ContoursOf | None = None,
    among: Iterable[str] = (),
) -> str:
    """HTML for the commonest types in a table of calls or patterns. Each example has a picture and a player.

    contours_of: gives the contours that are drawn where there is no audio.
    among: all the types of the study, if the table holds only some.
    """
    table = table.filter([*_COLUMNS, "low_hz", "high_hz", "snr_db", "overlap"])
    lengths_s = pd.Series(_lengths_s(table), table.index).groupby(table["type"])
    weights = lengths_s.agg("size" if "kind" in table else "sum")
    names = list(weights.sort_values(ascending=False, kind="stable").index[:top])
    one_each_s = lengths_s.median()[names].clip(result.scales.hop_s, result.scales.max_call_s).sum()
    count = int(np.clip(_SOUND_S / (one_each_s or 1), _FEWEST_EXAMPLES, EXAMPLES))
    groups = []
    for place, rows in enumerate(map(table.groupby("type").get_group, names)):
        shown = examples_at_hand(result, rows, count if place < unfolded else min(count, _FOLDED_EXAMPLES))
        groups.append((names[place], _facts(rows), _rows(shown)))
    blocks = _blocks(result, groups, contours_of, frozenset([*among, *weights.index]))
    html = "".join(blocks[:unfolded])
    if folded := blocks[unfolded:]:
        html += f"<details><summary>The next {len(folded)}</summary>"
        html += f'<div class="kinds">{"".join(folded)}</div></details>'
    if len(weights) > top:
        html += f"<p>{len(weights) - top} rarer ones are not shown here.</p>"
    return _whole(html)


def doubtful_calls(
    result: AnalysedAudio, calls: pd.DataFrame, count: int = DOUBTFUL, contours_of: ContoursOf | None = None
) -> str:
    """HTML for the calls whose type is least certain, each with a picture and a player."""
    typed = calls.filter(_COLUMNS)[calls["type"] != ""]
    group = "Most doubtful", "each with its type and confidence", _rows(typed.nsmallest(count, "confidence"))
    return _whole(_blocks(result, [group], contours_of, frozenset(typed["type"].unique()))[0])


def draw_gallery(
    axes: Axes,
    rows: Mapping[str, Sequence[Image.Image]],
    *,
    across: bool = False,
    among: Collection[str] = (),
) -> None:
    """Thumbnails as one picture in a figure: a row for each name or, with `across`, a column."""
    width, height = np.array(_SIZE) + 6
    names, most = max(1, len(rows)), max(map(len, rows.values()), default=1)
    columns, lines = (names, most) if across else (most, names)
    sheet = Image.new("RGB", (columns * width, lines * height), "white")
    for i, pictures in enumerate(rows.values()):
        for j, picture in enumerate(pictures):
            x, y = (i * width, j * height) if across else (j * width, i * height)
            sheet.paste("#d3dbe2", (x + 2, y + 2, x + width - 2, y + height - 2))
            sheet.paste(picture, (x + 3, y + 3))
    axes.imshow(sheet)
    axes.set(xticks=[], yticks=[], frame_on=False)
    axis, step = (axes.xaxis, width) if across else (axes.yaxis, height)
    axis.set_ticks(
        (np.arange(len(rows)) + 0.5) * step, short_labels(rows, 12 if across else 24), weight="bold"
    )
    axes.tick_params(length=0, labeltop=across, labelbottom=False)
    for label, name in zip(axis.get_ticklabels(), rows):
        label.set_color(colour_of(name, among))
