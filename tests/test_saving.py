"""Saving through `jupyter lab notebooks`, run on loopback in a copy of the checkout."""

import difflib
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import jupytext
import pytest
import requests

from dolphinlab.commands.reproduce import copy_notebooks

ROOT = Path(__file__).parents[1]
PATIENCE_S = 120
PRIVATE = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR")


@contextmanager
def jupyter_lab(checkout, folder):
    """Yields the function `save(name, edit)`, which opens a notebook, runs it in pretence, and saves it."""
    token, log = secrets.token_hex(), checkout / "server.log"
    command = [sys.executable, "-m", "jupyterlab", folder, "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    environment = os.environ | dict.fromkeys(PRIVATE, str(checkout / "jupyter")) | {"JUPYTER_TOKEN": token}
    with log.open("w") as stream:
        server = subprocess.Popen(command, cwd=checkout, env=environment, stdout=stream, stderr=stream)
    session = requests.Session()
    session.trust_env, session.params = False, {"token": token}

    def save(name, edit=lambda source: source):
        url = f"{address[0]}/api/contents/{name}"
        notebook = session.get(url).json()["content"]
        pretend_to_run(notebook)
        for cell in notebook["cells"]:
            cell["source"] = edit(cell["source"])
        session.put(url, json={"type": "notebook", "format": "json", "content": notebook}).raise_for_status()

    try:
        deadline = time.monotonic() + PATIENCE_S
        while not (address := re.search(r"http://127\.0\.0\.1:\d+(?=/lab)", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield save
    finally:
        server.terminate()
        server.wait()


def pretend_to_run(notebook):
    """Add what JupyterLab adds."""
    notebook["metadata"]["kernelspec"]["display_name"] = "Python 3 (ipykernel)"
    notebook["metadata"]["language_info"] = {"name": "python", "version": "3.12.1"}
    notebook["metadata"]["widgets"] = {"application/vnd.jupyter.widget-state+json": {"state": {}}}
    for number, cell in enumerate(notebook["cells"]):
        if cell["cell_type"] == "code":
            cell["execution_count"] = number
            cell["outputs"] = [{"output_type": "stream", "name": "stdout", "text": "a result"}]
            cell["metadata"]["scrolled"] = True


def new_seed(source):
    return source.replace("\nseed = 0", "\nseed = 7")


def changed_lines(before, after):
    lines = difflib.ndiff(*(path.read_text(encoding="utf-8").splitlines() for path in (before, after)))
    return [line[2:].strip() for line in lines if line[0] in "+-"]


@pytest.fixture
def checkout(tmp_path):
    for folder in ("dolphinlab", "notebooks"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    return tmp_path


def test_a_save_changes_both_files_by_the_edit_alone(checkout):
    ours, saved = ROOT / "notebooks", checkout / "notebooks"
    with jupyter_lab(checkout, "notebooks") as save:
        save("lessons/05_hmms.ipynb")
        save("tour.ipynb", new_seed)
    for name in ("lessons/05_hmms.py", "lessons/05_hmms.ipynb"):
        assert changed_lines(ours / name, saved / name) == []
    for name in ("tour.py", "tour.ipynb"):
        removed, added = changed_lines(ours / name, saved / name)
        assert removed.replace("seed = 0", "seed = 7") == added


def test_a_copy_is_paired_too_and_keeps_its_outputs(checkout):
    copy_notebooks(checkout / "mine")
    with jupyter_lab(checkout, "mine") as save:
        save("lessons/04_dtw.ipynb", new_seed)
    assert "\nseed = 7" in (checkout / "mine/lessons/04_dtw.py").read_text(encoding="utf-8")
    parameters = jupytext.read(checkout / "mine/lessons/04_dtw.ipynb").cells[1]
    assert "seed = 7" in parameters.source and parameters.outputs[0].text == "a result"
