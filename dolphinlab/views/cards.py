"""Single calls side by side, each with a picture of its box, a player and a caption."""

from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from html import escape
from io import BytesIO
from typing import NamedTuple

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio
from dolphinlab.threads import in_threads
from dolphinlab.views.gallery import had_sound, thumbnail
from dolphinlab.views.players import play, play_contour
from dolphinlab.views.style import COLOURS

_MARGIN_FRAMES = 30  # to each side of a call
_STYLE = """<style>
.calls { display: grid; grid-template-columns: repeat(auto-fill, minmax(200px, 1fr)); gap: .8rem .5rem; }
.calls figure { margin: 0; break-inside: avoid; } .calls audio { height: 1.8rem; width: 100%; }
.calls svg { display: block; width: 100%; height: 130px; outline: 1px solid #dde3e8; margin-bottom: 3px; }
.calls svg * { vector-effect: non-scaling-stroke; fill: none; }
.calls figcaption { font-size: .75rem; line-height: 1.3; overflow-wrap: anywhere; text-align: left; }
</style>"""


class Card(NamedTuple):
    audio: AnalysedAudio
    call: pd.Series  # with file, onset_s, offset_s, low_hz and high_hz
    heading: str
    detail: str
    contour: pd.DataFrame | None = None  # drawn where there is no audio


def _figure(card: Card) -> str:
    audio, call, scales = card.audio, card.call, card.audio.scales
    margin_s, offset_s = _MARGIN_FRAMES * scales.hop_s, min(call.offset_s, call.onset_s + scales.max_call_s)
    start_s, stop_s = max(0, call.onset_s - margin_s), offset_s + margin_s
    drawing, sound = "", "<small>No audio.</small>"
    with suppress(InputError, OSError):
        level, stream = audio.spectrogram(call.file, start_s, stop_s), BytesIO()
        stop_s = start_s + len(level.values) * scales.hop_s
        thumbnail(level.values, COLOURS[0]).save(stream, "PNG", compress_level=3)
        source = "data:image/png;base64," + b64encode(stream.getvalue()).decode()
        drawing = f'<image width="1" height="1" preserveAspectRatio="none" href="{source}"/>'
        sound = play(audio, call.file, start_s, stop_s)

    def line(times_s: np.ndarray, frequencies_hz: np.ndarray, look: str) -> str:
        x = (times_s - start_s) / (stop_s - start_s)
        y = ((scales.high_hz - frequencies_hz) / (scales.high_hz - scales.low_hz)).clip(0, 1)
        return f'<polyline {look} points="{" ".join(map("{:.4f},{:.4f}".format, x, y))}"/>'

    if not drawing and card.contour is not None:
        points = card.contour[["time_s", "frequency_hz"]].to_numpy(float)
        drawing = line(points[:, 0], points[:, 1], f'stroke="{COLOURS[0]}" stroke-width="2"')
        sound = sound if had_sound(audio, call.file) else play_contour(points[:, 0], points[:, 1])
    band_hz = np.array([call.low_hz, call.high_hz], float)
    band_hz = np.where(np.isnan(band_hz), [scales.low_hz, scales.high_hz], band_hz)
    span_s = np.array([call.onset_s, call.offset_s])
    drawing += line(span_s[[0, 1, 1, 0, 0]], band_hz[[0, 0, 1, 1, 0]], f'stroke="{COLOURS[3]}" opacity=".6"')
    place = escape(f"{call.file}, {call.onset_s:.2f} to {call.offset_s:.2f} s")
    return (
        f'<figure><svg viewBox="0 0 1 1" preserveAspectRatio="none" role="img" aria-label="{place}">'
        f"{drawing}</svg><figcaption><b>{escape(card.heading)}</b> {escape(card.detail)}<br>{place}"
        f"</figcaption>{sound}</figure>"
    )


def cards(shown: Iterable[Card]) -> str:
    """HTML for these calls. Each picture spans the band that was analysed."""
    figures = "".join(in_threads(_figure, list(shown)))
    return f'{_STYLE}<div class="calls tex2jax_ignore mathjax_ignore">{figures}</div>'


def outcome_cards(audio: AnalysedAudio, matches: pd.DataFrame, top: int) -> str:
    """Rows of an evaluation's matches, at even steps from the loudest to the faintest."""
    if matches["snr_db"].notna().any():
        matches = matches.dropna(subset="snr_db").sort_values("snr_db", ascending=False, kind="stable")
    shown = []
    for row in np.linspace(0, len(matches) - 1, np.clip(top, 0, len(matches))).round().astype(int):
        call = matches.iloc[row]
        facts = [
            f"{call.snr_db:.0f} dB" * pd.notna(call.snr_db),
            f"score {call.score:.2f}" * pd.notna(call.score),
            "overlaps in part" * bool(call.partial),
        ]
        shown.append(Card(audio, call, call.label or call.type or call.kind, " · ".join(filter(None, facts))))
    return cards(shown)
