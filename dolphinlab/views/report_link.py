"""A link from a notebook to a result folder's report."""

import os
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from dolphinlab.views.pages import POLICY
from dolphinlab.views.showing import paragraph, say, show_live


class ReportLink(anywidget.AnyWidget):
    """JupyterLab serves no file outside the folder that it was started in, so the link carries the page."""

    page = traitlets.Unicode().tag(sync=True)
    place = traitlets.Unicode().tag(sync=True)
    _esm = """export default { render({ model, el }) {
        const href = URL.createObjectURL(new Blob([model.get("page")], { type: "text/html;charset=utf-8" }));
        const link = Object.assign(document.createElement("a"), { href, target: "_blank" });
        link.textContent = "Open the report";
        link.style = "color: var(--jp-content-link-color, blue); text-decoration: underline";
        el.append(link, ` (${model.get("place")})`);
        el.classList.add("mathjax_ignore");
        return () => URL.revokeObjectURL(href);
    } }"""

    def _repr_mimebundle_(self, **options: Any) -> Any:
        data, metadata = super()._repr_mimebundle_(**options)  # type: ignore[misc]
        text = f"The report is {self.place}."
        return data | {"text/plain": text, "text/html": paragraph(text)}, metadata


def link_report(folder: str | os.PathLike[str]) -> None:
    """Show a link that opens the folder's report.html in a new tab."""
    path = Path(folder).expanduser() / "report.html"
    if not path.is_file():
        say(f"There is no report in {folder}.")
        return
    # The page opens with JupyterLab's rights, so no script may run, even in a report that was edited.
    guard = f'<!doctype html><meta http-equiv="Content-Security-Policy" content="{POLICY}">'
    show_live(ReportLink(page=guard + path.read_text(encoding="utf-8", errors="replace"), place=str(path)))
