"""The notebooks of work/ on a user's own files, and the sliders of work/discover."""

import re
import shutil
from dataclasses import replace

import jupytext
import numpy as np
import pandas as pd
import pytest
import tiny
from browser import lab  # noqa: F401
from scipy.signal import chirp
from small_run import discovered, recorded  # noqa: F401

from dolphinlab import Findings, Settings, Study
from dolphinlab.bundled import NOTEBOOKS
from dolphinlab.datasets import simulate
from dolphinlab.datasets.designs import simulate_design
from dolphinlab.files.corrections import Corrections
from dolphinlab.views import pages, tuning


def run_cells(name, **parameters):
    """Run a notebook of work/ in this process, and return its variables."""
    variables = {}
    for cell in jupytext.read(NOTEBOOKS / "work" / f"{name}.py").cells:
        if cell.cell_type == "code":
            exec(cell.source, variables)
        if "parameters" in cell.metadata.get("tags", []):
            variables |= parameters
    return variables


@pytest.fixture
def no_reports(monkeypatch):
    monkeypatch.setattr(pages, "render_report", lambda name, folder: folder)


def test_a_pooled_comparison_is_kept_and_can_be_saved_again(tmp_path, no_reports):
    rng = np.random.default_rng(0)
    calls, metadata = simulate_design(rng, 3, 4, 4, effect=0.3).tables(rng)
    metadata.loc[metadata.index[::3], "context"] = "third"
    calls.to_csv(tmp_path / "calls.csv", index=False)
    metadata.to_csv(tmp_path / "metadata.csv", index=False)
    a, b, c = sorted(set(metadata["context"]))
    given = {"calls": tmp_path / "calls.csv", "metadata": tmp_path / "metadata.csv", "out": tmp_path / "out"}
    for _ in range(2):
        run_cells("compare", **given, keep={"pooled": ([a, b], c), "pair": (a, b)})
    pairs, pooled, pair = (
        pd.read_csv(tmp_path / "out" / name / "comparisons.csv") for name in ("", "pooled", "pair")
    )
    expected = Findings(calls, metadata.replace({"context": {a: f"{a} + {b}", b: f"{a} + {b}"}})).pairs
    assert pooled["context_a"][0] == f"{a} + {b}" and pooled["p_value"][0] == pytest.approx(
        expected["p_value"][0]
    )
    assert pair["p_value"][0] == pairs["p_value"][0]

    calls[1:].to_csv(tmp_path / "calls.csv", index=False)
    run_cells("compare", **given, keep={"pooled": ([a, b], c)}, overwrite=True)
    assert pd.read_csv(tmp_path / "out/pooled/contexts.csv")["calls"].sum() == len(calls) - 1


@pytest.mark.parametrize("audio", ["moved", "old", ""])
def test_a_reviewed_study_annotates_once_its_audio_has_moved(recorded, tmp_path, no_reports, audio):  # noqa: F811
    (tmp_path / "old").mkdir()
    shutil.copy(recorded / "second.wav", tmp_path / "old")
    study = Study.discover(tmp_path / "old", out=tmp_path / "out", report=False)
    Corrections(tmp_path / "out").rename(max(study.calls["type"]), "mine")
    (tmp_path / "old").rename(tmp_path / "moved")
    places = {"out": tmp_path / "out", "new_audio": recorded / "second.wav", "new_out": tmp_path / "new"}
    variables = run_cells("discover", audio=audio and tmp_path / audio, **places)
    assert "mine" in set(pd.read_csv(tmp_path / "new/calls.csv")["type"])
    assert variables["study"].audio.has_audio("second.wav") == (audio == "moved")


def test_a_preview_finds_calls_where_the_study_does():
    study = Study.discover({"dive": (simulate.recording("play", 24)[0], simulate.RATE_HZ)})
    for one in (study, replace(study, repertoire=None)):
        calls, _, contours = tuning._search(one, "dive", 12, 20, sensitivity=1)
        clear = study.calls.query("12 < onset_s < 20 and kind == 'tonal' and snr_db > 10")
        assert len(clear) and all(
            (calls["onset_s"] - time_s).abs().min() < 0.05 for time_s in clear["onset_s"]
        )
        assert contours["time_s"].min() >= calls["onset_s"].min() - 0.05


def test_a_higher_sensitivity_previews_more_calls():
    rate_hz = simulate.RATE_HZ
    samples = np.random.default_rng(0).standard_normal(12 * rate_hz)
    sweep = chirp(np.arange(rate_hz // 3) / rate_hz, 7_000, 1 / 3, 12_000)
    for number, gain in enumerate(np.geomspace(1, 0.05, 15)):
        samples[int((0.5 + 0.75 * number) * rate_hz) :][: len(sweep)] += gain * sweep
    study = Study.discover((samples, rate_hz))
    few, many = (len(tuning._search(study, "samples", 0, 12, level)[0]) for level in (0.25, 4))
    assert few < many


def test_clips_have_no_slider_for_sensitivity(recorded):  # noqa: F811
    study = Study.discover(recorded / "second.wav", Settings(clips=True))
    assert "sensitivity" not in tuning.Tuner(study).controls


def test_the_sliders_and_the_link_in_jupyterlab(lab, discovered, tmp_path):  # noqa: F811
    from playwright.sync_api import expect

    (tmp_path / "report.html").write_text("<h1>Mine</h1><script>document.body.textContent = 'ran'</script>")
    page = lab.run(
        tiny.notebook(
            "from dolphinlab import Study\nfrom dolphinlab.views.tuning import tune\n"
            f"tune(Study.open({str(discovered)!r}))",
            f"from dolphinlab.views.report_link import link_report\nlink_report({str(tmp_path)!r})",
        )
    )
    picture, summary = (
        page.locator("img.widget-image"),
        page.locator(".widget-html", has_text="Calls in view"),
    )

    def move(name, key, presses, shown):
        before = picture.get_attribute("src")
        for _ in range(presses):
            page.locator(".widget-slider", has_text=name).locator(".noUi-handle").press(key)
        expect(summary).to_contain_text(shown)
        expect(picture).not_to_have_attribute("src", before)
        return [int(count) for count in re.findall(r": (\d+)", summary.inner_text())[:2]]

    page.wait_for_function("() => document.querySelector('audio')?.duration > 7")
    calls, types = (int(count) for count in re.findall(r": (\d+)", summary.inner_text())[:2])
    same_calls, fewer_types = move("lumping", "ArrowRight", 5, "lumping = 4")
    assert same_calls == calls and fewer_types < types
    fewer_calls, _ = move("sensitivity", "ArrowLeft", 5, "sensitivity = 0.25")
    assert fewer_calls <= calls
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

    with page.expect_popup() as opened:  # the report lies outside the folder that JupyterLab serves
        page.get_by_role("link", name="Open the report").click()
    expect(opened.value.locator("body")).to_have_text("Mine")
