"""The review panel with real clicks and keys, in a JupyterLab of the size of a small laptop's."""

import secrets
import shutil

import numpy as np
import pytest
import soundfile
import tiny
from browser import lab  # noqa: F401
from seas import add, hiss, scene, sweep

import dolphinlab
from dolphinlab.files.annotations import read_annotations
from dolphinlab.files.corrections import Corrections, read_calls

expect = pytest.importorskip("playwright.sync_api").expect

LABEL = '<img src=x> "$5 or $6'
NOTEBOOK = "jupyterapp.shell.currentWidget"


class Panel:
    def __init__(self, page, number):
        self.page, self.root = page, page.locator(".review").nth(number)
        self.find = self.root.locator

    def says(self, words):
        expect(self.find(".status")).to_contain_text(words)
        self.rest()

    def rest(self):
        self.page.wait_for_function("() => !document.querySelector('.review.asking')")

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.button(name).click()
        self.rest()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.rest()

    def choose(self, menu, value):
        self.find(f"[name={menu}]").select_option(value)
        self.rest()

    def at(self, time_s, frequency_hz):
        """Where on the screen a point of the spectrogram lies."""
        field = self.find(".field")
        start_s, span_s, low_hz, high_hz = (
            float(field.get_attribute(f"data-{name}")) for name in ("start-s", "span-s", "low-hz", "high-hz")
        )
        box = field.bounding_box()
        x, y = (time_s - start_s) / span_s, (high_hz - frequency_hz) / (high_hz - low_hz)
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def drag(self, start, stop):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*stop, steps=3)
        self.page.mouse.up()
        self.rest()


@pytest.fixture(scope="module")
def automatic(tmp_path_factory):
    root = tmp_path_factory.mktemp("browsed")
    (root / "audio").mkdir()
    soundfile.write(root / "audio/a.wav", np.r_[hiss(1, seed=5), scene(["rise", "arch", "fall"] * 5)], 48_000)
    soundfile.write(root / "audio/quiet.wav", add(hiss(9), 0.2, sweep([5_000, 9_000], 0.6)), 48_000)
    dolphinlab.discover(root / "audio", root / "results", skip_s=1, report=False)
    return root / "results"


@pytest.fixture(scope="module")
def page(lab):  # noqa: F811
    return lab.run(tiny.notebook("from dolphinlab.views.review.panel import Review", "1", "2"), 1366, 650)


@pytest.fixture
def folder(automatic, tmp_path):
    return shutil.copytree(automatic, tmp_path / "results")


def show(page, folder, count=1):
    """Panels on a folder, each in a cell of the one notebook, since a kernel takes long to start."""
    sources = [f"Review({str(folder)!r})  # {secrets.token_hex(2)}"] * count + [""] * (2 - count)
    page.evaluate(
        f"""async (sources) => {{
            sources.forEach((text, i) => {NOTEBOOK}.model.cells.get(i + 3).sharedModel.setSource(text));
            await jupyterapp.commands.execute('notebook:clear-all-cell-outputs');
            await jupyterapp.commands.execute('notebook:run-all-cells');
        }}""",
        sources,
    )
    expect(page.locator(".review .field")).to_have_count(count)
    panels = [Panel(page, number) for number in range(count)]
    panels[0].root.evaluate("panel => panel.scrollIntoView({block: 'center'})")
    return panels


def actions(folder):
    return [entry["action"] for entry in Corrections(folder).history]


def test_keys_work_the_queue_and_never_reach_jupyterlab(page, folder):
    (panel,) = show(page, folder)
    cells = f"() => [...{NOTEBOOK}.model.cells].map(cell => [cell.type, cell.sharedModel.getSource()])"
    before = page.evaluate(cells)
    for tab in ("Types", "Recordings", "Queue"):
        panel.click(tab)
        whole, room = panel.root.bounding_box(), page.locator(".jp-WindowedPanel-outer").bounding_box()
        assert room["y"] <= whole["y"] and whole["y"] + whole["height"] <= room["y"] + room["height"]
        assert panel.root.evaluate(
            "el => el.scrollWidth <= el.clientWidth && el.scrollHeight <= el.clientHeight"
        )

    panel.press("Enter", "r")
    second = panel.find(".choice").nth(1).get_attribute("data-into")
    panel.press("2")
    panel.says(f"Moved 1 call to {second}.")
    panel.press("z", "z", "y")
    assert actions(folder) == ["confirm", "reject"]
    expect(panel.find(".count")).to_contain_text("2 done")

    panel.press("Space")
    page.wait_for_function("() => document.querySelector('.review audio')?.duration > 0.5")
    played = panel.find("audio").get_attribute("src")
    panel.press("a", "ArrowRight")
    expect(panel.find("audio")).not_to_have_attribute("src", played)

    panel.press("m", "b", "d", "d", "Shift+Enter")
    panel.find("[name=move_to]").focus()
    panel.press("r", "a", "x")
    assert page.evaluate(cells) == before and actions(folder) == ["confirm", "reject"]
    panel.says("Saved and exported.")
    assert len(read_annotations(folder / "raven")) == len(read_calls(folder)) == 14


def test_a_double_click_acts_once_and_menus_forget_their_target(page, folder):
    (panel,) = show(page, folder)
    panel.click("Types")
    panel.choose("group", "t01")
    panel.root.get_by_placeholder("new name").fill(LABEL)
    panel.press("Enter")
    panel.says(f"Renamed t01 to {LABEL}.")

    panel.choose("move_to", "t02")
    for card in (1, 2):
        panel.find(".card [role=checkbox]").nth(card).click()
        panel.rest()
    expect(panel.find("[name=move_to]")).to_have_value("t02")
    panel.button("Reject").dblclick(delay=150)
    panel.says("Rejected 2 calls.")
    panel.choose("move_to", "t02")
    panel.choose("group", "t03")
    panel.click("Move to")
    panel.says("Choose a type")
    assert actions(folder) == ["rename", "reject"]

    panel.find(".map").click()
    panel.rest()
    panel.click("Find similar")
    expect(panel.find(".gallery")).not_to_contain_text("%")


def test_calls_are_mended_with_the_mouse(page, folder):
    def calls():
        return read_calls(folder).query("file == 'quiet.wav'")

    (panel,) = show(page, folder)
    panel.click("Recordings")
    panel.choose("recording", "quiet.wav")
    panel.drag(panel.at(0.2, 10_000), panel.at(0.5, 4_000))
    panel.says("Added a call.")
    panel.drag(panel.at(0.5, 6_000), panel.at(0.8, 6_000))
    assert calls()[["onset_s", "offset_s"]].to_numpy().tolist() == [pytest.approx([0.2, 0.8], abs=0.011)]
    assert calls()["high_hz"].tolist() == pytest.approx([9_000], abs=200)

    for key, point, answer, count in [
        ("t", (0.5, 7_000), "Cut a call in two.", 2),
        ("j", (0.7, 8_000), "Joined two calls.", 1),
        ("p", (0.6, 12_000), "Traced a call through its pins.", 1),
    ]:
        panel.press(key)
        page.mouse.click(*panel.at(*point))
        panel.says(answer)
        assert len(calls()) == count
    assert calls()["high_hz"].tolist() == pytest.approx([12_000], abs=150)

    expect(panel.find("polyline")).to_have_count(1)
    panel.press("l")
    expect(panel.find("polyline")).to_have_count(0)
    panel.press("Escape", "+", "PageDown", "PageDown")
    expect(panel.find(".field")).to_have_attribute("data-span-s", "1.25")
    expect(panel.button("Reject")).to_be_disabled()  # the call is out of view

    (folder / "audacity/a.wav.txt").write_text("")
    panel.click("Take in edits…")
    expect(panel.find(".offer li")).to_have_count(15)
    panel.press("r", "Enter")
    panel.says("Took in the edits to 15 calls.")
    assert actions(folder) == ["mend"] * 5 + ["import"]


def test_two_panels_on_one_folder_and_a_restart(page, folder):
    one, other = show(page, folder, 2)
    for panel, group in [(one, "t01"), (other, "t02")]:
        panel.click("Types")
        panel.choose("group", group)
    one.click("Confirm")
    other.click("Split off")
    one.click("Undo")
    one.says("Undone: Confirmed 1 call.")
    expect(one.button("Undo")).to_be_disabled()
    assert actions(folder) == ["split"]

    other.choose("group", "t03")
    other.choose("merge_into", "t01")
    other.click("Merge into")
    one.choose("merge_into", "t02")
    one.click("Merge into")
    one.says("Nothing was changed")
    expect(one.find(".card")).to_have_count(10)
    assert actions(folder) == ["split", "merge"]

    other.says("Saved and exported.")
    page.evaluate(f"() => {NOTEBOOK}.sessionContext.restartKernel()")
    expect(other.root.get_by_text("The kernel has stopped")).to_be_visible()
    expect(other.root.get_by_text("Saved and exported.")).to_be_hidden()
