"""`dolphinlab classify`: learn labels from clips, apply them to new audio, and measure how well it works."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from threadpoolctl import threadpool_limits

from dolphinlab.errors import InputError
from dolphinlab.files.audio import Paths, find_audio, open_audio
from dolphinlab.files.clips import read_clips, some
from dolphinlab.files.models import load_model, save_model
from dolphinlab.files.results import claim, digest
from dolphinlab.files.tables import write_table
from dolphinlab.progress import progress
from dolphinlab.recognition import evaluation
from dolphinlab.recognition.classifier import Classifier, fit_classifier
from dolphinlab.recognition.description import (
    PROJECTION_SHAPE,
    describe,
    random_projection,
    segment_length,
)

log = logging.getLogger("dolphinlab")
File = str | os.PathLike[str]

KIND = "species classifier"
PREDICTION_COLUMNS = ["file", "label", "confidence", "status"]
RECORDING_COLUMNS = ["file", "duration_s", "sample_rate_hz", "channel", "status"]
OUTPUTS = ["predictions.csv", "summary.csv", "classes.csv", "confusion.csv", "recordings.csv", "report.html"]
RATES_HZ = range(2_000, 2_000_001)  # at which a model can listen
MAX_CLIPS, MAX_CLASSES = 50_000, 1_000


def train(
    clips: File, label: str, out: File, *, seed: int = 0, channel: int = 1, overwrite: bool = False
) -> pd.DataFrame:
    """Learn the column `label` of a CLIPS table and save the model. Returns each row's `status`."""
    out, table = Path(out).expanduser(), read_clips(clips, label)
    _may_write(out, [Path(clips), *table["path"].dropna()], _is_model, overwrite)
    projection = random_projection(seed)
    table, used, rate_hz = _hear_table(table, projection, channel)
    classifier = fit_classifier(list(used["description"]), used["label"], _groups(used), seed)
    facts = {"label": label, "rate_hz": rate_hz, "seed": seed, "clips": len(used)}
    save_model(out, KIND, facts, {"projection": projection, **vars(classifier)})
    log.info(f"Learned {len(classifier.labels)} classes from {len(used)} clips, and saved them as {out}.")
    return table[["file", "label", *RECORDING_COLUMNS[1:]]].reset_index(drop=True)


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
    classifier, rate_hz, projection = _load(Path(model).expanduser())
    files = find_audio(audio)
    if out is not None:
        out = Path(out).expanduser()
        _may_write(out, [Path(model), *files.values()], _is_predictions, overwrite)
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
    if out is not None:
        write_table(table, out)
        log.info(f"Labelled {(table['label'] != '').sum()} of {len(table)} files in {out}.")
    return table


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
    table = read_clips(clips, label)
    if out is not None:
        out = Path(out).expanduser()
        if Path(clips).expanduser().resolve() in [(out / name).resolve() for name in OUTPUTS]:
            raise InputError(f"The results would replace {clips}. Choose another folder.")
        sounds = [digest(path) for path in table["path"].dropna() if os.access(path, os.R_OK)]
        inputs = hashlib.sha256(repr((table.drop(columns=["path", "status"]).to_csv(), sounds)).encode())
        run = {"command": "classify evaluate", "label": label, "seed": seed, "channel": channel}
        claim(out, run | {"inputs": inputs.hexdigest()}, OUTPUTS, overwrite=overwrite)
    table, used, _ = _hear_table(table, random_projection(seed), channel)
    used = used.assign(group=_groups(used))
    predictions = evaluation.cross_validate(
        list(used["description"]), used.assign(fold=_folds(used, seed)), seed
    )
    summary = evaluation.summary(predictions)
    log.info(
        "Accuracy on unseen groups: {accuracy:.1%} (95% interval {low:.1%} to {high:.1%}; "
        "{clips:.0f} clips in {groups:.0f} groups).".format(**summary.iloc[0])
    )
    if out is not None:
        write_table(predictions, out / "predictions.csv")
        write_table(summary.round(4), out / "summary.csv")
        write_table(evaluation.class_scores(predictions).round(4), out / "classes.csv")
        write_table(
            evaluation.confusion(predictions).reset_index(allow_duplicates=True), out / "confusion.csv"
        )
        write_table(table[RECORDING_COLUMNS], out / "recordings.csv")
        if report:
            from dolphinlab.views.pages import render_report  # slow to import

            log.info(f"The report is {render_report('classify', out)}.")
    return predictions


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


def _hear_table(
    table: pd.DataFrame, projection: np.ndarray, channel: int
) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """All rows with their status, the rows that can be learned from, and their typical sample rate."""
    listed = table[table["status"] == "ok"]
    if len(listed) > MAX_CLIPS or listed["label"].nunique() > MAX_CLASSES:
        raise InputError(
            f"The table has {len(listed)} clips in {listed['label'].nunique()} classes; "
            f"the limits are {MAX_CLIPS} clips and {MAX_CLASSES} classes."
        )
    rates_hz = []
    for path in listed["path"]:
        with suppress(InputError):  # named below
            rates_hz.append(open_audio(path, channel).rate_hz)
    rate_hz = min(max(median_low(rates_hz or [0]), RATES_HZ[0]), RATES_HZ[-1])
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
    sounds = pd.Series([hashlib.sha256(clip.features).digest() for clip in clips["description"]])
    ends = pd.factorize(names)[0], len(clips) + pd.factorize(sounds)[0]
    _, joined = connected_components(coo_array((np.ones(len(clips)), ends), (2 * len(clips),) * 2))
    return names.groupby(joined[ends[0]]).transform("first")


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


def _is_model(path: Path) -> bool:
    with suppress(InputError):
        return bool(load_model(path, KIND))
    return False


def _is_predictions(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.readline(100).strip() == ",".join(PREDICTION_COLUMNS)


def _may_write(out: Path, inputs: Sequence[Path], is_ours: Callable[[Path], bool], overwrite: bool) -> None:
    """An earlier output of the same kind may be replaced, an input never, anything else only if asked."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file to write.")
    if blocker := next((folder for folder in out.parents if folder.is_file()), None):
        raise InputError(f"{blocker} is a file, so nothing can be written inside it.")
    if not out.exists():
        return
    if any(out.samefile(path.expanduser()) for path in inputs):
        raise InputError(f"{out} is one of the inputs, and is not overwritten. Choose another name.")
    if not (overwrite or out.stat().st_size == 0 or is_ours(out)):
        raise InputError(
            f"{out} exists, and was not written by this command. "
            "Choose another name, or replace it with --overwrite (in Python, overwrite=True)."
        )
    log.info(f"Replacing {out}.")
