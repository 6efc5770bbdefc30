"""A folder written by `discover` or `annotate`, read back with the sound of its calls."""

import json
import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.discovery.sound.scales import stored_scales
from dolphinlab.discovery.sound.spectrogram import Sound
from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio, Origin
from dolphinlab.files.atomic import write_text
from dolphinlab.files.audio import Audio, Paths, find_audio
from dolphinlab.files.claims import damaged_run, read_run
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.mended import with_mended_contours
from dolphinlab.files.ownership import HIDDEN
from dolphinlab.files.tables import as_typed, match_files, numbers, read_table

REMOVED, DENSE = "removed.csv", "dense.csv"
_STAMPS = f"{HIDDEN}/stamps.json"
_SHOWN_COLUMNS = ("kind", "confidence", "low_hz", "high_hz", "duration_s", "click_rate_hz", "overlap")
_SHOWN_SETTINGS = {"dolphinlab": str, "clips": int, "channel": int, "seed": int}


def note_stamps(folder: Path, sounds: Iterable[Audio | Origin]) -> None:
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


class ResultFolder(AnalysedAudio):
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
            origins = {name.strip(): self._origin(facts) for name, facts in self.run["audio"].items()}
            super().__init__(origins, stored_scales(self.run["scales"]))
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise damaged_run(self.folder) from error
        if not all(isinstance(self.run.get(name), kind) for name, kind in _SHOWN_SETTINGS.items()):
            raise damaged_run(self.folder)
        self.corrections = Corrections(self.folder, _SHOWN_COLUMNS)
        if audio:
            found = find_audio(audio)
            for name, match in match_files(self.origins, found).items():
                self.origins[name].path = found[match]
        stamps = _read_stamps(self.folder)
        for origin in self.origins.values():
            origin.stamp = stamps.get((origin.path, origin.sha256 or ""))

    def _origin(self, facts: dict) -> Origin:
        path = self.folder.absolute() / facts["path"]  # only that of an array is relative
        return Origin(path, facts["sha256"], facts.get("channel", self.run["channel"]))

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

    @cached_property
    def dense(self) -> pd.DataFrame:
        """The stretches with too many whistles to tell apart. A folder of format 1 does not list them."""
        texts, measures = ["file"], ["onset_s", "offset_s"]
        listed = (self.folder / DENSE).exists()
        return self._table(DENSE, texts, measures) if listed else pd.DataFrame(columns=texts + measures)

    def contours(self, ids: Iterable[str]) -> pd.DataFrame:
        """The traced points (id, time_s, frequency_hz) of these calls, as the corrections have left them."""
        wanted = set(ids)
        mended = {name: call for name, call in self.corrections.mended.items() if name in wanted}
        return with_mended_contours(self.traced(wanted), mended)

    def sound(self, file: str) -> Sound:
        audio = self._open(file)
        return Sound(audio.rate_hz, audio.frames, audio.blocks)

    def traced(self, ids: Iterable[str]) -> pd.DataFrame:
        """The points of these calls in contours.csv, which knows nothing of a review."""
        wanted, path = set(ids), self.folder / "contours.csv"
        kinds = {"id": str, "time_s": float, "frequency_hz": float}
        try:
            with pd.read_csv(path, usecols=list(kinds), dtype=kinds, chunksize=200_000) as chunks:
                return pd.concat([chunk[chunk["id"].isin(wanted)] for chunk in chunks], ignore_index=True)
        except (OSError, ValueError):  # as for patterns
            table = self._table(path.name, ["id"], ["time_s", "frequency_hz"])
            return table[table["id"].isin(wanted)].reset_index(drop=True)
