"""Which recording a typed file name means."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from dolphinlab.errors import InputError
from dolphinlab.files.audio import SUFFIXES


def _name_parts(name: str) -> tuple[tuple[str, ...], str]:
    """The folders and stem of a file name, and its audio suffix, however they were typed."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip().replace("\\", "/")
    stem, suffix = os.path.splitext(folded)
    if suffix not in SUFFIXES:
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

    def find(self, typed: str) -> str | None:
        """The recording meant: by the same path, then by a shorter one, then by a longer one."""
        if typed in self.suffixes:
            return typed
        parts, suffix = _name_parts(typed)
        longer = [self.whole.get(parts[start:], []) for start in range(1, len(parts))]
        groups = [self.whole.get(parts, []), self.tails.get(parts, []), *longer]
        same_suffix = [[name for name in group if suffix in ("", self.suffixes[name])] for group in groups]
        found = next(filter(None, same_suffix + groups), [])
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
