"""`annotate`: a saved repertoire, applied to new audio."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.commands.analysis import Folder, Options, Task, analyse
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.errors import InputError
from dolphinlab.files.arrays import Sounds, named_files
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.columns import Columns
from dolphinlab.files.ownership import digest
from dolphinlab.files.repertoires import REPERTOIRE, read_repertoire
from dolphinlab.files.traces import are_contours
from dolphinlab.settings import Settings

log = logging.getLogger("dolphinlab")


def run_annotation(
    repertoire: Repertoire,
    source: Any,
    audio: Sounds,
    options: Options,
    *,
    clips: bool | None,
    grow: bool = False,
    columns: Columns = None,
    **reading: Any,
) -> pd.DataFrame:
    """The work behind `annotate` and `Study.annotate`. `source` tells this repertoire from any other."""
    if columns:
        raise InputError("--column names a column of a table of contours, and these are recordings.")
    if repertoire.describer:
        repertoire.describer.require()
    if clips is None and repertoire.clips:
        log.warning(
            "The repertoire came from clips, but calls are sought within these files. "
            "If each is one call, give --clips (in Python, clips=True)."
        )
    if clips:
        reading.setdefault("sensitivity", 1.0)  # that of the repertoire does not apply
    settings = Settings.from_record(repertoire.settings).change(clips=bool(clips), **reading)
    facts = {"command": "annotate", "repertoire": source, "grow": grow}
    task = Task(facts, lambda _: replace(repertoire, clips=bool(clips)), grow)
    with TemporaryDirectory() as scratch:
        files = named_files(audio, Path(scratch))
        return analyse(files, settings, task, options)


def refuse_same_folder(folder: Path | None, out: Folder | None) -> None:
    if folder and out is not None and os.path.realpath(Path(out).expanduser()) == os.path.realpath(folder):
        raise InputError(f"{folder} holds the repertoire. The new results need a folder of their own.")


@checked
def annotate(
    folder: Folder,
    audio: Sounds | pd.DataFrame,
    out: Folder | None = None,
    *,
    clips: bool | None = None,
    grow: bool = False,
    columns: Columns = None,
    skip_s: float = 0.0,
    channel: int = 1,
    seed: int = 0,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Find the calls in new recordings, type them by a saved repertoire, and return them.

    folder: a result folder. Its corrections and its settings apply; its audio is not needed.
    audio: files and folders, `(samples, rate_hz)`, or a dictionary of names and either. Or traced contours.
    out: another folder, for the results. With none, nothing is kept.
    clips: each recording is one call. Otherwise calls are sought within each.
    grow: make new types of the calls that fit none. The old types keep their names.
    columns: your names for the columns of a table of contours.
    skip_s: the seconds to leave out at the start of each recording.
    channel: the channel to analyse, counted from 1.
    seed: for the search for rules.
    scheduler, report, overwrite: as for `discover`.
    """
    folder = Path(folder).expanduser()
    refuse_same_folder(folder, out)
    repertoire = read_repertoire(folder)
    source = [
        digest(folder / name) for name in (REPERTOIRE, CORRECTIONS, "calls.csv") if (folder / name).exists()
    ]
    options = Options(out, scheduler, report, overwrite)
    reading: dict[str, Any] = {"grow": grow, "skip_s": skip_s, "channel": channel, "seed": seed}
    if are_contours(audio):
        from dolphinlab.commands.contours import annotate_contours  # slow to import

        return annotate_contours(repertoire, audio, options, columns, **reading)
    return run_annotation(repertoire, source, audio, options, clips=clips, columns=columns, **reading)
