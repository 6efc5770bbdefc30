"""`discover`: from recordings to a repertoire of patterns and call types."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.commands.analysis import Folder, Options, Task, analyse
from dolphinlab.commands.contours import discover_contours
from dolphinlab.commands.marks import Marks
from dolphinlab.commands.recordings import Recordings
from dolphinlab.discovery.learning import PatternModels, learn_patterns, learn_types
from dolphinlab.discovery.repertoire import Repertoire
from dolphinlab.discovery.sampling import draw_calls
from dolphinlab.files.arrays import Sounds, named_files
from dolphinlab.files.columns import Columns
from dolphinlab.files.metadata import Table
from dolphinlab.files.traces import are_contours
from dolphinlab.settings import PATTERNS, Settings

log = logging.getLogger("dolphinlab")


@dataclass(frozen=True)
class Learned:
    """The paper's part of learning, with the state in which it left the random numbers."""

    models: PatternModels
    random_state: dict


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


def _learn(recordings: Recordings, marks: Marks) -> Repertoire | None:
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
    drawn, (examples, named) = draw_calls(recordings, rng), marks.teach(recordings)

    def the_papers_part() -> Learned:
        return Learned(learn_patterns(drawn, settings, rng, examples), dict(rng.bit_generator.state))

    learned = recordings.once(
        Learned, the_papers_part, settings.values(through=PATTERNS), marks.facts["examples"]
    )
    rng.bit_generator.state = learned.random_state
    repertoire = learn_types(drawn, learned.models, settings, rng, named)
    _explain(repertoire, settings)
    return repertoire


def run_discovery(audio: Sounds, settings: Settings, options: Options, **marked: Any) -> pd.DataFrame:
    """The work behind `discover` and `Study.discover`. `marked` holds the keywords of `Marks.read`."""
    with TemporaryDirectory() as scratch:
        files = named_files(audio, Path(scratch))
        marks = Marks.read(files, settings, Path(scratch), **marked)
        task = Task(
            {"command": "discover", **marks.facts}, partial(_learn, marks=marks), not settings.group, marks
        )
        return analyse(files, settings, task, options)


@checked
def discover(
    audio: Sounds | pd.DataFrame,
    out: Folder | None = None,
    *,
    examples: Table | None = None,
    noise: str | Iterable[str] | None = None,
    calls: Table | None = None,
    columns: Columns = None,
    scheduler: str | None = None,
    report: bool = True,
    overwrite: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Find the calls in recordings, learn their repertoire, and return the calls.

    `Study.discover` does the same, and returns all that was found and learned.

    audio: files and folders, `(samples, rate_hz)`, or a dictionary of names and either. Or traced contours.
    out: a folder for the results. A run that was stopped resumes there. With none, nothing is kept.
    examples: annotations or labelled clips. Their labels name the types, and the forest learns from them.
    noise: the labels that mean noise, besides "noise" and "background".
    calls: your own boxes, in place of detection. Their times, bands and labels stay.
    columns: your names for columns of these tables, such as `{"type": "Species"}`.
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
    chosen, options = Settings().change(**settings), Options(out, scheduler, report, overwrite)
    marked: dict[str, Any] = {"examples": examples, "noise": noise, "calls": calls, "columns": columns}
    if are_contours(audio):
        return discover_contours(audio, chosen, options, **marked)
    return run_discovery(audio, chosen, options, **marked)
