"""What `discover` and `annotate` share: claiming the result folder and filling it."""

import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dolphinlab.commands.compiling import compiling_ahead
from dolphinlab.commands.recordings import Recordings, Source, check_all
from dolphinlab.commands.workers import code_version, runner
from dolphinlab.comparison.rules import find_rules
from dolphinlab.discovery.calls.measurements import CALL
from dolphinlab.discovery.calls.survey import Survey
from dolphinlab.discovery.calltypes.cues import STEPS
from dolphinlab.discovery.regrouping import grow
from dolphinlab.discovery.repertoire import Repertoire, Transcript, call_ids
from dolphinlab.discovery.result_tables import (
    calls_table,
    contour_points,
    dense_table,
    patterns_table,
    types_table,
)
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.errors import InputError
from dolphinlab.files import exports
from dolphinlab.files.arrays import array_outputs, copy_arrays, stored_path
from dolphinlab.files.atomic import atomic
from dolphinlab.files.claims import CORRECTIONS, Claim, claim
from dolphinlab.files.corrections import Corrections
from dolphinlab.files.folders import DENSE, REMOVED, note_stamps
from dolphinlab.files.ownership import HIDDEN, digest
from dolphinlab.files.repertoires import DESCRIPTIONS, REPERTOIRE, description_rows, save
from dolphinlab.files.stages import keep_parts, kept_parts
from dolphinlab.files.tables import write_table
from dolphinlab.settings import Settings

if TYPE_CHECKING:  # `annotate` has no marks, and is spared their slow imports
    from dolphinlab.commands.marks import Marks

log = logging.getLogger("dolphinlab")
Folder = str | os.PathLike[str]
WORK = f"{HIDDEN}/work"  # what an unfinished run has done so far
_TABLES = ("calls.csv", "patterns.csv", "rules.csv", "recordings.csv", "contours.csv")
TYPES = "types.csv"
OUTPUTS = (*_TABLES, TYPES, REMOVED, DENSE, REPERTOIRE, DESCRIPTIONS, "report.html", *exports.OUTPUTS)
_AT_ONCE = 2000  # descriptions, so that those of a long recording are not held twice
LIKE_REJECTED = "like calls rejected in review"
_LIKE_NOISE, _MACHINE = "like the examples of noise", "a machine's pitch or rhythm"


def _collect(
    transcripts: Iterable[tuple[str, Survey, Transcript]], scales: Scales, dimensions: int, out: Path
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The calls and the patterns. Contours and descriptions are bulky, so they go to disk file by file."""
    records, rows = [np.empty(0, CALL)], [np.empty((0, 3), int)]
    columns: dict[str, list] = {"files": [], "ids": [], "types": [], "confidence": []}
    pattern_files: list[str] = []
    layout = description_rows(np.empty(0), np.empty((0, STEPS, dimensions))).dtype
    raw = out / "descriptions.raw"
    with atomic(out / "contours.csv") as scratch, scratch.open("w") as contours, raw.open("wb") as described:
        contours.write("id,time_s,frequency_hz\n")
        for name, survey, transcript in transcripts:
            kept = transcript.accepted
            calls = survey.calls[kept]
            ids = call_ids(name, calls, scales)
            for call, call_id in zip(np.flatnonzero(kept).tolist(), ids.tolist()):
                times_s, points_hz = contour_points(survey.sound_starts[call], survey.line_hz(call), scales)
                contours.writelines(
                    f"{call_id},{t},{hz:.0f}\n" for t, hz in zip(times_s.tolist(), points_hz.tolist())
                )
            for at in range(0, len(kept), _AT_ONCE):
                part, before = slice(at, at + _AT_ONCE), np.count_nonzero(kept[:at])
                own = transcript.descriptions[part][kept[part]]
                own = description_rows(ids[before : before + len(own)], own)
                described.write(own.tobytes())
            records.append(calls)
            rows.append(transcript.patterns)
            pattern_files += [name] * len(transcript.patterns)
            columns["files"] += [name] * len(ids)
            columns["ids"] += ids.tolist()
            columns["types"] += transcript.types[kept].tolist()
            columns["confidence"] += transcript.confidence[kept].tolist()
    with atomic(out / DESCRIPTIONS) as scratch, scratch.open("wb") as target, raw.open("rb") as source:
        header = {"descr": layout.descr, "fortran_order": False, "shape": (len(columns["ids"]),)}
        np.lib.format.write_array_header_1_0(target, header)
        shutil.copyfileobj(source, target)
    raw.unlink()
    return calls_table(np.concatenate(records), scales, **columns), patterns_table(
        np.concatenate(rows), scales, pattern_files
    )


def _within_audio(table: pd.DataFrame, recordings: pd.DataFrame, *, whole: bool = False) -> pd.DataFrame:
    """Rows of analysed recordings, ending no later than these do; or spanning them whole."""
    analysed = recordings[recordings["status"].str.startswith("ok")].set_index("file")["duration_s"]
    table = table[table["file"].isin(analysed.index)].reset_index(drop=True)
    ends_s = table["file"].map(analysed).astype(float)
    return (
        table.assign(onset_s=0.0, offset_s=ends_s, duration_s=ends_s)
        if whole
        else table.assign(offset_s=np.minimum(table["offset_s"], ends_s))
    )


def _noting_removed(
    transcripts: Iterable[tuple[str, Survey, Transcript]], scales: Scales, removed: list[pd.DataFrame]
) -> Iterator[tuple[str, Survey, Transcript]]:
    """Pass the transcripts on, and add to `removed` the detections that the forest took for noise."""
    for name, survey, transcript in transcripts:
        if not transcript.accepted.all():
            reasons = np.where(transcript.like_rejected, LIKE_REJECTED, _LIKE_NOISE)
            removed.append(
                calls_table(survey.calls, scales, files=name).assign(reason=reasons)[~transcript.accepted]
            )
        yield name, survey, transcript


def _rules_over(over: str, sounds: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    rng, gap_s = np.random.default_rng(settings.seed), settings.scales.bout_gap_s
    return find_rules(sounds, gap_s=gap_s, rng=rng, threshold=settings.rule_threshold).assign(over=over)


def with_call_rules(rules: pd.DataFrame, calls: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The rules over patterns as they are, and those over whole calls anew. Format 1 has only the former."""
    rules = rules.assign(over=rules.get("over", "patterns")).query("over != 'calls'")
    over_calls = _rules_over("calls", calls, settings)
    return pd.concat([part for part in (rules, over_calls) if len(part)] or [over_calls], ignore_index=True)


def rules_in(calls: pd.DataFrame, patterns: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    return with_call_rules(_rules_over("patterns", patterns, settings), calls, settings)


def write_tables(claimed: Claim, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write each table under its name, and the exports of `calls` in `recordings`."""
    out, recordings = claimed.draft, exports.with_paths(tables["recordings"], claimed.folder, claimed.run)
    texts = exports.texts(tables["calls"], recordings)
    for folder in {os.path.dirname(name) for name in texts}:
        (out / folder).mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():  # a draft is seen only once it is whole
        (out / name).write_bytes(text.encode())
    for name, table in tables.items():
        write_table(table, out / f"{name}.csv")


def publish_results(claimed: Claim) -> None:
    with suppress(InputError):  # without earlier tables, no earlier export is known as ours
        exports.recognise(claimed.folder)
    claimed.publish()


def write_report(folder: Path) -> None:
    from dolphinlab.views.pages import render_report  # slow to import

    log.info(f"Open {render_report('discover', folder)} to see and hear the result.")


@dataclass(frozen=True)
class Task:
    """What sets `discover` and `annotate` apart."""

    facts: Mapping[str, Any]  # that decide the result, besides the settings and the audio
    repertoire_of: Callable[[Recordings], Repertoire | None]
    grow: bool  # the untyped calls may found types in a second pass
    marks: "Marks | None" = None


def _fill(claimed: Claim, recordings: Recordings, task: Task) -> pd.DataFrame:
    out = claimed.draft
    transcripts: Iterable[tuple[str, Survey, Transcript]] = ()
    if repertoire := task.repertoire_of(recordings):
        save(out / REPERTOIRE, repertoire)
        transcripts = recordings.transcripts(repertoire, digest(out / REPERTOIRE)[:32])
    parts = [calls_table(np.empty(0, CALL), recordings.scales).assign(reason="")]
    transcripts = _noting_removed(transcripts, recordings.scales, parts)
    calls, patterns = _collect(
        transcripts, recordings.scales, repertoire.dimensions if repertoire else 1, out
    )
    table, dense = recordings.table(), dense_table(recordings.dense, recordings.scales)
    calls = task.marks.onto(calls) if task.marks else calls
    if repertoire and task.grow and len(calls):
        calls, repertoire = grow(
            calls, np.load(out / DESCRIPTIONS, mmap_mode="r")["description"], dense, repertoire
        )
        save(out / REPERTOIRE, repertoire)
    calls, patterns = (
        _within_audio(calls, table, whole=recordings.settings.clips),
        _within_audio(patterns, table),
    )
    rules = rules_in(calls, patterns, recordings.settings)
    for name, made in recordings.machines.items():
        if len(made):
            parts.append(calls_table(made, recordings.scales, files=name).assign(reason=_MACHINE))
    removed = _within_audio(pd.concat(parts[1:] or parts), table)
    write_table(removed.drop(columns=["id", "type", "confidence"]), out / REMOVED)
    for reason, count in removed["reason"].value_counts().items():
        log.warning(f"Detections that are left out ({reason}): {count}. See {REMOVED}.")
    write_table(dense, out / DENSE)
    write_table(types_table(calls, repertoire), out / TYPES)
    write_tables(claimed, {"recordings": table, "patterns": patterns, "rules": rules, "calls": calls})
    types = calls["type"][calls["type"] != ""]
    log.info(
        f"Recordings: {len(recordings)}. Calls: {len(calls)} ({len(calls) - len(types)} untyped). "
        f"Types: {types.nunique()}. Patterns: {patterns['type'].nunique()}. Rules: {len(rules)}."
    )
    return calls


def _finished(claimed: Claim, again: bool) -> pd.DataFrame | None:
    """The calls, if the folder already holds this very run and is not to be computed again."""
    folder = claimed.folder
    whole = claimed.repeated and all((folder / name).exists() for name in _TABLES)
    if not whole or (again and not (folder / CORRECTIONS).exists()):
        return None
    log.info(f"{folder} already holds this run, and is left as it is; recordings.csv names any bad files.")
    calls = Corrections(folder, ["overlap"]).calls().drop(columns=["automatic_type", "corrected"])
    return calls.assign(overlap=calls["overlap"].astype(str).str.lower() == "true")


@dataclass(frozen=True)
class Options:
    """How a run is carried out. None of this changes its result."""

    out: Folder | None = None  # with none, nothing is kept
    scheduler: str | None = None
    report: bool = False
    overwrite: bool = False
    earlier: tuple[Path, ...] = ()  # result folders whose early stages may serve again


def _work_folder(claimed: Claim, earlier: Iterable[Path], code: str) -> Path:
    """Where finished parts wait. It starts with those of a killed run, and those that other runs kept."""
    work = claimed.folder / WORK / code
    work.mkdir(parents=True, exist_ok=True)
    for name, content in kept_parts([*earlier] if claimed.repeated else [*earlier, claimed.folder], code):
        with atomic(work / name) as scratch:
            scratch.write_bytes(content)
    return work


def analyse(
    files: Mapping[str, Path],
    settings: Settings,
    task: Task,
    options: Options,
) -> pd.DataFrame:
    """Survey the files, get a repertoire for them, apply it and write the results. Returns the calls."""
    code, out = code_version(), options.out
    with runner(options.scheduler, code) as run, TemporaryDirectory() as scratch:
        folder = Path(scratch if out is None else out).expanduser()
        checked = check_all(files, settings)
        checked = task.marks.into(checked) if task.marks else checked
        sounds = {name: source.audio for name, source in checked.items() if isinstance(source, Source)}
        audio = {
            name: {"path": stored_path(path), "sha256": sounds[name].sha256 if name in sounds else None}
            for name, path in files.items()
        }
        decisive = {**task.facts, **settings.record(), "code": code, "audio": audio}
        outputs = [*OUTPUTS, *array_outputs(files.values())]
        with claim(folder, decisive, outputs, shared=exports.OUTPUTS, overwrite=options.overwrite) as claimed:
            # A user's function may lean on more than its own source, so it may now give other results.
            calls = _finished(claimed, again=options.overwrite or bool(settings.describe or settings.group))
            if calls is None:
                work = _work_folder(claimed, options.earlier, code)
                with compiling_ahead():
                    calls = _fill(claimed, recordings := Recordings(checked, settings, work, run), task)
                copy_arrays(files.values(), claimed.draft)
                publish_results(claimed)
                note_stamps(folder, sounds.values())
                keep_parts(((path.name, path.read_bytes()) for path in recordings.stages), folder, code)
                shutil.rmtree(folder / WORK)
            if out is not None and options.report:
                write_report(folder)
    if out is not None:
        calls.attrs["folder"] = str(folder.resolve())  # lets `compare` find the effort, patterns and rules
    return calls
