"""Recordings given as paths or as arrays. An array becomes a file, and is then read like any other."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from dolphinlab.errors import InputError
from dolphinlab.files.audio import MAX_RATE_HZ, Paths, find_audio
from dolphinlab.files.ownership import digest

Sounds = Paths | Mapping[str, Any] | tuple | np.ndarray
_ARRAY_FILE = re.compile(r"array-[0-9a-f]{16}\.wav")
_MOST_CHANNELS = 64
_HOW = 'as (samples, rate_hz), or several as {"dive 1": (samples, rate_hz), ...}'


def _write_array(name: str, given: Any, folder: Path) -> Path:
    from scipy.io import wavfile  # unlike soundfile it writes no date, so equal samples give equal files

    if not isinstance(given, tuple | list) or len(given) != 2 or not isinstance(given[1], Real):
        raise InputError(f"{name} needs its sample rate. Give an array {_HOW}.")
    samples, rate_hz = np.asarray(given[0]), float(given[1])
    if not (rate_hz.is_integer() and 0 < rate_hz <= MAX_RATE_HZ):
        raise InputError(
            f"{name}: the rate must be a whole number of hertz up to {MAX_RATE_HZ}, not {rate_hz:g}."
        )
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2) or not samples.size:
        raise InputError(f"{name}: the samples must be real numbers, as [sample] or [sample, channel].")
    if samples.ndim == 2 and samples.shape[1] > _MOST_CHANNELS:
        raise InputError(
            f"{name}: time must be the first axis, but the shape is {samples.shape}. Try samples.T."
        )
    wavfile.write(scratch := folder / "array.wav", int(rate_hz), samples.astype(np.float32, copy=False))
    return scratch.replace(folder / f"array-{digest(scratch)[:16]}.wav")


def _is_name(name: Any) -> bool:
    """Whether tables and exports can go by it."""
    if not isinstance(name, str) or name != name.strip() or not name.isprintable():
        return False
    return not Path(name).anchor and not {"", ".", ".."} & set(re.split(r"[/\\]", name))


def named_files(audio: Sounds, scratch: Path) -> dict[str, Path]:
    """A file for each recording, by the name that the tables use. Arrays are written to `scratch`."""
    if isinstance(audio, np.ndarray | tuple | list) and not all(
        isinstance(a, str | os.PathLike) for a in audio
    ):
        audio = {"samples": audio}
    if not isinstance(audio, Mapping):
        return find_audio(audio)
    if not audio:
        raise InputError("There are no recordings in the dictionary.")
    files = {}
    for name, given in audio.items():
        if not _is_name(name):
            raise InputError(f"{name!r} cannot name a recording. Use text that could be a file's name.")
        on_disk = isinstance(given, str | os.PathLike)
        files[name] = Path(given).expanduser().absolute() if on_disk else _write_array(name, given, scratch)
    return dict(sorted(files.items()))


def _is_array(path: Path) -> bool:
    return bool(_ARRAY_FILE.fullmatch(path.name))


def stored_path(path: Path) -> str:
    """Where a result says that a recording lies. An array has no other home than the result folder."""
    return f"arrays/{path.name}" if _is_array(path) else str(path)


def array_outputs(paths: Iterable[Path]) -> list[str]:
    return sorted({stored_path(path) for path in paths if _is_array(path)})


def copy_arrays(paths: Iterable[Path], folder: Path) -> None:
    for path in filter(_is_array, set(paths)):
        (folder / "arrays").mkdir(exist_ok=True)
        shutil.copyfile(path, folder / stored_path(path))
