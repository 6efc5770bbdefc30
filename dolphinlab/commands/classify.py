"""`dolphinlab classify`: learn labels from clips, apply them to new audio, and measure how well it works."""

import hashlib
import logging
import os
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.commands.listening import hear_files, hear_table, mention
from dolphinlab.errors import InputError
from dolphinlab.files.atomic import write_text
from dolphinlab.files.audio import Paths, find_audio
from dolphinlab.files.claims import claim, claim_file
from dolphinlab.files.clips import read_clips
from dolphinlab.files.columns import Columns
from dolphinlab.files.ownership import digest
from dolphinlab.files.species_models import read_species_model, write_species_model
from dolphinlab.files.tables import write_table
from dolphinlab.notes import as_lines, kept_warnings
from dolphinlab.recognition import ClipDescriber, SpeciesClassifier, evaluation
from dolphinlab.recognition.leakage import join_copies, warn_of_lone_groups

log = logging.getLogger("dolphinlab")
File = str | os.PathLike[str]

RECORDING_COLUMNS = ["file", "duration_s", "sample_rate_hz", "channel", "status"]
_TABLES = ["predictions.csv", "summary.csv", "classes.csv", "confusion.csv", "recordings.csv"]
OUTPUTS = [*_TABLES, "notes.txt", "report.html"]
_BATCH = 1000  # files whose descriptions are held at once while predicting


@checked
def train(
    clips: File,
    label: str,
    out: File,
    *,
    columns: Columns = None,
    seed: int = 0,
    channel: int = 1,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Learn from labelled clips and save the model. Returns each row's `status`.

    clips: a table with the column `file`, the labels, and perhaps `group` (see docs/species.md).
    label: the column to learn.
    out: the model's file.
    columns: your names for our columns, such as {"file": "Clip"}.
    seed: draws the random features. The same seed gives the same model.
    channel: the channel to listen to, counted from 1.
    overwrite: replace a different model at `out`.

    >>> from dolphinlab.datasets.animals import write_animals
    >>> status = train(write_animals(Path("insects"), "insects"), "species", "insects.model")
    >>> predict("insects.model", "insects/field-cricket-1.wav")["label"].tolist()
    ['field cricket']
    """
    out, table = Path(out).expanduser(), read_clips(clips, label, columns)
    _spare_inputs([out], [Path(clips), *table["path"].dropna()])
    with claim_file(out, _run("classify train", table, label, seed, channel), overwrite=overwrite) as draft:
        table, used, describer = hear_table(table, seed, channel)
        rows = np.stack(list(used["description"]))
        groups = join_copies(rows, used["group"])
        warn_of_lone_groups(used["label"], groups)
        classifier = SpeciesClassifier(random_state=seed).fit(rows, used["label"], groups)
        write_species_model(draft, describer, classifier, label=label, clips=len(used))
    log.info(f"Learned {len(classifier.classes_)} classes from {len(used)} clips, and saved them as {out}.")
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
    """Label audio files with a saved model. Returns `file, label, confidence, status`.

    model: a file written by `train`, which has an example.
    audio: files, or folders that are searched at any depth. Each file gets one label.
    out: a CSV file for the table. Without it, nothing is written.
    seed: has no effect, as nothing here is random.
    channel: the channel to listen to, counted from 1.
    overwrite: replace different predictions at `out`.
    """
    model = Path(model).expanduser()
    pipeline, files = read_species_model(model), find_audio(audio)
    describer, classifier = pipeline[0], pipeline[1]
    if out is None:
        return _label(files, describer, classifier, channel)
    out = Path(out).expanduser()
    _spare_inputs([out], [model, *files.values()])
    inputs = _fingerprint(repr(list(files)), [model, *files.values()])
    run = {"command": "classify predict", "channel": channel, "inputs": inputs}
    with claim_file(out, run, overwrite=overwrite) as draft:
        table = _label(files, describer, classifier, channel)
        write_table(table, draft)
    log.info(f"Labelled {(table['label'] != '').sum()} of {len(table)} files in {out}.")
    return table


@checked
def evaluate(
    clips: File,
    label: str,
    out: File | None = None,
    *,
    columns: Columns = None,
    seed: int = 0,
    channel: int = 1,
    report: bool = True,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Label each clip by a model that heard nothing of its group.

    Returns `file, group, fold, truth, label, confidence`, with any warnings in `attrs["notes"]`.

    clips: a table with the column `file`, the labels, and perhaps `group` and `fold` (see docs/species.md).
    label: the column to learn.
    out: a folder for the tables and the report. Without it, nothing is written.
    columns: your names for our columns, such as {"file": "Clip"}.
    seed: draws the random features and deals the folds.
    channel: the channel to listen to, counted from 1.
    report: also write report.html in `out`.
    overwrite: replace a different evaluation in `out`.

    >>> from dolphinlab.datasets.animals import write_animals
    >>> answers = evaluate(write_animals(Path("insects"), "insects"), "species")
    >>> bool((answers["label"] == answers["truth"]).mean() > 0.9)
    True
    """
    with kept_warnings() as notes:
        table = read_clips(clips, label, columns)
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

                page = render_report("classify", out, paths=dict(zip(table["file"], table["path"])))
                log.info(f"The report is {page}.")
    return predictions


def _label(
    files: dict[str, Path], describer: ClipDescriber, classifier: SpeciesClassifier, channel: int
) -> pd.DataFrame:
    table = pd.DataFrame({"file": list(files), "label": "", "confidence": 0.0, "status": ""})
    results = enumerate(hear_files(list(files.values()), describer, channel))
    while batch := dict(islice(results, _BATCH)):
        table.loc[list(batch), "status"] = [result["status"] for result in batch.values()]
        if heard := [at for at, result in batch.items() if result["description"] is not None]:
            rows = np.stack([batch[at]["description"] for at in heard])
            table.loc[heard, "label"] = classifier.predict(rows)
            table.loc[heard, "confidence"] = classifier.confidence(rows)
    mention(table["status"], table["file"])
    if table["status"].str.startswith("unreadable").all():
        raise InputError(f"No recording could be read ({table['status'][0]}).")
    return table


def _cross_validate(
    table: pd.DataFrame, seed: int, channel: int, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The predictions, with the `notes` so far and the model's rate in `attrs`, and each row's status."""
    table, used, describer = hear_table(table, seed, channel)
    rows = np.stack(list(used["description"]))
    predictions = evaluation.predict_unseen(rows, used["label"], used["group"], folds=used["fold"], seed=seed)
    predictions.insert(0, "file", used["file"])
    predictions = predictions.reset_index(drop=True)
    log.info(
        "Accuracy on unseen groups: {accuracy:.1%} (95% interval {low:.1%} to {high:.1%}; "
        "{clips:.0f} clips in {groups:.0f} groups).".format(**evaluation.accuracy(predictions))
    )
    predictions.attrs = {"notes": list(notes), "rate_hz": describer.rate_hz_}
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
