"""Importing works wherever the package lies, and changes nothing of the user's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
IMPORT_EVERYTHING = """
import importlib, pkgutil, dolphinlab
for module in pkgutil.walk_packages(dolphinlab.__path__, "dolphinlab."):
    importlib.import_module(module.name)
"""


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_it_imports_where_neither_the_package_nor_a_home_can_be_written_to(tmp_path):
    package = tmp_path / "dolphinlab"
    shutil.copytree(ROOT / "dolphinlab", package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in the place of a folder stops root too, which permissions would not.
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (tmp_path / "no home").touch()
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "no home"))
    environment.pop("NUMBA_CACHE_DIR", None)

    code = f"import numba\n{IMPORT_EVERYTHING}\nprint(dolphinlab.__file__, numba.config.CACHE_DIR)"
    imported, cache = map(Path, python(code, cwd=tmp_path, env=environment))
    assert imported.parent == package
    assert cache.name.startswith("dolphinlab-") and not cache.exists()


def test_no_import_changes_the_settings_of_matplotlib():
    code = f"""
import matplotlib
before = matplotlib.rcParams.copy()
{IMPORT_EVERYTHING}
print(*(name for name in before if name != "backend" and matplotlib.rcParams[name] != before[name]))
"""
    assert python(code, cwd=ROOT) == []


@pytest.mark.skipif(not shutil.which("make"), reason="make is not on the PATH")
def test_make_with_an_old_python_says_so_and_leaves_no_environment(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 9, 18)")
    command = ["make", f"{tmp_path}/venv/bin/pip", f"VENV={tmp_path}/venv", f"PYTHON={sys.executable}"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode != 0 and "needs Python 3.11 or newer" in done.stderr
    assert not (tmp_path / "venv").exists()
