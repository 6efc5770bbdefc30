import json
import re
import shutil
import subprocess
import sys
from urllib.parse import unquote

import pytest
from tiny import write_pair

from dolphinlab import threads
from dolphinlab.commands import reproduce as module
from dolphinlab.commands.reproduce import copy_notebooks, reproduce
from dolphinlab.errors import InputError

SAVE = """import json, os, pathlib
seen = [data, seed, count, share, quick, label, sizes, os.environ["NUMBA_NUM_THREADS"]]
pathlib.Path(tables, "seen.json").write_text(json.dumps(seen))
pathlib.Path(tables, "tiny #1.csv").write_text("data,value\\n<b>simulated,1\\n");"""
PARAMETERS = """data = "simulated"  # or "public"
seed = 0
tables = "tables"
count: int = 3
share = 0.5
quick = True
label = ""
sizes = [
    1,
]"""


@pytest.fixture
def course(tmp_path, monkeypatch):
    folder = tmp_path / "source"
    write_pair(folder / "tour", "print('hello')", title="The tour")
    write_pair(folder / "results/table", SAVE, title="A table", parameters=PARAMETERS)
    for name in ("benchmark", "reports/discover", "results/.ipynb_checkpoints/table-checkpoint"):
        write_pair(folder / name, "raise ValueError('too slow')")
    shutil.copy(module.NOTEBOOKS / "jupytext.toml", folder)
    monkeypatch.setattr(module, "NOTEBOOKS", folder)
    monkeypatch.setattr(module.joblib, "cpu_count", lambda: 2)
    monkeypatch.setattr(module, "thread_count", lambda: 2)
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    return folder


def test_runs_the_course_and_links_everything(course, tmp_path, capfd):
    out = tmp_path / "out {0} $HOME"
    typed = {"count": "7", "share": "1e-2", "quick": "False", "label": "007", "sizes": "(2, 3)"}
    table = reproduce(out, data="public", seed=4, parameters=typed)
    assert table.notebook.tolist() == ["tour", "results/table"]
    assert table.title.tolist() == ["The tour", "A table"]
    seen = json.loads((out / "tables/seen.json").read_text())
    assert seen == ["public", 4, 7, 0.01, False, "007", [2, 3], "1"]
    assert capfd.readouterr().out == ""

    linked = set()
    for page in out.rglob("*.html"):
        links = re.findall(r'href="([^"]+)"', page.read_text(encoding="utf-8"))
        linked |= {(page.parent / unquote(link)).resolve() for link in links}
    files = {path for suffix in ("html", "ipynb", "csv") for path in out.rglob(f"*.{suffix}")}
    assert linked == files and len(files) == 6
    assert "&lt;b&gt;simulated" in (out / "index.html").read_text(encoding="utf-8")

    with pytest.raises(InputError, match="different run"):
        reproduce(out, only="tour")
    (out / "tour.ipynb").write_text("my notes")
    reproduce(out, only="tour", overwrite=True)
    assert (out / "kept-1/tour.ipynb").read_text() == "my notes" and not (out / "results/table.html").exists()


def test_a_failure_is_named_and_stops_no_other_notebook(course, tmp_path):
    out = tmp_path / "out"
    with pytest.raises(InputError, match=r"1 of 2 notebooks failed:\n.*benchmark.html.*ValueError: too slow"):
        reproduce(out, only=["benchmark", "notebooks/tour.py"])
    assert "hello" in (out / "tour.html").read_text(encoding="utf-8")
    assert "Traceback" in (out / "benchmark.html").read_text(encoding="utf-8")
    reproduce(out, only="tour")
    assert "Failed: " in (out / "index.html").read_text(encoding="utf-8")

    good = (out / "tour.html").read_bytes()
    with pytest.raises(InputError, match=r"failed.benchmark\.html"):
        reproduce(out, only="benchmark", seed=1, overwrite=True)
    assert (out / "tour.html").read_bytes() == good and (out / "failed/benchmark.html").exists()


def test_an_interruption_ends_the_notebooks_under_way(course, tmp_path, monkeypatch):
    started, finished = tmp_path / "started", tmp_path / "finished"
    slow = f"import time\nopen({str(started)!r}, 'w')\ntime.sleep(120)\nopen({str(finished)!r}, 'w')"
    write_pair(course / "tour", slow)
    wait = f"import os, time\nwhile not os.path.exists({str(started)!r}): time.sleep(0.05)"
    write_pair(course / "results/table", wait)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(module.pages, "notebook_page", interrupt)
    with pytest.raises(KeyboardInterrupt):
        reproduce(tmp_path / "out")
    assert started.exists() and not finished.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parameters": {"cuont": "1"}}, "No notebook takes the parameter 'cuont'.*count"),
        ({"parameters": {"count": "1"}, "only": "tour"}, "No notebook takes"),
        ({"parameters": {"count": "1.5"}}, "count needs a value like 3"),
        ({"parameters": {"quick": "perhaps"}}, "quick needs a value like True"),
        ({"parameters": {"sizes": "2"}}, "sizes needs a value like"),
        ({"parameters": {"data": "real"}}, "simulated or public"),
        ({"seed": -1}, "0 or more"),
        ({"only": "discover"}, "no notebook 'discover'.*tour"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(course, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        reproduce(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_results_never_replace_a_copy_of_the_notebooks(course, tmp_path):
    copy_notebooks(tmp_path / "mine")
    with pytest.raises(InputError, match="holds the notebooks themselves"):
        reproduce(tmp_path / "mine", overwrite=True)


def test_copying_keeps_an_edited_pair(course, tmp_path):
    mine = tmp_path / "mine"
    assert set(copy_notebooks(mine).status) == {"copied"}
    assert not list(mine.rglob("*checkpoint*"))
    (mine / "tour.ipynb").write_text("my work")
    (mine / "tour.py").unlink()
    (mine / "benchmark.ipynb").unlink()
    status = dict(copy_notebooks(mine).to_numpy())
    assert (status["tour"], status["benchmark"], status["results/table"]) == ("kept", "copied", "unchanged")
    assert (mine / "tour.ipynb").read_text() == "my work"
    assert not (mine / "tour.py").exists()
    with pytest.raises(InputError, match="Cannot copy"):
        copy_notebooks(mine / "tour.ipynb")


def test_copies_stay_paired_as_in_the_checkout(course, tmp_path):
    mine = tmp_path / "mine"
    copy_notebooks(mine)
    script = mine / "results/table.py"
    script.write_text(script.read_text() + "\n# %%\nadded = 1\n")
    subprocess.run([sys.executable, "-m", "jupytext", "--sync", script], check=True, capture_output=True)
    assert "added = 1" in script.with_suffix(".ipynb").read_text()
