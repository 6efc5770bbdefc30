"""New studies from old ones, without going back to the audio: regrouping, selecting and joining."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from dolphinlab.commands.analysis import rules_in, with_call_rules
from dolphinlab.commands.holdings import REVIEW_COLUMNS, REVIEWED, TABLES, Holdings
from dolphinlab.comparison.selection import patterns_without
from dolphinlab.discovery.calltypes import Catalogue
from dolphinlab.discovery.regrouping import regroup
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio
from dolphinlab.files.claims import CORRECTIONS
from dolphinlab.files.pooling import AUTOMATIC_TYPE
from dolphinlab.files.repertoires import REPERTOIRE, read_repertoire
from dolphinlab.files.tables import match_files
from dolphinlab.settings import Settings

log = logging.getLogger("dolphinlab")
JOINED, REGROUPED = "joined", "regrouped"
H = TypeVar("H", bound=Holdings)


def regrouped(study: H, settings: Settings) -> H:
    if not study.repertoire:
        return replace(study, settings=settings, folder=None)
    steps = study.steps
    if steps and steps[-1] != REGROUPED:  # otherwise the settings tell it all
        steps += (REGROUPED,)
        if REVIEWED in steps:
            log.warning(
                "The types are made anew, without the names and moves of the review. Rejected calls stay out."
            )
    calls = study.calls.drop(columns=REVIEW_COLUMNS, errors="ignore")
    calls, repertoire = regroup(
        calls,
        study.descriptions,
        study.dense,
        study.repertoire,
        settings,
        resample=study.steps[-1:] == (JOINED,),
    )
    rules = with_call_rules(study.rules, calls, settings)
    return replace(
        study, calls=calls, rules=rules, repertoire=repertoire, settings=settings, steps=steps, folder=None
    )


def _calls_where(calls: pd.DataFrame, where: str) -> pd.DataFrame:
    try:
        wanted = calls.eval(where, local_dict={}, global_dict={})
    except Exception as error:  # the expression is Python, which can fail in any way
        raise InputError(
            f"Cannot select by {where!r}: {error}. The columns are {', '.join(calls)}."
        ) from error
    if not isinstance(wanted, pd.Series) or not pd.api.types.is_bool_dtype(wanted):
        raise InputError(f'{where!r} must be true or false of each call, as "confidence > 0.8" is.')
    return calls[wanted]


def selected(study: H, names: Iterable[str] | None, where: str | None) -> H:
    files = study.recordings["file"].tolist()
    if names is not None:
        matches = match_files(names := list(names), files)
        if unknown := [name for name in names if name not in matches]:
            raise InputError(f"The study has no recording {unknown[0]!r}. It has {', '.join(files):.200}.")
        if not names:
            raise InputError("Choose at least one recording.")
        files = sorted(set(matches.values()))
    tables = {name: getattr(study, name) for name in ("calls", "patterns", "recordings", "removed", "dense")}
    tables = {name: table[table["file"].isin(files)] for name, table in tables.items()}
    steps = study.steps
    if where is not None:
        calls = _calls_where(tables["calls"], where)
        missing = tables["calls"][~tables["calls"]["id"].isin(calls["id"])]
        tables |= {"calls": calls, "patterns": patterns_without(tables["patterns"], missing, calls)}
        steps += (f"selected where {where}",)
    tables["contours"] = study.contours[study.contours["id"].isin(tables["calls"]["id"])]
    tables["rules"] = rules_in(tables["calls"], tables["patterns"], study.settings)
    audio = AnalysedAudio({file: study.audio.origins[file] for file in files}, study.audio.scales)
    tables = {name: table.reset_index(drop=True) for name, table in tables.items()}
    return replace(study, **tables, audio=audio, steps=steps, folder=None)


def same_types(one: Holdings, other: Holdings) -> bool:
    """Whether a type's name means the same in both. A review of `other` is taken as it stands."""
    return _alike(one.repertoire, other.repertoire, reviewed=REVIEWED in other.steps)


def share_types(folders: Sequence[Path]) -> bool:
    """Whether a type's name means the same in all these result folders, and all were searched for it."""
    if not all((folder / REPERTOIRE).exists() for folder in folders):
        return False
    first, *others = map(read_repertoire, folders)
    reviewed = any((folder / CORRECTIONS).exists() for folder in folders)
    return all(
        _alike(first, other, reviewed=reviewed)
        and {"", *first.catalogue.types} == {"", *other.catalogue.types}
        for other in others
    )


def _grew_apart(ours: Catalogue, theirs: Catalogue) -> bool:
    """Whether each has given one number to a type of its own, so that the two have no example in common."""
    numbered = {name for name in {*ours.types} & {*theirs.types} if re.fullmatch(AUTOMATIC_TYPE, name)}
    return any(
        {*ours.ids[ours.types == name]}.isdisjoint(theirs.ids[theirs.types == name]) for name in numbered
    )


def _alike(ours: Repertoire | None, theirs: Repertoire | None, *, reviewed: bool) -> bool:
    if not ours or not theirs:
        return False
    grouped_alike = all(ours.settings.get(name) == theirs.settings.get(name) for name in ("lumping", "group"))
    kin = (
        grouped_alike
        and np.array_equal(ours.axes, theirs.axes)
        and np.array_equal(ours.founders, theirs.founders)
        and not _grew_apart(ours.catalogue, theirs.catalogue)
    )
    named_alike = np.array_equal(ours.catalogue.types, theirs.catalogue.types)
    return kin and ours.draws_whistles == theirs.draws_whistles and (named_alike or reviewed)


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)] or tables[:1]
    return pd.concat(filled, ignore_index=True)


def joined(one: H, other: Holdings) -> H:
    parts: list[Holdings] = [one, other]
    tables = {name: _stacked([getattr(part, name) for part in parts]) for name in TABLES}
    tables["calls"] = tables["calls"].drop(columns=REVIEW_COLUMNS, errors="ignore")
    tables["rules"] = rules_in(tables["calls"], tables["patterns"], one.settings)
    repertoire = one.repertoire
    if repertoire and other.repertoire:
        names = {*repertoire.catalogue.types.tolist()} ^ {*other.repertoire.catalogue.types.tolist()}
        if names := names - {""}:
            log.warning(
                f"After their reviews, only one of the studies has these types: {', '.join(sorted(names))}."
            )
    return replace(
        one,
        **tables,
        audio=AnalysedAudio(one.audio.origins | other.audio.origins, one.audio.scales),
        steps=(*dict.fromkeys(step for step in one.steps + other.steps if step != JOINED), JOINED),
        folder=None,
        _described=np.concatenate(
            [part._described for part in parts if len(part._described)] or [one._described]
        ),
        _earlier=one._earlier + other._earlier,
        _scratch=one._scratch + other._scratch,
    )


def sources(study: Holdings, unless: Iterable[str] = ()) -> dict[str, Path]:
    """The files, to be analysed again. They must be unchanged, and read alike `unless` that is set anew."""
    analysed = study.recordings[study.recordings["status"].str.startswith("ok")]
    for setting, column in {"channel": "channel", "skip_s": "skipped_s"}.items():
        if (
            column in analysed
            and setting not in unless
            and (analysed[column] != getattr(study.settings, setting)).any()
        ):
            raise InputError(
                f"These recordings differ in {setting}. Give one for all, or redo each part and then join."
            )
    for file in analysed["file"]:
        study.audio.identify(file)
    return study.audio.paths
