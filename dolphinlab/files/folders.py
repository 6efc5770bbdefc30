"""A folder written by `discover` or `annotate`, read back with the sound of its calls."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.discovery.sound.scales import stored_scales
from dolphinlab.discovery.sound.spectrogram import (
    Sound,
    Spectrogram,
    above_background,
    clip_background,
    frame_count,
    read_spectrogram,
)
from dolphinlab.errors import InputError, plain_errors
from dolphinlab.files.atomic import write_text
from dolphinlab.files.audio import Audio, Paths, file_stamp, find_audio, open_audio
from dolphinlab.files.claims import damaged_run, read_run
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.ownership import HIDDEN, digest
from dolphinlab.files.tables import as_typed, match_files, numbers, read_table

REMOVED, DENSE = "removed.csv", "dense.csv"
_STAMPS = f"{HIDDEN}/stamps.json"
_CONTEXT_FRAMES = 150  # to each side of an excerpt, from which its background is judged
_SHOWN_COLUMNS = ("kind", "confidence", "low_hz", "high_hz", "duration_s", "click_rate_hz", "overlap")
_SHOWN_SETTINGS = {"dolphinlab": str, "clips": int, "channel": int, "seed": int}


def note_stamps(folder: Path, sounds: Iterable[Audio]) -> None:
    """Keep the stamps of a run's recordings, so that an untouched one is known without being read whole."""
    write_text(
        folder / _STAMPS, json.dumps({str(audio.path): [audio.sha256, audio.stamp] for audio in sounds})
    )


def _read_stamps(folder: Path) -> dict[tuple[Path, str], list[int]]:
    try:
        noted = json.loads((folder / _STAMPS).read_bytes())
        return {(Path(path), sha256): stamp for path, (sha256, stamp) in noted.items()}
    except (OSError, ValueError):
        return {}  # then each recording is read whole, once


class ResultFolder:
    """The tables of a run. `audio` names the folder of its recordings, if these have moved."""

    @checked
    def __init__(self, folder: str | os.PathLike[str], audio: Paths | None = None) -> None:
        self.folder = Path(folder).expanduser()
        self.run = read_run(self.folder)
        if (
            self.run.get("command") not in ("discover", "annotate")
            or not (self.folder / "calls.csv").exists()
        ):
            raise InputError(f"{self.folder} holds no finished run of discover or annotate.")
        try:
            self.scales = stored_scales(self.run["scales"])
            self.paths = {name.strip(): Path(facts["path"]) for name, facts in self.run["audio"].items()}
            self._sha256 = {name.strip(): facts["sha256"] for name, facts in self.run["audio"].items()}
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise damaged_run(self.folder) from error
        if not all(isinstance(self.run.get(name), kind) for name, kind in _SHOWN_SETTINGS.items()):
            raise damaged_run(self.folder)
        self.corrections = Corrections(self.folder, _SHOWN_COLUMNS)
        self._stamps = _read_stamps(self.folder)
        self._digests: dict[tuple[Path, tuple[int, ...]], str] = {}  # by path and stamp
        if audio:
            found = find_audio(audio)
            self.paths |= {name: found[match] for name, match in match_files(self.paths, found).items()}

    @property
    def calls(self) -> pd.DataFrame:
        """calls.csv as the corrections have left it."""
        return self.corrections.calls()

    def _table(self, name: str, texts: list[str], measures: list[str]) -> pd.DataFrame:
        table = read_table(path := self.folder / name, required=texts + measures)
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
            return self._table("patterns.csv", ["file", "type"], ["onset_s", "offset_s"])
        return table.assign(file=table["file"].map({name: as_typed(name) for name in table["file"].unique()}))

    @cached_property
    def rules(self) -> pd.DataFrame:
        return self._table("rules.csv", ["rule"], ["sequences"])

    @cached_property
    def recordings(self) -> pd.DataFrame:
        return self._table("recordings.csv", ["file", "status"], ["duration_s"])

    @cached_property
    def removed(self) -> pd.DataFrame:
        """The detections that are no calls, with the reason. A folder of format 1 does not list them."""
        texts, measures = ["file", "kind", "reason"], ["onset_s", "offset_s", "low_hz", "high_hz"]
        listed = (self.folder / REMOVED).exists()
        return self._table(REMOVED, texts, measures) if listed else pd.DataFrame(columns=texts + measures)

    def contours(self, ids: Iterable[str]) -> pd.DataFrame:
        """The traced points (id, time_s, frequency_hz) of these calls."""
        wanted = set(ids)
        with pd.read_csv(self.folder / "contours.csv", chunksize=200_000) as chunks:
            return pd.concat([chunk[chunk["id"].isin(wanted)] for chunk in chunks])

    def has_audio(self, file: str) -> bool:
        """Whether the very recording that was analysed can be read."""
        try:
            self._identify(file)
        except InputError:
            return False
        return True

    @plain_errors()
    def _identify(self, file: str) -> list[int]:
        """The stamp of a recording's file. Recorders use the same names again, so its content must agree."""
        if file not in self.paths or not os.path.exists(path := self.paths[file]):
            raise InputError(f"The recording {file} is no longer where it was analysed.")
        stamp, sha256 = file_stamp(path), self._sha256[file]
        if stamp != self._stamps.get((path, sha256)):
            key = path, tuple(stamp)
            if key not in self._digests:
                self._digests[key] = digest(path)
            if self._digests[key] != sha256:
                raise InputError(
                    f"{path} is not the recording {file} that was analysed: its content differs."
                )
        return stamp

    def _open(self, file: str) -> Audio:
        stamp = self._identify(file)
        return replace(
            open_audio(self.paths[file], self.run["channel"]), stamp=stamp, sha256=self._sha256[file]
        )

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
