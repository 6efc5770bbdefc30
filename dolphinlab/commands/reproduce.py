"""`dolphinlab reproduce` runs the notebooks, and `dolphinlab notebooks` copies them out."""

import ast
import json
import logging
import os
import threading
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import joblib
import jupytext
import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.bundled import NOTEBOOKS
from dolphinlab.errors import InputError
from dolphinlab.files.atomic import atomic, write_text
from dolphinlab.files.claims import claim
from dolphinlab.files.ownership import publish, update
from dolphinlab.progress import progress
from dolphinlab.threads import in_threads, thread_count
from dolphinlab.views import contents, pages
from dolphinlab.views.running import defaults, run_notebook

log = logging.getLogger("dolphinlab")

# The long ones start first. The first two share no kernels, so a first run compiles none of them twice.
_FIRST = ("results/call_types", "results/species", "results/", "tour", "work/", "")
_OUTPUTS = ["index.html", "tables/*.csv"] + [
    f"{stem}.{suffix}"
    for stem in ("tour", "lessons/*", "results/*", "work/*", "benchmark", "training/*")
    for suffix in ("html", "ipynb")
]
_ON_REQUEST = ("benchmark", "training")  # these take long, and need the machine to themselves
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _sources() -> list[Path]:
    """Every notebook's .py, relative to NOTEBOOKS."""
    paths = (path.relative_to(NOTEBOOKS) for path in sorted(NOTEBOOKS.rglob("*.py")))
    return [path for path in paths if not any(part.startswith(".") for part in path.parts)]


def _course() -> list[str]:
    names = [path.with_suffix("").as_posix() for path in _sources()]
    return [name for key in contents.SECTIONS for name in names if contents.section(name) == key]


def _choose(names: list[str], only: str | Iterable[str] | None) -> list[str]:
    if not only:
        return [name for name in names if contents.section(name) not in _ON_REQUEST]
    chosen: set[str] = set()
    for typed in [only] if isinstance(only, str) else only:
        wanted = typed.replace("\\", "/").removesuffix(".py").removesuffix(".ipynb").strip("/")
        matches = {name for name in names if wanted.removeprefix("notebooks/") in (name, *name.split("/"))}
        if not matches:
            raise InputError(f"There is no notebook {typed!r}. There are: {', '.join(names)}.")
        chosen |= matches
    return [name for name in names if name in chosen]


def _like(default: Any, name: str, value: Any) -> Any:
    """A value from the command line, where all is text, as the type of the notebook's default."""
    if not isinstance(value, str) or default is None or isinstance(default, str):
        return value
    try:
        if isinstance(default, bool):
            return _TRUTH[value.lower()]
        if isinstance(default, int | float):
            return type(default)(value)
        if isinstance(parsed := ast.literal_eval(value), dict if isinstance(default, dict) else list | tuple):
            return parsed if isinstance(parsed, dict) else list(parsed)
    except (KeyError, ValueError, SyntaxError):
        pass
    raise InputError(f"The parameter {name} needs a value like {default!r}, not {value!r}.")


def _run_all(
    notebooks: Mapping[str, Any], parameters: Mapping[str, dict], titles: dict[str, str], out: Path
) -> dict[str, tuple[float, str]]:
    """Run the notebooks side by side into `out`. Returns the seconds that each took, and its error or ""."""
    (out / "tables").mkdir()
    alone = any(contents.section(name) in _ON_REQUEST for name in notebooks)
    at_once = 1 if alone else min(thread_count(), len(notebooks))
    threads = joblib.cpu_count() // at_once if at_once > 1 else None
    stop = threading.Event()  # or Ctrl-C would wait for the notebooks under way

    def run(name: str) -> tuple[str, tuple[float, str]]:
        start = time.perf_counter()
        tables = {"tables": str(out / "tables")} if "tables" in defaults(notebooks[name]) else {}
        notebook, error = run_notebook(notebooks[name], parameters[name] | tables, threads=threads, stop=stop)
        notebook.metadata.pop("jupytext", None)  # an executed copy has no twin
        notebook.metadata["dolphinlab"] = {"error": error}
        write_text(out / f"{name}.ipynb", json.dumps(notebook, indent=1))
        links = contents.navigation(name, titles)
        write_text(out / f"{name}.html", pages.notebook_page(notebook, navigation=links))
        return name, (round(time.perf_counter() - start, 1), error)

    queue = sorted(notebooks, key=lambda name: [name.startswith(start) for start in _FIRST].index(True))
    outcomes = map(run, queue) if alone else in_threads(run, queue, ahead=len(queue), stop=stop)
    return dict(progress(outcomes, "Notebooks", len(queue)))


@checked
def reproduce(
    out: str | os.PathLike[str] = "results",
    *,
    data: str = "simulated",
    parameters: Mapping[str, Any] | None = None,
    seed: int = 0,
    only: str | Iterable[str] | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Run the notebooks into `out`: an .ipynb and a page for each, `tables/`, and `index.html`.

    Returns `notebook, title, seconds, page`.

    out: the folder for the results.
    data: "simulated", or "public" for the real sets of docs/data.md.
    parameters: values for the notebooks' own parameters. Each goes to the notebooks that have it.
    seed: the seed of every notebook.
    only: notebooks ("04_dtw") or folders ("lessons"). The benchmark and the training run only if named.
    overwrite: replace the results of a different run.
    """
    out, course = Path(out).expanduser(), _course()
    notebooks = {name: jupytext.read(NOTEBOOKS / f"{name}.py") for name in _choose(course, only)}
    known = {name: defaults(notebook) for name, notebook in notebooks.items()}
    # Paths and NumPy numbers become plain values, which are all that papermill can hand over.
    extra = json.loads(
        json.dumps(dict(parameters or {}), default=lambda x: getattr(x, "tolist", x.__str__)())
    )
    offered = sorted({key for keys in known.values() for key in keys} - {"tables"})
    if unknown := [key for key in extra if key not in offered]:
        raise InputError(f"No notebook takes the parameter {unknown[0]!r}. They take: {', '.join(offered)}.")
    given = {"data": data, "seed": int(seed)} | extra
    given["seed"] = _like(0, "seed", given["seed"])
    if given["data"] not in ("simulated", "public"):
        raise InputError(f"The data are either simulated or public, not {given['data']!r}.")
    if given["seed"] < 0:
        raise InputError("The seed must be 0 or more.")
    passed = {
        name: {key: _like(own, key, given[key]) for key, own in keys.items() if given.get(key, own) != own}
        for name, keys in known.items()
    }
    if any((out / source).exists() for source in _sources()):
        raise InputError(f"{out} holds the notebooks themselves. Choose another folder for the results.")
    titles = {name: pages.summary(notebook)[0] for name, notebook in notebooks.items()}
    with claim(out, {"command": "reproduce", "parameters": given}, _OUTPUTS, overwrite=overwrite) as claimed:
        outcomes = _run_all(notebooks, passed, titles, claimed.draft)
        errors = {name: outcomes[name][1] for name in notebooks if outcomes[name][1]}
        if errors and claimed.earlier:  # a failure takes the place of no result
            out /= "failed"
            publish(claimed.draft, out)
        else:
            claimed.publish()
        settings = "Run with " + ", ".join(f"{key} = {value}" for key, value in given.items()) + "."
        update(out, {"index.html": contents.index_page(out, course, settings)})
    if failed := [f"  {out / name}.html, {error}" for name, error in errors.items()]:
        raise InputError("\n".join([f"{len(failed)} of {len(notebooks)} notebooks failed:", *failed]))
    rows = [(name, titles[name], outcomes[name][0], f"{name}.html") for name in notebooks]
    return pd.DataFrame(rows, columns=["notebook", "title", "seconds", "page"])


def copy_notebooks(folder: str | Path) -> pd.DataFrame:
    """Copy the notebooks into `folder`, as pairs. Returns `notebook, status`: copied, unchanged or kept.

    A pair is kept as it is if either half differs from ours, since the other half would overwrite it.
    """
    folder, rows = Path(folder), []
    try:
        for source in _sources():
            pair = [source.with_suffix(".ipynb"), source]  # jupytext wants the .py to be the newer
            ours = {folder / half: (NOTEBOOKS / half).read_bytes() for half in pair}
            present = [path for path in ours if path.exists()]
            if any(path.read_bytes() != ours[path] for path in present):
                status = "kept"
                log.warning("Kept your own %s. Delete both of its files to get ours.", folder / pair[0])
            elif len(present) == len(pair):
                status = "unchanged"
            else:
                status = "copied"
                for path, content in ours.items():
                    with atomic(path) as scratch:
                        scratch.write_bytes(content)
            rows.append((source.with_suffix("").as_posix(), status))
        if not (folder / "jupytext.toml").exists():
            write_text(folder / "jupytext.toml", (NOTEBOOKS / "jupytext.toml").read_text(encoding="utf-8"))
    except OSError as error:
        raise InputError(f"Cannot copy the notebooks to {folder}: {error.strerror}.") from error
    return pd.DataFrame(rows, columns=["notebook", "status"])
