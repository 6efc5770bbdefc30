"""Result folders: which run a folder belongs to, so that no other run overwrites it unasked."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dolphinlab.errors import InputError
from dolphinlab.files.atomic import write_text
from dolphinlab.files.models import FORMAT_VERSION

RUN = "run.json"
CORRECTIONS = "corrections.jsonl"


def digest(path: Path) -> str:
    """A fingerprint of a file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def read_run(folder: Path) -> dict[str, Any]:
    """The command, inputs and settings that made a result folder."""
    path = folder / RUN
    if not path.is_file():
        raise InputError(f"{folder} is not a dolphinlab result folder: it has no {RUN}.")
    try:
        run = json.loads(path.read_text(encoding="utf-8"))
        newer = run["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged.") from error
    if newer:
        raise InputError(f"{folder} was written by a newer dolphinlab. Upgrade dolphinlab.")
    return run


def claim(folder: Path, run: Mapping[str, Any], outputs: Iterable[str], *, overwrite: bool = False) -> None:
    """Make `folder` this run's, or refuse.

    `run` holds all that decides the result (command, inputs, settings), and `outputs` the glob patterns
    of the files that it writes. The same run may repeat or resume. A different one needs `overwrite`,
    and then clears the old outputs, so that no folder mixes two runs.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; the results need a folder.")
    facts = {"format_version": FORMAT_VERSION, "dolphinlab": version("dolphinlab"), "outputs": list(outputs)}
    ours = json.loads(json.dumps({**facts, **run}))
    theirs = read_run(folder) if (folder / RUN).exists() else {}
    if theirs == ours:
        return
    if (folder / CORRECTIONS).exists():
        raise InputError(f"{folder} holds corrections, which are never overwritten. Choose another folder.")
    patterns = {*ours["outputs"], *theirs.get("outputs", [])}
    found = {path for pattern in patterns for path in folder.glob(pattern) if path.is_file()}
    # run.json can be edited, and must not be able to point at files elsewhere.
    old = sorted(path for path in found if path.resolve().is_relative_to(folder.resolve()))
    if old and not overwrite:
        raise InputError(
            f"{folder} holds the results of a different run ({old[0].name}). "
            "Choose another folder, or replace them with --overwrite (in Python, overwrite=True)."
        )
    for path in old:
        path.unlink()
    write_text(folder / RUN, json.dumps(ours, indent=1))
