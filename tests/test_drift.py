"""The committed tables are what the notebooks give, and the docs say what the tables and the code do."""

import re
import runpy
import tomllib
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drift import drifts

import dolphinlab
from dolphinlab.discovery.sound.scales import PRESETS

ROOT = Path(__file__).parents[1]
PUBLISH = runpy.run_path(str(ROOT / "docs/publish.py"))
STORED = ROOT / "data/results"
SIMULATED = {path.stem: pd.read_csv(path) for path in sorted((STORED / "simulated").iterdir())}
DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_simulated_tables_regenerate(tmp_path):
    dolphinlab.reproduce(tmp_path, only="results")
    ours = {path.stem: pd.read_csv(path) for path in (tmp_path / "tables").iterdir()}
    assert ours.keys() == SIMULATED.keys()
    lines = [line for name, stored in SIMULATED.items() for line in drifts(name, ours[name], stored)]
    assert not lines, "\n".join([*lines, "If that is intended, run: make reproduce tables"])


@pytest.mark.parametrize("name", SIMULATED)
def test_a_column_that_is_emptied_or_rewritten_has_drifted(name):
    stored = SIMULATED[name]
    assert not drifts(name, stored.copy(), stored)
    assert drifts(name, stored.iloc[1:], stored)
    for column in stored.dropna(axis="columns", how="all"):
        for value in (np.nan, "other text", -1000):
            (line,) = drifts(name, stored.assign(**{column: value}), stored)
            assert line.startswith(f"{name}.{column} was")


@pytest.mark.parametrize("column", ["f1", "ari"])
def test_a_headline_figure_may_move_only_a_little(column):
    stored = SIMULATED["call_types_scores"]
    for change, has_drifted in [(0.01, False), (0.03, True), (stored[column], True)]:
        ours = stored.assign(**{column: stored[column] - change})
        assert bool(drifts("call_types_scores", ours, stored)) == has_drifted


def test_one_changed_label_has_drifted():
    stored = SIMULATED["species_classifier"]
    ours = stored.copy()
    ours.loc[0, "method"] = "another method"
    assert drifts("species_classifier", ours, stored)


@pytest.mark.parametrize("page", PUBLISH["PAGES"], ids=lambda page: page.name)
def test_the_docs_show_the_committed_tables(page):
    assert PUBLISH["filled"](page) == page.read_text(encoding="utf-8"), "run: make tables"


def test_every_table_names_its_data():
    for path in STORED.rglob("*.csv"):
        assert pd.read_csv(path)["data"].str.contains("real|semi-synthetic|simulated").all(), path


def test_the_guide_gives_the_presets():
    guide = (ROOT / "docs/guide.md").read_text(encoding="utf-8")
    for name in asdict(PRESETS["dolphin"]):
        assert f"| `{name}` | " + " | ".join(f"{getattr(p, name):g}" for p in PRESETS.values()) in guide


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_conda_environment_lists_the_dependencies():
    conda = {"matplotlib": "matplotlib-base", "soundfile": "pysoundfile", "soxr": "soxr-python"}
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = [line for line in needed if "darwin" not in line]  # conda has no need of wheels
    listed = set(re.findall(r"^  - ([\w-]+)", (ROOT / "environment.yml").read_text(), re.MULTILINE))
    names = {conda.get(name, name) for name in (re.split("[>=]", line)[0] for line in needed)}
    assert names - listed == {"latex2mathml", "praatio"}  # pip brings them
