"""What a notebook shows besides figures. `explore`, `listen`, `say` and `show_source` display at once."""

import inspect
import math
from base64 import b64encode
from collections.abc import Callable
from html import escape
from io import BytesIO
from typing import Any

import ipywidgets
import numpy as np
import soundfile
import soxr
from IPython.display import display
from matplotlib.figure import Figure

from dolphinlab.views.style import png

AUDIBLE_HZ = 20_000
SLOWED_TOP_HZ = 12_000
LONGEST_CLIP_S = 30
_VOLUME = 0.7  # leaves room for the peaks that MP3 adds
_TAILS_PER_S = 20  # a twentieth of a second of silence ends each clip
_MP3_RATES_HZ = (16_000, 24_000, 32_000, 48_000)


class Explorer(ipywidgets.VBox):
    """Controls above a picture that follows them; see `explore`."""

    def __init__(self, draw: Callable[..., Figure], controls: dict[str, Any]) -> None:
        defaults = {name: parameter.default for name, parameter in inspect.signature(draw).parameters.items()}
        self.draw = draw
        self.controls = {
            name: _control(name, given, defaults.get(name, inspect.Parameter.empty))
            for name, given in controls.items()
        }
        # Outside any callback, so that an error here fails the cell and with it an unattended run.
        self.image = ipywidgets.Image(value=self._picture(), layout={"max_width": "100%"})
        self.problem = ipywidgets.HTML()
        row = ipywidgets.HBox(list(self.controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([row, self.problem, ipywidgets.Box([self.image], layout={"display": "block"})])
        for control in self.controls.values():
            control.observe(self._redraw, "value")

    def _picture(self) -> bytes:
        return png(self.draw(**{name: control.value for name, control in self.controls.items()}))

    def _redraw(self, _change: Any) -> None:
        try:
            self.image.value = self._picture()
        except Exception as error:  # JupyterLab would bury it in the log console
            self.problem.value = paragraph(f"{type(error).__name__}: {error}", "color: #c0392b")
            self.image.layout.visibility = "hidden"
        else:
            self.problem.value = ""
            self.image.layout.visibility = "visible"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        settings = (f"{c.description}: {getattr(c, 'label', c.value)}" for c in self.controls.values())
        still = {"image/png": b64encode(self.image.value).decode(), "text/plain": ", ".join(settings)}
        return super()._repr_mimebundle_(**options) | still


def _control(name: str, given: Any, default: Any) -> ipywidgets.ValueWidget:
    control = ipywidgets.interactive.widget_from_abbrev(given, default)
    if control is None:
        raise TypeError(f"{name}={given!r} is neither a widget, a (low, high, step) tuple nor a list.")
    control.description = control.description or name.replace("_", " ")
    control.style.description_width = "initial"
    control.layout.width = control.layout.width or "360px"
    if hasattr(control, "continuous_update"):
        control.continuous_update = False  # a drag would queue one drawing per pixel
    return control


def explore(draw: Callable[..., Figure], /, **controls: Any) -> None:
    """Show `draw(**values)` under its controls: live in JupyterLab, a picture on a page.

    A control is a widget, `(low, high)` or `(low, high, step)` for a slider, a list or dict for a menu,
    or a bool. These shorthands start at the default of `draw`'s parameter of the same name.
    """
    display(Explorer(draw, controls))


def slowdown(rate_hz: float, high_hz: float | None = None) -> int:
    """How many times slower to play a sound that reaches `high_hz`: 1 unless it may be ultrasound."""
    if high_hz is None:
        high_hz = rate_hz / 2 if rate_hz > _MP3_RATES_HZ[-1] else 0
    if high_hz > AUDIBLE_HZ:
        octaves = math.ceil(math.log2(high_hz / SLOWED_TOP_HZ))
        return 2**octaves
    return 1


def clip_bytes(samples: np.ndarray, rate_hz: float, *, slower: float = 1) -> bytes:
    """A sound as an MP3 at a rate that browsers play, at an even volume and cut to LONGEST_CLIP_S."""
    slowed_hz = rate_hz / slower
    out_hz = next((rate for rate in _MP3_RATES_HZ if rate >= slowed_hz), _MP3_RATES_HZ[-1])
    sound = np.nan_to_num(samples[: int(LONGEST_CLIP_S * slowed_hz)], posinf=0, neginf=0).astype(np.float32)
    sound = soxr.resample(sound - (sound.mean() if sound.size else 0), slowed_hz, out_hz)
    gain = _VOLUME / (np.abs(sound).max(initial=0) or 1)
    sound = np.pad(sound * gain, (0, out_hz // _TAILS_PER_S))
    stream = BytesIO()
    soundfile.write(stream, sound, out_hz, format="MP3", compression_level=0.3, bitrate_mode="VARIABLE")
    return stream.getvalue()


def clip_uri(samples: np.ndarray, rate_hz: float, *, slower: float = 1) -> str:
    """`clip_bytes` as the `src` of an HTML audio element."""
    return "data:audio/mpeg;base64," + b64encode(clip_bytes(samples, rate_hz, slower=slower)).decode()


def player(
    samples: np.ndarray, rate_hz: float, *, high_hz: float | None = None, slower: float | None = None
) -> str:
    """The HTML of an audio player, with a note if the sound was slowed or cut."""
    slower = slower or slowdown(rate_hz, high_hz)
    notes = [f"{slower:g} times slower"] if slower != 1 else []
    if len(samples) * slower > LONGEST_CLIP_S * rate_hz:
        notes.append(f"the first {LONGEST_CLIP_S / slower:g} s")
    source = clip_uri(samples, rate_hz, slower=slower)
    audio = f'<audio controls preload="metadata" style="vertical-align: middle" src="{source}"></audio>'
    return f"<div>{audio} <small>{', '.join(notes)}</small></div>"


def listen(
    samples: np.ndarray, rate_hz: float, *, high_hz: float | None = None, slower: float | None = None
) -> None:
    """Show a player. Ultrasound is slowed down; give the call's `high_hz` to slow it no more than needed."""
    html = player(samples, rate_hz, high_hz=high_hz, slower=slower)
    display({"text/html": html, "text/plain": f"{len(samples) / rate_hz:.2f} s of sound"}, raw=True)


def paragraph(text: str, style: str = "") -> str:
    """Plain text as HTML. JupyterLab looks for formulas even there, but never across an element."""
    plain = escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
    return f'<p style="white-space: pre-line; {style}">{plain}</p>'


def say(text: str) -> None:
    """Show text as a paragraph, exactly as it is: no Markdown, HTML or formulas."""
    display({"text/html": paragraph(text), "text/plain": text}, raw=True)


def show_source(function: Callable[..., Any]) -> None:
    """Show the code of a function or numba kernel."""
    source = inspect.getsource(function)
    display({"text/markdown": f"````python\n{source}````", "text/plain": source}, raw=True)
