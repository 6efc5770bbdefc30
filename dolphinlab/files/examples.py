"""A labelled catalogue: annotations within recordings, or whole clips, each with the audio that it means."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.annotations import COLUMNS, annotation_files, check_ends, read_annotations
from dolphinlab.files.audio import find_audio, open_audio
from dolphinlab.files.columns import Columns, choosing
from dolphinlab.files.names import FileNames, only_stands_in
from dolphinlab.files.tables import WrongTable, composed

log = logging.getLogger("dolphinlab")
NOISE_LABELS = ("noise", "background")
# "boat" is likely to be noise and "jaw snap" a call, but only the user knows.
_MAYBE_NOISE = re.compile(
    r"(?i)(?<![a-z])(?:noise|background|silence|boat|ship|vessel|engine|hum|snap|shrimp|wind|rain)s?(?![a-z])"
)


def _clips_by_folder(folder: Path) -> pd.DataFrame:
    """Whole clips, labelled by the subfolder that holds them."""
    names = list(find_audio(folder))
    if loose := [name for name in names if "/" not in name]:
        log.warning(f"{len(loose)} clips in {folder}, such as {loose[0]}, are in no label's subfolder.")
    rows = [(name, 0.0, np.inf, name.partition("/")[0], str(folder), 0) for name in names if "/" in name]
    return pd.DataFrame(rows, columns=COLUMNS)


def _read(path: Path, columns: Columns) -> pd.DataFrame:
    try:
        return read_annotations(path, whole_clips=True, columns=columns)
    except WrongTable as error:
        labelled = path.is_dir() and any("/" in name for name in _audio_in(path))
        if not labelled:
            raise
        if annotation_files(path):
            log.warning(f"The subfolders of {path} give the labels, since no table in it does: {error}")
        return _clips_by_folder(path)


def _audio_in(folder: Path) -> dict[str, Path]:
    with suppress(InputError):
        return find_audio(folder)
    return {}


def _locate(names: Iterable[str], root: Path, recordings: Mapping[str, Path]) -> dict[str, Path]:
    """The audio for each name: just where the name says, among the recordings, or further below `root`."""

    @cache
    def place(folder: Path | None) -> tuple[Mapping[str, Path], FileNames]:
        audio = _audio_in(folder) if folder else recordings
        return audio, FileNames(audio)

    def find(name: str) -> Path | None:
        if os.path.isfile(root / name) and not only_stands_in(name):
            return root / name
        for folder, typed in ((None, name), (root, name), (None, Path(name).name), (root, Path(name).name)):
            audio, known = place(folder)
            if match := known.find(typed):
                return audio[match]
        return None

    return {name: path for name in names if (path := find(name))}


def read_examples(
    path: str | os.PathLike[str], recordings: Mapping[str, Path] | None = None, columns: Columns = None
) -> pd.DataFrame:
    """Read what `read_annotations` does, a table of labelled clips, or a folder with a subfolder per label.

    Each example has the `path` of readable audio, found near the table or among `recordings` (as
    `find_audio` gives them), and times within it. The others are named and left out.
    """
    path = Path(os.path.abspath(Path(path).expanduser()))
    with choosing(columns) as choices:
        examples = _read(path, choices)
    names = examples["file"].unique()
    paths = _locate(names, path if path.is_dir() else path.parent, recordings or {})
    durations_s, problems = {}, []
    for name in names:
        try:
            if name not in paths:
                raise InputError(f"the audio for {name} is neither near {path} nor among the recordings.")
            durations_s[name] = open_audio(paths[name]).duration_s
        except InputError as error:
            problems.append(error)
    for problem in problems if durations_s else ():
        log.warning(f"Examples skipped: {problem}")
    files, whole = examples["file"], examples["offset_s"] == np.inf
    examples["offset_s"] = examples["offset_s"].mask(whole, files.map(durations_s))
    # Where calls are marked within a file, a label for all of it says nothing more.
    kept = files.isin(durations_s) & ~(whole & files.isin(files[~whole]))
    examples = check_ends(examples[kept], durations_s)
    if examples.empty:
        raise InputError(f"{path} gives no examples" + (f": {problems[0]}" if problems else "."))
    return examples.assign(path=examples["file"].map(paths)).reset_index(drop=True)


def _folded(label: str) -> str:
    return " ".join(composed(label).casefold().split())


def are_noise(labels: pd.Series, named: Iterable[str] = ()) -> pd.Series:
    """Which examples are noise: those whose whole label, in any case, is in NOISE_LABELS or `named`."""
    folded, wanted = labels.map(_folded), {_folded(label): label for label in named}
    if unknown := sorted(wanted.keys() - {*folded, *NOISE_LABELS}):
        listed = ", ".join(map(repr, sorted(set(labels))))
        raise InputError(f"No example has the noise label {wanted[unknown[0]]!r}. They have: {listed:.500}.")
    noise = folded.isin([*NOISE_LABELS, *wanted])
    if doubtful := sorted(filter(_MAYBE_NOISE.search, set(labels[~noise]))):
        log.warning(
            f"These labels are taken for calls: {', '.join(map(repr, doubtful))}. "
            "Name any that mean noise with --noise LABEL (in Python, noise=[...])."
        )
    return noise
