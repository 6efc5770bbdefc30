import pytest
import tiny
from browser import lab  # noqa: F401

from dolphinlab.views.pages import notebook_page
from dolphinlab.views.running import run_notebook

expect = pytest.importorskip("playwright.sync_api").expect

LABEL = r"<b>costs $5 or $6 \(x\)"
CELLS = [
    """import numpy as np
from dolphinlab.views.style import figure
from dolphinlab.views.widgets import explore, listen, say

def draw(shift_hz=2):
    picture, axes = figure(height=2)
    axes.set_title(f"{12 / (4 - shift_hz)}")
    return picture

explore(draw, shift_hz=(0, 10))""",
    "listen(np.sin(np.arange(48_000) * 2), 192_000)",
    f"say({LABEL!r})",
]


def assert_plays_slowed(page):
    page.wait_for_function("() => document.querySelector('audio')?.duration > 0")
    assert page.locator("audio").evaluate("audio => audio.duration") == pytest.approx(2, abs=0.2)


def test_a_slider_redraws_in_jupyterlab(lab):  # noqa: F811
    page = lab.run(tiny.notebook(*CELLS))
    picture, handle = page.locator("img.widget-image"), page.locator(".noUi-handle")
    expect(picture).to_be_visible()
    first = picture.get_attribute("src")
    handle.press("ArrowRight")
    expect(picture).not_to_have_attribute("src", first)

    handle.press("ArrowRight")
    problem = page.locator(".widget-html", has_text="ZeroDivisionError")
    expect(problem).to_be_visible()
    handle.press("ArrowRight")
    expect(problem).to_have_count(0)
    expect(picture).to_be_visible()

    assert_plays_slowed(page)
    expect(page.locator(".jp-OutputArea p").last).to_have_text(LABEL)
    page.screenshot(path=lab.root / "lab.png")


def test_the_same_notebook_as_a_page_needs_no_network(lab, tmp_path):  # noqa: F811
    notebook, error = run_notebook(tiny.notebook(*CELLS), {})
    assert error == ""
    path = tmp_path / "page.html"
    path.write_text(notebook_page(notebook), encoding="utf-8")
    page, requests = lab.browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert page.locator("img").evaluate("image => image.naturalWidth") == 900
    assert_plays_slowed(page)
    expect(page.locator("main > .output p")).to_have_text(LABEL)  # and no note on dead widgets
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def test_a_widget_without_its_kernel_says_how_to_bring_it_back(lab):  # noqa: F811
    page = lab.run(tiny.notebook(CELLS[0]))
    picture, note = page.locator("img.widget-image"), page.get_by_text("choose Run All Cells")
    expect(picture).to_be_visible()
    expect(note).to_be_hidden()

    page.evaluate("async () => { await jupyterapp.commands.execute('docmanager:save') }")
    page.evaluate("async () => { await jupyterapp.shell.currentWidget.sessionContext.restartKernel() }")
    expect(note).to_be_visible()
    page.reload()
    expect(note).to_be_visible()
    page.wait_for_function(
        "() => window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    )
    page.screenshot(path=lab.root / "reopened.png")

    page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells') }")
    expect(picture).to_be_visible()
    expect(note).to_be_hidden()


def test_a_wide_table_fits_a_laptop_and_shows_blanks(lab, tmp_path):  # noqa: F811
    table = """import pandas as pd
from dolphinlab.views.showing import show_table
table = pd.DataFrame({f"a_long_heading_{n}": pd.array([1, None], "Int64") for n in range(10)})"""
    notebook, _ = run_notebook(tiny.notebook(table, "table"), {})
    (tmp_path / "page.html").write_text(notebook_page(notebook), encoding="utf-8")
    rendered = lab.browser.new_page(viewport={"width": 1280, "height": 800})
    rendered.goto((tmp_path / "page.html").as_uri())
    for page in (rendered, lab.run(tiny.notebook(table, "show_table(table)"), width=1280)):
        expect(page.locator("table.dataframe td").last).to_be_in_viewport(ratio=0.99)
        expect(page.locator("table.dataframe td").last).to_have_text("")
