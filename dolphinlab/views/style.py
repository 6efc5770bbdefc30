"""One look for every figure. It holds only while one of ours is worked on, so the user's settings stay."""

import inspect
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from io import BytesIO, StringIO
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.category import StrCategoryFormatter
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, LogFormatterMathtext

from dolphinlab.views.fonts import USUAL, families_for

# The first six are Okabe and Ito's, which stay apart for colour-blind readers.
COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9",
    "#6a3d9a", "#999933", "#882255", "#44aa99", "#8c564b", "#666666",
)  # fmt: skip

PRINT_DPI = 300
_MOST_MARKS = 3000  # in one scatter of a drawing; more are painted as an image
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# An image of many cells is smoothed, or a screen would drop thin lines. A matrix keeps its sharp edges.
_SHARP_AND_FINE = re.compile(r'( height="(?:[6-9]\d|\d{3,})"[^>]*) style="image-rendering:[^"]*"')

LOOK: dict[Any, Any] = {
    "axes.edgecolor": "#8894a0",
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.dpi": 100,
    "font.sans-serif": [USUAL, "Arial", "Helvetica"],
    "font.size": 10,
    "grid.color": "#e3e8ec",
    "image.cmap": "magma",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # TrueType; journals refuse Type 3
    "savefig.dpi": PRINT_DPI,
    "svg.fonttype": "none",  # text stays text, which a drawing program can edit
    "svg.hashsalt": "dolphinlab",  # in place of random ids
    "text.parse_math": False,  # a label may hold dollar signs; pass parse_math=True for a formula
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}
_settings_lock = threading.Lock()  # matplotlib has one set of settings for all threads
_look_is_on = ContextVar("look_is_on", default=False)


@contextmanager
def our_look(*, alone: bool = False) -> Iterator[None]:
    """Apply our settings; `alone`, over matplotlib's defaults in place of the user's."""
    if _look_is_on.get():  # methods call each other, and changing the settings is slow
        yield
        return
    with _settings_lock, matplotlib.rc_context():
        if alone:
            matplotlib.rcdefaults()
        matplotlib.rcParams.update(LOOK)
        token = _look_is_on.set(True)
        try:
            yield
        finally:
            _look_is_on.reset(token)


def _in_our_look(cls: Any) -> Any:
    """Run a class's public methods with our settings, which matplotlib reads as it makes each part."""
    for name in dir(cls):
        method = inspect.getattr_static(cls, name)
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(cls, name, our_look()(method))
    return cls


@_in_our_look
class _Axes(Axes):
    """The axes of our figures."""


class _PlainLog(LogFormatter):
    """0.01 and 1000 on a logarithmic axis, whose usual labels are mathtext."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


@_in_our_look
class _Picture(Figure):
    """A figure that shows itself in a notebook without pyplot, which would keep it alive for ever."""

    def add_subplot(self, *place: Any, **options: Any) -> Any:
        if not options.keys() & {"projection", "polar"}:
            options.setdefault("axes_class", _Axes)
        return super().add_subplot(*place, **options)

    def draw(self, renderer: Any) -> None:
        for axis in (axis for axes in self.axes for axis in (axes.xaxis, axes.yaxis)):
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter(_PlainLog())
            if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
                axis.set_minor_formatter(_PlainLog())
            if isinstance(axis.get_major_formatter(), StrCategoryFormatter):
                axis.get_majorticklabels()  # fills in their texts
        texts = self.findobj(Text)
        if families := families_for("".join(text.get_text() for text in texts)):
            for text in texts:
                text.set_fontfamily(["sans-serif", *families])
                text.set_fontweight("normal")  # such a font may have no other
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return png(self)


def figure(
    rows: int = 1, cols: int = 1, *, width: float = 9, height: float = 3, **subplots_kw: Any
) -> tuple[Figure, Any]:
    """A figure of `width` by `height` inches in all, and its axes as `Figure.subplots` gives them."""
    with our_look():
        picture = _Picture(figsize=(width, height), layout="constrained")
    return picture, picture.subplots(rows, cols, **subplots_kw)


def png(picture: Figure) -> bytes:
    """A figure as PNG bytes, drawn once where `savefig` would draw it twice."""
    stream = BytesIO()
    FigureCanvasAgg(picture).print_png(stream, metadata={"Software": None})
    return stream.getvalue()


def _marks(artist: Line2D | Collection) -> int:
    if isinstance(artist, Line2D):
        return np.size(artist.get_xdata()) if artist.get_marker() != "None" else 1
    return max(np.size(artist.get_offsets()) // 2, len(artist.get_paths()))


def svg(picture: Figure) -> str:
    """A figure as a drawing for print. The same figure always gives the same text."""
    for axes in picture.axes:
        artists: list[Line2D | Collection] = [*axes.lines, *axes.collections]
        for artist in artists:
            if _marks(artist) > _MOST_MARKS:
                artist.set_rasterized(True)
        for image in axes.images:
            image.set_interpolation("none")  # each cell is kept as it is, which is also quicker and smaller
    stream, screen_dpi = StringIO(), picture.dpi
    with our_look():
        picture.set_dpi(PRINT_DPI)
        FigureCanvasSVG(picture).print_svg(stream, metadata={"Date": None, "Creator": None})
        picture.set_dpi(screen_dpi)
    return _NOT_IN_XML.sub(" ", _SHARP_AND_FINE.sub(r"\1", stream.getvalue()))
