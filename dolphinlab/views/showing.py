"""Showing things, in a notebook or in a report that is being written."""

import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from dolphinlab.files.atomic import write_text
from dolphinlab.files.claims import FIGURES
from dolphinlab.files.tables import write_table
from dolphinlab.views.style import svg

_LONGEST_NAME = 60
LIVE_ONLY = "dolphinlab_live_only"  # in the metadata of an output that a page leaves out
_ASLEEP = (
    "This interactive output works only while its notebook is running. "
    "To bring it back, choose Run All Cells in the Run menu."
)
_PIXELS_PER_INCH = 128  # so that a figure of two columns fills the page


@dataclass
class Sheet:
    """A report in the making: its HTML so far, and the folder in which its figures wait."""

    draft: Path
    parts: list[str] = field(default_factory=list)

    def add_figure(self, picture: Figure, name: str, table: pd.DataFrame | None) -> None:
        stem = re.sub(r"[^a-z0-9]+", "_", name.lower())[:_LONGEST_NAME].strip("_") or "figure"
        path, number = self.draft / FIGURES / f"{stem}.svg", 1
        while path.exists():
            path = path.with_stem(f"{stem}_{(number := number + 1)}")
        drawing, caption = svg(picture), f"For print: {FIGURES}/{path.name}"
        write_text(path, drawing)
        if table is not None:
            write_table(
                table.reset_index(drop=not any(table.index.names), allow_duplicates=True),
                path.with_suffix(".csv"),
            )
            caption += f", and its numbers in {path.stem}.csv"
        source = "data:image/svg+xml;base64," + b64encode(drawing.encode()).decode()
        pixels = _PIXELS_PER_INCH * picture.get_figwidth()
        image = f'<img alt="{escape(name)}" width="{pixels:.0f}" src="{source}">'
        self.parts.append(f"<figure>{image}<figcaption>{caption}</figcaption></figure>")


_sheet: ContextVar[Sheet | None] = ContextVar("sheet", default=None)


@contextmanager
def onto_sheet(draft: Path) -> Iterator[Sheet]:
    """Within the block, all that this thread shows goes into a report."""
    token = _sheet.set(sheet := Sheet(draft))
    try:
        yield sheet
    finally:
        _sheet.reset(token)


def paragraph(text: str, style: str = "") -> str:
    """Plain text as HTML. JupyterLab looks for formulas even there, but never across an element."""
    plain = escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
    return f'<p style="white-space: pre-line; {style}">{plain}</p>'


def display(thing: Any, *, raw: bool = False) -> None:
    """As IPython's `display`, which a report runs without."""
    if (sheet := _sheet.get()) is None:
        from IPython import display as notebook  # slow to import

        notebook.display(thing, raw=raw)
    elif isinstance(thing, Figure):
        sheet.add_figure(thing, "figure", None)
    elif raw or hasattr(thing, "_repr_html_"):
        sheet.parts.append(f'<div class="output">{thing["text/html"] if raw else thing._repr_html_()}</div>')
    else:
        sheet.parts.append(paragraph(str(thing)))


def show_html(html: str, instead: str = "Shown on the page.") -> None:
    """Show HTML, or the text `instead` where HTML cannot be shown."""
    display({"text/html": html, "text/plain": instead}, raw=True)


def say(text: str) -> None:
    """Show text as a paragraph, exactly as it is: no Markdown, HTML or formulas."""
    show_html(paragraph(text), text)


def show_live(widget: Any) -> None:
    """Show a widget, and under it a note that is seen only once the widget has lost its kernel."""
    from IPython import display as notebook  # slow to import

    live, note = f"live-{widget.model_id}", f"asleep-{widget.model_id}"
    bundle = widget.add_class(live)._repr_mimebundle_()
    data, metadata = bundle if isinstance(bundle, tuple) else (bundle, {})
    notebook.display(data, metadata=metadata, raw=True)
    hide = f"body:has(.{live}:not(.jupyter-widgets-disconnected)) .{note} {{ display: none }}"
    text = paragraph(_ASLEEP, "border-left: 4px solid #e69f00; padding-left: .6em")
    html = f'<style>{hide}</style><div class="{note}">{text}</div>'
    notebook.display({"text/html": html}, metadata={LIVE_ONLY: True}, raw=True)


def wrapping(html: str) -> str:
    """HTML in which the headings of a table may wrap at their underscores, so that it fits the screen."""
    return re.sub("(?<=<th>)[^<]+", lambda heading: heading[0].replace("_", "_<wbr>"), html)


def show_table(table: pd.DataFrame, top: int = 60, *, float_format: str = "{:.3g}") -> None:
    """Show the first `top` rows of a table, without its index and with blanks for what is missing."""

    def cell(value: Any) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, float):
            return float_format.format(value) if abs(value) < 999 else f"{value:.0f}"
        return str(value)

    with pd.option_context("display.max_colwidth", None):
        html = table.head(top).astype(object).map(cell).to_html(index=False, classes="mathjax_ignore")
    if table.select_dtypes("number").empty:
        html = html.replace("dataframe ", "", 1)  # words are read from the left
    show_html(wrapping(html), f"{len(table)} rows")
    if len(table) > top:
        say(f"These are the first {top} of {len(table):,}.")


def show_figure(picture: Figure, name: str, table: pd.DataFrame | None = None) -> None:
    """Show a figure. A report also saves it as figures/NAME.svg, with the numbers in it as NAME.csv.

    Only the letters a to z and the digits of `name` go into a file name. A name used again gets a number.
    """
    if sheet := _sheet.get():
        sheet.add_figure(picture, name, table)
    else:
        display(picture)
