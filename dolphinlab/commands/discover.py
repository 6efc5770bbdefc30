"""`discover`: from recordings to a repertoire of patterns and call types."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.commands.analysis import Folder, analyse
from dolphinlab.commands.recordings import Recordings, check
from dolphinlab.commands.workers import fingerprint
from dolphinlab.discovery.calls.survey import MAX_CLIP_FRAMES
from dolphinlab.discovery.learning import Examples, Sample, learn
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.discovery.sound.scales import choose_scales
from dolphinlab.errors import InputError
from dolphinlab.files.audio import Paths, find_audio, open_audio
from dolphinlab.files.examples import are_noise, read_examples
from dolphinlab.files.ownership import digest
from dolphinlab.progress import progress

log = logging.getLogger("dolphinlab")
MAX_CODES = 512


def _survey_examples(table: pd.DataFrame, recordings: Recordings, channel: int) -> Examples:
    """The user's examples as stretches of surveyed recordings."""
    scales, sources = recordings.scales, {}
    for path, rows in table.groupby("path", sort=False):
        duration_s = open_audio(path).duration_s
        whole = float((rows["offset_s"] - rows["onset_s"]).max()) > 0.99 * duration_s
        sources[str(path)] = source = check(
            path, channel, scales, whole and scales.frames(duration_s) < MAX_CLIP_FRAMES
        )
        if isinstance(source, str):
            log.warning(f"The examples in {path.name} are left out: {source}")
    surveyed = recordings.beside(sources)
    table = table.assign(path=table["path"].map(str)).sort_values(["path", "onset_s"])
    table = table[table["path"].isin(list(surveyed))]
    if table.empty:
        raise InputError("None of the examples can be analysed.")
    lengths = table["path"].map({name: recording.survey.frames for name, recording in surveyed.items()})
    starts = np.minimum(table["onset_s"] // scales.hop_s, lengths - 1)
    stops = np.clip(np.ceil(table["offset_s"] / scales.hop_s), starts + 1, lengths)
    sample = Sample(
        table["path"].to_numpy(object), np.column_stack([starts, stops]).astype(int), np.full(len(table), -1)
    )
    noise = table["noise"].to_numpy(bool)
    named = ", ".join(sorted(set(table["type"][noise]))) or "none is labelled as such"
    log.info(f"Learning from {(~noise).sum()} examples of calls and {noise.sum()} of noise ({named}).")
    return Examples(surveyed, sample[~noise], sample[noise])


def _example_facts(table: pd.DataFrame) -> list:
    digests: Mapping[Path, str] = {path: digest(path) for path in table["path"].unique()}
    return [[digests[row.path], row.onset_s, row.offset_s, row.type, row.noise] for row in table.itertuples()]


def _explain(repertoire: Repertoire) -> None:
    if not repertoire.patterns:
        log.warning(
            "There is too little signal to learn patterns from, so there are none. More recordings will help."
        )
    if not len(repertoire.catalogue.types):
        log.warning(
            "No two calls are alike enough to make a type, so they stay untyped. More recordings will help."
        )


@checked
def discover(
    audio: Paths,
    out: Folder | None = None,
    *,
    preset: str = "dolphin",
    clips: bool = False,
    examples: Folder | None = None,
    noise: str | Iterable[str] | None = None,
    sensitivity: float = 1.0,
    skip_s: float = 0.0,
    channel: int = 1,
    codes: int = 60,
    seed: int = 0,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
    **scales: float | None,
) -> pd.DataFrame:
    """Learn a repertoire from these files and folders, write the results to `out`, and return the calls.

    Any scale of the preset (see `discovery.sound.scales.Scales`) can be given too, such as `low_hz=4000`.
    `noise` names the labels of `examples` that mean noise, besides "noise" and "background".
    A `sensitivity` above 1 finds fainter calls, and `skip_s` leaves out the first seconds of each file.
    """
    chosen, files = choose_scales(preset, **scales), find_audio(audio)
    if not 2 <= codes <= MAX_CODES:
        raise InputError(f"The codebook takes 2 to {MAX_CODES} codes, not {codes}.")
    table = None if examples is None else read_examples(examples, files)
    noise_labels = [noise] if isinstance(noise, str) else [] if noise is None else list(noise)
    if table is not None:
        table["noise"] = are_noise(table["type"], noise_labels)
    elif noise_labels:
        raise InputError("--noise names labels among the --examples, and there are no examples.")

    def repertoire_of(recordings: Recordings) -> Repertoire | None:
        if not any(len(recording.survey.calls) for recording in recordings.values()):
            log.warning(
                f"No calls were found between {chosen.low_hz:g} and {chosen.high_hz:g} Hz, so there is "
                "nothing to learn from. If there should be, check the preset and the channel."
            )
            return None
        taught = None if table is None else _survey_examples(table, recordings, channel)
        rng = np.random.default_rng(seed)
        repertoire = learn(
            recordings,
            chosen,
            rng,
            clips=clips,
            examples=taught,
            codes=codes,
            sensitivity=sensitivity,
            progress=progress,
        )
        _explain(repertoire)
        return repertoire

    facts = {
        "command": "discover",
        "codes": codes,
        "examples": None if table is None else fingerprint(_example_facts(table)),
    }
    return analyse(
        files,
        out,
        facts,
        repertoire_of,
        scales=chosen,
        clips=clips,
        sensitivity=sensitivity,
        skip_s=skip_s,
        channel=channel,
        seed=seed,
        scheduler=scheduler,
        report=report,
        overwrite=overwrite,
    )
