"""`discover`: from recordings to a repertoire of patterns and call types."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.commands.analysis import Folder, Options, analyse
from dolphinlab.commands.recordings import Recordings, check
from dolphinlab.commands.workers import fingerprint
from dolphinlab.discovery.calls.survey import MAX_CLIP_FRAMES
from dolphinlab.discovery.learning import PatternModels, learn_patterns, learn_types
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.discovery.sampling import Examples, Sample, draw_calls
from dolphinlab.errors import InputError
from dolphinlab.files.arrays import Sounds, named_files
from dolphinlab.files.audio import open_audio
from dolphinlab.files.examples import are_noise, read_examples
from dolphinlab.files.ownership import digest
from dolphinlab.settings import PATTERNS, Settings

log = logging.getLogger("dolphinlab")
_WHOLE = 0.99  # an example that fills this share of its file is a clip


@dataclass(frozen=True)
class Learned:
    """The paper's part of learning, with the state in which it left the random numbers."""

    models: PatternModels
    random_state: dict


def _survey_examples(table: pd.DataFrame, recordings: Recordings) -> Examples:
    """The user's examples as stretches of surveyed recordings."""
    scales, sources = recordings.scales, {}
    for path, rows in table.groupby("path", sort=False):
        duration_s = open_audio(path).duration_s
        whole = float((rows["offset_s"] - rows["onset_s"]).max()) > _WHOLE * duration_s
        sources[str(path)] = source = check(
            path, recordings.settings.channel, scales, whole and scales.frames(duration_s) < MAX_CLIP_FRAMES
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


def _explain(repertoire: Repertoire, settings: Settings) -> None:
    if not repertoire.patterns and settings.linkage_threshold is not None:
        log.warning("No cluster of windows is large enough for a pattern. Try a higher linkage_threshold.")
    elif not repertoire.patterns:
        log.warning(
            "There is too little signal to learn patterns from, so there are none. More recordings will help."
        )
    if not len(repertoire.catalogue.types):
        log.warning(
            "No two calls are alike enough to make a type, so they stay untyped. More recordings will help."
        )


def _learn(
    recordings: Recordings, examples: pd.DataFrame | None, examples_key: str | None
) -> Repertoire | None:
    settings = recordings.settings
    found = sum(len(recording.survey.calls) for recording in recordings.values())
    if not found:
        log.warning(
            f"No calls were found between {settings.scales.low_hz:g} and {settings.scales.high_hz:g} Hz, "
            "so there is nothing to learn from. If there should be, check the preset and the channel."
        )
        return None
    log.info(f"Learning patterns and types from {found} detections.")
    rng = np.random.default_rng(settings.seed)
    drawn = draw_calls(recordings, rng)

    def the_papers_part() -> Learned:
        taught = None if examples is None else _survey_examples(examples, recordings)
        return Learned(learn_patterns(drawn, settings, rng, taught), dict(rng.bit_generator.state))

    learned = recordings.once(Learned, the_papers_part, settings.values(through=PATTERNS), examples_key)
    rng.bit_generator.state = learned.random_state
    repertoire = learn_types(drawn, learned.models, settings, rng)
    _explain(repertoire, settings)
    return repertoire


def run_discovery(
    audio: Sounds,
    settings: Settings,
    options: Options,
    examples: Folder | None,
    noise: str | Iterable[str] | None,
) -> pd.DataFrame:
    """The work behind `discover` and `Study.discover`."""
    with TemporaryDirectory() as scratch:
        files = named_files(audio, Path(scratch))
        labels = [noise] if isinstance(noise, str) else [] if noise is None else list(noise)
        facts: dict[str, Any] = {"command": "discover", "examples": None}
        table = None if examples is None else read_examples(examples, files)
        if examples is not None and table is not None:
            table["noise"] = are_noise(table["type"], labels)
            facts["examples"] = fingerprint(_example_facts(table))
            facts["examples_from"] = {
                "examples": os.path.abspath(os.path.expanduser(examples)),
                "noise": labels,
            }
        elif labels:
            raise InputError("--noise names labels among the --examples, and there are no examples.")
        return analyse(files, settings, facts, lambda found: _learn(found, table, facts["examples"]), options)


@checked
def discover(
    audio: Sounds,
    out: Folder | None = None,
    *,
    examples: Folder | None = None,
    noise: str | Iterable[str] | None = None,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Find the calls in recordings, learn their repertoire, and return the calls.

    `Study.discover` does the same, and returns all that was found and learned.

    audio: files and folders, `(samples, rate_hz)`, or a dictionary of names and either.
    out: a folder for the results. A run that was stopped resumes there. With none, nothing is kept.
    examples: annotations or labelled clips, from which the codebook and the forest learn.
    noise: the labels of `examples` that mean noise, besides "noise" and "background".
    scheduler: the address of a dask scheduler, whose workers then do the work on each file.
    report: also write report.html to `out`.
    overwrite: replace the results of a different run in `out`.
    settings: any of `Settings`, such as `preset="orca"`, `clips=True`, `low_hz=4000` or `lumping=1.2`.

    >>> from dolphinlab.datasets import simulate
    >>> samples, truth = simulate.recording("play", duration_s=10)
    >>> calls = discover((samples, simulate.RATE_HZ), low_hz=3000)
    >>> list(calls.columns[:4])
    ['id', 'file', 'onset_s', 'offset_s']
    """
    options = Options(out, scheduler, report, overwrite)
    return run_discovery(audio, Settings().change(**settings), options, examples, noise)
