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
    expect(page.locator("main > .output p")).to_have_text(LABEL)
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
