"""The index of a `reproduce` folder, and the links that lead from page to page."""

import re
from html import escape
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from dolphinlab.views import pages
from dolphinlab.views.running import read_notebook
from dolphinlab.views.showing import wrapping

# By the first part of a notebook's name, in the order of the course.
SECTIONS = {
    "tour": "Start here",
    "lessons": "Lessons",
    "results": "Results",
    "work": "With your own recordings",
    "benchmark": "Speed",
    "training": "Training the whistle map",
}
_PREVIEW_ROWS = 40


def section(name: str) -> str:
    return name.split("/")[0]


def navigation(name: str, titles: dict[str, str]) -> str:
    """Links from the page `name` to the index and to its neighbours among `titles`."""
    names, up = list(titles), "../" * name.count("/")
    place = names.index(name)
    links = [("index", "Contents")]
    links += [(other, f"← {titles[other]}") for other in names[:place][-1:]]
    links += [(other, f"{titles[other]} →") for other in names[place + 1 :][:1]]
    anchors = "".join(f'<a href="{up}{quote(to)}.html">{escape(text)}</a>' for to, text in links)
    return f"<nav>{anchors}</nav>"


def _card(out: Path, name: str) -> str:
    notebook = read_notebook((out / f"{name}.ipynb").read_text(encoding="utf-8"))
    title, sentence = pages.summary(notebook)
    run = notebook.metadata.get("dolphinlab", {})
    # The sentence's own links start from its notebook's folder, and would miss from here.
    text = re.sub(r"</?a\b[^>]*>", "", pages.markdown(sentence))
    if run.get("error"):
        text += f'<p class="failed">Failed: {escape(run["error"])}</p>'
    return (
        f'<div class="card"><a href="{quote(name)}.html">{escape(title)}</a>{text}'
        f'<small><a href="{quote(name)}.ipynb">{escape(name)}.ipynb</a></small></div>'
    )


def _table(path: Path) -> str:
    link = f'<a href="tables/{quote(path.name)}">{escape(path.name)}</a>'
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
    except ValueError:
        return f"<p>{link} <small>empty or unreadable</small></p>"
    preview = wrapping(table.to_html(index=False, max_rows=_PREVIEW_ROWS))
    return (
        f"<details><summary>{link} <small>rows: {len(table)}</small></summary>"
        f'<div class="output">{preview}</div></details>'
    )


def index_page(out: Path, names: list[str], settings: str) -> str:
    """A page that links those of the notebooks `names` that have been run into `out`, and every table."""
    parts = ["<h1>dolphinlab</h1>", f"<p>{escape(settings)}</p>"]
    done = [name for name in names if (out / f"{name}.ipynb").is_file()]
    for key, heading in SECTIONS.items():
        if cards := [_card(out, name) for name in done if section(name) == key]:
            parts += [f"<h2>{heading}</h2>", '<div class="cards">', *cards, "</div>"]
    if tables := sorted((out / "tables").glob("*.csv")):
        parts += ["<h2>Tables</h2>", *map(_table, tables)]
    return pages.page("dolphinlab", "\n".join(parts))
