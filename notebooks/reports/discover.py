# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     notebook_metadata_filter: kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Calls, types and patterns
#
# What was found in the recordings, to look at and to listen to.

# %% tags=["parameters"]
folder = ""  # written by `dolphinlab discover` or `annotate`; empty for a simulated example
seed = 0

# %%
from contextlib import suppress
from functools import partial
from tempfile import TemporaryDirectory

import pandas as pd

import dolphinlab
from dolphinlab.files.contour_lookup import look_up_contours
from dolphinlab.files.folders import ResultFolder
from dolphinlab.files.ownership import edited
from dolphinlab.files.tables import numbers, read_table
from dolphinlab.views.gallery import doubtful_calls, gallery, had_sound
from dolphinlab.views.plate import OVERLAID, draw_plate
from dolphinlab.views.players import play
from dolphinlab.views.rule_plots import draw_rules
from dolphinlab.views.showing import say, show_figure, show_html, show_table
from dolphinlab.views.sound_plots import annotated
from dolphinlab.views.type_tables import draw_counts, for_reading, type_measures

if not folder:
    from dolphinlab.datasets.lessons import material

    say("This is an example on simulated recordings.")
    scratch = TemporaryDirectory()
    folder = scratch.name
    dolphinlab.discover(material("simulated", seed, files=4).paths.values(), folder, seed=seed, report=False)
result = ResultFolder(folder)
calls, patterns, recordings, scales = result.calls, result.patterns, result.recordings, result.scales
automatic, history = result.corrections.all_calls(), result.corrections.history
contours_of = partial(look_up_contours, result, pd.Index(automatic["id"]))
measures, untyped = type_measures(calls), calls[calls["type"] == ""]
analysed = recordings[recordings["status"].str.startswith("ok")]
with_sound = [file for file in analysed["file"] if had_sound(result, file)]
contours_alone = len(analysed) and not with_sound

headlines = {"calls": f"{len(calls):,}", "call types": len(measures), "recordings": f"{len(analysed):,}"}
if not contours_alone:
    minutes = analysed["duration_s"].sum() / 60
    headlines["hours" if minutes > 120 else "minutes"] = f"{minutes / 60 if minutes > 120 else minutes:,.1f}"
    headlines["patterns"] = patterns["type"].nunique()
card = '<div class="card" style="flex: 1"><b style="font-size: 1.7rem">{1}</b><p>{0}</p></div>'
cards = "".join(card.format(*headline) for headline in headlines.items())
show_html(f'<div style="display: flex; flex-wrap: wrap; gap: .6rem">{cards}</div>')
if contours_alone:
    say("This study was made from contours. Pictures draw them, and players whistle them as pure tones.")
if edited(result.folder, "calls.csv"):
    say("calls.csv was changed after the analysis, and this page shows it as changed.")
if history:
    first_types = set(automatic["automatic_type"].unique()) - {""}
    say(
        f"This page shows the calls after your review (corrections in force: {len(history):,}). calls.csv "
        f"has them as they were before it: {len(result.corrections.automatic):,} calls "
        f"of {len(first_types):,} types. "
        "Patterns and rules are as they were found."
    )
if len(calls):
    kinds = calls["kind"].value_counts().rename({"clicks": "click trains"})
    say(
        f"The calls by kind: {', '.join(f'{kind} {count:,}' for kind, count in kinds.items())}. "
        f"Fitting no type: {len(untyped):,}. Whistles that overlap another: "
        f"{(calls['overlap'].astype(str).str.lower() == 'true').sum():,}."
    )
elif automatic.empty and result.removed.empty:
    say(
        f"No calls were found between {scales.low_hz:g} and {scales.high_hz:g} Hz. "
        "If there should be some, check the preset and the channel."
    )
if len(result.removed):
    say(f"Left out as machines, noise or rejected calls: {len(result.removed):,}. Hear them under Examples.")
gone = [file for file in with_sound if file not in result.origins or not result.origins[file].path.exists()]
# A copied recording is known again only by reading it whole, so just the first are checked for a change.
gone = list(dict.fromkeys(gone + [file for file in with_sound[:50] if not result.has_audio(file)]))
if gone:
    say(f"Recordings that have moved or changed, and cannot be shown: {len(gone):,}, such as {gone[0]}.")
if len(remarks := recordings[recordings["status"] != "ok"]):
    say(f"Files with a problem: {len(remarks):,}. recordings.csv lists every file.")
    remarks = remarks.assign(problem=remarks["status"].str.removeprefix("ok; "))
    show_table(remarks.sort_values("status", ascending=False, kind="stable")[["file", "problem"]], top=12)

sections = ["Call types", "Measures", "Examples", "In the recordings", "Patterns", "Rules", "Settings"]
if contours_alone:
    sections = [name for name in sections if name not in ("In the recordings", "Patterns")]
show_html(" · ".join(f'<a href="#{name.replace(" ", "-")}">{name}</a>' for name in sections))

# %% [markdown]
# ## Call types
# A *call* is one whole vocalisation, and a *type* is a group of calls that resemble each other.

# %%
if len(measures):
    plate, panels = draw_plate(result, calls, contours_of)
    show_figure(plate, "repertoire", panels)
    legend = [f"The {len(panels)} commonest of {len(measures):,} types."] * (len(panels) < len(measures))
    if "id" in panels:
        legend.append("Grey is a loud and typical call, which you can hear among the examples.")
    if panels["contours"].any():
        legend.append(f"Lines are the contours of up to {OVERLAID} whistles, sure or not.")
    say(" ".join([*legend, "Each panel has its own time scale, and n counts its type's calls."]))
else:
    say("There are no types. A type needs calls that are alike, so more recordings may help.")

# %% [markdown]
# ## Measures

# %%
if len(measures):
    show_figure(draw_counts(measures), "calls by type", measures)
    say("Durations and frequencies are medians. The figure's table also has means and standard deviations.")
    if "loops_mean" in measures:
        say(
            "Start, end and the mean counts are of whistles only. An inflection is a turn between rise and "
            "fall, a step is a sudden jump in pitch, and a loop is one repeat of the widest sweep."
        )
    show_table(for_reading(measures), top=40)
else:
    say("There is nothing to measure.")

# %%
if (path := result.folder / "types.csv").exists():
    checks = read_table(path, required=("type", "calls", "stability"))
    for column in ("calls", "stability", "examples", "name_accuracy"):
        checks[column] = numbers(checks, column, path) if column in checks else float("nan")
    checks = checks.sort_values("calls", ascending=False, kind="stable")
    shown = checks[["type", "calls"]].astype({"calls": "Int64"}).assign(stability=checks["stability"])
    if len(checks):
        show_html("<h3>How far to trust the types</h3>")
        say(
            "Stability, from 0 to 1, says how well a type comes back when the calls are resampled and "
            "grouped again. A type near 1 does not depend on which calls were recorded; one below about 0.5 "
            "may be a chance cut through a continuum. A stable type need not matter to the animals."
            + " It is blank for click trains, and for a type that a person named."
            * bool(checks["stability"].isna().any())
            + " These are the types as they were found, before your review." * bool(history)
        )
    if len(named := checks[(checks["examples"] > 0) & checks["name_accuracy"].notna()]):
        accuracy = (named["name_accuracy"] * named["examples"]).sum() / named["examples"].sum()
        say(
            f"Cross-validated accuracy of the names: {accuracy:.0%} of your {named['examples'].sum():,.0f} "
            "examples get their own name when a fifth in turn is hidden. Examples from one recording are "
            "alike, so expect less in new ones."
        )
        shown["examples"] = checks["examples"].astype("Int64")
        shown["named rightly"] = checks["name_accuracy"].map("{:.0%}".format, na_action="ignore")
    if len(checks):
        show_table(shown, top=100, float_format="{:.2f}")

# %% [markdown]
# ## Examples

# %%
if len(calls):
    say(
        "Each row starts with the call on the plate, and runs from sure calls to doubtful. Pictures span "
        f"{scales.low_hz / 1000:g} to {scales.high_hz / 1000:g} kHz, with the call in colour."
        + " Check the grouping, then rename, merge or split types in the review notebook."
        * (not history)
    )
else:
    say("There are no calls to show.")
if len(measures):
    show_html(gallery(result, calls[calls["type"] != ""], contours_of=contours_of))
    show_html(doubtful_calls(result, calls, contours_of=contours_of))
if len(untyped):
    say("These calls fit no type. They may be rare, faint, broken, or no calls at all.")
    show_html("".join(gallery(result, rows, contours_of=contours_of) for _, rows in untyped.groupby("kind")))
if len(removed := result.removed):
    say(
        "These detections are in removed.csv, and count nowhere. If some that resemble the examples of noise "
        "are calls, add examples of such calls."
    )
    show_html(gallery(result, removed.assign(type=removed["reason"])))

# %%
span_s = 1200 * scales.hop_s
audible = calls[["file", "onset_s", "type"]][calls["file"].isin(set(with_sound) - set(gone))]
audible = audible.assign(stretch=audible["onset_s"] // span_s)
stretches = audible.groupby(["file", "stretch"], as_index=False).agg(
    types=("type", "nunique"), calls=("type", "size"), first=("type", "first"), start_s=("onset_s", "min")
)
stretches = stretches.sort_values(["types", "calls"], ascending=False, kind="stable", ignore_index=True)
repeats = stretches.groupby("file").cumcount() + stretches.groupby("first").cumcount()
scenes = stretches.iloc[repeats.to_numpy().argsort(kind="stable")[:4]]
if not contours_alone:
    show_html('<h2 id="In-the-recordings">In the recordings</h2>')
    say(
        "Busy stretches of different recordings. Boxes are calls, dashed if untyped and marked + where "
        "whistles overlap. A line follows each whistle's traced contour. The ribbon below gives the "
        "patterns by number."
        if len(scenes)
        else "There is nothing to show."
    )
for number, scene in enumerate(scenes.itertuples(), 1):
    onset_s = max(0, scene.start_s - span_s / 30)
    where = "file == @scene.file and offset_s > @onset_s and onset_s < @onset_s + @span_s"
    boxed, spelt = calls.query(where), patterns.query(where)
    contours = contours_of(boxed["id"][boxed["kind"] == "tonal"])
    with suppress(dolphinlab.InputError, OSError):  # replaced by something else since the analysis
        level = result.spectrogram(scene.file, onset_s, onset_s + span_s)
        say(scene.file)
        picture = annotated(level, boxed, spelt, contours, among=measures["type"])
        show_figure(picture, f"recording {number}", boxed)
        show_html(play(result, scene.file, onset_s, onset_s + span_s))

# %%
if not contours_alone:
    show_html('<h2 id="Patterns">Patterns</h2>')
if len(patterns):
    say(
        "A pattern is a short piece of sound, such as an upsweep, that recurs at any frequency and at any "
        "pace. Most calls are a chain of several. They are the units of Kohlsdorf, Herzing and Starner's "
        "method. Those that fill the most time come first, each with some of its longer occurrences."
    )
    show_html(gallery(result, patterns, top=24, unfolded=8))
elif not contours_alone:
    say("There are no patterns: there was too little signal to learn them from, or none that fits them.")

# %% [markdown]
# ## Rules
# A *rule* is an order that many sequences share: of whole calls, by their types, or of the patterns within
# them. A rule over patterns may simply spell out one call type. The grey bars show how often a rule would
# match if order played no part.

# %%
rules = result.rules
if len(rules) and "over" not in rules:
    say("These rules are from an earlier version: they are over patterns, and chance alone may give some.")
elif len(rules):
    over = rules["over"].value_counts()
    say(
        f"Rules over calls: {over.get('calls', 0):,}. Over patterns: {over.get('patterns', 0):,}. Each beats "
        "the best rule that the same search finds in shuffled sequences. rules.csv has them all."
    )
if len(rules):
    show_figure(draw_rules(rules, among=measures["type"]), "rules", rules)
else:
    say("No rule stands out from chance. Order shows only in many sequences of several calls or patterns.")

# %% [markdown]
# ## Settings

# %%
run = result.run
settings = {
    "made by": f"dolphinlab {run['dolphinlab']}, {run['command']}",
    "band": f"{scales.low_hz:g} to {scales.high_hz:g} Hz, channel {run['channel']}",
    "spectrogram": f"window {scales.window_s:g} s, hop {scales.hop_s:g} s",
    "calls": "one per file" if run["clips"] else f"{scales.min_call_s:g} to {scales.max_call_s:g} s long",
    "detection": f"sensitivity {run.get('sensitivity', 1):g}, from {run.get('skip_s', 0):g} s into each file",
    "silence": f"{scales.gap_s:g} s ends a call, {scales.bout_gap_s:g} s ends a sequence",
    "patterns": f"from windows of {scales.pattern_s:g} s",
    "codebook": f"{run['codes']} codes, from {'your examples' if run['examples'] else 'the calls found'}"
    if run["command"] == "discover"
    else "that of an earlier run",
    "seed": run["seed"],
}
if "lumping" in run:  # a result of format 1 had no such settings
    chosen, usual = dolphinlab.Settings.from_record(run).table(), dolphinlab.Settings().table()
    changed = chosen[(chosen["value"].map(str) != usual["value"].map(str)) & (chosen["stage"] != "detection")]
    settings |= changed["value"].drop(["seed", "codes", "pattern_s"], errors="ignore").map(str).to_dict()
for name in ("spectrogram", "calls", "detection", "patterns", "codebook") if contours_alone else ():
    del settings[name]
if run.get("steps"):
    settings["afterwards"] = ", then ".join(run["steps"])
show_table(pd.DataFrame(settings.items(), columns=["setting", "value"]))

# %% [markdown]
# Beside this page, `calls.csv` has every call with its measurements, before any review. `contours.csv` has
# the whistles' traces, and `patterns.csv`, `rules.csv` and `recordings.csv` the rest. `figures/` has each
# figure as SVG, for a drawing program or a word processor. Spectrograms show decibels above the background
# noise. Sounds are filtered to the band and brought to an even volume.
#
# To go on, `dolphinlab notebooks mine` gives you `work/review`, which corrects these calls, and
# `work/describe`, which finds signature whistles, calls by the hour, and how complete the repertoire is.
