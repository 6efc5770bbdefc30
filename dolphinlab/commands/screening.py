"""Recordings that are no effort: dead channels, and copies of another recording."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import soxr

from dolphinlab.files.audio import VIDEOS, Audio
from dolphinlab.threads import in_processes

_FLICKER = 4 / 32768  # an idle converter wanders by a few steps of 16 bits
_LEVELS = 5  # and takes fewer values than this around its rest, unlike a recording at a low gain
_NOTHING = 1e-7  # less than a step of 24 bits
_CODEC_NOTHING = 1e-5  # what a lossy codec makes of silence
_GLITCHES = 8  # samples that may stand out, as when the power comes on
_GLIMPSE_FRAMES = 1 << 13
_MATCH_HZ, _MATCH_S = 8_000, 2
_SHIFT_S = 5  # by which a conversion may move the sound or change its length
_SAME_SOUND = 0.7  # a correlation


def glimpse(audio: Audio) -> bytes | None:
    """A digest of the block in which a channel comes alive, or None if it is dead. Few need more than one."""
    levels, glitches, rest, audio = np.empty(0, np.float32), 0, None, replace(audio)
    nothing = _CODEC_NOTHING if audio.contents.lossy else _NOTHING
    for start, stop in ((0, _GLIMPSE_FRAMES), (_GLIMPSE_FRAMES, None)):
        for block in audio.blocks(start, stop):
            rest = np.sort(block)[len(block) // 2] if rest is None else rest
            moved, far = (np.abs(block - rest) > limit for limit in (nothing, _FLICKER))
            glitches += int(far.sum())
            levels = np.union1d(levels, block[moved & ~far])
            if glitches > _GLITCHES or len(levels) >= _LEVELS:
                return hashlib.sha256(block.data).digest()
    # A triggered recorder that stored nothing was listening all the same, and is no copy of another.
    return bytes(audio.path) if audio.contents.triggered else None


def _samples_digest(audio: Audio, start: int = 0, stop: int | None = None) -> bytes:
    summary = hashlib.sha256()
    for block in replace(audio).blocks(start, stop):
        summary.update(block.data)
    return summary.digest()


def _middle_digest(audio: Audio) -> bytes:
    return _samples_digest(audio, audio.frames // 2, audio.frames // 2 + _GLIMPSE_FRAMES)


def _split(
    groups: Iterable[list[str]], key: Callable[[Any], Hashable], each: Callable = map
) -> list[list[str]]:
    """The groups of two or more that are left where `key` must agree as well. `each` maps it over names."""
    members = [(number, name) for number, group in enumerate(groups) for name in group]
    parts = defaultdict(list)
    for (number, name), value in zip(members, each(key, [name for _, name in members])):
        parts[number, value].append(name)
    return [part for part in parts.values() if len(part) > 1]


def _same_samples(sounds: Mapping[str, Audio], glimpses: Mapping[str, bytes]) -> list[list[str]]:
    """Each test costs more than the one before, and is made only on the files that are still alike."""

    def by_sound(key: Callable[[Audio], Hashable], names: list[str]) -> Iterable[Hashable]:
        return in_processes(key, (sounds[name] for name in names), len(names))

    groups = _split([list(sounds)], lambda name: (sounds[name].rate_hz, sounds[name].frames, glimpses[name]))
    groups = _split(groups, _middle_digest, by_sound)  # all may begin with the same tone
    unsure = [group for group in groups if len({sounds[name].sha256 for name in group}) > 1]
    same_bytes = [group for group in groups if len({sounds[name].sha256 for name in group}) == 1]
    return same_bytes + _split(unsure, _samples_digest, by_sound)


def _middle(audio: Audio, length_s: float) -> np.ndarray:
    half = round(length_s * audio.rate_hz / 2)
    samples = replace(audio).read(max(0, audio.frames // 2 - half), audio.frames // 2 + half)
    return np.diff(soxr.resample(samples, audio.rate_hz, _MATCH_HZ).astype(float))  # without hum and offset


def _converted(one: Audio, other: Audio) -> bool:
    """Whether one was made from the other through a lossy codec, which keeps the waveform but no sample."""
    lossy = one.contents.lossy or other.contents.lossy
    if not lossy or one.path.suffix == other.path.suffix or abs(one.duration_s - other.duration_s) > _SHIFT_S:
        return False
    from scipy.signal import correlate  # slow to import

    whole, part = _middle(one, _MATCH_S + 2 * _SHIFT_S), _middle(other, min(_MATCH_S, other.duration_s / 2))
    if not _MATCH_HZ / 100 < len(part) <= len(whole):
        return False
    found = whole[correlate(whole, part, "valid").argmax() :][: len(part)]
    return bool(found @ part > _SAME_SOUND * np.linalg.norm(found) * np.linalg.norm(part))


def _namesakes(names: Iterable[str]) -> list[list[str]]:
    """Files of one stem: a pair anywhere, or more in one folder."""
    by_stem = _split([sorted(names)], lambda name: PurePosixPath(name).stem.casefold())
    pairs, crowds = [one for one in by_stem if len(one) == 2], [one for one in by_stem if len(one) > 2]
    return pairs + _split(crowds, lambda name: PurePosixPath(name).parent)


def copies(sounds: Mapping[str, Audio], glimpses: Mapping[str, bytes]) -> dict[str, str]:
    """For each copy, the recording that stands for it. Each comes with its `glimpse`."""

    def preference(name: str) -> tuple:
        """Lossless sound, then a video, by which logs go, then the plainest name."""
        path, suffix = PurePosixPath(name), sounds[name].path.suffix.lower()
        form = 0 if not sounds[name].contents.lossy else 1 if suffix in VIDEOS else 2
        return form, len(path.parts), len(path.stem), suffix != ".wav", name

    originals: dict[str, str] = {}
    for group in _same_samples(sounds, glimpses):
        original, *others = sorted(group, key=preference)
        originals |= dict.fromkeys(others, original)
    for group in _namesakes(sounds.keys() - originals.keys()):
        original, *others = sorted(group, key=preference)
        originals |= {name: original for name in others if _converted(sounds[original], sounds[name])}
    return {name: originals.get(original, original) for name, original in originals.items()}
