"""Which recording a typed file name means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from dolphinlab.errors import InputError
from dolphinlab.files.audio import SUFFIXES

_VIDEOS = {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".mts", ".m2ts", ".wmv", ".mpg", ".mpeg", ".webm"}
_STAND_INS = {
    ".mat",
    ".zc",
    ".cbin",
    ".w4v",
    ".wac",
    ".sud",
}  # a detector's results, a recorder's own formats
# DeepSqueak adds the time of the detection to the sound's name.
_DETECTED_AT = r"(?:[ _](?:\d{4}-\d\d-\d\d|[a-z]{3}-\d\d-\d{4}) +\d\d?_\d\d(?: [AP]M)?)"
_DETECTIONS = re.compile(rf"(?:.*[/\\])?(.+?){_DETECTED_AT}?\.mat", re.IGNORECASE)
_TOOL_ENDING = re.compile(
    rf"(?:(\.Table\.\d+|\.Band\.Limited\.Energy\.Detector|\.BirdNET\.[\w.]+)|{_DETECTED_AT}?_Stats)?"
    r"(?:[._ -](?:selections?|labels?|annotations?|audacity|raven))*$",
    re.IGNORECASE,
)


def is_sound_name(name: str) -> bool:
    suffix = os.path.splitext(name)[1].lower()
    return suffix in SUFFIXES or suffix in _STAND_INS


def only_stands_in(name: str) -> bool:
    """Whether a file of this name means a recording, but is none that we can read."""
    return os.path.splitext(name)[1].lower() in _STAND_INS


def sound_named(cell: str) -> str:
    """A table's name for a sound. A detection file lies apart from it, so only its stem tells."""
    return match[1] if (match := _DETECTIONS.fullmatch(cell)) else cell.replace("\\", "/")


def sounds_of_table(stem: str) -> tuple[str, list[str]]:
    """The sound that a table is named after: our guess, and the names to look for, longest first."""
    ending = _TOOL_ENDING.search(stem)
    assert ending  # it may be empty
    bare = stem[: ending.start()] or stem
    if ending[1] or is_sound_name(bare) or not stem.lower().endswith(".selections"):
        return bare, [stem, bare]
    # In <sound>.<table name>.selections, both names may hold dots.
    shorter = [bare[: dot.start()] for dot in re.finditer(r"(?<=.)\.", bare)][::-1]
    guess = next(filter(is_sound_name, shorter), None) or re.split(r"(?<=.)\.(?=[^\W\d])", bare)[0]
    return guess, [stem, bare, *shorter]


def _name_parts(name: str) -> tuple[tuple[str, ...], str]:
    """The folders and stem of a file name, and its audio suffix, however they were typed."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip().replace("\\", "/")
    stem, suffix = os.path.splitext(folded)
    if not is_sound_name(folded):
        stem, suffix = folded, ""
    return tuple(part for part in stem.split("/") if part not in ("", ".")), suffix


class FileNames:
    """Known recordings, indexed so that each typed name is found without a search."""

    def __init__(self, known_names: Iterable[str]) -> None:
        self.suffixes: dict[str, str] = {}
        self.whole: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self.tails: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in dict.fromkeys(known_names):
            parts, self.suffixes[name] = _name_parts(name)
            self.whole[parts].append(name)
            for start in range(1, len(parts)):
                self.tails[parts[start:]].append(name)

    def fits(self, typed: str) -> list[str]:
        """The recordings that may be meant: by the same path, else by a shorter one, else by a longer one."""
        if typed in self.suffixes:
            return [typed]
        parts, suffix = _name_parts(typed)
        longer = [self.whole.get(parts[start:], []) for start in range(1, len(parts))]
        groups = [self.whole.get(parts, []), self.tails.get(parts, []), *longer]
        if suffix in _VIDEOS and re.match(r"[/\\]|\w:", typed):  # videos have their own folders
            groups += [self.tails.get(parts[start:], []) for start in range(1, len(parts))]
        same_suffix = [[name for name in group if suffix in ("", self.suffixes[name])] for group in groups]
        found = next(filter(None, same_suffix + groups), [])
        return [name for name in found if self.suffixes[name] not in _VIDEOS | _STAND_INS] or found

    def find(self, typed: str) -> str | None:
        """The one recording meant, if any."""
        found = self.fits(typed)
        if len(found) > 1:
            raise InputError(
                f"{typed!r} could mean {found[0]} or {found[1]}. Write it with its folder and suffix."
            )
        return found[0] if found else None

    def match(self, typed_names: Iterable[str]) -> dict[str, str]:
        """`find` for each name, without letting two different files stand for one recording."""
        claims = defaultdict(list)
        for typed in dict.fromkeys(typed_names):
            if known := self.find(typed):
                claims[known].append(typed)
        matches: dict[str, str] = {}
        for known, names in claims.items():
            parts, suffix = _name_parts(known)
            spelt = {name: _name_parts(name) for name in names}
            close = [name for name, (p, s) in spelt.items() if len(p) <= len(parts) and s in ("", suffix)]
            if not close and len(set(spelt.values())) > 1:
                raise InputError(f"{names[0]!r} and {names[-1]!r} could both mean {known}. Keep one of them.")
            matches |= dict.fromkeys(close or names, known)
        return matches
