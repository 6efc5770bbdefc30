"""Several tables or result folders as one study, without mixing up their recordings or their types."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path
from typing import Any

import pandas as pd

from dolphinlab.errors import InputError
from dolphinlab.files.plain_tables import SOUND
from dolphinlab.wording import listed

AUTOMATIC_TYPE = r"t\d+"
_DETECTION = ("format_version", "scales", "sensitivity", "clips")
log = logging.getLogger("dolphinlab")


@dataclass(frozen=True)
class Part:
    """One CALLS, with what lies beside it."""

    folder: Path | None
    run: Mapping[str, Any]  # run.json, if dolphinlab found the calls
    calls: pd.DataFrame
    measures: pd.DataFrame  # a row for each call
    recordings: pd.DataFrame  # indexed by name
    patterns: pd.DataFrame | None
    rules: pd.DataFrame  # rule, over, gap_s


def refuse_overlap(paths: Sequence[Path]) -> None:
    real = [Path(os.path.realpath(path)) for path in paths]
    for (name, one), (other_name, other) in permutations(zip(paths, real), 2):
        if one == other or other in one.parents:
            raise InputError(f"{name} is already part of {other_name}. Give each table or folder once.")


def _refuse_shared_audio(parts: Sequence[Part]) -> None:
    seen: dict[tuple, tuple[Path | None, str]] = {}
    for part in parts:
        heard = set(part.calls["file"].unique())
        for name, facts in part.run.get("audio", {}).items():
            if name in heard and facts.get("sha256"):
                sound = facts["sha256"], facts.get("channel", part.run.get("channel"))
                folder, twin = seen.setdefault(sound, (part.folder, name))
                if folder != part.folder:
                    raise InputError(
                        f"{twin} in {folder} and {name} in {part.folder} are the same recording, whose calls "
                        "would count twice. Take it out of one, with Study.select."
                    )


def _named_apart(parts: Sequence[Part]) -> list[Part]:
    """Put its folder before the name of each recording that has a namesake in another folder."""
    listing = pd.concat(
        part.recordings.assign(file=part.recordings.index, folder=str(part.folder)) for part in parts
    )
    # One that could not be read in one run may have been analysed in another.
    usable = listing[listing["left_out"] == ""]
    stems = usable["file"].map(lambda name: os.path.splitext(name)[0].casefold()).to_numpy()
    shared = set(usable["file"][usable.groupby(stems)["folder"].transform("nunique") > 1])
    root = os.path.commonpath([os.path.dirname(folder) for folder in listing["folder"].unique()] or ["."])
    named: list[Part] = []
    told: list[str] = []
    for part in parts:
        label = Path(os.path.relpath(str(part.folder), root)).as_posix()
        names = {name: f"{label}/{name}" for name in part.recordings.index if name in shared}
        calls, patterns = (
            t
            if t is None or t.empty
            else t.assign(file=[names.get(file, file) for file in t["file"].tolist()])
            for t in (part.calls, part.patterns)
        )
        named.append(
            replace(part, calls=calls, recordings=part.recordings.rename(index=names), patterns=patterns)
        )
        told += names.values()
    if told:
        log.warning(f"Recordings of the same name are told apart by their folders: {listed(told)}.")
    return named


def _comparable(parts: Sequence[Part]) -> list[Part]:
    """Without the names that each run gives on its own."""
    numbered = any(
        part.run and part.calls["type"].drop_duplicates().str.fullmatch(AUTOMATIC_TYPE).any()
        for part in parts
    )
    if numbered:
        log.warning(
            "Types, patterns and rules are not compared, because these calls do not share one repertoire: "
            "a name may mean another type in each, or have been sought in only one. Rates and the measures "
            "of all calls are. To compare types, annotate all recordings with the folder that has every "
            "type, after any review and without --grow."
        )
    else:
        log.warning("These calls do not share one repertoire. Types of the same name count as the same.")
    return [
        replace(
            part,
            patterns=None,
            rules=part.rules[:0],
            calls=part.calls.assign(type="") if numbered else part.calls,
        )
        for part in parts
    ]


def pooled(parts: Sequence[Part], *, one_repertoire: bool) -> Part:
    """All parts as one. Tables in one folder speak of the same recordings; those in two folders do not."""
    if len(parts) == 1:
        return parts[0]
    folders, runs = {part.folder for part in parts}, [part.run for part in parts if part.run]
    if len(folders) > 1:
        _refuse_shared_audio(parts)
        parts = _named_apart(parts)
        if runs and not one_repertoire:
            parts = _comparable(parts)
    if unlike := [name for name in _DETECTION if any(run.get(name) != runs[0].get(name) for run in runs)]:
        unlike = ["the version of dolphinlab"] if "format_version" in unlike else unlike
        log.warning(f"The runs differ in {listed(unlike)}, which can change rates and measures by itself.")
    calls = pd.concat(
        [part.calls.assign(part=number) for number, part in enumerate(parts)], ignore_index=True
    )
    measures = pd.concat([part.measures for part in parts], ignore_index=True)
    patterns = [part.patterns for part in parts if part.patterns is not None]
    all_patterns = pd.concat(patterns, ignore_index=True) if len(patterns) == len(parts) else None
    if len(folders) < len(parts):  # what two tables of a folder both hold counts once
        first = calls["part"] == calls.groupby(SOUND)["part"].transform("first")
        calls, measures = calls[first], measures[first]
        all_patterns = None if all_patterns is None else all_patterns.drop_duplicates()
    recordings = pd.concat(part.recordings for part in parts).sort_values("left_out", kind="stable")
    recordings = recordings[~recordings.index.duplicated()]
    rules = pd.concat(part.rules for part in parts)
    return Part(None, {}, calls.drop(columns="part"), measures, recordings, all_patterns, rules)
