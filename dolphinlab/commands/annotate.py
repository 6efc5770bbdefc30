"""`annotate`: a saved repertoire, applied to new audio."""

import logging
import os
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.commands.analysis import Folder, analyse
from dolphinlab.errors import InputError
from dolphinlab.files.audio import Paths, find_audio
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.ownership import digest
from dolphinlab.files.repertoires import REPERTOIRE, read_repertoire

log = logging.getLogger("dolphinlab")


@checked
def annotate(
    folder: Folder,
    audio: Paths,
    out: Folder | None = None,
    *,
    clips: bool | None = None,
    skip_s: float = 0.0,
    channel: int = 1,
    seed: int = 0,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Find the calls in these files and folders, type them by `folder`'s repertoire, and return them.

    Calls are sought within each file, unless `clips` says that each is one call.
    `skip_s` leaves out the first seconds of each file.
    """
    folder = Path(folder).expanduser()
    if out is not None and os.path.realpath(Path(out).expanduser()) == os.path.realpath(folder):
        raise InputError(f"{folder} holds the repertoire. The new results need a folder of their own.")
    repertoire, files = read_repertoire(folder), find_audio(audio)
    if clips is None and repertoire.clips:
        log.warning(
            "The repertoire came from clips, but calls are sought within these files. "
            "If each is one call, give --clips (in Python, clips=True)."
        )
    names = (REPERTOIRE, CORRECTIONS, "calls.csv")
    sources = [digest(folder / name) for name in names if (folder / name).exists()]
    return analyse(
        files,
        out,
        {"command": "annotate", "repertoire": sources},
        lambda _: replace(repertoire, clips=bool(clips)),
        scales=repertoire.scales,
        clips=bool(clips),
        sensitivity=repertoire.sensitivity,
        skip_s=skip_s,
        channel=channel,
        seed=seed,
        scheduler=scheduler,
        report=report,
        overwrite=overwrite,
    )
