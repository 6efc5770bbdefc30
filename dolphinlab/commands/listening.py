"""Describing the audio files of `classify`, and naming those that cannot be used."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from dolphinlab.commands.screening import glimpse
from dolphinlab.errors import InputError
from dolphinlab.files.audio import open_audio
from dolphinlab.progress import progress
from dolphinlab.recognition import ClipDescriber
from dolphinlab.recognition.description import describe, segment_length
from dolphinlab.recognition.frontends import TOP_SHARE
from dolphinlab.threads import in_threads
from dolphinlab.wording import listed

log = logging.getLogger("dolphinlab")

MAX_CLIPS, MAX_CLASSES = 50_000, 1_000


def _hear(path: Path, describer: ClipDescriber, channel: int) -> dict[str, Any]:
    """A file's description, or None and the reason. It is read a segment at a time."""
    try:
        audio = open_audio(path, channel)
    except InputError as error:
        return {"description": None, "status": f"unreadable: {error}"}
    length, rate_hz = segment_length(audio.frames, audio.rate_hz), describer.rate_hz_
    segments = (audio.read(start, start + length) for start in range(0, audio.frames, length))
    description = (
        describe(segments, audio.rate_hz, rate_hz, describer.projection_) if glimpse(audio) else None
    )
    status = audio.status
    if description is None:
        status = "silent" if audio.frames else f"unreadable: {path.name} is damaged."
    elif audio.rate_hz / 2 < TOP_SHARE * rate_hz:
        status += f"; its top bands are empty (sampled at {audio.rate_hz} Hz, the model at {rate_hz} Hz)"
    facts = {"duration_s": round(audio.duration_s, 3), "sample_rate_hz": audio.rate_hz}
    return {"description": description, "status": status, **facts}


def hear_files(paths: Sequence[Path], describer: ClipDescriber, channel: int) -> Iterator[dict[str, Any]]:
    """For each file: `description, status` and, if it can be read, `duration_s, sample_rate_hz`."""
    rows = in_threads(lambda path: _hear(path, describer, channel), paths)
    yield from progress(rows, "Listening", len(paths))


def _fit_describer(clips: pd.DataFrame, seed: int, channel: int) -> ClipDescriber:
    rates_hz = {}
    for row, path in clips["path"].items():
        with suppress(InputError):  # named once it is heard
            rates_hz[row] = open_audio(path, channel).rate_hz
    labels = clips.loc[list(rates_hz), "label"]
    return ClipDescriber(random_state=seed).fit_rates(list(rates_hz.values()), labels)


def hear_table(
    table: pd.DataFrame, seed: int, channel: int
) -> tuple[pd.DataFrame, pd.DataFrame, ClipDescriber]:
    """All rows of a CLIPS table with their status, those that can be learned from, and their describer."""
    clips = table[table["status"] == "ok"]
    if len(clips) > MAX_CLIPS or clips["label"].nunique() > MAX_CLASSES:
        raise InputError(
            f"The table has {len(clips)} clips in {clips['label'].nunique()} classes; "
            f"the limits are {MAX_CLIPS} clips and {MAX_CLASSES} classes."
        )
    describer = _fit_describer(clips, seed, channel)
    columns = ["description", "status", "duration_s", "sample_rate_hz"]
    heard = pd.DataFrame(hear_files(list(clips["path"]), describer, channel), clips.index, columns)
    table = table.join(heard.drop(columns="status")).astype({"sample_rate_hz": "Int64"})
    table["channel"] = channel
    table.loc[heard.index, "status"] = heard["status"].replace("silent", "left out: silent")
    names = [f"{name} (row {row})".strip() for row, name in table["file"].items()]
    mention(table["status"], pd.Series(names))
    used = table[table["description"].notna()]
    if used["label"].nunique() < 2:
        unused = table.drop(used.index)
        example = "".join(f" Row {row}, {clip.file}: {clip.status}" for row, clip in unused[:1].iterrows())
        raise InputError(
            f"A classifier needs at least two classes, and {len(used)} of the {len(table)} rows can be used, "
            f"with {used['label'].nunique()}.{example}"
        )
    return table, used.assign(group=used["group"].where(used["group"] != "", used["file"])), describer


def mention(statuses: pd.Series, names: pd.Series) -> None:
    """Warn once of each status but "ok", with the files that have it."""
    for status, own in names.groupby(statuses.to_numpy(), sort=False):
        if status != "ok":
            log.warning(f"{listed(own, limit=50)}: {str(status).removeprefix('ok; ')}")
