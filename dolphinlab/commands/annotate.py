"""`annotate`: a saved repertoire, applied to new audio."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dolphinlab.commands.analysis import Folder, analyse
from dolphinlab.errors import InputError
from dolphinlab.files.audio import Paths, find_audio, open_audio
from dolphinlab.files.repertoires import REPERTOIRE, read_repertoire
from dolphinlab.files.results import CORRECTIONS, digest

log = logging.getLogger("dolphinlab")


def _all_short(paths: Iterable[Path], longest_s: float) -> bool:
    for path in paths:
        with suppress(InputError):  # named later, with the other files that cannot be read
            if open_audio(path).duration_s > longest_s:
                return False
    return True


def annotate(
    folder: Folder,
    audio: Paths,
    out: Folder | None = None,
    *,
    clips: bool | None = None,
    channel: int = 1,
    seed: int = 0,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Find the calls in these files and folders, type them by `folder`'s repertoire, and return them.

    Unless `clips` says, files are taken for clips if the repertoire came from clips and all are short.
    """
    folder = Path(folder).expanduser()
    if out is not None and Path(out).expanduser().resolve() == folder.resolve():
        raise InputError(f"{folder} holds the repertoire. The new results need a folder of their own.")
    repertoire, files = read_repertoire(folder), find_audio(audio)
    if clips is None:
        clips = repertoire.clips and _all_short(files.values(), 2 * repertoire.scales.max_call_s)
        if repertoire.clips:
            log.info(
                "Each file is taken as one call."
                if clips
                else "The files are too long for clips, so calls are sought in them."
            )
    sources = [digest(folder / name) for name in (REPERTOIRE, CORRECTIONS) if (folder / name).exists()]
    return analyse(
        files,
        out,
        {"command": "annotate", "repertoire": sources},
        lambda _: replace(repertoire, clips=clips),
        scales=repertoire.scales,
        clips=clips,
        channel=channel,
        seed=seed,
        scheduler=scheduler,
        report=report,
        overwrite=overwrite,
    )
