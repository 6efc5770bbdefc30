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
data = "simulated"  # the example is always simulated
seed = 0

# %%
from contextlib import suppress
from tempfile import TemporaryDirectory

import pandas as pd
from IPython.display import display

import dolphinlab
from dolphinlab.files.folders import ResultFolder
from dolphinlab.files.ownership import edited
from dolphinlab.views.gallery import gallery, play
from dolphinlab.views.rule_plots import draw_rules
from dolphinlab.views.sound_plots import annotated, colour_of
from dolphinlab.views.style import figure
from dolphinlab.views.widgets import say

if not folder:
    from dolphinlab.datasets.lessons import material

    say("This is an example on simulated recordings.")
    scratch = TemporaryDirectory()
    folder = scratch.name
    dolphinlab.discover(material("simulated", seed, files=4).paths.values(), folder, seed=seed, report=False)
result = ResultFolder(folder)
calls, patterns, recordings, scales = result.calls, result.patterns, result.recordings, result.scales
typed, untyped = calls[calls["type"] != ""], calls[calls["type"] == ""]
analysed = recordings[recordings["status"].str.startswith("ok")]


def show(html):
    display({"text/html": html, "text/plain": "Shown on the page."}, raw=True)


def table(frame, top=30):
    show(frame.head(top).to_html(index=False, na_rep="", classes="plain").replace("dataframe ", "", 1))
    if len(frame) > top:
        say(f"These are the first {top} of {len(frame):,}.")


minutes = analysed["duration_s"].sum() / 60
headlines = {
    "calls": f"{len(calls):,}",
    "call types": typed["type"].nunique(),
    "patterns": patterns["type"].nunique(),
    "recordings": f"{len(analysed):,}",
    "hours" if minutes > 120 else "minutes": f"{minutes / 60 if minutes > 120 else minutes:,.1f}",
}
card = '<div class="card" style="flex: 1"><b style="font-size: 1.7rem">{1}</b><p>{0}</p></div>'
cards = "".join(card.format(*headline) for headline in headlines.items())
show(f'<div style="display: flex; flex-wrap: wrap; gap: .6rem">{cards}</div>')
automatic, history = result.corrections.all_calls(), result.corrections.history
if edited(result.folder, "calls.csv"):
    say("calls.csv was changed after the analysis, and this page shows it as changed.")
if history:
    first_types = set(automatic["automatic_type"]) - {""}
    say(
        f"This page shows the calls after your review (corrections in force: {len(history):,}). calls.csv "
        f"has them as they were before it: {len(automatic):,} calls of {len(first_types):,} types. "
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
    say(f"Left out as machines, noise or rejected calls: {len(result.removed):,}. See below the call types.")
if gone := [file for file in analysed["file"] if not result.has_audio(file)]:
    say(f"Recordings that have moved or changed, and cannot be shown: {len(gone):,}, such as {gone[0]}.")
if len(remarks := recordings[recordings["status"] != "ok"]):
    say(f"Files with a problem: {len(remarks):,}. recordings.csv lists every file.")
    remarks = remarks.assign(problem=remarks["status"].str.removeprefix("ok; "))
    table(remarks.sort_values("status", ascending=False, kind="stable")[["file", "problem"]], top=12)

# %% [markdown]
# [Call types](#Call-types) · [In the recordings](#In-the-recordings) · [Patterns](#Patterns) ·
# [Rules](#Rules) · [Settings](#Settings)
#
# ## Call types
# A *call* is one whole vocalisation, and a *type* is a group of calls that resemble each other.

# %%
if len(typed):
    if not history:
        say("Check the grouping here, then rename, merge or split types in the review notebook.")
    counts = typed["type"].value_counts().head(40)
    picture, axes = figure(height=1.9)
    bars = axes.bar(range(len(counts)), counts, color=[colour_of(name) for name in counts.index])
    axes.bar_label(bars, size=8)
    axes.set_xticks(range(len(counts)), counts.index.str[:16], rotation=90 * (len(counts) > 18))
    axes.set(ylabel="calls", xlim=(-0.7, max(12, len(counts))), ylim=(0, 1.15 * counts.max()))
    display(picture)
    say(
        "Examples run from a type's most confident call to its doubtful ones, and the player starts at the "
        f"left. Each picture spans {scales.low_hz / 1000:g} to {scales.high_hz / 1000:g} kHz, with the call "
        "in colour. Durations and frequencies are medians."
    )
    show(gallery(result, typed))
else:
    say("There are no types. A type needs calls that are alike, so more recordings may help.")
if len(untyped):
    say("These calls fit no type. They may be rare, faint, broken, or no calls at all.")
    show("".join(gallery(result, rows) for _, rows in untyped.groupby("kind")))
if len(removed := result.removed):
    say(
        "These detections are in removed.csv, and count nowhere. If some that resemble the examples of noise "
        "are calls, add examples of such calls."
    )
    show(gallery(result, removed.assign(type=removed["reason"])))

# %% [markdown]
# ## In the recordings
# Busy stretches of different recordings. Boxes are calls, dashed if untyped and marked + where whistles
# overlap. A line follows each whistle's traced contour. The ribbon below gives the patterns by number.

# %%
span_s = 1200 * scales.hop_s
audible = calls[~calls["file"].isin(gone)]
audible = audible.assign(stretch=audible["onset_s"] // span_s)
stretches = audible.groupby(["file", "stretch"], as_index=False).agg(
    types=("type", "nunique"), calls=("type", "size"), first=("type", "first"), start_s=("onset_s", "min")
)
stretches = stretches.sort_values(["types", "calls"], ascending=False, kind="stable", ignore_index=True)
repeats = stretches.groupby("file").cumcount() + stretches.groupby("first").cumcount()
stretches = stretches.iloc[repeats.to_numpy().argsort(kind="stable")[:4]]
scenes = stretches.assign(onset_s=(stretches["start_s"] - span_s / 30).clip(0)).reset_index(drop=True)
scenes["offset_s"] = scenes["onset_s"] + span_s
near = calls.merge(scenes[["file", "start_s"]])
contours = result.contours(near["id"][(near["onset_s"] - near["start_s"]).abs() < 2 * span_s])
for scene in scenes.itertuples():
    with suppress(dolphinlab.InputError, OSError):  # replaced by something else since the analysis
        level = result.spectrogram(scene.file, scene.onset_s, scene.offset_s)
        say(scene.file)
        display(annotated(level, *(rows[rows["file"] == scene.file] for rows in (calls, patterns)), contours))
        show(play(result, scenes.loc[[scene.Index]], span_s))
if scenes.empty:
    say("There is nothing to show.")

# %% [markdown]
# ## Patterns
# A *pattern* is a short piece of sound, such as an upsweep, that recurs at any frequency and at any pace.
# Most calls are a chain of several. They are the units of Kohlsdorf, Herzing and Starner's method.
# Those that fill the most time come first, each with some of its longer occurrences.

# %%
if len(patterns):
    show(gallery(result, patterns, top=24, unfolded=8))
else:
    say("There are no patterns: there was too little signal to learn them from, or none that fits them.")

# %% [markdown]
# ## Rules
# A *rule* is an order of patterns that many sequences share. Shuffling shows how often it would match if
# order played no part. Since patterns are pieces of calls, a rule may simply spell out one call type.

# %%
draw_rules(result.rules)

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
if run.get("steps"):
    settings["afterwards"] = ", then ".join(run["steps"])
table(pd.DataFrame(settings.items(), columns=["setting", "value"]))

# %% [markdown]
# Beside this page, `calls.csv` has every call with its measurements, before any review. `contours.csv` has
# the whistles' traces, and `patterns.csv`, `rules.csv` and `recordings.csv` the rest. Pictures show decibels
# above the background noise. Sounds are filtered to the band and brought to an even volume.
