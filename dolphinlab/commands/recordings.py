"""The recordings of a run: checking each file, then surveying and transcribing those that can be read."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from dolphinlab.commands.screening import copies, glimpse
from dolphinlab.commands.workers import Job, Runner, fingerprint, finish
from dolphinlab.discovery.calls.boxes import Box, survey_boxes
from dolphinlab.discovery.calls.excerpts import Recording
from dolphinlab.discovery.calls.survey import MAX_CLIP_FRAMES, Progress, Survey, quietly, survey, survey_clip
from dolphinlab.discovery.repertoire import Repertoire, Transcript, transcribe
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.discovery.sound.spectrogram import Sound, bins_heard
from dolphinlab.errors import InputError
from dolphinlab.files.audio import Audio, open_audio
from dolphinlab.files.ownership import digest
from dolphinlab.files.sound_contents import DAMAGED
from dolphinlab.files.stages import load_part, save_part
from dolphinlab.files.start_times import start_time
from dolphinlab.progress import progress
from dolphinlab.settings import DETECTION, Settings
from dolphinlab.threads import in_processes

log = logging.getLogger("dolphinlab")
_LONG_FRAMES = 60_000
_BRIEF_FRAMES = 1_000
_HELD = 20_000  # surveys of brief files stay in memory, where they cost less than to reopen
_NAMED = 20  # files that get a message each; recordings.csv names them all
T = TypeVar("T")


@dataclass(frozen=True)
class Source:
    """A file that can be analysed."""

    audio: Audio
    glimpse: bytes
    clip: bool
    sensitivity: float = 1.0
    skip_s: float = 0.0
    boxes: np.ndarray | None = None  # rows of `Box`, to take in place of detection

    def decisive(self) -> list:
        boxes = None if self.boxes is None else self.boxes.tolist()
        return [self.audio.sha256, self.audio.channel, self.clip, self.sensitivity, self.skip_s, boxes]


@dataclass(frozen=True)
class Surveyed:
    """A survey, with what decoding the whole file showed."""

    survey: Survey
    frames: int
    remark: str


def check(
    path: Path, channel: int, scales: Scales, clip: bool, sensitivity: float = 1.0, skip_s: float = 0.0
) -> Source | str:
    """A source, or why the file cannot be one."""
    try:
        audio = open_audio(path, channel)
        bins_heard(scales, audio.rate_hz)
        if clip and audio.duration_s > (longest_s := MAX_CLIP_FRAMES * scales.hop_s):
            raise InputError(f"it lasts over {longest_s:g} s, too long for a clip of one call")
        if skip_s >= audio.duration_s and skip_s:
            raise InputError(f"it ends within the first {skip_s:g} s, which are left out")
        if not (seen := glimpse(audio)):
            raise InputError(f"channel {channel} is dead: it holds only silence or a constant")
        sha256 = digest(path)
        audio.verify()  # a recorder may still be writing it
        return Source(replace(audio, sha256=sha256), seen, clip, sensitivity, skip_s)
    except InputError as error:
        return re.sub(f"^({re.escape(str(path))}|{re.escape(path.name)}) ", "it ", str(error))
    except OSError as error:
        return f"it cannot be read ({error.strerror})"


def check_all(files: Mapping[str, Path], settings: Settings) -> dict[str, Source | str]:
    reading = {name: getattr(settings, name) for name in ("channel", "scales", "sensitivity", "skip_s")}
    paths = (path.absolute() for path in files.values())
    checked = in_processes(partial(check, clip=settings.clips, **reading), paths, len(files))
    found = dict(zip(files, progress(checked, "Checking files", len(files))))
    if all(isinstance(source, str) for source in found.values()):
        reasons = [f"{name}: {reason}" for name, reason in list(found.items())[:_NAMED]]
        raise InputError("\n  ".join(["None of the recordings can be analysed.", *reasons]))
    sources = {name: source for name, source in found.items() if isinstance(source, Source)}
    sounds = {name: source.audio for name, source in sources.items()}
    originals = copies(sounds, {name: source.glimpse for name, source in sources.items()})
    return found | {name: f"it is a copy of {original}" for name, original in originals.items()}


def _sound(audio: Audio) -> Sound:
    return Sound(audio.rate_hz, audio.frames, audio.blocks)


def survey_file(source: Source, scales: Scales, progress: Progress = quietly) -> Surveyed:
    audio = replace(source.audio)
    if not audio.path.is_file():
        raise InputError(
            f"{audio.path} is gone, or a worker cannot see it. Workers need the files on a shared disk."
        )
    while True:
        sound = _sound(audio)
        if source.boxes is not None:
            result = survey_boxes(
                sound, scales, pd.DataFrame(source.boxes, columns=Box._fields), progress=progress
            )
        elif source.clip:
            result = survey_clip(sound, scales)
        else:
            result = survey(
                sound, scales, sensitivity=source.sensitivity, skip_s=source.skip_s, progress=progress
            )
        # Damage shows only on decoding. Going again over the sound part keeps blocks out of the result.
        if audio.frames == sound.frames:
            return Surveyed(result, audio.frames, audio.remark)


class Recordings(Mapping[str, Recording]):
    """Surveyed recordings by name. Results wait on disk in `work`, which lets a killed run resume."""

    def __init__(
        self, checked: Mapping[str, Source | str], settings: Settings, work: Path, run: Runner
    ) -> None:
        self.checked, self.settings, self._work, self._run = checked, settings, work, run
        self.scales, detection = settings.scales, settings.values(through=DETECTION)
        self.sources = {name: source for name, source in checked.items() if isinstance(source, Source)}
        self._keys = {
            name: fingerprint(source.decisive(), detection) for name, source in self.sources.items()
        }
        self._held: dict[str, Surveyed] = {}
        self._decoded: dict[str, tuple[int, str]] = {}  # frames and remark
        self.machines: dict[str, np.ndarray] = {}  # like `dense`, for each recording that has been read
        self.dense: dict[str, np.ndarray] = {}
        self.stages = [self._path(name) for name in self]  # the files that are worth keeping for a later run
        source = self.sources.__getitem__
        jobs = [
            Job(path, survey_file, source, name, self.scales, *self._size(name))
            for name, path in zip(self, self.stages)
        ]
        finish(jobs, run, "Finding calls")

    def beside(self, checked: Mapping[str, Source | str]) -> "Recordings":
        """Other files, surveyed in the same way. Those already done are not done again."""
        others = Recordings(checked, self.settings, self._work, self._run)
        self.stages += others.stages
        return others

    def once(self, kind: type[T], compute: Callable[[], T], *decisive: object) -> T:
        """What `compute` gives, unless it is known already for these recordings and `decisive` facts."""
        self.stages.append(path := self._work / f"{fingerprint(self._keys, decisive)}-{kind.__name__}")
        if not path.exists():
            save_part(path, compute())
        return load_part(path, kind)

    def _path(self, name: str, stage: str = "survey") -> Path:
        return self._work / f"{self._keys[name]}-{stage}"

    def _size(self, name: str, own_function: bool = False) -> tuple[bool, bool]:
        """Whether a file's job is long, and whether it is brief. A user's function stays in this process."""
        frames = self.scales.frames(self.sources[name].audio.duration_s)
        return frames > _LONG_FRAMES, frames <= _BRIEF_FRAMES and not own_function

    def __getitem__(self, name: str) -> Recording:
        done = self._held.get(name) or load_part(self._path(name), Surveyed)
        if done.survey.frames <= _BRIEF_FRAMES and len(self._held) < _HELD:
            self._held[name] = done
        self._decoded[name] = done.frames, done.remark
        self.machines[name], self.dense[name] = done.survey.machines, done.survey.dense
        audio = replace(self.sources[name].audio, frames=done.frames, intact=DAMAGED not in done.remark)
        return Recording(_sound(audio), done.survey)

    def __iter__(self) -> Iterator[str]:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)

    def transcripts(self, repertoire: Repertoire, key: str) -> Iterator[tuple[str, Survey, Transcript]]:
        """Apply a repertoire, which `key` identifies, to every recording that holds a call."""
        if any(source.boxes is not None for source in self.sources.values()):  # the user knows best
            repertoire = replace(repertoire, knows_noise=False)
        size = partial(self._size, own_function=bool(repertoire.describer))
        jobs = [
            Job(self._path(name, key), transcribe, self.__getitem__, name, repertoire, *size(name))
            for name in self
            if len(self[name].survey.calls)
        ]
        finish(jobs, self._run, "Decoding")
        return ((job.name, self[job.name].survey, load_part(job.path, Transcript)) for job in jobs)

    def _row(self, name: str, channel: int) -> tuple:
        if name not in self.sources:
            return name, 0.0, None, channel, f"skipped: {self.checked[name]}", 0.0, start_time(name)
        frames, remark = self._decoded[name]
        audio = replace(self.sources[name].audio, frames=frames)
        status = f"ok; {remark}".removesuffix("; ") if frames else "skipped: it is damaged from the start"
        if audio.rate_hz / 2 < 0.9 * self.scales.high_hz and audio.frames:
            status += f"; its sample rate holds the band only up to {audio.rate_hz / 2:g} Hz"
        if dense_s := np.diff(self.dense[name]).sum() * self.scales.hop_s:
            status += f"; {dense_s:.1f} s hold too many whistles at once to tell them all apart"
        began = start_time(name, audio.contents.by_recorder, audio.contents.by_anyone)
        duration_s, skip_s = round(audio.duration_s, 6), self.sources[name].skip_s
        return name, duration_s, audio.rate_hz, channel, status, skip_s, began

    def table(self) -> pd.DataFrame:
        """recordings.csv, once each recording has been read. Files with a problem are named in the log."""
        columns = ["file", "duration_s", "sample_rate_hz", "channel", "status", "skipped_s", "start_time"]
        table = pd.DataFrame(
            [self._row(name, self.settings.channel) for name in self.checked], columns=columns
        )
        remarks = table[table["status"] != "ok"].sort_values("status", ascending=False, kind="stable")
        for row in remarks.head(_NAMED).itertuples():
            log.warning(f"{row.file}: {row.status.removeprefix('ok; ')}")
        if len(remarks) > _NAMED:
            log.warning(f"recordings.csv has remarks on {len(remarks) - _NAMED} more files.")
        return table.astype({"sample_rate_hz": "Int64"})
