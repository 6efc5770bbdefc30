"""The committed tables are what the notebooks give, and the docs say what the tables and the code do."""

import re
import runpy
import tomllib
from dataclasses import asdict
from pathlib import Path

import pandas as pd
import pytest

import dolphinlab
from dolphinlab.discovery.scales import PRESETS

ROOT = Path(__file__).parents[1]
PUBLISH = runpy.run_path(str(ROOT / "docs/publish.py"))
STORED = ROOT / "data/results"
DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_simulated_tables_regenerate(tmp_path):
    dolphinlab.reproduce(tmp_path, only="results")
    names = sorted(path.name for path in (STORED / "simulated").iterdir())
    assert sorted(path.name for path in (tmp_path / "tables").iterdir()) == names
    for name in names:
        ours, stored = (pd.read_csv(folder / name) for folder in (tmp_path / "tables", STORED / "simulated"))
        assert list(ours) == list(stored) and len(ours) == len(stored), name
        # Rounding differs between processors and library versions, and can tip a learned model. So a few
        # cells may move, while a changed method moves many.
        numbers = stored.select_dtypes("number").columns
        moved = (ours[numbers] - stored[numbers]).abs() > 0.03 + 0.1 * stored[numbers].abs()
        assert moved.to_numpy().mean() <= 0.1, f"{name} has drifted; run: make reproduce tables"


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
    assert names - listed == {"latex2mathml"}  # pip brings it
