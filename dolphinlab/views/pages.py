"""Executed notebooks as single HTML files that load nothing from anywhere."""

import ast
import json
import logging
import os
import re
import shutil
import warnings
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

import pygments
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from dolphinlab.bundled import NOTEBOOKS
from dolphinlab.errors import InputError
from dolphinlab.files.atomic import write_text
from dolphinlab.files.claims import FIGURES
from dolphinlab.files.ownership import drafting, publish, written
from dolphinlab.views.showing import LIVE_ONLY, display, onto_sheet, wrapping
from dolphinlab.views.style import our_look

# The browser enforces it: no script runs and no request leaves, whatever a label has smuggled in.
POLICY = "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'"
_WIDGET = "application/vnd.jupyter.widget-view+json"
_NOTEBOOKS_DISPLAY = "from IPython.display import display"  # a report has its own
log = logging.getLogger("dolphinlab")
_ANSI = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_MISSING_CELL = re.compile("(?<=<td>)(?:&lt;NA&gt;|NaN|NaT)(?=</td>)")  # as pandas writes it
_NOTEBOOK_LINK = re.compile(r'(<a href="[^":#]+)\.ipynb(?=["#])')


def _highlight(code: str, language: str = "python", _attributes: str = "") -> str:
    if language != "python":
        return ""
    spans = pygments.highlight(code, PythonLexer(), HtmlFormatter(nowrap=True))
    return f'<pre class="code">{spans}</pre>'


def _formula(latex: str, options: dict[str, Any]) -> str:
    # Two spellings that JupyterLab takes and the converter garbles.
    latex = re.sub(r"\\[lr]Vert", r"\\|", latex.replace("{aligned}", "{align*}"))
    try:
        return convert(latex, display="block" if options["display_mode"] else "inline")
    except Exception:  # the converter's errors share no base class
        return f"<code>{escape(latex)}</code>"


_MARKDOWN = (
    MarkdownIt("commonmark", {"highlight": _highlight})
    .enable(["table", "strikethrough"])
    .use(dollarmath_plugin, double_inline=True, renderer=_formula)
    .use(anchors_plugin, max_level=4, slug_func=lambda heading: heading.replace(" ", "-"))  # as JupyterLab
)


def markdown(text: str) -> str:
    """Markdown as HTML, with formulas as MathML and links to notebooks pointing at their pages."""
    return _NOTEBOOK_LINK.sub(r"\1.html", _MARKDOWN.render(text))


def summary(notebook: Any) -> tuple[str, str]:
    """A notebook's title and the paragraph after it, as Markdown."""
    text = next((cell.source for cell in notebook.cells if cell.cell_type == "markdown"), "")
    title, _, rest = text.strip().partition("\n")
    return title.lstrip("# "), rest.strip().split("\n\n")[0]


def _printed(text: str, kind: str) -> str:
    # As in a terminal, a carriage return overwrites its line: that removes finished progress bars.
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in _ANSI.sub("", text).split("\n"))
    text = "\n".join(lines).rstrip()
    return f'<pre class="{kind}">{escape(text)}</pre>' if text else ""


def _shown(output: Any) -> str:
    if output.output_type == "error":
        return _printed("\n".join(output.traceback), "error")
    if output.metadata.get(LIVE_ONLY):
        return ""
    data = output.data
    if "image/png" in data:
        picture = f'<img alt="A plot" src="data:image/png;base64,{escape(data["image/png"])}">'
        if _WIDGET in data:
            picture += f"<figcaption>{escape(data['text/plain'])}. Change these in JupyterLab.</figcaption>"
        return f"<figure>{picture}</figure>"
    if _WIDGET in data:
        return '<p class="note">An interactive panel: open this notebook in JupyterLab to use it.</p>'
    if "text/markdown" in data:
        return markdown(data["text/markdown"])
    html = data.get("text/html") or data.get("image/svg+xml")
    if html and 'class="dataframe"' in html:
        html = wrapping(_MISSING_CELL.sub("", html))
    return f'<div class="output">{html}</div>' if html else _printed(data.get("text/plain", ""), "stdout")


def _cell(cell: Any) -> str:
    if cell.cell_type != "code":
        return markdown(cell.source) if cell.cell_type == "markdown" else ""
    parts = [_highlight(cell.source)] if cell.source.strip() else []
    for stream, outputs in groupby(cell.outputs, lambda output: output.get("name")):
        if stream is None:
            parts += [_shown(output) for output in outputs]
        else:
            parts.append(_printed("".join(output.text for output in outputs), stream))
    return "\n".join(parts)


def page(title: str, body: str) -> str:
    """A whole page around some HTML."""
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>\n{style}</style></head>\n"
        f"<body><main>\n{body}\n</main></body></html>\n"
    )


def notebook_page(notebook: Any, *, navigation: str = "") -> str:
    """An executed notebook as a page, between two copies of `navigation`."""
    cells = map(_cell, notebook.cells)
    return page(summary(notebook)[0], "\n".join([navigation, *cells, navigation]))


def _run_cell(source: str, names: dict[str, Any]) -> None:
    """Run a cell as a notebook would, showing the value of its last line."""
    lines = [line for line in ast.parse(source).body if ast.unparse(line) != _NOTEBOOKS_DISPLAY]
    last = lines.pop() if lines and isinstance(lines[-1], ast.Expr) else None
    exec(compile(ast.Module(lines, []), "report", "exec"), names)
    if isinstance(last, ast.Expr):
        value = eval(compile(ast.Expression(last.value), "report", "eval"), names)
        if value is not None:
            display(value)


def _report_page(name: str, folder: Path, draft: Path, parameters: dict[str, Any]) -> str:
    """A report's cells run in this process: a kernel would take longer to start than they do to run."""
    cells = json.loads((NOTEBOOKS / "reports" / f"{name}.ipynb").read_bytes())["cells"]
    names: dict[str, Any] = {"display": display}
    with onto_sheet(draft) as sheet, our_look(alone=True), warnings.catch_warnings(action="ignore"):
        for number, cell in enumerate(cells, 1):
            if cell["cell_type"] == "markdown":
                sheet.parts.append(markdown("".join(cell["source"])))
                continue
            try:
                _run_cell("".join(cell["source"]), names)
            except Exception as error:
                raise InputError(
                    f"The tables in {folder} are complete, but the report failed: "
                    f"cell {number}: {type(error).__name__}: {error}"
                ) from error
            if "parameters" in cell["metadata"].get("tags", []):
                names |= {"folder": str(folder.resolve()), **parameters}
    return page(cells[0]["source"][0].strip("# \n"), "\n".join(sheet.parts))


def render_report(name: str, folder: str | Path, **parameters: Any) -> Path:
    """Run `notebooks/reports/<name>.ipynb` over a result folder. Write report.html and its figures there."""
    folder = Path(folder)
    with drafting(folder) as draft:
        write_text(draft / "report.html", _report_page(name, folder, draft, parameters))
        if os.path.lexists(folder / FIGURES) and not (folder / FIGURES).is_dir():
            log.warning(f"{folder / FIGURES} is not a folder, so the report's figures were not saved.")
            shutil.rmtree(draft / FIGURES, ignore_errors=True)
        publish(draft, folder, outdated=written(folder, FIGURES))
    return folder / "report.html"
