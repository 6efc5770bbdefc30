"""A folder written by `discover` or `annotate`, read back with the sound of its calls."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from dolphinlab.discovery.scales import Scales
from dolphinlab.discovery.spectrogram import (
    Sound,
    Spectrogram,
    above_background,
    clip_background,
    frame_count,
    read_spectrogram,
)
from dolphinlab.errors import InputError
from dolphinlab.files.audio import Audio, find_audio, open_audio
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.results import read_run
from dolphinlab.files.tables import as_typed, match_files, numbers, read_table

_CONTEXT_FRAMES = 150  # to each side of an excerpt, from which its background is judged


class ResultFolder:
    """The tables of a run. `audio` names the folder of its recordings, if these have moved."""

    def __init__(self, folder: str | os.PathLike[str], audio: str | os.PathLike[str] | None = None) -> None:
        self.folder = Path(folder).expanduser()
        self.run = read_run(self.folder)
        if "scales" not in self.run or not (self.folder / "calls.csv").exists():
            raise InputError(f"{self.folder} holds no finished run of discover or annotate.")
        self.scales = Scales(**self.run["scales"])
        self.corrections = Corrections(self.folder)
        self.paths = {name.strip(): Path(facts["path"]) for name, facts in self.run["audio"].items()}
        if audio:
            found = find_audio(audio)
            self.paths |= {name: found[match] for name, match in match_files(self.paths, found).items()}

    @property
    def calls(self) -> pd.DataFrame:
        """calls.csv as the corrections have left it."""
        return self.corrections.calls()

    def _table(self, name: str, *measures: str) -> pd.DataFrame:
        table = read_table(path := self.folder / name, required=measures)
        return table.assign(**{column: numbers(table, column, path) for column in measures})

    @cached_property
    def patterns(self) -> pd.DataFrame:
        # This table can have millions of rows, for which `read_table` is too thorough.
        path, kinds = (
            self.folder / "patterns.csv",
            {"file": str, "onset_s": float, "offset_s": float, "type": str},
        )
        try:
            table = pd.read_csv(path, usecols=list(kinds), dtype=kinds, na_filter=False)
        except (OSError, ValueError):  # a spreadsheet has saved it, or it needs a clear message
            return self._table("patterns.csv", "onset_s", "offset_s")
        return table.assign(file=table["file"].map({name: as_typed(name) for name in table["file"].unique()}))

    @cached_property
    def rules(self) -> pd.DataFrame:
        return self._table("rules.csv", "sequences")

    @cached_property
    def recordings(self) -> pd.DataFrame:
        return self._table("recordings.csv", "duration_s")

    def contours(self, ids: Iterable[str]) -> pd.DataFrame:
        """The traced points (id, time_s, frequency_hz) of these calls."""
        wanted = set(ids)
        with pd.read_csv(self.folder / "contours.csv", chunksize=200_000) as chunks:
            return pd.concat([chunk[chunk["id"].isin(wanted)] for chunk in chunks])

    def has_audio(self, file: str) -> bool:
        return file in self.paths and os.access(self.paths[file], os.R_OK)

    def _open(self, file: str) -> Audio:
        if not self.has_audio(file):
            raise InputError(f"The recording {file} is no longer where it was analysed.")
        return open_audio(self.paths[file], self.run["channel"])

    def samples(self, file: str, onset_s: float, offset_s: float) -> tuple[np.ndarray, int]:
        """The samples between two times, and their rate."""
        audio = self._open(file)
        start, stop = (max(0, round(time_s * audio.rate_hz)) for time_s in (onset_s, offset_s))
        return audio.read(start, stop), audio.rate_hz

    def spectrogram(self, file: str, onset_s: float, offset_s: float) -> Spectrogram:
        """Decibels above the background between two times. Only their surroundings are read."""
        audio, scales = self._open(file), self.scales
        sound = Sound(audio.rate_hz, audio.frames, audio.blocks)
        start = min(max(0, scales.frames(onset_s)), frame_count(sound, scales) - 1)
        stop, first = max(start + 1, scales.frames(offset_s)), max(0, start - _CONTEXT_FRAMES)
        power = replace(read_spectrogram(sound, scales, first, stop + _CONTEXT_FRAMES), start=0)
        level = above_background(power, clip_background(power))
        return Spectrogram(level.values[start - first : stop - first], scales, start)
