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
# # Agreement with your annotations
#
# How many of the annotated calls were found, how many found calls are false, and whether the types agree.

# %% tags=["parameters"]
folder = ""  # written by `dolphinlab evaluate`; empty for a simulated example
seed = 0

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from dolphinlab.discovery.performance import SNR_STEP_DB, counted_by
from dolphinlab.discovery.sound.scales import stored_scales
from dolphinlab.files.analysed_audio import AnalysedAudio, Origin
from dolphinlab.files.claims import read_run
from dolphinlab.files.tables import as_typed
from dolphinlab.views.cards import outcome_cards
from dolphinlab.views.labels import name_columns, short_labels
from dolphinlab.views.showing import say, show_figure, show_html, show_table
from dolphinlab.views.style import COLOURS, figure

if not folder:
    from dolphinlab import Study
    from dolphinlab.datasets import simulate

    say("This is an example on a simulated recording, with added noise.")
    samples, truth = simulate.recording("play", duration_s=60, seed=seed)
    samples = samples + np.random.default_rng(seed).normal(0, 3 * samples.std(), len(samples))
    study, scratch = Study.discover({"dive": (samples, simulate.RATE_HZ)}), TemporaryDirectory()
    folder = study.evaluate(truth.assign(file="dive")).save(scratch.name, report=False)


def read(name):
    texts = ["file", "label", "type", "main_type", "kind", "id", "outcome"]
    table = pd.read_csv(
        Path(folder, f"{name}.csv"), converters=dict.fromkeys(texts, as_typed), na_filter=False
    )
    return table.assign(
        **{column: pd.to_numeric(table[column]) for column in table.columns.difference(texts)}
    )


def share(name):
    if pd.isna(total[name]):
        return "unknown"
    low, high = total.get(f"{name}_low"), total.get(f"{name}_high")
    return f"{total[name]:.3f}" + (f" ({low:.3f} to {high:.3f})" if pd.notna(low) else "")


run, total, matches = read_run(Path(folder)), read("summary").iloc[0], read("matches")
origins = {file: Origin(Path(path), *facts) for file, (path, *facts) in run["audio"].items()}
audio = AnalysedAudio(origins, stored_scales(run["scales"]))
say(
    f"Precision {share('precision')}, recall {share('recall')}, F1 {share('f1')}.\n"
    f"Recordings: {total.recordings:,.0f}. Annotated calls: {total.found + total.missed:,.0f}. "
    f"Found: {total.found:,.0f}. Missed: {total.missed:,.0f}. False: {total['false']:,.0f}."
)
for note in Path(folder, "notes.txt").read_text(encoding="utf-8").splitlines():
    say(note)

# %% [markdown]
# A call and an annotation match, one to one, if they share half the time that they span together. If the
# annotation has a band, half of the narrower band must also lie within the other. *Precision* is the share
# of the calls that match, and *recall* that of the annotations. With five recordings or more, 95% intervals
# come from resampling whole recordings. A real call that nobody marked counts as false, so listen to those.
#
# ## Over the score
# What would remain if only the calls from each `score` up were kept. To see the curve below the lowest
# score, run again with a higher `--sensitivity`.

# %%
if len(by_score := read("by_score")):
    picture, (left, right) = figure(1, 2)
    for name, label in {"precision": "precision", "recall": "recall", "f1": "F1"}.items():
        left.plot(by_score["least_score"], by_score[name], ".-", label=label)
    left.set(xlabel="least score", ylabel="share", ylim=(0, 1.03))
    left.legend()
    right.plot(by_score["recall"], by_score["precision"], ".-", color="black")
    right.set(xlabel="recall", ylabel="precision", xlim=(0, 1.03), ylim=(0, 1.03))
    show_figure(picture, "by_score", by_score)
else:
    say("No call has a score.")

# %% [markdown]
# ## By signal-to-noise ratio
# Every box is measured alike from the audio, found or not: in each frame, the loudest five bins of its band
# over the background; then the median over its frames. Noise alone reads under 5 dB. Where calls overlap,
# the louder may count for both.

# %%
if len(by_snr := read("by_snr")):
    picture, (left, right) = figure(1, 2)
    middles_db, below = by_snr["from_db"] + SNR_STEP_DB / 2, 0
    for name in ("precision", "recall"):
        left.plot(middles_db, by_snr[name], "o-", label=name, markersize=4)
    for name, colour in {"found": COLOURS[2], "missed": COLOURS[3], "false": COLOURS[4]}.items():
        right.bar(middles_db, by_snr[name], 0.9 * SNR_STEP_DB, below, label=name, color=colour)
        below += by_snr[name]
    left.set(xlabel="signal-to-noise ratio (dB)", ylabel="share", ylim=(-0.03, 1.03))
    right.set(xlabel="signal-to-noise ratio (dB)", ylabel="calls")
    left.legend()
    right.legend()
    show_figure(picture, "by_snr", by_snr)
else:
    say("There was no sound to measure.")

# %% [markdown]
# ## Types
# The adjusted Rand index (ARI) is 1 if the types divide the calls as the labels do, whatever their names,
# and 0 by chance. Name accuracy is the share of labelled calls whose type has their label's very name,
# leaving out those that were given as examples.

# %%
if len(confusion := read("confusion")):
    say(
        f"ARI {share('ari')} and name accuracy {share('name_accuracy')}, in which a missed call counts as "
        f"wrong. Among those found: {share('ari_if_found')} and {share('name_accuracy_if_found')}."
    )
    counts = confusion.pivot_table("calls", "label", "type", "sum", fill_value=0)
    counts = counts.loc[counts.sum(axis=1).nlargest(30).index]
    counts = counts[counts.sum().loc[lambda sums: sums > 0].nlargest(40).index]
    counts = counts.iloc[:, counts.to_numpy().argmax(axis=0).argsort(kind="stable")]
    shares = counts.div(counts.sum(axis=1).clip(1), axis=0)
    picture, axes = figure(height=1.4 + 0.22 * len(counts))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(counts):
        colour = "white" if shares.iat[row, column] > 0.55 else "black"
        axes.text(column, row, counts.iat[row, column], ha="center", va="center", color=colour, size=7)
    axes.set_yticks(range(len(counts)), short_labels(counts.index))
    name_columns(axes, [name or "untyped" for name in counts.columns])
    axes.set(xlabel="type", ylabel="your label", title="Found calls of the commonest labels and types")
    show_figure(picture, "confusion", confusion)
    show_table(read("by_label").sort_values("recall", kind="stable"), top=30)
else:
    say("No call that was found has a label.")

# %% [markdown]
# ## Missed calls
# From the loudest to the faintest. One that *overlaps in part* touches a call that was found: it may have
# been cut up, joined to another or given other ends. The frame is your box.


# %%
def show_errors(outcome):
    rows = matches[matches["outcome"] == outcome]
    say(f"In all: {len(rows):,}. Overlapping in part: {rows['partial'].sum():,}. matches.csv lists them.")
    show_html(outcome_cards(audio, rows, top=20))


show_errors("missed")

# %% [markdown]
# ## False calls
# If you marked only whistles, the other kinds count as false: go by the row of the kind that you marked.

# %%
calls = matches[matches["outcome"] != "missed"]
show_table(counted_by(calls, calls["kind"])[["kind", "found", "false", "precision"]])
show_errors("false")

# %% [markdown]
# ## Recordings
# Those with the most errors come first.

# %%
by_recording = read("by_recording")
errors = by_recording["missed"] + by_recording["false"]
show_table(by_recording.loc[errors.sort_values(ascending=False, kind="stable").index], top=15)
