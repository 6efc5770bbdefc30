"""Sliders for sensitivity and lumping over a stretch of a study, to see and to hear."""

from contextlib import redirect_stdout
from dataclasses import replace
from functools import lru_cache
from io import StringIO
from typing import Any

import ipywidgets
import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from dolphinlab.study import Study
from dolphinlab.views.explorer import Explorer
from dolphinlab.views.showing import paragraph, say
from dolphinlab.views.sound_plots import annotated

STEPS = (0.25, 0.35, 0.5, 0.7, 0.85, 1.0, 1.2, 1.5, 2.0, 3.0, 4.0)
SHOWN_FRAMES = 1600
MARGIN_FRAMES = 800  # also searched on each side, for the background and for calls that cross an edge


def _slider(value: float) -> ipywidgets.SelectionSlider:
    steps = sorted({*STEPS, value})
    return ipywidgets.SelectionSlider(options={f"{step:g}": step for step in steps}, value=value)


def _search(
    study: Study, file: str, onset_s: float, offset_s: float, sensitivity: float
) -> list[pd.DataFrame]:
    """The calls, patterns and contours of one stretch at another sensitivity, with the study's types."""
    start_s = max(study.settings.skip_s, onset_s - MARGIN_FRAMES * study.settings.scales.hop_s)
    stop_s = offset_s + MARGIN_FRAMES * study.settings.scales.hop_s
    stretch = study.audio.samples(file, start_s, stop_s)
    if study.repertoire:
        settings = study.repertoire.settings | {"sensitivity": sensitivity}
        found = replace(study, repertoire=replace(study.repertoire, settings=settings)).annotate(stretch)
    else:  # the study found no call to learn from
        found = Study.discover(stretch, study.settings.change(sensitivity=sensitivity, channel=1, skip_s=0))
    tables = [found.calls.copy(), found.patterns.copy(), found.contours.copy()]
    for table in tables:
        for column in table.columns.intersection(["onset_s", "offset_s", "time_s"]):
            table[column] += start_s
    return tables


class Tuner(Explorer):
    """A preview that changes nothing. Only the stretch in view is searched again, however long the study."""

    def __init__(self, study: Study) -> None:
        self.study, settings = study, study.settings
        self.durations_s = _durations_s(study)
        self.summary = ipywidgets.HTML()
        self._regrouped, self._search = lru_cache(len(STEPS))(study.regroup), lru_cache(len(STEPS))(_search)
        self._play = lru_cache(1)(study.play)
        calls_in = study.calls["file"].value_counts().reindex(self.durations_s.index, fill_value=0)
        controls: dict[str, Any] = {
            "file": ipywidgets.Dropdown(options=list(self.durations_s.index), value=calls_in.idxmax())
        }
        if self.durations_s.max() - settings.skip_s > SHOWN_FRAMES * settings.scales.hop_s:
            controls["position_percent"] = (0.0, 100.0, 0.1)
        if not settings.clips:  # each clip is one call at any sensitivity
            controls["sensitivity"] = _slider(settings.sensitivity)
        if study.repertoire and not settings.group:
            controls["lumping"] = _slider(settings.lumping)
        super().__init__(self._draw, controls)
        self.children += (self.summary,)  # type: ignore[has-type]

    def _stretch(self, file: str, position_percent: float) -> tuple[float, float]:
        skip_s, hop_s = self.study.settings.skip_s, self.study.settings.scales.hop_s
        spare_s = max(0, self.durations_s[file] - skip_s - SHOWN_FRAMES * hop_s)
        onset_s = skip_s + spare_s * position_percent / 100
        return onset_s, min(onset_s + SHOWN_FRAMES * hop_s, self.durations_s[file])

    def _draw(
        self,
        file: str,
        position_percent: float = 0,
        sensitivity: float | None = None,
        lumping: float | None = None,
    ) -> tuple[Figure, str]:
        study, settings = self.study, self.study.settings
        sensitivity, lumping = sensitivity or settings.sensitivity, lumping or settings.lumping
        onset_s, offset_s = self._stretch(file, position_percent)
        with redirect_stdout(StringIO()):  # what a run says of a preview would only mislead
            if lumping != settings.lumping:
                study = self._regrouped(lumping)
            if sensitivity == settings.sensitivity:
                calls, patterns = (table[table["file"] == file] for table in (study.calls, study.patterns))
                contours = study.contours[study.contours["id"].isin(calls["id"])]
            else:
                calls, patterns, contours = self._search(study, file, onset_s, offset_s, sensitivity)
        in_view = ((calls["offset_s"] > onset_s) & (calls["onset_s"] < offset_s)).sum()
        types = study.calls["type"]
        text = (
            f"Calls in view: {in_view}. Types in the whole study: {types[types != ''].nunique()}. "
            f"Untyped calls: {(types == '').sum():,} of {len(types):,}."
        )
        if (sensitivity, lumping) != (settings.sensitivity, settings.lumping):
            text += f"\nTo keep this preview, set sensitivity = {sensitivity:g} and lumping = {lumping:g}."
        self.summary.value = paragraph(text, "line-height: 1.5")
        level = study.audio.spectrogram(file, onset_s, offset_s)
        picture = annotated(level, calls, patterns, contours, among=types.unique())
        return picture, self._play(file, onset_s, offset_s).data


def _durations_s(study: Study) -> pd.Series:
    """Of the recordings that were analysed and are still at hand."""
    analysed = study.recordings[study.recordings["status"].str.startswith("ok")]
    durations_s = analysed.set_index("file")["duration_s"]
    return durations_s[[study.audio.has_audio(file) for file in durations_s.index]]


def tune(study: Study) -> None:
    """Show a playable spectrogram of any stretch, under sliders for `sensitivity` and `lumping`."""
    if _durations_s(study).empty:
        say("The recordings are no longer where they were analysed, so there is nothing to show or play.")
    else:
        display(Tuner(study))
