"""`dolphinlab classify`: learn labels from clips, apply them to new audio, and measure how well it works."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from dolphinlab.arguments import checked
from dolphinlab.errors import InputError
from dolphinlab.files.archives import load_model, save_model
from dolphinlab.files.atomic import write_text
from dolphinlab.files.audio import Paths, find_audio, open_audio
from dolphinlab.files.claims import claim, claim_file
from dolphinlab.files.clips import read_clips, some
from dolphinlab.files.groups import tied_together
from dolphinlab.files.ownership import digest
from dolphinlab.files.tables import write_table
from dolphinlab.notes import as_lines, kept_warnings
from dolphinlab.progress import progress
from dolphinlab.recognition import evaluation
from dolphinlab.recognition.classifier import Classifier, fit_classifier
from dolphinlab.recognition.description import (
    PROJECTION_SHAPE,
    describe,
    random_projection,
    segment_length,
    shared_rate_hz,
)
from dolphinlab.recognition.frontends import TOP_SHARE

log = logging.getLogger("dolphinlab")
File = str | os.PathLike[str]

KIND = "species classifier"
RECORDING_COLUMNS = ["file", "duration_s", "sample_rate_hz", "channel", "status"]
_TABLES = ["predictions.csv", "summary.csv", "classes.csv", "confusion.csv", "recordings.csv"]
OUTPUTS = [*_TABLES, "notes.txt", "report.html"]
RATES_HZ = range(2_000, 2_000_001)  # at which a model can listen
MAX_CLIPS, MAX_CLASSES = 50_000, 1_000


@checked
def train(
    clips: File, label: str, out: File, *, seed: int = 0, channel: int = 1, overwrite: bool = False
) -> pd.DataFrame:
    """Learn the column `label` of a CLIPS table and save the model. Returns each row's `status`."""
    out, table = Path(out).expanduser(), read_clips(clips, label)
    _spare_inputs([out], [Path(clips), *table["path"].dropna()])
    with claim_file(out, _run("classify train", table, label, seed, channel), overwrite=overwrite) as draft:
        projection = random_projection(seed)
        table, used, rate_hz = _hear_table(table, projection, channel)
        classifier = fit_classifier(list(used["description"]), used["label"], _groups(used), seed)
        facts = {"label": label, "rate_hz": rate_hz, "seed": seed, "clips": len(used)}
        save_model(draft, KIND, facts, {"projection": projection, **vars(classifier)})
    log.info(f"Learned {len(classifier.labels)} classes from {len(used)} clips, and saved them as {out}.")
    return table[["file", "label", *RECORDING_COLUMNS[1:]]].reset_index(drop=True)


@checked
def predict(
    model: File,
    audio: Paths,
    out: File | None = None,
    *,
    seed: int = 0,
    channel: int = 1,
    overwrite: bool = False,
) -> pd.DataFrame:
    """One label and confidence for each audio file. Nothing here is random, so `seed` has no effect."""
    model = Path(model).expanduser()
    loaded, files = _load(model), find_audio(audio)
    if out is None:
        return _label(files, *loaded, channel)
    out = Path(out).expanduser()
    _spare_inputs([out], [model, *files.values()])
    inputs = _fingerprint(repr(list(files)), [model, *files.values()])
    run = {"command": "classify predict", "channel": channel, "inputs": inputs}
    with claim_file(out, run, overwrite=overwrite) as draft:
        table = _label(files, *loaded, channel)
        write_table(table, draft)
    log.info(f"Labelled {(table['label'] != '').sum()} of {len(table)} files in {out}.")
    return table


@checked
def evaluate(
    clips: File,
    label: str,
    out: File | None = None,
    *,
    seed: int = 0,
    channel: int = 1,
    report: bool = True,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Cross-validate with whole groups. Returns each clip's `truth`, and the `label` it got while unseen."""
    with kept_warnings() as notes:
        table = read_clips(clips, label)
        if out is None:
            return _cross_validate(table, seed, channel, notes)[0]
        out = Path(out).expanduser()
        _spare_inputs([out / name for name in OUTPUTS], [Path(clips)])
        run = _run("classify evaluate", table, label, seed, channel)
        with claim(out, run, OUTPUTS, overwrite=overwrite) as claimed:
            predictions, recordings = _cross_validate(table, seed, channel, notes)
            _write_evaluation(predictions, recordings, claimed.draft)
            claimed.publish()
            if report:
                from dolphinlab.views.pages import render_report  # slow to import

                log.info(f"The report is {render_report('classify', out)}.")
    return predictions


def _label(
    files: dict[str, Path], classifier: Classifier, rate_hz: int, projection: np.ndarray, channel: int
) -> pd.DataFrame:
    table = pd.DataFrame({"file": list(files), "label": "", "confidence": 0.0, "status": ""})
    rows = enumerate(_hear_all(list(files.values()), rate_hz, projection, channel))
    while batch := dict(islice(rows, 1000)):
        table.loc[list(batch), "status"] = [row["status"] for row in batch.values()]
        if heard := {at: row["description"] for at, row in batch.items() if row["description"]}:
            answers = classifier.predict(list(heard.values()))
            table.loc[list(heard), ["label", "confidence"]] = answers.set_axis(list(heard))
    _mention(table["status"], table["file"])
    if table["status"].str.startswith("unreadable").all():
        raise InputError(f"No recording could be read ({table['status'][0]}).")
    return table


def _cross_validate(
    table: pd.DataFrame, seed: int, channel: int, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The predictions, with the `notes` so far and the model's rate in `attrs`, and each row's status."""
    table, used, rate_hz = _hear_table(table, random_projection(seed), channel)
    used = used.assign(group=_groups(used))
    predictions = evaluation.cross_validate(
        list(used["description"]), used.assign(fold=_folds(used, seed)), seed
    )
    log.info(
        "Accuracy on unseen groups: {accuracy:.1%} (95% interval {low:.1%} to {high:.1%}; "
        "{clips:.0f} clips in {groups:.0f} groups).".format(**evaluation.accuracy(predictions))
    )
    predictions.attrs = {"notes": list(notes), "rate_hz": rate_hz}
    return predictions, table[RECORDING_COLUMNS]


def _write_evaluation(predictions: pd.DataFrame, recordings: pd.DataFrame, folder: Path) -> None:
    write_table(predictions, folder / "predictions.csv")
    write_table(evaluation.summary(predictions).round(4), folder / "summary.csv")
    write_table(evaluation.class_scores(predictions).round(4), folder / "classes.csv")
    write_table(
        evaluation.confusion(predictions).reset_index(allow_duplicates=True), folder / "confusion.csv"
    )
    write_table(recordings, folder / "recordings.csv")
    write_text(folder / "notes.txt", as_lines(predictions.attrs["notes"]))


def _hear(path: Path, rate_hz: int, projection: np.ndarray, channel: int) -> dict[str, Any]:
    """A file's description, or None and the reason."""
    try:
        audio = open_audio(path, channel)
    except InputError as error:
        return {"description": None, "status": f"unreadable: {error}"}
    length = segment_length(audio.frames, audio.rate_hz)
    segments = (audio.read(start, start + length) for start in range(0, audio.frames, length))
    description = describe(segments, audio.rate_hz, rate_hz, projection)
    status = audio.status
    if description is None:
        status = "silent" if audio.frames else f"unreadable: {path.name} is damaged."
    elif audio.rate_hz < 0.9 * rate_hz:
        status += f"; its top bands are empty (sampled at {audio.rate_hz} Hz, the model at {rate_hz} Hz)"
    facts = {"duration_s": round(audio.duration_s, 3), "sample_rate_hz": audio.rate_hz}
    return {"description": description, "status": status, **facts}


def _hear_all(paths: Sequence[Path], rate_hz: int, projection: np.ndarray, channel: int) -> Iterator[dict]:
    with threadpool_limits(1), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        rows = pool.map(lambda path: _hear(path, rate_hz, projection, channel), paths)
        yield from progress(rows, "Listening", len(paths))


def _model_rate_hz(clips: pd.DataFrame, channel: int) -> int:
    known = {}
    for row, path in clips["path"].items():
        with suppress(InputError):  # named once it is heard
            known[row] = open_audio(path, channel).rate_hz
    if not known:
        return RATES_HZ[0]
    rates_hz = pd.Series(known)
    rate_hz = min(max(shared_rate_hz(rates_hz, clips["label"]), RATES_HZ[0]), RATES_HZ[-1])
    if rate_hz < rates_hz.max():
        slow = clips["label"][rates_hz.index[rates_hz <= rate_hz]].unique()
        log.warning(
            f"The sample rates run up to {rates_hz.max()} Hz, but clips of {some(map(repr, slow))} have only "
            f"{rate_hz} Hz. So that the rate cannot give a class away, no sound above "
            f"{TOP_SHARE * rate_hz:.0f} Hz is used."
        )
    return rate_hz


def _hear_table(
    table: pd.DataFrame, projection: np.ndarray, channel: int
) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """All rows with their status, the rows that can be learned from, and the model's sample rate."""
    listed = table[table["status"] == "ok"]
    if len(listed) > MAX_CLIPS or listed["label"].nunique() > MAX_CLASSES:
        raise InputError(
            f"The table has {len(listed)} clips in {listed['label'].nunique()} classes; "
            f"the limits are {MAX_CLIPS} clips and {MAX_CLASSES} classes."
        )
    rate_hz = _model_rate_hz(listed, channel)
    columns = ["description", "status", "duration_s", "sample_rate_hz"]
    heard = pd.DataFrame(_hear_all(list(listed["path"]), rate_hz, projection, channel), listed.index, columns)
    table = (
        table.join(heard.drop(columns="status")).astype({"sample_rate_hz": "Int64"}).assign(channel=channel)
    )
    table.loc[heard.index, "status"] = heard["status"].replace("silent", "left out: silent")
    _mention(
        table["status"], pd.Series([f"{name} (row {row})".strip() for row, name in table["file"].items()])
    )
    used = table[table["description"].notna()]
    if used["label"].nunique() < 2:
        unused = table.drop(used.index)
        example = "".join(f" Row {row}, {c.file}: {c.status}" for row, c in unused[:1].iterrows())
        raise InputError(
            f"A classifier needs at least two classes, and {len(used)} of the {len(table)} rows can be used, "
            f"with {used['label'].nunique()}.{example}"
        )
    recordings = _groups(used).groupby(used["label"]).nunique()
    if len(lonely := recordings.index[recordings == 1]):
        log.warning(
            f"Only one recording or group of {some(map(repr, lonely))}. Such a class is learned, "
            "but poorly, and an evaluation has nothing to learn it from when that recording is tested."
        )
    return table, used, rate_hz


def _mention(statuses: pd.Series, names: pd.Series) -> None:
    for status, own in names.groupby(statuses.to_numpy(), sort=False):
        if status != "ok":
            log.warning(f"{some(own, 50)}: {str(status).removeprefix('ok; ')}")


def _groups(clips: pd.DataFrame) -> pd.Series:
    """Each clip's group, or else its file. Copies of one sound join their groups into one."""
    names = clips["group"].where(clips["group"] != "", clips["file"])
    sounds = pd.Series([hashlib.sha256(clip.features).hexdigest() for clip in clips["description"]])
    return tied_together(names, [names, sounds])


def _folds(clips: pd.DataFrame, seed: int) -> pd.Series:
    """The table's own folds where they keep groups whole, and otherwise new ones."""
    if clips["group"].nunique() < 2:
        raise InputError("All clips are in one group, so none can be tested unseen. Add another group.")
    if (given := clips["fold"] != "").any():
        spread = clips.groupby("group")["fold"].nunique()
        if not given.all():
            fault = f"is empty in rows {some(clips.index[~given])}"
        elif (spread > 1).any():
            fault = f"splits the groups, or the copies of one sound, in {some(spread.index[spread > 1])}"
        elif clips["fold"].nunique() < 2:
            fault = "holds only one fold"
        else:
            return clips["fold"]
        log.warning(f"The fold column {fault}. New folds that keep every group whole are used instead.")
    return evaluation.group_folds(clips, seed)


def _load(path: Path) -> tuple[Classifier, int, np.ndarray]:
    facts, arrays = load_model(path, KIND)
    with suppress(KeyError, TypeError):
        projection, rate_hz = arrays.pop("projection"), facts["rate_hz"]
        classifier = Classifier(**arrays)
        if classifier.is_whole() and projection.shape == PROJECTION_SHAPE and rate_hz in RATES_HZ:
            return classifier, rate_hz, projection
    raise InputError(f"{path} is damaged. Train the model again.")


def _fingerprint(text: str, paths: Iterable[Path]) -> str:
    contents = [digest(path) for path in paths if path.is_file() and os.access(path, os.R_OK)]
    return hashlib.sha256(repr((text, contents)).encode()).hexdigest()


def _run(command: str, table: pd.DataFrame, label: str, seed: int, channel: int) -> dict[str, Any]:
    """All that decides what is learned from a CLIPS table."""
    inputs = _fingerprint(table.drop(columns=["path", "status"]).to_csv(), table["path"].dropna())
    return {"command": command, "label": label, "seed": seed, "channel": channel, "inputs": inputs}


def _spare_inputs(outputs: Iterable[Path], inputs: Sequence[Path]) -> None:
    for out in filter(os.path.exists, outputs):
        if any(os.path.exists(path) and out.samefile(path) for path in map(Path.expanduser, inputs)):
            raise InputError(f"{out} is one of the inputs, and is not overwritten. Choose another place.")
