"""How a study shows itself: a summary, any stretch of a recording, and any call."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

from IPython.display import HTML
from matplotlib.figure import Figure

from dolphinlab.errors import InputError
from dolphinlab.files.tables import match_files
from dolphinlab.views import gallery, players
from dolphinlab.views.labels import colour_of
from dolphinlab.views.plate import draw_plate
from dolphinlab.views.showing import paragraph
from dolphinlab.views.sound_plots import annotated

if TYPE_CHECKING:
    from dolphinlab.study import Study

_USUAL_FRAMES, _MOST_FRAMES = 1600, 60_000  # in one picture
_MARGIN_FRAMES = 30  # to each side of a call
_LISTED = 12  # types in a summary


def summary_lines(study: "Study") -> list[str]:
    calls, types = study.calls, study.calls["type"]
    analysed = study.recordings["status"].str.startswith("ok")
    minutes = study.recordings["duration_s"][analysed].sum() / 60
    length = f" ({minutes:,.1f} minutes)" if minutes else ""  # contours alone do not tell it
    lines = [
        f"Recordings: {analysed.sum():,}{length}. Calls: {len(calls):,} "
        f"({(types == '').sum():,} untyped). Types: {types[types != ''].nunique()}. "
        f"Patterns: {study.patterns['type'].nunique()}. Rules: {len(study.rules)}.",
        repr(study.settings),
    ]
    if study.steps:
        lines.append(f"The calls were {', then '.join(study.steps)}.")
    if remarks := (study.recordings["status"] != "ok").sum():
        lines.append(f"Recordings with a problem: {remarks:,}. See its table `recordings`.")
    if len(study.removed):
        lines.append(f"Detections that are left out: {len(study.removed):,}. See its table `removed`.")
    return lines


def summary_html(study: "Study") -> str:
    headline, *others = summary_lines(study)
    by_type = study.calls.groupby("type")
    types = by_type[["duration_s", "low_hz", "high_hz"]].median().assign(calls=by_type.size())
    types = types.sort_values("calls", ascending=False, kind="stable")
    rows = [
        f'<tr><td style="border-left: 6px solid {colour_of(row.Index, types.index)}">'
        f"{escape(row.Index or 'untyped')}</td>"
        f"<td>{row.calls:,}</td><td>{row.duration_s:.2f}</td>"
        f"<td>{row.low_hz / 1000:.1f} to {row.high_hz / 1000:.1f}</td></tr>"
        for row in types.head(_LISTED).itertuples()
    ]
    if len(types) > _LISTED:
        rows.append(f'<tr><td colspan="4">and {len(types) - _LISTED} rarer ones</td></tr>')
    header = "<tr><th>type</th><th>calls</th><th>median s</th><th>median kHz</th></tr>"
    table = f"<table>{header}{''.join(rows)}</table>" if rows else ""
    text = paragraph(headline, "font-weight: bold") + paragraph("\n".join(others))
    return f'<div class="tex2jax_ignore mathjax_ignore">{text}{table}</div>'


def _stretch(
    study: "Study", what: str | None, onset_s: float | None, offset_s: float | None, margin_s: float = 0
) -> tuple[str, float, float]:
    """The recording and the times that are meant by a call's id, or by a recording's name and any times."""
    analysed = study.recordings[study.recordings["status"].str.startswith("ok")]
    durations_s, call = analysed.set_index("file")["duration_s"], study.calls[study.calls["id"] == what]
    if len(call):
        file = call["file"].iloc[0]
        onset_s = max(0, call["onset_s"].iloc[0] - margin_s) if onset_s is None else onset_s
        offset_s = call["offset_s"].iloc[0] + margin_s if offset_s is None else offset_s
        offset_s = min(offset_s, onset_s + _MOST_FRAMES * study.audio.scales.hop_s)
    elif what is None and len(durations_s):
        file = durations_s.index[0]
    elif not (file := match_files([what or ""], durations_s.index).get(what or "")):
        raise InputError(f"{what!r} is neither an analysed recording of this study nor the id of a call.")
    onset_s = onset_s or 0.0
    if offset_s is None:
        offset_s = onset_s + _USUAL_FRAMES * study.audio.scales.hop_s
    if not 0 <= onset_s < min(offset_s, durations_s[file]):
        raise InputError(
            f"{file} lasts {durations_s[file]:g} s, and has no stretch from {onset_s:g} to {offset_s:g} s."
        )
    return file, onset_s, min(offset_s, durations_s[file])


def plot(study: "Study", what: str | None, onset_s: float | None, offset_s: float | None) -> Figure:
    scales = study.audio.scales
    file, onset_s, offset_s = _stretch(study, what, onset_s, offset_s, _MARGIN_FRAMES * scales.hop_s)
    if scales.frames(offset_s - onset_s) > _MOST_FRAMES:
        raise InputError(
            f"A picture holds up to {_MOST_FRAMES * scales.hop_s:g} s. Choose a shorter stretch."
        )
    calls, patterns = (table[table["file"] == file] for table in (study.calls, study.patterns))
    calls = calls[(calls["onset_s"] < offset_s) & (calls["offset_s"] > onset_s)]
    contours = study.contours[study.contours["id"].isin(calls["id"])]
    level = study.audio.spectrogram(file, onset_s, offset_s)
    return annotated(level, calls, patterns, contours, title=file, among=study.calls["type"].unique())


def play(study: "Study", what: str | None, onset_s: float | None, offset_s: float | None) -> HTML:
    return HTML(players.play(study.audio, *_stretch(study, what, onset_s, offset_s)))


def _contours_of(study: "Study") -> gallery.ContoursOf:
    return lambda ids: study.contours[study.contours["id"].isin(ids)]


def types_gallery(study: "Study", top: int) -> HTML:
    return HTML(gallery.gallery(study.audio, study.calls, top=top, contours_of=_contours_of(study)))


def doubtful_calls(study: "Study", count: int = gallery.DOUBTFUL) -> HTML:
    """The calls whose type is least certain, to see and to hear."""
    return HTML(gallery.doubtful_calls(study.audio, study.calls, count, _contours_of(study)))


def plate(study: "Study", types: int | Sequence[str] = 30) -> Figure:
    """The repertoire as a figure for print: the commonest `types`, or those named."""
    return draw_plate(study.audio, study.calls, _contours_of(study), types)[0]
