"""Finding and reading audio, at the rate at which it was recorded."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile as sf

from dolphinlab.errors import InputError
from dolphinlab.files.ownership import digest

SUFFIXES = {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".mp3", ".ogg"}
Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# libsndfile reads a file that ends early without complaint, and notes it only in its log.
_CUT_SHORT = re.compile(
    r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)|closed properly|truncated|from 'ds64'", re.MULTILINE
)
_ABSURD = 1e12  # no gain gives such a sample, and its square would overflow
MAX_RATE_HZ = 2_000_000
_READ_FRAMES = 1 << 16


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
    sounds = [path for path in found if path.suffix.lower() in SUFFIXES]
    dead_links = [path for path in found if not path.suffix and not os.path.exists(path)]
    return sorted([*sounds, *dead_links, *(Path(error.filename) for error in closed)])


def file_stamp(path: Path) -> list[int]:
    """Numbers that change whenever a file is written or replaced, and that cost nothing to look up."""
    facts = path.stat()
    return [facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_ino]


def _unreadable(path: Path, error: OSError) -> InputError:
    missing = isinstance(error, FileNotFoundError)
    return InputError(f"{path} does not exist." if missing else f"{path} cannot be read ({error.strerror}).")


def _sound_file(path: Path) -> sf.SoundFile:
    name = str(path)  # on Windows, soundfile opens a name beyond ASCII only if it is given as text
    try:
        name.encode(sys.getfilesystemencoding())
    except UnicodeEncodeError:  # a name in another encoding than the system's opens only as bytes
        return sf.SoundFile(os.fsencode(name))
    return sf.SoundFile(name)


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
        raise InputError(f"No audio files (WAV, FLAC, AIFF, MP3 or Ogg) were found in {where}.")
    files = dict(named.values())
    if len(files) < len(named):
        common = os.path.commonpath([path.parent for _, path in named.values()])
        files = {path.relative_to(common).as_posix(): path for _, path in named.values()}
    # A name in another encoding than the system's could not be written to a table.
    return {os.fsencode(name).decode(errors="backslashreplace"): path for name, path in sorted(files.items())}


@dataclass
class Audio:
    """One channel of a sound file. `frames` and `remark` are final once `blocks` has run to the end."""

    path: Path
    channel: int
    rate_hz: int
    frames: int
    stamp: list[int]  # of the file, when it was last known to hold this sound
    remark: str = ""
    sha256: str = ""  # if known, the file may be touched or copied as long as its content stays
    intact: bool = False  # it was once decoded to its end, so a failure now is no damage in the file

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
    def status(self) -> str:
        return f"ok; {self.remark}" if self.remark else "ok"

    def blocks(
        self, start: int = 0, stop: int | None = None, size: int = _READ_FRAMES
    ) -> Iterator[np.ndarray]:
        """The samples from `start` to `stop`, in order, as far as the file can be decoded."""
        start, stop = int(start), self.frames if stop is None else min(int(stop), self.frames)
        try:
            with _sound_file(self.path) as file:
                if 0 < start < stop:
                    file.seek(start)
                while start < stop:
                    block = file.read(min(size, stop - start), dtype="float32", always_2d=True)
                    self.verify()
                    if not len(block):
                        self.frames = min(start, self.frames)  # an MP3's header only estimates its length
                        return
                    start += len(block)
                    yield self._finite(np.ascontiguousarray(block[:, self.channel - 1]))
        except sf.LibsndfileError as error:
            self.verify()
            if self.intact:
                raise InputError(f"{self.path} can no longer be read. Check its disk.") from error
            if size == _READ_FRAMES:  # a failed read returns nothing, so creep up to the damage
                yield from self.blocks(start, stop, 256)
                return
            self.frames = min(start, self.frames)
            self.remark = f"damaged after {self.duration_s:.1f} s, analysed up to there"

    def _finite(self, samples: np.ndarray) -> np.ndarray:
        if samples.min() > -_ABSURD and samples.max() < _ABSURD:
            return samples
        self.remark = "has samples that are not numbers, read as silence"
        return np.where(np.abs(samples) < _ABSURD, samples, np.float32(0))

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        return np.concatenate([np.empty(0, np.float32), *self.blocks(start, stop)])


def open_audio(path: str | os.PathLike[str], channel: int = 1) -> Audio:
    """Read a sound file's header. `channel` counts from 1."""
    path = Path(path)
    try:
        stamp = file_stamp(path)
        if not path.is_file():
            os.listdir(path)  # for a closed folder, this gives the reason
            raise InputError(f"{path} is a folder, not a sound file.")
        path.open("rb").close()  # libsndfile would not say why it cannot
        with _sound_file(path) as file:
            rate_hz, frames, channels, log = file.samplerate, file.frames, file.channels, file.extra_info
    except sf.LibsndfileError as error:
        raise InputError(f"{path.name} is damaged or is not audio.") from error
    except OSError as error:
        raise _unreadable(path, error) from error
    if not 1 <= channel <= channels:
        raise InputError(f"{path.name} has no channel {channel}: it has {channels}, counted from 1.")
    if rate_hz > MAX_RATE_HZ:
        raise InputError(f"{path.name} claims a sample rate of {rate_hz} Hz; the limit is {MAX_RATE_HZ}.")
    if frames == 0:
        raise InputError(f"{path.name} holds no samples.")
    cut = any(not m[1] or int(m[1]) > int(m[2]) for m in _CUT_SHORT.finditer(log))
    remark = "cut short, analysed as far as it goes" if cut else ""
    return Audio(path, channel, rate_hz, frames, stamp, remark)


def read_audio(
    path: str | os.PathLike[str], *, channel: int = 1, onset_s: float = 0, offset_s: float | None = None
) -> tuple[np.ndarray, int]:
    """The samples of one channel between two times, and their rate."""
    audio = open_audio(path, channel)
    stop = None if offset_s is None else round(offset_s * audio.rate_hz)
    return audio.read(max(0, round(onset_s * audio.rate_hz)), stop), audio.rate_hz
