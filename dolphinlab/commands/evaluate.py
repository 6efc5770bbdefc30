"""`dolphinlab evaluate`: a result, scored against a person's annotations."""

import hashlib
import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dolphinlab.arguments import checked
from dolphinlab.commands.analysis import Folder
from dolphinlab.commands.own_folder import claim_own
from dolphinlab.discovery.calls.boxes import Box, outside_band
from dolphinlab.discovery.performance import BOX, OUTCOMES, Performance, box_snr_db, outcomes, performance
from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio
from dolphinlab.files.atomic import write_text
from dolphinlab.files.audio import Paths
from dolphinlab.files.columns import Columns, Table
from dolphinlab.files.folders import ResultFolder
from dolphinlab.files.tables import write_table
from dolphinlab.files.truth import read_truth
from dolphinlab.notes import as_lines, kept_warnings
from dolphinlab.progress import progress
from dolphinlab.threads import in_threads
from dolphinlab.wording import listed

log = logging.getLogger("dolphinlab")
OUTPUTS = [*(f"{name}.csv" for name in Performance._fields), "notes.txt", "report.html"]
_STRETCH_FRAMES = 2000  # boxes that start within one such stretch are read together
_MOST_FRAMES = 1_000_000  # that are read in all; of more, a random sample of stretches


def _snr_db(boxes: pd.DataFrame, audio: AnalysedAudio, rng: np.random.Generator) -> pd.Series:
    """Each box's signal-to-noise ratio. It is blank without audio, and beyond the sample."""
    scales = audio.scales
    lost = [file for file in boxes["file"].unique() if not audio.has_audio(file)]
    if lost:
        log.warning(f"Without their audio, these have no signal-to-noise ratios: {listed(lost, 3)}.")
    heard = boxes[~boxes["file"].isin(lost)]
    heard = heard.assign(offset_s=np.minimum(heard["offset_s"], heard["onset_s"] + scales.max_call_s))
    stretches = heard.groupby(["file", heard["onset_s"] // (_STRETCH_FRAMES * scales.hop_s)])
    rows, lengths_s = (
        list(stretches.indices.values()),
        stretches["offset_s"].max() - stretches["onset_s"].min(),
    )
    order = rng.permutation(len(rows))
    chosen = np.sort(order[np.cumsum(lengths_s.to_numpy()[order]) <= _MOST_FRAMES * scales.hop_s])
    files, edges, values = (
        heard["file"].to_numpy(),
        heard[BOX[1:]].to_numpy(float),
        np.full(len(heard), np.nan),
    )

    def measure(own: np.ndarray) -> None:
        with suppress(InputError):  # the file has gone meanwhile
            level = audio.spectrogram(files[own[0]], edges[own, 0].min(), edges[own, 1].max())
            for row, box in zip(own, map(Box._make, edges[own])):
                start, stop = np.subtract(box.span(scales, level.start + len(level.values)), level.start)
                values[row] = box_snr_db(level.values[start:stop], box.band(scales))

    list(progress(in_threads(measure, [rows[i] for i in chosen]), "Measuring", len(chosen)))
    if len(chosen) < len(rows):
        log.warning(
            f"Signal-to-noise ratios are those of a random sample of {np.isfinite(values).sum()} boxes."
        )
    return pd.Series(values.round(1), heard.index)


def _remark(scores: Performance, steps: list[str]) -> None:
    """Say what makes a figure mean less than it seems to."""
    if steps:
        log.warning(f"The calls were {', then '.join(steps)}, and are scored as that left them.")
    labels, total = set(scores.by_label["label"]), scores.summary.iloc[0]
    if len(labels) < 2:
        log.warning("The annotations do not tell types apart, so the agreement of types means nothing.")
    elif labels.isdisjoint(scores.matches["type"]):
        log.warning("No type has the name of a label, so go by ari. Examples or a review name the types.")
    if total["examples"]:
        log.warning(
            f"Calls that were given as examples do not count in name_accuracy: {total['examples']:.0f}."
        )


def _table(name: str, meaning: str) -> Any:
    return property(lambda evaluation: getattr(evaluation.result, name), doc=meaning)


class Evaluation:
    """Every table of a result's agreement with annotations, and its `notes`. `Study.evaluate` gives one."""

    summary = _table("summary", "One row: precision, recall, f1, ari, name_accuracy, counts and intervals.")
    matches = _table("matches", "Each annotation and each false call, with its `outcome`.")
    by_score = _table("by_score", "Precision and recall, were only the calls from each score up kept.")
    by_snr = _table("by_snr", "Precision and recall in steps of signal-to-noise ratio.")
    by_label = _table("by_label", "For each label: its recall, and the type that most of its calls got.")
    by_recording = _table("by_recording", "Precision and recall in each recording that counts.")
    confusion = _table("confusion", "How many found calls of each label got each type.")

    def __init__(
        self,
        calls: pd.DataFrame,
        recordings: pd.DataFrame,
        audio: AnalysedAudio,
        run: Mapping[str, Any],
        truth: Table,
        *,
        noise: str | Iterable[str] | None = None,
        columns: Columns = None,
        seed: int = 0,
    ) -> None:
        if seed < 0:
            raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
        rng, named = np.random.default_rng(seed), [noise] if isinstance(noise, str) else list(noise or ())
        self.audio, self.seed = audio, seed
        self.study: Any = None  # held, since the sound of a study of arrays goes when the study does
        with kept_warnings() as self.notes:
            marks, files = read_truth(truth, recordings, run, named, columns)
            calls, scales = calls[calls["file"].isin(files)], audio.scales
            if (outside := outside_band(marks, scales)).any():
                band = f"{scales.low_hz:g} to {scales.high_hz:g} Hz"
                problem = f"{outside.sum()} annotations lie outside the band of {band}"
                if outside.all():
                    raise InputError(f"All {problem}. If they are in kHz, say so in their columns' names.")
                log.warning(f"{problem}, and count as missed.")
            matches = outcomes(marks, calls)
            matches["snr_db"] = _snr_db(matches, audio, rng)
            self.result = performance(matches, marks, calls, files, rng)
            _remark(self.result, run.get("steps", []))

    @checked
    def gallery(self, outcome: str = "missed", top: int = 12) -> Any:
        """`top` calls to see and hear that were "missed", "false" or "found", from loud to faint."""
        from IPython.display import HTML

        from dolphinlab.views.cards import outcome_cards

        if outcome not in OUTCOMES:
            raise InputError(f"The outcome is one of {', '.join(OUTCOMES)}, not {outcome!r}.")
        return HTML(outcome_cards(self.audio, self.matches[self.matches["outcome"] == outcome], top))

    def _run(self) -> dict[str, Any]:
        hashes = (pd.util.hash_pandas_object(table).to_numpy().tobytes() for table in self.result)
        origins = {file: self.audio.origins.get(file) for file in self.by_recording["file"]}
        return {
            "command": "evaluate",
            "inputs": hashlib.sha256(b"".join(hashes)).hexdigest(),
            "seed": self.seed,
            "scales": asdict(self.audio.scales),
            "audio": {file: [str(one.path), one.sha256, one.channel] for file, one in origins.items() if one},
        }

    @checked
    def save(self, folder: Folder, *, report: bool = True, overwrite: bool = False) -> Path:
        """Write the tables to a folder, with report.html if `report`, and return its path.

        The same evaluation may be saved there again. A different one needs `overwrite`.
        """
        folder = Path(folder).expanduser()
        with claim_own(folder, self._run(), OUTPUTS, overwrite=overwrite) as claimed:
            for name, table in self.result._asdict().items():
                write_table(table.round(6), claimed.draft / f"{name}.csv")
            write_text(claimed.draft / "notes.txt", as_lines(self.notes))
            claimed.publish()
            if report:
                from dolphinlab.views.pages import render_report  # slow to import

                log.info(f"Open {render_report('evaluate', folder)} to see and hear the errors.")
        return folder

    def _headline(self) -> pd.DataFrame:
        return self.summary[["precision", "recall", "f1", "ari", "name_accuracy", *OUTCOMES]].round(3)

    def __repr__(self) -> str:
        return self._headline().to_string(index=False)

    def _repr_html_(self) -> str:
        return self._headline().to_html(index=False)


@checked
def evaluate(
    folder: Folder,
    truth: Table,
    out: Folder | None = None,
    *,
    audio: Paths | None = None,
    noise: str | Iterable[str] | None = None,
    columns: Columns = None,
    seed: int = 0,
    report: bool = True,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Score a result against annotations, and return one row: precision, recall, f1, ari, name_accuracy, ...

    `Study.evaluate` gives the other tables too.

    folder: a result folder. Its corrections apply.
    truth: a table of `file, onset_s, offset_s` and, optionally, `label, low_hz, high_hz, channel`;
        or any annotations that `compare` reads. Only the recordings that they cover count.
    out: another folder, for all the tables. With none, nothing is written.
    audio: where the recordings lie, if they have moved.
    noise: the labels that mean no call, besides "noise" and "background".
    columns: your names for our columns, such as `{"onset_s": "Start"}`.
    seed: the same seed gives the same intervals.
    report: also write report.html to `out`.
    overwrite: replace a different evaluation in `out`.
    """
    result = ResultFolder(folder, audio)
    steps = [*result.run.get("steps", []), *["corrected in review"] * bool(result.corrections.history)]
    run = result.run | {"steps": steps}
    evaluation = Evaluation(
        result.calls, result.recordings, result, run, truth, noise=noise, columns=columns, seed=seed
    )
    if out is not None:
        evaluation.save(out, report=report, overwrite=overwrite)
    return evaluation.summary
