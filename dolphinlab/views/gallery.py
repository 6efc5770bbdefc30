"""Rows of examples, one row for each type or pattern, painted straight from arrays."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from html import escape
from io import BytesIO

import numpy as np
import pandas as pd
import scipy.fft
import soxr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from PIL import Image

from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio
from dolphinlab.threads import in_threads
from dolphinlab.views.sound_plots import QUIET_DB, colour_of, loud_db
from dolphinlab.views.widgets import player

EXAMPLES = 6
_SIZE = (140, 100)  # pixels
_SHADES = 16
_LONGEST_FRAMES = 600  # of an example; a click train can last for minutes
_SOUND_S = 60  # in all the players of one gallery, whose encoding takes most of the time
_ROW_SOUND_S = 6
_PAUSES_PER_S = 8  # a pause of an eighth of a second follows each example
_RUMBLE_SHARE = 0.7  # of the band's lowest frequency: nothing below is played
_DARKEST_SHARE = 0.9  # of the loud level, since shrinking a picture dims its lines
_SPAN_OF_LONGEST, _SPAN_OF_MEDIAN, _SPAN_IN_PATTERNS = 1.15, 2, 3
_STYLE = """<style>
.kind { margin: .9rem 0; padding-left: .7rem; border-left: 4px solid; break-inside: avoid; }
.kind header { display: flex; flex-wrap: wrap; align-items: center; gap: 0 .7rem; min-height: 2.2rem; }
.kind header > div { margin-left: auto; } .kind audio { height: 1.8rem; width: 230px; }
.kind section { display: grid; grid-template-columns: repeat(auto-fill, minmax(140px, 1fr)); gap: 4px; }
.kind figure { margin: 0; } .kind img { display: block; width: 100%; outline: 1px solid #dde3e8; }
.kind figcaption { font-size: .68rem; white-space: nowrap; overflow: hidden; text-overflow: ellipsis; }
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


def _lengths_s(rows: pd.DataFrame) -> pd.Series:
    return rows["offset_s"] - rows["onset_s"]


def examples(rows: pd.DataFrame, count: int = EXAMPLES) -> pd.DataFrame:
    """Calls at even steps from the most confident to nearly the least; patterns from their longer half."""
    if "confidence" in rows:
        rows = rows.sort_values("confidence", ascending=False, kind="stable")
    else:
        rows = rows[_lengths_s(rows) >= _lengths_s(rows).median()]
    return rows.iloc[np.linspace(0, len(rows), min(count, len(rows)), endpoint=False, dtype=int)]


def _span_s(result: AnalysedAudio, rows: pd.DataFrame) -> float:
    """The seconds that a row's pictures show: all of its longest sound, unless that dwarfs the others."""
    lengths_s, scales = _lengths_s(rows), result.scales
    span_s = min(_SPAN_OF_LONGEST * lengths_s.max(), _SPAN_OF_MEDIAN * lengths_s.median())
    return np.clip(span_s, _SPAN_IN_PATTERNS * scales.pattern_s, _LONGEST_FRAMES * scales.hop_s)


def thumbnails(result: AnalysedAudio, rows: pd.DataFrame) -> dict[int, Image.Image]:
    """A picture for each of these calls or patterns that can still be read, all on one time scale."""
    pictures, span_s, frames = {}, _span_s(result, rows), result.scales.frames
    for row in rows.itertuples():
        start_s = min(row.onset_s, (row.onset_s + row.offset_s - span_s) / 2)
        with suppress(InputError, OSError):
            level = result.spectrogram(row.file, start_s, start_s + span_s)
            before = max(0, level.start - frames(start_s))
            after = max(0, frames(span_s) - len(level.values) - before)
            own = slice(frames(row.onset_s) - frames(start_s), frames(row.offset_s) - frames(start_s))
            values_db = np.pad(level.values, ((before, after), (0, 0)))
            pictures[row.Index] = thumbnail(values_db, colour_of(row.type), own)
    return pictures


def play(result: AnalysedAudio, spans: pd.DataFrame, limit_s: float) -> str:
    """A player for these stretches in turn, as many as fit, without the rumble below the band."""
    scales, parts = result.scales, [np.empty(0, np.float32)]
    rate_hz = round(2 * scales.high_hz)
    for row in spans.itertuples():
        if row.offset_s - row.onset_s > limit_s and len(parts) > 1:
            break
        stop_s = min(row.offset_s, row.onset_s + scales.max_call_s + limit_s)
        samples, source_hz = result.samples(row.file, row.onset_s, stop_s)
        if len(samples):
            size = scipy.fft.next_fast_len(len(samples), real=True)
            spectrum = scipy.fft.rfft(samples - samples.mean(), size)
            spectrum[: round(_RUMBLE_SHARE * scales.low_hz * size / source_hz)] = 0
            sound = soxr.resample(scipy.fft.irfft(spectrum, size)[: len(samples)], source_hz, rate_hz)
            parts += [
                sound / (np.abs(sound).max(initial=0) or 1),
                np.zeros(rate_hz // _PAUSES_PER_S, np.float32),
            ]
        limit_s -= stop_s - row.onset_s + 1 / _PAUSES_PER_S
    return player(np.concatenate(parts), rate_hz, high_hz=0.9 * scales.high_hz)


def _facts(rows: pd.DataFrame) -> str:
    files = rows["file"].nunique()
    facts = [f"{len(rows):,} in {files:,} recording{'s' * (files != 1)}"]
    facts.append(f"{_lengths_s(rows).median():.2f} s")
    if "kind" in rows:
        band = f"{rows['low_hz'].median() / 1000:.1f} to {rows['high_hz'].median() / 1000:.1f} kHz"
        facts = [rows["kind"].mode()[0], *facts, band]
    return " · ".join(facts)


def _figure(picture: Image.Image, row: pd.Series) -> str:
    stream = BytesIO()
    picture.save(stream, "PNG", compress_level=3)
    place = escape(f"{row['onset_s']:.2f} s, {row['file'].rpartition('/')[2]}")
    hint = escape(row["file"]) + (f", confidence {row['confidence']:.2f}" if row.get("confidence") else "")
    source = "data:image/png;base64," + b64encode(stream.getvalue()).decode()
    return (
        f'<figure title="{hint}"><img alt="{place}" src="{source}"><figcaption>{place}</figcaption></figure>'
    )


def gallery(result: AnalysedAudio, table: pd.DataFrame, *, top: int = 40, unfolded: int = 40) -> str:
    """HTML for the commonest types in a table of calls or patterns, each with pictures and a player."""
    weights = _lengths_s(table).groupby(table["type"]).agg("size" if "kind" in table else "sum")
    names = list(weights.sort_values(ascending=False, kind="stable").index[:top])
    readable = [file for file in table["file"].unique() if result.has_audio(file)]
    by_type = table.groupby("type")

    def block(rows: pd.DataFrame) -> str:
        name = rows["type"].iloc[0]
        shown = examples(rows[rows["file"].isin(readable)])
        pictures = thumbnails(result, shown)
        sound = (
            play(result, shown.loc[list(pictures)], min(_ROW_SOUND_S, _SOUND_S / len(names)))
            if pictures
            else ""
        )
        scale = f" · pictures {_span_s(result, shown):.2f} s wide" if pictures else ""
        return (
            f'<div class="kind" style="border-color: {colour_of(name)}"><header>'
            f"<b>{escape(name or 'untyped')}</b><small>{escape(_facts(rows))}{scale}</small>{sound}</header>"
            f"<section>{''.join(_figure(pictures[i], shown.loc[i]) for i in pictures)}</section></div>"
        )

    blocks = list(in_threads(block, map(by_type.get_group, names)))
    html = _STYLE + "".join(blocks[:unfolded])
    if folded := blocks[unfolded:]:
        html += f"<details><summary>The next {len(folded)}</summary>{''.join(folded)}</details>"
    if len(weights) > top:
        html += f"<p>{len(weights) - top} rarer ones are not shown here.</p>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def draw_gallery(axes: Axes, rows: Mapping[str, Sequence[Image.Image]], *, across: bool = False) -> None:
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
    axis.set_ticks((np.arange(len(rows)) + 0.5) * step, list(rows), weight="bold")
    axes.tick_params(length=0, labeltop=across, labelbottom=False)
    for label, name in zip(axis.get_ticklabels(), rows):
        label.set_color(colour_of(name))
