"""Finding and reading audio, at the rate at which it was recorded."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile as sf

from dolphinlab.errors import InputError
from dolphinlab.files.ownership import digest
from dolphinlab.files.sound_contents import DAMAGED, Contents, Piece
from dolphinlab.files.wave_files import open_wave, unless_overflowing

_SOUNDS = (
    "wav wave bwf rf64 w64 flac aif aiff aifc au snd caf wv ape mp3 mp2 ogg oga opus m4a aac ac3 mka wma amr"
)
_VIDEOS = "mp4 m4v mov 3gp mkv webm avi mts m2ts mpg mpeg wmv mxf"
VIDEOS = {f".{suffix}" for suffix in _VIDEOS.split()}
_READ = {f".{suffix}" for suffix in _SOUNDS.split()} | VIDEOS
_CONVERTERS = {
    ".sud": "SoundTrap Host",
    ".wac": "Kaleidoscope",
    ".w4v": "Kaleidoscope",
    ".dtg": "the DTAG tools",
    ".dsg": "Loggerhead's DSG2wav",
    ".pcm": "Audacity's import of raw data",
}
SUFFIXES = _READ | set(_CONVERTERS)  # of all likely recordings, also those that can only be named
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_ABSURD = 1e12  # no gain gives such a sample, and its square would overflow
MAX_RATE_HZ = 2_000_000
_READ_FRAMES = 1 << 16
_LOWEST_RAIL = 0.02  # lower peaks tie by chance, in the steps of a quiet recording
_AT_RAIL, _NEAR_RAIL = 0.9999, 0.99
_CLIPPED_SAMPLES = 8  # in one block
_NOTABLE_SILENCE_S = 10


def _audio_below(folder: Path) -> list[Path]:
    """The audio files, and the subfolders that cannot be searched, to be named like any bad file."""
    found, seen = [], set()
    closed: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=closed.append, followlinks=True):
        seen.add(os.path.realpath(parent))
        visible = sorted(name for name in folders if not name.startswith("."))
        folders[:] = [name for name in visible if os.path.realpath(Path(parent, name)) not in seen]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    if not seen:
        raise InputError(f"{folder} cannot be read ({closed[0].strerror}).")
    sounds = [path for path in found if path.suffix.lower() in _READ]
    if raw := [path for path in found if path.suffix.lower() in _CONVERTERS]:
        converted = {path.with_suffix("") for path in sounds}
        sounds += [path for path in raw if path.with_suffix("") not in converted]
    dead_links = [path for path in found if not path.suffix and not os.path.exists(path)]
    return sorted([*sounds, *dead_links, *(Path(error.filename) for error in closed)])


def file_stamp(path: Path) -> list[int]:
    """Numbers that change whenever a file is written or replaced, and that cost nothing to look up."""
    facts = path.stat()
    return [facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_ino]


def _unreadable(path: Path, error: OSError) -> InputError:
    missing = isinstance(error, FileNotFoundError)
    return InputError(f"{path} does not exist." if missing else f"{path} cannot be read ({error.strerror}).")


def find_audio(paths: Paths) -> dict[str, Path]:
    """Every recording in these files and folders, once, by the name that our tables use for it."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    named: dict[str, tuple[str, Path]] = {}
    for root in (Path(os.path.abspath(os.path.expanduser(path))) for path in given):
        try:
            root.stat()
        except OSError as error:
            raise _unreadable(root, error) from error
        base = root if root.is_dir() else root.parent
        for path in _audio_below(root) if root.is_dir() else [root]:
            if not path.name.startswith("._"):
                named.setdefault(os.path.realpath(path), (path.relative_to(base).as_posix(), path))
    if not named:
        where = ", ".join(map(str, given))
        raise InputError(f"No audio files or videos (such as WAV, FLAC, MP3 or MP4) were found in {where}.")
    files = dict(named.values())
    if len(files) < len(named):
        common = os.path.commonpath([path.parent for _, path in named.values()])
        files = {path.relative_to(common).as_posix(): path for _, path in named.values()}
    # A name in another encoding than the system's could not be written to a table.
    return {os.fsencode(name).decode(errors="backslashreplace"): path for name, path in sorted(files.items())}


def _open_track(path: Path, channel: int) -> Contents:
    from dolphinlab.files.tracks import open_track  # slow to import

    track = open_track(path, channel)
    return unless_overflowing(track, path, channel) if path.suffix.lower() == ".mp3" else track


@lru_cache(maxsize=20_000)
def _contents(path: Path, channel: int, stamp: tuple[int, ...], damaged: bool = False) -> Contents:
    """Remembered for as long as the file keeps its `stamp`, since some files must be read whole for it."""
    if converter := _CONVERTERS.get(path.suffix.lower()):
        raise InputError(f"is in a format that cannot be read here. Convert it to WAV with {converter}.")
    if not path.stat().st_size:
        raise InputError("is empty.")
    return (None if damaged else open_wave(path, channel)) or _open_track(path, channel)


@dataclass
class Audio:
    """One channel of a sound file. `frames` and `remark` are final once `blocks` has run to the end."""

    path: Path
    channel: int
    contents: Contents
    frames: int
    stamp: list[int]  # of the file, when it was last known to hold this sound
    sha256: str = ""  # if known, the file may be touched or copied as long as its content stays
    intact: bool = False  # it was once decoded to its end, so a failure now is no damage in the file
    # What reading has shown. Sets, because several threads read, and some stretches more than once.
    _faults: set[str] = field(default_factory=set, init=False, repr=False)
    _peaks: set[tuple[float, int]] = field(default_factory=set, init=False, repr=False)
    _flat: set[int] = field(default_factory=set, init=False, repr=False)  # blocks of one value

    @property
    def rate_hz(self) -> int:
        return self.contents.rate_hz

    def verify(self) -> None:
        """Refuse a file that has gone or changed, which would be read as silence or as other calls."""
        try:
            stamp = file_stamp(self.path)
            same = stamp == self.stamp or digest(self.path) == self.sha256
        except OSError as error:
            raise InputError(f"{self.path} can no longer be read ({error.strerror}).") from error
        if not same:
            raise InputError(f"{self.path} changed while it was in use.")
        self.stamp = stamp

    @property
    def duration_s(self) -> float:
        return self.frames / self.rate_hz

    @property
    def remark(self) -> str:
        return "; ".join([*self.contents.remarks, *sorted(self._faults), *self._clipping(), *self._silence()])

    @property
    def status(self) -> str:
        return f"ok; {self.remark}" if self.remark else "ok"

    def _pieces(self, start: int, stop: int) -> Iterator[Piece]:
        try:
            for at, samples in self.contents.decoder.pieces(start, stop):
                yield at, samples
                start = at + len(samples)
        except (sf.LibsndfileError, OSError) as error:
            self.verify()
            if self.intact or isinstance(error, OSError):
                raise InputError(f"{self.path} can no longer be read. Check its disk.") from error
            yield from self._past_damage(start, stop)

    def _past_damage(self, start: int, stop: int) -> Iterator[Piece]:
        """libsndfile stops at a damaged part of a FLAC, and PyAV finds its way past it."""
        self._faults.add(f"{DAMAGED} in places, analysed as far as it can be decoded")
        try:
            rest = _contents(self.path, self.channel, tuple(self.stamp), damaged=True)
        except InputError:
            self.frames = min(start, self.frames)
            return
        self.frames = min(rest.frames, self.frames)
        yield from rest.decoder.pieces(start, stop)

    def blocks(
        self, start: int = 0, stop: int | None = None, size: int = _READ_FRAMES
    ) -> Iterator[np.ndarray]:
        """The samples from `start` to `stop`, in order. Where nothing was recorded they are 0."""
        start, stop = int(start), self.frames if stop is None else min(int(stop), self.frames)
        pieces, at, piece = self._pieces(start, stop), start, np.empty(0, np.float32)
        while start < min(stop, self.frames):
            end = min(stop, (start // size + 1) * size)  # on a grid, so that each reader sees the same peaks
            block = np.zeros(end - start, np.float32)
            while at < end:
                part = piece[max(0, start - at) : end - at]
                block[max(0, at - start) :][: len(part)] = part
                if at + len(piece) >= end:
                    break
                at, piece = next(pieces, (stop, piece[:0]))
            self.verify()
            if len(block := block[: max(0, self.frames - start)]):
                yield self._inspected(block, start)
            start = end

    def _inspected(self, samples: np.ndarray, start: int) -> np.ndarray:
        """The samples, made finite. Their peak is noted, with how many pile up there."""
        high, low = float(samples.max()), float(samples.min())
        peak = max(high, -low)
        if not peak < _ABSURD:
            self._faults.add("has samples that are not numbers, read as silence")
            return np.where(np.abs(samples) < _ABSURD, samples, np.float32(0))
        if high == low:
            self._flat.update([start] if len(samples) == _READ_FRAMES else [])
        elif peak > _LOWEST_RAIL:
            rail = 1.0 if self.contents.lossy and 1 < peak < 2 else peak  # a codec rings past the rail
            heights = np.abs(samples)
            piled = np.count_nonzero(heights >= _AT_RAIL * rail)
            near = np.count_nonzero(heights >= _NEAR_RAIL * rail) - piled
            self._peaks.add((rail, int(piled) if piled > near else 0))
        return samples

    def _clipping(self) -> list[str]:
        top = max((rail for rail, _ in self._peaks), default=0)
        clipped = any(rail >= _NEAR_RAIL * top and piled >= _CLIPPED_SAMPLES for rail, piled in self._peaks)
        return ["clipped, so its loudest calls are distorted"] if clipped else []

    def _silence(self) -> list[str]:
        flat_s = len(self._flat) * _READ_FRAMES / self.rate_hz
        notable = flat_s > _NOTABLE_SILENCE_S and not self.contents.triggered
        return [f"about {flat_s:.0f} s are digital silence, which counts as effort"] if notable else []

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        return np.concatenate([np.empty(0, np.float32), *self.blocks(start, stop)])


def open_audio(path: str | os.PathLike[str], channel: int = 1) -> Audio:
    """Learn what a sound file or a video holds. `channel` counts from 1."""
    path = Path(path)
    try:
        stamp = file_stamp(path)
        if not path.is_file():
            os.listdir(path)  # for a closed folder, this gives the reason
            raise InputError("is a folder, not a sound file.")
        contents = _contents(path.absolute(), channel, tuple(stamp))
    except OSError as error:
        raise _unreadable(path, error) from error
    except InputError as error:
        raise InputError(f"{path.name} {error}") from error
    if contents.rate_hz > MAX_RATE_HZ:
        raise InputError(
            f"{path.name} claims a sample rate of {contents.rate_hz} Hz; the limit is {MAX_RATE_HZ}."
        )
    if contents.frames == 0:
        raise InputError(f"{path.name} holds no samples.")
    return Audio(path, channel, contents, contents.frames, stamp)


def read_audio(
    path: str | os.PathLike[str], *, channel: int = 1, onset_s: float = 0, offset_s: float | None = None
) -> tuple[np.ndarray, int]:
    """The samples of one channel between two times, and their rate."""
    audio = open_audio(path, channel)
    stop = None if offset_s is None else round(offset_s * audio.rate_hz)
    return audio.read(max(0, round(onset_s * audio.rate_hz)), stop), audio.rate_hz
