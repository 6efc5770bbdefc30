"""`discover` and `annotate` on traced contours, where there is no audio."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dolphinlab.commands.analysis import LIKE_REJECTED, Options, rules_in
from dolphinlab.commands.holdings import Holdings
from dolphinlab.commands.workers import code_version
from dolphinlab.discovery.calls.parameters import PARAMETERS, whistle_parameters
from dolphinlab.discovery.calls.survey import MAX_CLIP_FRAMES
from dolphinlab.discovery.lone_calls import Lone, line_in_frames, repertoire_for
from dolphinlab.discovery.regrouping import grow, regroup
from dolphinlab.discovery.rejections import features_of
from dolphinlab.discovery.repertoire import Repertoire, call_ids
from dolphinlab.discovery.result_tables import calls_table, dense_table, patterns_table
from dolphinlab.discovery.sound.scales import Scales
from dolphinlab.errors import InputError
from dolphinlab.files.analysed_audio import AnalysedAudio, Origin
from dolphinlab.files.columns import Columns
from dolphinlab.files.mended import overlap_flags
from dolphinlab.files.repertoires import description_rows
from dolphinlab.files.traces import POINT, Traces, read_traces
from dolphinlab.progress import progress
from dolphinlab.settings import Settings
from dolphinlab.threads import in_processes, in_threads

log = logging.getLogger("dolphinlab")
H = TypeVar("H", bound=Holdings)
_NO_AUDIO = Path("(no audio)")
_BRIEF, _ENDLESS, _OUTSIDE = "a single point", "too long for one call", "mostly outside the band"
_WIDER = 1.5  # a band that followed any stray contour would be too coarse for the others


def only_traced(study: Holdings) -> bool:
    """Whether a study was made from contours. Any other has read at least one recording."""
    return not any(origin.sha256 for origin in study.audio.origins.values())


def traces_of(study: Holdings) -> Traces:
    """The contours of such a study, to be analysed again."""
    points = study.calls[["id", "file", "contour_id"]].merge(study.contours).drop(columns="id")
    return Traces(points.astype({"contour_id": str}), study.settings.clips, {})


def refuse_for_contours(**options: Any) -> None:
    if given := [name for name, value in options.items() if value is not None and value is not False]:
        raise InputError(f"{given[0]} needs audio, and has no effect on traced contours.")


def _widened(settings: Settings, medians_hz: pd.Series) -> Settings:
    """With the preset's band opened to contours that lie just beyond it. No sample rate limits it here."""
    scales = settings.scales
    near_hz = medians_hz[medians_hz.between(scales.low_hz / _WIDER, scales.high_hz * _WIDER)]
    if settings.low_hz is None and near_hz.min() < scales.low_hz:
        settings = settings.change(low_hz=math.floor(near_hz.min()))
    if settings.high_hz is None and near_hz.max() > scales.high_hz:
        settings = settings.change(high_hz=math.ceil(near_hz.max()))
    if settings.scales != scales:
        log.info(
            f"To hold the contours, the band is {settings.scales.low_hz:g} to {settings.scales.high_hz:g} Hz."
        )
    return settings


def _reasons(boxes: pd.DataFrame, scales: Scales) -> np.ndarray:
    """Why each contour cannot be typed, or "". If most cannot, the units or the preset are wrong."""
    lengths_s, band = boxes["offset_s"] - boxes["onset_s"], f"{scales.low_hz:g} to {scales.high_hz:g} Hz"
    outside = ~boxes["median_hz"].between(scales.low_hz, scales.high_hz)
    if outside.mean() > 0.5:
        raise InputError(
            f"The contours lie around {boxes['median_hz'].median():g} Hz, outside the band of {band}. "
            "If they are in kHz, name the column frequency_khz. If not, change the preset, low_hz or high_hz."
        )
    if not 0 < lengths_s.median() <= scales.max_call_s:
        raise InputError(
            f"The contours typically last {lengths_s.median():g} s. Each needs two points or more, and "
            f"max_call_s is {scales.max_call_s:g}. If times are in ms, name the column time_ms."
        )
    endless = lengths_s > MAX_CLIP_FRAMES * scales.hop_s
    return np.select([lengths_s == 0, endless, outside], [_BRIEF, _ENDLESS, _OUTSIDE], "")


def _calls(
    boxes: pd.DataFrame, points: Sequence[np.ndarray], lines: Sequence[Lone], scales: Scales
) -> pd.DataFrame:
    """calls.csv without types. Times and frequencies are those of the user's own points."""
    records = np.concatenate([line.survey.calls for line in lines])
    records["score"], records["peak_hz"], records["snr_db"], records["click_rate_hz"] = 1, *[np.nan] * 3
    for name, values in zip(PARAMETERS, zip(*(whistle_parameters(*own.T) for own in points))):
        records[name] = values
    ids = [
        call_ids(f"{file}|{name}", records[:1], scales)[0]
        for file, name in boxes[["file", "contour_id"]].to_numpy()
    ]
    return calls_table(records, scales, ids=ids).assign(
        **boxes.drop(columns="median_hz"),
        duration_s=(boxes["offset_s"] - boxes["onset_s"]).round(6),
        overlap=overlap_flags(boxes),
    )


def _recordings(boxes: pd.DataFrame, traces: Traces, channel: int) -> pd.DataFrame:
    """How long a recording lasts is unknown, unless it is one contour."""
    ends_s = boxes.groupby("file")["offset_s"].max()
    unread = {name: f"skipped: {reason}" for name, reason in traces.unread.items() if name not in ends_s}
    return pd.DataFrame(
        {
            "file": [*ends_s.index, *unread],
            "duration_s": [*ends_s.where(np.full(len(ends_s), traces.clips)), *[0.0] * len(unread)],
            "sample_rate_hz": pd.array([None] * (len(ends_s) + len(unread)), "Int64"),
            "channel": channel,
            "status": ["ok"] * len(ends_s) + list(unread.values()),
            "skipped_s": 0.0,
        }
    )


def _described(lines: Sequence[Lone], repertoire: Repertoire) -> np.ndarray:
    describe = partial(Lone.described_by, repertoire=repertoire)
    # A user's function stays in this process.
    done = in_threads(describe, lines) if repertoire.describer else in_processes(describe, lines, len(lines))
    return np.array(list(progress(done, "Describing", len(lines))))


def traced_study(
    kind: type[H],
    traces: Traces,
    settings: Settings,
    known: Repertoire | None = None,
    *,
    growing: bool = False,
) -> H:
    """The study of these contours, with types of its own or with those of a `known` repertoire."""
    refuse_for_contours(sensitivity=settings.sensitivity != 1, skip_s=settings.skip_s > 0)
    if known and not known.draws_whistles:
        raise InputError("This repertoire describes calls by their sound, so it cannot type contours alone.")
    by_contour = traces.points.groupby(["file", "contour_id"], sort=False)
    boxes = by_contour.agg(
        onset_s=("time_s", "min"),
        offset_s=("time_s", "max"),
        low_hz=("frequency_hz", "min"),
        high_hz=("frequency_hz", "max"),
        median_hz=("frequency_hz", "median"),
    )
    boxes = boxes.round(6).reset_index().sort_values(["file", "onset_s"], kind="stable")
    settings = (settings if known else _widened(settings, boxes["median_hz"])).change(clips=traces.clips)
    scales, table = settings.scales, traces.points[POINT].to_numpy()
    recordings, reasons = _recordings(boxes, traces, settings.channel), _reasons(boxes, scales)
    removed = boxes.drop(columns="median_hz").assign(kind="tonal", reason=reasons)[reasons != ""]
    for reason, count in removed["reason"].value_counts().items():
        log.warning(f"Contours that are left out ({reason}): {count}. See removed.csv.")
    if (boxes := boxes[reasons == ""].reset_index(drop=True)).empty:
        raise InputError("None of the contours can be typed.")

    points = [table[by_contour.indices[key]] for key in zip(boxes["file"], boxes["contour_id"])]
    lines = [Lone.of(line_in_frames(own[:, 0], own[:, 1], scales)) for own in points]
    calls, dense = _calls(boxes, points, lines, scales), dense_table({}, scales)
    repertoire = replace(known, clips=traces.clips) if known else repertoire_for(lines, settings)
    descriptions = _described(lines, repertoire)
    if known and known.rejections:
        refused = known.rejections.refuses(features_of(calls, descriptions))
        if refused.any():
            log.warning(f"Contours that are left out ({LIKE_REJECTED}): {refused.sum()}. See removed.csv.")
            dropped = calls[refused].assign(reason=LIKE_REJECTED)[removed.columns]
            removed = pd.concat([removed, dropped]) if len(removed) else dropped
            calls, descriptions = calls[~refused].reset_index(drop=True), descriptions[~refused]
            points = list(compress(points, ~refused))
    if known:
        types, confidence = known.catalogue.assign(descriptions)
        calls = calls.assign(type=types, confidence=confidence.astype(float).round(4))
        calls, repertoire = grow(calls, descriptions, dense, repertoire) if growing else (calls, repertoire)
    else:
        calls, repertoire = regroup(calls, descriptions, dense, repertoire, settings)
    named = calls["type"][calls["type"] != ""]
    log.info(f"Contours: {len(calls)} ({len(calls) - len(named)} untyped). Types: {named.nunique()}.")

    contours = pd.DataFrame(np.concatenate([table[:0], *points]).round(6), columns=POINT)
    contours.insert(0, "id", np.repeat(calls["id"].to_numpy(), [len(own) for own in points]))
    patterns = patterns_table(np.empty((0, 3), int), scales)
    return kind(
        calls=calls,
        contours=contours,
        patterns=patterns,
        rules=rules_in(calls, patterns, settings),
        recordings=recordings,
        removed=removed.reset_index(drop=True),
        dense=dense,
        repertoire=repertoire,
        settings=settings,
        audio=AnalysedAudio(
            {file: Origin(_NO_AUDIO, None, settings.channel) for file in recordings["file"]}, scales
        ),
        steps=(),
        folder=None,
        _described=description_rows(calls["id"].to_numpy(str), descriptions),
        _facts={"command": "annotate" if known else "discover", "examples": None, "code": code_version()},
        _earlier=(),
    )


def settings_of(repertoire: Repertoire, **changes: Any) -> Settings:
    """The settings under which a repertoire types contours."""
    return Settings.from_record(repertoire.settings).change(**{"sensitivity": 1.0, "skip_s": 0.0} | changes)


def _saved_calls(study: Holdings, options: Options) -> pd.DataFrame:
    if options.out is not None:
        study._write(
            folder := Path(options.out).expanduser(), report=options.report, overwrite=options.overwrite
        )
        study.calls.attrs["folder"] = str(folder.resolve())  # as `analyse` does, for `compare`
    return study.calls


def discover_contours(
    contours: Any, settings: Settings, options: Options, columns: Columns, **need_audio: Any
) -> pd.DataFrame:
    """What `discover` does if it is given contours."""
    refuse_for_contours(scheduler=options.scheduler, **need_audio)
    return _saved_calls(traced_study(Holdings, read_traces(contours, columns), settings), options)


def annotate_contours(
    repertoire: Repertoire, contours: Any, options: Options, columns: Columns, *, grow: bool, **reading: Any
) -> pd.DataFrame:
    """What `annotate` does if it is given contours."""
    refuse_for_contours(scheduler=options.scheduler)
    settings, traces = settings_of(repertoire, **reading), read_traces(contours, columns)
    return _saved_calls(traced_study(Holdings, traces, settings, repertoire, growing=grow), options)
