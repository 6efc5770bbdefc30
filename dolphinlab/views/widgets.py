"""What a notebook shows besides figures. `explore`, `listen`, `say` and `show_source` display at once."""

import inspect
import math
from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from typing import Any

import av
import numpy as np
import soxr
from matplotlib.figure import Figure

from dolphinlab.views.showing import display, show_html
from dolphinlab.views.showing import paragraph as paragraph
from dolphinlab.views.showing import say as say

AUDIBLE_HZ = 20_000
SLOWED_TOP_HZ = 12_000
LONGEST_CLIP_S = 30
_VOLUME = 0.7  # leaves room for the peaks that MP3 adds
_TAILS_PER_S = 50  # a fiftieth of a second of silence ends each clip
_BITS_PER_SAMPLE = 2
_MP3_RATES_HZ = (16_000, 24_000, 32_000, 48_000)


def explore(draw: Callable[..., Figure | tuple[Figure, str]], /, **controls: Any) -> None:
    """Show `draw(**values)` under its controls: live in JupyterLab, a picture on a page.

    A control is a widget, `(low, high)` or `(low, high, step)` for a slider, a list or dict for a menu,
    or a bool. These shorthands start at the default of `draw`'s parameter of the same name.
    `draw` returns a figure, or a figure and the HTML of a `player`.
    """
    from dolphinlab.views.explorer import Explorer  # slow to import

    display(Explorer(draw, controls))


def slowdown(rate_hz: float, high_hz: float | None = None) -> int:
    """How many times slower to play a sound that reaches `high_hz`: 1 unless it may be ultrasound."""
    if high_hz is None:
        high_hz = rate_hz / 2 if rate_hz > _MP3_RATES_HZ[-1] else 0
    if high_hz > AUDIBLE_HZ:
        octaves = math.ceil(math.log2(high_hz / SLOWED_TOP_HZ))
        return 2**octaves
    return 1


def playing_rate_hz(rate_hz: float) -> int:
    """The lowest rate that browsers play and that loses nothing audible."""
    return next((rate for rate in _MP3_RATES_HZ if rate >= rate_hz), _MP3_RATES_HZ[-1])


def clip_bytes(samples: np.ndarray, rate_hz: float, *, slower: float = 1) -> bytes:
    """A sound as an MP3 at a rate that browsers play, at an even volume and cut to LONGEST_CLIP_S."""
    slowed_hz = rate_hz / slower
    out_hz = playing_rate_hz(slowed_hz)
    sound = np.nan_to_num(samples[: int(LONGEST_CLIP_S * slowed_hz)], posinf=0, neginf=0).astype(np.float32)
    sound = soxr.resample(sound - (sound.mean() if sound.size else 0), slowed_hz, out_hz)
    gain = _VOLUME / (np.abs(sound).max(initial=0) or 1)
    sound = np.pad(sound * gain, (0, out_hz // _TAILS_PER_S))
    frame = av.AudioFrame.from_ndarray(sound[None], format="fltp", layout="mono")
    frame.sample_rate = out_hz
    # An average bit rate is six times quicker to encode than a constant one.
    options = {"abr": "1", "compression_level": "7", "cutoff": str(min(AUDIBLE_HZ, out_hz // 2))}
    with av.open(file := BytesIO(), "w", "mp3") as container:
        stream: Any = container.add_stream(
            "libmp3lame", out_hz, options, layout="mono", format="fltp", bit_rate=_BITS_PER_SAMPLE * out_hz
        )
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def clip_uri(samples: np.ndarray, rate_hz: float, *, slower: float = 1) -> str:
    """`clip_bytes` as the `src` of an HTML audio element."""
    return "data:audio/mpeg;base64," + b64encode(clip_bytes(samples, rate_hz, slower=slower)).decode()


def player(
    samples: np.ndarray,
    rate_hz: float,
    *,
    high_hz: float | None = None,
    slower: float | None = None,
    longest_s: float = math.inf,
) -> str:
    """The HTML of an audio player, with a note if the sound was slowed or cut."""
    slower = slower or slowdown(rate_hz, high_hz)
    heard_s = min(longest_s, LONGEST_CLIP_S) / slower
    notes = [f"{slower:g} times slower"] if slower != 1 else []
    if len(samples) > heard_s * rate_hz:
        notes.append(f"the first {heard_s:g} s")
    source = clip_uri(samples[: round(heard_s * rate_hz)], rate_hz, slower=slower)
    audio = f'<audio controls preload="metadata" style="vertical-align: middle" src="{source}"></audio>'
    return f"<div>{audio} <small>{', '.join(notes)}</small></div>"


def listen(
    samples: np.ndarray, rate_hz: float, *, high_hz: float | None = None, slower: float | None = None
) -> None:
    """Show a player. Ultrasound is slowed down; give the call's `high_hz` to slow it no more than needed."""
    html = player(samples, rate_hz, high_hz=high_hz, slower=slower)
    show_html(html, f"{len(samples) / rate_hz:.2f} s of sound")


def show_source(function: Callable[..., Any]) -> None:
    """Show the code of a function or numba kernel."""
    source = inspect.getsource(function)
    display({"text/markdown": f"````python\n{source}````", "text/plain": source}, raw=True)
