"""A report's figures for print: their names and colours, and how they come and go with the report."""

import random
import warnings
from itertools import pairwise
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
import soundfile
import tiny

from dolphinlab.files.claims import claim
from dolphinlab.views import pages
from dolphinlab.views.fonts import families_for
from dolphinlab.views.labels import TYPE_COLOURS, colour_of, label_width, name_columns, short_labels
from dolphinlab.views.players import clips_table
from dolphinlab.views.style import figure, png, svg

REPORT = """import pandas as pd
from dolphinlab.views.showing import show_figure
from dolphinlab.views.style import figure
for name in names:
    picture, axes = figure()
    axes.bar([name], [height])
    show_figure(picture, name, pd.DataFrame({"name": [name], "height": [height]}))"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    tiny.write_pair(tmp_path / "reports/tiny", REPORT, parameters="folder = ''")
    monkeypatch.setattr(pages, "NOTEBOOKS", tmp_path)

    def run(height, *names, overwrite=True):
        with claim(
            out := tmp_path / "out", {"height": height}, ["report.html"], overwrite=overwrite
        ) as claimed:
            claimed.publish()
            if names:
                pages.render_report("tiny", out, names=names, height=height)
        return {path.name: path.read_bytes() for path in out.glob("figures/*")}

    return run


def test_figures_are_the_same_bytes_whatever_the_users_settings(run):
    first = run(1, "a")
    with matplotlib.rc_context({"axes.grid": True, "font.family": "serif"}):
        assert run(1, "a") == first and set(first) == {"a.svg", "a.csv"}


def test_figures_come_and_go_with_their_report(run, tmp_path):
    first = run(1, "a", "b")
    assert set(run(1, "a")) == {"a.svg", "a.csv"}
    assert run(2, "a")["a.svg"] != first["a.svg"]
    assert run(3) == {} and not (tmp_path / "out/figures").exists()


def test_a_users_own_or_edited_figure_is_never_lost(run, tmp_path):
    (figures := tmp_path / "out/figures").mkdir(parents=True)
    (figures / "a.svg").write_text("mine")
    assert run(1, "a", "b", overwrite=False)["a.svg"] == b"mine"
    (figures / "b.svg").write_text("edited")
    assert run(1, "a", "b")["b.svg"] == b"edited"
    again = run(2, "a", "b")
    assert again["a.svg"] == b"mine" and again["b.svg"].startswith(b"<?xml")
    assert (tmp_path / "out/kept-1/figures/b.svg").read_text() == "edited"
    assert run(3) == {"a.svg": b"mine"}


def test_a_file_named_figures_is_left_alone(run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/figures").write_text("mine")
    run(1, "a")
    assert (tmp_path / "out/figures").read_text() == "mine" and (tmp_path / "out/report.html").exists()


def test_names_stay_text_and_out_of_paths(run):
    files = run(1, "../$x$ <b>\x07", "=x/b")
    assert set(files) == {"x_b.svg", "x_b.csv", "x_b_2.svg", "x_b_2.csv"}
    assert "../$x$ <b> " in ElementTree.fromstring(files["x_b.svg"]).itertext()
    assert b"\n=" not in files["x_b_2.csv"]


def test_a_drawing_of_very_many_points_stays_small():
    picture, axes = figure()
    axes.scatter(*np.random.default_rng(0).normal(size=(2, 20_000)), s=1)
    assert len(svg(picture)) < 1e6


def test_types_share_no_colour_while_any_is_free():
    numbered = [f"t{number:02}" for number in range(1, 13)]
    names = ["", *numbered, *(f"name {number}" for number in range(len(TYPE_COLOURS) - 12))]
    assert len({colour_of(name, names) for name in names}) == len(names)
    assert all(colour_of(name, names) == colour_of(name, names[::-1]) for name in names)
    assert all(colour_of(name, names) == colour_of(name) for name in numbered)
    assert colour_of("one too many", [*names, "one too many"]) in TYPE_COLOURS


@pytest.mark.parametrize("width", [8, 12, 28])
def test_labels_fit_and_stay_distinct(width):
    rng = random.Random(width)
    words = ["signature whistle ", "A", "B ", "シグネチャー", "1", "\n", " "]
    for _ in range(100):
        names = ["".join(rng.choices(words, k=rng.randint(1, 6))) for _ in range(12)]
        labels = short_labels(names, width)
        assert len(set(labels)) == len(set(names)) and max(map(label_width, labels)) <= width


def test_a_label_keeps_the_part_that_differs():
    names = [f"signature whistle of {who} in the northern bay" for who in ("Luna", "Sol")]
    luna, sol, short = short_labels([*names, "t01"], 20)
    assert "Luna" in luna and "Sol" in sol and short == "t01"


@pytest.mark.parametrize("count", [3, 9, 40])
def test_column_names_do_not_touch(count):
    picture, axes = figure()
    axes.set_xlim(-0.5, count - 0.5)
    name_columns(axes, [f"long whistle {number}" for number in range(count)])
    png(picture)
    boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert all(left.x1 <= right.x0 for left, right in pairwise(boxes))


def test_japanese_names_are_not_boxes():
    if not families_for("音"):
        pytest.skip("No Japanese font is installed.")
    picture, axes = figure()
    axes.bar(["ホイッスル", "鳴音"], [1, 2])
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each missing glyph
        png(picture)


def test_each_clip_of_a_table_has_a_player_or_a_reason(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.sin(np.arange(8_000)), 8_000)
    clips = pd.DataFrame({"file": ["a.wav", "gone.wav", "unknown.wav"], "label": "<b>"})
    html = clips_table(clips, {name: tmp_path / name for name in clips["file"][:2]})
    assert html.count("<audio") == 1 and html.count("not at hand") == 2 and "<b>" not in html
