"""One look for every figure. Importing this module sets matplotlib's defaults."""

from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatter, LogFormatterMathtext

# The first six are Okabe and Ito's, which stay apart for colour-blind readers.
COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9",
    "#6a3d9a", "#999933", "#882255", "#44aa99", "#8c564b", "#666666",
)  # fmt: skip

matplotlib.rcParams.update(
    {
        "axes.edgecolor": "#8894a0",
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "figure.dpi": 100,
        "font.size": 10,
        "grid.color": "#e3e8ec",
        "image.cmap": "magma",
        "legend.fontsize": 9,
        "legend.frameon": False,
        "text.parse_math": False,  # a label may hold dollar signs; pass parse_math=True for a formula
        "xtick.labelsize": 9,
        "ytick.labelsize": 9,
    }
)


class _PlainLog(LogFormatter):
    """0.01 and 1000 on a logarithmic axis, whose usual labels are mathtext."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


class _Picture(Figure):
    """A figure that shows itself in a notebook without pyplot, which would keep it alive for ever."""

    def draw(self, renderer: Any) -> None:
        for axis in (axis for axes in self.axes for axis in (axes.xaxis, axes.yaxis)):
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter(_PlainLog())
            if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
                axis.set_minor_formatter(_PlainLog())
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return png(self)


def figure(
    rows: int = 1, cols: int = 1, *, width: float = 9, height: float = 3, **subplots_kw: Any
) -> tuple[Figure, Any]:
    """A figure of `width` by `height` inches in all, and its axes as `Figure.subplots` gives them."""
    picture = _Picture(figsize=(width, height), layout="constrained")
    return picture, picture.subplots(rows, cols, **subplots_kw)


def png(picture: Figure) -> bytes:
    """A figure as PNG bytes, drawn once where `savefig` would draw it twice."""
    stream = BytesIO()
    FigureCanvasAgg(picture).print_png(stream, metadata={"Software": None})
    return stream.getvalue()
