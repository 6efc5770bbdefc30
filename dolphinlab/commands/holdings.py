"""All that a study holds: read from a result folder, and written to one."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd

from dolphinlab.commands.analysis import (
    OUTPUTS,
    TYPES,
    publish_results,
    with_call_rules,
    write_report,
    write_tables,
)
from dolphinlab.commands.workers import code_version, fingerprint
from dolphinlab.comparison.selection import patterns_without
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.discovery.result_tables import types_table
from dolphinlab.errors import InputError
from dolphinlab.files import exports
from dolphinlab.files.analysed_audio import AnalysedAudio
from dolphinlab.files.arrays import array_outputs, copy_arrays, stored_path
from dolphinlab.files.audio import Paths
from dolphinlab.files.claims import CORRECTIONS, RUN, claim, damaged_run
from dolphinlab.files.folders import ResultFolder, note_stamps
from dolphinlab.files.ownership import digest, edited
from dolphinlab.files.repertoires import (
    DESCRIPTIONS,
    REPERTOIRE,
    description_rows,
    read_descriptions,
    read_repertoire,
    save,
)
from dolphinlab.files.stages import keep_parts, kept_parts
from dolphinlab.files.tables import numbers, write_table
from dolphinlab.settings import Settings

TABLES = ("calls", "contours", "patterns", "rules", "recordings", "removed", "dense")
REVIEWED = "corrected in review"
REVIEW_COLUMNS = ["automatic_type", "corrected"]
_COUNTS = ("inflections", "steps", "loops")
_MEASURES = ("_s", "_hz", "_db", "score", "channel", "sequences", "shuffled", *_COUNTS)  # how their names end
_WHOLE = {"sample_rate_hz": "Int64", "channel": int, "sequences": int}
_WHOLE |= dict.fromkeys(_COUNTS, "Int64")
_FACTS = ("command", "examples", "examples_from", "calls", "grow", "repertoire", "code")


def _typed(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """A table that was read as text, with its numbers and truth values."""
    table = table.copy()
    for name in table:
        if name.endswith(_MEASURES) and not pd.api.types.is_numeric_dtype(table[name]):
            table[name] = numbers(table, name, path)
        if name in _WHOLE:
            with suppress(TypeError, ValueError):  # a cell was emptied by hand
                table[name] = table[name].astype(_WHOLE[name])
    if "overlap" in table:
        table["overlap"] = table["overlap"].astype(str).str.lower() == "true"
    table.attrs = {}
    return table.reset_index(drop=True)


def _folder_state(folder: Path) -> list[str]:
    return [digest(folder / name) for name in (RUN, "calls.csv", CORRECTIONS) if (folder / name).is_file()]


@dataclass(frozen=True, eq=False, repr=False)
class Holdings:
    """The parts of a `Study`, which explains them."""

    calls: pd.DataFrame
    contours: pd.DataFrame
    patterns: pd.DataFrame
    rules: pd.DataFrame
    recordings: pd.DataFrame
    removed: pd.DataFrame
    dense: pd.DataFrame
    repertoire: Repertoire | None
    settings: Settings
    audio: AnalysedAudio
    steps: tuple[str, ...]  # what was done to the calls after they were found
    folder: Path | None  # that holds just this study
    _described: np.ndarray  # as in descriptions.npy
    _facts: dict[str, Any]  # those of run.json that are no settings
    _earlier: tuple[Path, ...]  # folders whose early stages may serve again
    _scratch: tuple[TemporaryDirectory, ...] = ()  # each is deleted once no study needs it
    _as_read: str = ""  # a fingerprint of the study and its folder, when the one was read from the other

    @classmethod
    def _read(cls, folder: Path, audio: Paths | None = None) -> Self:
        result = ResultFolder(folder, audio)
        try:
            settings = Settings.from_record(result.run)
            steps = tuple(map(str, result.run.get("steps", ())))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise damaged_run(folder) from error
        everything = _typed(result.corrections.all_calls(), folder / "calls.csv")
        rejected = everything[everything["rejected"]].assign(reason="rejected in review")
        calls = everything[~everything["rejected"]].drop(columns="rejected").reset_index(drop=True)
        removed, patterns = _typed(result.removed, folder / "removed.csv"), result.patterns
        if len(rejected):
            parts = [
                removed,
                rejected.drop(columns=["id", "type", "confidence", "rejected", *REVIEW_COLUMNS]),
            ]
            removed = pd.concat([part for part in parts if len(part)], ignore_index=True)
            patterns = patterns_without(patterns, rejected, calls)
        if result.corrections.history or edited(folder, "calls.csv"):
            steps += (REVIEWED,)
        ids, descriptions = read_descriptions(folder)
        # Calls that were added where none had been found have only a blank for a description.
        learned = (folder / REPERTOIRE).exists() or descriptions[:, 0].any()
        held = cls(
            calls=calls if result.corrections.history else calls.drop(columns=REVIEW_COLUMNS),
            contours=result.contours(calls["id"]),
            patterns=patterns.reset_index(drop=True),
            rules=_typed(result.rules, folder / "rules.csv"),
            recordings=_typed(result.recordings, folder / "recordings.csv"),
            removed=removed,
            dense=_typed(result.dense, folder / "dense.csv"),
            repertoire=read_repertoire(folder) if learned else None,
            settings=settings,
            audio=AnalysedAudio(result.origins, result.scales),
            steps=steps,
            folder=folder.absolute(),
            _described=description_rows(ids.to_numpy(str), descriptions),
            _facts={name: result.run[name] for name in _FACTS if name in result.run},
            _earlier=(folder.absolute(),),
        )
        if REVIEWED in steps:  # the rules over calls name their types
            held = replace(held, rules=with_call_rules(held.rules, held.calls, settings))
        return replace(held, _as_read=fingerprint(held._content(), _folder_state(folder)))

    @property
    def types(self) -> pd.DataFrame:
        """Each type's calls and stability, and how well the user's examples of it are named."""
        return types_table(self.calls, self.repertoire)

    @property
    def descriptions(self) -> np.ndarray:
        """What the calls are compared by, as [call, step, dimension] in the order of `calls`."""
        rows = pd.Index(self._described["id"].astype(str)).get_indexer(self.calls["id"])
        if (rows < 0).any():
            raise InputError(
                f"The call {self.calls['id'][rows < 0].iloc[0]!r} was added by hand, and has no description."
            )
        return self._described["description"][rows]

    def _content(self) -> str:
        """A fingerprint of the tables, which a user may have changed in place."""
        rows = (pd.util.hash_pandas_object(getattr(self, name), index=False).to_numpy() for name in TABLES)
        return hashlib.sha256(b"".join(hashes.tobytes() for hashes in rows)).hexdigest()[:32]

    def _run(self) -> dict[str, Any]:
        """What run.json says of this study."""
        audio = {
            name: {"path": stored_path(origin.path), "sha256": origin.sha256, "channel": origin.channel}
            for name, origin in self.audio.origins.items()
        }
        return {**self._facts, **self.settings.record(), "steps": list(self.steps), "audio": audio}

    def _lies_in(self, folder: Path) -> bool:
        same_place = self.folder is not None and os.path.realpath(self.folder) == os.path.realpath(folder)
        return same_place and self._as_read == fingerprint(self._content(), _folder_state(folder))

    def _write(self, folder: Path, *, report: bool, overwrite: bool) -> None:
        if not self._lies_in(folder):
            self._publish(folder, overwrite)
        if report:
            write_report(folder)

    def _publish(self, folder: Path, overwrite: bool) -> None:
        paths = [origin.path for origin in self.audio.origins.values() if origin.path.exists()]
        outputs, code = [*OUTPUTS, *array_outputs(paths)], code_version()
        tables = {name: getattr(self, name) for name in TABLES}
        tables["calls"] = self.calls.drop(columns=REVIEW_COLUMNS, errors="ignore")
        run = self._run() | {"tables": self._content()}
        with claim(folder, run, outputs, shared=exports.OUTPUTS, overwrite=overwrite) as claimed:
            if claimed.repeated and (folder / CORRECTIONS).exists():
                return  # it was saved here before, and its exports now follow the review
            write_table(self.types, claimed.draft / TYPES)
            write_tables(claimed, tables)
            kept = np.isin(self._described["id"].astype(str), self.calls["id"].to_numpy(str))
            np.save(claimed.draft / DESCRIPTIONS, self._described[kept])
            if self.repertoire:
                save(claimed.draft / REPERTOIRE, self.repertoire)
            copy_arrays(paths, claimed.draft)
            publish_results(claimed)
            note_stamps(folder, self.audio.origins.values())
            keep_parts(kept_parts(self._earlier, code), folder, code)
